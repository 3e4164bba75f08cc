package bridge

import (
	"context"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// withJobs leaves the agent idle, with two background jobs and a timer.
func (r *rig) withJobs() call {
	r.start()
	r.talk("serve")
	c := r.host.Calls()[0]
	c.Emit(hermit.Event{Kind: hermit.EventTasks, Tasks: 2, Timers: 1})
	return c
}

func TestWhateverEndsJobsSaysSo(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"/stop":        func(r *rig) { r.talk("/stop") },
		"/reset":       func(r *rig) { r.talk("/reset") },
		"/restart":     func(r *rig) { r.talk("/restart") },
		"a time limit": func(r *rig) { r.send(hang) },
		"a lost login": func(r *rig) { r.send(script(step{Status: 401})) },
		"Suspend":      func(r *rig) { r.is.NoErr(r.Suspend(context.Background(), "attach", "")) },
		"a shutdown":   func(r *rig) { r.stop() },
		"/model on a host that must restart": func(r *rig) {
			r.talk("/model large")
			r.talk("next")
		},
		"/interrupt on such a host, in a turn of its own": func(r *rig) {
			r.host.Calls()[0].Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true})
			r.talk("/interrupt")
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				r.Host = plainHost{r.host}
				r.withJobs()
				end(r)
				pass(time.Hour)
				r.is.Equal(len(r.saying("ended the agent's 2 background jobs and 1 timer")), 1)
			})
		})
	}
}

func TestModelAndInterruptKeepJobs(t *testing.T) {
	bubble(t, func(r *rig) {
		r.withJobs()
		r.talk("/model large")
		id := r.begin(hang)
		r.is.Equal(r.host.Calls()[1].Spec.Model, "large")
		r.is.Equal(r.talk("/interrupt").Text, "")
		r.has(r.answer(id).Text, "Interrupted.", "still has 2 background jobs")
		r.has(r.talk("/interrupt").Text, "No turn is running")
		r.has(r.talk("/status").Text, "Background tasks: 2", "Timers: 1")
		r.is.Equal(r.state().Status.LastError, "")
	})
}

func TestInterruptFallsBackToEndingEverything(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Host = plainHost{r.host}
		r.start()
		id := r.begin(hang)
		r.is.Equal(r.answer(r.ch.Say("8", "/interrupt")).Text, "Interrupted.")
		r.has(r.answer(id).Text, "Interrupted.", "also ended")
	})
}
