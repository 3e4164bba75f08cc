package hook

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// unknown stands for text that only running the script would tell. It is a
// private-use character, so it survives being parsed again inside sh -c.
const unknown = "\uf8f0"

const maxNesting = 16

func known(word string) bool { return !strings.Contains(word, unknown) }

// A shellWalk finds the programs that a script would run, through wrappers and
// nested shells. It ends with an error where it cannot tell.
type shellWalk struct {
	// visit is given each command, with the program's name stripped of its folder.
	visit func(w *shellWalk, argv []string) error
	depth int
}

func (w *shellWalk) script(text string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil { // Claude Code runs the user's shell, which may be zsh
		var errZsh error
		if file, errZsh = syntax.NewParser(syntax.Variant(syntax.LangZsh)).Parse(strings.NewReader(text), ""); errZsh != nil {
			return fmt.Errorf("the command is not valid shell: %w", err)
		}
	}
	for node := range syntax.Preorder(file) {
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
func (w *shellWalk) command(argv []string, stdin string) error {
	if len(argv) == 0 {
		return nil
	}
	if w.depth++; w.depth > maxNesting {
		return errors.New("the command is nested too deeply")
	}
	defer func() { w.depth-- }()

	name := strings.TrimSuffix(strings.ToLower(path.Base(strings.ReplaceAll(argv[0], `\`, "/"))), ".exe")
	args := argv[1:]
	if !known(name) {
		return errors.New("the name of a program is only known when the command runs; write it out")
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
				if err := w.script(value + " " + unknown); err != nil {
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
		return w.command(xargs(args), unknown)
	case "find":
		if err := w.find(args); err != nil {
			return err
		}
	}
	if inner := unwrap(name, args); len(inner) > 0 {
		return w.command(inner, stdin)
	}
	return w.visit(w, append([]string{name}, args...))
}

func (w *shellWalk) shell(args []string, stdin string) error {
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
		if stdin == unknown {
			return errors.New("a shell would run a script from a pipe; give it with -c")
		}
		return w.script(stdin)
	case rest[0] == unknown:
		return errors.New("what a shell would run is only known when the command runs; write it out")
	}
	return nil // a script in a file, which is beyond us
}

func (w *shellWalk) find(args []string) error {
	for i, arg := range args {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, arg) {
			continue
		}
		inner := args[i+1:]
		if end := slices.IndexFunc(inner, func(s string) bool { return s == ";" || s == "+" }); end >= 0 {
			inner = inner[:end]
		}
		if err := w.command(substitute(inner, "{}"), unknown); err != nil {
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
	return append(substitute(inner, "{}"), unknown)
}

func substitute(argv []string, mark string) []string {
	out := make([]string, len(argv))
	for i, arg := range argv {
		out[i] = strings.ReplaceAll(arg, mark, unknown)
	}
	return out
}

// operands drops leading options. The letters in short and the words in long
// name those that take a value.
func operands(args []string, short, long string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			break
		}
		takesNext := strings.IndexAny(arg, short) == len(arg)-1
		if name, ok := strings.CutPrefix(arg, "--"); ok {
			takesNext = slices.Contains(strings.Fields(long), name)
		}
		if takesNext && len(args) > 0 {
			args = args[1:]
		}
	}
	return args
}

func isCluster(arg string) bool { return len(arg) > 1 && arg[0] == '-' && arg[1] != '-' }

func hasFlag(args []string, letter byte) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return isCluster(arg) && strings.IndexByte(arg, letter) > 0 })
}

// option returns the value of -x VALUE, -xVALUE, --long VALUE or --long=VALUE.
func option(args []string, letter byte, long string) (string, bool) {
	for i, arg := range args {
		if value, ok := strings.CutPrefix(arg, "--"+long+"="); ok {
			return value, true
		}
		at := strings.IndexByte(arg, letter)
		if short := isCluster(arg) && at > 0; short && at < len(arg)-1 {
			return arg[at+1:], true
		} else if (short || arg == "--"+long) && i+1 < len(args) {
			return args[i+1], true
		}
	}
	return "", false
}

func quoted(argv []string) string {
	var b strings.Builder
	for _, arg := range argv {
		b.WriteString(" '" + strings.ReplaceAll(arg, "'", `'\''`) + "'")
	}
	return b.String()
}
