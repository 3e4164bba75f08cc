// Package gitcmd runs git in a repository that an agent is also using. It takes
// no lock that the agent's own git would miss, and runs no file monitor that the
// agent may have named.
package gitcmd

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// strayPatience is how long something that git started, as a hook may, can hold
// the output open after git has ended.
const strayPatience = 5 * time.Second

// A Runner says how to run git.
type Runner struct {
	// Dir is the working directory. The default is the process's.
	Dir string
	// Env is the whole environment, or if nil the process's.
	Env []string
	// Config holds settings as key=value, which outrank the repository's.
	Config []string
	// Stdin is what git reads.
	Stdin string

	// limit, unless 0, is the most that git may print.
	limit int
}

// An output collects what git prints, and ends git by failing past its limit.
type output struct {
	text  strings.Builder
	limit int
	full  bool
}

func (o *output) Write(data []byte) (int, error) {
	if o.limit > 0 && o.text.Len()+len(data) > o.limit {
		o.full = true
		return 0, internal.ErrTooLarge
	}
	return o.text.Write(data)
}

// Run returns what git printed, without the last newline. If git fails, the error
// has its complaint.
func (r Runner) Run(ctx context.Context, args ...string) (string, error) {
	options := []string{"--no-optional-locks", "-c", "core.fsmonitor=false"}
	for _, setting := range r.Config {
		options = append(options, "-c", setting)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir = r.Dir
	cmd.Env = r.Env
	cmd.Stderr = &stderr
	cmd.WaitDelay = strayPatience
	if r.Stdin != "" {
		cmd.Stdin = strings.NewReader(r.Stdin)
	}
	out := output{limit: r.limit}
	cmd.Stdout = &out
	err := cmd.Run()
	if out.full {
		err = internal.ErrTooLarge
	}
	if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		subcommand := strings.Join(args[:min(1, len(args))], "")
		return "", fmt.Errorf("git %s in %s: %w: %s", subcommand, r.Dir, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSuffix(out.text.String(), "\n"), nil
}
