package coord

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A listing gives each path its "mode object".
type listing map[string]string

// In a listing, gitlink starts the entry of a submodule. A repository inside the
// checkout that git has no such entry for, or that has uncommitted changes, gets
// nested and the hash of its own snapshot.
const (
	gitlink = "160000 "
	nested  = "nested repository "
)

// differ lists the paths that are not the same in both, so a rename gives both its ends.
func differ(a, b listing) (paths []string) {
	for path, entry := range a {
		if b[path] != entry {
			paths = append(paths, path)
		}
	}
	for path := range b {
		if _, ok := a[path]; !ok {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

func (g git) tree(ctx context.Context, commit string) (listing, error) {
	lines, err := g.list(ctx, "ls-tree", "-r", "-z", "--full-tree", commit)
	l := listing{}
	for _, line := range lines {
		meta, path, _ := strings.Cut(line, "\t")
		f := strings.Fields(meta)
		l[path] = f[0] + " " + f[2]
	}
	return l, err
}

// index also returns the paths that are marked to be left out of the working tree.
func (g git) index(ctx context.Context) (listing, map[string]bool, error) {
	lines, err := g.list(ctx, "ls-files", "--stage", "-t", "-z")
	l, skipped := listing{}, map[string]bool{}
	for _, line := range lines {
		meta, path, _ := strings.Cut(line, "\t")
		f := strings.Fields(meta)
		l[path], skipped[path] = f[1]+" "+f[2], f[0] == "S"
	}
	return l, skipped, err
}

// stage sets the given paths of the index as l has them, and removes those it lacks.
func (g git) stage(ctx context.Context, l listing, paths []string, idLength int) error {
	var gone, kept strings.Builder
	for _, path := range paths {
		if entry, ok := l[path]; ok {
			fmt.Fprintf(&kept, "%s\t%s\x00", entry, path)
		} else {
			fmt.Fprintf(&gone, "0 %s\t%s\x00", strings.Repeat("0", idLength), path)
		}
	}
	_, err := g.feed(ctx, gone.String()+kept.String(), "update-index", "-z", "--index-info")
	return err
}

// scratchIndex gives g an empty index of its own, in a folder that the caller removes.
func (g git) scratchIndex() (_ git, dir string, err error) {
	dir, err = os.MkdirTemp("", "hermit-index")
	return g.with("GIT_INDEX_FILE=" + filepath.Join(dir, "index")), dir, err
}

// A snapshot is a checkout at one moment.
type snapshot struct {
	head                    string
	committed, index, files listing
}

// look reads a checkout and writes nothing in it. Every file is hashed afresh,
// since the index's times and assume-unchanged marks are the writer's to set.
// The contents go to the folder objects, if one is named. The file except is
// left out unless it is tracked.
func (g git) look(ctx context.Context, objects, except string) (snapshot, error) {
	head, err := g.commit(ctx, "HEAD")
	if err != nil {
		return snapshot{}, err
	}
	return g.lookFrom(ctx, head, objects, except)
}

func (g git) lookFrom(ctx context.Context, head, objects, except string) (s snapshot, err error) {
	s.head = head
	if s.committed, err = g.tree(ctx, s.head); err != nil {
		return s, err
	}
	var skipped map[string]bool
	if s.index, skipped, err = g.index(ctx); err != nil {
		return s, err
	}
	sparse, err := g.run(ctx, "config", "--type=bool", "--default=false", "--get", "core.sparseCheckout")
	if err != nil {
		return s, err
	}
	untracked, err := g.list(ctx, "ls-files", "--others", "--exclude-standard", "-z")
	if err != nil {
		return s, err
	}
	tracked := slices.Sorted(maps.Keys(s.index))
	var present, repos []string
	seed, folders := maps.Clone(s.index), map[string]bool{".": true}
	for _, path := range tracked {
		info, err := os.Lstat(filepath.Join(g.dir, path))
		switch {
		case err != nil && skipped[path] && sparse == "true":
		case err != nil || !realFolder(g.dir, filepath.Dir(path), folders) || info.IsDir() && !strings.HasPrefix(seed[path], gitlink):
			delete(seed, path)
		default:
			present = append(present, path+"\x00")
		}
	}
	for _, path := range untracked {
		if repo, ok := strings.CutSuffix(path, "/"); ok {
			repos = append(repos, repo)
		} else if path != except {
			present = append(present, path+"\x00")
		}
	}

	scratch, dir, err := g.scratchIndex()
	if err != nil {
		return s, err
	}
	defer os.RemoveAll(dir)
	update := []string{"update-index", "--add", "--remove", "--replace"}
	if objects == "" {
		update = append(update, "--info-only")
	} else {
		scratch = scratch.with("GIT_OBJECT_DIRECTORY=" + objects)
	}
	if err := scratch.stage(ctx, seed, tracked, len(s.head)); err != nil {
		return s, err
	}
	if _, err := scratch.feed(ctx, strings.Join(present, ""), append(update, "-z", "--stdin")...); err != nil {
		return s, err
	}
	if s.files, _, err = scratch.index(ctx); err != nil {
		return s, err
	}
	for path, entry := range s.files {
		if strings.HasPrefix(entry, gitlink) {
			repos = append(repos, path)
		}
	}
	for _, path := range repos {
		if inner, ok := g.inside(path); ok {
			found, err := inner.lookInside(ctx)
			if err != nil {
				return s, err
			}
			if s.files[path] != gitlink+found.head || len(found.dirt()) > 0 {
				s.files[path] = nested + found.hash("")
			}
		}
	}
	return s, nil
}

// inside returns the repository at path, unless it is a submodule that is not checked out.
func (g git) inside(path string) (git, bool) {
	dir := filepath.Join(g.dir, path)
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	// Named outright, or git would pass over a broken one and find g.
	return git{dir: dir}.with("GIT_DIR="+filepath.Join(dir, ".git"), "GIT_WORK_TREE="+dir), err == nil
}

// lookInside reads a repository whose config is not pinned, and which may have no commit.
func (g git) lookInside(ctx context.Context) (snapshot, error) {
	g, err := g.wary(ctx)
	if err != nil {
		return snapshot{}, err
	}
	head, err := g.commit(ctx, "HEAD")
	if err != nil {
		if head, err = g.run(ctx, "hash-object", "-t", "tree", "--stdin"); err != nil { // the empty tree
			return snapshot{}, err
		}
	}
	return g.lookFrom(ctx, head, "", "")
}

// stranded reports whether an entry of a listing stands for work that only the
// repository at path has, so that a commit of g would not carry it.
func (g git) stranded(ctx context.Context, path, entry string) bool {
	commit, linked := strings.CutPrefix(entry, gitlink)
	if inner, ok := g.inside(path); ok && linked {
		unpushed, err := inner.run(ctx, "rev-list", "--max-count=1", commit, "--not", "--remotes", "--")
		return unpushed != "" || err != nil
	}
	return strings.HasPrefix(entry, nested)
}

// realFolder reports whether dir is reached from top through no link.
func realFolder(top, dir string, known map[string]bool) bool {
	ok, seen := known[dir]
	if !seen {
		info, err := os.Lstat(filepath.Join(top, dir))
		ok = err == nil && info.IsDir() && realFolder(top, filepath.Dir(dir), known)
		known[dir] = ok
	}
	return ok
}

func union(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// since lists what differs from base in a commit, in the index or on disk.
func (s snapshot) since(base listing) []string {
	return union(differ(base, s.committed), differ(base, s.index), differ(base, s.files))
}

// dirt describes each path that is not as it was committed.
func (s snapshot) dirt() listing {
	l := listing{}
	for _, path := range s.since(s.committed) {
		l[path] = s.index[path] + "," + s.files[path]
	}
	return l
}

// hash names the whole change since base: committed, staged, unstaged and untracked.
func (s snapshot) hash(base string) string {
	data, dirt := []byte(base+" "+s.head), s.dirt()
	for _, path := range slices.Sorted(maps.Keys(dirt)) {
		data = fmt.Appendf(data, "\n%q %s", path, dirt[path])
	}
	return "sha256:" + digest(data)
}

// some names the first few of a list.
func some(paths []string) string {
	const most = 8
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}
