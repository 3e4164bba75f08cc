// Package shell finds the commands that a shell script would run, without
// running it, for a guard or a permission policy to judge.
package shell

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands, in an argument, for text that only running the script would
// tell. It is a private-use character, so it survives being parsed again inside
// sh -c.
const Unknown = "\uf8f0"

const (
	maxNesting = 16
	// maxCommands bounds the work on aliases that each name several more.
	maxCommands = 100_000
)

func known(word string) bool { return !strings.Contains(word, Unknown) }

// A Walker follows a script through wrappers such as env and xargs, nested
// shells, and git's aliases and options. It does not read a script in a file.
type Walker struct {
	// Visit is given each command, a wrapper before what it runs. The program's
	// name is in lower case and has no folder. For git, its own options are
	// left out, so that the subcommand is second. An error ends the walk.
	Visit func(argv []string) error
	// GitAlias returns the value of an alias in git's configuration, or "".
	// where holds the options that choose the repository. By default only the
	// aliases that the script itself defines are followed.
	GitAlias func(where []string, name string) (string, error)
}

// Walk visits every command that it can make out. It returns the error of Visit
// or GitAlias, or else one for the first place where it cannot tell what would run.
func (w Walker) Walk(script string) error {
	state := walk{Walker: w, aliases: map[string]string{}}
	err := state.script(script)
	return cmp.Or(err, state.doubt)
}

type walk struct {
	Walker
	depth    int
	commands int
	// aliases are those that the script gives to git.
	aliases map[string]string
	doubt   error
}

// skip notes a part that cannot be followed. The walk goes on with the rest.
func (w *walk) skip(reason error) error {
	w.doubt = cmp.Or(w.doubt, reason)
	return nil
}

// parse returns the statements before any error, since a shell runs those.
func parse(text string) ([]*syntax.Stmt, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err == nil {
		return file.Stmts, nil
	}
	// Claude Code runs the user's shell, which may be zsh.
	if file, err := syntax.NewParser(syntax.Variant(syntax.LangZsh)).Parse(strings.NewReader(text), ""); err == nil {
		return file.Stmts, nil
	}
	var stmts []*syntax.Stmt
	broken := false
	for stmt, err := range syntax.NewParser(syntax.RecoverErrors(4)).StmtsSeq(strings.NewReader(text)) {
		broken = broken || err != nil
		if !broken {
			stmts = append(stmts, stmt)
		}
	}
	return stmts, fmt.Errorf("the command is not valid shell: %w", err)
}

func (w *walk) script(text string) error {
	stmts, err := parse(text)
	w.doubt = cmp.Or(w.doubt, err)
	for node := range syntax.Preorder(&syntax.File{Stmts: stmts}) {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			continue
		}
		if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
			argv := make([]string, len(call.Args))
			for i, word := range call.Args {
				argv[i] = wordText(word)
			}
			if err := w.command(argv, stdinText(stmt)); err != nil {
				return err
			}
		}
	}
	return nil
}

// command follows one simple command, whose standard input is stdin.
func (w *walk) command(argv []string, stdin string) error {
	if len(argv) == 0 {
		return nil
	}
	w.commands++
	if w.depth >= maxNesting || w.commands > maxCommands {
		return w.skip(errors.New("the command is nested too deeply"))
	}
	w.depth++
	defer func() { w.depth-- }()

	name := strings.TrimSuffix(strings.ToLower(path.Base(strings.ReplaceAll(argv[0], `\`, "/"))), ".exe")
	args := argv[1:]
	if !known(name) {
		return w.skip(errors.New("the name of a program is only known when the command runs; write it out"))
	}
	if name == "git" {
		return w.git(args)
	}
	if sub, ok := strings.CutPrefix(name, "git-"); ok { // git's own libexec
		return w.gitCommand(nil, sub, args)
	}
	if err := w.Visit(append([]string{name}, args...)); err != nil {
		return err
	}
	switch name {
	case "sh", "bash", "dash", "zsh", "ksh", "ash", "mksh", "fish":
		return w.shell(args, stdin)
	case "source", ".":
		return w.shell(args[:min(1, len(args))], stdin)
	case "eval":
		return w.script(strings.Join(operands(args, "", ""), " "))
	case "watch":
		return w.script(strings.Join(operands(args, "nq", "interval equexit"), " "))
	case "trap":
		if args = operands(args, "", ""); len(args) > 1 {
			return w.script(args[0])
		}
	case "alias":
		for _, arg := range args {
			if _, value, _ := strings.Cut(arg, "="); value != "" {
				if err := w.script(value + " " + Unknown); err != nil {
					return err
				}
			}
		}
	case "su", "script", "flock":
		if script, ok := option(args, 'c', "command"); ok {
			return w.script(script)
		}
	case "env":
		if split, ok := option(args[:len(args)-len(unwrap(name, args))], 'S', "split-string"); ok {
			return w.script("env " + split + " " + quoted(unwrap(name, args)))
		}
	case "xargs":
		return w.command(xargs(args), Unknown)
	case "find":
		return w.find(args)
	}
	return w.command(unwrap(name, args), stdin)
}

func (w *walk) shell(args []string, stdin string) error {
	rest := operands(args, "oO", "rcfile init-file")
	for len(rest) > 1 && strings.HasPrefix(rest[0], "+") { // +e, +o name
		rest = operands(append([]string{"-" + rest[0][1:]}, rest[1:]...), "oO", "")
	}
	flags := args[:len(args)-len(rest)]
	switch {
	case hasFlag(flags, 'c') && len(rest) > 0:
		return w.script(rest[0])
	case slices.Contains(flags, "--version") || slices.Contains(flags, "--help"):
		return nil
	case len(rest) == 0 || hasFlag(flags, 's') || rest[0] == "/dev/stdin" || rest[0] == "/dev/fd/0":
		if stdin == Unknown {
			return w.skip(errors.New("a shell would run a script from a pipe; give it with -c"))
		}
		return w.script(stdin)
	case rest[0] == Unknown:
		return w.skip(errors.New("what a shell would run is only known when the command runs; write it out"))
	}
	return nil // a script in a file, which is beyond us
}

func (w *walk) find(args []string) error {
	for i, arg := range args {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, arg) {
			continue
		}
		inner := args[i+1:]
		if end := slices.IndexFunc(inner, func(s string) bool { return s == ";" || s == "+" }); end >= 0 {
			inner = inner[:end]
		}
		if err := w.command(substitute(inner, "{}"), Unknown); err != nil {
			return err
		}
	}
	return nil
}

// unwrap returns the command that a wrapper such as env would run, if name is one.
func unwrap(name string, args []string) []string {
	skip := 0 // operands before the command
	switch name {
	case "command":
		rest := operands(args, "", "")
		if flags := args[:len(args)-len(rest)]; hasFlag(flags, 'v') || hasFlag(flags, 'V') {
			return nil
		}
		args = rest
	case "builtin", "nohup", "setsid", "busybox", "noglob", "nocorrect", "unbuffer":
		args = operands(args, "", "")
	case "env":
		args = operands(args, "uCSaP", "unset chdir split-string argv0")
	case "exec":
		args = operands(args, "a", "")
	case "sudo", "doas":
		args = operands(args, "ugCDhpRrTtU", "user group close-from chdir host prompt chroot role type command-timeout other-user")
	case "nice", "ionice":
		args = operands(args, "nc", "adjustment class classdata")
	case "stdbuf":
		args = operands(args, "ioe", "input output error")
	case "time":
		args = operands(args, "fo", "format output")
	case "caffeinate":
		args = operands(args, "tw", "")
	case "timeout", "gtimeout":
		args, skip = operands(args, "sk", "signal kill-after"), 1
	case "flock", "taskset", "chrt":
		args, skip = operands(args, "wE", "wait timeout conflict-exit-code"), 1
	case "hermitctl":
		if args = operands(args, "", "root"); len(args) > 0 && args[0] == "timeout" {
			return unwrap("nohup", unwrap("timeout", args[1:]))
		}
		return nil
	default:
		return nil
	}
	args = args[min(skip, len(args)):]
	for len(args) > 0 && strings.Contains(args[0], "=") { // NAME=value
		args = args[1:]
	}
	return args
}

// xargs returns the command that xargs would run, with its input unknown.
func xargs(args []string) []string {
	inner := operands(args, "aEIJLnPsd", "arg-file delimiter max-args max-procs max-chars process-slot-var")
	if len(inner) == 0 {
		return nil
	}
	flags := args[:len(args)-len(inner)]
	for _, letter := range []byte{'I', 'J'} {
		if mark, ok := option(flags, letter, "replace"); ok && mark != "" {
			return substitute(inner, mark)
		}
	}
	return append(substitute(inner, "{}"), Unknown)
}

func substitute(argv []string, mark string) []string {
	out := make([]string, len(argv))
	for i, arg := range argv {
		out[i] = strings.ReplaceAll(arg, mark, Unknown)
	}
	return out
}
