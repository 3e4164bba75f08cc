package coord

import (
	"context"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestADelegateAnswersNoHold(t *testing.T) {
	r := newRig(t, good("a"))
	r.job.Plan.Ask = []string{"irreversible"}
	r.c.Delegated = true
	r.c.Ask = func(context.Context, *Run) (string, error) { return "yes", nil }
	run := r.start(Held)
	for _, a := range []Answer{{}, {Text: "yes"}, {Text: "stop"}, {Plan: &Plan{Tasks: []Task{good("b")}}}} {
		_, err := r.c.Resume(t.Context(), run.ID, a)
		r.True(err != nil && strings.Contains(err.Error(), "only the user"))
	}
	r.Equal(len(r.host.Calls()), 0)

	r.c.Delegated = false
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	r.host.OnTurn = func(ctx context.Context, _ hermittest.Call) (hermit.Result, error) {
		interrupt()
		return hermit.Result{}, context.Canceled
	}
	run, _ = r.c.Resume(ctx, run.ID, Answer{Text: "yes"})
	r.Equal(run.State, Interrupted)

	r.c.Delegated = true
	r.host.OnTurn = nil
	_, err := r.c.Resume(t.Context(), run.ID, Answer{Plan: &Plan{Tasks: []Task{good("b")}}}) // under the user's yes
	r.True(err != nil && strings.Contains(err.Error(), "only the user"))
	r.resume(run, "", Accepted)
}
