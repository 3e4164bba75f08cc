package hermittest

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// sessionPrefix lets a Host resume what another began, as after a restart.
const sessionPrefix = "scripted-"

// A Host is a hermit.Host with no CLI and no model. It obeys a Script in the
// prompt, and answers any other prompt with "echo: " and its text. It starts a
// process only for a Shell step, and otherwise works in a synctest bubble. The
// zero value is ready.
type Host struct {
	// OnOpen, if set, may fail an Open.
	OnOpen func(hermit.Spec) error
	// OnTurn, if set, replaces Call.Play as the way to answer. The Host fills
	// in Result.Session, and fires the events of the turn's start and end.
	OnTurn func(context.Context, Call) (hermit.Result, error)

	mu    sync.Mutex
	calls []Call
	lost  map[string]bool
	open  []*scriptedSession
}

// A Call is one turn given to a Host.
type Call struct {
	Spec    hermit.Spec
	Session string
	Prompt  hermit.Prompt

	s *scriptedSession
}

// Open implements hermit.Host.
func (h *Host) Open(_ context.Context, spec hermit.Spec) (hermit.Session, error) {
	if err := spec.Role.Check(); err != nil {
		return nil, err
	}
	if spec.Role == hermit.Reviewer && spec.Resume != "" {
		return nil, errors.New("a reviewer is always a fresh session")
	}
	if h.OnOpen != nil {
		if err := h.OnOpen(spec); err != nil {
			return nil, err
		}
	}
	if spec.Dir == "" && spec.Agent != nil {
		spec.Dir = spec.Agent.Dir()
	}
	s := &scriptedSession{host: h, spec: spec, id: spec.Resume, group: spec.Group()}
	if s.fresh = s.id == ""; s.fresh {
		s.id = sessionPrefix + rand.Text()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost[s.id] || !strings.HasPrefix(s.id, sessionPrefix) {
		return nil, fmt.Errorf("session %s: %w", s.id, hermit.ErrSessionLost)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	h.open = append(h.open, s)
	return s, nil
}

// Calls lists the turns so far, oldest first, the running ones included.
func (h *Host) Calls() []Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.calls)
}

// Opened returns the number of sessions that are open.
func (h *Host) Opened() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.open)
}

// Lose makes a session's next Open or Turn fail with hermit.ErrSessionLost.
func (h *Host) Lose(session string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.lost == nil {
		h.lost = map[string]bool{}
	}
	h.lost[session] = true
}

// Emit fires an event in the call's session, during the turn or after it,
// unless the session is closed.
func (c Call) Emit(e hermit.Event) {
	c.s.events.Lock()
	defer c.s.events.Unlock()
	if !c.s.closed && c.Spec.OnEvent != nil {
		c.Spec.OnEvent(e)
	}
}

// Play answers as the prompt's script says, or with an echo if it has none.
func (c Call) Play(ctx context.Context) (res hermit.Result, err error) {
	steps, ok := ParseScript(c.Prompt.Text)
	switch {
	case c.Prompt.Compact:
		return res, nil
	case !ok:
		steps = []Step{{Text: "echo: " + c.Prompt.Text}}
	}
	for n := 0; ctx.Err() == nil; n++ {
		step := StepAt(steps, n)
		if step.Hang {
			<-ctx.Done()
			break
		}
		if step.Status != 0 {
			return res, step.failure()
		}
		used := step.Tokens()
		used.Cost = 0
		res.Usage, res.Context = res.Usage.Add(used), used.Input+used.Output
		switch {
		case step.Shell != "":
			c.Emit(hermit.Event{Kind: hermit.EventTool, Tool: "shell", Text: step.Shell})
			cmd := exec.Command("sh", "-c", step.Shell)
			cmd.Dir, cmd.Env = c.Spec.Dir, hermit.ChildEnv(nil, c.Spec.Env...)
			if err := c.s.group.Run(ctx, cmd); err != nil && cmd.Process == nil && ctx.Err() == nil {
				return res, err
			}
		case step.Tool != "":
			c.Emit(hermit.Event{Kind: hermit.EventTool, Tool: step.Tool, Text: string(step.Input)})
		default:
			res.Text = step.Text
			for _, earlier := range c.s.host.Calls() {
				if step.Recall && earlier.Session == c.Session {
					res.Text += "\n" + earlier.Prompt.Text
				}
			}
			return res, nil
		}
	}
	return res, context.Cause(ctx)
}

func (s Step) failure() error {
	cause := cmp.Or(s.Text, http.StatusText(s.Status))
	switch s.Status {
	case http.StatusUnauthorized:
		return fmt.Errorf("%w: %s", hermit.ErrSignedOut, cause)
	case http.StatusTooManyRequests:
		return &hermit.LimitError{Cause: cause, Reset: time.Now().Add(time.Hour)}
	case http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: %s", hermit.ErrContextFull, cause)
	}
	return fmt.Errorf("the model answered %d: %s", s.Status, cause)
}

type scriptedSession struct {
	host  *Host
	spec  hermit.Spec
	id    string
	group *hermit.Group
	// fresh says that the ledger does not have the session yet.
	fresh bool
	// ctx ends with Close.
	ctx    context.Context
	cancel context.CancelFunc

	events sync.Mutex
	closed bool
}

func (s *scriptedSession) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	h, call := s.host, Call{s.spec, s.id, p, s}
	if s.ctx.Err() != nil {
		return hermit.Result{}, errors.New("the session is closed")
	}
	if ctx.Err() != nil {
		return hermit.Result{}, context.Cause(ctx)
	}
	h.mu.Lock()
	lost := h.lost[s.id]
	if !lost {
		h.calls = append(h.calls, call)
	}
	h.mu.Unlock()
	if lost {
		return hermit.Result{}, fmt.Errorf("session %s: %w", s.id, hermit.ErrSessionLost)
	}
	if s.fresh && s.spec.Agent != nil {
		// Like a real host, it goes on without the ledger on a full disk.
		s.fresh = s.spec.Agent.Record(hermit.LedgerEntry{Session: s.id, Host: "scripted", Aside: s.spec.Aside, Started: time.Now()}) != nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)()

	call.Emit(hermit.Event{Kind: hermit.EventSession, Session: s.id})
	call.Emit(hermit.Event{Kind: hermit.EventTurnStart, Session: s.id})
	answer := h.OnTurn
	if answer == nil {
		answer = func(ctx context.Context, c Call) (hermit.Result, error) { return c.Play(ctx) }
	}
	res, err := answer(ctx, call)
	if res.Session = s.id; ctx.Err() != nil && err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) && !errors.Is(err, hermit.ErrTimeout) {
			err = fmt.Errorf("%w: %w", hermit.ErrTimeout, err)
		}
		err = errors.Join(err, s.group.Kill())
	}
	call.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Session: s.id, Result: res, Err: err})
	return res, err
}

func (s *scriptedSession) Close() error {
	s.events.Lock()
	s.closed = true
	s.events.Unlock()
	s.cancel()
	s.host.mu.Lock()
	s.host.open = slices.DeleteFunc(s.host.open, func(o *scriptedSession) bool { return o == s })
	s.host.mu.Unlock()
	return s.group.Kill()
}
