package bridge

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

const sentenceOfSix = "one two three four five six"

var (
	slowly     = step{Text: sentenceOfSix, Pace: time.Second}
	ownersChat = hermit.Chat{ID: owner}
)

func (r *rig) drafted() (texts []string) {
	for _, d := range r.ch.Drafts() {
		texts = append(texts, strings.TrimSpace(d.Text))
	}
	return texts
}

func TestAnAnswerGrowsAsADraft(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Stream = true
		r.start()
		began := time.Now()
		r.talk(script(slowly))
		pass(time.Minute)
		drafts := r.ch.Drafts()
		r.is.Equal(r.drafted()[:3], []string{"one", "one two", "one two three"})
		r.is.True(drafts[0].Time.Sub(began) <= time.Second)
		r.is.Equal(drafts[0].Buttons[0].Label, "Stop")
		r.is.Equal(len(r.ch.Deliveries()), 1) // no progress line took the draft away
		r.is.Equal(r.kept(), []string{sentenceOfSix})
	})
}

func TestADraftIsKeptAliveAndDrawnAgain(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Stream = true
		r.start()
		r.send(script(step{Text: "one two three", Pace: 2 * time.Minute}))
		pass(3 * time.Minute)
		_, shows := r.ch.CurrentDraft(ownersChat)
		r.is.True(shows)
		r.talk("/status")
		pass(time.Second)
		_, shows = r.ch.CurrentDraft(ownersChat)
		r.is.True(shows)
	})
}

func TestAbandonedTextIsWithdrawn(t *testing.T) {
	for _, noDrafts := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			bubble(t, func(r *rig) {
				r.Stream = true
				r.ch.NoDrafts = noDrafts
				showing := func() string {
					draft, _ := r.ch.CurrentDraft(ownersChat)
					return strings.Join(append(r.kept(), draft.Text), "|")
				}
				r.host.OnTurn = func(_ context.Context, c call) (hermit.Result, error) {
					c.Emit(hermit.Event{Kind: hermit.EventDelta, ID: "a", Text: "wrong"})
					time.Sleep(2 * time.Second)
					c.Emit(hermit.Event{Kind: hermit.EventRetract, ID: "a"})
					time.Sleep(2 * time.Second)
					c.Emit(hermit.Event{Kind: hermit.EventDelta, ID: "b", Text: "right"})
					time.Sleep(2 * time.Second)
					return hermit.Result{Text: "right"}, nil
				}
				r.start()
				id := r.send("go")
				pass(time.Second)
				r.has(showing(), "wrong")
				pass(2 * time.Second)
				r.is.True(!strings.Contains(showing(), "wrong"))
				r.answer(id)
				pass(0)
				r.is.Equal(showing(), "right|")
			})
		})
	}
}

func TestWithNoDraftsTheAnswerGrowsByEdits(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Stream = true
		r.ch.NoDrafts = true
		r.start()
		r.talk(script(step{Text: advice, Pace: time.Second / 20, Tool: "Read"}, slowly))
		pass(time.Minute)
		r.is.Equal(r.kept(), []string{advice, sentenceOfSix})
		previews := r.saying("⏳")
		r.is.Equal(len(previews), 2) // the second is below the text that stays
		r.is.True(len(previews[0].Edits) <= 3)
		r.has(previews[1].Edits[1].Text, "one two")
		r.is.Equal(previews[1].Buttons[0].Label, "Stop")
	})
}

func TestAPreviewNeverDelaysAnAnswer(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Stream = true
		r.ch.OnDraft = func(context.Context, hermit.Reply) error {
			time.Sleep(time.Minute)
			return nil
		}
		r.start()
		began := time.Now()
		r.talk(script(slowly))
		r.talk("next")
		r.is.True(time.Since(began) <= 6*time.Second)
		pass(5 * time.Minute)
	})
}

func TestWhereNothingStreams(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.talk(script(slowly))
		r.Stream = true
		r.restart()
		for _, m := range []hermit.Message{{Group: true, Addressed: true}, {Unattended: true}, {Task: &hermit.Task{Name: "t"}}} {
			m.Text = script(slowly)
			r.answer(r.deliver(m))
		}
		r.is.Equal(len(r.ch.Drafts()), 0)
		for _, line := range r.saying("⏳") {
			r.is.True(!strings.Contains(line.Text, "one") && line.Buttons == nil)
		}
	})
}

func TestTheStopButtonEndsOnlyItsTurn(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Stream = true
		r.start()
		id := r.send(script(slowly))
		draft, err := r.ch.WaitDraft(r.t.Context(), func(hermittest.Draft) bool { return true })
		r.is.NoErr(err)
		stop := hermit.Message{Button: draft.Buttons[0].Data}
		r.is.Equal(r.answer(r.deliver(stop)).Text, "")
		r.is.Equal(r.answer(id).Text, "Interrupted.")
		pass(0)
		_, shows := r.ch.CurrentDraft(ownersChat)
		r.is.True(!shows)

		id = r.send(script(slowly))
		r.has(r.answer(r.deliver(stop)).Text, "ended already")
		r.is.Equal(r.answer(id).Text, sentenceOfSix)
	})
}

func TestEndingKeepsCodeAsCode(t *testing.T) {
	got := ending("```go\n" + strings.Repeat("é", shownText))
	if !strings.HasPrefix(got, "```\n…é") || len(got) > shownText+10 {
		t.Fatalf("got %.20q, of %d bytes", got, len(got))
	}
}
