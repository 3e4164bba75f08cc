package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/chrome/chromefleet"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/adopt"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/echo"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/upgrade"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/cluster"
	"github.com/hermitkit/hermitkit/hermit/dispatch"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/status"
	"github.com/hermitkit/hermitkit/hermit/web"
	"github.com/hermitkit/hermitkit/hermit/workspace"
	"github.com/hermitkit/hermitkit/hibernate"
	"github.com/hermitkit/hermitkit/reaper"
	"github.com/hermitkit/hermitkit/telegram/telegramfleet"
)

func fleetCommands(a *app) []*cobra.Command {
	return []*cobra.Command{upCommand(a), sendCommand(a), chatCommand(a), notifyCommand(a), versionCommand()}
}

// upOptions are the parts that flags and the environment have a say in.
type upOptions struct {
	sleep hibernate.Part
	reap  reaper.Part
	chat  terminalChat
	leave *upgrade.Part
	work  dispatch.Part
	// journal is shared by the parts that write and read it.
	journal *journal.Journal
	budget  *budget.Keeper
}

// parts lists all that `up` runs beside the fleet itself.
func (o upOptions) parts() []fleet.Part {
	others := new(cluster.Client)
	states := status.Part{Check: addOldTimers, Crew: o.work.Crew, Elsewhere: others.AddTo}
	return []fleet.Part{
		telegramfleet.Part{APIURL: os.Getenv("TELEGRAM_API_URL"), Prepare: adopt.Resume},
		workspace.Part{},
		budget.Part{Keeper: o.budget},
		journal.Part{Journal: o.journal, Elsewhere: others.AddTotals},
		o.sleep,
		chromefleet.Part{},
		schedule.Part{},
		o.reap,
		o.work,
		fleet.PartFunc(delegation),
		states,
		&web.Server{Journal: o.journal, Budget: o.budget, Status: states, Elsewhere: others},
		cluster.Part{Client: others, Status: states, Journal: o.journal},
		o.chat,
		o.leave,
	}
}

// largeFleet is the number of agents from which their heap outweighs the program.
const largeFleet = 200

func upCommand(a *app) *cobra.Command {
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
		ctx, stop := context.WithCancelCause(cmd.Context())
		defer stop(nil)
		chat := terminalChat{stderr: &a.stderr, stopFleet: func() { stop(nil) }}
		chat.makeRoom(f)
		leave := &upgrade.Part{Stop: stop}
		records := &journal.Journal{Root: f.Root, Log: f.Log}
		keeper := budget.New(config, records)
		work := dispatch.Part{Crew: newCrew(keeper, selfPath(f.Root)), Coordinator: newCoordinator(keeper, f.Log)}
		f.Parts = upOptions{sleep: sleep, reap: reap, chat: chat, leave: leave, work: work, journal: records, budget: keeper}.parts()
		f.TurnTimeout = turnTimeout
		if names, _ := f.Root.Names(); len(names) >= largeFleet && os.Getenv("GOGC") == "" {
			debug.SetGCPercent(50) // it mostly sleeps, so memory is dearer than time
		}
		if err := f.Run(ctx); err != nil || !leave.Restarts() || cmd.Context().Err() != nil {
			return err
		}
		return upgrade.Become(selfPath(f.Root))
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("turn-timeout") && turnTimeout <= 0 {
			return wrongCall("--turn-timeout must be positive, such as 30m")
		}
		config, err := a.config()
		if err != nil {
			return err
		}
		err = a.prepareRoot(cmd.Context(), config)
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
		if anyEchoes(table, config) {
			fmt.Fprintf(os.Stderr, "Neither %s is installed, so an echo host answers for now.\n%s\n", table.Advised().Titles("nor"), table.Advised().InstallAdvice())
		}
		f.Prepare = func(m fleet.Member, b *bridge.Bridge) {
			// One that has met a real model waits for its CLI, which may be in an upgrade.
			if ledger, _ := m.Agent.Ledger(); len(ledger) == 0 && !table.Get(m.Host).Further {
				b.Host = echo.Host{}
				b.NoWelcome = true // that is kept for a real model
			}
		}
	}
	return f
}

// anyEchoes reports whether some agent is on a host that the echo host stands in for.
func anyEchoes(table hosts.Table, config fleet.Config) bool {
	names, _ := config.Root.Names() // the fleet reports the error
	return slices.ContainsFunc(names, func(name string) bool {
		m, err := config.Member(name)
		return err == nil && !table.Get(m.Host).Further
	})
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
