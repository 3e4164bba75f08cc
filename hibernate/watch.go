package hibernate

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	peekEvery    = 10 * time.Second
	peekPatience = 8 * time.Second
)

// watch is what a Keeper needs for an agent whose body holds its own bot.
type watch struct {
	ctx context.Context
	bot hermit.Peeker

	// The rest is under the agent's gate.
	looked  bool
	restart time.Time // not before this is it started for being down
	deaf    bool      // the last peek failed
}

// Watch keeps an agent whose body reads its own messages, such as a Pane, until
// ctx is done. While the agent sleeps, bot (which may be nil) is peeked at every
// 10 seconds, and a pending message wakes it. While it is down, and unless
// Pane.Halt put it there, it is started, at most every 10 minutes. No peek or
// transition is under way when Watch returns.
func (k *Keeper) Watch(ctx context.Context, a hermit.Agent, body Body, bot hermit.Peeker) {
	e := k.newKept(a, body)
	e.watch = &watch{ctx: ctx, bot: bot}
	k.add(e)
	<-ctx.Done()
	_ = e.enter(context.Background())
	defer e.leave()
	defer k.lock()()
	k.drop(e)
}

// retryPanes has the next peek try the watched agents whose wake has failed. A
// bridged agent needs no telling: each of its turns tries.
func (k *Keeper) retryPanes() {
	defer k.lock()()
	for e := range k.watched {
		e.retry = time.Time{}
	}
}

// look considers the watched agents, or unless all only the new ones, and visits
// those that need it, each in a goroutine so that a slow one delays no other.
// One that is awake gets none, or a check at the same tick would find its gate shut.
func (k *Keeper) look(ctx context.Context, visits *sync.WaitGroup, all bool) {
	unlock := k.lock()
	watched := slices.Collect(maps.Keys(k.watched))
	unlock()
	for _, e := range watched {
		if !e.tryEnter() {
			continue
		}
		v := visit{k, e}
		if e.watch.looked && !all || !v.isNeeded() {
			e.leave()
			continue
		}
		visits.Go(func() {
			defer e.leave()
			visiting, cancel := context.WithCancel(e.watch.ctx)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			v.run(visiting)
		})
	}
}
