package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// errClosed counts as a cancel, since it is the caller's own doing.
var errClosed = fmt.Errorf("the session was closed (%w)", context.Canceled)

type session struct {
	host   Host
	spec   hermit.Spec
	group  *hermit.Group
	out    *Output
	grants internal.Grants
	// life ends with Close.
	life context.Context
	end  context.CancelFunc
	// ended passes the end of a prompted turn to Turn, once it has been delivered.
	ended chan hermit.Event
	// prompted says that the events being delivered are of a prompted turn. Only deliver uses it.
	prompted bool

	// turning is held by Turn, SetModel and Close, which alone dial and hang up.
	turning sync.Mutex
	model   string
	// missing has the warnings so far about its servers.
	missing []string
	// listing is shared by the calls that ask the driver about models or commands.
	listing sync.RWMutex

	mu    sync.Mutex
	conn  Conn
	limit *internal.Limit // of the running turn, if Host.Timeout gave it one
	// starting, unless nil, is closed when the connection has the turn's prompt, or never will.
	starting chan struct{}
	// listener is the Prompt.OnEvent of the running turn.
	listener func(hermit.Event)
}

func newSession(h Host, spec hermit.Spec) *session {
	s := &session{host: h, spec: spec, model: spec.Model, group: spec.Group(), ended: make(chan hermit.Event, 1)}
	s.life, s.end = context.WithCancel(context.Background())
	s.out = &Output{queue: newQueue(s.deliver), session: spec.Resume}
	if spec.Fork {
		s.out.session = "" // a turn that fails early must not name the original
	}
	if spec.Agent != nil {
		s.out.agent = spec.Agent.Name
	}
	if spec.Agent != nil && !spec.Aside {
		s.grants.Path = spec.Agent.Private(internal.GrantsFile)
	}
	return s
}

// deliver does the bookkeeping for an event before the caller hears of it.
func (s *session) deliver(e hermit.Event) {
	if e.Kind == hermit.EventSession {
		s.warn("the session is not in the ledger", s.host.Record(s.spec, e.Session))
	}
	if e.Kind == hermit.EventTurnStart {
		s.prompted = !e.Unprompted
	}
	if !errors.Is(e.Err, ErrGone) {
		s.announce(e)
	}
	if e.Kind == hermit.EventTurnEnd && !e.Unprompted {
		s.prompted = false
		s.ended <- e
	}
}

// announce gives an event to those who asked for it.
func (s *session) announce(e hermit.Event) {
	partial := e.Kind == hermit.EventDelta || e.Kind == hermit.EventRetract
	if s.spec.OnEvent != nil && (s.spec.Stream || !partial) {
		s.spec.OnEvent(e)
	}
	ours := s.prompted || e.Kind == hermit.EventSession || e.Kind == hermit.EventTurnEnd
	if listener := s.listening(); listener != nil && ours && !e.Unprompted {
		listener(e)
	}
}

func (s *session) listen(listener func(hermit.Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listener = listener
}

func (s *session) listening() func(hermit.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listener
}

func (s *session) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	s.turning.Lock()
	defer s.turning.Unlock()
	if s.life.Err() != nil {
		return s.fail(errClosed)
	}
	ctx, release := s.bound(ctx)
	defer release()
	if ctx.Err() != nil { // a stop that comes just before the turn still ends the background jobs
		cause := stopCause(ctx)
		return s.fail(errors.Join(cause, s.hangUp(cause)))
	}
	if p.OnEvent != nil {
		s.listen(p.OnEvent)
		defer s.out.queue.flush() // an event that follows the turn's end may have the listener in hand
		defer s.listen(nil)
		p.OnEvent = nil
	}
	result, err := s.attempt(ctx, p, nil)
	if errors.Is(err, ErrGone) {
		result, err = s.attempt(ctx, p, err)
	}
	if err == nil && s.host.Servers != nil {
		news := s.host.Servers.warnings(ctx)
		result.Warnings = slices.Concat(result.Warnings, news)
		s.missing = append(s.missing, news...)
	}
	result.Standing = slices.Concat(result.Standing, s.missing)
	return result, err
}

func (s *session) fail(err error) (hermit.Result, error) {
	return hermit.Result{Session: s.out.conversation()}, err
}

// bound makes a turn's context end with Close and at the host's time limit.
func (s *session) bound(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	unwatch := context.AfterFunc(s.life, func() { cancel(errClosed) })
	var limit *internal.Limit
	if _, bounded := ctx.Deadline(); !bounded && s.host.Timeout > 0 {
		limit = internal.NewLimit(ctx, s.host.Timeout, fmt.Errorf("%w (%w)", hermit.ErrTimeout, context.DeadlineExceeded))
		ctx = limit
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limit = limit
	return ctx, func() {
		unwatch()
		limit.Stop()
		cancel(nil)
	}
}

// start gives the prompt to the connection. It dials if there is none, or if
// gone says that the last has ended.
func (s *session) start(ctx context.Context, p hermit.Prompt, gone error) error {
	starting := make(chan struct{})
	defer close(starting)
	s.mu.Lock()
	s.starting = starting
	s.mu.Unlock()
	if gone != nil {
		s.warn("processes of a CLI that ended are left", s.hangUp(gone))
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if a := s.spec.Agent; a != nil && a.Project != "" {
		if _, err := s.spec.Resolve(); err != nil { // a CLI would stay in the folder that was removed
			s.warn("processes of a CLI whose folder is gone are left", s.hangUp(err))
			return err
		}
	}
	if err := s.checkCommand(ctx, p.Command); err != nil {
		return err
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	return conn.Start(ctx, p)
}

// started returns the connection once a turn that is starting has reached it.
// Before that, the driver would say that no turn is running.
func (s *session) started(ctx context.Context) (Conn, error) {
	s.mu.Lock()
	starting := s.starting
	s.mu.Unlock()
	if starting != nil {
		select {
		case <-starting:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return s.current(), nil
}

// attempt starts the prompt and waits for its end.
func (s *session) attempt(ctx context.Context, p hermit.Prompt, gone error) (hermit.Result, error) {
	err := s.start(ctx, p, gone)
	if err != nil && ctx.Err() != nil {
		cause := stopCause(ctx)
		err = errors.Join(cause, s.hangUp(cause))
	}
	if err != nil {
		s.out.queue.flush()
		return s.fail(s.holdIfPassing(err))
	}
	select {
	case e := <-s.ended:
		return e.Result, e.Err
	case <-ctx.Done():
	}
	survivors := s.hangUp(stopCause(ctx))
	e := <-s.ended
	if survivors != nil {
		return e.Result, errors.Join(e.Err, survivors)
	}
	return e.Result, e.Err
}

// holdIfPassing makes a turn wait that could not start for the moment.
func (s *session) holdIfPassing(err error) error {
	if errors.As(err, new(*hermit.HoldError)) || isAny(err, context.Canceled, hermit.ErrTimeout) {
		return err
	}
	return cmp.Or(s.host.HoldFor(err, ""), err)
}

// stopCause says why ctx ended, in a way that matches its cause, and ErrTimeout
// or else context.Canceled.
func stopCause(ctx context.Context) error {
	err := context.Cause(ctx)
	switch {
	case errors.Is(ctx.Err(), context.Canceled) && errors.Is(err, hermit.ErrTimeout):
		return err
	case !errors.Is(err, ctx.Err()):
		err = fmt.Errorf("%w (%w)", err, ctx.Err())
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && !errors.Is(err, hermit.ErrTimeout) {
		err = fmt.Errorf("%w (%w)", hermit.ErrTimeout, err)
	}
	return err
}

func (s *session) connect(ctx context.Context) (Conn, error) {
	if conn := s.current(); conn != nil {
		return conn, nil
	}
	if err := s.host.Brief(s.spec); err != nil {
		return nil, err
	}
	plan := &Plan{Spec: s.spec, Processes: s.group}
	if id := s.out.conversation(); id != "" || !s.spec.Fork {
		plan.Resume = id
		plan.Fork = false
	}
	plan.Model = s.model
	plan.Stream = s.spec.Stream || s.listening() != nil
	plan.OnEvent = nil
	plan.brief = func() error { return s.host.Brief(plan.Spec) }
	if s.spec.Ask != nil {
		plan.Ask = s.ask
	}
	conn, err := s.host.Driver.Dial(ctx, plan, s.out)
	if err != nil {
		s.warn("processes of a CLI that failed to start are left", s.group.Kill())
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conn = conn
	return conn, nil
}

func (s *session) current() Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conn
}

// hangUp ends the connection and every process, and waits for the last event.
func (s *session) hangUp(cause error) error {
	s.mu.Lock()
	conn := s.conn
	s.conn = nil
	s.mu.Unlock()
	var err error
	if conn != nil {
		err = conn.Close(cause)
	}
	err = cmp.Or(err, s.group.Kill())
	s.out.queue.flush()
	return err
}

func (s *session) Close() error {
	s.end()
	s.turning.Lock()
	defer s.turning.Unlock()
	s.listing.Lock()
	defer s.listing.Unlock()
	return s.hangUp(errClosed)
}

// Steer implements hermit.Steerer.
func (s *session) Steer(ctx context.Context, p hermit.Prompt) error {
	if p.Command != "" {
		return internal.Unsupported("a command cannot be run in the middle of a turn")
	}
	conn, err := s.started(ctx)
	if err != nil {
		return err
	}
	switch conn := conn.(type) {
	case nil:
		return hermit.ErrTurnEnded
	case hermit.Steerer:
		return conn.Steer(ctx, p)
	}
	return fmt.Errorf("steer a turn: %w", errors.ErrUnsupported)
}

// Interrupt implements hermit.Interrupter.
func (s *session) Interrupt(ctx context.Context) error {
	conn, err := s.started(ctx)
	if err != nil {
		return err
	}
	switch conn := conn.(type) {
	case nil:
		return hermit.ErrTurnEnded
	case hermit.Interrupter:
		return conn.Interrupt(ctx)
	}
	return fmt.Errorf("interrupt a turn: %w", errors.ErrUnsupported)
}

func (s *session) warn(what string, err error) {
	if err != nil && s.host.Log != nil {
		s.host.Log.Warn(what, "error", err)
	}
}
