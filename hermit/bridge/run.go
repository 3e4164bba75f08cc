package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// farewell is how long a bridge that is stopping goes on sending.
const farewell = 3 * time.Second

// A run is the goroutines of one call of Run.
type run struct {
	// mail has those that send, and outlives work by the farewell.
	work, mail *workers
}

// running returns the run. Outside Run, that is one which starts nothing.
func (b *Bridge) running() run {
	if r := b.run.Load(); r != nil {
		return *r
	}
	return run{}
}

// Run serves the agent until ctx is done, and returns nil then. A turn that it
// cuts short is reported and not run again; what is queued stays so. No process
// is left when it returns, and it may be called again.
//
// Alone, it also claims the agent, as [hermit.Agent.Claim] does, and sweeps the
// processes that a crash left. With Route set, those are the caller's job.
func (b *Bridge) Run(ctx context.Context) error {
	switch {
	case b.Host == nil:
		return errors.New("bridge: set Host")
	case b.Channel == nil && b.Route == nil:
		return errors.New("bridge: set Channel or Route")
	}
	if err := errors.Join(b.checkAgent(), b.Role.Check()); err != nil {
		return err
	}
	b.wire()
	if b.Route == nil {
		release, err := b.claim()
		if err != nil {
			return err
		}
		defer release()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sendCtx, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	r := &run{work: &workers{ctx: ctx}, mail: &workers{ctx: sendCtx}}
	begun := make(chan error)
	go func() { begun <- b.begin(r) }() // so that this goroutine's stack, which every idle agent keeps, stays small
	if err := <-begun; err != nil {
		return err
	}

	var err error
	if b.Route == nil {
		err = b.receive(ctx)
		stop()
	}
	<-ctx.Done()
	b.end(r, stopSending)
	return err
}

// claim prepares the root of a lone bridge, and takes the agent.
func (b *Bridge) claim() (release func(), err error) {
	if err := b.Agent.Root.Init(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.Agent.Dir(), 0o755); err != nil {
		return nil, err
	}
	release, err = b.agent().Claim()
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", b.Agent.Name, err)
	}
	if self, err := hermit.FindProcess(os.Getpid()); err == nil {
		b.warn("write agent.pid", b.agent().SetProcess(self)) // a sleeper's too, since no keeper may be there to wake it
	}
	b.warn("sweep", hermit.Sweep(b.Agent.Root.Groups()))
	return release, nil
}

func (b *Bridge) begin(r *run) error {
	reopen := b.queue.shut() // until the agent has booted
	if err := b.intake.begin(r); err != nil {
		reopen()
		return err
	}
	b.outbox.dispatch()
	r.work.start(func() {
		if !b.AsideOnly {
			statusOf(b).settle()
			b.hooks.boot(r.work.ctx)
		}
		reopen()
		b.welcome.plan()
		b.advance()
	})
	return nil
}

func (b *Bridge) end(r *run, stopSending func()) {
	r.work.wait()
	b.conversation.shutDown()
	b.hooks.end()
	b.store.flush()

	timer := time.AfterFunc(farewell, stopSending)
	defer timer.Stop()
	b.outbox.dispatch()
	r.mail.wait()
	b.outbox.end()
	b.holds.end()
	b.run.Store(nil)
}

func (b *Bridge) receive(ctx context.Context) error {
	var menu sync.WaitGroup
	defer menu.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if m, ok := b.Channel.(hermit.Menu); ok {
		menu.Go(func() { b.serveMenu(ctx, m) })
	}
	err := b.Channel.Receive(ctx, func(m hermit.Message) error {
		if m.From.ID == "" || !slices.Contains(b.Allow, m.From.ID) {
			return nil
		}
		m.Shared = len(b.Allow) > 1
		return b.Store(m)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// advance begins the next turn, if one may begin.
func (b *Bridge) advance() {
	r := b.running()
	if !r.work.enter() {
		return
	}
	defer r.work.leave()
	b.holds.yield()
	t, wait := b.queue.next(func(in batch) *turn { return newTurn(b, r, in) })
	if t != nil {
		r.work.start(t.serve)
	} else if wait > 0 {
		r.work.later("parts", wait, b.advance)
	}
}

// delayTurns keeps turns from beginning for a while.
func (b *Bridge) delayTurns(r run, d time.Duration) {
	reopen := b.queue.shut()
	r.work.start(func() {
		r.work.sleep(d, nil)
		reopen()
		b.advance()
	})
}
