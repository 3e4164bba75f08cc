package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/chrome/chromefleet"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hibernate"
)

func sleepCommands(a *app) []*cobra.Command {
	sleep := &cobra.Command{Use: "hibernate NAME", Short: "End an idle agent's processes until its next message"}
	wake := &cobra.Command{Use: "wake NAME", Short: "Bring a hibernated agent back on its conversation"}
	stop := &cobra.Command{Use: "stop NAME", Short: "End an agent that runs in tmux, and keep its conversation"}
	start := &cobra.Command{
		Use:   "start NAME",
		Short: "Run a Claude agent in tmux, on its conversation",
		Long:  "Run a Claude agent in the tmux session claude-NAME, where Claude's Telegram plugin holds its bot.\nA bridged agent leaves the fleet until `hermitctl stop`.",
	}
	fresh := start.Flags().Bool("fresh", false, "begin a new conversation")
	return []*cobra.Command{
		a.withControl(sleep, hibernate.Control.Hibernate),
		a.withControl(wake, hibernate.Control.Wake),
		a.withControl(start, func(c hibernate.Control, ctx context.Context, name string) (string, error) {
			return c.Start(ctx, name, *fresh)
		}),
		a.withControl(stop, hibernate.Control.Stop),
		attachCommand(a),
	}
}

func (a *app) control(config fleet.Config) hibernate.Control {
	return hibernate.Control{
		Config: config, Env: agentEnv(config.Root), Log: a.log(),
		BeforeLaunch: func() error { return readyRoot(config.Root) },
		OnSleep:      func(ctx context.Context, m fleet.Member) error { return chromefleet.Release(ctx, config, m) },
		Say:          func(text string) { fmt.Fprintln(&a.stderr, text) },
	}
}

// withControl completes a command that acts on one agent and says what came of it.
func (a *app) withControl(cmd *cobra.Command, act func(hibernate.Control, context.Context, string) (string, error)) *cobra.Command {
	cmd.Args = cobra.ExactArgs(1)
	cmd.Flags().Bool("dry-run", false, "say what would happen (default $DRY_RUN)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dry, errDry := isDryRun(cmd)
		config, errConfig := a.config()
		if err := cmp.Or(errDry, errConfig); err != nil {
			return err
		}
		control := a.control(config)
		control.DryRun = dry
		stop := a.stderr.Progress("Waiting for " + args[0] + " to " + cmd.Name())
		text, err := act(control, cmd.Context(), args[0])
		stop()
		if err == nil {
			fmt.Println(text)
		}
		return err
	}
	return a.whileFleetResponds(cmd)
}

func attachCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "attach NAME",
		Short: "Open an agent's conversation in the CLI's own interface",
		Long:  "Open an agent's conversation in the CLI's own interface. Messages for a bridged agent queue until you exit.\nFor an agent in tmux, attach to its session, waking it first.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config()
			if err != nil {
				return err
			}
			if _, err := config.Member(args[0]); err != nil {
				return err
			}
			if !term.IsTerminal(int(os.Stdin.Fd())) {
				return fmt.Errorf("attach needs a terminal: from a script, use `hermitctl send %s TEXT`", args[0])
			}
			return a.control(config).Attach(cmd.Context(), args[0])
		},
	}
}

// sleepFlags adds the policy's flags to `up`. What it returns reads them, and the
// environment.
func sleepFlags(cmd *cobra.Command) func() (hibernate.Part, error) {
	idle := cmd.Flags().Duration("idle", 0, "hibernate an agent after this long (default: $IDLE_THRESHOLD_SEC, else the settings', else 48h)")
	maxAwake := cmd.Flags().Int("max-awake", 0, "how many agents may be awake at once, beside the master (default: the settings', else no limit)")
	return func() (part hibernate.Part, err error) {
		if cmd.Flags().Changed("idle") && *idle <= 0 || *maxAwake < 0 {
			return part, wrongCall("--idle must be positive, such as 48h, and --max-awake a count, or 0 for no limit")
		}
		if text := strings.TrimSpace(os.Getenv("IDLE_THRESHOLD_SEC")); text != "" {
			seconds, err := strconv.ParseUint(text, 10, 64)
			if err != nil || seconds == 0 {
				return part, fmt.Errorf("IDLE_THRESHOLD_SEC is %q: give a positive number of seconds, such as 172800", text)
			}
			part.Idle = time.Duration(min(seconds, math.MaxInt32)) * time.Second
		}
		part.Idle = cmp.Or(*idle, part.Idle)
		if cmd.Flags().Changed("max-awake") {
			part.MaxAwake = maxAwake
		}
		part.Exempt = strings.Fields(os.Getenv("HIBERNATOR_SELF"))
		part.DryRun, err = isDryRun(cmd)
		return part, err
	}
}

// isDryRun reads --dry-run, if the command has it and it is given, else DRY_RUN.
func isDryRun(cmd *cobra.Command) (bool, error) {
	if cmd.Flags().Changed("dry-run") {
		return cmd.Flags().GetBool("dry-run")
	}
	text := strings.TrimSpace(os.Getenv("DRY_RUN"))
	dry, err := strconv.ParseBool(cmp.Or(text, "0"))
	if err != nil {
		return false, fmt.Errorf("DRY_RUN is %q: use 1 or 0", text)
	}
	return dry, nil
}

// readyRoot does for a command that runs a CLI what `up` does at its start.
func readyRoot(root hermit.Root) error {
	if err := cmp.Or(hosts.Known().CheckPrograms(), root.Init()); err != nil {
		return err
	}
	if _, err := os.Stat(selfPath(root)); err == nil {
		return nil // it may be that of a running fleet
	}
	return keepSelf(root)
}
