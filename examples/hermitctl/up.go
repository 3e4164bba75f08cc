package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/chrome/chromefleet"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/adopt"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/console"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/echo"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/status"
	"github.com/hermitkit/hermitkit/hibernate"
	"github.com/hermitkit/hermitkit/reaper"
	"github.com/hermitkit/hermitkit/telegram/telegramfleet"
)

func (a *app) fleetCommands() []*cobra.Command {
	return []*cobra.Command{a.upCommand(), a.sendCommand(), a.chatCommand(), a.notifyCommand(), versionCommand()}
}

// upOptions are the parts that flags and the environment have a say in.
type upOptions struct {
	sleep hibernate.Part
	reap  reaper.Part
}

// parts lists all that `up` runs beside the fleet itself.
func (o upOptions) parts() []fleet.Part {
	return []fleet.Part{
		telegramfleet.Part{APIURL: os.Getenv("TELEGRAM_API_URL"), Prepare: adopt.Resume},
		o.sleep,
		chromefleet.Part{},
		schedule.Part{},
		o.reap,
		status.Part{Check: addOldTimers},
		fleet.PartFunc(joinTerminal),
	}
}

func (a *app) upCommand() *cobra.Command {
	var turnTimeout time.Duration
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the fleet until interrupted",
		Long:  "Run the fleet in the foreground until SIGINT or SIGTERM. In an empty root, create the agent asst.\nWith no bot token, chat with the master in the terminal.",
		Args:  cobra.NoArgs,
	}
	cmd.Flags().DurationVar(&turnTimeout, "turn-timeout", 0, "end a turn after this long (default: the settings', else 30m)")
	readSleep := sleepFlags(cmd)
	run := func(config fleet.Config) error {
		sleep, errSleep := readSleep()
		reap, errReap := reaperOptions(cmd)
		if err := cmp.Or(errSleep, errReap, checkTelegramURL()); err != nil {
			return err
		}
		f := a.newFleet(config)
		f.Parts = upOptions{sleep: sleep, reap: reap}.parts()
		f.TurnTimeout = turnTimeout
		return f.Run(cmd.Context())
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("turn-timeout") && turnTimeout <= 0 {
			return wrongCall("--turn-timeout must be positive, such as 30m")
		}
		config, err := a.config()
		if err != nil {
			return err
		}
		err = a.prepareRoot(config)
		if err == nil {
			err = run(config)
		}
		if errors.Is(err, hermit.ErrLocked) {
			return fmt.Errorf("a fleet is already running in %s: talk to it with `hermitctl chat NAME`, or stop it first", config.Root)
		}
		return err
	}
	return cmd
}

func (a *app) newFleet(config fleet.Config) *fleet.Fleet {
	f := &fleet.Fleet{Config: config, Env: agentEnv(config.Root), OnPair: printPairing, Log: a.log()}
	f.OnStart = func() {
		f.Log.Info("the fleet is up", "root", f.Root, "agents", len(f.Members()), "master", f.Master())
	}
	if table := hosts.Known(); table.Installed() == "" {
		fmt.Fprintf(os.Stderr, "Neither %s is installed, so an echo host answers for now.\n%s\n", table.Titles("nor"), table.InstallAdvice())
		// The welcome is kept for a real model.
		f.Prepare = func(_ fleet.Member, b *bridge.Bridge) { b.Host, b.NoWelcome = echo.Host{}, true }
	}
	return f
}

// joinTerminal chats with the master if there is no bot. The fleet outlives the
// end of the input, as it must under a service manager.
func joinTerminal(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	if tokens, _ := os.ReadDir(f.Root.Private("tokens")); len(tokens) > 0 {
		return nil
	}
	w.Background = append(w.Background, func(ctx context.Context) error {
		fmt.Fprintln(os.Stderr, "There is no bot token, so the chat is here. For Telegram, get a token from @BotFather and run `hermitctl token`.")
		stdin, err := os.Stdin.Stat()
		if null, _ := os.Stat(os.DevNull); err != nil || os.SameFile(stdin, null) || console.InBackground(os.Stdin) {
			return nil // no one would read the welcome
		}
		if err := chat.Run(ctx, local.Client{Root: f.Root}, f.Master(), os.Stdin, os.Stdout); err != nil && ctx.Err() == nil {
			f.Log.Error("the terminal chat has ended", "error", err)
		}
		return nil
	})
	return nil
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
