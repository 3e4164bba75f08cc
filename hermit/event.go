package hermit

import (
	"encoding/json"
	"time"
)

// EventKind says what an Event reports.
type EventKind string

// The kinds of Event. Later releases may add more; ignore those you do not know.
//
// Each word of the model comes exactly once: in an EventText, an EventMessage or
// the Result. Deltas only show it sooner. To follow them, keep the text of each
// ID, drop it at its EventRetract, and drop all at EventText and EventTurnEnd.
const (
	EventSession    EventKind = "session"     // Session is known, or has changed
	EventTurnStart  EventKind = "turn-start"  // a turn began
	EventDelta      EventKind = "delta"       // Text is more of the message ID, which is being written
	EventRetract    EventKind = "retract"     // the model gave up the message ID
	EventText       EventKind = "text"        // Text is finished and is not the answer, since more work follows
	EventMessage    EventKind = "message"     // Text is for the user now, and is not repeated in the Result
	EventTool       EventKind = "tool"        // the call ID of Tool began with Input; Text is a line about it
	EventToolResult EventKind = "tool-result" // the call ID ended; Text is its output, and Failed may be set
	EventSteer      EventKind = "steer"       // the model was given Text by [Steerer.Steer]
	EventUsage      EventKind = "usage"       // Usage is what the turn has used so far; see the field for events between turns
	EventLimits     EventKind = "limits"      // Limits says how much of the account's plan is used
	EventTasks      EventKind = "tasks"       // there are now Tasks background tasks, and Timers timers
	EventTurnEnd    EventKind = "turn-end"    // a turn ended with Result and Err
)

// An Event is something that happened in a Session. Its kind says which of the
// fields after Turn are set.
type Event struct {
	Kind EventKind `json:"kind"`
	Time time.Time `json:"time,omitzero"`
	// Agent is the name of Spec.Agent, if there is one.
	Agent   string `json:"agent,omitempty"`
	Session string `json:"session,omitempty"`
	// Turn is the same for all events of one turn, and empty between turns.
	Turn string `json:"turn,omitempty"`

	// ID names a message or a tool call within the turn.
	ID     string          `json:"id,omitempty"`
	Text   string          `json:"text,omitempty"`
	Tool   string          `json:"tool,omitempty"`
	Input  json.RawMessage `json:"input,omitempty"`
	Failed bool            `json:"failed,omitempty"`
	// Subagent marks a tool call, or its result, that a sub-agent made.
	Subagent bool `json:"subagent,omitempty"`

	// Usage, Model and ByModel are as in a [Result]. A later figure of a turn
	// replaces an earlier one, which may have been an estimate. Between turns they
	// are what sub-agents have used in the background since the last EventUsage,
	// and no turn counts that again.
	Usage   Usage        `json:"usage,omitzero"`
	Model   string       `json:"model,omitempty"`
	ByModel []ModelUsage `json:"by_model,omitempty"`

	Limits []Limit `json:"limits,omitempty"`
	Tasks  int     `json:"tasks,omitempty"`
	// Timers counts the wake-ups that the agent has set, which end with the session.
	Timers int `json:"timers,omitempty"`

	// Unprompted marks the start and end of a turn that the agent began by
	// itself. No call of Turn returns its Result.
	Unprompted bool `json:"unprompted,omitempty"`
	// Origin, on the start of such a turn, is the Turn that began the job or set
	// the timer which caused it. It is empty if the host cannot tell.
	Origin string `json:"origin,omitempty"`
	// In JSON, Result and Err are "result" and the text "error".
	Result Result `json:"-"`
	Err    error  `json:"-"`
}

// A Limit is one window of an account's plan.
type Limit struct {
	// Window is its length, or 0 if the CLI did not say.
	Window time.Duration `json:"window,omitempty"`
	// Used is the share that is used up, from 0 to 1.
	Used  float64   `json:"used"`
	Reset time.Time `json:"reset,omitzero"`
}

// MarshalJSON adds the result and the error of a turn's end.
func (e Event) MarshalJSON() ([]byte, error) {
	type fields Event
	type result struct {
		Session   string       `json:"session,omitempty"`
		Text      string       `json:"text"`
		Images    []string     `json:"images,omitempty"`
		Usage     Usage        `json:"usage"`
		Model     string       `json:"model,omitempty"`
		ByModel   []ModelUsage `json:"by_model,omitempty"`
		Context   int64        `json:"context,omitempty"`
		NoCompact bool         `json:"no_compact,omitempty"`
		Warnings  []string     `json:"warnings,omitempty"`
		Standing  []string     `json:"standing,omitempty"`
	}
	out := struct {
		fields
		Result *result `json:"result,omitempty"`
		Error  string  `json:"error,omitempty"`
	}{fields: fields(e)}
	if e.Kind == EventTurnEnd {
		out.Result = (*result)(&e.Result)
	}
	if e.Err != nil {
		out.Error = e.Err.Error()
	}
	return json.Marshal(out)
}
