package claudetest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

type usage struct {
	Input  int64 `json:"input_tokens"`
	Cached int64 `json:"cache_read_input_tokens"`
	Output int64 `json:"output_tokens"`
}

type message struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Role    string  `json:"role"`
	Model   string  `json:"model"`
	Content []block `json:"content"`
	Stop    string  `json:"stop_reason,omitempty"`
	Usage   usage   `json:"usage"`
}

func writeReply(w http.ResponseWriter, req Request, step hermittest.Step) {
	tokens := step.Tokens()
	m := message{
		ID: "msg_" + rand.Text(), Type: "message", Role: "assistant", Model: req.Model, Content: []block{},
		Stop: "end_turn", Usage: usage{tokens.Input - tokens.Cached, tokens.Cached, tokens.Output},
	}
	if step.Shell != "" {
		step.Tool, step.Input = "Bash", fmt.Appendf(nil, `{"command":%s}`, encode(step.Shell))
	}
	if step.Text != "" || step.Tool == "" {
		m.Content = append(m.Content, block{Type: "text", Text: cmp.Or(step.Text, "ok")})
	}
	if step.Tool != "" {
		input := json.RawMessage(cmp.Or(string(step.Input), "{}"))
		m.Content = append(m.Content, block{Type: "tool_use", ID: "toolu_" + rand.Text(), Name: step.Tool, Input: input})
		m.Stop = "tool_use"
	}
	if req.stream {
		writeEvents(w, m)
	} else {
		writeJSON(w, http.StatusOK, m)
	}
}

func writeEvents(w http.ResponseWriter, m message) {
	w.Header().Set("Content-Type", "text/event-stream")
	event := func(kind, fields string, args ...any) {
		fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fmt.Sprintf(fields, args...))
	}
	opening := m
	opening.Content, opening.Stop, opening.Usage.Output = []block{}, "", 1
	event("message_start", `,"message":%s`, encode(opening))
	for i, b := range m.Content {
		if b.Type == "text" {
			event("content_block_start", `,"index":%d,"content_block":{"type":"text","text":""}`, i)
			event("content_block_delta", `,"index":%d,"delta":{"type":"text_delta","text":%s}`, i, encode(b.Text))
		} else {
			event("content_block_start", `,"index":%d,"content_block":{"type":"tool_use","id":%q,"name":%s,"input":{}}`, i, b.ID, encode(b.Name))
			event("content_block_delta", `,"index":%d,"delta":{"type":"input_json_delta","partial_json":%s}`, i, encode(string(b.Input)))
		}
		event("content_block_stop", `,"index":%d`, i)
	}
	event("message_delta", `,"delta":{"stop_reason":%q},"usage":{"output_tokens":%d}`, m.Stop, m.Usage.Output)
	event("message_stop", "")
}

func writeFailure(w http.ResponseWriter, step hermittest.Step) {
	kind, status, text := "api_error", step.Status, cmp.Or(step.Text, "scripted failure")
	switch status {
	case http.StatusBadRequest:
		kind = "invalid_request_error"
	case http.StatusUnauthorized:
		kind = "authentication_error"
	case http.StatusNotFound:
		kind = "not_found_error"
	case http.StatusRequestEntityTooLarge:
		kind, status, text = "invalid_request_error", http.StatusBadRequest, "prompt is too long: 1200000 tokens > 1000000 maximum"
	case http.StatusTooManyRequests:
		kind = "rate_limit_error"
		reset := time.Now().Add(time.Hour).UTC()
		// The CLI reads the headers for a subscription, and for a key passes on only
		// the text. So this has the words of a spending limit too, really a 400.
		text += ". You will regain access on " + reset.Format("2006-01-02 at 15:04 UTC.")
		w.Header().Set("Retry-After", "3600")
		w.Header().Set("Anthropic-Ratelimit-Unified-Status", "rejected")
		w.Header().Set("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour")
		w.Header().Set("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(reset.Unix(), 10))
	case 529:
		kind = "overloaded_error"
	}
	writeJSON(w, status, json.RawMessage(fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":%s}}`, kind, encode(text))))
}

func encode[T string | message](v T) []byte {
	data, _ := json.Marshal(v) // neither type can fail
	return data
}
