package hermit

import (
	"os"
	"slices"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// bridgedFile marks an agent whose conversation is the one recorded in .hermit.
// Without it that record may be behind, since a CLI in a pane reports a new
// conversation only in the workspace.
const bridgedFile = "bridged"

func (a Agent) bridged() bool {
	_, err := os.Lstat(a.Private(bridgedFile))
	return err == nil
}

// takeOver records the conversation of s, and makes that record the one that counts.
func (a Agent) takeOver(s State) error {
	if own, _ := internal.ReadFile(a.Private("session")); !a.bridged() && a.beganBefore(s.Session, word(own)) {
		s.Session = word(own) // the workspace's copy has gone back in time
	}
	if err := a.align(s); err != nil || a.bridged() {
		return err
	}
	// If a power cut loses the mark, the workspace still names the same conversation.
	return internal.WriteFile(a.Private(bridgedFile), nil, internal.Cached)
}

// beganBefore reports whether the ledger has both sessions, in that order.
func (a Agent) beganBefore(first, second string) bool {
	ledger, _ := a.Ledger() // without one, there is no telling
	place := func(id string) int {
		return slices.IndexFunc(ledger, func(e LedgerEntry) bool { return e.Session == id })
	}
	return 0 <= place(first) && place(first) < place(second)
}

// HandOver lets the workspace's state files name the agent's conversation again,
// as they did before [Agent.Claim]. Call it before a program that writes them,
// such as a CLI in a pane, answers for the agent.
func (a Agent) HandOver() error {
	if !a.bridged() {
		return nil
	}
	if s, _ := a.State(); s.Known { // a broken file is replaced
		if err := a.SetSession(s.Session); err != nil {
			return err
		}
	}
	return internal.IgnoreMissing(os.Remove(a.Private(bridgedFile)))
}

// align makes the record and its copies name the conversation of s.
func (a Agent) align(s State) error {
	own, err := internal.ReadFile(a.Private("session"))
	var named []string
	if !a.Sandboxed { // whose copies never count
		named, _ = a.Claims() // State hides a copy that differs
	}
	agree := err == nil && word(own) == s.Session && s.Status.Session == s.Session &&
		(s.Paused == nil || s.Paused.Session == s.Session) && !slices.ContainsFunc(named, func(id string) bool { return id != s.Session })
	if agree || !s.Known {
		return nil
	}
	return a.SetSession(s.Session)
}
