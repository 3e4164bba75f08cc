package main

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/claudepane"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/status"
)

func (a *app) statusReader(config fleet.Config) status.Reader {
	hosts, correct := a.hosts(config.Root), claudepane.Corrector(a.claude(config.Root))
	r := status.Reader{
		Config: config, Archives: map[string]hermit.Archive{},
		Correct: func(m fleet.Member, state *hermit.State) string {
			if m.Host != "" && hosts[m.Host] == nil {
				return fmt.Sprintf("%s: unknown host %q: use claude or codex", config.Path(m.Agent.Name), m.Host)
			}
			return correct(m, state)
		},
		Check: func(ctx context.Context, members []fleet.Member, report *status.Report) {
			report.Problems = append(report.Problems, a.chromeProblems(members)...)
			addOldTimers(ctx, members, report)
		},
	}
	for name, host := range hosts {
		r.Archives[name] = host
	}
	return r
}

func (a *app) statusCommands() []*cobra.Command {
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the agents, problems and scheduled tasks, with or without a running fleet",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			debug.SetGCPercent(400) // a large fleet makes much garbage, and keeps little
			config, err := a.config()
			for reader := a.statusReader(config); err == nil; {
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

// statusPart answers /fleet, and sends the digest to the master's chat.
func (a *app) statusPart(f *fleet.Fleet) (func(context.Context) error, error) {
	settings := struct {
		Digest bool `toml:"digest"`
	}{Digest: true}
	if err := fleet.Section(f.Path(""), "status", &settings); err != nil {
		return nil, err
	}
	reader := a.statusReader(f.Config)
	f.Commands = append(f.Commands, bridge.Command{
		Name: "fleet", Help: "Show all agents, problems and tasks",
		Run: func(ctx context.Context, _ *bridge.Bridge, _ hermit.Message, _ string) (string, error) {
			report, err := reader.Read(ctx)
			return report.Digest(), err
		},
	})
	if !settings.Digest {
		return nil, nil
	}
	return status.Reporter{Reader: reader, Log: f.Log, Send: func(digest string) error {
		if _, known := f.Home(f.Master()); !known {
			return nil // it would be stale before anyone read it
		}
		return f.Notify(f.Master(), hermit.Reply{Text: digest})
	}}.Run, nil
}
