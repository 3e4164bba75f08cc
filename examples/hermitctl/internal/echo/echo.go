// Package echo stands in for a CLI on a machine that has none, so that the
// commands can be tried. It keeps no conversation and stores nothing.
package echo

import (
	"context"
	"errors"

	"github.com/hermitkit/hermitkit/hermit"
)

// Label starts every answer.
const Label = "[echo host: no model read this, because neither claude nor codex is installed]"

// Host answers each prompt with the prompt.
type Host struct{}

// Open never fails, and ignores Spec.Resume so that a real conversation is kept.
func (Host) Open(context.Context, hermit.Spec) (hermit.Session, error) { return session{}, nil }

type session struct{}

func (session) Turn(_ context.Context, p hermit.Prompt) (hermit.Result, error) {
	if p.Compact {
		return hermit.Result{}, errors.ErrUnsupported
	}
	return hermit.Result{Text: Label + "\n\n" + p.Text}, nil
}

func (session) Close() error { return nil }
