package hibernate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A keptSession outlives the inner sessions that hibernation closes.
type keptSession struct {
	h       *host
	spec    hermit.Spec // under the gate
	onEvent func(hermit.Event)
	life    context.Context
	end     context.CancelFunc

	// inner is nil while it sleeps. Changing it takes both the gate and Keeper.mu.
	inner hermit.Session

	// These are under Keeper.mu.
	id    string
	began bool // the CLI has shown a sign of life in this turn
	// forking says that no turn has yet left a fork of spec.Resume to resume.
	forking bool
}

func (s *keptSession) event(e hermit.Event) {
	h := s.h
	unlock := h.k.lock()
	switch e.Kind {
	case hermit.EventSession:
		s.id, s.began = cmp.Or(e.Session, s.id), true
	case hermit.EventTurnStart:
		h.unprompted, h.settling = e.Unprompted, time.Time{}
	case hermit.EventTasks:
		if e.Tasks < h.jobs.tasks || e.Timers < h.jobs.timers {
			h.settling = time.Now().Add(settleTime)
		}
		h.jobs = jobs{tasks: e.Tasks, timers: e.Timers}
		s.began = s.began || h.jobs != jobs{}
	case hermit.EventTurnEnd:
		if e.Unprompted {
			h.unprompted, h.used = false, wallNow()
			defer h.count(0) // once the answer has been passed on
		}
	default: // a turn starts and ends even if the CLI never does
		s.began = true
	}
	unlock()
	if s.onEvent != nil {
		s.onEvent(e)
	}
}

// Unwrap returns the session that has the processes, or nil while there is none.
func (s *keptSession) Unwrap() hermit.Session {
	defer s.h.k.lock()()
	return s.inner
}

// SetModel also applies to the sessions that later wakes open. It wakes nothing.
func (s *keptSession) SetModel(ctx context.Context, model string) error {
	if s.Unwrap() == nil && model != "" {
		if err := s.CheckModel(ctx, model); errors.Is(err, hermit.ErrUnknownModel) {
			return err
		}
	}
	if err := s.h.enter(ctx); err != nil {
		return err
	}
	defer s.h.leave()
	if s.life.Err() != nil {
		return errClosed
	}
	if s.inner != nil {
		setter, ok := session.As[hermit.ModelSetter](s.inner)
		if !ok {
			return errors.ErrUnsupported
		}
		if err := setter.SetModel(ctx, model); err != nil {
			return err
		}
	}
	s.spec.Model = model
	return nil
}

func (s *keptSession) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	h := s.h
	inner, before, err := s.begin(ctx, p)
	if err != nil {
		return hermit.Result{}, err
	}
	res, err := inner.Turn(ctx, p)

	unlock := h.k.lock()
	s.id = cmp.Or(res.Session, s.id)
	s.forking = s.forking && res.Session == ""
	began := s.began || res.Usage != hermit.Usage{}
	if !p.Scheduled {
		h.used = wallNow()
	}
	unlock()
	if p.Scheduled {
		h.unstamp(before.Status)
	}
	h.count(-1)

	// A prompt that is itself at fault would be tried again for ever.
	faulty := errors.Is(err, os.ErrNotExist) && len(p.Images) > 0 || strings.TrimSpace(p.Text) == "" && len(p.Images) == 0 && !p.Compact && p.Command == ""
	if before.Paused != nil && !began && !faulty && isStartFailure(ctx, err) && s.life.Err() == nil {
		_ = h.enter(context.Background())
		defer h.leave()
		return res, s.sleepAgain(ctx, before, err)
	}
	if before.Paused != nil {
		h.k.woken(h.kept, false)
	}
	return res, err
}

// begin lets a turn in, and returns the state that it found. A transition that
// is under way ends first, and none begins until the turn is counted out.
func (s *keptSession) begin(ctx context.Context, p hermit.Prompt) (hermit.Session, hermit.State, error) {
	h, k := s.h, s.h.k
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	if err := h.enter(ctx); err != nil {
		return nil, hermit.State{}, err
	}
	defer h.leave()
	if s.life.Err() != nil {
		return nil, hermit.State{}, errClosed
	}
	if hold := h.whileBorrowed(); hold != nil {
		return nil, hermit.State{}, hold
	}
	before := k.note(h.kept)
	if !k.hasSlot(h.kept) {
		n := forMessage
		if p.Scheduled {
			n = forTask
		}
		if hold := k.admit(ctx, h.kept, n); hold != nil {
			return nil, before, hold
		}
	}
	if err := s.resume(ctx, before, p); err != nil {
		if before.Paused != nil && isStartFailure(ctx, err) {
			return nil, before, s.sleepAgain(ctx, before, err)
		}
		defer k.note(h.kept)
		return nil, before, errors.Join(err, h.release(s))
	}
	if before.Paused != nil {
		k.note(h.kept)
	}
	defer k.lock()()
	h.turns++
	h.open, s.began = true, false
	return s.inner, before, nil
}

// resume wakes the agent if it sleeps, and opens the inner session if need be.
func (s *keptSession) resume(ctx context.Context, before hermit.State, p hermit.Prompt) error {
	h := s.h
	if before.Paused != nil {
		if _, err := h.machine.locked(ctx, func(r reading) (bool, error) { return h.machine.wake(ctx, r, !p.Scheduled) }); err != nil {
			return err
		}
		h.k.log().Info("woke", "agent", h.agent.Name)
	}
	if s.inner != nil {
		return nil
	}
	unlock := h.k.lock()
	if s == h.sleeper && before.Known && !s.forking { // the files may have been given another conversation
		s.id = before.Session
	}
	spec := s.spec
	if !s.forking {
		spec.Resume = s.id
		spec.Fork = false
	}
	unlock()
	inner, err := h.inner.Open(ctx, spec)
	if err != nil {
		return err
	}
	h.sleeper = nil
	h.running = append(h.running, s)
	defer h.k.lock()()
	s.inner = inner
	return nil
}

// isStartFailure reports whether err, from a CLI that has shown no sign of life,
// means that it failed to start.
func isStartFailure(ctx context.Context, err error) bool {
	known := []error{
		hermit.ErrSessionLost, hermit.ErrSignedOut, hermit.ErrContextFull, hermit.ErrTimeout,
		hermit.ErrTooLarge, hermit.ErrInterrupted, errors.ErrUnsupported,
		hermit.ErrAccountRefused, hermit.ErrOverloaded, hermit.ErrUnreachable, hermit.ErrUnknownModel,
	}
	return err != nil && ctx.Err() == nil &&
		!slices.ContainsFunc(known, func(target error) bool { return errors.Is(err, target) }) &&
		!errors.As(err, new(*hermit.LimitError)) && !errors.As(err, new(*hermit.HoldError))
}

// sleepAgain undoes a wake whose CLI did not come up. It needs the gate.
func (s *keptSession) sleepAgain(ctx context.Context, before hermit.State, cause error) error {
	h := s.h
	defer h.k.note(h.kept)
	err := h.release(s)
	if _, errSleep := h.machine.Hibernate(ctx); err == nil && !errors.Is(errSleep, ErrBusy) {
		err = errSleep
	}
	if err != nil {
		h.k.log().Warn("trouble hibernating", "agent", h.agent.Name, "error", err)
	}
	h.unstamp(before.Status)
	retry, _ := h.k.failed(h.kept, cause)
	return &hermit.HoldError{
		Reason: fmt.Sprintf("%s could not be woken: %v\n\nThe conversation and the message are kept, and it will be tried again. "+
			"If it goes on failing, /reset starts a new conversation, and /resume tries again at once.", h.agent.Name, cause),
		Until: retry,
	}
}

// unstamp takes back the times that a turn left in the status, which outlives
// this process and would otherwise make a daily task keep the agent awake.
func (h *host) unstamp(before hermit.Status) {
	err := h.agent.UpdateStatus(func(s *hermit.Status) {
		s.LastPrompt, s.LastTool, s.LastStop, s.LastResume = before.LastPrompt, before.LastTool, before.LastStop, before.LastResume
		if s.Activity == hermit.Running {
			s.Activity = hermit.Idle
		}
	})
	if err != nil {
		h.k.log().Warn("cannot update the status", "agent", h.agent.Name, "error", err)
	}
}

func (s *keptSession) Close() error {
	h := s.h
	s.end()
	_ = h.enter(context.Background())
	defer h.leave()
	unlock := h.k.lock()
	h.k.line.leave(h.kept)
	unlock()
	return h.release(s)
}

// An aside keeps its agent from hibernating under it, and does not wake it.
type aside struct {
	hermit.Session
	h    *host
	once sync.Once
}

func (a *aside) Unwrap() hermit.Session { return a.Session }

func (a *aside) Close() error {
	h := a.h
	err := a.Session.Close()
	a.once.Do(func() {
		h.count(-1)
		if h.machine.OnSleep == nil {
			return
		}
		// It may have started what hibernating had ended, such as the browser.
		_ = h.enter(context.Background())
		defer h.leave()
		unlock := h.k.lock()
		alone := h.turns == 0 && !h.k.awake[h.kept]
		unlock()
		if state, _ := h.agent.State(); alone && state.Phase == hermit.Hibernated {
			err = errors.Join(err, h.machine.OnSleep(context.Background()))
		}
	})
	return err
}
