package hibernate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// A site is what the agents of one root share, inside a fleet or outside.
type site struct {
	config  fleet.Config
	tmux    pane.Tmux
	env     []string
	onSleep func(context.Context, fleet.Member) error // may be nil
	log     *slog.Logger
}

// paneHosts lists the hosts that can run in a pane.
func (s site) paneHosts() []fleet.CLI {
	return slices.DeleteFunc(slices.Clone(s.config.CLIs), func(cli fleet.CLI) bool { return cli.Pane == nil })
}

func tmuxPrefix(cli fleet.CLI) string { return cli.Name + "-" }

// A member is an agent of a site, with its host.
type member struct {
	site
	fleet.Member
	// cli is zero if the settings name no host of the table.
	cli fleet.CLI
}

func (s site) member(m fleet.Member) member {
	cli, _ := s.config.CLIs.Find(m.Host) // a launch reports that
	return member{site: s, Member: m, cli: cli}
}

// body returns the agent as a pane. If its host has none, the pane is one that an
// earlier host may have left, and cannot be started.
func (m member) body() *Pane {
	cli := m.cli
	if hosts := m.paneHosts(); cli.Pane == nil && len(hosts) > 0 {
		cli = hosts[0]
	}
	body := &Pane{
		Agent: m.Agent, Role: m.Role, Tmux: m.tmux, Session: tmuxPrefix(cli) + m.Agent.Name, Launch: m.launch,
		Instances:  func(context.Context) ([]Instance, error) { return nil, nil },
		ReadScreen: func(string) pane.Screen { return pane.Screen{} },
	}
	if cli.Pane == nil {
		return body
	}
	body.ReadScreen = cli.Pane.ReadScreen
	body.Instances = func(ctx context.Context) ([]Instance, error) {
		found, err := cli.Pane.Instances(ctx, m.Member)
		var all []Instance
		for _, in := range found {
			all = append(all, Instance{Process: in.Process, Session: in.Session, Blank: in.Blank, Busy: in.Busy})
		}
		return all, err
	}
	return body
}

func (m member) machine() *Machine {
	return &Machine{Store: Files(m.Agent), Body: m.body(), OnSleep: m.release}
}

// inPane reports whether the agent is to be managed as a pane: its settings say
// so, or it runs in one, or another program made it for one.
func (m member) inPane(ctx context.Context) bool {
	if m.Mode == fleet.Pane || m.cli.Pane == nil {
		return m.Mode == fleet.Pane
	}
	body := m.body()
	s, _ := m.Agent.State() // what cannot be read shows no pane
	running, err := body.Find(ctx, s)
	if running.runs() || !m.Bare || err != nil && s.Phase == hermit.Alive {
		return running.runs()
	}
	if s.Paused != nil && s.Paused.Command != "" {
		return true
	}
	if made := m.cli.Pane.MadeForPane; made != nil && made(m.Member) {
		return true
	}
	panes, _ := m.tmux.Panes(ctx, body.Session) // tmux need not be installed
	return len(panes) > 0
}

// spec describes a terminal of the agent's, as the fleet would a session.
func (m member) spec() hermit.Spec {
	return hermit.Spec{
		Agent: &m.Agent, Role: m.Role, Model: m.Model,
		Env: m.Environ(m.env), MCP: m.MCP,
	}
}

// checkPane refuses an agent whose host does not run in a pane.
func (m member) checkPane() error {
	if m.cli.Pane != nil {
		return nil
	}
	var titles []string
	for _, cli := range m.paneHosts() {
		titles = append(titles, cmp.Or(cli.Title, cli.Name))
	}
	if titles == nil {
		return errors.New("no host of this program runs in a pane")
	}
	return fmt.Errorf("only %s agents run in a pane, and %s is on %s", strings.Join(titles, " and "), m.Agent.Name, m.Host)
}

func (m member) launch(ctx context.Context, target hermit.Paused) (hermit.Launch, error) {
	name := m.Agent.Name
	if err := m.checkPane(); err != nil {
		return hermit.Launch{}, fmt.Errorf("%w: take mode out of %s", err, m.config.Path(name))
	}
	spec := m.spec()
	spec.Resume = target.Session
	l, err := m.cli.Pane.Launch(ctx, m.config, m.Member, spec, target.Command)
	switch {
	case !errors.Is(err, hermit.ErrSessionLost):
		return l, err
	case target.Since != 0:
		return l, fmt.Errorf("%w: restore it, or begin anew%s", err, m.config.Hint("start --fresh "+name))
	}
	// It went down, most likely before its first prompt.
	m.log.Warn("the last conversation has no transcript, so a new one begins", "agent", name, "session", target.Session)
	spec.Resume = ""
	return m.cli.Pane.Launch(ctx, m.config, m.Member, spec, target.Command)
}

// keep saves the agent's conversation from its CLI's clean-up.
func (m member) keep() error {
	s, _ := m.Agent.State() // with no id there is nothing to keep
	if s.Session == "" || m.cli.Keep == nil {
		return nil
	}
	return m.cli.Keep(m.Agent, s.Session)
}

// release is the agent's Machine.OnSleep.
func (m member) release(ctx context.Context) error {
	err := m.keep()
	if m.onSleep != nil {
		err = errors.Join(err, m.onSleep(ctx, m.Member))
	}
	return err
}
