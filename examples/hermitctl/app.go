package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// app holds what every command shares.
type app struct {
	rootFlag string
	stderr   console.Stderr
}

// config finds the fleet's root, without making it.
func (a *app) config() (fleet.Config, error) {
	dir := cmp.Or(a.rootFlag, os.Getenv("HERMIT_ROOT"), os.Getenv("AGENTS_ROOT"))
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return fleet.Config{}, fmt.Errorf("%w: name the fleet's folder with --root", err)
		}
		dir = filepath.Join(home, "hermits")
	}
	dir, err := filepath.Abs(dir)
	root := hermit.Root(dir)
	table := hosts.New(selfPath(root))
	return fleet.Config{
		Root:        root,
		Program:     "hermitctl",
		CLIs:        table.CLIs(),
		Sections:    fleet.Sections(upOptions{}.parts()...),
		DefaultHost: table.Installed(),
		BareRole:    hermit.FullAccess, // as create-hermit-agent ran them

		DefaultFollowUp: fleet.Steer,
		DefaultStream:   true,
	}, err
}

// member reads the settings of the agent that a command names.
func (a *app) member(name string) (fleet.Member, error) {
	config, err := a.config()
	if err != nil {
		return fleet.Member{}, err
	}
	return config.Member(name)
}

func (a *app) log() *slog.Logger { return slog.New(slog.NewTextHandler(&a.stderr, nil)) }

func printJSON[T any](v T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	return out.Encode(v)
}
