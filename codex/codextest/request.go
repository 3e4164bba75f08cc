package codextest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A Request is one call of the model. It holds the whole conversation so far.
type Request struct {
	// Session is the thread's id, and Parent that of the thread that spawned
	// it, if it is a sub-agent's.
	Session, Parent string
	Model           string
	// Sandbox is the mode in force, such as "read-only".
	Sandbox string
	// System is all that Codex itself told the model, AGENTS.md included.
	System string
	// Prompts are what the user said, oldest first. Prompt is the last of them.
	Prompts []string
	Prompt  string
	// ToolResults holds what the tools have returned since Prompt.
	ToolResults []string
	// Images counts the pictures in the prompts.
	Images int
	// Body is the request as it was sent.
	Body string

	step    int  // how many steps of the script have been played
	running int  // the shell session of a command that has not ended
	aside   bool // Codex asks for its own ends, such as a summary
}

type part struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// An item is one entry of a request's input or of a response's output.
type item struct {
	Type      string          `json:"type"`
	Role      string          `json:"role,omitempty"`
	Phase     string          `json:"phase,omitempty"`
	Content   []part          `json:"content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Namespace string          `json:"namespace,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
}

func parseRequest(header http.Header, body []byte) (Request, error) {
	var turn struct {
		Thread  string `json:"thread_id"`
		Parent  string `json:"parent_thread_id"`
		Sandbox string `json:"sandbox_mode"`
		Kind    string `json:"request_kind"`
		Source  string `json:"thread_source"`
	}
	if err := json.Unmarshal([]byte(header.Get("X-Codex-Turn-Metadata")), &turn); err != nil {
		return Request{}, fmt.Errorf("x-codex-turn-metadata: %w", err)
	}
	var sent struct {
		Model, Instructions string
		Input               []item
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return Request{}, err
	}
	r := Request{
		Session: turn.Thread, Parent: turn.Parent, Sandbox: turn.Sandbox, Model: sent.Model,
		System: sent.Instructions, Body: string(body), aside: turn.Kind != "turn" || turn.Source == "thread_title",
	}
	for _, it := range sent.Input {
		r.add(it)
	}
	return r, nil
}

func (r *Request) add(it item) {
	switch {
	case it.Output != nil:
		result := outputText(it.Output)
		r.ToolResults, r.running = append(r.ToolResults, result), 0
		if strings.HasPrefix(it.CallID, stepCall) {
			r.step++
		}
		status, _, _ := strings.Cut(result, "\nOutput:")
		if _, id, ok := strings.Cut(status, "Process running with session ID "); ok {
			_, _ = fmt.Sscan(id, &r.running)
		}
	case it.Role != "assistant":
		// A sub-agent's task comes as a message from its parent.
		spoken := it.Role == "user" || it.Type == "agent_message" && r.Parent != ""
		for _, p := range it.Content {
			switch {
			case p.Type == "input_image":
				r.Images++
			case spoken && !fromCodex(p.Text):
				r.Prompts, r.Prompt = append(r.Prompts, p.Text), p.Text
				r.ToolResults, r.step, r.running = nil, 0, 0
			default:
				r.System += "\n" + p.Text
			}
		}
	}
}

// fromCodex recognises what Codex adds in the user's name.
func fromCodex(text string) bool {
	marks := []string{"<environment_context>", "# AGENTS.md instructions", "<turn_aborted>", "<image", "</image>"}
	return text == "" || slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(text, mark) })
}

// outputText reads a tool's result, which is a string or a list of parts.
func outputText(raw json.RawMessage) (text string) {
	var parts []part
	if json.Unmarshal(raw, &text) != nil && json.Unmarshal(raw, &parts) == nil {
		for _, p := range parts {
			text += p.Text
		}
	}
	return text
}
