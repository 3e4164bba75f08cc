package shell

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

func (w *walk) git(args []string) error {
	rest := operands(args, "Cc", "git-dir work-tree namespace config-env super-prefix attr-source")
	options := args[:len(args)-len(rest)]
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
			w.doubt = cmp.Or(w.doubt, errors.New("a setting for git is only known when the command runs; write it out"))
		case opt == "-c" && namesCommand(key):
			if err := w.script(strings.TrimPrefix(setting, "!")); err != nil {
				return err
			}
		case opt == "-c":
			w.define(key, setting)
		default:
			w.define(key, Unknown)
		}
	}
	return w.gitCommand(where, rest[0], rest[1:])
}

// namesCommand reports whether git runs the value of a setting.
func namesCommand(key string) bool {
	last := strings.ToLower(key[strings.LastIndexByte(key, '.')+1:])
	return !strings.HasPrefix(strings.ToLower(key), "alias.") &&
		slices.Contains([]string{"editor", "pager", "sshcommand", "fsmonitor", "external", "helper"}, last)
}

func (w *walk) define(key, value string) {
	if name, ok := strings.CutPrefix(strings.ToLower(key), "alias."); ok {
		w.aliases[name] = value
	}
}

// gitCommand follows one subcommand. where holds the options that choose the repository.
func (w *walk) gitCommand(where []string, sub string, args []string) error {
	if !known(sub) {
		return w.skip(errors.New("git's subcommand is only known when the command runs; write it out"))
	}
	if err := w.Visit(append([]string{"git", sub}, args...)); err != nil {
		return err
	}
	switch sub {
	case "config":
		for i := 1; i < len(args); i++ {
			w.define(args[i-1], args[i])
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
			return w.command(args[1:], Unknown)
		}
	case "add", "blame", "branch", "checkout", "commit", "diff", "fetch", "grep", "log", "ls-files", "merge", "push",
		"reset", "rev-parse", "rm", "show", "stash", "status", "tag":
		// No alias can hide a built-in, so the common ones need no look-up.
	default:
		return w.alias(where, sub, args)
	}
	return nil
}

// alias follows name, if the script or git's configuration makes it an alias.
func (w *walk) alias(where []string, name string, args []string) error {
	value, ok := w.aliases[strings.ToLower(name)]
	if !ok && w.GitAlias != nil {
		var err error
		if value, err = w.GitAlias(where, name); err != nil {
			return err
		}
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
