package codex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// trialPrompt is all that a model is told when its name is tried.
const trialPrompt = "Say ok."

// Models implements hermit.ModelLister.
func (d *driver) Models(ctx context.Context) (names []string, err error) {
	err = d.plan.withClient(ctx, nil, ignore, func(ctx context.Context, c *client) error {
		all, err := listModels(ctx, c)
		for _, m := range all {
			if !m.Hidden {
				names = append(names, m.Model)
			}
		}
		return err
	})
	return names, err
}

// CheckModel implements hermit.ModelLister. Codex takes any name, and a provider
// may have models that it does not list, so such a name is tried.
func (d *driver) CheckModel(ctx context.Context, name string) error {
	t := &trial{outcome: make(chan error, 1)}
	settings := append(noEndlessRetries(), "-c", "project_doc_max_bytes=0")
	return d.plan.withClient(ctx, settings, t.handle, func(ctx context.Context, c *client) error {
		all, err := listModels(ctx, c)
		if err != nil || slices.ContainsFunc(all, func(m model) bool { return m.Model == name }) {
			return err
		}
		return t.run(ctx, c, name)
	})
}

func listModels(ctx context.Context, c *client) (all []model, err error) {
	params := modelsParams{Hidden: true}
	for {
		page, err := call[modelsReply](ctx, c, "model/list", params)
		all = append(all, page.Data...)
		if err != nil || page.NextCursor == "" {
			return all, err
		}
		params.Cursor = page.NextCursor
	}
}

// A trial is one request to a model, on a thread that is never stored. It is
// over at the first sign of a reply.
type trial struct{ outcome chan error }

func (t *trial) run(ctx context.Context, c *client, name string) error {
	params := threadParams{Model: name, Sandbox: "read-only", Approval: "never", Ephemeral: true, Instructions: trialPrompt}
	started, err := call[threadReply](ctx, c, "thread/start", params)
	if err != nil {
		return err
	}
	if _, err := call[struct{}](ctx, c, "turn/start", turnParams{Thread: started.Thread.ID, Input: inputParts(trialPrompt, nil)}); err != nil {
		return err
	}
	select {
	case err := <-t.outcome:
		if errors.Is(err, hermit.ErrUnknownModel) {
			return fmt.Errorf("%w: %s", hermit.ErrUnknownModel, name)
		}
		return err
	case <-c.Done():
		return errServerEnded
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *trial) handle(m message, _ error) {
	var n notification
	_ = json.Unmarshal(m.Params, &n) // a field of a new shape spoils only itself
	switch {
	case len(t.outcome) > 0:
	case m.Method == "error":
		t.outcome <- n.Error.failure(time.Now(), nil)
	case m.Method == "turn/completed", m.Method == "item/started" && n.Item.Type != "userMessage":
		t.outcome <- nil
	}
}
