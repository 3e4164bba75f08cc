package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit/worker"
)

// schedule runs the tasks, side by side where neither order nor ownership forbids it.
func (d *driver) schedule(ctx context.Context) error {
	// What tripped a hold is judged first, so that no writer starts if it trips again.
	for _, t := range d.Tasks {
		if t.Dir != "" && t.State != Accepted {
			d.fail(ctx, t, d.checkouts.checkPins(t))
		}
		if t.State == Written && d.ready(t) && ctx.Err() == nil {
			d.fail(ctx, t, errors.Join(d.judge(ctx, t), d.save()))
		}
	}
	var running []*Progress
	ended := sync.NewCond(&d.mu)
	for {
		for ctx.Err() == nil && len(running) < cmp.Or(d.Job.Parallel, 3) {
			t := d.next(running)
			if t == nil {
				break
			}
			running = append(running, t)
			go func() {
				d.mu.Lock()
				defer d.mu.Unlock()
				d.fail(ctx, t, d.carry(ctx, t))
				running = slices.DeleteFunc(running, func(o *Progress) bool { return o == t })
				ended.Signal()
			}()
		}
		if len(running) == 0 {
			return ctx.Err()
		}
		ended.Wait()
	}
}

func (cp *checkpoint) ready(t *Progress) bool {
	return !slices.ContainsFunc(t.After, func(id string) bool { return cp.task(id).State != Accepted })
}

// next picks a task that may run beside the given ones. One that was begun
// before a hold comes first, since its files are still its own.
func (cp *checkpoint) next(running []*Progress) *Progress {
	for _, begun := range []bool{true, false} {
		for _, t := range cp.Tasks {
			if t.State != Accepted && begun == (t.State != Waiting) && cp.ready(t) &&
				!slices.ContainsFunc(running, func(o *Progress) bool { return o.Repo == t.Repo && overlap(o.Own, t.Own) }) {
				return t
			}
		}
	}
	return nil
}

// carry takes a task from where it is to its acceptance.
func (d *driver) carry(ctx context.Context, t *Progress) error {
	steps := map[State]func(context.Context, *Progress) error{Waiting: d.begin, Working: d.work, Written: d.judge}
	for t.State != Accepted {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := d.checkouts.checkPins(t); err != nil {
			return err
		}
		if err := steps[t.State](ctx, t); err != nil {
			return errors.Join(err, d.save())
		}
		if err := d.save(); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) begin(ctx context.Context, t *Progress) error {
	r := d.repo(t.Repo)
	base := r.Tip
	dir, p, err := d.checkouts.clone(ctx, r, t.ID, base, d.Job.Setup)
	if err == nil {
		t.State = Working
		t.Dir = dir
		t.Base = base
		d.Desks[t.ID].Pins = p
	}
	return err
}

// judge accepts a task, gives it back to its worker once, or holds.
func (d *driver) judge(ctx context.Context, t *Progress) error {
	desk := d.Desks[t.ID]
	said := desk.Report
	if need := cmp.Or(desk.Overstep, said.need()); need != "" {
		return d.hold(t, Authority, "%s %s", t.ID, need)
	}
	if err := d.checkouts.watch(ctx); err != nil {
		return err
	}
	in, b := Inspection{Task: t.ID, Repo: t.Dir, Base: t.Base, Own: t.Own, Checks: t.Checks, Timeout: d.Job.CheckTimeout}, d.checkouts.bench(t.Repo)
	var (
		r   *Receipt
		s   snapshot
		err error
	)
	d.unlocked(func() { r, s, err = in.take(ctx, b) })
	if err != nil {
		return err
	}
	t.Receipt = r
	if err := d.checkouts.checkPins(t); err != nil {
		return err
	}
	before, err := d.checkouts.store(t.Repo).tree(ctx, t.Base)
	if err != nil {
		return err
	}
	paths := slices.DeleteFunc(differ(before, s.files), func(path string) bool {
		return path == worker.DoneFile || path == worker.StopFile // left by the user's keep-going hook
	})
	if retry, err := d.weigh(t, paths); retry || err != nil {
		return err
	}
	if i := slices.IndexFunc(paths, func(path string) bool { return git{dir: t.Dir}.stranded(ctx, path, s.files[path]) }); i >= 0 {
		return d.hold(t, Failure, "%s is a git repository of its own, with work that cannot be delivered", paths[i])
	}
	if t.Commit, err = d.checkouts.commit(ctx, t, t.Base, s.files, paths); err != nil {
		return err
	}
	if err := d.advisor.assessEvidence(ctx, t); err != nil {
		return err
	}
	repo := d.repo(t.Repo)
	tip, err := d.checkouts.lay(ctx, t, repo.Tip)
	if err = cmp.Or(err, ctx.Err()); err != nil { // nothing is accepted once the run is held
		return err
	}
	repo.Tip = tip
	t.State = Accepted
	d.Order = append(d.Order, t.ID)
	d.note("%s: accepted", t.ID)
	return nil
}

// weigh sets the receipt against what the worker said. The words can only count against the work.
func (d *driver) weigh(t *Progress, paths []string) (retry bool, err error) {
	desk, r := d.Desks[t.ID], t.Receipt
	said := desk.Report
	for _, o := range d.Tasks {
		if i := slices.IndexFunc(r.Outside, func(path string) bool { return owns(o.Own, path) }); i >= 0 && o.Repo == t.Repo {
			return false, d.hold(t, Overlap, "%s changed %s, which %s owns", t.ID, r.Outside[i], o.ID)
		}
	}
	unmade := slices.DeleteFunc(slices.Clone(said.Changed), func(claimed string) bool {
		claimed = path.Clean(strings.TrimPrefix(claimed, r.Repo+"/"))
		return slices.ContainsFunc(r.Changed, func(path string) bool { return owns([]string{claimed}, path) })
	})
	switch {
	case !r.Passed && r.worst() != Failure:
		return false, d.hold(t, r.worst(), "%s: %s", t.ID, r.summary())
	case said.Status == "done" && !r.Passed:
		return false, d.hold(t, Claim, "%s says that it is done, but %s", t.ID, r.summary())
	case said.Status == "done" && len(paths) == 0:
		return false, d.hold(t, Claim, "%s says that it is done, but changed nothing", t.ID)
	case said.Status == "done" && len(unmade) > 0:
		return false, d.hold(t, Claim, "%s says that it changed %s, and git does not", t.ID, some(unmade))
	case said.Status == "failed" && r.Passed:
		return false, d.hold(t, Claim, "the checks of %s pass, but it says that it failed: %s", t.ID, said.Summary)
	case r.Passed && len(paths) == 0:
		return false, d.hold(t, Failure, "%s changed nothing", t.ID)
	case r.Passed:
		return false, nil
	case desk.Failures > 0:
		return false, d.hold(t, Failure, "%s has failed twice: %s", t.ID, r.summary())
	case said.Status != "failed" || blank(said.Summary):
		return false, d.hold(t, Failure, "%s failed and gave no reason: %s", t.ID, r.summary())
	}
	// A first failure that the worker itself explains is ordinary work, not a tripwire.
	desk.Failures++
	desk.Next = "I ran the checks, and they do not pass yet. Please try once more.\n"
	for _, c := range r.Checks {
		if fault := c.fault(r.Sentinel); fault != "" {
			desk.Next += fmt.Sprintf("\n%s:\n%s\n", fault, c.Output)
		}
	}
	t.State = Working
	d.note("%s: one more try, since %s", t.ID, r.summary())
	return true, nil
}
