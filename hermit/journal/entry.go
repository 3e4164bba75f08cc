// Package journal records what each agent was asked, did and spent.
//
// [Journal.Middleware] writes the turns of any host, and a [Part] those of a fleet,
// with its commands, replies, holds and sleeps. [Journal.Read] and a [Printer] show
// them, and [Journal.Report] adds up their usage.
//
// A tool's result keeps its first and last 2 KiB, and each string of its input its
// first and last 32 KiB. An answer is as the model wrote it; if a post-run script
// changed it, a [Reply] has what was sent. A message that failed before it reached
// the CLI still has a [Prompt] and an [End], but a turn that was killed with the
// program has no End. Only a running fleet records [Sleep] and [Wake].
//
// Files are appended to and never flushed. A line that a crash tore is skipped, and
// spoils no other. What no agent started is in .hermit/journal.
package journal

import (
	"encoding/json"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// An Entry is one line of an agent's journal. Its kind says which of the fields
// after Turn are set.
type Entry struct {
	// Position names the entry among its agent's, for a Query. Positions sort as
	// their entries do. It is not stored.
	Position string    `json:"position,omitempty"`
	Time     time.Time `json:"time"`
	Agent    string    `json:"agent"`
	Kind     Kind      `json:"kind"`
	Session  string    `json:"session,omitempty"`
	// Turn is the same for all entries of one turn, and empty between turns.
	Turn string `json:"turn,omitempty"`

	Asker hermit.Asker `json:"asker,omitzero"`
	// Aside marks the entries of a turn beside the agent's conversation.
	Aside bool   `json:"aside,omitempty"`
	Text  string `json:"text,omitempty"`
	// Preface is what the model was given before the Text of a prompt or a steer.
	Preface string `json:"preface,omitempty"`
	// Files are paths: of what came with a prompt, or went with a reply.
	Files []string `json:"files,omitempty"`
	// Buttons are those of a reply, and the options of a question.
	Buttons []hermit.Button `json:"buttons,omitempty"`

	// ID joins a tool call to its result, and a question to its choice.
	ID       string          `json:"id,omitempty"`
	Tool     string          `json:"tool,omitempty"`
	Input    json.RawMessage `json:"input,omitempty"`
	Subagent bool            `json:"subagent,omitempty"`
	Failed   bool            `json:"failed,omitempty"`
	// Clipped counts the bytes that were left out of a tool's result.
	Clipped int `json:"clipped,omitempty"`

	Model    string        `json:"model,omitempty"`
	Usage    hermit.Usage  `json:"usage,omitzero"`
	Duration time.Duration `json:"duration_ns,omitempty"`
	Outcome  Outcome       `json:"outcome,omitempty"`
	Error    string        `json:"error,omitempty"`
}

// Kind says what an Entry records.
type Kind string

// The kinds of Entry. Later releases may add more; ignore those you do not know.
const (
	Prompt     Kind = "prompt"      // Asker began a turn with Text and Files
	Steer      Kind = "steer"       // Asker added Text to the running turn
	Text       Kind = "text"        // the model wrote Text before its answer
	Tool       Kind = "tool"        // the call ID of Tool began with Input; Text is a line about it
	ToolResult Kind = "tool-result" // the call ID ended with Text, less Clipped bytes
	Question   Kind = "question"    // the agent asked Text, with Buttons, perhaps about Tool and Input
	Choice     Kind = "choice"      // Asker answered the question ID with Text, or Error says why no one did
	End        Kind = "end"         // Asker's turn ended with the answer Text, Outcome, Error, Model, Usage and Duration
	Reply      Kind = "reply"       // Asker.Chat was sent what no turn's entries show, such as a notice or Files; Failed marks a failure
	Command    Kind = "command"     // Asker gave the chat command Text
	Hold       Kind = "hold"        // the queue was held for the reason Text
	Release    Kind = "release"     // the queue went on
	Sleep      Kind = "sleep"       // the agent hibernated
	Wake       Kind = "wake"        // the agent woke
)

// An Outcome is how a turn ended.
type Outcome string

// The outcomes.
const (
	Answered Outcome = "answered"
	Failed   Outcome = "failed"
	Stopped  Outcome = "stopped" // by a person, a time limit or the program's end
	Held     Outcome = "held"    // it is to be tried again, or to go on later
)

// A Total is what was spent on one local day by one agent, model and source.
type Total struct {
	// Day is as "2006-01-02".
	Day string `json:"day"`
	// Agent is empty for a worker or a run that no agent started.
	Agent  string        `json:"agent"`
	Model  string        `json:"model"`
	Source hermit.Source `json:"source"`
	Turns  int           `json:"turns"`
	hermit.Usage
}
