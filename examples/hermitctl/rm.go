package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/workspace"
	"github.com/hermitkit/hermitkit/hibernate"
	"github.com/hermitkit/hermitkit/reaper"
)

func rmCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "rm NAME",
		Short: "Stop an agent, and move its workspace, settings and state to the recycle bin",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			return a.removeAgent(cmd.Context(), config, args[0])
		},
	}
}

func (a *app) removeAgent(ctx context.Context, config fleet.Config, name string) error {
	// What can refuse comes first, so that an agent that stays is not stopped.
	var bin reaper.Bin
	if err := workspace.CheckRemove(config, name); err != nil {
		return err
	}
	if err := bin.Check(string(config.Root)); err != nil {
		return err
	}
	if os.Getenv("HERMIT_AGENT") == name && os.Getenv("HERMIT_ROOT") == string(config.Root) {
		return fmt.Errorf("stopping %s would end this command too: run it from outside that agent", name)
	}
	if hibernate.Borrowed(hermit.Agent{Root: config.Root, Name: name}) {
		return fmt.Errorf("%s is attached to a terminal, or is being started: close that first", name)
	}
	before, _ := config.Settings()

	stop := a.stderr.Progress("Removing " + name)
	defer stop()
	if err := a.control(config).Dismiss(ctx, name); err != nil {
		return fmt.Errorf("stop %s: %w", name, err)
	}
	if err := workspace.Remove(config, name, bin.Put); err != nil {
		return err
	}
	stop()
	_ = reload(ctx, config.Root)
	fmt.Printf("Moved %s to the recycle bin.\n", name)
	if after, _ := config.Settings(); after.Master != before.Master {
		fmt.Printf("%s is the master now.\n", after.Master)
	}
	return nil
}
