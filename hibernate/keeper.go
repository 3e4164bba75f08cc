package hibernate

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	defaultIdle = 48 * time.Hour
	checkEvery  = 10 * time.Minute
	// A failed wake is tried again after firstRetry, then twice as long each time.
	firstRetry = 5 * time.Second
	lastRetry  = 10 * time.Minute
)

// A Keeper hibernates idle agents and wakes them when there is a message. It has
// two timers however many agents it keeps, and a bridged agent that sleeps costs
// it no work. Set the fields before the first call of a method.
type Keeper struct {
	// Idle is how long after its last prompt, tool, stop or wake an agent
	// hibernates, by the wall clock. The default is 48 hours. It is checked ten
	// times as often, and at least every 10 minutes.
	Idle time.Duration
	// MaxAwake limits how many agents are awake, beside those that are exempt or
	// waiting. The default is no limit.
	MaxAwake int
	// Exempt, if set, names the agents that hibernate only when asked to.
	Exempt func(hermit.Agent) bool
	// OnSleep is each agent's Machine.OnSleep.
	OnSleep func(context.Context, hermit.Agent) error
	// OnProblem, if set, is told once when a watched agent cannot be woken, and
	// with nil when it has been. A bridged agent's Turn returns a HoldError.
	OnProblem func(hermit.Agent, error)
	// DryRun makes the policy log whom it would hibernate, and keep no one
	// waiting. Messages still wake agents.
	DryRun bool
	// Log is silent by default.
	Log *slog.Logger

	// detachable says that its agents' chats have /detach.
	detachable bool
	// onPhase, if set, is told of each hibernation and wake.
	onPhase func(agent string, now hermit.Phase)
	// admitting makes agents take slots one at a time.
	admitting sync.Mutex

	mu           sync.Mutex
	agents       map[string]*kept
	awake        map[*kept]bool
	watched      map[*kept]bool
	needRecovery []*kept // the next check runs Recover
	line         line
	due          chan struct{}
}

// kept is one agent in a Keeper.
type kept struct {
	agent   hermit.Agent
	machine Machine
	// gate is held through each transition, and while a turn is let in.
	gate chan struct{}
	// watch is nil for a bridged agent.
	watch *watch

	// The rest is under Keeper.mu.
	since      time.Time // when the Keeper was given it
	used       time.Time // the last activity that the Keeper saw
	turns      int
	unprompted bool // it is in a turn that it began by itself
	jobs       jobs
	ended      jobs      // those that were pending when its session was last closed
	settling   time.Time // until when the end of a background task may start a turn
	open       bool      // it has processes, or a slot for them
	waiting    bool
	failures   int
	retry      time.Time
}

func (e *kept) enter(ctx context.Context) error {
	select {
	case e.gate <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (e *kept) tryEnter() bool {
	select {
	case e.gate <- struct{}{}:
		return true
	default:
		return false
	}
}

func (e *kept) leave() { <-e.gate }

// wallNow has no monotonic reading, which would stand still during a suspend.
func wallNow() time.Time { return time.Now().Round(0) }

// lock takes mu, and readies a zero Keeper.
func (k *Keeper) lock() (unlock func()) {
	k.mu.Lock()
	if k.agents == nil {
		k.agents, k.awake, k.watched = map[string]*kept{}, map[*kept]bool{}, map[*kept]bool{}
		k.due = make(chan struct{}, 1)
	}
	return k.mu.Unlock
}

func (k *Keeper) newKept(a hermit.Agent, body Body) *kept {
	e := &kept{agent: a, gate: make(chan struct{}, 1), since: wallNow(), machine: Machine{Store: Files(a), Body: body}}
	if k.onPhase != nil {
		e.machine.onPhase = func(now hermit.Phase) { k.onPhase(e.agent.Name, now) }
	}
	if k.OnSleep != nil {
		e.machine.OnSleep = func(ctx context.Context) error { return k.OnSleep(ctx, a) }
	}
	return e
}

func (k *Keeper) add(e *kept) {
	s, _ := e.agent.State()
	defer k.lock()()
	if old := k.agents[e.agent.Name]; old != nil {
		k.drop(old)
	}
	k.agents[e.agent.Name] = e
	if e.watch != nil {
		k.watched[e] = true
	} else if s.Paused != nil && s.Status.Activity != hermit.Asleep {
		k.needRecovery = append(k.needRecovery, e)
	}
	k.setAwake(e, s)
	k.checkSoon()
}

func (k *Keeper) drop(e *kept) {
	if k.agents[e.agent.Name] == e {
		delete(k.agents, e.agent.Name)
	}
	delete(k.awake, e)
	delete(k.watched, e)
	k.line.leave(e)
	k.line.callNext()
}

// note brings what the Keeper remembers of e's phase up to date.
func (k *Keeper) note(e *kept) hermit.State {
	s, _ := e.agent.State()
	defer k.lock()()
	k.setAwake(e, s)
	return s
}

func (k *Keeper) setAwake(e *kept, s hermit.State) {
	awake := s.Paused == nil
	if e.watch != nil {
		awake = s.Phase == hermit.Alive
	}
	e.open = awake && (e.open || e.watch != nil)
	if awake && k.agents[e.agent.Name] == e {
		k.awake[e] = true
	} else if k.awake[e] {
		delete(k.awake, e)
		k.line.callNext()
	}
}

func (k *Keeper) checkSoon() {
	select {
	case k.due <- struct{}{}:
	default:
	}
}

func (k *Keeper) find(name string) (*kept, error) {
	defer k.lock()()
	if e := k.agents[name]; e != nil {
		return e, nil
	}
	return nil, fmt.Errorf("no agent %q is being served", name)
}

// ForgetAfter has the Keeper forget an agent that was given to Middleware, once ctx is
// done. It returns at once.
func (k *Keeper) ForgetAfter(ctx context.Context, name string) {
	if e, err := k.find(name); err == nil {
		context.AfterFunc(ctx, func() {
			defer k.lock()()
			k.drop(e)
		})
	}
}

// Hibernate is Machine.Hibernate for one of the Keeper's agents, exempt or not.
func (k *Keeper) Hibernate(ctx context.Context, name string) (changed bool, err error) {
	return k.ask(ctx, name, func(e *kept) (bool, error) { return e.machine.Hibernate(ctx) })
}

// WouldHibernate reports what Hibernate would do now, and does nothing.
func (k *Keeper) WouldHibernate(ctx context.Context, name string) (change bool, err error) {
	return k.ask(ctx, name, func(e *kept) (bool, error) { return e.dry().Hibernate(ctx) })
}

// WouldWake reports what Wake would do given a slot, and does nothing.
func (k *Keeper) WouldWake(ctx context.Context, name string) (change bool, err error) {
	return k.ask(ctx, name, func(e *kept) (bool, error) { return e.dry().Wake(ctx) })
}

func (e *kept) dry() *Machine {
	m := e.machine
	m.DryRun = true
	return &m
}

// Wake is Machine.Wake for one of the Keeper's agents. It makes room for the
// agent, and fails with a hermit.HoldError if every slot is busy.
func (k *Keeper) Wake(ctx context.Context, name string) (changed bool, err error) {
	return k.ask(ctx, name, func(e *kept) (bool, error) {
		if s := k.note(e); s.Phase != hermit.Alive {
			if hold := k.admit(ctx, e, forCommand); hold != nil {
				return false, hold
			}
		}
		changed, err := e.machine.Wake(ctx)
		if err == nil {
			k.woken(e, true)
		}
		return changed, err
	})
}

func (k *Keeper) ask(ctx context.Context, name string, transition func(*kept) (bool, error)) (bool, error) {
	e, err := k.find(name)
	if err == nil {
		err = e.enter(ctx)
	}
	if err != nil {
		return false, err
	}
	defer e.leave()
	defer k.note(e)
	return transition(e)
}

// woken ends the back-off, and reports whether there was one.
func (k *Keeper) woken(e *kept, activity bool) (recovered bool) {
	defer k.lock()()
	if activity {
		e.used = wallNow()
	}
	recovered, e.failures, e.retry = e.failures > 0, 0, time.Time{}
	return recovered
}

// failed backs off, and returns until when and whether this failure is the first.
func (k *Keeper) failed(e *kept, err error) (retry time.Time, first bool) {
	k.log().Warn("cannot wake", "agent", e.agent.Name, "error", err)
	defer k.lock()()
	e.retry = wallNow().Add(min(firstRetry<<min(e.failures, 16), lastRetry))
	e.failures++
	return e.retry, e.failures == 1
}

func (k *Keeper) isAwake(e *kept) bool {
	defer k.lock()()
	return k.awake[e]
}

func (k *Keeper) exempt(e *kept) bool { return k.Exempt != nil && k.Exempt(e.agent) }

func (k *Keeper) idle() time.Duration { return cmp.Or(k.Idle, defaultIdle) }

func (k *Keeper) log() *slog.Logger { return cmp.Or(k.Log, slog.New(slog.DiscardHandler)) }
