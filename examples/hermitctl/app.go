package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// app holds what every command shares.
type app struct {
	rootFlag string
	stderr   console.Stderr
	// caller is the restricted session that runs the command, if one does.
	caller *caller
	// given is the origin of a command that the fleet runs for a controller.
	given *hermit.Origin
}

// root finds the fleet's root, without making it.
func (a *app) root() (hermit.Root, error) {
	dir := cmp.Or(a.rootFlag, os.Getenv("HERMIT_ROOT"), os.Getenv("AGENTS_ROOT"))
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("%w: name the fleet's folder with --root", err)
		}
		dir = filepath.Join(home, "hermits")
	}
	dir, err := filepath.Abs(dir)
	return hermit.Root(dir), err
}

func (a *app) config() (fleet.Config, error) {
	root, err := a.root()
	if err != nil {
		return fleet.Config{}, err
	}
	table := hosts.New(selfPath(root))
	return fleet.Config{
		Root:        root,
		Program:     "hermitctl",
		CLIs:        table.CLIs(),
		Sections:    fleet.Sections(upOptions{}.parts()...),
		Vet:         map[string]func(fleet.Config, fleet.Member) error{budget.Section: budget.Vet},
		DefaultHost: table.Installed(),
		BareRole:    hermit.FullAccess, // as create-hermit-agent ran them

		DefaultFollowUp: fleet.Steer,
		DefaultStream:   true,
	}, nil
}

// member reads the settings of the agent that a command names.
func (a *app) member(name string) (fleet.Member, error) {
	config, err := a.config()
	if err != nil {
		return fleet.Member{}, err
	}
	return config.Member(name)
}

// whileFleetResponds ends a command that may wait for a lock of the fleet's, if
// the fleet is frozen.
func (a *app) whileFleetResponds(cmd *cobra.Command) *cobra.Command {
	body := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		root, err := a.root()
		if err != nil {
			return err
		}
		ctx, stop := local.Client{Root: root}.Watch(cmd.Context())
		defer stop()
		cmd.SetContext(ctx)
		err = body(cmd, args)
		if cause := context.Cause(ctx); err != nil && errors.Is(cause, local.ErrNotResponding) {
			return cause
		}
		return err
	}
	return cmd
}

func (a *app) log() *slog.Logger { return slog.New(slog.NewTextHandler(&a.stderr, nil)) }

func printJSON[T any](v T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(v)
}
