package coord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// CheckVar names a variable that is set for a check or a setup command. Those run
// what a model wrote, so a program should not take them for the user.
const CheckVar = "HERMIT_CHECK"

// A Check is a command whose exit status is evidence.
type Check struct {
	// Run is given to sh at the top of the checkout.
	Run string `json:"run" toml:"run"`
	// Exit is the expected status.
	Exit int `json:"exit" toml:"exit,omitzero"`
	// Proves is the criterion that a pass shows to be met. The default is the
	// command itself.
	Proves string `json:"proves,omitempty" toml:"proves,omitempty"`
}

func (c Check) criterion() string { return cmp.Or(c.Proves, c.Run) }

// A CheckResult is what became of a Check.
type CheckResult struct {
	Check
	// Actual is the exit status, or -1 if the command did not run to its end.
	Actual int `json:"actual"`
	// Sentinel is the receipt's, as the shell printed it after the command. It
	// is empty if that shell did not get so far.
	Sentinel string    `json:"sentinel"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	// Output is the end of what the command printed.
	Output string `json:"output"`
	// Error says why there is no exit status.
	Error string `json:"error,omitempty"`
}

// fault says why the result is no pass for the given sentinel, or is "".
func (c CheckResult) fault(sentinel string) string {
	switch {
	case c.Error != "":
		return fmt.Sprintf("`%s` %s", c.Run, c.Error)
	case c.Sentinel == "" || c.Sentinel != sentinel:
		return fmt.Sprintf("`%s` has no result from this run", c.Run)
	case c.Actual != c.Exit:
		return fmt.Sprintf("`%s` exited %d, not %d", c.Run, c.Actual, c.Exit)
	}
	return ""
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 4 << 10
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}

// run leaves no process behind. Its error is ctx's, or that of a process that would not end.
func (c Check) run(ctx context.Context, group *hermit.Group, dir, sentinel string, limit time.Duration) (CheckResult, error) {
	limit = cmp.Or(limit, 10*time.Minute)
	timed, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var out tail
	cmd := exec.Command("sh", "-c", `sh -c -- "$1"; printf '\n%s=%d\n' "$2" "$?"`, "check", c.Run, sentinel)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &out
	cmd.Env = internal.WithoutGitPlaces(hermit.ChildEnv(nil, CheckVar+"=1"))
	res := CheckResult{Check: c, Actual: -1, Started: time.Now()}
	err := group.Run(timed, cmd)
	res.Seconds = time.Since(res.Started).Round(time.Millisecond).Seconds()
	left := group.Kill()

	res.Output = string(out)
	mark := "\n" + sentinel + "="
	if at := strings.LastIndex(res.Output, mark); at >= 0 && (err == nil || errors.Is(err, exec.ErrWaitDelay)) {
		status, _, _ := strings.Cut(res.Output[at+len(mark):], "\n")
		if n, err := strconv.Atoi(status); err == nil {
			res.Actual, res.Sentinel, res.Output = n, sentinel, res.Output[:at]
		}
	} else if errors.Is(err, context.DeadlineExceeded) {
		res.Error = "did not end within " + limit.String()
	} else if err != nil {
		res.Error = "did not run to its end: " + err.Error()
	}
	res.Output = strings.ToValidUTF8(res.Output, "\uFFFD")
	return res, errors.Join(context.Cause(ctx), left)
}
