package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hibernate"
)

func (a *app) sleepCommands() []*cobra.Command {
	return []*cobra.Command{
		a.transitionCommand("hibernate", "End an idle agent's processes until its next message"),
		a.transitionCommand("wake", "Bring a hibernated agent back on its conversation"),
		a.startCommand(), a.stopCommand(), a.attachCommand(),
	}
}

func (a *app) transitionCommand(op, short string) *cobra.Command {
	cmd := &cobra.Command{Use: op + " NAME", Short: short, Args: cobra.ExactArgs(1)}
	return withDryRun(cmd, func(ctx context.Context, name string, dry bool) (string, error) {
		return a.transition(ctx, op, name, dry)
	})
}

// withDryRun completes a command that acts on one agent and says what came of it.
func withDryRun(cmd *cobra.Command, act func(ctx context.Context, name string, dry bool) (string, error)) *cobra.Command {
	cmd.Flags().Bool("dry-run", false, "say what would happen (default $DRY_RUN)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dry, err := isDryRun(cmd)
		if err != nil {
			return err
		}
		text, err := act(cmd.Context(), args[0], dry)
		if err == nil {
			fmt.Println(text)
		}
		return err
	}
	return cmd
}

// transition hibernates or wakes an agent: through the fleet if that has it.
func (a *app) transition(ctx context.Context, op, name string, dry bool) (string, error) {
	p, err := a.asPane(name)
	if err != nil {
		return "", err
	}
	agent, inPane := p.Member.Agent, p.InPane(ctx)
	if !inPane || p.Member.Mode == fleet.Pane {
		text, err := local.Client{Root: agent.Root}.Call(ctx, op, name, strconv.FormatBool(dry))
		if !errors.Is(err, local.ErrNoFleet) {
			return text, err
		}
	}
	m := a.machine(p)
	if m.DryRun = dry; !inPane {
		m.Body = nil
	}
	switch {
	case op == "hibernate" && !inPane && hibernate.Borrowed(agent):
		return describeTransition(op, agent, false, dry, fmt.Errorf("%w: it is attached to a terminal", hibernate.ErrBusy))
	case dry:
	case !inPane:
		err = hermit.Sweep(agent.Root.Groups()) // what a fleet that crashed has left
	case op == "wake":
		err = readyRoot(agent.Root)
	}
	if err != nil {
		return "", err
	}
	do := m.Hibernate
	if op == "wake" {
		do = m.Wake
	}
	changed, err := do(ctx)
	if op == "wake" && !inPane && err == nil {
		if changed && dry {
			return "Would wake " + name + ", and leave it down until `hermitctl up`.", nil
		}
		return name + " is down, with its conversation kept, until `hermitctl up`.", nil
	}
	return describeTransition(op, agent, changed, dry, err)
}

func describeTransition(op string, agent hermit.Agent, changed, dry bool, err error) (string, error) {
	name, conversation := agent.Name, "a new conversation"
	if s, _ := agent.State(); s.Session != "" {
		conversation = "conversation " + s.Session
	}
	switch {
	case err != nil && changed:
		return "", fmt.Errorf("%s is hibernated, but: %w", name, err)
	case errors.Is(err, hibernate.ErrBusy):
		return "", fmt.Errorf("%s stays awake, since %w. Try again later", name, err)
	case err != nil:
		return "", fmt.Errorf("cannot %s %s: %w", op, name, err)
	case op == "hibernate" && !changed:
		return name + " is already hibernated.", nil
	case op == "hibernate" && dry:
		return "Would hibernate " + name + ", to wake on " + conversation + ".", nil
	case op == "hibernate":
		return name + " is hibernated. A message wakes it on " + conversation + ".", nil
	case !changed:
		return name + " is already awake.", nil
	case dry:
		return "Would wake " + name + " on " + conversation + ".", nil
	}
	return name + " is awake on " + conversation + ".", nil
}

// isDryRun reads --dry-run, if the command has it and it is given, else DRY_RUN.
func isDryRun(cmd *cobra.Command) (bool, error) {
	if cmd.Flags().Changed("dry-run") {
		return cmd.Flags().GetBool("dry-run")
	}
	return dryRunVariable(false)
}

// dryRunVariable reads DRY_RUN, which if empty gives otherwise.
func dryRunVariable(otherwise bool) (bool, error) {
	text := strings.TrimSpace(os.Getenv("DRY_RUN"))
	dry, err := strconv.ParseBool(cmp.Or(text, strconv.FormatBool(otherwise)))
	if err != nil {
		return false, fmt.Errorf("DRY_RUN is %q: use 1 or 0", text)
	}
	return dry, nil
}

// readyRoot does for a command that runs a CLI what `up` does at its start.
func readyRoot(root hermit.Root) error {
	if err := errors.Join(checkPrograms(), root.Init()); err != nil {
		return err
	}
	if _, err := os.Stat(selfPath(root)); err == nil {
		return nil // it may be that of a running fleet
	}
	return keepSelf(root)
}
