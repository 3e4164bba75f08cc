package codex_test

import (
	"context"
	"errors"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// used is the last figure that an event gave.
func (r *rig) used() (last hermit.Usage) {
	for _, e := range r.seen(hermit.EventUsage) {
		last = e.Usage
	}
	return last
}

func input(n int64) hermit.Usage { return hermit.Usage{Input: n, Output: 1} }

func TestUsageHasSubagentsByModel(t *testing.T) {
	onBoth(t, func(_ *testing.T, r *rig) {
		helper := spawnWith(step{Shell: "true", Usage: input(5000)}, step{Shell: until("go"), Usage: input(60_000)})
		helper.Usage = input(1)
		wait := r.begin(r.open(full), helper, step{Tool: "collaboration.wait_agent", Usage: input(20)})
		r.eventually("the helper's requests show in mid-turn", func() bool { return r.used().Input == 65_021 })
		r.NoErr(r.agent.WriteFile("go", nil))
		result, err := wait()
		r.NoErr(err)
		r.Equal(result.Usage.Input, 65_021+100*int64(len(r.model.Requests())-4))
		r.Equal(result.Model, r.lastRequest().Model)
		r.Equal(result.ByModel, []hermit.ModelUsage{{Model: result.Model, Usage: result.Usage}})
		r.Equal(r.seen(hermit.EventLimits)[0].Limits[0].Used, 0.12)
	})
}

func TestUsageOfAKilledTurnCountsOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(full)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			r.eventually("a request shows while its tool runs", func() bool { return r.used().Input == 7100 })
			cancel()
		}()
		killed, err := s.Turn(ctx, hermit.Prompt{Text: hermittest.Script(step{Shell: "true"}, step{Shell: until("never"), Usage: input(7000)})})
		r.True(errors.Is(err, context.Canceled))
		r.Equal(killed.Usage.Input, int64(7100))
		r.Equal(r.play(s, step{Text: "ok"}).Usage, step{}.Tokens())
	})
}

func TestUsageOfABackgroundSubagentComesBetweenTurns(t *testing.T) {
	r := newServerRig(t)
	s := r.open(full)
	r.play(s, spawnWith(step{Shell: until("go")}, step{Text: "late", Usage: input(5000)}), step{Text: "Started."})
	r.NoErr(r.agent.WriteFile("go", nil))
	r.eventually("it ends", func() bool { return r.tasks() == 0 })
	r.Equal(r.used().Input/1000, int64(5))
	r.play(s)
	var sum int64
	for _, e := range append(r.seen(hermit.EventUsage), r.seen(hermit.EventTurnEnd)...) {
		if e.Turn == "" {
			sum += e.Usage.Input
		}
		sum += e.Result.Usage.Input
	}
	r.Equal(sum, 5000+100*int64(len(r.model.Requests())-1))
}
