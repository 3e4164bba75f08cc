package session

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// interruptPatience is how long a turn may outlast its loop before it is cancelled.
	interruptPatience = 30 * time.Second
	// interruptRetry is how soon an interrupt that found no turn is tried again.
	interruptRetry = 250 * time.Millisecond
)

// Stream runs one turn of s, and yields its events in order. The last is the
// EventTurnEnd with the Result, and only that one may come with an error, which
// is what Turn would return. Text comes in deltas; if the session also takes
// plain turns, set Spec.Stream to be sure of them.
//
// Leaving the loop early ends the turn: by an interrupt if s is a
// [hermit.Interrupter], which keeps the agent's background jobs, and otherwise
// by cancelling. Either way the turn has ended when the loop has, and s takes
// the next.
//
// The body may steer or interrupt s. The turn does not wait for it: events are
// kept in memory until it takes them. A host that ignores Prompt.OnEvent yields
// only the last. Each loop over the sequence is a new turn.
func Stream(ctx context.Context, s hermit.Session, p hermit.Prompt) iter.Seq2[hermit.Event, error] {
	return func(yield func(hermit.Event, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		t := &streamedTurn{arrived: make(chan struct{}, 1), done: make(chan struct{})}
		go t.run(ctx, s, p)
		defer func() {
			if !t.interrupt(ctx, s) {
				cancel()
			}
			<-t.done
		}()
		for running := true; running; {
			select {
			case <-t.arrived:
			case <-t.done:
				running = false
			}
			for _, e := range t.take() {
				if !yield(e, nil) {
					return
				}
			}
		}
		yield(t.end, t.end.Err)
	}
}

// A streamedTurn holds events between a turn and the loop over it. It has no
// bound, because a body that waits in Steer needs the turn to go on.
type streamedTurn struct {
	arrived chan struct{}
	// done is closed when Turn has returned.
	done chan struct{}

	mu      sync.Mutex
	waiting []hermit.Event
	// end is kept back, since Turn's result can say more than the event's.
	end hermit.Event
}

func (t *streamedTurn) run(ctx context.Context, s hermit.Session, p hermit.Prompt) {
	defer close(t.done)
	next := p.OnEvent
	p.OnEvent = func(e hermit.Event) {
		if next != nil {
			next(e)
		}
		t.add(e)
	}
	result, err := s.Turn(ctx, p)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.end.Kind == "" {
		t.end = hermit.Event{Kind: hermit.EventTurnEnd, Time: time.Now(), Session: result.Session}
	}
	t.end.Result = result
	t.end.Err = err
}

func (t *streamedTurn) add(e hermit.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.Kind == hermit.EventTurnEnd {
		t.end = e
		return
	}
	t.waiting = append(t.waiting, e)
	select {
	case t.arrived <- struct{}{}:
	default:
	}
}

func (t *streamedTurn) take() []hermit.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	events := t.waiting
	t.waiting = nil
	return events
}

func (t *streamedTurn) ended() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.end.Kind != ""
}

// interrupt ends the turn without cancelling it, and reports whether it could.
func (t *streamedTurn) interrupt(ctx context.Context, s hermit.Session) bool {
	ctx, cancel := context.WithTimeout(ctx, interruptPatience)
	defer cancel()
	for {
		var again <-chan time.Time
		if !t.ended() { // or it could hit a turn that the agent began by itself
			interrupter, ok := As[hermit.Interrupter](s)
			if !ok {
				return false
			}
			switch err := interrupter.Interrupt(ctx); {
			case errors.Is(err, hermit.ErrTurnEnded): // it has just ended, or has yet to begin
				again = time.After(interruptRetry)
			case err != nil:
				return false
			}
		}
		select {
		case <-t.done:
			return true
		case <-ctx.Done():
			return false
		case <-again:
		}
	}
}
