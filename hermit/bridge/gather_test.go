package bridge

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestAnyKindOfInputAnswersAQuestion(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Steer = true
		r.asking()
		answer := func(parts ...hermit.Message) string {
			r.t.Helper()
			pass(time.Minute)
			id := r.send("one")
			q := r.question()
			for _, m := range parts {
				if m.Quote == "the question" {
					m.Quote = q.Text
				}
				m.Chat = q.Chat
				if m.From.ID == "" {
					m.From.ID = owner
				}
				defer r.answer(r.ch.Deliver(m))
				pass(time.Second)
			}
			return r.answer(id).Text
		}
		r.is.Equal(answer(hermit.Message{Text: "first", Partial: true}, hermit.Message{Text: "/reset", Partial: true}, hermit.Message{Text: "last"}), "[] first\n/reset\nlast <nil>")
		r.has(answer(hermit.Message{Text: "this", Files: r.file(hermit.Photo, "", pngOf(5, 5))}), "this\n\n[Attached photo: ")
		r.has(r.question().Edits[0].Text, "Answered: this")
		r.has(answer(hermit.Message{Text: "red", ForwardedFrom: "Ines"}), "[Forwarded from Ines]\n> red")
		r.has(answer(hermit.Message{Text: "as here", Quote: "mauve"}), "> mauve")
		r.is.Equal(answer(hermit.Message{Text: "red", Quote: "the question"}), "[] red <nil>")
		r.has(answer(hermit.Message{Text: "red", From: hermit.Sender{ID: "8", Name: "Zofia"}}), "[From Zofia, user 8]\nred")
		r.is.Equal(answer(hermit.Message{Text: "red", From: hermit.Sender{ID: owner, Name: "Ada"}}), "[] red <nil>")
		r.is.Equal(len(r.prompts()), 7)
		r.is.Equal(len(r.saying("Queued")), 0)
	})
}

// A slowFetcher takes a minute over each download.
type slowFetcher struct{ *hermittest.Channel }

func (f slowFetcher) Fetch(ctx context.Context, a hermit.Attachment, w io.Writer) error {
	select {
	case <-time.After(time.Minute):
		return f.Channel.Fetch(ctx, a, w)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestAnAnswerThatFailsOrIsLateIsNotLost(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Channel = slowFetcher{r.ch}
		r.asking()
		id := r.send("one")
		q := r.question()
		gone := []hermit.Attachment{{Kind: hermit.Photo, Ref: "gone"}}
		r.has(r.answer(r.deliver(hermit.Message{Files: gone})).Text, "could not be fetched", "still open")

		r.deliver(hermit.Message{Text: "see", Files: r.file(hermit.Document, "a.txt", nil)})
		pass(time.Second)
		r.tap(q, 0)
		r.is.Equal(r.answer(id).Text, "[0]  <nil>")
		pass(time.Minute)
		r.has(r.prompts()[1], "see", "a.txt")

		// The run ends while the answer waits for its parts.
		r.deliver(hermit.Message{Text: "no question", Partial: true})
		pass(0)
		r.restart()
		pass(time.Minute)
		r.is.Equal(r.prompts()[2:], []string{"no question"})
	})
}
