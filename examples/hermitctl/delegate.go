package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/dispatch"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// A controller may be in a sandbox that cannot write the root or see other
// processes. So its worker and task commands are run by the fleet: as this
// program again, outside the sandbox and still in the controller's role.
const (
	delegateOp = "delegate"
	// originVar gives that program the origin, and tells it not to delegate again.
	originVar = "HERMIT_DELEGATED"
)

// A delegated is the outcome of such a command.
type delegated struct {
	Stdout string `json:"stdout"`
	Stderr string `json:"stderr"`
	Code   int    `json:"code"`
}

func isDelegable(row string) bool {
	return strings.HasPrefix(row, "worker ") || strings.HasPrefix(row, "task ")
}

// delegate has the fleet run a controller's command. It returns false for any
// other, and if no fleet is running.
func (a *app) delegate(cmd *cobra.Command, args []string) (done bool, err error) {
	if !isDelegable(rowName(cmd)) {
		return false, nil
	}
	root, err := a.root()
	if err != nil {
		return false, err
	}
	if given := os.Getenv(originVar); given != "" {
		if string(root) != os.Getenv("HERMIT_ROOT") {
			return false, errors.New("the fleet runs commands only in its own root")
		}
		a.given = new(hermit.Origin)
		return false, errors.Join(json.Unmarshal([]byte(given), a.given), os.Unsetenv(originVar))
	}
	if self := root.Self(); self == nil || self.Role != hermit.Controller {
		return false, nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return false, err
	}
	client := local.Client{Root: root}
	if _, err := client.Call(cmd.Context(), delegateOp, ""); errors.Is(err, local.ErrNoFleet) { // before stdin is spent
		return false, nil
	}
	var stdin []byte
	if slices.Contains(args, "-") || slices.Contains(args, "@-") {
		if stdin, err = io.ReadAll(io.LimitReader(os.Stdin, hermit.MaxText+1)); err != nil {
			return true, err
		}
	}
	answer, err := client.Call(cmd.Context(), delegateOp, "", append([]string{dir, string(stdin)}, os.Args[1:]...)...)
	if err != nil {
		return true, err
	}
	var out delegated
	if err := json.Unmarshal([]byte(answer), &out); err != nil {
		return true, err
	}
	fmt.Print(out.Stdout)
	fmt.Fprint(os.Stderr, out.Stderr)
	if out.Code != 0 {
		return true, exitError{code: out.Code}
	}
	return true, nil
}

// origin says who is to hear of the work that this command starts.
func (a *app) origin(ctx context.Context, root hermit.Root) *hermit.Origin {
	if a.given != nil {
		return a.given
	}
	origin := dispatch.Origin(ctx, root)
	return &origin
}

// delegation is the fleet's end of delegate.
func delegation(ctx context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	var running sync.RWMutex // read-locked by each command
	w.Background = append(w.Background, func(ctx context.Context) error {
		<-ctx.Done()
		running.Lock()
		defer running.Unlock()
		return nil
	})
	w.ControllerOps = append(w.ControllerOps, delegateOp)
	w.Ops[delegateOp] = func(call context.Context, c local.Call) (string, error) {
		if len(c.Args) < 3 {
			return "", nil
		}
		dir, stdin, argv := c.Args[0], c.Args[1], c.Args[2:]
		found, _, err := new(app).commands().Find(argv)
		if err != nil || !isDelegable(rowName(found)) || c.Caller == nil || c.Caller.Role != hermit.Controller {
			return "", errors.New("the fleet runs only a controller's worker and task commands")
		}
		lasts := call
		if row := rowName(found); row == "task run" || row == "task resume" {
			lasts = ctx // a run takes longer than a model's shell will wait
		}
		cmd := exec.Command(selfPath(f.Root), argv...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
		spec := hermit.Spec{Role: hermit.Controller, Env: f.Env}
		if b, err := f.Bridge(c.Caller.Agent); err == nil {
			spec.Agent, spec.Env = &b.Agent, b.Env // with its login
		}
		running.RLock()
		defer running.RUnlock()
		return runAs(lasts, f.Root, spec, f.Origin(c), cmd)
	}
	return nil
}

// runAs runs cmd with the role and the environment of spec's session.
func runAs(ctx context.Context, root hermit.Root, spec hermit.Spec, origin hermit.Origin, cmd *exec.Cmd) (string, error) {
	given, err := json.Marshal(origin)
	if err != nil {
		return "", err
	}
	spec.Env = append(slices.Clone(spec.Env), "HERMIT_ROOT="+string(root), originVar+"="+string(given))
	var stdout, stderr bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = spec.Environ(nil), &stdout, &stderr
	// No agent owns the group, or the end of its session would end the work.
	group := &hermit.Group{Tethered: true, Grace: 8 * time.Second}
	err = group.Run(ctx, cmd)
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = nil
	}
	if err := cmp.Or(err, group.Kill()); err != nil {
		return "", err
	}
	out := delegated{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
	if out.Code < 0 { // a signal
		out.Code = 1
	}
	answer, err := json.Marshal(out)
	return string(answer), err
}
