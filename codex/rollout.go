package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A rollout is Codex's transcript of a thread, one JSON record a line, at
// sessions/YYYY/MM/DD/rollout-<time>-<id>.jsonl.

// findRollout returns the path of a thread's rollout, or "".
func findRollout(home, id string) string {
	if !isUUID(id) {
		return ""
	}
	// An id starts with its time, which names the folder unless the zone has changed.
	millis, _ := strconv.ParseInt(id[:8]+id[9:13], 16, 64)
	sessions := filepath.Join(home, "sessions")
	for _, day := range []string{time.UnixMilli(millis).Format("2006/01/02"), "*/*/*"} {
		if found, _ := fs.Glob(os.DirFS(sessions), day+"/rollout-*-"+id+".jsonl"); len(found) > 0 {
			return filepath.Join(sessions, filepath.FromSlash(found[0]))
		}
	}
	return ""
}

// A header is what the first record of a rollout says of it.
type header struct {
	ID     string `json:"id"`
	Dir    string `json:"cwd"`
	Parent string `json:"parent_thread_id"` // of a sub-agent
	Origin string `json:"forked_from_id"`
	path   string
}

func readHeader(path string) (header, bool) {
	f, err := os.Open(path)
	if err != nil {
		return header{}, false
	}
	defer f.Close()
	for _, size := range []int{2 << 10, 256 << 10} {
		data := make([]byte, size)
		n, _ := f.ReadAt(data, 0)
		line, _, _ := bytes.Cut(data[:n], []byte("\n"))
		// Nearly all of the record is the system prompt, which comes last.
		if start, _, ok := bytes.Cut(line, []byte(`,"base_instructions":`)); ok && size < 4<<10 {
			line = append(start, "}}"...)
		}
		var first struct {
			Type    string
			Payload header
		}
		if json.Unmarshal(line, &first) == nil && first.Payload.Dir != "" {
			h := first.Payload
			h.path = path
			return h, first.Type == "session_meta" && isUUID(h.ID) && strings.HasSuffix(path, h.ID+".jsonl")
		}
	}
	return header{}, false
}

// A note is the payload of an event_msg or a response_item record.
type note struct {
	Type string
	Info *tokenCount
	Item struct {
		Type, Delivery string
		Content        []struct{ Text string }
	}
	// Of a tool call, and of its result.
	Name, Arguments, Input string
	Call                   string `json:"call_id"`
	Output                 json.RawMessage
	// Of a message.
	Role    string
	Content json.RawMessage
	// Replacement is all that a compaction left.
	Replacement json.RawMessage `json:"replacement_history"`
	// Of a turn that failed.
	Error json.RawMessage
}

func (n note) text() (text string) {
	for _, part := range n.Item.Content {
		text += part.Text
	}
	return text
}

// prompt is the text of a UserMessage, less what we put before it.
func (n note) prompt() string { return withoutRoleNote(withoutPersona(n.text())) }

type tokenCount struct {
	Total tokens `json:"total_token_usage"` // of the thread
	Last  tokens `json:"last_token_usage"`  // of the last request: the size of the context
}

// lastNote returns the last note beyond floor whose line has word in it and
// that ok accepts. With a floor of 0, that may be one that a fork inherited. It
// looks at the last 32 MiB at most, and mostly at far less.
func lastNote(path string, floor int64, word string, ok func(note) bool) note {
	h, err := openHistory(path)
	if err != nil {
		return note{}
	}
	defer h.close()
	if floor > 0 {
		floor += h.inherited()
	}
	size := h.size()
	for _, window := range []int64{128 << 10, 2 << 20, 32 << 20} {
		start := min(size, max(floor, size-window))
		data, _ := h.tail(start)
		for _, line := range slices.Backward(bytes.Split(data, []byte("\n"))) {
			var record struct{ Payload note }
			if bytes.Contains(line, []byte(word)) && json.Unmarshal(line, &record) == nil && ok(record.Payload) {
				return record.Payload
			}
		}
		if start <= floor {
			break
		}
	}
	return note{}
}

func readTokens(path string) tokenCount {
	n := lastNote(path, 0, `"token_count"`, func(n note) bool { return n.Type == "token_count" && n.Info != nil })
	return *cmp.Or(n.Info, &tokenCount{})
}

func lastPrompt(path string, floor int64) string {
	return withoutPersona(lastNote(path, floor, `"UserMessage"`, func(n note) bool { return n.Item.Type == "UserMessage" }).text())
}

// firstPrompt returns the message with which a thread began, less the persona and
// our note on its role.
func firstPrompt(path string) string {
	h, err := openHistory(path)
	if err != nil {
		return ""
	}
	defer h.close()
	for line := range hermit.Lines(io.LimitReader(h.from(0), 32<<20)) {
		var record struct{ Payload note }
		if !bytes.Contains(line, []byte(`"UserMessage"`)) || json.Unmarshal(line, &record) != nil || record.Payload.Item.Type != "UserMessage" {
			continue
		}
		return record.Payload.prompt()
	}
	return ""
}

// storedMessage finds the model's last message with this text.
func storedMessage(path string, floor int64, text string) (_ note, found bool) {
	n := lastNote(path, floor, `"AgentMessage"`, func(n note) bool { return n.Item.Type == "AgentMessage" && n.text() == text })
	return n, n.Item.Type != ""
}

// storedErrorInfo returns the code with which the last turn beyond floor failed.
func storedErrorInfo(path string, floor int64) json.RawMessage {
	n := lastNote(path, floor, `"task_complete"`, func(n note) bool { return n.Type == "task_complete" })
	var stored struct {
		Info json.RawMessage `json:"codex_error_info"`
	}
	_ = json.Unmarshal(n.Error, &stored) // without it, the wording decides
	return stored.Info
}

// A storedCall is the last tool call of a turn.
type storedCall struct {
	// text is its name and arguments.
	text string
	// open says that it had not returned, and resumed that it is a cell of
	// JavaScript which the model had gone back to waiting for.
	open, resumed bool
}

// lastCall reads the last turn's last call, if it made any.
func lastCall(path string) storedCall {
	isCall := func(n note) bool { return n.Type == "function_call" || n.Type == "custom_tool_call" }
	last := func(ok func(note) bool) note {
		return lastNote(path, 0, "", func(n note) bool { return n.Type == "task_started" || ok(n) })
	}
	begun := last(func(n note) bool { return isCall(n) && n.Name != "wait" })
	latest := last(func(n note) bool { return isCall(n) || n.Output != nil })
	return storedCall{
		text:    begun.Name + " " + begun.Arguments + begun.Input,
		open:    isCall(latest) || bytes.Contains(latest.Output, []byte("aborted by user")) || bytes.Contains(latest.Output, []byte("Script terminated")),
		resumed: last(isCall).Name == "wait",
	}
}

// imageDir returns the folder of a thread's generated images, or "" if there is
// none or it lies behind a link.
func imageDir(home, id string) string {
	dir := filepath.Join(home, "generated_images", id)
	if id == "" || !isFolder(filepath.Dir(dir)) || !isFolder(dir) {
		return ""
	}
	return dir
}

// generated lists a thread's images that are not among old, oldest first. The
// stream says nothing of them.
func generated(home, id string, old []string) (paths []string) {
	if id == "" {
		return nil
	}
	dir := filepath.Join(home, "generated_images", id)
	entries, _ := os.ReadDir(dir)
	written := map[string]time.Time{}
	for _, e := range entries {
		path := filepath.Join(dir, e.Name())
		switch strings.ToLower(filepath.Ext(path)) {
		case ".png", ".jpg", ".jpeg", ".webp", ".gif":
			if info, err := e.Info(); err == nil && info.Mode().IsRegular() && !slices.Contains(old, path) {
				paths, written[path] = append(paths, path), info.ModTime()
			}
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return written[a].Compare(written[b]) })
	return paths
}
