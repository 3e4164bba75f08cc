package coord

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// pins hold a hash of each file and folder through which git can be made to
// run a command or overlook a file. They are compared without running git.
type pins map[string]string

// pin records the repository's own config and hooks.
func pin(ctx context.Context, g git) (pins, error) {
	out, err := g.run(ctx, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	own, common, _ := strings.Cut(out, "\n")
	p := pins{}
	p.add(own, "config.worktree", "commondir")
	p.add(common, "config", "hooks", "info/attributes", "info/exclude", "info/grafts", "objects/info/alternates")
	if info, err := os.Lstat(filepath.Join(g.dir, ".git")); err == nil && info.Mode().IsRegular() {
		p.add(g.dir, ".git")
	}
	modules, _ := fs.Glob(os.DirFS(own), "modules/*/config")
	p.add(own, modules...)
	return p, nil
}

// pinAll also records the user's and the system's config, and what they include.
func pinAll(ctx context.Context, g git) (pins, error) {
	p, err := pin(ctx, g)
	if err != nil {
		return nil, err
	}
	p.add(g.dir, cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), "~/.gitconfig"), cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config")+"/git/config")
	settings, err := g.settings(ctx)
	for _, s := range settings {
		if s.file == "" {
			continue
		}
		p.add(g.dir, s.file)
		switch {
		case strings.HasPrefix(s.key, "include") && strings.HasSuffix(s.key, ".path"):
			p.add(filepath.Dir(s.file), s.value)
		case s.key == "core.hookspath" && !within(g.dir, resolve(g.dir, s.value)): // those inside are part of the change
			p.add(g.dir, s.value)
		}
	}
	return p, err
}

func within(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

func (p pins) add(dir string, names ...string) {
	for _, name := range names {
		path := resolve(dir, name)
		p[path] = hashPath(path, 2)
	}
}

// moved lists the paths that are no longer as they were.
func (p pins) moved() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(path string) bool { return hashPath(path, 2) == p[path] })
}

// hashPath follows links, as git would. What is missing or empty hashes to "".
func hashPath(path string, depth int) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	var data []byte
	if info.Mode().IsRegular() {
		data, _ = os.ReadFile(path)
	} else if info.IsDir() && depth > 0 {
		entries, _ := os.ReadDir(path)
		for _, e := range entries {
			data = fmt.Appendf(data, "%q %s\n", e.Name(), hashPath(filepath.Join(path, e.Name()), depth-1))
		}
	} else {
		return info.Mode().String()
	}
	if len(data) == 0 {
		return ""
	}
	return digest(fmt.Appendf(data, "\x00%o", info.Mode()&0o100))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
