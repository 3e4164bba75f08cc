package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/attach"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/claudepane"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hibernate"
)

// asPane reads the settings of an agent that is, or may become, a pane.
func (a *app) asPane(name string) (claudepane.Agent, error) {
	config, err := a.config()
	if err != nil {
		return claudepane.Agent{}, err
	}
	m, err := config.Member(name)
	if err != nil {
		return claudepane.Agent{}, err
	}
	settings, err := readSleepSettings(config)
	return a.paneOf(config, settings, m), err
}

func (a *app) paneOf(config fleet.Config, settings sleepSettings, m fleet.Member) claudepane.Agent {
	return claudepane.Agent{
		Config: config, Member: m, Host: *a.claude(config.Root), Tmux: pane.Tmux{Socket: settings.TmuxSocket},
		Env: agentEnv(config.Root), Log: a.log(),
	}
}

func (a *app) machine(p claudepane.Agent) *hibernate.Machine {
	return &hibernate.Machine{
		Store: hibernate.Files(p.Member.Agent), Body: p.Body(),
		OnSleep: func(ctx context.Context) error { return a.onSleep(ctx, p) },
	}
}

func (a *app) onSleep(ctx context.Context, p claudepane.Agent) error {
	return errors.Join(p.Keep(), a.stopChrome(ctx, p.Member))
}

func (a *app) startCommand() *cobra.Command {
	var fresh bool
	cmd := &cobra.Command{
		Use:   "start NAME",
		Short: "Run a Claude agent in tmux, on its conversation",
		Long:  "Run a Claude agent in the tmux session claude-NAME, where Claude's Telegram plugin holds its bot.\nA bridged agent leaves the fleet until `hermitctl stop`.",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&fresh, "fresh", false, "begin a new conversation")
	return withDryRun(cmd, func(ctx context.Context, name string, dry bool) (string, error) {
		p, err := a.asPane(name)
		if err != nil {
			return "", err
		}
		changed, err := a.startPane(ctx, p, fresh, dry)
		switch session := claudepane.Prefix + name; {
		case !changed:
			return name + " is already running, in the tmux session " + session + ".", err
		case dry:
			return "Would run " + name + " in the tmux session " + session + ".", err
		default:
			return name + " runs in the tmux session " + session + ". See it with `hermitctl attach " + name + "`.", err
		}
	})
}

func (a *app) startPane(ctx context.Context, p claudepane.Agent, fresh, dry bool) (changed bool, err error) {
	agent, m, lend := p.Member.Agent, a.machine(p), !p.InPane(ctx)
	if p.Member.Host != "claude" {
		return false, fmt.Errorf("only Claude agents run in tmux, and %s is on %s: use `hermitctl up`, or `hermitctl attach %[1]s`", agent.Name, p.Member.Host)
	}
	if s, _ := agent.State(); fresh && s.Phase == hermit.Alive {
		return false, fmt.Errorf("%s is running: stop it first, or send it /reset", agent.Name)
	}
	if m.DryRun = dry; dry && lend {
		return true, nil
	} else if dry {
		return m.Wake(ctx)
	}
	if err := readyRoot(agent.Root); err != nil {
		return false, err
	}
	if fresh {
		if err := agent.SetSession(""); err != nil {
			return false, err
		}
	}
	if lend {
		defer func() {
			if err != nil {
				err = errors.Join(err, p.Config.TakeFromPane(agent.Name))
				reload(context.WithoutCancel(ctx), agent.Root)
			}
		}()
		if err := takeFromFleet(ctx, p); err != nil {
			return false, err
		}
	}
	changed, err = m.Wake(ctx)
	return changed || lend, err // the fleet may have started it for us
}

// takeFromFleet returns once no bridge serves the agent.
func takeFromFleet(ctx context.Context, p claudepane.Agent) error {
	agent := p.Member.Agent
	giveBack, err := hibernate.Borrow(ctx, agent) // not while it is attached
	if err != nil {
		return err
	}
	err = p.Config.LendToPane(agent.Name)
	if giveBack(); err != nil {
		return err
	}
	if !reload(ctx, agent.Root) {
		return hermit.Sweep(agent.Root.Groups())
	}
	for tries := 0; ; tries++ {
		unlock, err := agent.Lock()
		if err == nil {
			unlock()
			reload(ctx, agent.Root) // when this returns, the fleet no longer polls the bot
		}
		if !errors.Is(err, hermit.ErrLocked) {
			return err
		}
		if tries == 30 {
			fmt.Fprintf(os.Stderr, "Waiting for %s to end its turn.\n", agent.Name)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop NAME", Short: "End an agent that runs in tmux, and keep its conversation", Args: cobra.ExactArgs(1)}
	return withDryRun(cmd, func(ctx context.Context, name string, dry bool) (string, error) {
		p, err := a.asPane(name)
		if err != nil {
			return "", err
		}
		if !p.InPane(ctx) {
			return name + " does not run in tmux. `hermitctl hibernate " + name + "` ends the processes of a bridged agent.", nil
		}
		stop := p.Body().Halt
		if m := a.machine(p); dry {
			m.DryRun, stop = true, m.Stop
		}
		changed, err := stop(ctx)
		if err == nil && !dry {
			err = errors.Join(p.Keep(), p.Config.TakeFromPane(name))
			if m, _ := p.Config.Member(name); m.Mode == fleet.Bridged && awaitBridge(ctx, m.Agent) {
				return name + " has left tmux, and the fleet has its conversation again.", err
			}
		}
		switch {
		case !changed:
			return name + " is not running.", err
		case dry:
			return "Would stop " + name + ".", err
		}
		return name + " is stopped. `hermitctl start " + name + "` continues its conversation.", err
	})
}

// awaitBridge has a running fleet take an agent back, and reports whether there
// is one. The fleet does so after its Reload returns, and after any aside task.
func awaitBridge(ctx context.Context, agent hermit.Agent) bool {
	if !reload(ctx, agent.Root) {
		return false
	}
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if s, _ := agent.State(); s.Phase == hermit.Alive {
			break
		}
	}
	return true
}

func (a *app) attachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "attach NAME",
		Short: "Open an agent's conversation in the CLI's own interface",
		Long:  "Open an agent's conversation in the CLI's own interface. Messages for a bridged agent queue until you exit.\nFor an agent in tmux, attach to its session, waking it first.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			p, err := a.asPane(args[0])
			if err != nil {
				return err
			}
			if !term.IsTerminal(int(os.Stdin.Fd())) {
				return fmt.Errorf("attach needs a terminal: from a script, use `hermitctl send %s TEXT`", args[0])
			}
			if !p.InPane(ctx) {
				err = a.attachBridged(ctx, p)
			} else if _, err = a.transition(ctx, "wake", args[0], false); err == nil {
				tmux := p.Tmux.Attach(ctx, claudepane.Prefix+args[0])
				tmux.Stdin, tmux.Stdout, tmux.Stderr = os.Stdin, os.Stdout, os.Stderr
				err = tmux.Run()
			}
			if errors.As(err, new(*exec.ExitError)) {
				return fmt.Errorf("the interface failed: %w", err)
			}
			return err
		},
	}
}

func (a *app) attachBridged(ctx context.Context, p claudepane.Agent) error {
	m := p.Member
	p.Host.Attended = true
	host, known := map[string]attach.CLI{"claude": &p.Host, "codex": a.codex()}[m.Host]
	if !known {
		return fmt.Errorf("%s: unknown host %q: use claude or codex", p.Config.Path(m.Agent.Name), m.Host)
	}
	giveBack, err := hibernate.Borrow(ctx, m.Agent)
	if err != nil {
		return err
	}
	defer giveBack()
	waiting := time.AfterFunc(3*time.Second, func() { fmt.Fprintf(os.Stderr, "Waiting for %s to end its turn.\n", m.Agent.Name) })
	_, err = local.Client{Root: m.Agent.Root}.Call(ctx, "suspend", m.Agent.Name)
	if waiting.Stop(); err != nil && !errors.Is(err, local.ErrNoFleet) {
		return err
	}
	if err := readyRoot(m.Agent.Root); err != nil {
		return err
	}
	if _, err := a.transition(ctx, "wake", m.Agent.Name, false); err != nil {
		return err
	}
	spec := p.Spec()
	spec.Model = bridge.ReadModel(m.Agent, m.Model)
	err = attach.Run(ctx, host, spec)
	if errors.Is(err, hermit.ErrSessionLost) {
		return fmt.Errorf("%w: send it a message to begin a new one", err)
	}
	return errors.Join(err, p.Keep())
}
