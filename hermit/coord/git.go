package coord

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/gitcmd"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A git is a repository that the coordinator works on, with its hooks, upkeep
// and network switched off.
type git struct {
	dir string
	env []string
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) runner() gitcmd.Runner {
	return gitcmd.Runner{
		Dir: g.dir,
		Env: slices.Concat(internal.WithoutGitPlaces(os.Environ()), []string{"GIT_NO_REPLACE_OBJECTS=1", "GIT_NO_LAZY_FETCH=1"}, g.env),
		Config: []string{
			"core.hooksPath=" + os.DevNull, "core.splitIndex=false", "gc.auto=0", "maintenance.auto=false",
			"protocol.allow=never", "protocol.file.allow=always",
		},
	}
}

func (g git) feed(ctx context.Context, stdin string, args ...string) (string, error) {
	r := g.runner()
	r.Stdin = stdin
	return r.Run(ctx, args...)
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.runner().Run(ctx, args...)
}

// list runs a command whose output is separated by NULs.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.run(ctx, args...)
	if out == "" {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), err
}

func (g git) commit(ctx context.Context, ref string) (string, error) {
	id, err := g.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil && ctx.Err() == nil {
		return "", fmt.Errorf("%q names no commit in %s", ref, g.dir)
	}
	return id, err
}

// findRepo returns the checkout that dir is in.
func findRepo(ctx context.Context, dir string) (git, error) {
	top, err := git{dir: dir}.run(ctx, "rev-parse", "--show-toplevel")
	return git{dir: filepath.FromSlash(top)}, err
}

// A setting is one line of git's config.
type setting struct{ scope, file, key, value string }

func (g git) settings(ctx context.Context) ([]setting, error) {
	fields, err := g.list(ctx, "config", "--list", "--show-scope", "--show-origin", "-z")
	var all []setting
	for ; len(fields) >= 3; fields = fields[3:] {
		s := setting{scope: fields[0]}
		s.key, s.value, _ = strings.Cut(fields[2], "\n")
		if file, ok := strings.CutPrefix(fields[1], "file:"); ok {
			s.file = resolve(g.dir, file)
		}
		all = append(all, s)
	}
	return all, err
}

// resolve reads a path as git's config does.
func resolve(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		dir, _ = os.UserHomeDir()
		path = rest
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// wary switches off the filters that the repository's own config defines, for
// a repository whose config may have been planted before we first saw it.
func (g git) wary(ctx context.Context) (git, error) {
	settings, err := g.settings(ctx)
	n := 0
	for _, s := range settings {
		if strings.HasPrefix(s.key, "filter.") && s.scope != "global" && s.scope != "system" {
			// Through the environment, since a driver's name may hold the = of -c.
			g = g.with(fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=", n), fmt.Sprintf("GIT_CONFIG_COUNT=%d", n+1))
			n++
		}
	}
	return g, err
}

// borrow makes a repository at dir that reads the objects of from, and has no
// remote through which to write to it.
func borrow(ctx context.Context, from git, dir string, flags ...string) (git, error) {
	g := git{dir: dir}
	format, err := from.run(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return g, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return g, err
	}
	if _, err := g.run(ctx, append([]string{"init", "--quiet", "--template=", "--object-format=" + format}, flags...)...); err != nil {
		return g, err
	}
	source, err := from.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
	if err != nil {
		return g, err
	}
	target := filepath.Join(dir, ".git")
	if slices.Contains(flags, "--bare") {
		target = dir
	}
	files := map[string][]byte{"objects/info/alternates": []byte(source + "/objects\n")}
	for _, name := range []string{"shallow", "info/exclude"} {
		if data, err := os.ReadFile(filepath.Join(source, name)); err == nil {
			files[name] = data
		}
	}
	for name, data := range files {
		path := filepath.Join(target, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return g, err
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return g, err
		}
	}
	// With a name to commit under, a worker has no cause to touch the config.
	for _, pair := range [][2]string{{"user.name", "hermitkit"}, {"user.email", "hermitkit@localhost"}} {
		value, err := from.run(ctx, "config", "--default", pair[1], "--get", pair[0])
		if err == nil {
			_, err = g.run(ctx, "config", "--", pair[0], value)
		}
		if err != nil {
			return g, err
		}
	}
	return g, nil
}
