package hermit

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// ChildEnv returns base (the process's environment if nil) and then extra,
// for a process that an agent controls. It drops from base what holds a bot
// token or a cluster's password, and the variables by which a CLI knows that it
// runs inside another.
func ChildEnv(base []string, extra ...string) []string {
	if base == nil {
		base = os.Environ()
	}
	token := regexp.MustCompile(`(^|[^0-9A-Za-z]|bot)[0-9]{5,}:[A-Za-z0-9_-]{30,}`)
	kept := slices.DeleteFunc(slices.Clone(base), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		switch name {
		case "TELEGRAM_BOT_TOKEN", "HERMIT_NATS_PASSWORD", callerVar, WorkspaceVar,
			"CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_ENTRYPOINT",
			"CLAUDE_CODE_CHILD_SESSION", "CLAUDE_CODE_SSE_PORT",
			"CODEX_THREAD_ID", "CODEX_VERSION", "CODEX_CI", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED":
			return true
		}
		return strings.Contains(value, ":") && token.MatchString(value)
	})
	return append(kept, extra...)
}

// Getenv returns the value that a program started with env would see for name.
// A nil env is the process's, as in each Env field that is a whole environment.
func Getenv(env []string, name string) string {
	if env == nil {
		return os.Getenv(name)
	}
	return lookup(env, name)
}

// lookup returns the last value of a variable, which is the one that counts.
func lookup(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if n, value, _ := strings.Cut(pair, "="); n == name {
			return value
		}
	}
	return ""
}

// CheckVariable returns an error if a person's settings may not give an agent
// that variable. It never repeats the value.
func CheckVariable(name, value string) error {
	switch upper := strings.ToUpper(name); {
	case name == "" || strings.ContainsAny(name, "= \t\r\n\x00"): // which may be a whole NAME=value
		return errors.New("a variable's name cannot be empty, or have a space or = in it")
	case slices.Contains([]string{"HERMIT_ROOT", "HERMIT_AGENT", callerVar, markerVar}, upper):
		return fmt.Errorf("%s is set by the fleet: take it out", name)
	case strings.Contains(value, "\x00"):
		return fmt.Errorf("the value of %s has a NUL byte", name)
	}
	return nil
}
