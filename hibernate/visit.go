package hibernate

import (
	"context"
	"errors"

	"github.com/hermitkit/hermitkit/hermit"
)

// A visit is one look at a watched agent, from inside its gate.
type visit struct {
	keeper *Keeper
	kept   *kept
}

func (v visit) isNeeded() bool {
	k, e := v.keeper, v.kept
	w, s := e.watch, k.note(e)
	switch {
	case w.ctx.Err() != nil:
		return false
	case s.Phase == hermit.Alive && s.Paused == nil:
		v.noteAwake(false) // it may have been started by hand
		return !w.looked
	case w.looked && s.Phase == hermit.Down && (isHalted(e.agent) || wallNow().Before(w.restart)):
		return false
	}
	defer k.lock()()
	return !wallNow().Before(e.retry)
}

func (v visit) run(ctx context.Context) {
	k, e := v.keeper, v.kept
	w := e.watch
	s, _ := e.agent.State()
	called := false
	if rests(s) { // anything else is for recover, and a later visit peeks
		if called = v.hasMessage(ctx); !called && w.looked {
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
			return v.revive(ctx, r)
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
		v.noteAwake(s.Phase == hermit.Hibernated)
	}
}

// rests reports whether the files show a hibernation that ran to its end.
func rests(s hermit.State) bool {
	return s.Phase == hermit.Hibernated && s.Status.Activity == hermit.Asleep
}

func (v visit) noteAwake(activity bool) {
	k, e := v.keeper, v.kept
	if k.woken(e, activity) && k.OnProblem != nil {
		k.OnProblem(e.agent, nil)
	}
}

// revive starts an agent that is down. One that has no slot goes to sleep
// instead, so that a message finds it.
func (v visit) revive(ctx context.Context, r reading) (bool, error) {
	k, e := v.keeper, v.kept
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

// hasMessage peeks under the lock that every wake takes, so that no peek can still
// be waiting at the bot when the body begins to poll it. It asks nothing of the
// body: a sleeper costs one request, and no process.
func (v visit) hasMessage(ctx context.Context) bool {
	k, e := v.keeper, v.kept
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
