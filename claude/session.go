package claude

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
)

var errClosed = errors.New("the session was closed")

// Open prepares a headless conversation. Its process starts with the first
// turn and serves the later ones; if it dies between two, the next resumes.
func (h *Host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	p, err := h.plan(spec)
	if err != nil {
		return nil, err
	}
	if _, err := p.flags(internal.Document{}, nil, true); err != nil {
		return nil, err
	}
	if spec.Resume != "" {
		if err := p.resume(spec.Resume); err != nil {
			return nil, err
		}
	}
	if err := p.allowLinks(ctx); err != nil {
		return nil, err
	}
	return &session{plan: p, last: spec.Resume, id: spec.Resume, stored: spec.Resume != ""}, nil
}

type session struct {
	plan *plan
	// turning is held for the length of a Turn, so that Close can wait for it.
	turning sync.Mutex
	last    string // the session of the last Result

	mu     sync.Mutex
	proc   *process
	closed bool

	// These belong to the process while there is one, and else to Turn.
	id     string
	stored bool // the CLI has had a transcript of id
}

func (s *session) Turn(ctx context.Context, prompt hermit.Prompt) (hermit.Result, error) {
	if !s.turning.TryLock() {
		return hermit.Result{}, errors.New("a turn is already running in this session, or it is closing")
	}
	defer s.turning.Unlock()
	result, err := s.turn(ctx, prompt)
	if result.Session == "" {
		result.Session = s.last
	}
	s.last = result.Session
	return result, err
}

func (s *session) turn(ctx context.Context, prompt hermit.Prompt) (hermit.Result, error) {
	if ctx.Err() != nil { // a stop that comes just before the turn still ends the background tasks
		err := interrupted(ctx)
		if s.proc != nil { // only a Turn writes it
			err = errors.Join(err, s.proc.stop(err))
		}
		return hermit.Result{}, err
	}
	id := newID()
	line, err := encodePrompt(id, prompt)
	if err != nil {
		return hermit.Result{}, err
	}
	for {
		proc, err := s.process()
		if err != nil {
			return hermit.Result{}, err
		}
		result, err := proc.serve(ctx, id, prompt.Compact, line)
		switch {
		case errors.Is(err, errNotTaken): // a new process never says so
			<-proc.done
			continue
		case errors.Is(err, hermit.ErrSignedOut) && proc.idle(), errors.Is(err, hermit.ErrSessionLost):
			_ = proc.stop(err) // the next one reads the login anew
		}
		return result, err
	}
}

// process returns the running process, starting one if need be.
func (s *session) process() (*process, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if s.proc != nil {
		if s.proc.ctx.Err() == nil {
			return s.proc, nil
		}
		<-s.proc.done
	}
	args, err := s.args()
	if err != nil {
		return nil, err
	}
	known := ""
	if s.stored {
		known = s.id
	}
	proc, err := startProcess(s.plan, args, known, s.emit)
	if err == nil {
		s.proc = proc
	}
	return proc, err
}

func (s *session) args() ([]string, error) {
	p := s.plan
	flags, err := p.flags(internal.Document{}, nil, true)
	if err != nil {
		return nil, err
	}
	args := slices.Concat([]string{"-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"}, flags)
	if p.spec.Ask != nil {
		args = append(args, "--permission-prompt-tool", "stdio")
	}
	if s.id == "" {
		s.id = newID()
	}
	// A first turn that was cut short may have left no transcript.
	if s.stored = s.stored || p.store.find(p.dir, s.id) != ""; !s.stored {
		return append(args, "--session-id", s.id), nil
	}
	return append(args, "--resume", s.id), p.resume(s.id)
}

// emit does the bookkeeping for an event before the caller hears of it.
func (s *session) emit(e hermit.Event) {
	switch e.Kind {
	case hermit.EventSession:
		s.stored, s.id = s.stored && s.id == e.Session, e.Session
		if err := s.plan.record(e.Session); err != nil {
			s.plan.log().Error("the session is not in the ledger", "session", e.Session, "error", err)
		}
	case hermit.EventTurnEnd:
		s.stored = s.stored || e.Err == nil
		s.plan.keep(s.id)
	}
	if s.plan.spec.OnEvent != nil {
		s.plan.spec.OnEvent(e)
	}
}

func (s *session) Close() error {
	s.mu.Lock()
	proc, first := s.proc, !s.closed
	s.closed = true
	s.mu.Unlock()
	if proc == nil {
		return nil
	}
	err := proc.stop(errClosed)
	s.turning.Lock()
	defer s.turning.Unlock()
	if first {
		s.plan.keep(s.id) // the CLI writes its last rows as it exits
	}
	return err
}
