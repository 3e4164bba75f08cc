package codex

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// Tail implements [hermit.Tailer]. Of a sub-agent it reports only the usage, and of a
// fork nothing that it inherited.
func (h *Host) Tail(ctx context.Context, spec hermit.Spec, bookmark string, each func(hermit.Event)) (string, error) {
	home, err := h.home(hermit.ChildEnv(h.Env, spec.Env...))
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return bookmark, err
	}
	if findRollout(home, spec.Resume) == "" {
		return bookmark, fmt.Errorf("%w: %s has no Codex session %q", hermit.ErrSessionLost, home, spec.Resume)
	}
	var f family
	if json.Unmarshal([]byte(bookmark), &f) != nil || slices.Contains(f.Marks, nil) {
		f = family{}
	}
	f.add(spec.Resume)
	f.read(home, func(r reading) {
		e := hermit.Event{Kind: hermit.EventUsage, Time: r.time, Usage: r.used, Model: r.model, Subagent: !r.own}
		if r.limits != nil {
			e = hermit.Event{Kind: hermit.EventLimits, Time: r.time, Limits: r.limits}
		}
		each(e)
	}, func(line []byte) {
		r := parseRecord(line)
		if e := r.event(); e.Kind != "" {
			e.Time = r.Timestamp
			each(e)
		}
	})
	next, err := json.Marshal(f)
	return string(next), err
}

// event returns what r stores, or the zero Event.
func (r record) event() hermit.Event {
	n := r.Payload
	switch entry, ok := r.entry(); {
	case n.Type == "turn_aborted":
		return hermit.Event{Kind: hermit.EventTurnEnd, Err: hermit.ErrInterrupted}
	case n.Type == "task_complete" && ok:
		return hermit.Event{Kind: hermit.EventTurnEnd, Err: errors.New(entry.Text)}
	case n.Type == "task_complete":
		return hermit.Event{Kind: hermit.EventTurnEnd}
	case strings.HasSuffix(n.Type, "_call_output"):
		return hermit.Event{Kind: hermit.EventToolResult, ID: n.Call, Text: n.output()}
	case !ok:
	case entry.Kind == hermit.DialoguePrompt:
		return hermit.Event{Kind: hermit.EventTurnStart, Text: entry.Text}
	case entry.Kind == hermit.DialogueText:
		return hermit.Event{Kind: hermit.EventText, Text: entry.Text}
	case entry.Kind == hermit.DialogueTool:
		input := json.RawMessage(n.Arguments)
		if !json.Valid(input) {
			input, _ = json.Marshal(struct {
				Input string `json:"input"`
			}{n.Arguments + n.Input}) // a string cannot fail
		}
		return hermit.Event{Kind: hermit.EventTool, ID: n.Call, Tool: n.Name, Input: input, Text: shellCommand(n.Arguments + n.Input)}
	}
	return hermit.Event{}
}

// output returns a tool's result, which is a string or a list of parts.
func (n note) output() (text string) {
	var parts []struct{ Text string }
	if json.Unmarshal(n.Output, &text) != nil && json.Unmarshal(n.Output, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}
