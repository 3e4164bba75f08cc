package acptest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// chatAPI is OpenAI's API for chat completions, as opencode uses it.
type chatAPI struct{}

// chatContent is what a message holds. It is sent as a string or as a list of parts.
type chatContent struct {
	texts  []string
	images int
}

func (c *chatContent) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		c.texts = []string{text}
		return nil
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		if part.Type == "image_url" {
			c.images++
		} else {
			c.texts = append(c.texts, part.Text)
		}
	}
	return err
}

func (chatAPI) key(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (chatAPI) parse(_ *http.Request, body []byte) (Request, error) {
	var sent struct {
		Model    string
		Tools    []struct{ Function struct{ Name string } }
		Messages []struct {
			Role    string
			Content chatContent
		}
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return Request{}, err
	}
	req := Request{Model: sent.Model, Body: string(body)}
	for _, tool := range sent.Tools {
		req.Tools = append(req.Tools, tool.Function.Name)
	}
	for _, m := range sent.Messages {
		switch m.Role {
		case "system":
			req.System += strings.Join(m.Content.texts, "\n") + "\n"
		case "tool":
			req.ToolResults = append(req.ToolResults, strings.Join(m.Content.texts, "\n"))
		case "user":
			req.Images += m.Content.images
			req.addUser(m.Content.texts)
		}
	}
	job, _, _ := strings.Cut(req.System, "\n")
	req.aside = len(req.Tools) == 0 && (strings.Contains(job, "title generator") || strings.Contains(job, "summar"))
	return req, nil
}

func (chatAPI) fail(w http.ResponseWriter, status int, text string) {
	code := "invalid_request_error"
	switch status {
	case http.StatusUnauthorized:
		code = "invalid_api_key"
	case http.StatusNotFound:
		code = "model_not_found"
	case http.StatusRequestEntityTooLarge:
		status, code = http.StatusBadRequest, "context_length_exceeded"
		text = "This model's maximum context length is 200000 tokens. " + text
	case http.StatusTooManyRequests:
		code = "rate_limit_exceeded"
		w.Header().Set("Retry-After", "3600")
	case http.StatusServiceUnavailable:
		code = "server_error"
	}
	writeJSON(w, status, `{"error":{"type":%q,"code":%q,"message":%s}}`, code, code, quote(text))
}

func (c chatAPI) aside(out stream) {
	c.text(out, "A summary")
	c.finish(out, hermittest.Step{})
}

func (chatAPI) text(out stream, piece string) {
	out.send(`{"id":"chat","choices":[{"index":0,"delta":{"role":"assistant","content":%s}}]}`, quote(piece))
}

func (chatAPI) finish(out stream, step hermittest.Step) {
	reason := "stop"
	if name, input := toolCall(step, "bash", ""); name != "" {
		reason = "tool_calls"
		call := fmt.Sprintf(`{"index":0,"id":"call_%s","type":"function","function":{"name":%s,"arguments":%s}}`, rand.Text(), quote(name), quote(string(input)))
		out.send(`{"id":"chat","choices":[{"index":0,"delta":{"role":"assistant","tool_calls":[%s]}}]}`, call)
	}
	if step.Truncated {
		reason = "length"
	}
	u := step.Tokens()
	out.send(`{"id":"chat","choices":[{"index":0,"delta":{},"finish_reason":%q}],"usage":`+
		`{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d},"completion_tokens":%d,"total_tokens":%d}}`,
		reason, u.Input, u.Cached, u.Output, u.Input+u.Output)
	out.send("[DONE]")
}
