package bridge

import (
	"context"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestAStandingWarningIsToldOnceUntilItChanges(t *testing.T) {
	bubble(t, func(r *rig) {
		var broken []string
		r.host.OnTurn = func(context.Context, call) (hermit.Result, error) {
			return hermit.Result{Text: "done", Warnings: append([]string{"A line was skipped."}, broken...), Standing: broken}, nil
		}
		r.start()
		for i, run := range []struct {
			broken []string
			told   int
		}{
			{[]string{"Server 1 is missing: it exited at 9:59."}, 1},
			{[]string{"Server 1 is missing: it exited at 10:00."}, 1},
			{[]string{"Server 2 is missing: it exited at 10:00."}, 2},
			{[]string{"Server 2 is missing: no such program."}, 3},
			{nil, 3},
			{[]string{"Server 2 is missing: no such program."}, 4},
		} {
			broken = run.broken
			r.answer(r.deliver(hermit.Message{Text: "look", Task: &hermit.Task{Name: "hourly"}}))
			pass(time.Second)
			r.is.Equal(len(r.saying("is missing")), run.told)
			r.is.Equal(len(r.saying("was skipped")), i+1)
		}
	})
}
