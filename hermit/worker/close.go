package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hermitkit/hermitkit/hermit/pane"
)

// Close ends a worker with all that it started, and removes its window, worktree
// and branch. Files that git ignores go with the worktree.
//
// It returns an [*UnsavedError] if there are uncommitted changes or unmerged
// commits, and the worker goes on. One that makes such work while it is being
// ended stays ended, and keeps its worktree.
func (c *Crew) Close(ctx context.Context, name string) error { return c.close(ctx, name, false) }

// Discard is Close that throws unsaved work away. Of a worker whose record is
// broken it ends the processes, and leaves the window and worktree.
func (c *Crew) Discard(ctx context.Context, name string) error { return c.close(ctx, name, true) }

func (c *Crew) close(ctx context.Context, name string, force bool) error {
	slug, held, err := c.store().hold(name)
	if err != nil {
		return err
	}
	defer held.Close()
	r, err := c.store().read(slug)
	if err != nil && (!force || errors.Is(err, ErrNoWorker)) {
		return err
	}
	r.Slug = slug // of a broken record, only the processes can be found
	check := func() error {
		if force {
			return nil
		}
		return c.store().alone(func() error { return c.repos().checkSaved(ctx, r) })
	}
	if err := check(); err != nil {
		return err
	}
	if err := c.stop(ctx, r); err != nil {
		return err
	}
	if err := check(); err != nil {
		return err
	}
	return c.remove(context.WithoutCancel(ctx), r)
}

// stop leaves no process and no window.
func (c *Crew) stop(ctx context.Context, r record) error {
	// Adopted here too, for a worker whose Spawn did not get that far.
	if err := errors.Join(c.store().adopt(r), c.store().group(r.Slug).Kill()); err != nil {
		return fmt.Errorf("end the worker's processes: %w", err)
	}
	return c.windows().closePane(ctx, r)
}

// owns is false for a pane that has r's id on a later server.
func (r record) owns(p pane.Pane) bool { return p.ID == r.Pane && p.PID == r.Process.PID }

func (c *Crew) remove(ctx context.Context, r record) error {
	// With its repository gone, a worktree is a plain folder and may be the only copy.
	if _, err := os.Stat(r.Repo); r.Branch != "" && !errors.Is(err, fs.ErrNotExist) {
		if err := c.store().alone(func() error { return c.repos().removeWorktree(ctx, r) }); err != nil {
			return err
		}
	}
	defer c.store().awaitWatcher(ctx, r.Slug)
	return c.store().counting(r.Slug, func() error {
		_, _ = c.count(ctx, r, false) // a worker must be closable without its transcript
		return os.RemoveAll(c.store().path(r.Slug))
	})
}
