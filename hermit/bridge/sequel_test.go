package bridge

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

var moreButton = hermit.Button{Label: "More", Data: "/more"}

// stopOnce has the rig's first turn stopped midway, for an hour.
func stopOnce(r *rig) {
	var stopped atomic.Bool
	r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
		if stopped.Swap(true) {
			return hermit.Result{Text: "Done."}, nil
		}
		return hermit.Result{}, &hermit.HoldError{Reason: "No money.", Until: time.Now().Add(time.Hour), Begun: true, Button: moreButton}
	}
}

func TestAStoppedTurnGoesOnInItsConversation(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			bubble(t, func(r *rig) {
				stopOnce(r)
				r.start()
				id := r.send("Write the report. " + strings.Repeat("x", 200) + " THE END")
				pass(time.Minute)
				told := r.saying("No money.")
				r.is.Equal(len(told), 1)
				r.is.Equal(told[0].Buttons, []hermit.Button{moreButton})
				r.is.True(!told[0].Quiet)
				r.is.Equal(r.state().Status.Activity, hermit.Idle)
				r.is.Equal(r.state().Status.LastError, "")
				if restart {
					r.restart()
				}
				pass(time.Hour)
				r.is.Equal(r.answer(id).Text, "Done.")
				calls := r.host.Calls()
				r.is.Equal(calls[1].Session, calls[0].Session)
				r.has(calls[1].Prompt.Text, internal.GoOnNote, "Write the report")
				r.is.True(!strings.Contains(calls[1].Prompt.Text, "THE END"))
			})
		})
	}
}

func TestAStoppedTurnIsGivenWholeToAnotherConversation(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"reset": func(r *rig) { r.talk("/reset") },
		"lost":  func(r *rig) { r.host.Lose(r.state().Session) },
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				stopOnce(r)
				r.start()
				id := r.send(strings.Repeat("x", 200) + " THE END")
				pass(time.Minute)
				change(r)
				pass(time.Hour)
				r.is.Equal(r.answer(id).Text, "Done.")
				calls := r.host.Calls()
				r.is.True(calls[1].Session != calls[0].Session)
				r.has(calls[1].Prompt.Text, interruptedNote, "THE END")
			})
		})
	}
}

func TestAStoppedRunGoesOnInItsOwnSession(t *testing.T) {
	bubble(t, func(r *rig) {
		stopOnce(r)
		r.start()
		id := r.deliver(hermit.Message{Text: "Count.", Task: &hermit.Task{Name: "stock", Aside: true}})
		pass(time.Minute)
		r.is.True(r.HasTask("stock"))
		pass(time.Hour)
		r.is.Equal(r.answer(id).Text, "Done.")
		calls := r.host.Calls()
		r.is.Equal(calls[1].Session, calls[0].Session)
		r.is.True(calls[1].Spec.Aside)
		r.is.Equal(r.state().Session, "")
		r.is.True(!r.HasTask("stock"))
	})
}

func TestAMessageSoonAfterAStoppedPasteIsNoPartOfIt(t *testing.T) {
	bubble(t, func(r *rig) {
		stopOnce(r)
		r.start()
		r.deliver(hermit.Message{Text: strings.Repeat("A long paste. ", 200), Partial: true, Time: time.Now()})
		pass(3 * time.Second)
		second := r.deliver(hermit.Message{Text: "And one more thing.", Time: time.Now()})
		pass(time.Minute)
		r.is.Equal(len(r.saying("Queued. ")), 1)
		pass(time.Hour)
		r.answer(second)
		r.has(r.lastPrompt().Text, "And one more thing.")
	})
}
