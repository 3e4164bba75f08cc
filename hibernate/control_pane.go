package hibernate

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// longWait is when a person is told what they are waiting for.
const longWait = 3 * time.Second

// Start runs an agent in tmux, on its conversation or if fresh on a new one. A
// bridged agent leaves the fleet until Stop, and its settings are not changed.
func (c Control) Start(ctx context.Context, name string, fresh bool) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	changed, err := c.start(ctx, m, fresh)
	session := m.body().Session
	switch {
	case err != nil:
		return "", err
	case !changed:
		return name + " is already running, in the tmux session " + session + ".", nil
	case c.DryRun:
		return "Would run " + name + " in the tmux session " + session + ".", nil
	}
	return name + " runs in the tmux session " + session + ". Attach to it" + c.Config.Hint("attach "+name) + ".", nil
}

func (c Control) start(ctx context.Context, m member, fresh bool) (changed bool, err error) {
	name := m.Agent.Name
	if err := m.checkPane(); err != nil && m.terminal() == nil {
		return false, fmt.Errorf("%w: leave it to the fleet", err)
	} else if err != nil {
		return false, fmt.Errorf("%w: leave it to the fleet, or attach to it%s", err, c.Config.Hint("attach "+name))
	}
	if s, _ := m.Agent.State(); fresh && s.Phase == hermit.Alive {
		return false, fmt.Errorf("%s is running: stop it first, or send it /reset", name)
	}
	bridged := !m.inPane(ctx)
	machine := m.machine()
	machine.DryRun = c.DryRun
	if c.DryRun && bridged {
		return true, nil
	}
	if c.DryRun {
		return machine.Wake(ctx)
	}
	if err := c.beforeLaunch(); err != nil {
		return false, err
	}
	if fresh {
		if err := m.Agent.SetSession(""); err != nil {
			return false, err
		}
	}
	if !bridged {
		return machine.Wake(ctx)
	}
	err = c.takeFromFleet(ctx, m.Agent)
	if err == nil {
		_, err = machine.Wake(ctx) // the fleet may have started it for us
	}
	if err != nil {
		err = errors.Join(err, c.Config.TakeFromPane(name))
		c.reload(context.WithoutCancel(ctx))
	}
	return err == nil, err
}

// takeFromFleet returns once no bridge serves the agent.
func (c Control) takeFromFleet(ctx context.Context, agent hermit.Agent) error {
	giveBack, err := Borrow(ctx, agent) // not while it is attached
	if err != nil {
		return err
	}
	err = c.Config.LendToPane(agent.Name)
	giveBack()
	if err != nil {
		return err
	}
	if !c.reload(ctx) {
		return hermit.Sweep(agent.Root.Groups())
	}
	defer c.sayIfLong(agent)()
	for {
		unlock, err := agent.Lock()
		if err == nil {
			unlock()
			c.reload(ctx) // when this returns, the fleet no longer polls the bot
		}
		if !errors.Is(err, hermit.ErrLocked) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// sayIfLong explains a wait for an agent's turn, unless it is soon over.
func (c Control) sayIfLong(agent hermit.Agent) (over func()) {
	timer := time.AfterFunc(longWait, func() { c.say("Waiting for " + agent.Name + " to end its turn.") })
	return func() { timer.Stop() }
}

// reload has a running fleet look at its files now, and reports whether it did.
func (c Control) reload(ctx context.Context) bool {
	_, err := c.client().Call(ctx, "reload", "")
	if err != nil && !errors.Is(err, local.ErrNoFleet) {
		c.say("The running fleet could not be told, and will notice within 30 s: " + err.Error())
	}
	return err == nil
}

// Stop ends an agent that runs in tmux, busy or not, and keeps its conversation.
// A fleet does not start it again, but takes back one that is bridged.
func (c Control) Stop(ctx context.Context, name string) (string, error) {
	m, err := c.member(name)
	if err != nil {
		return "", err
	}
	if !m.inPane(ctx) {
		return name + " does not run in tmux. To end a bridged agent's processes, hibernate it" + c.Config.Hint("hibernate "+name) + ".", nil
	}
	stop := m.body().Halt
	if c.DryRun {
		machine := m.machine()
		machine.DryRun = true
		stop = machine.Stop
	}
	changed, err := stop(ctx)
	if err != nil {
		return "", err
	}
	if !c.DryRun {
		err = errors.Join(m.keep(), c.Config.TakeFromPane(name))
		if now, _ := c.Config.Member(name); now.Mode == fleet.Bridged && c.awaitBridge(ctx, now.Agent) {
			return name + " has left tmux, and the fleet has its conversation again.", err
		}
	}
	switch {
	case !changed:
		return name + " is not running.", err
	case c.DryRun:
		return "Would stop " + name + ".", err
	}
	return name + " is stopped. To continue its conversation, start it" + c.Config.Hint("start "+name) + ".", err
}

// awaitBridge has a running fleet take an agent back, and reports whether there
// is one. The fleet does so after its Reload returns, and after any aside task.
func (c Control) awaitBridge(ctx context.Context, agent hermit.Agent) bool {
	if !c.reload(ctx) {
		return false
	}
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline) && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if s, _ := agent.State(); s.Phase == hermit.Alive {
			break
		}
	}
	return true
}

// Dismiss ends all that runs for an agent whose files are about to be removed,
// even if its settings are broken. A running fleet lets go of it for a minute.
func (c Control) Dismiss(ctx context.Context, name string) error {
	s, err := c.site()
	if err != nil {
		return err
	}
	_, err = c.client().Call(ctx, "remove", name)
	if errors.Is(err, local.ErrNoFleet) {
		err = hermit.Sweep(c.Config.Root.Groups()) // what a fleet that crashed has left
	}
	if err != nil {
		return err
	}
	read, _ := c.Config.Member(name) // with broken settings, Agent is still set
	if m := s.member(read); m.inPane(ctx) {
		// With no tmux installed there is no pane to end.
		if _, err := m.body().Halt(ctx); err != nil && !errors.Is(err, exec.ErrNotFound) {
			return err
		}
	}
	if c.OnSleep == nil {
		return nil
	}
	return c.OnSleep(ctx, read)
}
