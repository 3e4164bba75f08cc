// Package claudepane joins packages claude and hibernate: it is an agent that
// runs Claude Code in tmux, with Claude's Telegram plugin on its bot, as
// create-hermit-agent runs them.
package claudepane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hibernate"
)

const (
	// Prefix and an agent's name make the name of its tmux session.
	Prefix = "claude-"

	pluginName = "plugin:telegram@claude-plugins-official"
)

// An Agent is a member of a fleet, as a pane.
type Agent struct {
	Config fleet.Config
	Member fleet.Member
	Host   claude.Host
	Tmux   pane.Tmux
	// Env holds KEY=value pairs to add to the CLI's environment.
	Env []string
	Log *slog.Logger
}

// Body returns the agent's processes.
func (a Agent) Body() *hibernate.Pane {
	return &hibernate.Pane{
		Agent: a.Member.Agent, Role: a.Member.Role, Tmux: a.Tmux, Session: Prefix + a.Member.Agent.Name,
		Launch: a.launch, Instances: a.instances, ReadScreen: claude.ReadScreen,
	}
}

// InPane reports whether the agent is to be managed as a pane: its settings say
// so, or it runs in one, or create-hermit-agent made it.
func (a Agent) InPane(ctx context.Context) bool {
	m := a.Member
	if m.Mode == fleet.Pane || m.Host != "claude" {
		return m.Mode == fleet.Pane
	}
	s, _ := m.Agent.State()
	running, err := a.Body().Find(ctx, s)
	if running.Process.PID != 0 || !m.Bare || err != nil && s.Phase == hermit.Alive {
		return running.Process.PID != 0
	}
	// A bare workspace that a fleet has served is in the ledger.
	if ledger, _ := m.Agent.Ledger(); s.Paused != nil && s.Paused.Command != "" || len(ledger) == 0 && a.plugin().token() != "" {
		return true
	}
	panes, _ := a.Tmux.Panes(ctx, Prefix+m.Agent.Name)
	return len(panes) > 0 || a.localSettings().StateDir != ""
}

// Spec describes a terminal of the agent's, as the fleet would a session.
func (a Agent) Spec() hermit.Spec {
	m := a.Member
	return hermit.Spec{
		Agent: &m.Agent, Role: m.Role, Model: m.Model,
		Env: append([]string{"HERMIT_ROOT=" + string(m.Agent.Root), "HERMIT_AGENT=" + m.Agent.Name}, a.Env...),
	}
}

func (a Agent) launch(ctx context.Context, target hermit.Paused) (hermit.Launch, error) {
	m, host := a.Member, a.Host
	if m.Host != "claude" {
		return hermit.Launch{}, fmt.Errorf("only Claude agents run in a pane, and %s is on %s: take mode out of %s", m.Agent.Name, m.Host, a.Config.Path(m.Agent.Name))
	}
	spec := a.Spec()
	spec.Resume = target.Session
	// Set even with no bot, or an installed plugin would take the user's own.
	spec.Env = append(spec.Env, "TELEGRAM_STATE_DIR="+string(a.plugin()))
	if hasBot, err := a.preparePlugin(); err != nil {
		return hermit.Launch{}, err
	} else if hasBot {
		host.Args = slices.Concat(host.Args, []string{"--channels", pluginName})
	}
	l, err := host.Relaunch(ctx, spec, target.Command)
	switch {
	case !errors.Is(err, hermit.ErrSessionLost):
		return l, err
	case target.Since != 0:
		return l, fmt.Errorf("%w: restore it, or begin anew with `hermitctl start --fresh %s`", err, m.Agent.Name)
	}
	// It went down, most likely before its first prompt.
	a.Log.Warn("the last conversation has no transcript, so a new one begins", "agent", m.Agent.Name, "session", target.Session)
	spec.Resume = ""
	return host.Relaunch(ctx, spec, target.Command)
}

func (a Agent) instances(ctx context.Context) ([]hibernate.Instance, error) {
	dir, err := filepath.EvalSymlinks(a.Member.Agent.Dir())
	if err != nil {
		return nil, err
	}
	all, err := a.Host.Instances()
	var own []hibernate.Instance
	for _, in := range all {
		if in.Dir != dir && !strings.HasPrefix(in.Dir, dir+string(os.PathSeparator)) {
			continue
		}
		_, lost := a.Host.Inspect(ctx, dir, in.Session)
		found := hibernate.Instance{Process: in.Process, Session: in.Session, Blank: errors.Is(lost, hermit.ErrSessionLost)}
		if found.Blank {
			// Unless it is Claude's clean-up that took it, from under the live process.
			found.Blank = !a.Host.Kept(a.Member.Agent, in.Session)
		}
		switch {
		case in.WaitingFor != "":
			found.Busy = "it waits for an answer (" + in.WaitingFor + ")"
		case in.Busy:
			found.Busy = "it is in a turn"
		case in.Background:
			found.Busy = "it has a background task"
		}
		own = append(own, found)
	}
	return own, err
}

// Keep saves the agent's conversation from Claude's 30-day clean-up.
func (a Agent) Keep() error {
	s, _ := a.Member.Agent.State()
	if s.Session == "" || a.Member.Host != "claude" {
		return nil
	}
	return a.Host.Keep(a.Member.Agent, s.Session)
}
