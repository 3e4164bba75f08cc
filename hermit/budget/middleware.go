package budget

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// Middleware puts a host's sessions under an agent's budgets and the fleet's. Put it
// outside the middleware of Keeper.Journal, which counts what they spend.
//
// A turn that may not begin, or is stopped, fails with a [*hermit.HoldError]. If that
// says Begun, go on with the prompt [GoOn]. The end of a turn that the agent began
// by itself carries the same error. Stopping is by an interrupt where the host has
// one, which keeps background jobs. Those are ended only if they go on spending.
func (k *Keeper) Middleware(agent string) session.Middleware {
	return func(inner hermit.Host) hermit.Host { return host{inner, k, agent} }
}

type host struct {
	inner hermit.Host
	k     *Keeper
	agent string
}

func (h host) Unwrap() hermit.Host { return h.inner }

func (h host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	s := &gated{k: h.k, agent: h.agent, onEvent: spec.OnEvent}
	spec.OnEvent = s.follow
	inner, err := h.inner.Open(ctx, spec)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inner = inner
	return s, nil
}

// A gated is a session under a budget.
type gated struct {
	k       *Keeper
	agent   string
	onEvent func(hermit.Event)

	// calling is held during a call of Turn on a session inside.
	calling sync.Mutex
	// interrupting keeps an interrupt that is meant for one turn from the next.
	interrupting sync.Mutex
	// emitting is held while onEvent runs, and guards closed.
	emitting sync.Mutex
	closed   bool

	mu    sync.Mutex
	inner hermit.Session
	// Events are for own, if the agent has begun a turn by itself, and else for prompted.
	prompted, own *turn
	over          overrun
}

// An overrun is what has happened with no budget left, since a turn was last let in.
type overrun struct {
	wakeUps int
	// noticed says that something has shown the budget to be used up, paused that a
	// turn waits to go on, and ended that the processes have been ended.
	noticed, paused, ended bool
}

// A turn is one that is running. Its fields are under gated.mu.
type turn struct {
	step
	begun, stopped bool
	// cancel ends the session's processes. It and done never change.
	cancel func()
	done   chan struct{}
}

func (s *gated) Unwrap() hermit.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inner
}

func (s *gated) Close() error {
	err := s.Unwrap().Close()
	s.endOwn()
	s.emitting.Lock()
	defer s.emitting.Unlock()
	s.closed = true
	return err
}

func (s *gated) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	s.calling.Lock()
	defer s.calling.Unlock()
	if ctx.Err() == nil { // a cancelled turn spends nothing, and must end the processes
		if held := s.k.hold(waiter{s.agent, p.Scheduled}, readIn(p.Asker)); held != nil {
			return hermit.Result{}, held
		}
	}
	turnCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t := &turn{cancel: func() { cancel(ErrUsedUp) }, done: make(chan struct{})}
	s.watchWriting(t, &p)
	s.setPrompted(t)
	res, err := s.Unwrap().Turn(turnCtx, p)
	close(t.done)
	s.setPrompted(nil)

	if ctx.Err() != nil || !s.wasStopped(t, err) {
		s.k.review(s.agent)
		return res, err
	}
	if turnCtx.Err() != nil {
		res.Warnings = append(res.Warnings, "This CLI could not be interrupted, so stopping it also ended whatever it had running.")
	}
	return res, s.holdAfter(t, readIn(p.Asker))
}

// readIn returns the chat in which a person will read of a turn's hold, if one will.
func readIn(asker hermit.Asker) hermit.Chat {
	if asker.From.ID == "" || asker.From.Agent != "" {
		return hermit.Chat{}
	}
	return asker.Chat
}

// watchWriting asks for the deltas of a turn that may have to be stopped, since only
// they show that its answer has begun.
func (s *gated) watchWriting(t *turn, p *hermit.Prompt) {
	own, _ := s.k.Limits(s.agent) // hold has seen to the errors
	shared, _ := s.k.Limits("")
	if !own.any() && !shared.any() {
		return
	}
	next := p.OnEvent
	p.OnEvent = func(e hermit.Event) {
		if e.Kind == hermit.EventDelta {
			s.mu.Lock()
			t.follow(e, time.Now())
			s.mu.Unlock()
		}
		if next != nil {
			next(e)
		}
	}
}

func (s *gated) setPrompted(t *turn) {
	s.interrupting.Lock()
	defer s.interrupting.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prompted = t
	if t != nil {
		s.over = overrun{}
	}
}

// wasStopped reports whether err is the budget's doing. A turn that finished first has its answer.
func (s *gated) wasStopped(t *turn, err error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.stopped && (errors.Is(err, hermit.ErrInterrupted) || errors.Is(err, context.Canceled))
}

// holdAfter returns the error of a turn that was stopped.
func (s *gated) holdAfter(t *turn, chat hermit.Chat) *hermit.HoldError {
	held := s.k.hold(waiter{agent: s.agent}, chat)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over.paused = true
	if held == nil { // more was allowed meanwhile, or midnight has passed
		held = &hermit.HoldError{Until: time.Now(), Cause: ErrUsedUp}
	}
	held.Begun = t.begun
	return held
}

// Steer implements hermit.Steerer. With no budget left the words wait for a turn of
// their own, since they would take a further request.
func (s *gated) Steer(ctx context.Context, p hermit.Prompt) error {
	inner, ok := session.As[hermit.Steerer](s.Unwrap())
	switch {
	case !ok:
		return fmt.Errorf("steer a turn: %w", errors.ErrUnsupported)
	case s.k.obstacle(waiter{agent: s.agent}).blocks():
		return hermit.ErrTurnEnded
	}
	return inner.Steer(ctx, p)
}

// follow is the OnEvent of the session inside. It acts before it passes the event on,
// since a tool is about to run.
func (s *gated) follow(e hermit.Event) {
	between := s.note(e)
	var budgets []Budget
	if between || e.Kind == hermit.EventUsage {
		budgets, _ = s.k.applying(s.agent) // the next turn is held for that
	}
	if between && blocking(budgets) != (Budget{}) {
		s.stop(e)
	}
	ownEnded := e.Kind == hermit.EventTurnEnd && e.Unprompted
	if ownEnded {
		if t := s.endOwn(); t != nil && s.wasStopped(t, e.Err) {
			e.Err = s.holdAfter(t, hermit.Chat{})
		}
	}
	s.emit(e)
	switch {
	case ownEnded || e.Kind == hermit.EventUsage && e.Turn == "":
		s.k.review(s.agent)
	case e.Kind == hermit.EventUsage:
		s.k.tellNearly(budgets)
	}
}

func (s *gated) emit(events ...hermit.Event) {
	s.emitting.Lock()
	defer s.emitting.Unlock()
	for _, e := range events {
		if s.onEvent != nil && !s.closed {
			s.onEvent(e)
		}
	}
}

// note keeps track of the turns, and reports whether more is about to be spent.
func (s *gated) note(e hermit.Event) (between bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case e.Kind == hermit.EventTurnStart && e.Unprompted:
		if s.own == nil {
			s.own = &turn{begun: true, cancel: func() { s.endJobs(e) }, done: make(chan struct{})}
		}
		return true
	case s.own != nil:
		return s.own.follow(e, time.Now())
	case s.prompted != nil:
		s.prompted.begun = s.prompted.begun || e.Kind == hermit.EventTurnStart
		return s.prompted.follow(e, time.Now())
	}
	return e.Kind == hermit.EventUsage // a sub-agent in the background
}

func (s *gated) endOwn() *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.own
	s.own = nil
	if t != nil {
		close(t.done)
	}
	return t
}
