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

// compose returns the whole reply for a step.
func compose(req Request, step hermittest.Step) message {
	tokens := step.Tokens()
	m := message{
		ID: "msg_" + rand.Text(), Type: "message", Role: "assistant", Model: req.Model, Content: []block{},
		Stop: "end_turn", Usage: usage{tokens.Input - tokens.Cached, tokens.Cached, tokens.Output},
	}
	if step.Shell != "" {
		step.Tool = "Bash"
		// A model words its description anew for each call.
		step.Input = fmt.Appendf(nil, `{"command":%s,"description":"Run step %d"}`, encode(step.Shell), req.replies+1)
	}
	if step.Silent && step.Text == "" && step.Tool == "" {
		return m
	}
	if req.thinks {
		m.Content = append(m.Content, block{Type: "thinking", Thinking: "A private thought.", Signature: rand.Text()})
	}
	if step.Text != "" || step.Tool == "" {
		m.Content = append(m.Content, block{Type: "text", Text: cmp.Or(step.Text, "ok")})
	}
	if step.Tool != "" {
		input := json.RawMessage(cmp.Or(string(step.Input), "{}"))
		m.Content = append(m.Content, block{Type: "tool_use", ID: "toolu_" + rand.Text(), Name: step.Tool, Input: input})
		m.Stop = "tool_use"
	}
	if step.Truncated {
		m.Stop = "max_tokens"
	}
	return m
}

// writePlanUsage adds the headers that the CLI reads under a subscription.
func writePlanUsage(h http.Header, now time.Time) {
	const prefix = "Anthropic-Ratelimit-Unified-"
	after := func(d time.Duration) string { return strconv.FormatInt(now.Truncate(time.Hour).Add(d).Unix(), 10) }
	h.Set(prefix+"Status", "allowed")
	h.Set(prefix+"Representative-Claim", "five_hour")
	h.Set(prefix+"Reset", after(3*time.Hour))
	h.Set(prefix+"5h-Utilization", "0.25")
	h.Set(prefix+"5h-Reset", after(3*time.Hour))
	h.Set(prefix+"7d-Utilization", "0.1")
	h.Set(prefix+"7d-Reset", after(72*time.Hour))
}

func writeFailure(w http.ResponseWriter, step hermittest.Step) {
	kind, status, text := "api_error", step.Status, cmp.Or(step.Text, "scripted failure")
	switch status {
	case http.StatusBadRequest:
		kind = "invalid_request_error"
	case http.StatusUnauthorized:
		kind = "authentication_error"
	case http.StatusForbidden:
		kind = "permission_error"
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
