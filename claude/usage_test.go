package claude_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
)

// used is the last figure that an event gave.
func (r *rig) used() (last hermit.Usage) {
	for _, e := range r.seen(hermit.EventUsage) {
		last = e.Usage
	}
	return last
}

// counted adds up the ends of turns, and what came between turns.
func (r *rig) counted() (sum hermit.Usage) {
	for _, e := range append(r.seen(hermit.EventUsage), r.seen(hermit.EventTurnEnd)...) {
		if e.Turn == "" {
			sum = sum.Add(e.Usage)
		}
		sum = sum.Add(e.Result.Usage)
	}
	return sum
}

func TestUsageHasACostInMidTurn(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	one := r.run(s, step{Text: "ok"})
	r.is.Equal(one.ByModel, []hermit.ModelUsage{{Model: r.last().Model, Usage: one.Usage}})
	r.is.Equal(one.Model, r.last().Model)
	costs := func(u hermit.Usage, requests int64) bool {
		return u.Input == requests*one.Usage.Input && math.Abs(u.Cost-float64(requests)*one.Usage.Cost) < 1e-9
	}
	// The second round is in a new process, whose totals begin with the past.
	for _, name := range []string{"a", "b"} {
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			r.atGate(name)
			r.await("the cost of both requests", func() bool { return costs(r.used(), 2) })
			cancel()
		}()
		killed, err := s.Turn(ctx, script(step{Shell: "true"}, step{Shell: gate(name)}))
		r.is.True(errors.Is(err, context.Canceled))
		r.is.True(costs(killed.Usage, 2))
	}
	turn := r.begin(s, script(step{Shell: gate("c")}))
	r.atGate("c")
	r.is.NoErr(r.interrupt(s))
	interrupted, _ := turn()
	r.is.True(costs(interrupted.Usage, 1))
	r.is.True(costs(r.counted(), 6))
}

func TestUsageOfABackgroundSubagentComesBetweenTurns(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	dear := step{Shell: gate("b"), Usage: hermit.Usage{Input: 50_000, Output: 10}}
	r.run(s, claudetest.Subagent(step{Shell: gate("a")}, dear), step{Text: "Started."})
	r.write("a", "")
	r.await("its cost, with no turn running", func() bool { return r.counted().Input > 50_000 && r.counted().Cost > 0.1 })
	r.is.Equal(len(r.seen(hermit.EventTurnEnd)), 1)
	r.write("b", "")
	r.awaitEvents(hermit.EventTurnEnd, 2)
	r.is.Equal(r.counted().Input, 50_000+100*int64(len(r.server.Requests())-1))
}
