package hermit

import (
	"context"
	"time"
)

// A Follower is an Archive that can follow a conversation which another process
// holds, such as one in a terminal.
type Follower interface {
	// Follow returns the last n steps of the session that spec would resume, or as
	// many as lie within a bounded distance of its end. It returns ErrSessionLost if
	// there is none.
	Follow(ctx context.Context, spec Spec, n int) (Dialogue, error)
}

// A Dialogue is the end of a stored conversation.
type Dialogue struct {
	// Entries are oldest first.
	Entries []DialogueEntry
	// Busy says that the last turn has not ended. It stays so if the CLI died in it.
	Busy bool
	// WaitingFor says what that turn needs from a person, if the CLI tells.
	WaitingFor string
}

// A DialogueEntry is one step of a conversation.
type DialogueEntry struct {
	Time time.Time    `json:"time"`
	Kind DialogueKind `json:"kind"`
	Text string       `json:"text"`
}

// DialogueKind says what a DialogueEntry is.
type DialogueKind string

// The kinds of DialogueEntry.
const (
	DialoguePrompt  DialogueKind = "prompt"
	DialogueText    DialogueKind = "text"    // the model's words
	DialogueTool    DialogueKind = "tool"    // a call, by its name and main argument
	DialogueFailure DialogueKind = "failure" // what ended a turn early
)

// A Tailer is an Archive that can report what a conversation in a terminal does and
// uses, as its transcript grows.
type Tailer interface {
	// Tail calls each for what the session that spec would resume has stored since
	// bookmark, or with "" since it began, and returns the next bookmark. It returns
	// ErrSessionLost if there is no such session.
	//
	// The events are as a session's, except that an EventTurnStart has the prompt as its
	// Text, the answer is the last EventText, and each EventUsage adds to those before it.
	Tail(ctx context.Context, spec Spec, bookmark string, each func(Event)) (next string, err error)
}
