package claude

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// An event is one line of the CLI's stream-json output. Each type of line
// fills a few of the fields.
type event struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Session string `json:"session_id"`
	Row     string `json:"uuid"`

	// command_lifecycle, and for session_state_changed the State
	Command string `json:"command_uuid"`
	State   string `json:"state"`

	// assistant and user, which have a Parent if they are a sub-agent's
	Message message `json:"message"`
	Parent  string  `json:"parent_tool_use_id"`
	apiFailure
	// Supersedes names the rows that this one takes the place of.
	Supersedes []string `json:"supersedes"`
	// Synthetic marks what the CLI says in the user's name.
	Synthetic bool        `json:"isSynthetic"`
	Output    timerOutput `json:"tool_use_result"`

	// stream_event
	PartOf  string `json:"api_message_id"`
	Partial struct {
		Type  string
		Delta struct{ Text string }
		Usage tokens
	} `json:"event"`

	// system
	Tasks      []task `json:"tasks"`
	Attempt    int    `json:"attempt"`
	MaxRetries int    `json:"max_retries"`
	Status     int    `json:"error_status"`
	Compacted  struct {
		Tokens int64 `json:"post_tokens"`
	} `json:"compact_metadata"`

	// system, as a run opens
	Servers      []struct{ Name, Status string } `json:"mcp_servers"`
	Capabilities []string                        `json:"capabilities"`

	// rate_limit_event
	Limit rateLimit `json:"rate_limit_info"`

	// result
	Result  string   `json:"result"`
	IsError bool     `json:"is_error"`
	Errors  []string `json:"errors"`
	Reason  string   `json:"terminal_reason"`
	Prompts []string `json:"user_message_uuids"`
	// StartFailure is the reason for which the CLI is about to exit.
	StartFailure string `json:"startup_failure_reason"`
	// Origin is set if the end of a task began the run.
	Origin *struct {
		Run string `json:"runId"`
	} `json:"origin"`
	// Usage leaves out sub-agents and cost. PerModel has them, and Totals is of the whole conversation.
	Usage    tokens      `json:"usage"`
	PerModel modelTotals `json:"model_usage_since_last_result"`
	Totals   modelTotals `json:"modelUsage"`
	Denials  []struct {
		Tool string `json:"tool_name"`
	} `json:"permission_denials"`

	// control_response
	Reply reply `json:"response"`

	// control_request and control_cancel_request
	RequestID string  `json:"request_id"`
	Request   request `json:"request"`
}

func parseEvent(line []byte) (_ *event, ok bool) {
	var e event
	var mismatch *json.UnmarshalTypeError // another type of line may use a name in another way
	err := json.Unmarshal(line, &e)
	return &e, err == nil || errors.As(err, &mismatch)
}

type message struct {
	ID      string  `json:"id"`
	Model   string  `json:"model"`
	Content content `json:"content"`
	Usage   tokens  `json:"usage"`
}

type tokens struct {
	Input   int64 `json:"input_tokens"`
	Written int64 `json:"cache_creation_input_tokens"`
	Read    int64 `json:"cache_read_input_tokens"`
	Output  int64 `json:"output_tokens"`
}

func (t tokens) usage() hermit.Usage {
	return hermit.Usage{Input: t.Input + t.Written + t.Read, Cached: t.Read, Output: t.Output}
}

func (t tokens) total() int64 { return t.usage().Input + t.Output }

type block struct {
	Type   string       `json:"type"`
	Text   string       `json:"text,omitempty"`
	Source *imageSource `json:"source,omitempty"`

	// tool_use
	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`

	// tool_result
	Call    string  `json:"tool_use_id,omitempty"`
	Content content `json:"content,omitempty"`
	IsError bool    `json:"is_error,omitempty"`
}

// event returns a tool's call or result, if b is one.
func (b block) event() (_ hermit.Event, ok bool) {
	switch b.Type {
	case "tool_use":
		line := strings.Join(strings.Fields(clip(subject(b.Input), 200)), " ")
		return hermit.Event{Kind: hermit.EventTool, ID: b.ID, Tool: b.Name, Input: b.Input, Text: line}, true
	case "tool_result":
		return hermit.Event{Kind: hermit.EventToolResult, ID: b.Call, Text: b.Content.text(), Failed: b.IsError}, true
	}
	return hermit.Event{}, false
}

type imageSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

// content is a list of blocks, or a string that stands for one of text.
type content []block

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	_ = json.Unmarshal(data, (*[]block)(c)) // a block of a new shape must not cost the line
	return nil
}

func (c content) text() string {
	var parts []string
	for _, b := range c {
		if b.Type == "text" {
			parts = append(parts, b.Text)
		}
	}
	return strings.Join(parts, "\n")
}

func (c content) hasToolResult() bool {
	return slices.ContainsFunc(c, func(b block) bool { return b.Type == "tool_result" })
}

// subject returns what a tool call is about, such as its command or file.
func subject(input json.RawMessage) string {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(input, &fields)
	for _, name := range []string{"command", "file_path", "notebook_path", "url", "query", "pattern", "skill", "description"} {
		var value string
		if json.Unmarshal(fields[name], &value) == nil && value != "" {
			return value
		}
	}
	return ""
}

// clip cuts text to at most n characters, and marks the cut.
func clip(text string, n int) string {
	for i := range text {
		if n--; n < 0 {
			return text[:i] + "…"
		}
	}
	return text
}
