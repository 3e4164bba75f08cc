package worker

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

const (
	watchEvery = 200 * time.Millisecond
	// settleTime is how long a CLI has to come to rest after Escape.
	settleTime = 3 * time.Second
	// maxEscapes is how often Escape is tried, before the CLI is ended.
	maxEscapes = 2
	// retryAfter spaces the attempts to have a worker go on.
	retryAfter = 30 * time.Second
)

// Watch is what Crew.Watcher runs. It puts a worker's turns in the journal, stops it
// when a budget is used up, and has it go on when there is more. It returns when the
// worker is closed, or its CLI has ended and nothing holds it, or another process
// watches it.
func (c *Crew) Watch(ctx context.Context, slug string) error {
	lock, err := c.store().lock(slug + watchLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	// It waits a moment, since watched takes the lock to test it.
	moment, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if ours, _ := lock.TryLockContext(moment, 10*time.Millisecond); !ours {
		return nil
	}
	w := &watcher{crew: c, slug: slug}
	for {
		over, err := w.look(ctx)
		if over || !internal.Sleep(ctx, watchEvery, nil) {
			return err
		}
	}
}

// KeepWatched starts Crew.Watcher for each worker that needs one and has none, as
// after a reboot.
func (c *Crew) KeepWatched() error {
	records, _ := c.store().readAll() // List reports what is broken
	var all error
	for _, r := range records {
		if c.store().held(r.Slug).Reason != "" || r.Process.Alive() {
			all = errors.Join(all, c.watch(r.Slug))
		}
	}
	return all
}

// watch starts Crew.Watcher, unless it runs.
func (c *Crew) watch(slug string) error {
	if len(c.Watcher) == 0 || c.store().watched(slug) {
		return nil
	}
	cmd := exec.Command(c.Watcher[0], append(c.Watcher[1:len(c.Watcher):len(c.Watcher)], slug)...)
	cmd.Dir = c.Records
	cmd.Env = hermit.ChildEnv(c.Env)
	if err := (&hermit.Group{Detached: true}).Start(cmd); err != nil {
		return fmt.Errorf("start what counts the spending of %s: %w", slug, err)
	}
	go func() { _ = cmd.Wait() }() // it has no one to report to
	return nil
}

// count brings the journal up to date, and reports whether r is at work on more.
func (c *Crew) count(ctx context.Context, r record, alive bool) (working bool, err error) {
	cli, ok := c.Hosts[r.Host].CLI.(hermit.Tailer)
	if !ok || c.Journal == nil {
		return false, nil
	}
	t := journal.Tail{
		Journal: c.Journal, CLI: cli, Path: c.store().path(r.Slug, placeFile),
		Agent: r.agent(), Asker: hermit.Asker{Source: hermit.FromWorker, Name: r.Slug},
	}
	spec := r.spec()
	spec.Env = r.Env
	spec.Resume = r.current(c.events()).Session
	if !alive {
		return false, t.Finish(ctx, spec)
	}
	return t.Read(ctx, spec)
}

// agent is whose budget w is under, beside the fleet's.
func (w Worker) agent() string {
	if w.Origin == nil {
		return ""
	}
	return w.Origin.Agent
}

// A watcher follows one worker.
type watcher struct {
	crew *Crew
	slug string
	// escapes counts those of this hold, and next is when to act again.
	escapes int
	next    time.Time
}

func (w *watcher) look(ctx context.Context) (over bool, err error) {
	c := w.crew
	var r record
	var alive, working bool
	if _, err := c.store().read(w.slug); errors.Is(err, ErrNoWorker) { // a lock would bring its folder back
		return true, nil
	}
	err = c.store().counting(w.slug, func() (err error) {
		if r, err = c.store().read(w.slug); err != nil {
			return err
		}
		alive = r.Process.Alive()
		working, _ = c.count(ctx, r, alive) // it is tried again
		if !working {
			return nil
		}
		reason := c.overBudget(r.Worker)
		working = reason != ""
		if working && !c.store().held(w.slug).Stopped {
			_ = c.setHold(r.Worker, hold{Reason: reason, Time: time.Now(), Stopped: true}) // it is stopped all the same
		}
		return nil
	})
	held := c.store().held(w.slug)
	switch {
	case err != nil:
		return true, err
	case time.Now().Before(w.next):
	case working && !c.clis().pursued(r): // a pursuit stops by itself
		w.stop(ctx, r)
	case held.Reason != "" && c.overBudget(r.Worker) == "":
		w.escapes = 0
		if c.release(ctx, w.slug) != nil {
			w.next = time.Now().Add(retryAfter)
		}
	}
	return !alive && held.Reason == "" && !c.store().changing(r), nil
}

// stop interrupts r's turn. If that does not help, as with a sub-agent in the
// background, it ends the CLI, whose conversation is kept.
func (w *watcher) stop(ctx context.Context, r record) {
	c := w.crew
	w.next = time.Now().Add(settleTime)
	w.escapes++
	// At rest, Escape would open a dialog.
	d, _ := c.clis().follow(ctx, r.current(c.events()), 1)
	if d.Busy && w.escapes <= maxEscapes && c.windows().multiplexer(r.Multiplexer).Press(ctx, r.Pane, pane.Escape) == nil {
		return
	}
	if w.escapes > 1 || d.Busy { // or its turn has just ended
		_ = r.Process.Kill(syscall.SIGTERM, 5*time.Second) // more spending brings another try
	}
}
