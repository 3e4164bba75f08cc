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

// settleTime covers the gap between the end of a background task and the turn
// in which the agent hears of it.
const settleTime = 5 * time.Second

var errClosed = errors.New("the session is closed")

// Middleware makes the sessions of a's host hibernate unseen: the session stays
// open while its processes are gone, and the next Turn wakes it. If that fails,
// or there is no free slot, or the conversation is borrowed, the turn fails with
// a hermit.HoldError.
//
// Open refuses what [hermit.Check] says that the host inside cannot honour. A fork is made
// once, and each wake resumes it.
//
// An agent with background tasks or timers is busy, and stays awake. While it is
// awake, session.As finds the abilities of the session inside.
//
// An Aside session leaves a sleeping agent asleep and takes no slot. A Scheduled
// prompt wakes it, waits for a slot behind all others, and does not count as activity.
//
// The caller answers for a while it is awake. The Keeper keeps it until ForgetAfter
// says otherwise, or until another agent of that name takes its place.
func (k *Keeper) Middleware(a hermit.Agent) session.Middleware {
	return func(inner hermit.Host) hermit.Host {
		h := &host{k: k, inner: inner}
		h.kept = k.newKept(a, h)
		k.add(h.kept)
		_ = os.Remove(a.Private(haltedFile)) // that was said of its time in a pane
		return h
	}
}

// Wrap returns a Host on which a's sessions hibernate.
//
// Deprecated: Use [Keeper.Middleware], which composes with other wrappers.
func (k *Keeper) Wrap(a hermit.Agent, inner hermit.Host) hermit.Host { return k.Middleware(a)(inner) }

// A host is the Host that Middleware makes, and the Body of its agent.
type host struct {
	*kept
	k     *Keeper
	inner hermit.Host
	// running holds the sessions that have processes. It is under the gate.
	running []*keptSession
	// sleeper is the session whose conversation the files were given at the last
	// sleep, until any wakes. It alone follows the files. It is under the gate.
	sleeper *keptSession
	// returned is closed when a borrowed conversation is back. It is under Keeper.mu.
	returned chan struct{}
}

// Unwrap lets hermit.Check ask the host inside.
func (h *host) Unwrap() hermit.Host { return h.inner }

func (h *host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if spec.Aside {
		s, err := h.inner.Open(ctx, spec)
		if err != nil {
			return nil, err
		}
		h.count(1)
		return &aside{Session: s, h: h}, nil
	}
	if err := spec.Role.Check(); err != nil {
		return nil, err
	}
	if spec.Role == hermit.Reviewer && spec.Resume != "" {
		return nil, errors.New("a reviewer is always a fresh session, and cannot resume one")
	}
	if spec.Fork && spec.Resume == "" {
		return nil, errors.New("there is nothing to fork: set Spec.Resume")
	}
	if err := hermit.Check(h.inner, spec); err != nil { // its own Open comes only with a turn
		return nil, err
	}
	if hold := h.whileBorrowed(); hold != nil {
		return nil, hold // the borrower may move on from spec.Resume
	}
	s := &keptSession{h: h, spec: spec, forking: spec.Fork}
	if !spec.Fork {
		s.id = spec.Resume
	}
	s.spec.OnEvent, s.onEvent = s.event, spec.OnEvent
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

// count adds to the number of turns under way.
func (h *host) count(turns int) {
	defer h.k.lock()()
	if h.turns += turns; h.turns == 0 {
		h.k.line.callNext()
		if h.k.MaxAwake > 0 && len(h.k.awake) > h.k.MaxAwake {
			h.k.checkSoon() // one that was waiting may be one too many now
		}
	}
}

func (h *host) Find(_ context.Context, s hermit.State) (in Instance, err error) {
	borrowed := Borrowed(h.agent)
	if s.Paused == nil || len(h.running) > 0 {
		in.Process, err = hermit.FindProcess(os.Getpid())
	}
	defer h.k.lock()()
	for _, open := range h.running {
		in.Session = open.id
	}
	switch {
	case h.turns > 0 || h.unprompted:
		in.Busy = "it is in a turn"
	case h.jobs != jobs{}:
		in.Busy = "it has " + h.jobs.String()
	case time.Now().Before(h.settling):
		in.Busy = "it has yet to hear that a background task has ended"
	case borrowed:
		in.Busy = "it is attached to a terminal"
	}
	return in, err
}

// Start has nothing to do: the processes come with the next turn.
func (h *host) Start(context.Context, hermit.Paused) (Instance, error) {
	self, err := hermit.FindProcess(os.Getpid())
	return Instance{Process: self}, err
}

func (h *host) Stop(context.Context) error {
	for len(h.running) > 0 {
		s := h.running[0]
		if err := h.release(s); err != nil {
			return err
		}
		h.sleeper = s
	}
	return nil
}

// release ends the processes of a session. It needs the gate.
func (h *host) release(s *keptSession) error {
	if s.inner != nil {
		unlock := h.k.lock()
		h.ended = h.jobs
		unlock()
		if err := s.inner.Close(); err != nil {
			return err
		}
	}
	h.running = slices.DeleteFunc(h.running, func(other *keptSession) bool { return other == s })
	defer h.k.lock()()
	s.inner = nil
	if len(h.running) == 0 {
		h.open, h.unprompted = false, false
		h.jobs, h.settling = jobs{}, time.Time{}
		h.k.line.callNext()
	}
	return nil
}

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
