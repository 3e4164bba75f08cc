package hermit

import "encoding/json"

// A Question is something that an agent cannot go on without.
type Question struct {
	// Text is whole, however long. A permission request's is a line that names the
	// tool, an empty line, and what would be done: a command, a diff, a plan.
	Text    string
	Options []Option
	// Multiple allows more than one option.
	Multiple bool
	// Permission marks a request to use a tool. The first option grants it and
	// the second refuses. Nothing else grants it, but for the third option that
	// [Spec.Grants] adds.
	Permission bool

	// Tool and Input are the call that a permission request is for. Input is a
	// JSON object as the CLI gave it, with nothing left out.
	Tool  string
	Input json.RawMessage
	// Scope is what a grant for the conversation would cover with that tool: the
	// whole command, the file of an edit, or else all of Input. If it is empty,
	// no such grant is offered.
	Scope string
	// Syntax names the language of what would be done, if it has one: "sh",
	// "diff" or "markdown".
	Syntax string
}

// An Option is one answer that a Question offers.
type Option struct {
	Label       string
	Description string
}

// A Choice answers a Question with options or with words.
type Choice struct {
	// Options are indexes into Question.Options.
	Options []int
	Text    string
	// By says who chose, for middleware.
	By Asker
}
