package session

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A CLI is what an agent's files say of the program that runs it. A [Host] keeps
// them up to date; a [hermit.Terminal] calls the methods itself. A spec must be
// resolved, and nothing is done for one with no Agent.
type CLI struct {
	// Name names the program in the ledger, such as "claude".
	Name string
	// Title names it to a person. The default is Name.
	Title string
	// Install is the command that installs it, if there is one.
	Install string
	// Home is the folder in which it stores conversations.
	Home string
	// Instructions is the file that it reads, for [hermit.Agent.Brief]. The
	// default is none.
	Instructions string
}

// Brief brings the agent's instructions up to date for a CLI about to start.
func (c CLI) Brief(spec hermit.Spec) error {
	if spec.Agent == nil || c.Instructions == "" {
		return nil
	}
	workspace, _ := filepath.EvalSymlinks(spec.Agent.Dir()) // one that is gone is not the working directory
	if workspace != spec.Dir {
		return nil
	}
	return spec.Agent.Brief(c.Instructions)
}

// Record enters a session in the agent's ledger, unless it is there. In a project,
// one that is only resumed stays out: it may be the user's own, and the ledger's
// sessions are reaped.
func (c CLI) Record(spec hermit.Spec, id string) error {
	if spec.Agent == nil {
		return nil
	}
	last, found, err := c.Recorded(spec, id)
	if err != nil || found && last.Home == c.Home {
		return err
	}
	entry := hermit.LedgerEntry{Session: id, Host: c.Name, Home: c.Home, Aside: spec.Aside, Started: time.Now()}
	if spec.InProject() {
		if !found && id == spec.Resume {
			return nil
		}
		entry.Project = spec.Dir
	}
	return spec.Agent.Record(entry)
}

// Recorded returns the ledger's last entry for a session of this CLI.
func (c CLI) Recorded(spec hermit.Spec, id string) (last hermit.LedgerEntry, found bool, err error) {
	if spec.Agent == nil {
		return last, false, nil
	}
	ledger, err := spec.Agent.Ledger()
	for _, e := range slices.Backward(ledger) {
		if e.Session == id && e.Host == c.Name {
			return e, true, err
		}
	}
	return last, false, err
}
