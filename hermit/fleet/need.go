package fleet

import (
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Need is something of a part's that waits for the owner, such as a run that is
// held. It is answered by chat commands, so that all ways to answer meet in one.
type Need struct {
	// Key is the same for as long as it waits, and differs when it waits again.
	Key string
	// Kind is a word for what waits, such as "run".
	Kind string
	// Agent takes the commands. If it is empty or gone, the master does.
	Agent string
	Since time.Time
	// Title is a plain line, and Text is Markdown.
	Title, Text string
	// Buttons have commands as their Data.
	Buttons []hermit.Button
	// Command, unless empty, takes an answer in words, which go after it and a space.
	Command string
}
