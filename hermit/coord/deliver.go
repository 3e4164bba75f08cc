package coord

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// commit makes a commit in the store that is parent with the given paths as files has them.
func (co checkouts) commit(ctx context.Context, t *Progress, parent string, files listing, paths []string) (string, error) {
	g, dir, err := co.store(t.Repo).scratchIndex()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if _, err := g.run(ctx, "read-tree", parent); err != nil {
		return "", err
	}
	if err := g.stage(ctx, files, paths, len(parent)); err != nil {
		return "", err
	}
	tree, err := g.run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	goal := strings.TrimSpace(t.Goal)
	subject, body, _ := strings.Cut(goal, "\n")
	if runes := []rune(subject); len(runes) > 72 {
		subject, body = string(runes[:71])+"…", goal
	}
	message := distinct([]string{subject, body, fmt.Sprintf("Task: %s/%s\nReceipt: %s", co.ID, t.ID, t.Receipt.Hash)})
	return g.feed(ctx, strings.Join(message, "\n\n")+"\n", "commit-tree", "-p", parent, tree)
}

// lay puts a task's files on tip, whole. It is no merge: if any of them is not
// as the task found it, the error is a Finding.
func (co checkouts) lay(ctx context.Context, t *Progress, tip string) (string, error) {
	if tip == t.Base {
		return t.Commit, nil
	}
	store := co.store(t.Repo)
	var trees [3]listing
	for i, commit := range []string{t.Base, t.Commit, tip} {
		var err error
		if trees[i], err = store.tree(ctx, commit); err != nil {
			return "", err
		}
	}
	before := trees[0]
	after := trees[1]
	onto := trees[2]
	paths := differ(before, after)
	next, err := co.commit(ctx, t, tip, after, paths)
	if err != nil {
		return "", err
	}
	laid, err := store.tree(ctx, next)
	if err != nil {
		return "", err
	}
	// The second list is what a new file pushed aside, such as a folder of its name.
	clashes := union(
		slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return onto[path] == before[path] }),
		slices.DeleteFunc(differ(onto, laid), func(path string) bool { return before[path] != after[path] }))
	if len(clashes) > 0 {
		return "", Finding{Overlap, fmt.Sprintf("another writer has changed %s since %s began", some(clashes), t.ID)}
	}
	return next, nil
}

// integrate takes a receipt of each repository's sum in a fresh clone. It finds
// tasks that pass alone and fail together, and those that lean on ignored files.
func (co checkouts) integrate(ctx context.Context) error {
	for _, r := range co.Repos {
		if r.Delivered || r.Tip == r.Base {
			continue
		}
		in := Inspection{Task: "all", Base: r.Base, Timeout: co.Job.CheckTimeout}
		for _, t := range co.Tasks {
			if t.Repo != r.Name {
				continue
			}
			in.Own = distinct(in.Own, t.Own)
			followed := slices.ContainsFunc(co.Tasks, func(o *Progress) bool { return slices.Contains(o.After, t.ID) })
			for _, c := range t.Checks {
				// A test that was written to fail is there for a later task to mend.
				if (c.Exit == 0 || !followed) && !slices.Contains(in.Checks, c) {
					in.Checks = append(in.Checks, c)
				}
			}
		}
		var err error
		if err = co.checkPins(nil); err != nil {
			return err
		}
		if in.Repo, _, err = co.clone(ctx, r, "all", r.Tip, co.Job.Setup); err != nil {
			return err
		}
		if r.Receipt, _, err = in.take(ctx, co.bench(r.Name)); err != nil {
			return err
		}
		if !r.Receipt.Passed {
			return co.hold(nil, r.Receipt.worst(), "each task passed in its own clone, but their sum fails in %s: %s; resume with a plan that mends it", in.Repo, r.Receipt.summary())
		}
		co.note("%s: the sum of the tasks passes", r.Name)
	}
	return co.save()
}

// target is the ref that gets the accepted work.
func (cp *checkpoint) target() string {
	if cp.Job.Branch != "" {
		return "refs/heads/" + cp.Job.Branch
	}
	return "HEAD"
}

// deliver is the only step that writes to the user's repositories.
func (co checkouts) deliver(ctx context.Context) error {
	if err := co.watch(ctx); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // half a checkout is worse than a late end
	for _, r := range co.Repos {
		if r.Delivered || r.Tip == r.Base {
			continue
		}
		g, store := git{dir: r.Dir}, co.store(r.Name)
		if _, err := store.run(ctx, "update-ref", "refs/heads/accepted", r.Tip); err != nil {
			return err
		}
		if _, err := g.run(ctx, "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", store.dir, "refs/heads/accepted"); err != nil {
			return err
		}
		move := []string{"merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", r.Tip}
		if co.Job.Branch != "" {
			move = []string{"update-ref", co.target(), r.Tip, ""}
		}
		if _, err := g.run(ctx, move...); err != nil {
			return err
		}
		r.Delivered = true
		co.note("%s: delivered as %.12s", r.Name, r.Tip)
		if err := co.save(); err != nil {
			return err
		}
	}
	co.State = Accepted
	if err := co.save(); err != nil {
		return err
	}
	co.tidy()
	return nil
}

// tidy removes the clones, but for those with work that was set aside, which
// need the store too.
func (co checkouts) tidy() {
	dirs, _ := os.ReadDir(workDir(co.Root, co.ID))
	var err error
	for _, e := range dirs {
		dir := filepath.Join(workDir(co.Root, co.ID), e.Name())
		if !slices.ContainsFunc(co.SetAside, func(kept string) bool { return within(dir, kept) }) {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}
	if len(co.SetAside) == 0 {
		err = errors.Join(err, os.RemoveAll(workDir(co.Root, co.ID)), os.RemoveAll(filepath.Join(runDir(co.Root, co.ID), "store")))
	}
	if err != nil {
		co.note("some clones are left over: %v", err)
	}
}
