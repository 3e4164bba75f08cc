package hermit

import "context"

// A CommandLister knows the CLI's own commands and skills, which
// [Prompt.Command] runs.
type CommandLister interface {
	// Commands returns them as they are now. It takes no turn, stores no
	// conversation and ends no job, and may be called during a turn.
	Commands(ctx context.Context) ([]Command, error)
}

// A Command is a skill, a custom command or a built-in command of a CLI.
type Command struct {
	// Name is as the CLI spells it, without a slash.
	Name    string   `json:"name"`
	Aliases []string `json:"aliases,omitempty"`
	// Help says what it does.
	Help string `json:"help,omitempty"`
	// Builtin says that it came with the CLI.
	Builtin bool `json:"builtin,omitempty"`
	// Refusal, unless empty, says why a session will not run it.
	Refusal string `json:"refusal,omitempty"`
}
