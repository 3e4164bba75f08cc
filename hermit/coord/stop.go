package coord

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// stopFile, in a run's folder, asks the process that drives it to stop.
	stopFile  = "stop"
	stopEvery = 250 * time.Millisecond
)

var errStopped = errors.New("the run was stopped")

// Stop ends a run for good, whichever process drives it, and returns once its
// workers have ended. Nothing more is delivered, and the clones stay. A run that
// is being delivered is let finish, which gives an error.
func (c *Coordinator) Stop(ctx context.Context, id string) (*Run, error) {
	run, err := Find(c.Root, id)
	if err != nil {
		return nil, err
	}
	if run.Ended() {
		return nil, fmt.Errorf("run %s is %s already", id, run.State)
	}
	if c.Delegated && run.State == Held {
		return nil, fmt.Errorf("run %s: only the user may answer a held run, so ask them", id)
	}
	request := filepath.Join(runDir(c.Root, id), stopFile)
	if err := hermit.WriteFile(request, nil); err != nil {
		return nil, err
	}
	a := &activeRun{Coordinator: c}
	defer a.release()
	if a.lock, err = takeLock(ctx, filepath.Join(runDir(c.Root, id), "lock"), time.Minute); err != nil {
		return nil, fmt.Errorf("run %s is asked to stop, and has not yet: %w", id, err)
	}
	defer os.Remove(request)
	if a.checkpoint, err = load(c.Root, id); err != nil {
		return nil, err
	}
	switch {
	case a.State == Stopped:
		return &a.Run, nil
	case a.Ended():
		return nil, fmt.Errorf("run %s was %s before it could be stopped", id, a.State)
	}
	if err := hermit.Sweep(c.Root.Groups()); err != nil { // a worker may have outlived a crash
		return nil, err
	}
	return &a.Run, a.stop()
}

func (a *activeRun) stop() error {
	a.note("stopped")
	a.State, a.Hold = Stopped, nil
	a.Pending, a.Claimed = "", false
	return a.save()
}

// drive takes the run forward until it rests or Stop is called.
func (d *driver) drive(ctx context.Context) (*Run, error) {
	if d.OnStart != nil {
		if err := d.keep(ctx); err != nil {
			return nil, err
		}
		d.OnStart(&d.Run)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	request := filepath.Join(runDir(d.Root, d.ID), stopFile)
	go func() {
		for internal.Sleep(ctx, stopEvery, nil) {
			if _, err := os.Stat(request); err == nil {
				cancel(errStopped)
			}
		}
	}()
	run, err := d.proceed(ctx)
	if errors.Is(context.Cause(ctx), errStopped) && !d.Ended() {
		err = d.stop()
	}
	return run, err
}
