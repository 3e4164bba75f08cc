package hibernate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Body is the processes of an agent.
type Body interface {
	// Find describes what runs now, or returns the zero Instance. s may be out
	// of date, and its Process alone is no proof of anything.
	Find(ctx context.Context, s hermit.State) (Instance, error)
	// Start runs the body on the target's conversation, or with none on a new
	// one, and returns when it is ready. If the body already runs, Start only
	// waits for that.
	Start(ctx context.Context, target hermit.Paused) (Instance, error)
	// Stop leaves no process of the body. It may be repeated.
	Stop(ctx context.Context) error
}

// An Instance is a Body while it runs.
type Instance struct {
	// Process answers for the agent, and goes into agent.pid. A PID of 0 means
	// that nothing runs, so a body with no local process gives any other number.
	Process hermit.Process
	// Session is its conversation. If empty, the Store is believed.
	Session string
	// Blank says that nothing has been said in Session, so it cannot be resumed.
	Blank bool
	// Command is kept for the next Start.
	Command string
	// Busy says what ending it would interrupt, such as "it is in a turn".
	Busy string
}

func (i Instance) runs() bool { return i.Process.PID != 0 }

// ErrBusy means that an agent cannot hibernate now.
var ErrBusy = errors.New("the agent is busy")

// A Machine moves one agent between alive, hibernated and down, by the table
// in the package's documentation. Each transition reports whether it changed
// the phase, and so false if the agent was already there.
type Machine struct {
	Store Store
	// Body may be nil, for an agent that nothing runs now: Wake then leaves it
	// down, with its conversation kept.
	Body Body
	// OnSleep, if set, ends whatever else the agent holds, such as a browser. It
	// may be repeated. If it fails, the agent hibernates and the error is returned.
	OnSleep func(context.Context) error
	// DryRun makes each transition report what it would do, and do nothing.
	DryRun bool

	// onPhase, if set, is told of each hibernation and wake.
	onPhase func(hermit.Phase)
}

func (m *Machine) entered(phase hermit.Phase) {
	if m.onPhase != nil {
		m.onPhase(phase)
	}
}

// A reading is the store and the body at one moment under the lock.
type reading struct {
	hermit.State
	broken error // what could not be read
	body   Instance
}

// conversation returns the id to resume later. A running body knows best.
func (r reading) conversation() string {
	if r.body.Blank {
		return ""
	}
	return cmp.Or(r.body.Session, r.Session)
}

func (r reading) checkKnown() error {
	if r.broken != nil && !r.Known && r.body.Session == "" {
		return fmt.Errorf("nothing says which conversation is the agent's: mend or remove %w", r.broken)
	}
	return nil
}

func (r reading) asleep() bool { return r.Paused != nil && !r.body.runs() }

func (r reading) awake() bool {
	return r.Paused == nil && r.body.runs() && r.Process == r.body.Process
}

// Hibernate records the wake target and then ends the body. It fails with
// ErrBusy, and changes nothing, if that would interrupt work.
func (m *Machine) Hibernate(ctx context.Context) (changed bool, err error) {
	return m.locked(ctx, func(r reading) (bool, error) { return m.hibernate(ctx, r) })
}

// Wake starts the body on the agent's conversation, and counts as activity. If
// it fails, the wake target is kept.
func (m *Machine) Wake(ctx context.Context) (changed bool, err error) {
	return m.locked(ctx, func(r reading) (bool, error) { return m.wake(ctx, r, true) })
}

// Stop ends the body, busy or not, and leaves the agent down with its
// conversation kept.
func (m *Machine) Stop(ctx context.Context) (changed bool, err error) {
	return m.locked(ctx, func(r reading) (bool, error) { return m.stop(ctx, r) })
}

// Recover finishes a transition that a crash cut short, in the direction in
// which the body was left. It neither starts a body nor ends one that runs.
func (m *Machine) Recover(ctx context.Context) error {
	_, err := m.locked(ctx, func(r reading) (bool, error) { return false, m.recover(ctx, r) })
	return err
}

func (m *Machine) locked(ctx context.Context, transition func(reading) (bool, error)) (changed bool, err error) {
	if !m.DryRun {
		unlock, err := m.Store.Lock(ctx)
		if err != nil {
			return false, err
		}
		defer unlock()
	}
	var r reading
	r.State, r.broken = m.Store.State()
	if r.body, err = m.body().Find(ctx, r.State); err != nil {
		return false, err
	}
	return transition(r)
}

func (m *Machine) hibernate(ctx context.Context, r reading) (bool, error) {
	if r.body.Busy != "" {
		return false, fmt.Errorf("%w: %s", ErrBusy, r.body.Busy)
	}
	if err := r.checkKnown(); err != nil || m.DryRun {
		return err == nil && !r.asleep(), err
	}
	target := hermit.Paused{Session: r.conversation(), Since: now(), PID: r.body.Process.PID, Command: r.body.Command}
	if r.asleep() {
		target.Since, target.PID, target.Command = cmp.Or(r.Paused.Since, target.Since), r.Paused.PID, r.Paused.Command
	}
	if err := m.keepTarget(r, target); err != nil {
		return false, err
	}
	if r.body.runs() {
		// Flushing took a while, and a body may hear of work without us.
		again, err := m.body().Find(ctx, r.State)
		if err == nil && again.Busy != "" {
			err = fmt.Errorf("%w: %s", ErrBusy, again.Busy)
		} else if err == nil && again.runs() && (again.Session != r.body.Session || again.Blank != r.body.Blank) {
			err = fmt.Errorf("%w: it has just begun a conversation", ErrBusy)
		}
		if err != nil {
			return false, errors.Join(err, m.Store.SetPaused(nil))
		}
	}
	ctx = context.WithoutCancel(ctx) // from here on, finishing is the quickest way out
	if err := m.body().Stop(ctx); err != nil {
		return false, err
	}
	var besides error
	if m.OnSleep != nil {
		besides = m.OnSleep(ctx)
	}
	if err := m.Store.SetProcess(hermit.Process{}); err != nil {
		return false, err
	}
	if err := m.Store.UpdateStatus(func(s *hermit.Status) {
		rest(s, hermit.Asleep)
		s.PausedAt = target.Since
	}); err != nil {
		return false, err
	}
	if !r.asleep() {
		m.entered(hermit.Hibernated)
	}
	return !r.asleep(), besides
}

func (m *Machine) keepTarget(r reading, target hermit.Paused) error {
	if err := m.keepSession(r, target.Session); err != nil {
		return err
	}
	if r.Paused != nil && *r.Paused == target && r.broken == nil {
		return nil
	}
	if err := m.Store.SetPaused(&target); err != nil {
		return err
	}
	// A reset takes no lock. One that came too early to see the target shows here.
	if s, err := m.Store.State(); err == nil && r.body.Session == "" && s.Status.Session != target.Session {
		return m.Store.SetSession(s.Status.Session)
	}
	return nil
}

// keepSession makes every file agree, so that none misleads if another is lost.
func (m *Machine) keepSession(r reading, id string) error {
	if r.Known && r.broken == nil && r.Session == id && r.Status.Session == id {
		return nil
	}
	return m.Store.SetSession(id)
}

func (m *Machine) wake(ctx context.Context, r reading, activity bool) (bool, error) {
	if r.awake() || m.Body == nil && r.Paused == nil {
		return false, nil
	}
	var target hermit.Paused
	if r.Paused != nil {
		if err := r.checkKnown(); err != nil {
			return false, err
		}
		target = *r.Paused
		target.Since = cmp.Or(target.Since, now())
	}
	if m.DryRun {
		return true, nil
	}
	target.Session = cmp.Or(r.body.Session, r.Session)
	if err := m.keepSession(r, target.Session); err != nil {
		return false, err
	}
	started, err := m.body().Start(ctx, target)
	if err != nil {
		if !r.body.runs() { // what we did not start is not ours to end
			err = errors.Join(err, m.body().Stop(context.WithoutCancel(ctx)))
		}
		return false, err
	}
	if started.Session != "" && started.Session != target.Session {
		if err := m.Store.SetSession(started.Session); err != nil {
			return false, err
		}
	}
	if err := m.Store.SetProcess(started.Process); err != nil {
		return false, err
	}
	if err := m.Store.UpdateStatus(func(s *hermit.Status) {
		if s.Activity == hermit.Asleep || !r.body.runs() && started.Busy == "" {
			rest(s, hermit.Idle)
		}
		if activity {
			s.LastResume = now()
		}
	}); err != nil {
		return false, err
	}
	if r.Paused != nil {
		m.entered(hermit.Alive)
	}
	return true, m.Store.SetPaused(nil)
}

func (m *Machine) stop(ctx context.Context, r reading) (bool, error) {
	changed := r.body.runs() || r.Paused != nil
	if m.DryRun {
		return changed, nil
	}
	if r.checkKnown() == nil {
		if err := m.keepSession(r, r.conversation()); err != nil {
			return false, err
		}
	}
	if err := m.body().Stop(context.WithoutCancel(ctx)); err != nil {
		return false, err
	}
	if err := m.Store.SetProcess(hermit.Process{}); err != nil {
		return false, err
	}
	if err := m.Store.UpdateStatus(func(s *hermit.Status) {
		if rest(s, hermit.Idle); r.body.Blank {
			s.Session = "" // a hook may have named it again as the CLI ended
		}
	}); err != nil {
		return false, err
	}
	return changed, m.Store.SetPaused(nil)
}

func (m *Machine) recover(ctx context.Context, r reading) (err error) {
	switch {
	case m.DryRun:
	case r.body.runs():
		_, err = m.wake(ctx, r, false)
	case r.Paused != nil && (r.Status.Activity != hermit.Asleep || r.broken != nil):
		r.body.Busy = "" // nothing runs that could be interrupted
		_, err = m.hibernate(ctx, r)
	default:
		err = m.Store.SetProcess(hermit.Process{})
	}
	return err
}

func rest(s *hermit.Status, activity hermit.Activity) {
	s.Activity, s.WaitingFor, s.Tasks = activity, "", 0
}

func now() hermit.UnixTime { return hermit.UnixTime(time.Now().Unix()) }

func (m *Machine) body() Body {
	if m.Body == nil {
		return noBody{}
	}
	return m.Body
}

type noBody struct{}

func (noBody) Find(_ context.Context, s hermit.State) (Instance, error) {
	if s.Phase == hermit.Alive {
		return Instance{}, fmt.Errorf("process %d answers for the agent: stop that first", s.Process.PID)
	}
	return Instance{}, nil
}

func (noBody) Start(context.Context, hermit.Paused) (Instance, error) { return Instance{}, nil }

func (noBody) Stop(context.Context) error { return nil }
