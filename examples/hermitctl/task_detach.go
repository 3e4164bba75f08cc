package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
)

// detachedVar marks the process that drives a run for --detach.
const detachedVar = "HERMIT_DETACHED_RUN"

// takeDetachedMark reports whether this is that process. Its workers get no mark.
func takeDetachedMark() bool {
	return os.Getenv(detachedVar) != "" && os.Unsetenv(detachedVar) == nil
}

// detachRun runs this command again, in the caller's role and outside its session,
// and returns once that has the run on disk.
func (a *app) detachRun(ctx context.Context, args []string, asJSON bool) error {
	root, err := a.root()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	origin, err := json.Marshal(a.origin(ctx, root))
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	child := exec.Command(self, os.Args[1:]...)
	child.Env = append(hermit.Detach(nil), detachedVar+"=1", "HERMIT_ROOT="+string(root), originVar+"="+string(origin))
	child.Stderr = &stderr
	if slices.Contains(args, "-") {
		child.Stdin = os.Stdin
	}
	stdout, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	var group hermit.Group
	if err := group.Start(child); err != nil {
		return err
	}
	spare := context.AfterFunc(ctx, func() { _ = child.Process.Kill() })
	var run coord.Run
	err = json.NewDecoder(stdout).Decode(&run)
	spare()
	switch {
	case err != nil:
		err = errors.Join(child.Wait(), context.Cause(ctx))
		if code := child.ProcessState.ExitCode(); code > 0 {
			fmt.Fprint(os.Stderr, stderr.String())
			return exitError{code: code}
		}
		return errors.Join(errors.New("the run did not start"), err)
	case asJSON:
		return printJSON(&run)
	case run.Ended():
		fmt.Printf("Run %s is %s.\n", run.ID, run.State)
	default:
		fmt.Printf("Run %s is under way. A running fleet tells the chat how it ends, and so does `hermitctl task status %[1]s`.\n", run.ID)
	}
	return nil
}

// reportStart is the other end of detachRun, which then reads no more.
func reportStart(run *coord.Run) {
	// Ignoring the signal would pass on to the workers and checks.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	_ = printJSON(run) // the run goes on even if no one waits
}
