package hibernate

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	peekEvery    = 10 * time.Second
	peekPatience = 8 * time.Second
)

// watch is what a Keeper needs for an agent whose body holds its own bot.
type watch struct {
	ctx context.Context
	bot hermit.Peeker

	// The rest is under the agent's gate.
	looked  bool
	restart time.Time // not before this is it started for being down
	deaf    bool      // the last peek failed
}

// Watch keeps an agent whose body reads its own messages, such as a Pane, until
// ctx is done. While the agent sleeps, bot (which may be nil) is peeked at every
// 10 seconds, and a pending message wakes it. While it is down, and unless
// Pane.Halt put it there, it is started, at most every 10 minutes. No peek or
// transition is under way when Watch returns.
func (k *Keeper) Watch(ctx context.Context, a hermit.Agent, body Body, bot hermit.Peeker) {
	e := k.newKept(a, body)
	e.watch = &watch{ctx: ctx, bot: bot}
	k.add(e)
	<-ctx.Done()
	_ = e.enter(context.Background())
	defer e.leave()
	defer k.lock()()
	k.drop(e)
}

// retryPanes has the next peek try the watched agents whose wake has failed. A
// bridged agent needs no telling: each of its turns tries.
func (k *Keeper) retryPanes() {
	defer k.lock()()
	for e := range k.watched {
		e.retry = time.Time{}
	}
}

// look considers the watched agents, or unless all only the new ones, and visits
// those that need it, each in a goroutine so that a slow one delays no other.
// One that is awake gets none, or a check at the same tick would find its gate shut.
func (k *Keeper) look(ctx context.Context, visits *sync.WaitGroup, all bool) {
	unlock := k.lock()
	watched := slices.Collect(maps.Keys(k.watched))
	unlock()
	for _, e := range watched {
		if !e.tryEnter() {
			continue
		}
		if e.watch.looked && !all || !k.needsVisit(e) {
			e.leave()
			continue
		}
		visits.Go(func() {
			defer e.leave()
			visit, cancel := context.WithCancel(e.watch.ctx)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			k.visit(visit, e)
		})
	}
}

func (k *Keeper) needsVisit(e *kept) bool {
	w, s := e.watch, k.note(e)
	switch {
	case w.ctx.Err() != nil:
		return false
	case s.Phase == hermit.Alive && s.Paused == nil:
		k.over(e, false) // it may have been started by hand
		return !w.looked
	case w.looked && s.Phase == hermit.Down && (isHalted(e.agent) || wallNow().Before(w.restart)):
		return false
	}
	defer k.lock()()
	return !wallNow().Before(e.retry)
}

func (k *Keeper) visit(ctx context.Context, e *kept) {
	w := e.watch
	s, _ := e.agent.State()
	called := false
	if rests(s) { // anything else is for recover, and a later visit peeks
		if called = k.pending(ctx, e); !called && w.looked {
			return
		}
	}
	w.looked = true
	defer k.note(e)
	m := &e.machine
	woke, err := m.locked(ctx, func(r reading) (bool, error) {
		if err := m.recover(ctx, r); err != nil || r.body.runs() {
			return false, err
		}
		r.State, r.broken = m.Store.State()
		if r.Paused == nil {
			return k.revive(ctx, e, r)
		}
		if !called || k.admit(ctx, e, forMessage) != nil {
			return false, nil
		}
		return m.wake(ctx, r, true)
	})
	switch {
	case ctx.Err() != nil:
	case err != nil:
		if _, first := k.failed(e, err); first && k.OnProblem != nil {
			k.OnProblem(e.agent, err)
		}
	case woke:
		k.log().Info("woke", "agent", e.agent.Name)
		k.over(e, s.Phase == hermit.Hibernated)
	}
}

// rests reports whether the files show a hibernation that ran to its end.
func rests(s hermit.State) bool {
	return s.Phase == hermit.Hibernated && s.Status.Activity == hermit.Asleep
}

func (k *Keeper) over(e *kept, activity bool) {
	if k.woken(e, activity) && k.OnProblem != nil {
		k.OnProblem(e.agent, nil)
	}
}

// revive starts an agent that is down. One that has no slot goes to sleep
// instead, so that a message finds it.
func (k *Keeper) revive(ctx context.Context, e *kept, r reading) (bool, error) {
	if isHalted(e.agent) {
		return false, nil
	}
	k.admitting.Lock()
	full := k.MaxAwake > 0 && !k.DryRun && !k.exempt(e) && len(k.candidates(e)) >= k.MaxAwake
	if !full {
		unlock := k.lock()
		k.awake[e], e.open = true, true
		unlock()
	}
	k.admitting.Unlock()
	if full {
		_, err := e.machine.hibernate(ctx, r)
		return false, err
	}
	woke, err := e.machine.wake(ctx, r, true)
	if err == nil {
		e.watch.restart = wallNow().Add(checkEvery)
	}
	return woke, err
}

// pending peeks under the lock that every wake takes, so that no peek can still
// be waiting at the bot when the body begins to poll it. It asks nothing of the
// body: a sleeper costs one request, and no process.
func (k *Keeper) pending(ctx context.Context, e *kept) bool {
	w := e.watch
	if w.bot == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, peekPatience)
	defer cancel()
	unlock, err := e.machine.Store.Lock(ctx)
	if err != nil {
		return false
	}
	defer unlock()
	if s, _ := e.agent.State(); !rests(s) {
		return false
	}
	pending, err := w.bot.Pending(ctx)
	if err != nil && !w.deaf && !errors.Is(err, context.Canceled) {
		k.log().Warn("cannot peek at the bot of a sleeping agent", "agent", e.agent.Name, "error", err)
	}
	w.deaf = err != nil
	return pending && err == nil
}
