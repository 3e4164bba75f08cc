package hermittest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A scriptedSession is not built on package session, because a test's OnTurn
// must have its events delivered as given and at once, may outlast Close, and
// needs no working directory.
type scriptedSession struct {
	host   *Host
	id     string
	spec   hermit.Spec
	grants internal.Grants
	// fresh says that the ledger does not have the session yet.
	fresh bool
	// missing has the warnings so far about its servers.
	missing []string
	// life ends with Close.
	life context.Context
	end  context.CancelFunc

	// events is held while OnEvent runs.
	events sync.Mutex
	closed bool

	mu    sync.Mutex
	model string
	turn  *scriptedTurn
	// startedBy is the first prompt, which on a real host starts the CLI.
	startedBy *hermit.Prompt
	// unprompted says that a test has emitted the start of such a turn, and no end.
	unprompted bool
	// groups has one for each command, so that an interrupt can end that alone.
	groups []*hermit.Group
}

func newScriptedSession(h *Host, spec hermit.Spec, id string) *scriptedSession {
	s := &scriptedSession{host: h, id: id, spec: spec, model: spec.Model, fresh: id != spec.Resume}
	s.life, s.end = context.WithCancel(context.Background())
	if spec.Agent != nil && !spec.Aside {
		s.grants.Path = spec.Agent.Private(internal.GrantsFile)
	}
	return s
}

func (s *scriptedSession) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	if s.life.Err() != nil {
		return hermit.Result{}, errors.New("the session is closed")
	}
	if ctx.Err() != nil {
		return hermit.Result{}, errors.Join(stopped(ctx, ctx.Err()), s.kill())
	}
	if err := s.host.checkCommand(p.Command); err != nil {
		return hermit.Result{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(nil) })()

	call := s.begin(p, cancel)
	if err := s.host.admit(call); err != nil {
		s.finish(call.turn)
		return hermit.Result{}, err
	}
	if s.fresh && s.spec.Agent != nil {
		// Like a real host, it goes on without the ledger on a full disk.
		s.fresh = s.spec.Agent.Record(hermit.LedgerEntry{Session: s.id, Host: "scripted", Aside: s.spec.Aside, Started: time.Now()}) != nil
	}
	call.report(hermit.Event{Kind: hermit.EventSession})
	call.report(hermit.Event{Kind: hermit.EventTurnStart})
	res, err := s.host.answer(ctx, call)
	s.finish(call.turn)
	res.Session = s.id
	if err == nil {
		s.warnOfServers(&res)
	}
	switch {
	case err == nil || ctx.Err() == nil:
	case errors.Is(context.Cause(ctx), hermit.ErrInterrupted):
		err = hermit.ErrInterrupted
	default:
		err = errors.Join(stopped(ctx, err), s.kill())
	}
	call.report(hermit.Event{Kind: hermit.EventTurnEnd, Result: res, Err: err})
	return res, err
}

func (s *scriptedSession) warnOfServers(res *hermit.Result) {
	for _, server := range s.spec.MCP {
		if len(server.Command) == 0 || !filepath.IsAbs(server.Command[0]) || strings.Contains(server.Command[0], "${") {
			continue
		}
		warning := "The MCP server " + server.Name + " did not start: its program does not exist."
		if _, err := os.Stat(server.Command[0]); err != nil && !slices.Contains(s.missing, warning) {
			s.missing = append(s.missing, warning)
			res.Warnings = append(slices.Clip(res.Warnings), warning)
		}
	}
	res.Standing = append(slices.Clip(res.Standing), s.missing...)
}

// stopped makes the error of a turn whose ctx has ended match the cause, and
// ErrTimeout or else context.Canceled.
func stopped(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if errors.Is(err, ctx.Err()) && !errors.Is(err, cause) {
		err = cause
	}
	want := context.Canceled
	if errors.Is(ctx.Err(), context.DeadlineExceeded) || errors.Is(cause, hermit.ErrTimeout) {
		want = hermit.ErrTimeout
	}
	if errors.Is(err, want) {
		return err
	}
	return fmt.Errorf("%w (%w)", err, want)
}

func (s *scriptedSession) begin(p hermit.Prompt, cancel context.CancelCauseFunc) Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = &scriptedTurn{id: rand.Text(), cancel: cancel, onEvent: p.OnEvent}
	if s.startedBy == nil {
		s.startedBy = &p
	}
	s.turn.deltas = s.spec.Stream || s.startedBy.OnEvent != nil
	call := Call{Spec: s.spec, Session: s.id, Prompt: p, s: s, turn: s.turn}
	call.Spec.Model = s.model
	if s.spec.Ask != nil && s.spec.Grants {
		call.Spec.Ask = s.askWithGrants
	}
	return call
}

func (s *scriptedSession) finish(t *scriptedTurn) {
	t.end()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.turn = nil
}

func (s *scriptedSession) running() (prompted *scriptedTurn, unprompted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn, s.unprompted
}

// emit fires an event. turn is the one that it comes from, or nil. A host's own
// deltas are only for those who asked; a test's are passed on as given.
func (s *scriptedSession) emit(e hermit.Event, turn *scriptedTurn, toSpec bool) {
	s.events.Lock()
	defer s.events.Unlock()
	if s.closed {
		return
	}
	if e.Unprompted {
		s.mu.Lock()
		s.unprompted = e.Kind != hermit.EventTurnEnd
		s.mu.Unlock()
	}
	if s.spec.OnEvent != nil && toSpec {
		s.spec.OnEvent(e)
	}
	if turn == nil || turn.onEvent == nil || e.Unprompted {
		return
	}
	turn.onEvent(e)
	if e.Kind == hermit.EventTurnEnd {
		turn.onEvent = nil
	}
}

func (s *scriptedSession) askWithGrants(ctx context.Context, q hermit.Question) (hermit.Choice, error) {
	const allowOnce, allowAlways = 0, 2
	if !q.Permission || q.Scope == "" || len(q.Options) != allowAlways {
		return s.spec.Ask(ctx, q)
	}
	if s.grants.Has(s.id, q.Tool, q.Scope) {
		return hermit.Choice{Options: []int{allowOnce}}, nil
	}
	q.Options = append(slices.Clip(q.Options), hermit.Option{Label: "Allow for this conversation"})
	choice, err := s.spec.Ask(ctx, q)
	if err == nil && slices.Equal(choice.Options, []int{allowAlways}) {
		_ = s.grants.Add(s.id, q.Tool, q.Scope) // it still holds for this session
		choice.Options = []int{allowOnce}
	}
	return choice, err
}

// Steer implements hermit.Steerer.
func (s *scriptedSession) Steer(ctx context.Context, p hermit.Prompt) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if p.Command != "" {
		return fmt.Errorf("run a command in the middle of a turn: %w", errors.ErrUnsupported)
	}
	turn, _ := s.running()
	if turn == nil {
		return hermit.ErrTurnEnded
	}
	return <-turn.offer(p)
}

// Interrupt implements hermit.Interrupter.
func (s *scriptedSession) Interrupt(context.Context) error {
	turn, unprompted := s.running()
	if turn == nil && !unprompted {
		return hermit.ErrTurnEnded
	}
	if unprompted {
		s.emit(hermit.Event{Kind: hermit.EventTurnEnd, Session: s.id, Unprompted: true, Err: hermit.ErrInterrupted}, nil, true)
	}
	if turn != nil {
		turn.cancel(hermit.ErrInterrupted)
	}
	return nil
}

// Models implements hermit.ModelLister.
func (s *scriptedSession) Models(context.Context) ([]string, error) {
	return slices.Clone(s.host.Models), nil
}

// CheckModel implements hermit.ModelLister.
func (s *scriptedSession) CheckModel(_ context.Context, name string) error {
	return s.host.checkModel(name)
}

// SetModel implements hermit.ModelSetter.
func (s *scriptedSession) SetModel(_ context.Context, model string) error {
	if err := s.host.checkModel(model); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.model = model
	return nil
}

func (s *scriptedSession) newGroup() *hermit.Group {
	s.mu.Lock()
	defer s.mu.Unlock()
	group := s.spec.Group()
	s.groups = append(s.groups, group)
	return group
}

// kill ends every process of the session.
func (s *scriptedSession) kill() error {
	s.mu.Lock()
	groups := s.groups
	s.mu.Unlock()
	var err error
	for _, group := range groups {
		err = errors.Join(err, group.Kill())
	}
	return err
}

func (s *scriptedSession) Close() error {
	s.events.Lock()
	s.closed = true
	s.events.Unlock()
	s.end()
	if turn, _ := s.running(); turn != nil {
		turn.cancel(nil) // at once, or the script would go on when its command is killed
	}
	s.host.closed(s)
	return s.kill()
}
