// Package hosts is hermitctl's table of hosts. Nothing else in the program knows
// one by name, so another host is its package and an entry in New.
package hosts

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/probe"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// An Entry is all that hermitctl knows of one host. What is nil or empty, the
// host cannot do.
type Entry struct {
	fleet.CLI
	// Install is the command that installs it, and Tested the version that the
	// tests run against.
	Install, Tested string
	// Models are the beginnings by which its models are known.
	Models []string
	// Bin is its program. It is empty if the settings name that, and then Command
	// returns an agent's.
	Bin     string
	Command func(fleet.Config, fleet.Member) ([]string, error)
	// Further says that no one is advised to install it.
	Further bool

	// Login checks whether it is signed in, given its environment and a way to run it.
	Login func(env []string, run func(args ...string) (string, error)) Login
	// Override finds the setting, if any, that changes a variable for the
	// commands that it runs in a workspace.
	Override func(env []string, workspace, variable string) (Override, bool)
	// Skills returns its folder of skills in a project, or with "" the user's.
	Skills func(project string) (string, error)
	// Probe describes it to `role list` and `role probe`. self is this program.
	Probe func(self string) probe.CLI
	// Worker returns it as a worker's CLI.
	Worker func(WorkerSetup) worker.Host

	// Hooks says that it runs hermitctl's hooks, which Claude's settings files name.
	Hooks bool
	// OldBridge says that create-hermit-agent ran it behind a bridge script. It
	// ran any other in a pane.
	OldBridge bool
}

// A Login is what a check of a host's credentials found.
type Login struct {
	Detail string
	// Mend is empty if all is well.
	Mend string
	// Unsure says that the CLI gave no clear answer.
	Unsure bool
}

// A WorkerSetup is what a worker's CLI needs from the program.
type WorkerSetup struct {
	// Self is a copy of this program that outlasts the command.
	Self string
	// Pursuer keeps a CLI going that has no hooks.
	Pursuer     []string
	TurnTimeout time.Duration
}

// Program returns what is run for an agent.
func (e Entry) Program(config fleet.Config, m fleet.Member) (string, error) {
	if e.Command == nil {
		return e.Bin, nil
	}
	command, err := e.Command(config, m)
	if err != nil {
		return "", err
	}
	return command[0], nil
}

// HasWorkers reports whether `worker spawn` can run it.
func (e Entry) HasWorkers() bool { return e.Worker != nil }

// HasSkills reports whether its folder of skills is known.
func (e Entry) HasSkills() bool { return e.Skills != nil }

// Coordinates reports whether it can enforce the roles that `task` gives out.
func (e Entry) Coordinates() bool {
	return e.Host != nil && hermit.Check(e.Host, hermit.Spec{Role: hermit.Impl}) == nil && hermit.Check(e.Host, hermit.Spec{Role: hermit.Reviewer}) == nil
}

// program returns what is run for the host of that name.
func program(name string) string { return cmp.Or(os.Getenv(Variable(name)), name) }

// Variable names the variable that says where a host's program is.
func Variable(name string) string { return strings.ToUpper(name) + "_BIN" }

// A Table lists the hosts, the preferred one first.
type Table []Entry

// Known returns the table for what needs no root.
func Known() Table { return New("") }

// CLIs returns the table as a fleet takes it.
func (t Table) CLIs() fleet.CLIs {
	var clis fleet.CLIs
	for _, e := range t {
		clis = append(clis, e.CLI)
	}
	return clis
}

// Only returns the entries that can do something.
func (t Table) Only(can func(Entry) bool) Table {
	return slices.DeleteFunc(slices.Clone(t), func(e Entry) bool { return !can(e) })
}

// Advised returns the hosts that someone who has none is told to install.
func (t Table) Advised() Table { return t.Only(func(e Entry) bool { return !e.Further }) }

// Get returns the entry of that name, or the zero Entry.
func (t Table) Get(name string) Entry {
	for _, e := range t {
		if e.Name == name {
			return e
		}
	}
	return Entry{}
}

// Check refuses a name that is not in the table. An empty one stands for the default.
func (t Table) Check(name string) error {
	if name == "" {
		return nil
	}
	_, err := t.CLIs().Find(name)
	return err
}

// Choices lists the names for a sentence, each followed by suffix.
func (t Table) Choices(suffix string) string {
	var text strings.Builder
	for i, e := range t {
		switch {
		case i == 0:
		case i == len(t)-1:
			text.WriteString(" or ")
		default:
			text.WriteString(", ")
		}
		text.WriteString(e.Name + suffix)
	}
	return text.String()
}

// Installed names the first host that is installed, or is "".
func (t Table) Installed() string {
	for _, e := range t {
		if _, err := exec.LookPath(e.Bin); err == nil {
			return e.Name
		}
	}
	return ""
}

// Runs reports whether an agent's program is installed.
func (t Table) Runs(config fleet.Config, m fleet.Member) bool {
	bin, _ := t.Get(m.Host).Program(config, m) // without one, it is not
	_, err := exec.LookPath(bin)
	return err == nil
}

// CheckPrograms refuses a variable such as CLAUDE_BIN that names no program.
func (t Table) CheckPrograms() error {
	for _, e := range t {
		if path := os.Getenv(Variable(e.Name)); path != "" && e.Bin != "" {
			if _, err := exec.LookPath(path); err != nil {
				return fmt.Errorf("%s names no program: %w", Variable(e.Name), err)
			}
		}
	}
	return nil
}

// Titles lists what people call the hosts, with a word between them.
func (t Table) Titles(between string) string {
	var titles []string
	for _, e := range t {
		titles = append(titles, cmp.Or(e.Title, e.Name))
	}
	return strings.Join(titles, " "+between+" ")
}

// InstallAdvice says how to install each host.
func (t Table) InstallAdvice() string {
	advice := "Install one, sign in to it, and start again:"
	for _, e := range t {
		advice += "\n  " + e.Install
	}
	return advice
}
