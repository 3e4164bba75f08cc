package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
)

// tabChild is set in the environment of the process that makes a call.
const tabChild = "HERMIT_CHROME_CALL"

// A tabReply is what that process has for its parent to print.
type tabReply struct {
	Out, Err string
	Code     int
}

// callTab runs body in a child process. Only the connection that saw a dialog
// open can accept it, so a child that meets one stays until it is closed, while
// the command returns. Any other child ends at once.
func (a *app) callTab(cmd *cobra.Command, args []string, limit time.Duration, body func(context.Context, tabCall) error) error {
	if limit <= 0 {
		return wrongCall("--timeout must be more than 0")
	}
	if os.Getenv(tabChild) == "" {
		return a.relayTabCall(cmd.Context())
	}
	var out strings.Builder
	b, err := a.browser(args[0])
	if err == nil {
		asJSON, _ := cmd.Flags().GetBool("json") // not every command has it
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), limit, fmt.Errorf("the page took more than %v: allow more with --timeout", limit))
		defer cancel()
		err = body(ctx, tabCall{Browser: b, args: args[1:], out: &out, asJSON: asJSON})
	}
	reply := tabReply{Out: out.String()}
	if err != nil {
		exit := exitError{code: 1}
		errors.As(err, &exit)
		reply.Err, reply.Code = err.Error()+tabAdvice(err, args[0]), exit.code
	}
	if err := json.NewEncoder(os.Stdout).Encode(reply); err != nil {
		return err
	}
	if dialog, ok := errors.AsType[*chrome.DialogError](err); ok {
		ctx, closed := context.WithCancel(cmd.Context())
		go func() {
			defer closed()
			dialog.Wait()
		}()
		<-ctx.Done()
	}
	return nil
}

func tabAdvice(err error, agent string) string {
	dialog, isDialog := errors.AsType[*chrome.DialogError](err)
	switch {
	case isDialog && dialog.Kind == "prompt":
		return fmt.Sprintf(". Answer it with `hermitctl chrome dialog %s accept TEXT`, or `dismiss`", agent)
	case isDialog:
		return fmt.Sprintf(". Answer it with `hermitctl chrome dialog %s accept`, or `dismiss`", agent)
	case errors.Is(err, chrome.ErrSilent):
		return fmt.Sprintf(". Try `hermitctl chrome dialog %s dismiss`, or close the tab", agent)
	case errors.Is(err, chrome.ErrNotRunning):
		return fmt.Sprintf(". Begin with `hermitctl chrome open %s URL`", agent)
	}
	return ""
}

// relayTabCall runs this command again as a child, and prints its reply.
func (a *app) relayTabCall(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	child := exec.Command(self, os.Args[1:]...)
	// A dialog may wait for the next turn, when the user has been asked about it.
	child.Env, child.Stderr = append(hermit.Detach(nil), tabChild+"=1"), &stderr
	stdout, err := child.StdoutPipe()
	if err != nil {
		return err
	}
	if err := child.Start(); err != nil {
		return err
	}
	spare := context.AfterFunc(ctx, func() { _ = child.Process.Kill() })
	stop := a.stderr.Progress("Waiting for the page")
	var reply tabReply
	err = json.NewDecoder(stdout).Decode(&reply)
	stop()
	spare()
	if err != nil {
		if err = child.Wait(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return errors.Join(fmt.Errorf("the call ended with no answer. %s", bytes.TrimSpace(stderr.Bytes())), err)
	}
	fmt.Print(reply.Out)
	if reply.Code != 0 {
		return exitError{reply.Code, errors.New(reply.Err)}
	}
	return nil
}
