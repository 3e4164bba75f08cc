package codex

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// Follow implements [hermit.Follower]. A rollout does not record a request for
// approval, so WaitingFor is always empty.
func (h *Host) Follow(ctx context.Context, spec hermit.Spec, n int) (hermit.Dialogue, error) {
	stored, err := h.openSession(ctx, spec.Env, spec.Resume)
	if err != nil {
		return hermit.Dialogue{}, err
	}
	defer stored.close()
	var d hermit.Dialogue
	n = max(1, n)
	size := stored.size()
	for _, window := range []int64{32 << 10, 2 << 20, 32 << 20} {
		data, err := stored.tail(max(0, size-window))
		if err != nil {
			return hermit.Dialogue{}, err
		}
		if d = readDialogue(data); len(d.Entries) >= n || window >= size {
			break
		}
	}
	d.Entries = d.Entries[max(0, len(d.Entries)-n):]
	return d, nil
}

// Messages implements [hermit.History]. A fork begins with what it inherited, and
// a compaction hides nothing. The folder is not used.
func (h *Host) Messages(ctx context.Context, _, id string) iter.Seq2[hermit.DialogueEntry, error] {
	return func(yield func(hermit.DialogueEntry, error) bool) {
		stored, err := h.openSession(ctx, nil, id)
		if err != nil {
			yield(hermit.DialogueEntry{}, err)
			return
		}
		defer stored.close()
		for line, err := range hermit.Lines(stored.from(0)) {
			if errors.Is(err, hermit.ErrTooLarge) { // a picture or a tool's output
				continue
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				yield(hermit.DialogueEntry{}, err)
				return
			}
			if entry, ok := parseRecord(line).entry(); ok && !yield(entry, nil) {
				return
			}
		}
		if stored.missing != nil {
			yield(hermit.DialogueEntry{}, stored.missing)
		}
	}
}

func (h *Host) openSession(ctx context.Context, env []string, id string) (*history, error) {
	home, err := h.home(hermit.ChildEnv(h.Env, env...))
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	path := findRollout(home, id)
	if path == "" {
		return nil, fmt.Errorf("%w: %s has no Codex session %q", hermit.ErrSessionLost, home, id)
	}
	return openHistory(path)
}

// readDialogue reads a stretch of a rollout that reaches to its end.
func readDialogue(data []byte) hermit.Dialogue {
	d := hermit.Dialogue{Busy: true}
	for line := range bytes.Lines(data) {
		r := parseRecord(line)
		switch r.Payload.Type {
		case "task_started":
			d.Busy = true
		case "task_complete", "turn_aborted":
			d.Busy = false
		}
		if entry, ok := r.entry(); ok {
			d.Entries = append(d.Entries, entry)
		}
	}
	return d
}

// A record is a line of a rollout.
type record struct {
	Timestamp time.Time
	Payload   note
}

// parseRecord returns the zero record for a line that is torn, or of another shape.
func parseRecord(line []byte) (r record) {
	if json.Unmarshal(line, &r) != nil {
		return record{}
	}
	return r
}

// entry returns the step of the conversation that r stores, if any.
func (r record) entry() (_ hermit.DialogueEntry, ok bool) {
	step := func(kind hermit.DialogueKind, text string) (hermit.DialogueEntry, bool) {
		return hermit.DialogueEntry{Time: r.Timestamp, Kind: kind, Text: text}, strings.TrimSpace(text) != ""
	}
	switch n := r.Payload; {
	case n.Type == "task_complete":
		var failure struct{ Message string }
		_ = json.Unmarshal(n.Error, &failure) // most turns have none
		return step(hermit.DialogueFailure, failure.Message)
	case n.Type == "turn_aborted":
		return step(hermit.DialogueFailure, "The turn was interrupted.")
	case n.Item.Type == "UserMessage":
		return step(hermit.DialoguePrompt, n.prompt())
	case n.Item.Type == "AgentMessage":
		return step(hermit.DialogueText, n.text())
	case n.Type == "function_call" || n.Type == "custom_tool_call":
		return step(hermit.DialogueTool, n.Name+" "+shellCommand(n.Arguments+n.Input))
	}
	return hermit.DialogueEntry{}, false
}

// shellCommand returns the command in a call's arguments or its JavaScript. If
// there is not exactly one, it returns all of the call.
func shellCommand(call string) string {
	const key = `"cmd":`
	_, rest, _ := strings.Cut(call, key)
	var command string
	if strings.Contains(rest, key) || json.NewDecoder(strings.NewReader(rest)).Decode(&command) != nil {
		return call
	}
	return command
}
