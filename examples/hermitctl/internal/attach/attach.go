// Package attach runs a CLI's own interface on an agent's conversation, in the
// caller's terminal.
package attach

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A CLI can be launched, and asked afterwards what it stored.
type CLI interface {
	hermit.Terminal
	hermit.Archive
}

// Run returns when the interface exits. The conversation that it was in then,
// which a new agent or /clear makes another, becomes that of spec.Agent. The
// caller sees to it that no one else uses the conversation meanwhile.
func Run(ctx context.Context, cli CLI, spec hermit.Spec) error {
	a := *spec.Agent
	state, _ := a.State() // a broken file is replaced below
	spec.Resume = state.Session
	l, err := cli.Launch(ctx, spec, hermit.Prompt{})
	if err != nil {
		return err
	}
	before, err := cli.Transcripts(ctx, a.Dir())
	if err != nil {
		return err
	}
	// Not in a hermit.Group, whose new session would have no terminal.
	cmd := exec.CommandContext(ctx, l.Argv[0], l.Argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = l.Dir, l.Env, os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	ran := cmd.Run()

	after, err := cli.Transcripts(context.WithoutCancel(ctx), a.Dir())
	ledger, errLedger := a.Ledger()
	last := hermit.Transcript{ID: spec.Resume}
	for _, t := range after {
		same := slices.ContainsFunc(before, func(b hermit.Transcript) bool { return b.ID == t.ID && b.Modified.Equal(t.Modified) })
		aside := slices.ContainsFunc(ledger, func(e hermit.LedgerEntry) bool { return e.Session == t.ID && e.Aside })
		if !same && !aside && !t.InUse && t.Modified.After(last.Modified) {
			last = t
		}
	}
	return errors.Join(ran, err, errLedger, a.SetSession(last.ID), a.UpdateStatus(func(s *hermit.Status) {
		s.Activity, s.WaitingFor, s.Tasks, s.LastResume = hermit.Idle, "", 0, hermit.UnixTime(time.Now().Unix())
	}))
}
