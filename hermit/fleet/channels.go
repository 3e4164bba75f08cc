package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// A channel that fails is started again after firstRestart, then twice as
	// long each time.
	firstRestart = time.Second
	lastRestart  = 5 * time.Minute
	// steadyAfter is how long a channel with no messages must last to count as mended.
	steadyAfter = 10 * time.Second
)

// A receiver keeps a trusted channel receiving.
type receiver struct {
	name    string
	channel hermit.Channel
	store   func(hermit.Message) error
	// report is given the standing problem, or nil at its end.
	report func(error)
}

// run returns when ctx is done, or the channel has ended with no error.
func (r receiver) run(ctx context.Context) {
	for pause := firstRestart; ; pause = min(2*pause, lastRestart) {
		began := time.Now()
		err := r.receive(ctx)
		if err == nil || ctx.Err() != nil {
			r.report(nil)
			return
		}
		if time.Since(began) >= steadyAfter {
			pause = firstRestart
		}
		r.report(fmt.Errorf("the channel %s has stopped, and will be started again: %w", r.name, err))
		if !internal.Sleep(ctx, pause, nil) {
			return
		}
	}
}

// receive is one call of Receive. It ends the problem once the channel works.
func (r receiver) receive(ctx context.Context) error {
	var mended sync.Once
	defer mended.Do(func() {}) // so that a late timer cannot end the next problem
	mend := func() { mended.Do(func() { r.report(nil) }) }
	defer time.AfterFunc(steadyAfter, mend).Stop()
	return r.channel.Receive(ctx, func(m hermit.Message) error {
		mend()
		return r.store(m)
	})
}
