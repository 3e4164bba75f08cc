package claudetest

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A Request is what the CLI showed the model.
type Request struct {
	Session string
	Model   string
	// Effort is how hard the model is asked to think, if it is told.
	Effort string
	// Subagent marks the request of a sub-agent, whose prompts are its own.
	Subagent bool
	// System is the system prompt.
	System string
	// Prompts are the user's messages, oldest first, less the reminders that the
	// CLI adds. Prompt is the one that began the turn; any after it were steered.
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

	stream, thinks bool
	// script is the message whose script is obeyed, and replies counts the model's since then.
	script  string
	replies int
}

type block struct {
	Type    string          `json:"type"`
	Text    string          `json:"text,omitempty"`
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Content blocks          `json:"content,omitempty"`

	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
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
		Thinking struct{ Type string }
		Output   struct{ Effort string } `json:"output_config"`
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
	req := Request{Model: in.Model, Effort: in.Output.Effort, System: in.System.text(), Body: string(body), stream: in.Stream}
	req.thinks = in.Thinking.Type != "" && in.Thinking.Type != "disabled"
	for _, tool := range in.Tools {
		req.Tools = append(req.Tools, tool.Name)
	}
	midTurn := false // the model's last message called a tool
	for i, m := range in.Messages {
		if m.Role == "assistant" {
			midTurn = slices.ContainsFunc(m.Content, func(b block) bool { return b.Type == "tool_use" })
			if midTurn || i+1 == len(in.Messages) || !strings.Contains(in.Messages[i+1].Content.text(), cutOff) {
				req.replies++
			}
			continue
		}
		for _, b := range m.Content {
			req.add(m.Role, b, midTurn)
		}
	}
	return req, nil
}

// cutOff is in what the CLI says after a reply that broke off. That reply does
// not count, so its step is played again.
const cutOff = "Your response above was cut off mid-stream"

var steered = sync.OnceValue(func() *regexp.Regexp { // not at start-up, which every hook call pays for
	return regexp.MustCompile(`(?s)The user sent a new message while you were working:\n(.*?)\n\nThis is how Claude Code surfaces`)
})

func (r *Request) add(role string, b block, midTurn bool) {
	text := b.Text + b.Content.text()
	steers := steered().FindAllStringSubmatch(text, -1)
	notice := b.Type == "text" && strings.Contains(text, "<task-notification>")
	switch {
	case b.Type == "image":
		r.Images++
	case b.Type == "tool_result":
		r.ToolResults = append(r.ToolResults, text)
	case notice && midTurn:
		r.follow(text)
	case b.Type == "text" && role == "user" && steers == nil && (notice || isPrompt(text)):
		r.Prompts = append(r.Prompts, text)
		r.Prompt = text
		r.ToolResults = nil
		r.script = text
		r.replies = 0
	}
	for _, steer := range steers {
		r.Prompts = append(r.Prompts, steer[1])
		r.follow(steer[1])
	}
}

// follow changes to the script in a message that came in mid-turn, if it has one.
func (r *Request) follow(text string) {
	if _, ok := hermittest.ParseScript(text); ok {
		r.script = text
		r.replies = 0
	}
}

// isPrompt tells the user's words from what the CLI adds in the user's name.
func isPrompt(text string) bool {
	added := []string{"<system-reminder>", "Stop hook feedback:", "[Image", "[Request interrupted", "<local-command-", "<command-name>/model<"}
	return !slices.ContainsFunc(added, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
