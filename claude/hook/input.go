package hook

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/hermitkit/hermitkit/hermit"
)

// An Event is a moment at which Claude Code runs hooks.
type Event string

// The events. Claude Code has more, and a Hook is given those too.
const (
	SessionStart       Event = "SessionStart"
	UserPromptSubmit   Event = "UserPromptSubmit"
	PreToolUse         Event = "PreToolUse"
	PermissionRequest  Event = "PermissionRequest"
	PostToolUse        Event = "PostToolUse"
	PostToolUseFailure Event = "PostToolUseFailure"
	Notification       Event = "Notification"
	Stop               Event = "Stop"
	StopFailure        Event = "StopFailure" // in place of Stop, after an API error
	SubagentStop       Event = "SubagentStop"
	SessionEnd         Event = "SessionEnd"
)

// Input is a hook's payload. A field that the event lacks is zero.
type Input struct {
	Event      Event  `json:"hook_event_name"`
	Session    string `json:"session_id"`
	Transcript string `json:"transcript_path"`
	// Cwd follows the agent's cd. See also Project.
	Cwd string `json:"cwd"`
	// Subagent is set if the event is a subagent's.
	Subagent string `json:"agent_id"`

	// Source says why a session starts: startup, resume, clear or compact.
	Source string `json:"source"`
	Prompt string `json:"prompt"`

	Tool      string `json:"tool_name"`
	ToolUseID string `json:"tool_use_id"`
	// ToolInput and ToolResponse differ by tool. See also Args.
	ToolInput    json.RawMessage `json:"tool_input"`
	ToolResponse json.RawMessage `json:"tool_response"`
	// Error says why a tool or a turn failed.
	Error string `json:"error"`

	// Notification is its type, such as idle_prompt, and Message its text.
	Notification string `json:"notification_type"`
	Message      string `json:"message"`

	// Continued says that a Stop hook has already blocked this turn.
	Continued       bool              `json:"stop_hook_active"`
	LastMessage     string            `json:"last_assistant_message"`
	BackgroundTasks []json.RawMessage `json:"background_tasks"`

	// Raw is the whole payload, for the fields that are not above.
	Raw json.RawMessage `json:"-"`
	// Env is the hook's environment. Nil is the process's.
	Env []string `json:"-"`
}

// Getenv returns a variable of the hook's environment.
func (in *Input) Getenv(name string) string { return hermit.Getenv(in.Env, name) }

// Project returns the folder in which the session began.
func (in *Input) Project() string { return cmp.Or(in.Getenv("CLAUDE_PROJECT_DIR"), in.Cwd) }

// Args holds the arguments of Claude Code's own tools.
type Args struct {
	FilePath   string `json:"file_path"`   // Read, Edit, Write
	Content    string `json:"content"`     // Write
	OldString  string `json:"old_string"`  // Edit
	NewString  string `json:"new_string"`  // Edit
	ReplaceAll bool   `json:"replace_all"` // Edit
	Path       string `json:"path"`        // Glob, Grep
	Pattern    string `json:"pattern"`     // Glob, Grep
	Command    string `json:"command"`     // Bash, Monitor
}

// Args decodes ToolInput.
func (in *Input) Args() (Args, error) {
	var args Args
	if err := json.Unmarshal(in.ToolInput, &args); err != nil {
		return Args{}, fmt.Errorf("tool_input: %w", err)
	}
	return args, nil
}

// With returns ToolInput with one argument set and the others kept, for
// Output.ToolInput.
func (in *Input) With(name, value string) (json.RawMessage, error) {
	var args map[string]json.RawMessage
	if err := json.Unmarshal(in.ToolInput, &args); err != nil || args == nil {
		return nil, fmt.Errorf("tool_input is no object: %.40q", in.ToolInput)
	}
	args[name], _ = json.Marshal(value) // a string cannot fail
	return json.Marshal(args)
}
