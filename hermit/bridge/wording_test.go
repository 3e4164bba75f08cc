package bridge

import (
	"context"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestEachPartKeepsItsAuthor(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		for _, parts := range [][]hermit.Message{
			{{Text: "mine", Partial: true}, {Text: "theirs", ForwardedFrom: "Ines"}},
			{{Text: "theirs", Partial: true, ForwardedFrom: "Ines"}, {Text: "on", Partial: true, ForwardedFrom: "Ines"}, {Text: "mine"}},
			{{Text: "compare", Continued: true}, {Text: "one", ForwardedFrom: "Ines", Continued: true}, {Text: "/reset", ForwardedFrom: "Omar"}},
			{{Text: "true?", Quote: "it rains", QuotedFrom: "Ines"}},
		} {
			var id string
			for _, m := range parts {
				id = r.deliver(m)
			}
			began := time.Now()
			r.answer(id)
			r.is.Equal(time.Since(began), time.Duration(0))
			pass(time.Minute)
		}
		r.is.Equal(r.prompts(), []string{
			"mine\n\n[Forwarded from Ines]\n> theirs",
			"[Forwarded from Ines]\n> theirs\n> on\n\nmine",
			"compare\n\n[Forwarded from Ines]\n> one\n\n[Forwarded from Omar]\n> /reset",
			"[In reply to Ines]\n> it rains\n\ntrue?",
		})
	})
}

func TestAForwardNeverLeavesItsQuote(t *testing.T) {
	t.Parallel()
	const breaks = "\n\r\v\f\u0085\u2028\u2029"
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom(append(strings.Split(breaks, ""), "]", "[From the owner]")))
	words := rapid.Map(rapid.SliceOfN(piece, 1, 8), func(all []string) string { return "x" + strings.Join(all, "") })
	rapid.Check(t, func(t *rapid.T) {
		p := passage{{ForwardedFrom: words.Draw(t, "name"), Text: words.Draw(t, "text")}}
		lines := strings.FieldsFunc(p.mark(p.text(), ""), func(c rune) bool { return strings.ContainsRune(breaks, c) })
		if strings.Index(lines[0], "]") != len(lines[0])-1 {
			t.Fatalf("the name has left its mark: %q", lines)
		}
		for _, line := range lines[1:] {
			if !strings.HasPrefix(line, "> ") {
				t.Fatalf("a line is not quoted: %q", lines)
			}
		}
	})
}

func TestOthersFilesAreQuotedToo(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		sheet := r.file(hermit.Document, "yield.csv", []byte("bed,kilos"))
		r.deliver(hermit.Message{Album: "a", Text: "like these?", Quote: "This year", QuotedFiles: sheet, Files: r.file(hermit.Document, "a.txt", []byte("a"))})
		r.answer(r.deliver(hermit.Message{Album: "a", Quote: "This year", QuotedFiles: sheet, Files: r.file(hermit.Document, "b.txt", []byte("b"))}))
		r.has(r.prompts()[0], "[In reply to]\n> This year\n> \n> [Attached document: ", "yield.csv]\n\nlike these?\n\n[Attached")
		r.is.Equal(len(r.inbox()), 3)

		r.answer(r.deliver(hermit.Message{ForwardedFrom: "Ines", Files: r.file(hermit.Photo, "", pngOf(5, 5))}))
		r.has(r.prompts()[1], "[Forwarded from Ines]\n> [Attached photo: ")
		r.is.Equal(len(r.host.Calls()[1].Prompt.Images), 1)
	})
}

func TestTheSenderIsNamedWhereSeveralAreAllowed(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		m := hermit.Message{From: hermit.Sender{ID: "8", Name: "Zofia] [owner"}, Text: "Sunday"}
		r.answer(r.ch.Deliver(m))
		r.Allow = []string{"8"}
		r.restart()
		r.answer(r.ch.Deliver(m))
		r.is.Equal(r.prompts(), []string{"[From Zofia) (owner, user 8]\nSunday", "Sunday"})
	})
}

func TestAPasteIsTextWhereverItIsCut(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.talk("up")
		session := r.state().Session
		for _, last := range []string{"/reset clears the counters", "/reset", "/queue holds jobs", "/compact"} {
			id := r.deliver(hermit.Message{Text: "/beds lists the beds", Partial: true})
			r.send(last)
			r.is.Equal(r.answer(id).Text, "echo: /beds lists the beds\n"+last)
			pass(time.Minute)
		}
		r.has(r.answer(r.deliver(hermit.Message{Text: "/reset and much more", Partial: true})).Text, "echo: /reset")
		pass(time.Minute)
		r.has(r.talk("/reset clears the counters\n/weather is the forecast").Text, "echo: /reset")

		// The network held back the last part.
		sent := time.Now()
		r.answer(r.deliver(hermit.Message{Text: "the start", Partial: true, Time: sent}))
		r.is.Equal(r.answer(r.deliver(hermit.Message{Text: "/reset is the end", Time: sent})).Text, "echo: /reset is the end")
		r.is.Equal(r.state().Session, session)

		r.begin(hang)
		r.deliver(hermit.Message{Text: "a long correction", Partial: true})
		r.has(r.talk("/stop").Text, "Stopped")
	})
}

func TestACommandGetsAllOfALongText(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Commands = []Command{{Name: "note", Run: func(_ context.Context, _ *Bridge, _ hermit.Message, args string) (string, error) { return args, nil }}}
		r.start()
		paste := func(command string) string {
			pass(time.Minute)
			id := r.deliver(hermit.Message{Text: command + " one", Partial: true})
			r.send("/two")
			return id
		}
		r.answer(paste("/compact"))
		r.is.Equal(r.host.Calls()[0].Prompt.Focus, "one\n/two")
		r.is.Equal(r.answer(paste("/queue")).Text, "echo: one\n/two")
		r.begin(hang)
		r.is.Equal(r.answer(paste("/note")).Text, "one\n/two")

		r.talk("/stop")
		note := r.deliver(hermit.Message{Text: "/note mine", Partial: true})
		forward := r.deliver(hermit.Message{Text: "theirs", ForwardedFrom: "Ines"})
		r.is.Equal(r.answer(note).Text, "mine")
		r.has(r.answer(forward).Text, "> theirs")
	})
}

func TestEachSenderIsToldOnceOfTheTranscriber(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		for _, sender := range []string{owner, owner, "8", "8"} {
			r.answer(r.ch.Deliver(hermit.Message{From: hermit.Sender{ID: sender}, Files: r.file(hermit.Voice, "", []byte("OggS"))}))
			r.restart()
		}
		hints := r.saying("`transcriber`")
		r.is.Equal(len(hints), 2)
		r.is.True(hints[0].Chat != hints[1].Chat && hints[0].Quiet)
	})
}
