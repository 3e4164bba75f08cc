package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// maxTurnBytes is how far back in a transcript the start of a turn is sought.
	maxTurnBytes = 16 << 20
	// flushPatience bounds the wait for Claude Code, which writes its transcript in batches.
	flushPatience = 2 * time.Second
)

func replyCheck(ctx context.Context, in *Input) (Output, error) {
	if in.Event != Stop || in.Continued || in.Subagent != "" {
		return Output{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, flushPatience)
	defer cancel()
	for {
		data, err := tail(in.Transcript, maxTurnBytes)
		chat, closing := lastTurn(data)
		flushed := in.LastMessage == "" || closing != "" && strings.HasSuffix(strings.TrimSpace(in.LastMessage), closing)
		if !flushed && ctx.Err() == nil {
			time.Sleep(50 * time.Millisecond)
			continue
		}
		if chat == "" {
			return Output{}, err
		}
		return Output{Block: "This turn began with a direct message on Telegram, and no reply was sent. The sender cannot see this terminal. " +
			"Answer now with " + replyTool + " and chat_id " + chat + "."}, nil
	}
}

func tail(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(f, max(0, info.Size()-limit), limit))
}

type transcriptRow struct {
	Type      string `json:"type"`
	Meta      bool   `json:"isMeta"`
	Summary   bool   `json:"isCompactSummary"`
	Sidechain bool   `json:"isSidechain"`
	Message   struct {
		Content json.RawMessage `json:"content"`
	} `json:"message"`
}

type contentBlock struct {
	Type   string `json:"type"`
	Text   string `json:"text"`
	ID     string `json:"id"`
	Name   string `json:"name"`
	Of     string `json:"tool_use_id"`
	Failed bool   `json:"is_error"`
}

func (r transcriptRow) blocks() (blocks []contentBlock) {
	var text string
	if json.Unmarshal(r.Message.Content, &text) == nil {
		return []contentBlock{{Type: "text", Text: text}}
	}
	_ = json.Unmarshal(r.Message.Content, &blocks) // a shape that we do not know holds nothing for us
	return blocks
}

// lastTurn reads a transcript backwards. It returns the direct chat that began
// the last turn, if that is still owed a reply, and the text that closes the turn.
func lastTurn(transcript []byte) (chat, closing string) {
	// A group's id is negative, and silence there is allowed.
	direct := regexp.MustCompile(`^(?:A message arrived from .*\n)?\s*<channel source="(?:plugin:telegram:)?telegram"[^>]*? chat_id="([0-9]+)"`)
	failed := map[string]bool{}
	last, injected := true, false
	for _, line := range slices.Backward(bytes.Split(transcript, []byte("\n"))) {
		var row transcriptRow
		if json.Unmarshal(line, &row) != nil || row.Sidechain || row.Summary || row.Type != "user" && row.Type != "assistant" {
			continue
		}
		for _, b := range slices.Backward(row.blocks()) {
			switch {
			case b.Type == "tool_result":
				failed[b.Of], injected = b.Failed, false
			case b.Type == "tool_use" && b.Name == replyTool && !failed[b.ID]:
				return "", closing
			case b.Type != "text":
			case row.Type == "assistant" && injected:
				return "", closing // what was injected after this answer began the turn
			case row.Type == "assistant" && last:
				closing = strings.TrimSpace(b.Text)
			case row.Type == "user":
				if m := direct.FindStringSubmatch(strings.TrimSpace(b.Text)); m != nil {
					return m[1], closing
				}
				if injected = true; !row.Meta {
					return "", closing
				}
			}
			last = false
		}
	}
	return "", closing
}
