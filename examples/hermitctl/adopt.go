package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/adopt"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/timers"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/status"
)

func adoptCommands(a *app) []*cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:   "adopt",
		Short: "Take over a root that create-hermit-agent made",
		Long:  "Take over a root that create-hermit-agent made: copy its tokens, allow-lists, threads and schedules,\nand turn off its timers and bridges. It can be repeated, previewed and undone.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			ad := adopt.Adoption{Config: config, Say: func(agent, text string) { fmt.Printf("%s: %s\n", agent, text) }}
			if ad.DryRun, err = isDryRun(cmd); err != nil {
				return err
			}
			do, nothing, done := ad.Run, "adopt", "Adopted. Check it with `hermitctl doctor`, then run `hermitctl up` or `hermitctl service install`."
			if undo {
				do, nothing, done = ad.Undo, "undo", "Undone: create-hermit-agent has its agents again."
			}
			switch agents, err := do(cmd.Context()); {
			case err != nil:
				return err
			case agents == 0:
				fmt.Printf("There is nothing to %s in %s.\n", nothing, config.Root)
			case ad.DryRun:
				fmt.Println("That was a dry run: nothing has changed.")
			default:
				fmt.Println(done)
			}
			return nil
		},
	}
	cmd.Flags().Bool("dry-run", false, "say what would be done, and change nothing")
	cmd.Flags().BoolVar(&undo, "undo", false, "give the agents back, with the conversations that they have now")
	return []*cobra.Command{cmd}
}

// addOldTimers lists create-hermit-agent's jobs among a report's tasks.
func addOldTimers(ctx context.Context, members []fleet.Member, report *status.Report) {
	agents := make([]hermit.Agent, len(members))
	for i, m := range members {
		agents[i] = m.Agent
	}
	jobs, err := timers.Find(agents)
	if err != nil {
		report.Problems = append(report.Problems, err.Error())
	}
	report.Tasks = timers.Merge(ctx, report.Tasks, jobs)
}
