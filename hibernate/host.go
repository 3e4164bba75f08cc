package hibernate

import (
	"context"
	"errors"
	"os"
	"slices"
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
