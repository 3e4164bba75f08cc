package hermit

import "fmt"

// A Role is a promise about what an agent can do. Each host keeps it with the
// strongest layer that its CLI has.
type Role string

// The roles.
const (
	// Restricted reads, and changes nothing without asking.
	Restricted Role = ""
	// Reviewer changes nothing, spawns no agent and is always a fresh session.
	Reviewer Role = "reviewer"
	// Controller plans and delegates: no edits, no in-process sub-agents.
	Controller Role = "controller"
	// Impl edits and commits, and does not publish.
	Impl Role = "impl"
	// FullAccess can do all that the user can, with no sandbox and no prompts.
	FullAccess Role = "full-access"
)

// Check returns an error if r is not one of the roles.
func (r Role) Check() error {
	switch r {
	case Restricted, Reviewer, Controller, Impl, FullAccess:
		return nil
	}
	return fmt.Errorf("unknown role %q: use %s, %s, %s or %s, or none for a restricted agent",
		string(r), FullAccess, Impl, Controller, Reviewer)
}

// A Layer is what keeps one clause of a role.
type Layer string

// The layers, strongest first.
const (
	ByOS      Layer = "os"      // a sandbox refuses the system call
	ByHarness Layer = "harness" // the CLI refuses the tool call
	ByWording Layer = "wording" // the model is asked not to
)

// A Clause is one thing that a role rules out, and how a host keeps it.
type Clause struct {
	// Name is the same on every host: no-edits, no-commit, no-publish,
	// no-subagents, no-writes-outside or fresh-session.
	Name  string `json:"name"`
	Layer Layer  `json:"layer"`
	// Gap says what gets past it, if anything is known to.
	Gap string `json:"gap,omitempty"`
}
