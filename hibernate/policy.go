package hibernate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// Run applies the policy and watches the bots of sleeping agents until ctx is
// done. It then returns nil, with no transition under way.
func (k *Keeper) Run(ctx context.Context) error {
	k.lock()()
	var peeking sync.WaitGroup
	defer peeking.Wait()
	check := time.NewTicker(min(checkEvery, max(k.idle()/10, 50*time.Millisecond)))
	defer check.Stop()
	peek := time.NewTicker(peekEvery)
	defer peek.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-check.C:
			k.check(ctx)
		case <-k.due:
			k.check(ctx)
			k.look(ctx, &peeking, false)
			// A fleet that is starting asks for a check with each agent.
			select {
			case <-ctx.Done():
			case <-time.After(time.Second / 4):
			}
		case <-peek.C:
			k.look(ctx, &peeking, true)
			unlock := k.lock()
			k.line.callNext() // a pane becomes idle without telling us
			unlock()
		}
	}
}

// check is one pass of the policy.
func (k *Keeper) check(ctx context.Context) {
	unlock := k.lock()
	crashed := k.needRecovery
	k.needRecovery = nil
	unlock()
	for _, e := range crashed {
		if e.enter(ctx) == nil {
			if err := e.machine.Recover(ctx); err != nil {
				k.log().Warn("cannot mend the state files", "agent", e.agent.Name, "error", err)
			}
			k.note(e)
			e.leave()
		}
	}
	candidates := k.candidates(nil)
	over := len(candidates) - cmp.Or(k.MaxAwake, len(candidates))
	for _, c := range candidates {
		why := "too many agents are awake"
		if idle := wallNow().Sub(c.last); idle >= k.idle() {
			why = "idle for " + idle.Round(time.Second).String()
		} else if over <= 0 {
			break
		}
		if k.putToSleep(ctx, c, why) {
			over--
		}
	}
}

// A candidate is an agent that the policy may hibernate, unless it is busy.
type candidate struct {
	*kept
	last time.Time
}

// candidates lists the agents that count against MaxAwake, longest idle first.
func (k *Keeper) candidates(except *kept) []candidate {
	unlock := k.lock()
	awake := slices.DeleteFunc(slices.Collect(maps.Keys(k.awake)), func(e *kept) bool { return e == except || e.waiting })
	unlock()
	var all []candidate
	for _, e := range awake {
		if !k.exempt(e) {
			s, _ := e.agent.State()
			all = append(all, candidate{e, k.lastActive(e, s.Status)})
		}
	}
	slices.SortFunc(all, func(a, b candidate) int {
		return cmp.Or(a.last.Compare(b.last), cmp.Compare(a.agent.Name, b.agent.Name))
	})
	return all
}

func (k *Keeper) lastActive(e *kept, s hermit.Status) time.Time {
	defer k.lock()()
	last := s.LastActive()
	if last.IsZero() || last.After(wallNow()) { // never used, or the clock was set back
		last = e.since
	}
	if e.used.After(last) {
		return e.used
	}
	return last
}

// putToSleep hibernates c unless it is busy or has been active since it was chosen.
func (k *Keeper) putToSleep(ctx context.Context, c candidate, why string) bool {
	if ctx.Err() != nil || !c.tryEnter() {
		return false
	}
	defer c.leave()
	defer k.note(c.kept)
	m := c.machine
	m.DryRun = k.DryRun
	slept, err := m.locked(ctx, func(r reading) (bool, error) {
		if !r.body.runs() || !k.isAwake(c.kept) || k.lastActive(c.kept, r.Status).After(c.last) {
			return false, nil
		}
		return m.hibernate(ctx, r)
	})
	if err != nil && !errors.Is(err, ErrBusy) && ctx.Err() == nil {
		k.log().Warn("trouble hibernating", "agent", c.agent.Name, "error", err)
	}
	if slept && k.DryRun {
		k.log().Info("would hibernate", "agent", c.agent.Name, "why", why)
	} else if slept {
		k.log().Info("hibernated", "agent", c.agent.Name, "why", why)
	}
	return slept
}
