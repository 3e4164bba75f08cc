package hibernate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// Attach opens an agent's conversation in its CLI's own interface, on this
// process's terminal, and returns when that exits. An agent in a pane is woken,
// and its tmux session attached to.
//
// A bridged agent's session is closed first, once its turn has ended. If that
// ends background jobs, Say is told. Its messages queue meanwhile, and the owner's
// /detach ends the interface.
func (c Control) Attach(ctx context.Context, name string) error {
	c.DryRun = false
	m, err := c.member(name)
	if err != nil {
		return err
	}
	if m.inPane(ctx) {
		err = c.attachPane(ctx, m)
	} else {
		err = c.attachBridged(ctx, m)
	}
	if errors.As(err, new(*exec.ExitError)) {
		return fmt.Errorf("the interface failed: %w", err)
	}
	return err
}

func (c Control) attachPane(ctx context.Context, m member) error {
	if _, err := c.Wake(ctx, m.Agent.Name); err != nil {
		return err
	}
	tmux := m.tmux.Attach(ctx, m.body().Session)
	tmux.Stdin, tmux.Stdout, tmux.Stderr = os.Stdin, os.Stdout, os.Stderr
	return tmux.Run()
}

// terminal returns what launches the CLI for a person, or nil.
func (m member) terminal() hermit.Terminal {
	if m.cli.Attended != nil {
		return m.cli.Attended
	}
	terminal, _ := hermit.HostAs[hermit.Terminal](m.cli.Host)
	return terminal
}

func (c Control) attachBridged(ctx context.Context, m member) error {
	name := m.Agent.Name
	if _, err := c.Config.CLIs.Find(m.Host); err != nil {
		return fmt.Errorf("%s: %w", c.Config.Path(name), err)
	}
	terminal := m.terminal()
	archive, ok := hermit.HostAs[hermit.Archive](m.cli.Host)
	if terminal == nil || !ok {
		return fmt.Errorf("%s is on %s, which has no interface to attach to", name, m.Host)
	}
	giveBack, err := Borrow(ctx, m.Agent)
	if err != nil {
		return err
	}
	defer giveBack()
	ctx, stop := untilDetached(ctx, m.Agent)
	defer stop()
	over := c.sayIfLong(m.Agent)
	ended, err := c.client().Call(ctx, opSuspend, name)
	over()
	if err != nil && !errors.Is(err, local.ErrNoFleet) {
		return cmp.Or(context.Cause(ctx), err)
	}
	c.say(ended)
	if err := c.beforeLaunch(); err != nil {
		return err
	}
	if _, err := c.Wake(ctx, name); err != nil {
		return err
	}
	spec := m.spec()
	spec.Model = bridge.ReadModel(m.Agent, m.Model)
	err = runInterface(ctx, terminal, m.Archive(archive), spec)
	if errors.Is(context.Cause(ctx), errDetached) {
		c.say("The owner has closed this from the chat, with /detach. The conversation goes on there.")
	}
	if errors.Is(err, hermit.ErrSessionLost) {
		return fmt.Errorf("%w: send it a message to begin a new one", err)
	}
	return errors.Join(err, m.keep())
}

// runInterface returns when the interface exits. The conversation that it was in
// then, which a new agent or /clear makes another, becomes that of spec.Agent.
func runInterface(ctx context.Context, terminal hermit.Terminal, archive hermit.Archive, spec hermit.Spec) error {
	a := *spec.Agent
	state, _ := a.State() // a broken file is replaced below
	spec.Resume = state.Session
	l, err := terminal.Launch(ctx, spec, hermit.Prompt{})
	if err != nil {
		return err
	}
	before, err := archive.Transcripts(ctx, a.WorkDir())
	if err != nil {
		return err
	}
	// Not in a hermit.Group, whose new session would have no terminal.
	cmd := exec.CommandContext(ctx, l.Argv[0], l.Argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.Dir, l.Env, os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	restore := saveTerminal()
	ran := cmd.Run()
	if ctx.Err() != nil {
		restore()
	}
	if errors.Is(context.Cause(ctx), errDetached) {
		ran = nil
	}

	after, err := archive.Transcripts(context.WithoutCancel(ctx), a.WorkDir())
	ledger, errLedger := a.Ledger()
	last := hermit.Transcript{ID: spec.Resume}
	for _, t := range after {
		same := slices.ContainsFunc(before, func(b hermit.Transcript) bool { return b.ID == t.ID && b.Modified.Equal(t.Modified) })
		ours := a.Project == "" // the user has sessions of their own there
		if i := slices.IndexFunc(ledger, func(e hermit.LedgerEntry) bool { return e.Session == t.ID }); i >= 0 {
			ours = !ledger[i].Aside
		}
		if !same && ours && !t.InUse && t.Modified.After(last.Modified) {
			last = t
		}
	}
	return errors.Join(ran, err, errLedger, a.SetSession(last.ID), a.UpdateStatus(func(s *hermit.Status) {
		s.Activity, s.WaitingFor, s.Tasks, s.LastResume = hermit.Idle, "", 0, hermit.UnixTime(time.Now().Unix())
	}))
}

// saveTerminal returns a func that undoes what an interface leaves when a signal
// ends it: raw input, the alternate screen, a hidden cursor, and reports of the
// mouse, focus, pastes and keys.
func saveTerminal() (restore func()) {
	const reset = "\x1b[<u\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[?1047l\x1b[?25h\x1b[0m\n"
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	return func() {
		if err == nil && term.Restore(fd, state) == nil {
			fmt.Fprint(os.Stdout, reset)
		}
	}
}
