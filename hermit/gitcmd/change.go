package gitcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// MaxPatch is the size of the largest [Change.Patch].
	MaxPatch = 20 << 20
	maxIndex = 1 << 30
)

// ErrNoRepository says that a folder is not in a repository's working tree.
var ErrNoRepository = errors.New("not in a git repository")

// A Change is how a folder differs from the last commit.
type Change struct {
	Files []File
	// Patch is in git's format, with paths from the top of the repository. It
	// leaves out the content of binary files, and of those over 8 MiB. It is empty
	// if it would be over MaxPatch.
	Patch string
	// Nested lists the untracked repositories inside, which are left out.
	Nested []string
}

// A File is one that was changed, added, moved or removed.
type File struct {
	Path string
	// Added and Removed count lines, unless it is Binary.
	Added, Removed int
	Binary         bool
}

// Since returns what has changed in and below dir since the commit of that hash,
// or with "" since the last: all that is committed, staged, unstaged or untracked.
// Of a submodule it tells only a change of commit.
//
// It writes nothing in the repository, and runs nothing that the repository
// names: no hook, filter, diff driver or remote helper. To that end git works in
// a scratch repository, which has the real one's objects and a copy of its index.
func Since(ctx context.Context, dir, hash string) (Change, error) {
	if strings.Trim(hash, "0123456789abcdef") != "" {
		return Change{}, fmt.Errorf("%q is not the hash of a commit", hash)
	}
	scratch, err := os.MkdirTemp("", "hermit-diff-")
	if err != nil {
		return Change{}, err
	}
	defer os.RemoveAll(scratch)
	git, base, err := standIn(ctx, dir, scratch)
	if err != nil {
		return Change{}, err
	}
	var change Change
	if change.Nested, err = trackAll(ctx, git); err != nil {
		return Change{}, err
	}
	diff := func(format ...string) (string, error) {
		// To see whether a submodule is dirty, git would run there under its settings.
		args := []string{"diff", "--ignore-submodules=dirty", "--submodule=short", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--find-renames"}
		return git.Run(ctx, append(append(args, format...), cmp.Or(hash, base), "--", ".")...)
	}
	counts, err := diff("--numstat", "-z")
	if change.Files = parseCounts(counts); err != nil || len(change.Files) == 0 {
		return change, err
	}
	git.limit = MaxPatch
	patch, err := diff("--patch", "--src-prefix=a/", "--dst-prefix=b/")
	if errors.Is(err, internal.ErrTooLarge) {
		return change, nil
	}
	change.Patch = patch + "\n"
	return change, err
}

// standIn makes scratch a repository for dir's working tree. base is the last
// commit, or the empty tree.
func standIn(ctx context.Context, dir, scratch string) (git Runner, base string, err error) {
	if _, err := os.Stat(dir); err != nil {
		return git, "", err
	}
	theirs := Runner{Dir: dir, Env: append(internal.WithoutGitPlaces(os.Environ()), "LC_ALL=C")}
	at, err := locate(ctx, theirs)
	if err != nil {
		return git, "", err
	}
	git = Runner{Dir: scratch, Env: theirs.Env, Config: []string{
		"core.hooksPath=" + os.DevNull, "core.quotePath=false", "core.bigFileThreshold=8m", "diff.autoRefreshIndex=true",
	}}
	if _, err := git.Run(ctx, "init", "--quiet", "--bare", "--template=", "--object-format="+at.format); err != nil {
		return git, "", err
	}
	if err := at.lend(scratch); err != nil {
		return git, "", err
	}
	git.Dir = dir
	git.Env = append(git.Env, "GIT_DIR="+scratch, "GIT_WORK_TREE="+at.top)
	// These say how to read the working tree, and name no program.
	const harmless = `^core\.(filemode|symlinks|ignorecase|precomposeunicode|autocrlf|eol|excludesfile|sparsecheckout|sparsecheckoutcone)$`
	settings, _ := theirs.Run(ctx, "config", "--null", "--get-regexp", harmless) // it fails if there are none
	for _, setting := range fields(settings) {
		git.Config = append(git.Config, strings.Replace(setting, "\n", "=", 1))
	}
	if base, err = theirs.Run(ctx, "rev-parse", "--quiet", "--verify", "HEAD"); err != nil { // there is no commit yet
		base, err = git.Run(ctx, "hash-object", "-t", "tree", "--stdin")
	}
	return git, base, err
}

// places says where a repository keeps its parts.
type places struct{ format, top, own, common string }

func locate(ctx context.Context, git Runner) (places, error) {
	out, err := git.Run(ctx, "rev-parse", "--is-inside-work-tree", "--show-object-format",
		"--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
	if err != nil && !strings.Contains(err.Error(), "not a git repository") && !strings.Contains(err.Error(), "must be run in a work tree") {
		return places{}, err
	}
	lines := strings.Split(out, "\n")
	if lines[0] != "true" { // core.worktree can name any folder
		return places{}, fmt.Errorf("%s is %w", git.Dir, ErrNoRepository)
	}
	if len(lines) != 5 {
		return places{}, fmt.Errorf("git does not say where the repository of %s is: it must be 2.31 or later", git.Dir)
	}
	return places{format: lines[1], top: lines[2], own: lines[3], common: lines[4]}, nil
}

// lend gives another repository the objects, the index and the lists of files.
func (at places) lend(to string) error {
	objects := filepath.Join(at.common, "objects") + "\n"
	if err := os.WriteFile(filepath.Join(to, "objects", "info", "alternates"), []byte(objects), 0o600); err != nil {
		return err
	}
	from := map[string]string{"index": at.own, "info/exclude": at.common, "info/attributes": at.common, "info/sparse-checkout": at.own}
	entries, err := os.ReadDir(at.own)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), "sharedindex.") {
			from[e.Name()] = at.own
		}
	}
	for name, dir := range from {
		source, copied := filepath.Join(dir, name), filepath.Join(to, name)
		info, err := os.Stat(source)
		if err == nil {
			err = internal.CopyRegular(copied, os.OpenFile, source, maxIndex)
		}
		if err == nil { // by the index's date, git knows which files' dates prove nothing
			err = os.Chtimes(copied, info.ModTime(), info.ModTime())
		}
		if internal.IgnoreMissing(err) != nil {
			return err
		}
	}
	return nil
}

// trackAll enters the untracked files in the index as empty, so that a diff reads
// them. "git add" would run git in each submodule.
func trackAll(ctx context.Context, git Runner) (nested []string, err error) {
	untracked, err := git.Run(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--full-name")
	if untracked == "" {
		return nil, err
	}
	empty, err := git.Run(ctx, "hash-object", "-w", "--stdin")
	if err != nil {
		return nil, err
	}
	var entries strings.Builder
	for _, path := range fields(untracked) {
		if strings.HasSuffix(path, "/") {
			nested = append(nested, path)
		} else {
			fmt.Fprintf(&entries, "100644 %s\t%s\x00", empty, path)
		}
	}
	git.Stdin = entries.String()
	_, err = git.Run(ctx, "update-index", "-z", "--index-info")
	return nested, err
}

// parseCounts reads --numstat -z, in which a move has its two paths as further fields.
func parseCounts(out string) (files []File) {
	all := fields(out)
	for i := 0; i < len(all); i++ {
		added, rest, _ := strings.Cut(all[i], "\t")
		removed, path, _ := strings.Cut(rest, "\t")
		if path == "" && i+2 < len(all) {
			i += 2
			path = all[i]
		}
		f := File{Path: path, Binary: added == "-"}
		f.Added, _ = strconv.Atoi(added)
		f.Removed, _ = strconv.Atoi(removed)
		files = append(files, f)
	}
	return files
}

func fields(out string) []string {
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 })
}
