package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// opPing asks for a sign of life. Any answer is one, so a server from before
// this operation, which refuses it, passes too.
const opPing = "ping"

const (
	defaultPatience = 15 * time.Second
	// ticks is the number of parts in which patience is counted. A single deadline
	// would pass while the client itself, or the whole machine, was suspended.
	ticks = 15
)

// ErrNotResponding means that a fleet has the root's socket and gives no sign of
// life, as when its process has been stopped.
var ErrNotResponding = errors.New("the fleet does not respond")

// Watch returns a context that ends, with ErrNotResponding as its cause, once
// the fleet has given no sign of life for Patience. It is for work that waits on
// the fleet by other means, such as a lock: the Client's own methods watch by
// themselves. It does not end for a fleet that is only busy, or for no fleet.
func (c Client) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	patience := cmp.Or(c.Patience, defaultPatience)
	go func() {
		for internal.Sleep(ctx, patience/5, nil) {
			if err := c.Frozen(ctx); err != nil {
				cancel(err)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Frozen returns ErrNotResponding if a fleet gives no sign of life for Patience.
// It returns nil at once for one that answers, and for no fleet.
func (c Client) Frozen(ctx context.Context) error {
	patience := cmp.Or(c.Patience, defaultPatience)
	if c.responds(ctx, patience/ticks) {
		return nil
	}
	return fmt.Errorf("%w: it has given no sign of life for %v. If it was suspended, as by Ctrl-Z, continue it; otherwise restart it", ErrNotResponding, patience)
}

func (c Client) responds(ctx context.Context, tick time.Duration) bool {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	outcome := make(chan error, 1)
	ping := func() {
		_, _, err := c.dial(ctx, frame{Op: opPing})
		outcome <- err
	}
	go ping()
	for range ticks {
		select {
		case err := <-outcome:
			if !errors.Is(err, ErrNotResponding) {
				return true
			}
			time.AfterFunc(tick, ping) // its backlog is full
		case <-time.After(tick):
		}
	}
	return false
}
