package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// The bridge's own holds. The slash keeps them apart from a caller's.
	pauseHold  = "/pause"
	outageHold = "/outage"

	pauseReason = "Paused: messages are kept until /resume."

	heldFile  = "held"   // why the queue is held, for Backlog
	pauseFile = "paused" // there from /pause to /resume
)

type hold struct {
	key, reason string
	// lifted, if set, ends the goroutine that watches the hold.
	lifted context.CancelFunc
}

// Hold keeps turns from beginning until Release is called with the same key. A
// turn that is running goes on, commands work, and messages are stored; their
// senders are given the reason, which is a sentence. It works before Run too.
func (b *Bridge) Hold(key, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.addHold(hold{key: key, reason: reason})
}

// Release ends the hold of that key, if there is one.
func (b *Bridge) Release(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.dropHold(key)
	b.advance()
}

// Suspend is Hold, and then waits for the running turn to end and closes the
// session, so that another program may use the conversation. If ctx ends
// first, the hold is released.
func (b *Bridge) Suspend(ctx context.Context, key, reason string) error {
	b.mu.Lock()
	b.addHold(hold{key: key, reason: reason})
	r := b.run
	b.mu.Unlock()
	for r != nil {
		b.mu.Lock()
		busy := r.unprompted
		if r.turn != nil {
			busy = r.turn.done
		}
		b.mu.Unlock()
		var seat chan struct{}
		if busy == nil {
			seat = r.seat
		}
		select {
		case <-busy:
		case seat <- struct{}{}:
			b.closeSession(r)
			<-seat
			return nil
		case <-ctx.Done():
			b.Release(key)
			return context.Cause(ctx)
		}
	}
	return nil
}

// outage decides whether the error of a turn keeps its message, and how long.
func (b *Bridge) outage(m hermit.Message, err error) *hermit.HoldError {
	if h, ok := errors.AsType[*hermit.HoldError](err); ok {
		return h
	}
	limit, limited := errors.AsType[*hermit.LimitError](err)
	switch {
	case !limited && !errors.Is(err, hermit.ErrSignedOut):
		return nil
	case b.Outage != nil:
		return b.Outage(m, err)
	case !limited:
		return &hermit.HoldError{Reason: sentence(err) + " Sign in on the machine, then send /resume. Messages are kept."}
	case limit.Reset.IsZero():
		return &hermit.HoldError{Reason: sentence(err) + " Messages are kept until /resume."}
	}
	until := limit.Reset
	if !until.After(time.Now()) {
		until = time.Now().Add(time.Minute) // the clocks disagree
	}
	return &hermit.HoldError{
		Reason: fmt.Sprintf("%s Messages are kept until %s, or /resume.", sentence(err), limit.Reset.Local().Format("Mon 15:04 MST")),
		Until:  until,
	}
}

// holdFor holds the queue as h says. Like all that follows, it needs mu.
func (b *Bridge) holdFor(h *hermit.HoldError) {
	r := b.live()
	if r == nil {
		return
	}
	ctx, lifted := context.WithCancel(r.ctx)
	b.addHold(hold{outageHold, h.Reason, lifted})
	r.work.Go(func() {
		for waiting := true; waiting; {
			var tick <-chan time.Time
			if !h.Until.IsZero() {
				// A timer stands still while the machine sleeps, so look at the clock.
				tick = time.After(min(time.Until(h.Until.Round(0)), time.Minute))
			}
			select {
			case <-tick:
				waiting = time.Now().Before(h.Until.Round(0))
			case <-h.Released:
				waiting = false
			case <-ctx.Done():
				return
			}
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		if ctx.Err() == nil {
			b.dropHold(outageHold)
			b.advance()
		}
	})
}

func (b *Bridge) addHold(h hold) {
	b.dropHold(h.key)
	b.holds = append(b.holds, h)
	b.publishHolds()
}

func (b *Bridge) dropHold(key string) (found bool) {
	i := slices.IndexFunc(b.holds, func(h hold) bool { return h.key == key })
	if i < 0 {
		return false
	}
	if b.holds[i].lifted != nil {
		b.holds[i].lifted()
	}
	b.holds = slices.Delete(b.holds, i, i+1)
	b.publishHolds()
	return true
}

func (b *Bridge) holdReason() string {
	var reasons []string
	for _, h := range b.holds {
		if h.reason != "" {
			reasons = append(reasons, h.reason)
		}
	}
	return cmp.Or(strings.Join(reasons, " "), "Work is on hold.")
}

func (b *Bridge) publishHolds() {
	if b.run == nil || len(b.holds) == 0 {
		_ = os.Remove(b.agent().Private(heldFile))
	} else if os.MkdirAll(b.agent().Private(), 0o700) == nil {
		b.warn("note the hold", os.WriteFile(b.agent().Private(heldFile), []byte(b.holdReason()), 0o600))
	}
}

func (b *Bridge) restorePause() {
	if _, err := os.Lstat(b.agent().Private(pauseFile)); err == nil && !b.replaced("resume") {
		b.addHold(hold{key: pauseHold, reason: pauseReason})
	}
}
