package worker

import (
	"context"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/pane"
)

// windows finds the workers' terminals.
type windows struct {
	// named is Crew.Multiplexer, and may be nil.
	named func(name string) pane.Multiplexer
	env   []string
}

func (c *Crew) windows() windows { return windows{c.Multiplexer, c.Env} }

func (w windows) multiplexer(name string) pane.Multiplexer {
	switch {
	case w.named != nil:
		return w.named(name)
	case name == "zellij":
		return &pane.Zellij{Env: w.env}
	}
	return &pane.Tmux{Env: w.env}
}

func (w windows) closePane(ctx context.Context, r record) error {
	if r.Pane == "" {
		return nil
	}
	mux := w.multiplexer(r.Multiplexer)
	panes, err := mux.Panes(ctx, "")
	if err != nil || !slices.ContainsFunc(panes, r.owns) {
		return err
	}
	return mux.Close(ctx, r.Pane)
}

func (w windows) screen(ctx context.Context, r record) string {
	text, err := w.multiplexer(r.Multiplexer).Screen(ctx, r.Pane)
	if err != nil {
		return "The screen could not be read: " + err.Error()
	}
	if text == "" {
		return "The screen was blank."
	}
	shown := slices.Compact(strings.Split(plain(text), "\n")) // a run of blank lines says nothing
	return "The screen showed:\n  " + strings.Join(shown, "\n  ")
}
