package coord

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// trustGate starts the gate at which the user accepts a repository's changed git config.
const trustGate = "trust "

// checkouts does a run's work with git. It watches the user's repositories, gathers
// accepted work in a store for each, makes the clones, and delivers.
type checkouts struct{ *activeRun }

func (co checkouts) addRepo(ctx context.Context, dir string) error {
	g, err := findRepo(ctx, dir)
	if err != nil {
		return err
	}
	r := &Repo{Name: filepath.Base(g.dir), Dir: g.dir}
	if within(r.Dir, realPath(string(co.Root))) {
		return fmt.Errorf("the checkpoint must lie outside the checkout, and %s is in %s: choose another root", co.Root, r.Dir)
	}
	if co.Seen[r.Name] != nil {
		return fmt.Errorf("two of the repositories are called %s: tasks tell them apart by that name", r.Name)
	}
	if name := co.Job.Branch; name != "" {
		if _, err := g.run(ctx, "check-ref-format", "refs/heads/"+name); err != nil {
			return fmt.Errorf("%q cannot name a branch", name)
		}
		if _, err := g.commit(ctx, "refs/heads/"+name); err == nil {
			return fmt.Errorf("%s has a branch %s already: name a new one", r.Dir, name)
		}
	}
	now, _, err := see(ctx, r)
	if err != nil {
		return err
	}
	r.Base, r.Tip = now.Head, now.Head
	co.Repos, co.Seen[r.Name] = append(co.Repos, r), now
	return co.pinRepo(ctx, r)
}

func (co checkouts) pinRepo(ctx context.Context, r *Repo) error {
	p, err := pinAll(ctx, git{dir: r.Dir})
	if err == nil {
		co.pinStore(p, r)
		co.Seen[r.Name].Pins = p
	}
	return err
}

func (co checkouts) pinStore(p pins, r *Repo) {
	if _, err := os.Stat(co.store(r.Name).dir); err == nil {
		p.add(co.store(r.Name).dir, "config", "commondir", "info/attributes")
	}
}

func see(ctx context.Context, r *Repo) (*seen, snapshot, error) {
	g := git{dir: r.Dir}
	s, err := g.look(ctx, "", "")
	if err != nil {
		return nil, s, err
	}
	branch, err := g.run(ctx, "rev-parse", "--symbolic-full-name", "HEAD")
	return &seen{Head: s.head, Branch: branch, Hash: s.hash(""), Dirt: s.dirt()}, s, err
}

// pinsHold reports whether git may be run for a task.
func (cp *checkpoint) pinsHold(t *Progress) bool {
	return len(cp.Seen[t.Repo].Pins.moved())+len(cp.Desks[t.ID].Pins.moved()) == 0
}

// checkPins comes before any use of git that follows a model's turn or a check.
func (co checkouts) checkPins(t *Progress) error {
	for _, r := range co.Repos {
		if moved := co.Seen[r.Name].Pins.moved(); len(moved) > 0 {
			return co.holdAt(trustGate+r.Name, nil, GitConfig, "git's config or hooks changed during the run, and can hold commands: read %s", some(moved))
		}
	}
	if t != nil {
		if moved := co.Desks[t.ID].Pins.moved(); len(moved) > 0 {
			return co.hold(t, GitConfig, "git's config or hooks changed in the clone of %s, so do not run git there: read %s", t.ID, some(moved))
		}
	}
	return nil
}

// watch holds if one of the user's checkouts has changed. Whether by the user or
// by a worker that left its clone, there is no telling.
func (co checkouts) watch(ctx context.Context) error {
	if err := co.checkPins(nil); err != nil {
		return err
	}
	for _, r := range co.Repos {
		was := co.Seen[r.Name]
		now, s, err := see(ctx, r)
		switch {
		case err != nil:
			return err
		case r.Delivered:
		case co.Job.Branch != "":
			if err := co.watchOwned(ctx, r, was, now); err != nil {
				return err
			}
		case now.Branch != was.Branch:
			return co.hold(nil, Stale, "%s went from %s to %s during the run; looking again goes on from there", r.Dir, was.Branch, now.Branch)
		case now.Hash != was.Hash:
			return co.hold(nil, Stale, "%s changed during the run, in %s; looking again goes on from there", r.Dir, some(s.movedSince(was.Head, was.Dirt)))
		}
	}
	return nil
}

// watchOwned is watch for a run that delivers on a new branch. The checkout stays
// the user's to work in, but for the files that a task owns.
func (co checkouts) watchOwned(ctx context.Context, r *Repo, was, now *seen) error {
	moved := differ(was.Dirt, now.Dirt)
	if now.Head != was.Head {
		g := git{dir: r.Dir}
		before, errBefore := g.tree(ctx, was.Head)
		after, errAfter := g.tree(ctx, now.Head)
		if err := errors.Join(errBefore, errAfter); err != nil {
			return err
		}
		moved = union(moved, differ(before, after))
	}
	moved = slices.DeleteFunc(moved, func(path string) bool {
		return !slices.ContainsFunc(co.Tasks, func(t *Progress) bool { return t.Repo == r.Name && owns(t.Own, path) })
	})
	if len(moved) > 0 {
		return co.hold(nil, Stale, "%s changed during the run, in %s, which a task owns; looking again goes on from there", r.Dir, some(moved))
	}
	return nil
}

// reconcile takes the checkouts as they now are, at the start and after each hold or crash.
func (co checkouts) reconcile(ctx context.Context) error {
	if err := co.checkPins(nil); err != nil {
		return err
	}
	for _, r := range co.Repos {
		now, _, err := see(ctx, r)
		if err != nil {
			return err
		}
		if now.Hash != co.Seen[r.Name].Hash && !r.Delivered {
			co.note("%s has changed since it was last seen; going on from there", r.Dir)
		}
		now.Pins = co.Seen[r.Name].Pins
		// Work for a new branch does not follow the user to another.
		away := co.Job.Branch != "" && now.Branch != co.Seen[r.Name].Branch
		if away {
			now.Branch = co.Seen[r.Name].Branch
		}
		co.Seen[r.Name] = now
		if r.Receipt != nil && r.Receipt.Passed && !r.Delivered && r.Tip != r.Base { // a crash may have come just after the delivery
			_, err := git{dir: r.Dir}.run(ctx, "merge-base", "--is-ancestor", r.Tip, co.target())
			r.Delivered = err == nil
		}
		if !r.Delivered && !away && now.Head != r.Base {
			if err := co.rebase(ctx, r, now.Head); err != nil {
				return err
			}
		}
	}
	return nil
}

// rebase lays the accepted work on a new base. A task whose files have changed
// there is done again, since nothing here merges.
func (co checkouts) rebase(ctx context.Context, r *Repo, base string) error {
	tip := base
	var again []string
	for _, id := range co.Order {
		t := co.task(id)
		if t.Repo != r.Name {
			continue
		}
		next, err := co.lay(ctx, t, tip)
		if errors.As(err, new(Finding)) || slices.ContainsFunc(t.After, func(id string) bool { return slices.Contains(again, id) }) {
			again = append(again, id)
			continue
		}
		if err != nil {
			return err
		}
		tip = next
	}
	for _, id := range again {
		co.restart(co.task(id))
	}
	co.Order = slices.DeleteFunc(co.Order, func(id string) bool { return slices.Contains(again, id) })
	r.Base = base
	r.Tip = tip
	r.Receipt = nil
	return nil
}

// claim makes sure that the files of the plan have no other writer: neither the
// user, with work not yet committed, nor another run.
func (co checkouts) claim(ctx context.Context) error {
	lock, err := takeLock(ctx, co.Root.Private("runs", "claims.lock"), time.Minute)
	if err != nil {
		return err
	}
	defer lock.Close()
	others, _ := checkpoints(co.Root) // a run that cannot be read cannot be running
	for _, t := range co.Tasks {
		r := co.repo(t.Repo)
		if r.Delivered {
			continue
		}
		dirty := slices.DeleteFunc(slices.Sorted(maps.Keys(co.Seen[r.Name].Dirt)), func(path string) bool { return !owns(t.Own, path) })
		if len(dirty) > 0 && co.Job.Branch == "" {
			return co.hold(nil, Overlap, "%s owns files with changes that you have not committed in %s: commit or stash %s", t.ID, r.Dir, some(dirty))
		}
		for _, o := range others {
			if o.ID != co.ID && o.State == Running && o.Claimed && slices.ContainsFunc(o.Tasks, func(u *Progress) bool {
				return o.repo(u.Repo).Dir == r.Dir && overlap(t.Own, u.Own)
			}) {
				return co.hold(nil, Overlap, "run %s is writing files that %s owns: wait for its end", o.ID, t.ID)
			}
		}
	}
	co.Claimed = true
	return co.save()
}

// store is the coordinator's own repository, where accepted work gathers.
func (co checkouts) store(repo string) git {
	return git{dir: filepath.Join(runDir(co.Root, co.ID), "store", repo)}
}

func (co checkouts) openStores(ctx context.Context) error {
	for _, r := range co.Repos {
		dir, p := co.store(r.Name).dir, co.Seen[r.Name].Pins
		if _, made := p[filepath.Join(dir, "config")]; made {
			continue
		}
		if err := os.RemoveAll(dir); err != nil { // a crash may have left half of one
			return err
		}
		if _, err := borrow(ctx, git{dir: r.Dir}, dir, "--bare"); err != nil {
			return err
		}
		co.pinStore(p, r)
	}
	return co.save()
}

func (co checkouts) bench(repo string) bench {
	return bench{group: co.spec(hermit.Impl, "").Group(), objects: filepath.Join(co.store(repo).dir, "objects"), strict: true}
}

// clone checks a commit out in a new repository. It is not a worktree, which
// would share the user's config, hooks and refs with every worker.
func (co checkouts) clone(ctx context.Context, r *Repo, name, commit, setup string) (dir string, p pins, err error) {
	dir = filepath.Join(workDir(co.Root, co.ID), name+"-"+strings.ToLower(rand.Text()[:4]), r.Name)
	store := co.store(r.Name)
	group := co.bench(r.Name).group
	limit := co.Job.CheckTimeout
	co.unlocked(func() {
		var g git
		if g, err = borrow(ctx, store, dir); err != nil {
			return
		}
		if _, err = g.run(ctx, "checkout", "--quiet", "-b", "work", commit); err != nil {
			return
		}
		if setup != "" {
			var res CheckResult
			sentinel := rand.Text()
			if res, err = (Check{Run: setup}).run(ctx, group, dir, sentinel, limit); err == nil && res.fault(sentinel) != "" {
				err = fmt.Errorf("the setup %s: %s", res.fault(sentinel), strings.TrimSpace(res.Output))
			}
		}
		if err == nil {
			p, err = pin(ctx, g)
		}
	})
	return dir, p, err
}
