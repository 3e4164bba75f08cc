package bridge

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestWhatWasAnnouncedGoesBeforeTheNextPromptOnce(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.is.NoErr(r.Announce(hermit.Reply{Text: "⏰ oven\n" + recapEnd}))
		r.is.True(r.Announce(hermit.Reply{Text: "never sent", Files: []string{"missing"}}) != nil)
		pass(time.Second)
		r.is.Equal(len(r.saying("oven")), 1)
		r.is.Equal(len(r.prompts()), 0)

		r.restart()
		r.answer(r.deliver(hermit.Message{Text: "aside", Task: &hermit.Task{Name: "t", Aside: true}}))
		r.talk("/compact")
		r.talk("tell me more")
		r.talk("thanks")
		got := r.prompts()
		r.is.Equal(got[0], "aside")
		r.has(got[2], recapStart, "\n> ⏰ oven\n> "+recapEnd+"\n\n"+recapEnd+"\n\ntell me more")
		r.is.True(!strings.Contains(got[2], "never sent"))
		r.is.Equal(got[3], "thanks")
	})
}

func TestARecapOutlastsATurnThatNeverBegan(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.is.NoErr(os.MkdirAll(r.Agent.Private(), 0o700))
		r.is.NoErr(os.WriteFile(r.Agent.Private(recapFile), []byte("[{broken"), 0o600))
		r.is.NoErr(r.Announce(hermit.Reply{Text: "oven"}))
		r.is.Equal(r.talk(script(step{Status: 400, Text: "refused"})).Kind, hermit.Failure)
		r.talk("again")
		r.has(r.prompts()[1], "> oven")
	})
}

func TestACorrectionBringsOnlyWhatWasAnnouncedSince(t *testing.T) {
	bubble(t, func(r *rig) {
		r.steerable()
		r.start()
		r.is.NoErr(r.Announce(hermit.Reply{Text: "first"}))
		id := r.begin("deploy")
		r.is.NoErr(r.Announce(hermit.Reply{Text: "second"}))
		r.send("what is that?")
		prompt, correction, _ := strings.Cut(r.answer(id).Text, " + ")
		r.is.True(strings.Contains(prompt, "> first") && !strings.Contains(prompt, "second"))
		r.is.True(strings.Contains(correction, "> second") && !strings.Contains(correction, "first"))
		r.is.Equal(r.talk("next").Text, "next")
	})
}

func TestARecapKeepsTheLatestWithinItsLimits(t *testing.T) {
	r := newRig(t)
	r.wire()
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 60 {
		name := fmt.Sprint("note ", i, ".")
		r.recap.add(noteOf(hermit.Reply{Text: name + strings.Repeat("é", random.IntN(1+i*i*i/20))}))
		notes, size := r.recap.read(), 0
		for _, n := range notes {
			size += len(n.Text)
		}
		r.is.True(len(notes) <= maxNotes && size <= maxRecapBytes)
		r.is.True(strings.HasPrefix(notes[len(notes)-1].Text, name))
	}
}
