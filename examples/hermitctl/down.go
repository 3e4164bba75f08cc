package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/upgrade"
	"github.com/hermitkit/hermitkit/hermit/cluster"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

func leaveCommands(a *app) []*cobra.Command {
	return []*cobra.Command{
		leaveCommand(a, upgrade.Down, "Stop the fleet, once its running turns have ended"),
		leaveCommand(a, upgrade.Restart, "Restart the fleet as this hermitctl, once its running turns have ended"),
	}
}

func leaveCommand(a *app, goal upgrade.Goal, short string) *cobra.Command {
	var now bool
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   string(goal),
		Short: short,
		Long:  short + ".\nMessages that come meanwhile are kept. Ctrl-C during the wait lets the fleet run on.",
		Args:  cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&now, "now", false, "cut running turns short")
	cmd.Flags().DurationVar(&limit, "timeout", 10*time.Minute, "cut them short after this long")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case limit < 0:
			return wrongCall("--timeout must not be negative")
		case now && cmd.Flags().Changed("timeout"):
			return wrongCall("give --now or --timeout, not both")
		case now:
			limit = 0
		}
		config, err := a.config()
		if err != nil {
			return err
		}
		request := upgrade.Request{Client: local.Client{Root: config.Root}, Goal: goal, Limit: limit}
		hint := fmt.Sprintf(" The limit is %v; Ctrl-C lets the fleet run on, and --now does not wait.", limit)
		request.OnWait = func(agents []string) {
			fmt.Fprintf(&a.stderr, "Waiting for the turns of: %s.%s\n", strings.Join(agents, ", "), hint)
			hint = ""
		}
		if goal == upgrade.Restart {
			request.Prepare = func() error { return prepareRestart(config) }
		}
		text, err := request.Do(cmd.Context())
		switch {
		case errors.Is(err, local.ErrNoFleet) && goal == upgrade.Down:
			text = fmt.Sprintf("No fleet is running in %s.", config.Root)
		case errors.Is(err, local.ErrNoFleet):
			return fmt.Errorf("%w: start it with `hermitctl up` or `hermitctl service install`", err)
		case err != nil:
			return err
		}
		fmt.Println(text)
		return nil
	}
	return cmd
}

// prepareRestart refuses what a running fleet survives on its last good settings,
// and a new one would not.
func prepareRestart(config fleet.Config) error {
	if err := checkStart(config); err != nil {
		return fmt.Errorf("the fleet runs on, since it would not start again: %w", err)
	}
	return keepSelf(config.Root)
}

func checkStart(config fleet.Config) error {
	_, errSettings := config.Settings()
	_, errCluster := cluster.ReadSettings(config)
	return cmp.Or(errSettings, fleet.CheckSettings(config, upOptions{}.parts()...), errCluster)
}
