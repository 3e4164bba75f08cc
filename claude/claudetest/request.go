package claudetest

import (
	"encoding/json"
	"strings"
)

// A Request is what the CLI showed the model.
type Request struct {
	Session string
	Model   string
	// System is the system prompt.
	System string
	// Prompts are the user's messages, oldest first, less the reminders that the
	// CLI adds. Prompt is the last of them.
	Prompts []string
	Prompt  string
	// ToolResults holds what the tools have returned since Prompt, and Images
	// counts the pictures in the user's messages.
	ToolResults []string
	Images      int
	// Tools names the tools on offer.
	Tools []string
	// Body is the whole request, as JSON.
	Body string

	stream  bool
	replies int // of the model, since Prompt
}

type block struct {
	Type    string          `json:"type"`
	Text    string          `json:"text,omitempty"`
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Content blocks          `json:"content,omitempty"`
}

// blocks is a list of blocks, or a string that stands for one of text.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	return json.Unmarshal(data, (*[]block)(b))
}

func (b blocks) text() string {
	parts := make([]string, len(b))
	for i, part := range b {
		parts[i] = part.Text
	}
	return strings.Join(parts, "\n")
}

func parseRequest(body []byte) (Request, error) {
	var in struct {
		Model    string
		Stream   bool
		System   blocks
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content blocks
		}
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return Request{}, err
	}
	req := Request{Model: in.Model, System: in.System.text(), Body: string(body), stream: in.Stream}
	for _, tool := range in.Tools {
		req.Tools = append(req.Tools, tool.Name)
	}
	for _, m := range in.Messages {
		switch m.Role {
		case "assistant":
			req.replies++
		case "user":
			for _, b := range m.Content {
				req.add(b)
			}
		}
	}
	return req, nil
}

func (r *Request) add(b block) {
	switch {
	case b.Type == "image":
		r.Images++
	case b.Type == "tool_result":
		r.ToolResults = append(r.ToolResults, b.Content.text())
	case b.Type == "text" && isPrompt(b.Text):
		r.Prompts = append(r.Prompts, b.Text)
		r.Prompt, r.ToolResults, r.replies = b.Text, nil, 0
	}
}

// isPrompt tells what starts a turn from what the CLI adds in the user's name.
func isPrompt(text string) bool {
	if strings.HasPrefix(text, "<system-reminder>") {
		return strings.Contains(text, "<task-notification>")
	}
	return !strings.HasPrefix(text, "Stop hook feedback:") && !strings.HasPrefix(text, "[Image")
}
