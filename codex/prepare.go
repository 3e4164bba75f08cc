package codex

import (
	"context"
	"errors"
	"fmt"
)

// prepare does what Spec.Fork and Spec.Instructions need before Codex runs, in the
// same way for both protocols and the terminal. It sets words, and after a fork
// Resume is the new thread, even on error. Most sessions need nothing, and the
// others a short-lived app server with these settings, which calls no model.
func (p *plan) prepare(ctx context.Context, settings ...string) error {
	stale := p.hasStaleInstructions(p.Resume)
	if !stale && !p.Fork && p.Instructions == "" {
		return nil
	}
	// An open goal would start a turn.
	settings = append(settings, "-c", "features.goals=false")
	err := p.withBareClient(ctx, settings, ignore, func(ctx context.Context, c *client) (err error) {
		p.words, err = p.readWords(ctx, c)
		switch {
		case err != nil:
		case p.Fork:
			err = p.fork(ctx, c)
		case stale:
			err = p.loadIdle(ctx, c)
		}
		if err != nil || !stale {
			return err
		}
		_, err = call[struct{}](ctx, c, "thread/inject_items", injection(p.Resume, "developer", instructionsMessage(p.Instructions)))
		return err
	})
	switch {
	case errors.As(err, new(*refusal)):
		return refusalFailure(err)
	case err != nil:
		return fmt.Errorf("prepare the conversation with `codex app-server`: %w", err)
	}
	return nil
}

// idleThread names Resume, to be opened with no rights and no turn.
func (p plan) idleThread() threadParams {
	return threadParams{Thread: p.Resume, Dir: p.Dir, Model: p.Model, Sandbox: "read-only", ExcludeTurns: true}
}

func (p *plan) fork(ctx context.Context, c *client) error {
	got, err := call[threadReply](ctx, c, "thread/fork", p.idleThread())
	if err != nil {
		return err
	}
	id := got.Thread.ID
	if !isUUID(id) || id == p.Resume {
		return fmt.Errorf("the fork of %s got the id %q", p.Resume, id)
	}
	err = p.cli().Record(p.Spec, id) // now, since its first turn may never begin
	p.Resume = id
	p.Fork = false
	return err
}

// loadIdle resumes the thread, unless that would start a queued prompt.
func (p plan) loadIdle(ctx context.Context, c *client) error {
	queued, err := hasQueuedPrompt(ctx, c, p.Resume)
	if err != nil {
		return err
	}
	if queued {
		return fmt.Errorf("its instructions cannot change while it has a prompt queued: %w", errors.ErrUnsupported)
	}
	_, err = call[threadReply](ctx, c, "thread/resume", p.idleThread())
	return err
}
