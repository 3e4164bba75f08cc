package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// handOver is the head start that a correction gets over the next. Steer returns
// only when the model has it, which can be too late to begin on the next.
const handOver = 100 * time.Millisecond

// A steering gives one turn the messages that the queue has for it. Each stays
// on disk as queued, so that it is not lost whatever becomes of the turn.
type steering struct {
	t *turn
	// open says that the turn takes corrections.
	open atomic.Bool
	due  chan struct{}

	mu    sync.Mutex
	taken []*record
}

func newSteering(t *turn) *steering {
	s := &steering{t: t, due: make(chan struct{}, 1)}
	s.open.Store(t.b.Steer && t.b.Role != hermit.Reviewer && t.kind == prompt && byPerson(t.m))
	return s
}

// byPerson reports whether someone wrote m in a chat, and is there to read.
func byPerson(m hermit.Message) bool {
	return m.From.ID != "" && m.From.Agent == "" && m.Task == nil && !m.Unattended
}

// admits reports whether m is of the kind that may steer the turn.
func (s *steering) admits(m hermit.Message) bool {
	first := s.t.m
	same := m.Chat == first.Chat && m.From.ID == first.From.ID
	return s.open.Load() && byPerson(m) && !m.Queue && (same || m.Chat.Channel == webChannel)
}

func (s *steering) wake() { signal(s.due) }

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// start passes corrections on until finish is called, after the host's turn has
// returned. finish gives those that the model got; the others are back in the queue.
func (s *steering) start() (finish func() []*record) {
	ctx, cancel := context.WithCancel(s.t.ctx)
	var work sync.WaitGroup
	if s.open.Load() {
		work.Go(func() { s.serve(ctx, &work) })
	}
	return func() []*record {
		s.open.Store(false)
		cancel()
		work.Wait()
		s.mu.Lock()
		defer s.mu.Unlock()
		slices.SortFunc(s.taken, func(x, y *record) int { return cmp.Compare(x.seq, y.seq) })
		return s.taken
	}
}

func (s *steering) serve(ctx context.Context, work *sync.WaitGroup) {
	select {
	case <-s.t.call.begun:
	case <-ctx.Done():
		return
	}
	host, ok := session.As[hermit.Steerer](s.t.call.current())
	if !ok {
		s.giveUp(errors.ErrUnsupported)
	}
	for s.open.Load() && ctx.Err() == nil {
		in, wait := s.t.b.queue.correction(s.t)
		if in.head == nil {
			internal.Sleep(ctx, cmp.Or(wait, time.Minute), s.due)
			continue
		}
		if !s.prepare(ctx, in) {
			continue
		}
		offered := make(chan struct{})
		work.Go(func() {
			defer close(offered)
			s.offer(host, in.head)
		})
		internal.Sleep(ctx, handOver, offered)
	}
}

// prepare makes the input of a correction, and lets the pre-run hooks see it. If
// that fails, the message is answered or back in the queue.
func (s *steering) prepare(ctx context.Context, in batch) (ok bool) {
	b, rec := s.t.b, in.head
	if err := b.store.merge(rec, in.parts); err != nil {
		s.giveUp(err, append(in.parts, rec)...)
		return false
	}
	input, err := inputOf(ctx, b, rec)
	if err == nil {
		// Not under ctx: ending a script ends what earlier ones left running.
		if err = b.hooks.preRun(s.t.ctx, rec, Turn{Chat: rec.Message.Chat, Prompt: input.text}); err != nil {
			err = fmt.Errorf("the message was refused by pre-run: %w", err)
		}
	}
	switch {
	case ctx.Err() != nil || errors.As(err, new(*hermit.HoldError)):
		s.giveUp(err, rec)
		return false
	case err != nil:
		b.outbox.answer(rec, rec.reply(hermit.Failure, sentence(err)))
		return false
	}
	if notices := join(input.takeNotices()...); notices != "" {
		b.outbox.remark(rec.notice(notices))
	}
	return true
}

// offer gives the host a correction, and tells the sender how that goes.
func (s *steering) offer(host hermit.Steerer, rec *record) {
	outcome := make(chan error, 1)
	go func() { outcome <- s.t.steerWithRecap(host, rec) }()
	const taken = "↪ The agent has this now."
	var err error
	select {
	case err = <-outcome:
		if err == nil {
			s.t.b.outbox.remark(rec.notice(taken))
		}
	case <-time.After(queuedAfter):
		rec.told = toldToWait
		waiting := showSign(s.t.b, rec.notice("↪ The agent gets this when its current step ends. /interrupt ends that now."))
		err = <-outcome
		if err == nil {
			waiting.settle(taken)
		} else {
			waiting.settle("↪ That turn ended before it got this, so this has a turn of its own.")
		}
	}
	if err != nil {
		s.giveUp(err, rec)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken = append(s.taken, rec)
}

// giveUp puts records back, to run next. No later message may overtake them.
func (s *steering) giveUp(cause error, records ...*record) {
	b := s.t.b
	s.open.Store(false)
	b.queue.add(records...)
	if errors.Is(cause, errors.ErrUnsupported) {
		b.queue.unsteer(s.t.key)
	}
	b.intake.planQueuedNotice()
}
