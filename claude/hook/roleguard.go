package hook

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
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
	err := (&roleCheck{ctx: ctx, in: in, role: role, aliases: map[string]string{}}).tool()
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
	// aliases are those that the command itself gives to git.
	aliases map[string]string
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
		return (&shellWalk{visit: c.command}).script(args.Command)
	}
	return nil
}

func (c *roleCheck) command(w *shellWalk, argv []string) error {
	name := argv[0]
	if sub, ok := strings.CutPrefix(name, "git-"); ok { // git's own libexec
		return c.gitCommand(w, nil, sub, argv[1:])
	}
	if name == "git" {
		return c.git(w, argv[1:])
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

// splitGit separates git's own options from its subcommand and that one's arguments.
func splitGit(args []string) (options, rest []string) {
	rest = operands(args, "Cc", "git-dir work-tree namespace config-env super-prefix attr-source")
	return args[:len(args)-len(rest)], rest
}

func (c *roleCheck) git(w *shellWalk, args []string) error {
	options, rest := splitGit(args)
	if len(rest) == 0 {
		return nil
	}
	var where []string
	for i, opt := range options {
		var value string
		if i+1 < len(options) {
			value = options[i+1]
		}
		if name, inline, ok := strings.Cut(opt, "="); ok && strings.HasPrefix(opt, "--") {
			opt, value = name, inline
		}
		key, setting, _ := strings.Cut(value, "=")
		switch {
		case opt == "-C" || opt == "--git-dir":
			if known(value) {
				where = append(where, opt, value)
			}
		case opt != "-c" && opt != "--config-env":
		case !known(key):
			return errors.New("a setting for git is only known when the command runs; write it out")
		case opt == "-c" && namesCommand(key):
			if err := w.script(strings.TrimPrefix(setting, "!")); err != nil {
				return err
			}
		case opt == "-c":
			c.define(key, setting)
		default:
			c.define(key, unknown)
		}
	}
	return c.gitCommand(w, where, rest[0], rest[1:])
}

// namesCommand reports whether git runs the value of a setting.
func namesCommand(key string) bool {
	last := strings.ToLower(key[strings.LastIndexByte(key, '.')+1:])
	return !strings.HasPrefix(strings.ToLower(key), "alias.") &&
		slices.Contains([]string{"editor", "pager", "sshcommand", "fsmonitor", "external", "helper"}, last)
}

func (c *roleCheck) define(key, value string) {
	if name, ok := strings.CutPrefix(strings.ToLower(key), "alias."); ok {
		c.aliases[name] = value
	}
}

// gitCommand judges one subcommand. where holds the options that choose the repository.
func (c *roleCheck) gitCommand(w *shellWalk, where []string, sub string, args []string) error {
	if !known(sub) {
		return errors.New("git's subcommand is only known when the command runs; write it out")
	}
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
		if deny = reviewer; impl && resetsHard(args) {
			return forbidden("git reset --hard")
		}
	case "subtree":
		if slices.Contains(args, "push") || slices.Contains(args, "merge") {
			return forbidden("git subtree push or merge")
		}
	case "config":
		for i := 1; i < len(args); i++ {
			c.define(args[i-1], args[i])
		}
	case "rebase":
		for i := range args {
			if script, ok := option(args[i:], 'x', "exec"); ok {
				if err := w.script(script); err != nil {
					return err
				}
			}
		}
	case "submodule":
		if i := slices.Index(args, "foreach"); i >= 0 {
			return w.script(strings.Join(operands(args[i+1:], "", ""), " "))
		}
	case "bisect":
		if len(args) > 0 && args[0] == "run" {
			return w.command(args[1:], unknown)
		}
	case "add", "blame", "branch", "checkout", "diff", "fetch", "grep", "log", "ls-files", "rev-parse", "show", "stash", "status":
		// No alias can hide a built-in, so the common ones need no look-up.
	default:
		return c.alias(w, where, sub, args)
	}
	if deny {
		return forbidden("git " + sub)
	}
	return nil
}

// alias follows name, if the command or git's configuration makes it an alias.
func (c *roleCheck) alias(w *shellWalk, where []string, name string, args []string) error {
	value, ok := c.aliases[strings.ToLower(name)]
	if !ok {
		ctx, cancel := context.WithTimeout(c.ctx, 5*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, "git", slices.Concat(where, []string{"config", "--get", "alias." + name})...)
		if cmd.Env = c.in.Env; exists(c.in.Cwd) {
			cmd.Dir = c.in.Cwd
		}
		out, _ := cmd.Output() // it fails if there is no such alias
		if ctx.Err() != nil {
			return fmt.Errorf("look up the git alias %s: %w", name, ctx.Err())
		}
		value = strings.TrimSpace(string(out))
	}
	if value == "" {
		return nil
	}
	script, isShell := strings.CutPrefix(value, "!")
	if !isShell {
		script = "git" + quoted(where) + " " + value
	}
	return w.script(script + quoted(args))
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
		return abbreviated || !known(arg) && (arg[0] == '-' || arg == unknown && !chosen)
	})
}
