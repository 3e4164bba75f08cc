package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/echo"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

func (a *app) fleetCommands() []*cobra.Command {
	return []*cobra.Command{a.upCommand(), a.sendCommand(), a.chatCommand(), a.notifyCommand(), versionCommand()}
}

// A part is something that `up` runs beside the fleet. Making one may add flags
// to the command. It is called before the fleet runs, to set the fleet's fields,
// and what it returns is run once the fleet has started.
type part func(f *fleet.Fleet) (run func(context.Context) error, err error)

func (a *app) upCommand() *cobra.Command {
	var turnTimeout time.Duration
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the fleet until interrupted",
		Long:  "Run the fleet in the foreground until SIGINT or SIGTERM. In an empty root, create the agent asst.\nWith no bot token, chat with the master in the terminal.",
		Args:  cobra.NoArgs,
	}
	cmd.Flags().DurationVar(&turnTimeout, "turn-timeout", 0, "end a turn after this long (default: the settings', else 30m)")
	parts := []part{
		a.telegramPart,
		a.sleepPart(cmd),
		a.schedulePart,
		a.statusPart,
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("turn-timeout") && turnTimeout <= 0 {
			return wrongCall("--turn-timeout must be positive, such as 30m")
		}
		config, err := a.config()
		if err == nil {
			err = a.prepareRoot(config)
		}
		if err == nil {
			f := a.newFleet(config)
			f.TurnTimeout = turnTimeout
			err = serve(cmd.Context(), f, append(parts, terminalPart))
		}
		if errors.Is(err, hermit.ErrLocked) {
			return fmt.Errorf("a fleet is already running in %s: talk to it with `hermitctl chat NAME`, or stop it first", config.Root)
		}
		return err
	}
	return cmd
}

func (a *app) newFleet(config fleet.Config) *fleet.Fleet {
	f := &fleet.Fleet{
		Config: config, Env: agentEnv(config.Root), Log: a.log(),
		Hosts: map[string]hermit.Host{}, Channels: map[string]hermit.Channel{}, Ops: map[string]local.Op{},
		Prepare: func(fleet.Member, *bridge.Bridge) {},
	}
	for name, host := range a.hosts(config.Root) {
		f.Hosts[name] = host
	}
	if installedHost() == "" {
		fmt.Fprintf(os.Stderr, "Neither Claude Code nor Codex is installed, so an echo host answers for now.\n%s\n", installAdvice)
		// The welcome is kept for a real model.
		f.Prepare = func(_ fleet.Member, b *bridge.Bridge) { b.Host, b.NoWelcome = echo.Host{}, true }
	}
	return f
}

func serve(ctx context.Context, f *fleet.Fleet, parts []part) error {
	var runs []func(context.Context) error
	for _, wire := range parts {
		run, err := wire(f)
		if err != nil {
			return err
		}
		if run != nil {
			runs = append(runs, run)
		}
	}
	all, ctx := errgroup.WithContext(ctx)
	f.OnStart = func() {
		f.Log.Info("the fleet is up", "root", f.Root, "agents", len(f.Members()), "master", f.Master())
		for _, run := range runs {
			all.Go(func() error {
				if err := run(ctx); ctx.Err() == nil {
					return err
				}
				return nil
			})
		}
	}
	all.Go(func() error { return f.Run(ctx) })
	return all.Wait()
}

// terminalPart chats with the master if there is no bot. The fleet outlives the
// end of the input, as it must under a service manager.
func terminalPart(f *fleet.Fleet) (func(context.Context) error, error) {
	if tokens, _ := os.ReadDir(f.Root.Private("tokens")); len(tokens) > 0 {
		return nil, nil
	}
	return func(ctx context.Context) error {
		fmt.Fprintln(os.Stderr, "There is no bot token, so the chat is here. For Telegram, get a token from @BotFather and run `hermitctl token`.")
		stdin, err := os.Stdin.Stat()
		if null, _ := os.Stat(os.DevNull); err != nil || os.SameFile(stdin, null) || inBackground() {
			return nil // no one would read the welcome
		}
		if err := chat.Run(ctx, local.Client{Root: f.Root}, f.Master(), os.Stdin, os.Stdout); err != nil && ctx.Err() == nil {
			f.Log.Error("the terminal chat has ended", "error", err)
		}
		return nil
	}, nil
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info, ok := debug.ReadBuildInfo()
			if !ok {
				return errors.New("this program was built without module information")
			}
			fmt.Println("hermitctl", info.Main.Version, info.GoVersion)
			return nil
		},
	}
}
