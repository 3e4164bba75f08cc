package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/chrome/chromefleet"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/service"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func serviceCommands(a *app) []*cobra.Command {
	manager := map[string]string{"linux": "systemd", "darwin": "launchd"}[runtime.GOOS]
	cmd := &cobra.Command{Use: "service", Short: "Run the fleet as a systemd user service or a LaunchAgent"}
	cmd.PersistentFlags().StringVar(&manager, "manager", manager, "systemd or launchd")
	sub := func(use, short string, run func(*cobra.Command, fleet.Config, service.Service) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
			if manager == "" {
				return fmt.Errorf("there is no service for %s: have the system run `hermitctl up` when you log in", runtime.GOOS)
			} else if manager != "systemd" && manager != "launchd" {
				return wrongCall("unknown manager %q: use systemd or launchd", manager)
			}
			config, errRoot := a.config()
			env, errEnv := service.Environment()
			if err := errors.Join(errRoot, errEnv); err != nil {
				return err
			}
			return run(cmd, config, service.Service{Root: config.Root, Program: selfPath(config.Root), Env: env, Launchd: manager == "launchd"})
		}}
	}
	stopped := sub("stopped", "Close the agents' browsers; systemd runs this when the fleet has stopped", closeBrowsers)
	stopped.Hidden = true
	cmd.AddCommand(
		sub("install", "Install and start the service, with this shell's PATH", a.installService),
		sub("uninstall", "Stop and remove the service", func(cmd *cobra.Command, _ fleet.Config, s service.Service) error {
			existed, err := s.Uninstall(cmd.Context())
			if err == nil && existed {
				fmt.Printf("Removed %s. Agents in tmux run on, until `hermitctl stop NAME`.\n", s.Name())
			} else if err == nil {
				fmt.Printf("%s is not installed.\n", s.Name())
			}
			return err
		}),
		sub("print", "Print the unit or plist, and change nothing", func(_ *cobra.Command, _ fleet.Config, s service.Service) error {
			text, err := s.Text()
			if err == nil {
				_, err = os.Stdout.Write(text)
			}
			return err
		}),
		stopped,
	)
	return []*cobra.Command{cmd}
}

func (a *app) installService(cmd *cobra.Command, config fleet.Config, s service.Service) error {
	before, _ := os.Stat(s.Program)
	// This stores the shell's TELEGRAM_BOT_TOKEN, which the unit does not hold.
	err := a.prepareRoot(cmd.Context(), config)
	busy := errors.Is(err, hermit.ErrLocked)
	if busy {
		err = keepSelf(config.Root)
	}
	if err != nil {
		return err
	}
	after, _ := os.Stat(s.Program)
	path, _ := s.Path() // Install reports the error
	_, errOld := os.Stat(path)
	stop := a.stderr.Progress("Starting the service")
	changed, err := s.Install(cmd.Context(), !os.SameFile(before, after))
	stop()
	switch {
	case err != nil:
		return err
	case busy && errOld != nil:
		fmt.Printf("Installed %s. A fleet is running in %s already: the service takes over when you stop that.\n", path, config.Root)
	case changed:
		fmt.Printf("Installed and started %s.\n", path)
	default:
		fmt.Printf("%s is installed already, and started.\n", path)
	}
	fmt.Println("Its log, with the pairing code if the bot has no owner:", s.Logs())
	for _, line := range s.Advice(cmd.Context()) {
		fmt.Println(line)
	}
	return nil
}

// closeBrowsers gets in ahead of the SIGTERM of a logout or shutdown, on which
// Chrome loses fresh logins.
func closeBrowsers(cmd *cobra.Command, config fleet.Config, _ service.Service) error {
	if result := os.Getenv("SERVICE_RESULT"); result != "" && result != "success" {
		return nil // it is about to be restarted, or another fleet has the root
	}
	names, err := config.Root.Names()
	for _, name := range names {
		m, _ := config.Member(name) // with broken settings, Agent is still set
		err = errors.Join(err, (&chrome.Browser{Agent: chromefleet.Owner(config, m)}).Stop(cmd.Context()))
	}
	return err
}
