package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// withCrew gives a command the root's workers. toLaunch is as for crew.
func (a *app) withCrew(toLaunch bool, run func(context.Context, *worker.Crew, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		crew, err := a.crew(false)
		if err != nil {
			return err
		}
		if _, err := crew.Find(args[0]); errors.Is(err, worker.ErrNoWorker) {
			return fmt.Errorf("%w; see `hermitctl worker list`", err)
		}
		if crew, err = a.crew(toLaunch); err != nil {
			return err
		}
		return run(cmd.Context(), crew, args)
	}
}

func workerSend(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "send NAME TEXT", Short: "Give a worker a message", Args: cobra.MinimumNArgs(2),
		Long: "Give a worker a message, starting its CLI again if that has exited. With - as TEXT, read it from stdin.\n`worker wait` waits for the answer.",
		RunE: a.withCrew(true, func(ctx context.Context, crew *worker.Crew, args []string) error {
			text, err := textArg(args[1:])
			if err != nil {
				return err
			}
			if strings.TrimSpace(text) == "" {
				return wrongCall("the message is empty")
			}
			if err := crew.Send(ctx, args[0], text); err != nil {
				return err
			}
			if reason := crew.Held(args[0]); reason != "" {
				fmt.Printf("%s gets that once there is budget. %s\n", worker.Slug(args[0]), reason)
				return nil
			}
			fmt.Printf("Sent to %s.\n", worker.Slug(args[0]))
			return nil
		}),
	}
	cmd.SetFlagErrorFunc(dashAdvice)
	return cmd
}

func workerResume(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "resume NAME", Short: "Have a worker go on after a failure, an exit or a reboot", Args: cobra.ExactArgs(1),
		RunE: a.withCrew(true, func(ctx context.Context, crew *worker.Crew, args []string) error {
			if err := crew.Resume(ctx, args[0]); err != nil {
				return err
			}
			fmt.Printf("%s goes on.\n", worker.Slug(args[0]))
			return nil
		}),
	}
}

func workerLog(a *app) *cobra.Command {
	var last int
	var asJSON bool
	cmd := &cobra.Command{
		Use: "log NAME", Short: "Print a worker's prompts, words and tool calls", Args: cobra.ExactArgs(1),
		RunE: a.withCrew(false, func(ctx context.Context, crew *worker.Crew, args []string) error {
			if last < 1 {
				return wrongCall("--last must be 1 or more")
			}
			entries, err := crew.Log(ctx, args[0], last)
			if err != nil {
				return err
			}
			if asJSON {
				return printJSON(append([]hermit.DialogueEntry{}, entries...))
			}
			const layout = "%-8s  %-7s  %s\n"
			for _, e := range entries {
				clock, kind := e.Time.Local().Format(time.TimeOnly), string(e.Kind)
				for line := range strings.SplitSeq(strings.TrimSpace(withoutControls(e.Text)), "\n") {
					fmt.Printf(layout, clock, kind, line)
					clock, kind = "", ""
				}
			}
			return nil
		}),
	}
	cmd.Flags().IntVarP(&last, "last", "n", 50, "how many steps to print")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func workerWait(a *app) *cobra.Command {
	var timeout time.Duration
	var asJSON bool
	cmd := &cobra.Command{
		Use: "wait NAME", Short: "Wait until a worker is done, blocked or asking, and print its last words", Args: cobra.ExactArgs(1),
		Long: "Wait until a worker is no longer working, and print its state and last words.\nExit 0 if it is done, 124 at --timeout, and otherwise 1.",
		RunE: a.withCrew(false, func(ctx context.Context, crew *worker.Crew, args []string) error {
			if timeout < 0 {
				return wrongCall("--timeout cannot be negative")
			}
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, timeout)
				defer cancel()
			}
			s, err := crew.Wait(ctx, args[0])
			if errors.Is(err, context.DeadlineExceeded) {
				return exitError{code: exitTimedOut, err: fmt.Errorf("%s is still working after %v", s.Slug, timeout)}
			}
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(s)
			} else {
				printRest(s)
			}
			if err == nil && s.State != worker.Done {
				return exitError{code: 1}
			}
			return err
		}),
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long (default never)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the worker as JSON")
	return cmd
}

func printRest(s worker.Status) {
	if s.State == worker.Exited {
		fmt.Printf("%s has exited. To go on: hermitctl worker resume %[1]s\n", s.Slug)
	} else {
		fmt.Printf("%s is %s.\n", s.Slug, s.State)
	}
	for _, text := range []string{s.Reason, s.Said} {
		if text != "" {
			fmt.Printf("\n%s\n", withoutControls(text))
		}
	}
}

// withoutControls keeps a model's words from driving the terminal.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}
