package codex

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const defaultTimeout = 30 * time.Minute

var errClosed = errors.New("the session is closed")

type session struct {
	plan
	host  *Host
	group *hermit.Group
	life  context.Context // ends with Close
	end   context.CancelFunc

	turning   sync.Mutex // held for a turn; guards the rest
	id        string     // "" until a thread exists
	announced string     // the id that events and the ledger have had
	briefed   bool       // the conversation has heard of its role
	warned    map[string]bool
}

func (s *session) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	s.turning.Lock()
	defer s.turning.Unlock()
	idle := hermit.Result{Session: s.id}
	switch {
	case s.life.Err() != nil:
		return idle, errClosed
	case ctx.Err() != nil:
		return idle, errors.Join(interrupted(ctx, ""), s.group.Kill())
	case p.Compact:
		return idle, fmt.Errorf("a headless Codex compacts by itself, and cannot be asked to: %w", errors.ErrUnsupported)
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(fmt.Errorf("%w: %w", errClosed, context.Canceled)) })()
	if _, bounded := ctx.Deadline(); !bounded && s.host.Timeout >= 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, cmp.Or(s.host.Timeout, defaultTimeout))
		defer stop()
	}

	s.emit(hermit.Event{Kind: hermit.EventTurnStart})
	result, err := (&turn{session: s}).run(ctx, p)
	s.emit(hermit.Event{Kind: hermit.EventTurnEnd, Result: result, Err: err})
	return result, err
}

func (s *session) Close() error {
	s.end()
	s.turning.Lock()
	defer s.turning.Unlock()
	return s.group.Kill()
}

func (s *session) emit(e hermit.Event) {
	if s.OnEvent != nil {
		e.Session = s.id
		s.OnEvent(e)
	}
}

// interrupted explains a turn that ctx ended. trouble is what Codex was last
// retrying, if anything.
func interrupted(ctx context.Context, trouble string) error {
	err := context.Cause(ctx)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && !errors.Is(err, hermit.ErrTimeout) {
		err = fmt.Errorf("%w (%w)", hermit.ErrTimeout, err)
	}
	if trouble != "" {
		return fmt.Errorf("%w; Codex last said: %s", err, trouble)
	}
	return err
}
