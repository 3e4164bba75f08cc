package bridge

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

var advice = strings.Repeat("Take the early train, and book the seat tonight. ", 6)

func TestTextBeforeAToolStaysInOrder(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.talk(script(
			step{Text: "Looking.", Tool: "Read"}, step{Text: "Best flight: LH 1234", Tool: "Write"},
			step{Text: advice, Tool: "Write"}, step{Text: "Saving.", Tool: "Write"},
			step{Text: "No", Truncated: true}, step{Text: "ted."}))
		r.is.Equal(r.kept(), []string{"Looking.\n\nBest flight: LH 1234", advice, "Saving.", "Noted."})
		var quiet []bool
		for _, d := range r.ch.Deliveries() {
			quiet = append(quiet, d.Quiet)
		}
		r.is.Equal(quiet, []bool{true, true, true, false})
	})
}

func TestNarrationIsNotFoldedAboveALaterMessage(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		id := r.send(script(step{Text: "First.", Tool: "Read"}, step{Text: "Then the second.", Pace: time.Second / 4, Tool: "Read"}))
		pass(time.Second / 10)
		r.send("meanwhile")
		r.answer(id)
		r.is.Equal(r.kept()[:2], []string{"First.", "Then the second."})
	})
}

func TestEarlyTextOutlivesACrash(t *testing.T) {
	bubble(t, func(r *rig) {
		r.ch.OnSend = func(context.Context, hermit.Reply) error { return context.DeadlineExceeded }
		r.start()
		r.send(script(step{Text: advice, Tool: "Read"}, step{Hang: true}))
		pass(time.Second)
		r.Hold("test", "")
		r.host.OnOpen = func(hermit.Spec) error { return &hermit.HoldError{} }
		r.crash()
		pass(time.Second)
		r.is.Equal(r.kept(), []string{advice})
	})
}

func TestEveryMessageGetsAVisibleReply(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		for _, blank := range []string{"", " \n", "\u200b\ufeff"} {
			r.has(r.talk(script(step{Text: blank})).Text, "without an answer")
		}
		r.is.Equal(r.talk(script(step{Text: "Brief.", Tool: "Read"}, step{Silent: true})).Text, "The agent has finished.")
		r.is.Equal(r.talk(script(step{Text: advice, Tool: "Read"}, step{Silent: true})).Text, "The agent has finished.")
	})
}

func TestTextThatARetryRepeatsShowsOnce(t *testing.T) {
	bubble(t, func(r *rig) {
		var tries atomic.Int32
		r.host.OnTurn = func(_ context.Context, c call) (hermit.Result, error) {
			c.Emit(hermit.Event{Kind: hermit.EventText, Text: advice})
			if tries.Add(1) < 3 {
				return hermit.Result{}, &hermit.HoldError{Until: time.Now().Add(time.Second)}
			}
			return hermit.Result{Text: "Done."}, nil
		}
		r.start()
		r.talk("go")
		r.is.Equal(r.kept(), []string{advice, "Done."})
	})
}

func TestATaskSaysAllAtItsEnd(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		run := func(last step) string {
			before := len(r.ch.Deliveries())
			task := &hermit.Task{Name: "news", Aside: true, Silence: "NOTHING QUIET"}
			d := r.answer(r.deliver(hermit.Message{Task: task, Text: script(step{Text: "Checking.", Tool: "Read"}, step{Text: advice, Tool: "Read"}, last)}))
			r.is.Equal(len(r.ch.Deliveries()), before+1)
			return d.Text
		}
		r.is.Equal(run(step{Text: "Saved."}), join("Checking.", advice, "Saved."))
		r.is.Equal(run(step{Text: "**QUIET.**"}), "")
		r.is.Equal(run(step{Silent: true}), advice)
		failed := run(step{Status: 500})
		r.is.True(strings.HasPrefix(failed, "The turn failed") && strings.HasSuffix(failed, advice))
	})
}

func TestOnlyTasksAndScriptsAwaitSubagents(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		for _, m := range []hermit.Message{{}, {Unattended: true}, {Task: &hermit.Task{Name: "t"}}} {
			m.Text = "go"
			r.answer(r.deliver(m))
		}
		calls := r.host.Calls()
		r.is.Equal([]bool{calls[0].Prompt.Await, calls[1].Prompt.Await, calls[2].Prompt.Await}, []bool{false, true, true})
	})
}

func TestEarlyTextGoesThroughThePostRunHook(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Stream = true
		r.PostRun = func(_ context.Context, turn Turn) (string, error) {
			return strings.ReplaceAll(turn.Reply, "hunter2", "…"), nil
		}
		r.start()
		secret := step{Text: "It is hunter2.", Tool: "Read", Pace: time.Second / 2}
		r.talk(script(secret, step{Text: "Noted."}))
		r.talk(script(step{Text: "Harmless.", Tool: "Read"}, step{Text: "Fine."}))
		r.send(script(secret, step{Hang: true}))
		pass(2 * time.Second)
		r.talk("/stop")
		r.is.Equal(r.kept()[:5], []string{"It is ….\n\nNoted.", "Harmless.", "Fine.", "It is ….", "Stopped. The conversation is kept."})
		r.is.Equal(len(r.ch.Drafts()), 0)
	})
}

func TestALateResultGoesToWhoAsked(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.answer(r.ch.Say("8", "build"))
		c := r.host.Calls()[0]
		c.Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true})
		c.Emit(hermit.Event{Kind: hermit.EventText, Text: advice})
		c.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Unprompted: true, Result: hermit.Result{Text: "Built."}})
		pass(0)
		r.is.Equal(r.kept(), []string{"echo: build", advice, "Built."})
		r.is.Equal(r.saying(advice)[0].Chat.ID, "8")
		r.is.Equal(r.saying("Built.")[0].Chat.ID, "8")

		// Once two chats have used the session, only the host can tell whose job it was.
		group := hermit.Chat{ID: "-1"}
		c.Emit(hermit.Event{Kind: hermit.EventTurnStart, Turn: "build", Unprompted: true})
		c.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Unprompted: true})
		r.answer(r.deliver(hermit.Message{Chat: group, Group: true, Addressed: true, Text: "hello"}))
		for origin, chat := range map[string]string{"build": "8", "": owner} {
			c.Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true, Origin: origin})
			c.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Unprompted: true, Result: hermit.Result{Text: "For " + chat}})
			pass(0)
			r.is.Equal(r.saying("For " + chat)[0].Chat.ID, chat)
		}
	})
}

func TestTheWordForNothingToSayIsNeverShown(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		for said, shown := range map[string]string{
			"It is 18 degrees.\n\nALL_OK":      "It is 18 degrees.",
			"It is 18 degrees. **ALL_OK**":     "It is 18 degrees.",
			"`ALL_OK` - it is 18 degrees.":     "it is 18 degrees.",
			"I would say ALL_OK, but it rains": "I would say nothing to say, but it rains",
			"_ALL_OK_":                         "",
			"NOT_ALL_OKAY":                     "NOT_ALL_OKAY",
		} {
			d := r.answer(r.deliver(hermit.Message{Task: &hermit.Task{Name: "t", Silence: "ALL_OK"}, Text: script(step{Text: said})}))
			r.is.Equal(d.Text, shown)
			r.is.Equal(d.Quiet, shown != said)
		}
	})
}
