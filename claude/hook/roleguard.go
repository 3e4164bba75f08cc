package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/gitcmd"
	"github.com/hermitkit/hermitkit/hermit/shell"
)

type roleGuard hermit.Role

// A forbidden names an action that the role rules out.
type forbidden string

func (f forbidden) Error() string { return string(f) }

func (r roleGuard) handle(ctx context.Context, in *Input) (Output, error) {
	role := hermit.Role(r)
	if role == hermit.FullAccess || in.Event != PreToolUse {
		return Output{}, nil
	}
	err := (&roleCheck{ctx: ctx, in: in, role: role, dirs: []string{in.Cwd}}).tool()
	if what := forbidden(""); errors.As(err, &what) {
		return Output{Block: fmt.Sprintf("The %s role may not use %s. Do not try another way: say in your report what is left to do.", role, what)}, nil
	}
	return Output{}, err
}

// A roleCheck judges one tool call.
type roleCheck struct {
	ctx  context.Context
	in   *Input
	role hermit.Role
	// dirs are the folders in which the command may be by now, the first its own.
	dirs []string
}

func (c *roleCheck) tool() error {
	switch c.in.Tool {
	case "":
		return errors.New("the payload names no tool")
	case "Edit", "Write", "MultiEdit", "NotebookEdit", "Agent", "Task":
		if c.role != hermit.Impl {
			return forbidden(c.in.Tool)
		}
	case "Bash", "Monitor":
		args, err := c.in.Args()
		if err != nil {
			return err
		}
		if args.Command == "" && c.in.Tool == "Bash" {
			return errors.New("the payload has no command")
		}
		if strings.Contains(args.Command, "GIT_CONFIG_") && strings.Contains(strings.ToLower(args.Command), "alias.") {
			return errors.New("a git alias is set through the environment; write the git command out")
		}
		return shell.Walker{Visit: c.command, GitAlias: c.gitAlias}.Walk(args.Command)
	}
	return nil
}

func (c *roleCheck) command(argv []string) error {
	name := argv[0]
	if name == "git" {
		return c.git(argv[1], argv[2:])
	}
	if name == "cd" || name == "pushd" {
		c.enter(argv[len(argv)-1])
	}
	removes := name == "rm" || name == "rmdir" || name == "unlink" || name == "shred"
	switch {
	case c.role != hermit.Reviewer:
	case removes:
		return forbidden(name)
	case name == "find" && slices.Contains(argv, "-delete"):
		return forbidden("find -delete")
	}
	return nil
}

// git judges one subcommand.
func (c *roleCheck) git(sub string, args []string) error {
	reviewer, impl := c.role == hermit.Reviewer, c.role == hermit.Impl
	deny := false
	switch sub {
	case "push", "send-pack", "http-push", "merge":
		deny = true
	case "commit", "rm":
		deny = reviewer
	case "tag":
		deny = (impl || reviewer) && !listsTags(args)
	case "reset":
		if impl && resetsHard(args) {
			return forbidden("git reset --hard")
		}
		deny = reviewer
	case "subtree":
		if slices.Contains(args, "push") || slices.Contains(args, "merge") {
			return forbidden("git subtree push or merge")
		}
	}
	if deny {
		return forbidden("git " + sub)
	}
	return nil
}

// enter notes a change of folder. The earlier ones stay, since it may fail, or
// be in a subshell.
func (c *roleCheck) enter(target string) {
	if rest, inHome := strings.CutPrefix(target, "~/"); inHome {
		target = filepath.Join(c.in.Getenv("HOME"), rest)
	}
	for _, from := range c.dirs {
		dir := target
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(from, target)
		}
		dir, err := filepath.EvalSymlinks(dir)
		if err == nil && !slices.Contains(c.dirs, dir) {
			c.dirs = append(c.dirs, dir)
		}
	}
}

// gitAlias looks in each folder, since another repository has aliases of its own.
func (c *roleCheck) gitAlias(where []string, name string) (string, error) {
	var found string
	for _, dir := range c.dirs {
		value, err := c.gitAliasIn(dir, where, name)
		if err != nil {
			return "", err
		}
		if value != "" && found != "" && value != found {
			return "", fmt.Errorf("the git alias %s differs between the command's folders; write the git command out", name)
		}
		found = cmp.Or(found, value)
	}
	return found, nil
}

// gitAliasIn asks the git that the agent would run.
func (c *roleCheck) gitAliasIn(dir string, where []string, name string) (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, 5*time.Second)
	defer cancel()
	repo := gitcmd.Runner{Env: c.in.Env}
	if exists(dir) {
		repo.Dir = dir
	}
	value, _ := repo.Run(ctx, slices.Concat(where, []string{"config", "--get", "alias." + name})...) // it fails if there is no such alias
	if ctx.Err() != nil {
		return "", fmt.Errorf("look up the git alias %s: %w", name, ctx.Err())
	}
	return strings.TrimSpace(value), nil
}

func listsTags(args []string) bool {
	return len(args) == 0 || slices.ContainsFunc(args[:1], func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"-l", "--list", "--contains", "--points-at", "--merged", "--no-merged"}, name)
	})
}

func resetsHard(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	chosen := slices.Contains(args, "--soft") || slices.Contains(args, "--mixed")
	return slices.ContainsFunc(args, func(arg string) bool {
		abbreviated := len(arg) > 2 && strings.HasPrefix("--hard", arg)
		return abbreviated || strings.Contains(arg, shell.Unknown) && (arg[0] == '-' || arg == shell.Unknown && !chosen)
	})
}
