package budget

import (
	"context"
	"errors"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// maxWakeUps is how many turns an agent may begin by itself with no budget left.
// Each starts a request, so after that its jobs and timers are ended.
const maxWakeUps = 3

// stop ends whatever is spending. e is the event that showed it.
func (s *gated) stop(e hermit.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Kind == hermit.EventTurnStart {
		s.over.wakeUps++
	}
	// An interrupt may also hit a prompt that waits behind the agent's own turn.
	for _, t := range []*turn{s.own, s.prompted} {
		if t != nil && !t.stopped {
			t.stopped = true
			go s.interrupt(t)
		}
	}
	// The request that used up the budget may have been a sub-agent's last. Only a
	// further one is worth the agent's other jobs.
	further := s.own == nil && s.over.noticed && e.Usage.Input > 0
	s.over.noticed = true
	if s.prompted == nil && (further || s.over.wakeUps >= maxWakeUps) {
		go s.endJobs(e)
	}
}

func (s *gated) interrupt(t *turn) {
	once := func(ctx context.Context) error { return s.interruptOnce(ctx, t) }
	if !internal.InterruptUntil(context.Background(), t.done, once) {
		t.cancel()
	}
}

func (s *gated) interruptOnce(ctx context.Context, t *turn) error {
	s.interrupting.Lock()
	defer s.interrupting.Unlock()
	if internal.Closed(t.done) {
		return nil
	}
	journal.Holding(s.Unwrap(), "a budget was used up, and held the turn")
	inner, ok := session.As[hermit.Interrupter](s.Unwrap())
	if !ok {
		return errors.ErrUnsupported
	}
	return inner.Interrupt(ctx)
}

// endJobs ends the session's processes between prompted turns, and keeps the
// conversation, as a cancelled turn does. cause is an event of the session.
func (s *gated) endJobs(cause hermit.Event) {
	if !s.calling.TryLock() {
		return // a turn is running, or this is under way
	}
	defer s.calling.Unlock()
	s.mu.Lock()
	again := s.over.ended
	unreported := !s.over.paused && s.own == nil
	s.over.ended = true
	s.mu.Unlock()
	if again {
		return
	}
	cancelled, cancel := context.WithCancelCause(context.Background())
	cancel(ErrUsedUp)
	_, _ = innermost(s).Turn(cancelled, hermit.Prompt{}) // it fails, as it was asked to
	if unreported {                                      // so that the work is taken up again
		start := hermit.Event{Kind: hermit.EventTurnStart, Time: time.Now(), Agent: cause.Agent, Session: cause.Session, Unprompted: true}
		end := start
		end.Kind = hermit.EventTurnEnd
		end.Result.Session = cause.Session
		end.Err = s.holdAfter(&turn{begun: true}, hermit.Chat{})
		s.emit(start, end)
	}
	s.tellJobsEnded()
}

// innermost returns the session that has the processes. Middleware would take a
// cancelled turn for one to record, or to refuse.
func innermost(s hermit.Session) hermit.Session {
	for {
		wrapper, ok := s.(interface{ Unwrap() hermit.Session })
		if !ok {
			return s
		}
		inner := wrapper.Unwrap()
		if inner == nil {
			return s
		}
		s = inner
	}
}

func (s *gated) tellJobsEnded() {
	if s.k.Tell != nil {
		text := subject(s.agent) + "'s background jobs and timers were ended, because they went on spending with no budget left. The conversation is kept."
		s.k.Tell(Notice{Agent: s.agent, Reply: hermit.Reply{Text: text, Quiet: true}})
	}
}
