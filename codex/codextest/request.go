package codextest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A Request is one call of the model. It holds the whole conversation so far.
type Request struct {
	// Session is the thread's id, and Parent that of the thread that spawned
	// it, if it is a sub-agent's.
	Session, Parent string
	Model           string
	// Sandbox is the mode in force, such as "read-only".
	Sandbox string
	// System is all that Codex itself told the model, AGENTS.md and the reports
	// of sub-agents included.
	System string
	// Prompts are what the user said, oldest first, steered words too. Prompt is
	// the last of them.
	Prompts []string
	Prompt  string
	// ToolResults holds what the tools have returned since the turn began, or
	// since a steer brought a new script. A slow command has one result.
	ToolResults []string
	// Images counts the pictures in the prompts.
	Images int
	// Body is the request as it was sent.
	Body string

	place   place
	running running
	// codeMode says that the model is offered its shell only through JavaScript.
	codeMode bool
	// aside says that Codex asks for its own ends, such as a summary, or that
	// the host tries a model's name.
	aside bool
}

// A place says which reply a request asks for. A retry has the same.
type place struct {
	turn string
	// prompt is the index of the prompt whose script is being played.
	prompt int
	step   int
}

// running names what a tool call left unfinished: a cell of JavaScript, or the
// shell session of a command.
type running struct {
	cell    string
	session int
}

type part struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Payload is a message between agents, which only the service can read.
	Payload string `json:"encrypted_content,omitempty"`
}

// An item is one entry of a request's input or of a response's output.
type item struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitempty"`
	Role      string          `json:"role,omitempty"`
	Phase     string          `json:"phase,omitempty"`
	Content   []part          `json:"content,omitzero"`
	Summary   []part          `json:"summary,omitzero"`
	CallID    string          `json:"call_id,omitempty"`
	Namespace string          `json:"namespace,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
}

func parseRequest(header http.Header, body []byte) (Request, error) {
	var turn struct {
		ID      string `json:"turn_id"`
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
		Input, Tools        []item
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return Request{}, err
	}
	r := reader{Request: Request{
		Session:  turn.Thread,
		Parent:   turn.Parent,
		Sandbox:  turn.Sandbox,
		Model:    sent.Model,
		System:   sent.Instructions,
		Body:     string(body),
		place:    place{turn: turn.ID},
		codeMode: !slices.ContainsFunc(sent.Tools, func(tool item) bool { return tool.Name == shellTool }),
		aside:    turn.Kind != "turn" || turn.Source == "thread_title" || sent.Instructions == "Say ok.",
	}}
	for _, it := range sent.Input {
		r.add(it)
	}
	return r.Request, nil
}

// script returns the steps that the request's prompts bring, if they bring any.
func (r Request) script() ([]hermittest.Step, bool) {
	if len(r.Prompts) == 0 {
		return nil, false
	}
	return hermittest.ParseScript(r.Prompts[r.place.prompt])
}

// A reader goes through a conversation, to find where its script stands.
type reader struct {
	Request
	// begun says that the prompt of the present turn has been read, so that any
	// other is a steer.
	begun bool
	// answered says that the model's last word was an answer. That counts as a
	// step only once something follows it, as a retry has it too.
	answered bool
	// inShell says that the last step was a Shell.
	inShell bool
}

func (r *reader) add(it item) {
	switch {
	case it.Output != nil && it.CallID == "": // Codex's own note, in the form of a result
		r.System += "\n" + outputText(it.Output)
		return
	case it.Output != nil:
		r.addResult(it.CallID, outputText(it.Output))
		return
	case it.Role == "assistant":
		r.answered = it.Phase == finalAnswer
		return
	}
	mail := it.Type == "agent_message"
	for _, p := range it.Content {
		switch {
		case p.Type == "input_image":
			r.Images++
		case it.Role == "user" && !fromCodex(p.Text):
			r.addPrompt(it.ID, p.Text)
		case mail && r.Parent != "" && p.Payload != "": // a sub-agent's task
			r.begun = false
			r.addPrompt(it.ID, p.Payload)
		default:
			r.System += "\n" + p.Text
		}
	}
	if mail {
		r.goOn()
	}
}

func (r *reader) goOn() {
	if r.answered {
		r.place.step++
	}
	r.answered = false
}

func (r *reader) addPrompt(id, text string) {
	r.goOn()
	// A compaction drops the steps so far, which must not be played again for ever.
	summary := strings.HasPrefix(text, "Another language model started")
	steer := r.begun && !summary
	// The ids of turns and of prompts both sort by time.
	_, made, _ := strings.Cut(id, "_")
	r.begun = made >= r.place.turn && !summary
	r.Prompts = append(r.Prompts, text)
	r.Prompt = text
	if !steer {
		r.running = running{}
	}
	if _, scripted := hermittest.ParseScript(text); scripted || !steer {
		r.place.prompt = len(r.Prompts) - 1
		r.place.step = 0
		r.ToolResults = nil
	}
}

func (r *reader) addResult(call, result string) {
	r.answered = false
	r.running = running{}
	if !strings.HasPrefix(call, pollCall) {
		r.inShell = strings.HasPrefix(call, shellCall)
	}
	status, output, _ := strings.Cut(result, "\nOutput:\n")
	if _, cell, ok := strings.Cut(status, "Script running with cell ID "); ok {
		_, _ = fmt.Sscan(cell, &r.running.cell)
	}
	if _, session, ok := strings.Cut(status, "Process running with session ID "); ok && r.inShell {
		_, _ = fmt.Sscan(session, &r.running.session)
	}
	var command struct {
		Session int `json:"session_id"`
		Output  string
	}
	if r.inShell && strings.HasPrefix(status, "Script") && json.Unmarshal([]byte(output), &command) == nil {
		r.running.session = command.Session
		result += "\n" + command.Output // as it was printed, beside its form in JSON
	}
	if n := len(r.ToolResults); strings.HasPrefix(call, pollCall) && n > 0 {
		r.ToolResults[n-1] += "\n" + result
	} else if !strings.HasPrefix(call, pollCall) {
		r.ToolResults = append(r.ToolResults, result)
		r.place.step++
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
