package codex

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// Follow implements [hermit.Follower]. A rollout does not record a request for
// approval, so WaitingFor is always empty.
func (h *Host) Follow(ctx context.Context, spec hermit.Spec, n int) (hermit.Dialogue, error) {
	id := spec.Resume
	home, err := h.home(hermit.ChildEnv(h.Env, spec.Env...))
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return hermit.Dialogue{}, err
	}
	path := findRollout(home, id)
	if path == "" {
		return hermit.Dialogue{}, fmt.Errorf("%w: %s has no Codex session %q", hermit.ErrSessionLost, home, id)
	}
	f, err := os.Open(path)
	if err != nil {
		return hermit.Dialogue{}, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return hermit.Dialogue{}, err
	}
	var d hermit.Dialogue
	n = max(1, n)
	for _, window := range []int64{32 << 10, 2 << 20, 32 << 20} {
		data := make([]byte, min(size, window))
		if _, err := f.ReadAt(data, size-int64(len(data))); err != nil {
			return hermit.Dialogue{}, err
		}
		if d = readDialogue(data); len(d.Entries) >= n || window >= size {
			break
		}
	}
	d.Entries = d.Entries[max(0, len(d.Entries)-n):]
	return d, nil
}

// readDialogue reads a stretch of a rollout that reaches to its end.
func readDialogue(data []byte) hermit.Dialogue {
	d := hermit.Dialogue{Busy: true}
	for line := range bytes.Lines(data) {
		var record struct {
			Timestamp time.Time
			Payload   note
		}
		if json.Unmarshal(line, &record) != nil {
			continue
		}
		add := func(kind hermit.DialogueKind, text string) {
			if strings.TrimSpace(text) != "" {
				d.Entries = append(d.Entries, hermit.DialogueEntry{Time: record.Timestamp, Kind: kind, Text: text})
			}
		}
		switch n := record.Payload; {
		case n.Type == "task_started":
			d.Busy = true
		case n.Type == "task_complete":
			var failure struct{ Message string }
			_ = json.Unmarshal(n.Error, &failure) // most turns have none
			d.Busy = false
			add(hermit.DialogueFailure, failure.Message)
		case n.Type == "turn_aborted":
			d.Busy = false
			add(hermit.DialogueFailure, "The turn was interrupted.")
		case n.Item.Type == "UserMessage":
			add(hermit.DialoguePrompt, n.text())
		case n.Item.Type == "AgentMessage":
			add(hermit.DialogueText, n.text())
		case n.Type == "function_call" || n.Type == "custom_tool_call":
			add(hermit.DialogueTool, n.Name+" "+shellCommand(n.Arguments+n.Input))
		}
	}
	return d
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
