package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/chrome/chromefleet"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/doctor"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/upgrade"
	"github.com/hermitkit/hermitkit/hermit/cluster"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/status"
)

func statusReader(config fleet.Config) status.Reader {
	others := &cluster.Client{Config: config}
	return status.Reader{Config: config, Elsewhere: others.AddTo, Crew: newCrew(newKeeper(config), selfPath(config.Root)), Check: func(ctx context.Context, members []fleet.Member, report *status.Report) {
		report.Problems = append(report.Problems, chromefleet.Collisions(members)...)
		addOldTimers(ctx, members, report)
		client := local.Client{Root: config.Root, Patience: 3 * time.Second}
		if err := client.Frozen(ctx); err != nil {
			report.Problems = append(report.Problems, err.Error())
		} else if old, is := upgrade.CheckFleet(ctx, client, selfPath(config.Root)); is {
			report.Notes = append(report.Notes, old.Detail+": "+old.Mend)
		}
		report.Notes = append(report.Notes, doctor.Untested(ctx, config.Root, hosts.Known(), members)...)
	}}
}

func statusCommands(a *app) []*cobra.Command {
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the agents, problems, workers, runs and scheduled tasks, with or without a running fleet",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			debug.SetGCPercent(400) // a large fleet makes much garbage, and keeps little
			config, err := a.config()
			for reader := statusReader(config); err == nil; {
				var report status.Report
				switch report, err = reader.Read(cmd.Context()); {
				case err != nil:
				case asJSON:
					err = printJSON(report)
				case watch && term.IsTerminal(int(os.Stdout.Fd())):
					_, err = fmt.Print("\x1b[H\x1b[2J", report.Table())
				default:
					_, err = fmt.Print(report.Table())
				}
				if !watch {
					break
				}
				select {
				case <-cmd.Context().Done():
					return nil
				case <-time.After(2 * time.Second):
				}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&watch, "watch", false, "show it again every 2 seconds, until interrupted")
	return []*cobra.Command{cmd}
}
