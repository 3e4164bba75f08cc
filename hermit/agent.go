package hermit

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	reservedName = "hermit"
	maxNameBytes = 64
	maxReadBytes = 16 << 20
)

// An Agent is a workspace in a Root, with its state files.
type Agent struct {
	Root Root
	Name string
	// Parent names the agent that this one is a clone of, if any.
	Parent string
	// Sandboxed says that the workspace is not to be trusted: the session id
	// comes only from .hermit, and no command comes from the workspace.
	Sandboxed bool
	// Project is the absolute path of an existing folder, such as a repository, in
	// which the agent works. Its persona, memory and state stay in the workspace,
	// which is also where it works by default.
	Project string
}

// CheckName returns an error if name cannot name an agent.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameBytes {
		return fmt.Errorf("an agent's name takes 1 to %d bytes, and %q has %d", maxNameBytes, name, len(name))
	}
	if strings.EqualFold(name, reservedName) {
		return fmt.Errorf("the name %q is reserved for the fleet's own settings", name)
	}
	for i, c := range name {
		inner := i > 0 && (c == '-' || c == '_' || unicode.IsMark(c))
		if !inner && !unicode.IsLetter(c) && !unicode.IsDigit(c) {
			return fmt.Errorf("the name %q cannot have %q there: start with a letter or digit, and go on with those, - or _", name, c)
		}
	}
	return nil
}

// Dir returns the path of the workspace.
func (a Agent) Dir() string { return filepath.Join(string(a.Root), a.Name) }

// Private returns a path in the agent's part of .hermit.
func (a Agent) Private(elem ...string) string {
	return a.Root.Private("agents", a.Name, filepath.Join(elem...))
}

// HasPersona reports whether the workspace makes an agent even with no settings
// file: it has SOUL.md with CLAUDE.md or AGENTS.md, and is not still being made.
func (a Agent) HasPersona() bool {
	has := func(file string) bool {
		_, err := os.Lstat(filepath.Join(a.Dir(), file))
		return err == nil
	}
	return has("SOUL.md") && (has("CLAUDE.md") || has("AGENTS.md")) && !has(internal.Unfinished)
}

// Claim makes this process the one that answers for the agent, until release is
// called. It takes the agent's Lock, and writes agent.pid unless the agent is
// hibernated. It fails with ErrLocked if another process has the lock, or is
// alive in agent.pid.
//
// From then on, also after release, only [Agent.SetSession] changes the agent's
// conversation.
func (a Agent) Claim() (release func(), err error) {
	self, err := FindProcess(os.Getpid())
	if err != nil {
		return nil, err
	}
	unlock, err := a.Lock()
	if err != nil {
		return nil, err
	}
	state, _ := a.State() // a broken file does not keep an agent from its messages
	if state.Phase == Alive && state.Process != self {
		unlock()
		return nil, fmt.Errorf("it is %w: process %d already answers for it, so stop that first", ErrLocked, state.Process.PID)
	}
	_ = a.takeOver(state) // nor does a full disk
	if state.Phase != Hibernated {
		_ = a.SetProcess(self)
	}
	return func() {
		if state, _ := a.State(); state.Process == self {
			_ = a.SetProcess(Process{})
		}
		unlock()
	}, nil
}

// Lock says who serves the agent. It fails with ErrLocked if someone does.
func (a Agent) Lock() (unlock func(), err error) { return tryLock(a.Private("serve.lock")) }

// Served reports whether someone has the agent's Lock. Unlike [Agent.State], it
// is right in a sandbox that hides other processes.
func (a Agent) Served() bool { return isLocked(a.Private("serve.lock")) }
