package bridge

import (
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

func (r *rig) edit(id, text string) delivery {
	r.t.Helper()
	return r.answer(r.deliver(hermit.Message{Edited: true, EditOf: id, Text: text}))
}

func TestAnEditThatChangesNothingRunsNothing(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		reset := r.send("/reset")
		order := r.send("order compost")
		r.answer(order)
		session := r.state().Session
		r.restart()
		r.is.Equal(r.edit(order, "order compost").Text, "")
		r.is.Equal(r.edit(reset, "/reset").Text, "")

		r.has(r.edit(order, "order seeds").Text, "was edited", "order seeds")
		r.restart()
		r.is.Equal(r.edit(order, "order seeds").Text, "") // a reaction to the new version
		r.has(r.edit(order, "order compost").Text, "order compost")
		r.has(r.edit("forgotten", "order anything").Text, "runs nothing")
		r.has(r.edit("forgotten", "order anything").Text, "runs nothing")

		running := r.begin(hang)
		r.is.Equal(r.edit(running, hang).Text, "")
		r.is.Equal(len(r.prompts()), 4)
		r.is.Equal(r.state().Session, session)
	})
}

func TestAnEditRunsNoCommand(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		id := r.send("hello")
		r.answer(id)
		session := r.state().Session
		r.has(r.edit(id, "/reset").Text, "runs no command")
		r.has(r.edit("", "/reset").Text, "runs no command") // from a channel that cannot name the original
		r.is.Equal(r.state().Session, session)

		r.talk("/pause")
		waiting := r.send("delete it all")
		r.has(r.edit(waiting, "/resume").Text, "withdrawn", "runs no command")
		r.is.Equal(r.answer(waiting).Text, "")
		r.has(r.talk("/status").Text, "Queued: 0", "Held")
	})
}

func TestAnEditReplacesAWaitingMessage(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		done := r.send("done")
		r.answer(done)
		r.talk("/pause")
		typo := r.send("500 trays")
		r.deliver(hermit.Message{Text: "first half", Partial: true})
		part := r.send("secnod half")
		again := r.deliver(hermit.Message{Edited: true, EditOf: done, Text: "dne"})
		for id, text := range map[string]string{typo: "/queue 50 trays", part: "second half", done: "done again"} {
			d := r.edit(id, text)
			r.has(d.Text, "replaced")
			r.is.True(d.Quiet)
		}
		r.crash()
		r.deliver(hermit.Message{ID: "resume", Text: "/resume"})
		r.answer(again)
		r.is.Equal(r.answer(typo).Text, "echo: 50 trays")
		r.is.Equal(r.prompts()[1:], []string{"50 trays", "first half\nsecond half", "[An earlier message was edited, and now reads]\ndone again"})
	})
}

func TestAGroupsEditCountsIfItsOriginalDid(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		group := hermit.Chat{ID: "-1"}
		ours := r.deliver(hermit.Message{Chat: group, Group: true, Addressed: true, Text: "ours"})
		r.answer(ours)
		theirs := r.deliver(hermit.Message{Chat: group, Group: true, Text: "theirs"})
		r.deliver(hermit.Message{Chat: group, Group: true, Edited: true, EditOf: theirs, Text: "still theirs"})
		r.deliver(hermit.Message{Chat: group, Group: true, Edited: true, EditOf: ours, Text: "still ours"})
		pass(time.Second)
		r.is.Equal(len(r.ch.Deliveries()), 2)
		r.has(r.prompts()[1], "still ours")
	})
}
