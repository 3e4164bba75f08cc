// Package echo stands in for a CLI on a machine that has none, so that the
// commands can be tried. It keeps no conversation and stores nothing.
package echo

import (
	"context"
	"errors"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// Label starts every answer.
const Label = "[echo host: no model read this, because neither claude nor codex is installed]"

// Host answers each prompt with the prompt.
type Host struct{}

// Check refuses only a fork. With no model to instruct or to call a tool, the
// other features hold trivially, so that any agent's settings can be tried.
func (Host) Check(spec hermit.Spec) error { return newHost().Check(spec) }

// Open ignores Spec.Resume, and no turn names a session, so that a real
// conversation is kept.
func (Host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	spec.Resume = ""
	return newHost().Open(ctx, spec)
}

func newHost() *session.Host {
	features := []hermit.Feature{hermit.FeatureInstructions, hermit.FeatureMCP, hermit.FeatureEffort, hermit.FeatureFolders}
	return &session.Host{Driver: driver{}, Features: features}
}

type driver struct{}

func (driver) Dial(_ context.Context, _ *session.Plan, out *session.Output) (session.Conn, error) {
	return conn{out}, nil
}

type conn struct{ out *session.Output }

func (c conn) Start(_ context.Context, p hermit.Prompt) error {
	if p.Compact {
		return errors.ErrUnsupported
	}
	c.out.Emit(hermit.Event{Kind: hermit.EventTurnStart})
	c.out.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Result: hermit.Result{Text: Label + "\n\n" + p.Text, NoCompact: true}})
	return nil
}

func (conn) Close(error) error { return nil }
