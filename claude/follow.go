package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// transcriptLag is how far the transcript and the registry may be apart.
const transcriptLag = 20 * time.Second

// Follow implements [hermit.Follower]. The transcript does not say when a turn
// ends or waits, so that comes from the CLI's registry of sessions.
func (h *Host) Follow(ctx context.Context, spec hermit.Spec, n int) (hermit.Dialogue, error) {
	id := spec.Resume
	s, err := h.storeFor(hermit.ChildEnv(h.Env, spec.Env...))
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return hermit.Dialogue{}, err
	}
	path := s.find(spec.Dir, id)
	if path == "" {
		return hermit.Dialogue{}, lost(id)
	}
	// Asked before and after, so that a turn which begins or ends meanwhile counts as running.
	before, errBefore := s.instances()
	entries, err := lastEntries(path, max(1, n))
	after, errAfter := s.instances()
	d := hermit.Dialogue{Entries: entries}
	running := false
	for _, in := range slices.Concat(before, after) {
		if in.Session == id {
			running = true
			d.Busy = d.Busy || in.Busy
			d.WaitingFor = in.WaitingFor
		}
	}
	if len(entries) == 0 {
		d.Busy = true
	} else if last := entries[len(entries)-1]; last.Kind == hermit.DialoguePrompt || last.Kind == hermit.DialogueTool {
		// A turn may end with no words, but the two files are not written in step.
		d.Busy = d.Busy || !running || time.Since(last.Time) < transcriptLag
	}
	return d, cmp.Or(err, errBefore, errAfter)
}

func lastEntries(path string, n int) ([]hermit.DialogueEntry, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	var found []hermit.DialogueEntry
	for line, err := range linesBackward(f, info.Size()) {
		if err != nil {
			return nil, err
		}
		entries := entriesIn(line)
		slices.Reverse(entries)
		if found = append(found, entries...); len(found) >= n {
			found = found[:n]
			break
		}
	}
	slices.Reverse(found)
	return found, nil
}

func entriesIn(line []byte) (entries []hermit.DialogueEntry) {
	var r storedRow
	if json.Unmarshal(line, &r) != nil || r.IsSidechain {
		return nil
	}
	add := func(kind hermit.DialogueKind, text string) {
		if strings.TrimSpace(text) != "" {
			entries = append(entries, hermit.DialogueEntry{Time: r.Timestamp, Kind: kind, Text: text})
		}
	}
	switch text := r.Message.Content.text(); {
	case r.Attachment.Type == "queued_command" && r.Attachment.CommandMode == "prompt": // typed during a turn
		add(hermit.DialoguePrompt, r.Attachment.Prompt.text())
	case r.Type == "user" && strings.HasPrefix(text, "[Request interrupted"):
		add(hermit.DialogueFailure, "The turn was interrupted.")
	case r.Type == "user":
		add(hermit.DialoguePrompt, r.prompt())
	case r.Type != "assistant":
	case r.Failed:
		add(hermit.DialogueFailure, text)
	case r.Message.Model != "<synthetic>":
		add(hermit.DialogueText, text)
		for _, b := range r.Message.Content {
			if b.Type == "tool_use" {
				add(hermit.DialogueTool, strings.TrimSpace(b.Name+" "+mainArgument(b.Input)))
			}
		}
	}
	return entries
}

func mainArgument(input json.RawMessage) string {
	var in struct {
		Command, Pattern, URL, Description string
		Path                               string `json:"file_path"`
	}
	_ = json.Unmarshal(input, &in) // the tool's name will do
	return cmp.Or(in.Command, in.Path, in.Pattern, in.URL, in.Description)
}
