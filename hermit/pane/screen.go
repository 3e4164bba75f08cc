package pane

// A Screen is a reading of a terminal in which a CLI runs, such as
// claude.ReadScreen makes from the text that [Multiplexer.Screen] returns.
type Screen struct {
	State ScreenState
	// Keys are the safe answer to a ScreenResume.
	Keys []Key
}

// A ScreenState is what a CLI's own interface shows.
type ScreenState string

// The states of a screen.
const (
	ScreenBlank    ScreenState = "blank"    // no interface: it is starting, or has quit
	ScreenIdle     ScreenState = "idle"     // it waits for a prompt
	ScreenBusy     ScreenState = "busy"     // a turn runs
	ScreenQuestion ScreenState = "question" // a turn waits for an answer or a permission
	ScreenResume   ScreenState = "resume"   // it asks how to resume the conversation
	ScreenDialog   ScreenState = "dialog"   // any other dialog; no key is safe to press
)
