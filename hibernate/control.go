package hibernate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// A Control acts on the agents of a root for a person at a command line. It goes
// through a running fleet's [Part] where the fleet has the agent, and otherwise
// works on the files and panes itself. A string that a method returns is a
// sentence about the outcome.
type Control struct {
	// Config needs its table of hosts.
	Config fleet.Config
	// Env holds KEY=value pairs for each CLI that it starts, as Fleet.Env does.
	Env []string
	// DryRun makes Hibernate, Wake, Start and Stop say what they would do.
	DryRun bool
	// BeforeLaunch, if set, is called before a CLI is started, and may refuse that.
	BeforeLaunch func() error
	// OnSleep, if set, does what the fleet's Wiring.OnSleep does.
	OnSleep func(context.Context, fleet.Member) error
	// Say, if set, is given sentences for the person while a method is at work.
	Say func(string)
	// Log is silent by default.
	Log *slog.Logger
}

func (c Control) site() (site, error) {
	settings, err := readSettings(c.Config)
	return site{
		config: c.Config, tmux: pane.Tmux{Socket: settings.TmuxSocket}, env: c.Env, onSleep: c.OnSleep,
		log: cmp.Or(c.Log, slog.New(slog.DiscardHandler)),
	}, err
}

func (c Control) member(name string) (member, error) {
	m, err := c.Config.Member(name)
	if err != nil {
		return member{}, err
	}
	s, err := c.site()
	return s.member(m), err
}

func (c Control) say(text string) {
	if c.Say != nil && text != "" {
		c.Say(text)
	}
}

func (c Control) beforeLaunch() error {
	if c.BeforeLaunch != nil {
		if err := c.BeforeLaunch(); err != nil {
			return err
		}
	}
	return c.Config.Root.Init()
}

func (c Control) client() local.Client { return local.Client{Root: c.Config.Root} }

// Hibernate ends an agent's processes until its next message, exempt or not. It
// fails if the agent is busy.
func (c Control) Hibernate(ctx context.Context, name string) (string, error) {
	return c.move(ctx, opHibernate, name)
}

// Wake brings an agent back on its conversation. With no fleet running, a bridged
// agent is left down.
func (c Control) Wake(ctx context.Context, name string) (string, error) {
	return c.move(ctx, opWake, name)
}

func (c Control) move(ctx context.Context, op, name string) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	inPane := m.inPane(ctx)
	if !inPane || m.Mode == fleet.Pane {
		text, err := c.client().Call(ctx, op, name, strconv.FormatBool(c.DryRun))
		if !errors.Is(err, local.ErrNoFleet) {
			return text, err
		}
	}
	t := transition{op: op, agent: m.Agent, dry: c.DryRun}
	machine := m.machine()
	machine.DryRun = c.DryRun
	if !inPane {
		machine.Body = nil
		return c.moveUnserved(ctx, t, machine)
	}
	if op == opHibernate {
		return t.describe(machine.Hibernate(ctx))
	}
	if !c.DryRun {
		if err := c.beforeLaunch(); err != nil {
			return "", err
		}
	}
	return t.describe(machine.Wake(ctx))
}

// moveUnserved changes the files of a bridged agent while no fleet runs.
func (c Control) moveUnserved(ctx context.Context, t transition, machine *Machine) (string, error) {
	if t.op == opHibernate && Borrowed(t.agent) {
		return t.describe(false, fmt.Errorf("%w: it is attached to a terminal", ErrBusy))
	}
	if !t.dry {
		if err := hermit.Sweep(t.agent.Root.Groups()); err != nil { // what a fleet that crashed has left
			return "", err
		}
	}
	if t.op == opHibernate {
		return t.describe(machine.Hibernate(ctx))
	}
	changed, err := machine.Wake(ctx)
	until := "until the fleet is started" + c.Config.Hint("up") + "."
	switch {
	case err != nil:
		return t.describe(changed, err)
	case changed && t.dry:
		return "Would wake " + t.agent.Name + ", and leave it down " + until, nil
	}
	return t.agent.Name + " is down, with its conversation kept, " + until, nil
}

// A transition is a hibernation or a wake that a person has asked for.
type transition struct {
	op    string
	agent hermit.Agent
	dry   bool
}

func (t transition) describe(changed bool, err error) (string, error) {
	name, conversation := t.agent.Name, "a new conversation"
	if s, _ := t.agent.State(); s.Session != "" {
		conversation = "conversation " + s.Session
	}
	switch {
	case err != nil && changed:
		return "", fmt.Errorf("%s is hibernated, but: %w", name, err)
	case errors.Is(err, ErrBusy):
		return "", fmt.Errorf("%s stays awake, since %w. Try again later", name, err)
	case err != nil:
		return "", fmt.Errorf("cannot %s %s: %w", t.op, name, err)
	case t.op == opHibernate && !changed:
		return name + " is already hibernated.", nil
	case t.op == opHibernate && t.dry:
		return "Would hibernate " + name + ", to wake on " + conversation + ".", nil
	case t.op == opHibernate:
		return name + " is hibernated. A message wakes it on " + conversation + ".", nil
	case !changed:
		return name + " is already awake.", nil
	case t.dry:
		return "Would wake " + name + " on " + conversation + ".", nil
	}
	return name + " is awake on " + conversation + ".", nil
}
