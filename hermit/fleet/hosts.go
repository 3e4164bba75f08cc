package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// A CLI is an entry in the table of hosts. It holds all that a fleet and its
// parts know of one host, so that none of them needs to know its name.
type CLI struct {
	// Name is what settings call it, and what it calls itself in a ledger.
	Name string
	// Title is what people call it, such as "Claude Code". The default is Name.
	Title string
	// Instructions is the file that it reads in a workspace, such as "AGENTS.md".
	Instructions string
	// Host runs it. If that is a hermit.Archive, its transcripts are measured
	// and reaped. If it is a hermit.Terminal too, its agents can be attached to.
	Host hermit.Host
	// HomeVar names the variable that moves its login and conversations, and
	// KeyVars those that sign it in otherwise. Agents whose [env] differs in
	// one of them are on different accounts.
	HomeVar string
	KeyVars []string

	// Configure, if set, returns the host of one agent's bridge. It may read the
	// table called Name in the settings files, with [Section]. A change to that
	// table takes effect like any other.
	Configure func(Config, Member) (hermit.Host, error)
	// Attended, if set, launches the CLI for a person who attaches. The default is Host.
	Attended hermit.Terminal
	// Keep, if set, saves a conversation that is to lie unused from the CLI's own clean-up.
	Keep func(a hermit.Agent, session string) error
	// Pane, if set, lets its agents have the mode [Pane].
	Pane *PaneCLI
}

// A PaneCLI runs a CLI's own interface unattended, where it reads the agent's
// bot by itself. The first four fields are required.
type PaneCLI struct {
	// Launch returns the command that opens spec, or hermit.ErrSessionLost.
	// lastCommand, unless empty, is a command line whose flags are to be repeated.
	Launch func(ctx context.Context, c Config, m Member, spec hermit.Spec, lastCommand string) (hermit.Launch, error)
	// Instances returns the CLI's own account of its processes in the workspace.
	Instances func(context.Context, Member) ([]PaneInstance, error)
	// ReadScreen says what a screen shows while the CLI starts.
	ReadScreen func(text string) pane.Screen
	// Token returns the token of the bot that the CLI reads, or "".
	Token func(Config, Member) (string, error)

	// MadeForPane, if set, reports whether another program set a bare workspace
	// up to run in a pane.
	MadeForPane func(Member) bool
	// Correct, if set, changes the state of an agent that is alive to what the
	// CLI says of itself, and returns any trouble. It is called concurrently.
	Correct func(Config, Member, *hermit.State) (trouble string)
}

// A PaneInstance is a running CLI, by its own account.
type PaneInstance struct {
	Process hermit.Process
	Session string
	// Blank says that nothing has been said in Session, so it cannot be resumed.
	Blank bool
	// Busy says what ending it would interrupt, such as "it is in a turn".
	Busy string
}

// CLIs is a table of hosts, the preferred one first. An empty table stands for
// the names and instructions of Claude Code and Codex, with no Host.
type CLIs []CLI

func (t CLIs) entries() CLIs {
	if len(t) > 0 {
		return t
	}
	return CLIs{
		{Name: "claude", Instructions: "CLAUDE.md"},
		{Name: "codex", Instructions: "AGENTS.md"},
	}
}

// Names lists the hosts, in the table's order.
func (t CLIs) Names() []string {
	var names []string
	for _, cli := range t.entries() {
		names = append(names, cli.Name)
	}
	return names
}

// Find returns the entry of that name, or an error that lists the names.
func (t CLIs) Find(name string) (CLI, error) {
	for _, cli := range t.entries() {
		if cli.Name == name {
			return cli, nil
		}
	}
	return CLI{}, unknownHost(name, t.Names())
}

func unknownHost(name string, known []string) error {
	return fmt.Errorf("unknown host %q: use %s", name, internal.Either(known))
}

// checkRole refuses a role that host, which may be nil, cannot enforce.
func (c Config) checkRole(m Member, host hermit.Host) error {
	if err := hermit.Check(host, hermit.Spec{Role: m.Role}); errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("%s: %w", c.Path(m.Agent.Name), err)
	}
	return nil
}

// Archives returns the hosts that are archives, by name.
func (t CLIs) Archives() map[string]hermit.Archive {
	archives := map[string]hermit.Archive{}
	for _, cli := range t {
		if archive, ok := hermit.HostAs[hermit.Archive](cli.Host); ok {
			archives[cli.Name] = archive
		}
	}
	return archives
}

// defaultHost chooses for an agent whose settings name no host. Of the hosts in
// its ledger, only those count that accept says do.
func (c Config) defaultHost(m Member, accept func(host string) bool) string {
	ledger, _ := m.Agent.Ledger() // without it, the agent has not run
	for _, e := range slices.Backward(ledger) {
		if e.Host != "" && accept(e.Host) {
			return e.Host
		}
	}
	if c.DefaultHost != "" && !m.Bare {
		return c.DefaultHost
	}
	table := c.CLIs.entries()
	for _, cli := range table {
		if _, err := os.Lstat(filepath.Join(m.Agent.Dir(), cli.Instructions)); err == nil && cli.Instructions != "" {
			return cli.Name
		}
	}
	return table[0].Name
}

// hostSet is the hosts of a fleet: those of Fleet.Hosts, over those of the table.
type hostSet struct {
	config Config
	byName map[string]hermit.Host
}

func (s hostSet) names() []string {
	var names []string
	for name, host := range s.byName {
		if host != nil {
			names = append(names, name)
		}
	}
	for _, cli := range s.config.CLIs {
		names = append(names, cli.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// acceptsFromLedger passes over a name that may be what a host of Fleet.Hosts
// calls itself. With only a table, an unknown name is an error.
func (s hostSet) acceptsFromLedger(host string) bool {
	_, err := s.config.CLIs.Find(host)
	return err == nil || len(s.byName) == 0 || s.byName[host] != nil
}

// A chosenHost is the host of an agent's bridge.
type chosenHost struct {
	hermit.Host
	// settings differs whenever those that CLI.Configure reads do.
	settings string
}

func (s hostSet) choose(m Member) (chosenHost, error) {
	if host := s.byName[m.Host]; host != nil {
		return chosenHost{Host: host}, s.config.checkRole(m, host)
	}
	path := s.config.Path(m.Agent.Name)
	cli, _ := s.config.CLIs.Find(m.Host)
	if cli.Configure == nil && cli.Host == nil {
		return chosenHost{}, fmt.Errorf("%s: %w", path, unknownHost(m.Host, s.names()))
	}
	if cli.Configure == nil {
		return chosenHost{Host: cli.Host}, s.config.checkRole(m, cli.Host)
	}
	settings := sectionText(s.config.Path(""), cli.Name) + "\n" + sectionText(path, cli.Name)
	if m.Parent != "" {
		settings += "\n" + sectionText(s.config.Path(m.Parent), cli.Name)
	}
	host, err := cli.Configure(s.config, m)
	if err != nil {
		return chosenHost{}, err
	}
	return chosenHost{Host: host, settings: settings}, s.config.checkRole(m, host)
}
