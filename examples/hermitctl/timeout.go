package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit"
)

// The exit codes of GNU timeout, which leave 1 and 2 to the command.
const (
	exitTimedOut     = 124
	exitTimeoutUsage = 125
	exitCannotRun    = 126
	exitNotFound     = 127
	exitSignalBase   = 128
)

func timeoutCommands() []*cobra.Command {
	var grace time.Duration
	wrong := func(_ *cobra.Command, err error) error { return exitError{exitTimeoutUsage, err} }
	cmd := &cobra.Command{
		Use:   "timeout [--grace 2s] SECONDS CMD [ARG...]",
		Short: "Run a command, and end it with all that it started if it takes too long",
		Long: "Run a command, and end it with all that it started if it takes too long.\n\n" +
			"The exit code is 124 after a timeout, 125 for a wrong call, 126 or 127 if CMD\n" +
			"cannot be run or found, and otherwise the command's.",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 && args[1] == "--" {
				args = append(args[:1], args[2:]...)
			}
			if len(args) < 2 {
				return wrong(cmd, errors.New("give a time and a command, as in: timeout 60 make test"))
			}
			limit, err := time.ParseDuration(args[0])
			if err != nil {
				limit, err = time.ParseDuration(args[0] + "s")
			}
			if err != nil || limit <= 0 {
				return wrong(cmd, fmt.Errorf("%q is not a time above zero: write one like 60, 0.5 or 20m", args[0]))
			}
			if grace == 0 {
				grace = -1
			}
			return runWithTimeout(&hermit.Group{Grace: grace}, limit, args[1:])
		},
	}
	cmd.Flags().DurationVar(&grace, "grace", 2*time.Second, "the time between SIGTERM and SIGKILL, 8s at most")
	cmd.Flags().SetInterspersed(false) // what follows SECONDS is the command's
	cmd.SetFlagErrorFunc(wrong)
	return []*cobra.Command{cmd}
}

func runWithTimeout(group *hermit.Group, limit time.Duration, argv []string) error {
	// The command is in a session of its own, where the terminal's signals do not reach.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // under nohup, it stays ignored
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)

	child := exec.Command(argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := group.Start(child); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitError{exitNotFound, err}
	} else if err != nil {
		return exitError{exitCannotRun, err}
	}
	waited := make(chan error, 1)
	go func() { waited <- child.Wait() }()

	select {
	case <-time.After(limit):
		return exitError{exitTimedOut, errors.Join(fmt.Errorf("%s ran out of time after %v", argv[0], limit), group.Kill())}
	case group.Signal = <-signals:
		return exitError{exitSignalBase + int(group.Signal.(syscall.Signal)), group.Kill()}
	case err := <-waited:
		var exit *exec.ExitError
		if !errors.As(err, &exit) {
			return err
		}
		if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
			return exitError{code: exitSignalBase + int(status.Signal())}
		}
		return exitError{code: exit.ExitCode()}
	}
}
