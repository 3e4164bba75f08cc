// Hermitctl runs a fleet of Claude Code and Codex agents, and is the reference
// for joining hermitkit's packages. See docs/commands.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
)

func main() { os.Exit(run()) }

func run() int {
	if ranHook(os.Args[1:]) {
		return 0
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	a := &app{}
	root := a.commands()
	began := false
	a.watch(root, &began)

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit := exitError{code: 1, err: err}
	if !errors.As(err, &exit) && !began {
		exit.code = 2 // cobra refused the call
	}
	if exit.err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", cmd.CommandPath(), withMachine(ctx, a, cmd.Flags().Args(), err))
	}
	if exit.code == 2 && exit.err != nil {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
	}
	return exit.code
}

func (a *app) commands() *cobra.Command {
	root := &cobra.Command{
		Use:           "hermitctl",
		Short:         "Run a fleet of coding agents, and talk to them over Telegram",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().StringVar(&a.rootFlag, "root", "", "the fleet's folder (default $HERMIT_ROOT, else $AGENTS_ROOT, else ~/hermits)")
	root.AddCommand(slices.Concat(
		fleetCommands(a), provisionCommands(a), sleepCommands(a), reapCommands(a), chromeCommands(a),
		statusCommands(a), cronCommands(a), serviceCommands(a), adoptCommands(a), doctorCommands(a),
		hookCommands(a), workerCommands(a), roleCommands(a), taskCommands(a), timeoutCommands(),
		sessionsCommands(a),
	)...)
	root.AddCommand(backupCommand(a), restoreCommand(a))
	root.AddCommand(webCommand(a))
	root.AddCommand(leaveCommands(a)...)
	root.AddCommand(budgetCommand(a))
	root.AddCommand(logCommand(a), usageCommand(a))
	root.AddCommand(clusterCommand(a))
	return root
}

// watch notes when a command's own code begins, puts the caller's role before it,
// and makes a group of commands called without one of them a wrong call.
func (a *app) watch(cmd *cobra.Command, began *bool) {
	if body := cmd.RunE; body != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*began = true
			if err := a.authorize(cmd, args); err != nil {
				return err
			}
			if done, err := a.delegate(cmd, args); done || err != nil {
				return err
			}
			return body(cmd, args)
		}
	} else if cmd.HasParent() {
		cmd.RunE = func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return wrongCall("unknown command %q", args[0])
			}
			return wrongCall("a subcommand is missing")
		}
	}
	for _, sub := range cmd.Commands() {
		a.watch(sub, began)
	}
}

// An exitError ends the program with code, and prints err if there is one.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return "exit status " + strconv.Itoa(e.code)
	}
	return e.err.Error()
}

func (e exitError) Unwrap() error { return e.err }

func wrongCall(format string, args ...any) error {
	return exitError{code: 2, err: fmt.Errorf(format, args...)}
}
