package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/gitcmd"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const branchPrefix = "wt/"

// repos makes, checks and removes the workers' worktrees.
type repos struct{ env []string }

func (c *Crew) repos() repos { return repos{c.Env} }

func (g repos) environment() []string { return internal.WithoutGitPlaces(hermit.ChildEnv(g.env)) }

// command is for a program that will itself run git in dir.
func (g repos) command(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = g.environment()
	cmd.WaitDelay = time.Second
	return cmd
}

func (g repos) git(ctx context.Context, dir string, args ...string) (string, error) {
	return gitcmd.Runner{Dir: dir, Env: g.environment()}.Run(ctx, args...)
}

// commit returns the commit that ref names, or "".
func (g repos) commit(ctx context.Context, dir, ref string) string {
	id, _ := g.git(ctx, dir, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	return id
}

// worktrees lists a repository's folders, the main one first.
func (g repos) worktrees(ctx context.Context, dir string) (dirs []string, err error) {
	out, err := g.git(ctx, dir, "worktree", "list", "--porcelain")
	for line := range strings.SplitSeq(out, "\n") {
		if path, ok := strings.CutPrefix(line, "worktree "); ok {
			dirs = append(dirs, filepath.FromSlash(path))
		}
	}
	return dirs, err
}

// planWorktree moves r from a repository's folder to a new, empty one, and names
// a branch that does not exist yet. What is there after that is ours to remove.
func (g repos) planWorktree(ctx context.Context, r *record, base string) error {
	from := r.Dir
	all, err := g.worktrees(ctx, from)
	if err != nil || len(all) == 0 {
		return fmt.Errorf("a worktree needs a git repository; name one, or work in the folder itself (--here): %w", err)
	}
	// A worker that spawns from its own worktree gets a sibling. A submodule's
	// entry names its git folder, so the main folder is asked for directly.
	r.Repo = all[0]
	if top, err := g.git(ctx, from, "rev-parse", "--show-toplevel"); err == nil && !slices.Contains(all[1:], filepath.FromSlash(top)) {
		r.Repo = filepath.FromSlash(top)
	}
	base = cmp.Or(base, "HEAD")
	if r.Base = g.commit(ctx, from, base); r.Base == "" {
		return fmt.Errorf("%q is no commit in %s: make one, or name another base", base, from)
	}
	r.Target, _ = g.git(ctx, from, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", base)
	parent := r.Repo + ".wt"
	if real, err := filepath.EvalSymlinks(parent); err == nil {
		parent = real
	}
	r.Dir, r.Branch = filepath.Join(parent, r.Slug), branchPrefix+r.Slug
	if _, err := os.Lstat(r.Dir); err == nil || slices.Contains(all, r.Dir) {
		return fmt.Errorf("%s exists, or is still a worktree to git: remove it, or choose another name", r.Dir)
	}
	if g.commit(ctx, from, "refs/heads/"+r.Branch) != "" {
		return fmt.Errorf("the branch %s exists: delete it, or choose another name", r.Branch)
	}
	// Only one can make the folder, should another crew be after the same name.
	return errors.Join(os.MkdirAll(parent, 0o777), os.Mkdir(r.Dir, 0o777))
}

// encloses is for the worktrees that a CLI makes inside r's, in a folder that git may ignore.
func (r record) encloses(dir string) bool {
	return strings.HasPrefix(dir, r.Dir+string(filepath.Separator))
}

func (g repos) removeWorktree(ctx context.Context, r record) error {
	all, err := g.worktrees(ctx, r.Repo)
	if err != nil {
		return err
	}
	slices.Sort(all)
	for _, dir := range slices.Backward(all) { // the inner ones first
		if dir != r.Dir && !r.encloses(dir) {
			continue
		}
		if _, err := g.git(ctx, r.Repo, "worktree", "remove", "--force", dir); err != nil {
			return err
		}
	}
	if g.commit(ctx, r.Repo, "refs/heads/"+r.Branch) != "" {
		_, err = g.git(ctx, r.Repo, "branch", "--delete", "--force", r.Branch)
	}
	for _, dir := range []string{r.Dir, r.Repo + ".wt"} {
		if info, bad := os.Lstat(dir); bad == nil && info.IsDir() {
			_ = os.Remove(dir) // only if it is empty
		}
	}
	return err
}

// An UnsavedError says what closing a worker would lose.
type UnsavedError struct {
	// Changes are lines of `git status --short`, and Commits of `git log --oneline`.
	Changes, Commits []string
}

func (e *UnsavedError) Error() string {
	const shown = 10
	var parts []string
	for i, lines := range [][]string{e.Changes, e.Commits} {
		if len(lines) == 0 {
			continue
		}
		part := []string{"uncommitted changes", "unmerged commits"}[i] + ":\n  " + strings.Join(lines[:min(len(lines), shown)], "\n  ")
		if len(lines) > shown {
			part += fmt.Sprintf("\n  and %d more", len(lines)-shown)
		}
		parts = append(parts, part)
	}
	return "it has " + plain(strings.Join(parts, "\nand "))
}

// checkSaved returns an *UnsavedError if removing r's worktree would lose work.
func (g repos) checkSaved(ctx context.Context, r record) error {
	if r.Branch == "" {
		return nil
	}
	var unsaved UnsavedError
	tips := []string{g.commit(ctx, r.Repo, "refs/heads/"+r.Branch)}
	inner, _ := g.worktrees(ctx, r.Repo) // without the repository, the status below fails
	inner = slices.DeleteFunc(inner, func(dir string) bool { return !r.encloses(dir) })
	for _, dir := range append([]string{r.Dir}, inner...) {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		out, err := g.git(ctx, dir, "status", "--porcelain", "--untracked-files=all", "--ignore-submodules=none",
			"--", ".", ":!"+DoneFile, ":!"+StopFile)
		if err != nil {
			return err
		}
		prefix := filepath.ToSlash((dir + "/")[len(r.Dir)+1:])
		for _, line := range lines(out) {
			unsaved.Changes = append(unsaved.Changes, line[:len("XY ")]+prefix+line[len("XY "):])
		}
		tips = append(tips, g.commit(ctx, dir, "HEAD")) // it may have left its branch
		unpushed, err := g.unpushedInside(ctx, dir, r.Base)
		if err != nil {
			return err
		}
		unsaved.Commits = append(unsaved.Commits, unpushed...)
	}
	for _, tip := range slices.Compact(tips) {
		if tip == "" {
			continue
		}
		// A worker's branch keeps nothing, pushed or not: it is there to be deleted.
		out, err := g.git(ctx, r.Repo, "log", "--format=%h %s", "--no-show-signature", tip, "--not", r.Base,
			"--exclude="+branchPrefix+"*", "--branches", "--exclude=*/"+branchPrefix+"*", "--remotes", "--")
		if err != nil {
			return err
		}
		if out == "" || g.absorbed(ctx, r, tip) {
			continue
		}
		for _, commit := range lines(out) {
			if !slices.Contains(unsaved.Commits, commit) {
				unsaved.Commits = append(unsaved.Commits, commit)
			}
		}
	}
	if len(unsaved.Changes)+len(unsaved.Commits) > 0 {
		return &unsaved
	}
	return ctx.Err() // a look-up that was cut short finds nothing
}

// unpushedInside lists the commits that only the submodules of dir have. Each
// worktree has its own copies of those, and merging its branch carries no more
// than a pointer. What base points to was fetched from somewhere.
func (g repos) unpushedInside(ctx context.Context, dir, base string) (commits []string, err error) {
	entries, err := g.git(ctx, dir, "ls-files", "--stage", "-z")
	if err != nil {
		return nil, err
	}
	for entry := range strings.SplitSeq(entries, "\x00") {
		if !strings.HasPrefix(entry, "160000 ") {
			continue
		}
		_, path, _ := strings.Cut(entry, "\t")
		module := filepath.Join(dir, path)
		if _, err := os.Lstat(filepath.Join(module, ".git")); err != nil {
			continue // never checked out
		}
		began := ""
		if base != "" {
			began, _ = g.git(ctx, dir, "rev-parse", "--verify", "--quiet", base+":"+path) // none, if it is new
		}
		out, err := g.git(ctx, module, slices.Concat(
			[]string{"log", "--format=%h %s", "--no-show-signature", "--ignore-missing", "HEAD", "--branches", "--not", "--remotes"}, lines(began), []string{"--"})...)
		deeper, errDeeper := g.unpushedInside(ctx, module, began)
		if err := cmp.Or(err, errDeeper); err != nil {
			return nil, err
		}
		for _, commit := range append(lines(out), deeper...) {
			commits = append(commits, commit+" (not pushed from "+path+")")
		}
	}
	return commits, nil
}

// absorbed reports whether merging tip would change nothing where it is meant to
// go, as after a squash or a rebase. A git older than 2.38 cannot tell.
func (g repos) absorbed(ctx context.Context, r record, tip string) bool {
	target := strings.TrimPrefix(cmp.Or(r.Target, "HEAD"), "refs/heads/")
	for _, ref := range []string{target, target + "@{upstream}"} {
		if into := g.commit(ctx, r.Repo, ref); into != "" {
			merged, err := g.git(ctx, r.Repo, "merge-tree", "--write-tree", into, tip)
			if tree, _ := g.git(ctx, r.Repo, "rev-parse", into+"^{tree}"); err == nil && merged == tree {
				return true
			}
		}
	}
	return false
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
