package shell

import (
	"slices"
	"strings"
)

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
