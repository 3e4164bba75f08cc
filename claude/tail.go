package claude

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A tail is how far a transcript, and the files beside it, have been read.
type tail struct {
	// Files are by their base names.
	Files map[string]tailMark `json:"files"`
	// Model is the last to have answered, and Cost the last total.
	Model string  `json:"model,omitempty"`
	Cost  float64 `json:"cost,omitempty"`
}

// A tailMark has the last request too, since each of its blocks is a row that repeats its usage.
type tailMark struct {
	Offset  int64        `json:"offset"`
	Message string       `json:"message,omitempty"`
	Usage   hermit.Usage `json:"usage,omitzero"`
}

// Tail implements [hermit.Tailer]. It leaves out headless turns, since whoever ran
// them had their events. There is a cost only under [Host.CostLine].
func (h *Host) Tail(ctx context.Context, spec hermit.Spec, bookmark string, each func(hermit.Event)) (string, error) {
	s, err := h.storeFor(hermit.ChildEnv(h.Env, spec.Env...))
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return bookmark, err
	}
	path := s.find(spec.Dir, spec.Resume)
	if path == "" {
		return bookmark, lost(spec.Resume)
	}
	var t tail
	if json.Unmarshal([]byte(bookmark), &t) != nil || t.Files == nil {
		t = tail{Files: map[string]tailMark{}}
	}
	// Sub-agents come first, so that their requests precede the end of the turn.
	err = eachFile(filepath.Join(sidecar(path), "subagents"), func(file string) error {
		if filepath.Ext(file) == transcriptExt {
			t.read(file, func(line []byte, mark *tailMark) { t.row(line, mark, true, each) })
		}
		return nil
	})
	t.read(path, func(line []byte, mark *tailMark) { t.row(line, mark, false, each) })
	t.read(costPath(path), func(line []byte, _ *tailMark) { t.cost(line, each) })
	next, _ := json.Marshal(t) // its numbers came from JSON
	return string(next), err
}

func (t *tail) read(path string, each func(line []byte, mark *tailMark)) {
	mark := t.Files[filepath.Base(path)]
	info, err := os.Stat(path)
	if err != nil || info.Size() == mark.Offset {
		return
	}
	mark.Offset = min(mark.Offset, info.Size()) // one that was rewritten must not count again
	f, err := os.Open(path)
	if err != nil {
		return
	}
	defer f.Close()
	mark.Offset = session.ReadOn(f, mark.Offset, func(line []byte) { each(line, &mark) })
	t.Files[filepath.Base(path)] = mark
}

func (t *tail) row(line []byte, mark *tailMark, subagent bool, each func(hermit.Event)) {
	var r storedRow
	if json.Unmarshal(line, &r) != nil || strings.HasPrefix(r.Entrypoint, "sdk") {
		return
	}
	emit := func(e hermit.Event) {
		e.Time = r.Timestamp
		e.Subagent = subagent
		each(e)
	}
	if m := r.Message; r.Type == "assistant" && m.Usage.total() > 0 {
		if m.ID != mark.Message {
			mark.Message = m.ID
			mark.Usage = hermit.Usage{}
		}
		if !subagent {
			t.Model = m.Model
		}
		if more := m.Usage.usage().Since(mark.Usage); more != (hermit.Usage{}) {
			mark.Usage = mark.Usage.Add(more)
			emit(hermit.Event{Kind: hermit.EventUsage, Usage: more, Model: m.Model})
		}
	}
	if e := r.said(); e.Kind != "" && !subagent {
		emit(e)
	}
	for _, b := range r.Message.Content {
		if e, ok := b.event(); ok {
			emit(e)
		}
	}
}

// said returns what the row is apart from tools and usage, or the zero Event.
func (r storedRow) said() hermit.Event {
	switch text := r.Message.Content.text(); {
	case r.Attachment.Type == "queued_command" && r.Attachment.CommandMode == "prompt":
		return hermit.Event{Kind: hermit.EventSteer, Text: r.Attachment.Prompt.text()}
	case r.Subtype == "turn_duration":
		return hermit.Event{Kind: hermit.EventTurnEnd}
	case r.Failed:
		return hermit.Event{Kind: hermit.EventTurnEnd, Err: errors.New(text)}
	case strings.TrimSpace(text) == "":
	case r.Type == "assistant" && r.Message.Model != "<synthetic>":
		return hermit.Event{Kind: hermit.EventText, Text: text}
	case r.Type != "user":
	case strings.HasPrefix(text, "[Request interrupted"):
		return hermit.Event{Kind: hermit.EventTurnEnd, Err: hermit.ErrInterrupted}
	case strings.HasPrefix(text, "Stop hook feedback"):
		return hermit.Event{Kind: hermit.EventSteer, Text: text}
	case r.prompt() != "":
		return hermit.Event{Kind: hermit.EventTurnStart, Text: r.prompt()}
	case strings.HasPrefix(text, "<channel "): // a chat message, from a plugin
		return hermit.Event{Kind: hermit.EventTurnStart, Text: text}
	}
	return hermit.Event{}
}

// cost takes a total. One that is lower is where a new process began, after the last
// had no chance to store its own.
func (t *tail) cost(line []byte, each func(hermit.Event)) {
	var c costNote
	if json.Unmarshal(line, &c) != nil {
		return
	}
	if c.Total > t.Cost {
		each(hermit.Event{Kind: hermit.EventUsage, Time: c.Time, Usage: hermit.Usage{Cost: c.Total - t.Cost}, Model: t.Model})
	}
	t.Cost = c.Total
}

// A storedRow is a row with all that a reader of the conversation needs.
type storedRow struct {
	row
	Timestamp  time.Time
	Entrypoint string
	Failed     bool `json:"isApiErrorMessage"`
	Attachment struct {
		Type, CommandMode string
		Prompt            content
	}
}
