package codex

import (
	"context"
	"crypto/rand"
	"fmt"
)

// This file delivers a prompt that cannot be an argument. Codex keeps a durable
// queue for each thread, and its interface starts on it after a resume. Only
// "codex app-server" can add to the queue from a pipe. No model is called.

// newThread stores a thread that has had no turn.
func (p plan) newThread(ctx context.Context) (id string, err error) {
	err = p.withQueue(ctx, func(ctx context.Context, c *client) error {
		started, err := call[threadReply](ctx, c, "thread/start", threadParams{Model: p.Model, Sandbox: "read-only", Developer: p.words.text})
		if err != nil {
			return err
		}
		id = started.Thread.ID
		// A thread with nothing in it is not stored.
		_, err = call[struct{}](ctx, c, "thread/inject_items", injection(id, "developer", "The user's first message follows."))
		return err
	})
	return id, err
}

// enqueue needs a server of its own: one that has the thread open would run the
// prompt at once.
func (p plan) enqueue(ctx context.Context, id, text string, images []string) error {
	return p.withQueue(ctx, func(ctx context.Context, c *client) error {
		_, err := call[struct{}](ctx, c, "thread/queue/add", turnParams{Thread: id, Message: rand.Text(), Input: inputParts(text, images)})
		return err
	})
}

func (p plan) withQueue(ctx context.Context, talk func(context.Context, *client) error) error {
	if err := p.withClient(ctx, nil, ignore, talk); err != nil {
		return fmt.Errorf("queue the prompt with `codex app-server`: %w", err)
	}
	return nil
}

// hasQueuedPrompt reports whether resuming a thread would start a turn.
func hasQueuedPrompt(ctx context.Context, c *client, id string) (bool, error) {
	queue, err := call[struct{ Data []struct{} }](ctx, c, "thread/queue/list", turnParams{Thread: id})
	return len(queue.Data) > 0, err
}
