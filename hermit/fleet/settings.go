package fleet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// Settings is the content of hermit.toml.
type Settings struct {
	// Master gets the direct messages of the fleet's bot, and its reports. The
	// default is the first agent by name.
	Master string `toml:"master"`
	// Allow lists who may talk to an agent that has no list of its own. The
	// first is the owner.
	Allow []UserID `toml:"allow"`
	// AllowOn is the same for each [Service], by name, in place of its Allow.
	AllowOn map[string][]string `toml:"allow_on"`
	// TurnTimeout ends a turn. The default is 30 minutes.
	TurnTimeout Duration `toml:"turn_timeout"`
	// Transcriber is a program and its arguments. It is given the path of a
	// voice message as one more, and prints the words.
	Transcriber []string `toml:"transcriber"`
	// FollowUp is what a person's message does while a turn runs. The default is
	// Config.DefaultFollowUp.
	FollowUp FollowUp `toml:"follow_up"`
	// Stream shows an answer while it is being written. The default is
	// Config.DefaultStream.
	Stream *bool `toml:"stream"`
	// AskTimeout is how long a question waits before it counts as refused. The
	// default is 10 minutes.
	AskTimeout Duration `toml:"ask_timeout"`
	// MaxHops is how many messages agents may pass on in a row with no person
	// involved. The default is 20, and 0 is no limit.
	MaxHops *uint16 `toml:"max_hops"`
}

// A FollowUp says what becomes of a person's message while their turn runs.
type FollowUp string

// The choices of FollowUp.
const (
	Steer FollowUp = "steer" // it reaches the model's next step
	Queue FollowUp = "queue" // it waits for a turn of its own
)

// UnmarshalText refuses all but the two choices.
func (f *FollowUp) UnmarshalText(text []byte) error {
	choice := FollowUp(text)
	if choice != Steer && choice != Queue {
		return fmt.Errorf("unknown follow_up %q: use %q or %q", choice, Steer, Queue)
	}
	*f = choice
	return nil
}

// A Mode says who runs an agent.
type Mode string

// The modes.
const (
	Bridged Mode = "bridge" // the fleet, headless
	Pane    Mode = "pane"   // the CLI's own interface, in tmux
)

// AgentSettings is the content of <name>.toml.
type AgentSettings struct {
	// Host is a name in Config.CLIs or Fleet.Hosts. The default is the one that
	// it last ran on, or else Config.DefaultHost.
	Host string `toml:"host"`
	// Role is what the agent may do. The default is restricted.
	Role  hermit.Role `toml:"role"`
	Model string      `toml:"model"`
	// Dir is an existing folder to work in, absolute or from "~/". The default is
	// the workspace. See [hermit.Agent.Project].
	Dir string `toml:"dir"`
	// Mode is Bridged by default.
	Mode Mode `toml:"mode"`
	// Allow replaces the fleet's list, unless nil. An empty list admits no one.
	Allow []UserID `toml:"allow"`
	// AllowOn is the same for each [Service], by name. An agent that has either
	// setting hears only those whom the two name, on every service and bot.
	AllowOn map[string][]string `toml:"allow_on"`
	// Parent names the agent that this one is a clone of.
	Parent string `toml:"parent"`
	// TurnTimeout replaces the fleet's, unless zero.
	TurnTimeout Duration `toml:"turn_timeout"`
	// NoDailyLog leaves the day's memory/ log to the agent's own scripts.
	NoDailyLog bool `toml:"no_daily_log"`
	// FollowUp replaces the fleet's, unless empty.
	FollowUp FollowUp `toml:"follow_up"`
	// Stream replaces the fleet's, unless nil.
	Stream *bool `toml:"stream"`
	// AskTimeout replaces the fleet's, unless zero.
	AskTimeout Duration `toml:"ask_timeout"`
}

// A Member is an agent with its settings, defaults filled in.
type Member struct {
	Agent hermit.Agent
	AgentSettings
	// Bare marks a workspace with no settings file, such as one that
	// create-hermit-agent made.
	Bare bool
	// Env is its [env] as KEY=value pairs, and MCP its [mcp.NAME] tables, by name.
	// A clone's include its parent's. Both may hold secrets.
	Env []string
	MCP []hermit.MCPServer
}

// A Config reads the settings of a root.
type Config struct {
	Root hermit.Root
	// CLIs is the table of hosts.
	CLIs CLIs
	// Sections names the tables that the main and its parts read, with Section.
	// Any other unknown key is an error.
	Sections []string
	// Vet has checks for some of those tables, by name. Each is given the agent whose
	// file has the table, or for hermit.toml the zero Member. Its error counts like
	// any other in that file.
	Vet map[string]func(Config, Member) error
	// BareRole is the role of an agent with no settings file. The default is
	// restricted.
	BareRole hermit.Role
	// DefaultHost is for an agent whose settings file names none. The default,
	// as for a bare workspace, is the first of CLIs whose instructions the
	// workspace has, else the first.
	DefaultHost string
	// DefaultFollowUp applies where neither settings file has follow_up. The
	// default is Queue.
	DefaultFollowUp FollowUp
	// DefaultStream applies where neither settings file has stream.
	DefaultStream bool
	// Program names a command with the reference program's subcommands, for
	// errors to recommend. By default they name none.
	Program string
}

// Hint returns " with `Program args`" to end a piece of advice, or "" if there
// is no Program.
func (c Config) Hint(args string) string {
	if c.Program == "" {
		return ""
	}
	return " with `" + strings.TrimSpace(c.Program+" "+args) + "`"
}

// readElsewhere reports whether a table of the settings is someone else's to check.
func (c Config) readElsewhere(table string) bool {
	return slices.Contains(c.Sections, table) ||
		slices.ContainsFunc(c.CLIs, func(cli CLI) bool { return cli.Name == table && cli.Configure != nil })
}

// Path returns the settings file of an agent, or with "" the fleet's.
func (c Config) Path(agent string) string {
	if agent == "" {
		agent = "hermit"
	}
	return filepath.Join(string(c.Root), agent+".toml")
}

// Settings reads hermit.toml, which need not exist.
func (c Config) Settings() (Settings, error) {
	var s Settings
	tables := vetting{config: c}
	if err := decode(c.Path(""), &s, tables.readElsewhere); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Settings{}, err
	}
	if err := tables.vet(Member{}); err != nil {
		return Settings{}, err
	}
	if err := checkLists(s.AllowOn); err != nil {
		return Settings{}, fmt.Errorf("%s: %w", c.Path(""), err)
	}
	return s, nil
}

// Member reads the settings of one agent. For a name that is no agent's, the
// error wraps fs.ErrNotExist. If the file is broken, or has a role that the host
// cannot enforce, Agent is still set.
func (c Config) Member(name string) (Member, error) {
	m, err := c.readMember(name, func(string) bool { return true })
	if err != nil {
		return m, err
	}
	cli, _ := c.CLIs.Find(m.Host) // it may be one of Fleet.Hosts
	return m, c.checkRole(m, cli.Host)
}

func (c Config) readMember(name string, acceptHost func(string) bool) (Member, error) {
	if err := hermit.CheckName(name); err != nil {
		return Member{}, err
	}
	m := Member{Agent: hermit.Agent{Root: c.Root, Name: name, Sandboxed: true}}
	var file agentFile
	tables := vetting{config: c}
	err := decode(c.Path(name), &file, func(table string) bool { return isToolTable(table) || tables.readElsewhere(table) })
	m.AgentSettings = file.AgentSettings
	if m.Bare = errors.Is(err, fs.ErrNotExist); m.Bare {
		if !m.Agent.HasPersona() {
			return Member{}, unknownAgent{name, c.Root}
		}
		if _, err := os.Stat(c.Path(name)); err == nil {
			return c.readMember(name, acceptHost) // it was finished just now
		}
		m.Role = c.BareRole
		if i := strings.LastIndex(name, "-doppel-"); i > 0 {
			m.Parent = name[:i]
		}
	} else if err != nil {
		return m, err
	}
	if m.Host == "" {
		m.Host = c.defaultHost(m, acceptHost)
	}
	if m.Role == "restricted" { // as people call it
		m.Role = hermit.Restricted
	}
	if m.Mode == "" {
		m.Mode = Bridged
	}
	if m.Allow == nil && len(m.AllowOn) > 0 {
		m.Allow = []UserID{}
	}
	if err := m.check(); err != nil {
		return m, fmt.Errorf("%s: %w", c.Path(name), err)
	}
	if m.Agent.Project, err = c.Project(name, m.AgentSettings); err != nil {
		return m, fmt.Errorf("%s: %w", c.Path(name), err)
	}
	if err := c.equip(&m, file.toolTables); err != nil {
		return m, err
	}
	if _, err := os.Lstat(m.Agent.Private(lentFile)); err == nil {
		m.Mode = Pane
	}
	m.Agent.Parent, m.Agent.Sandboxed = m.Parent, m.Role != hermit.FullAccess
	return m, tables.vet(m)
}

const lentFile = "lent-to-pane"

// LendToPane makes an agent's Mode Pane, whatever its settings say, until
// TakeFromPane. A running fleet follows at its next Reload.
func (c Config) LendToPane(agent string) error {
	return hermit.WriteFile(hermit.Agent{Root: c.Root, Name: agent}.Private(lentFile), nil)
}

// TakeFromPane undoes LendToPane. An agent that is not lent is no error.
func (c Config) TakeFromPane(agent string) error {
	if err := os.Remove(hermit.Agent{Root: c.Root, Name: agent}.Private(lentFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s AgentSettings) check() error {
	if s.Mode != Bridged && s.Mode != Pane {
		return fmt.Errorf("unknown mode %q: use %q or %q", s.Mode, Bridged, Pane)
	}
	if s.Parent != "" {
		if err := hermit.CheckName(s.Parent); err != nil {
			return fmt.Errorf("parent: %w", err)
		}
	}
	if err := checkLists(s.AllowOn); err != nil {
		return err
	}
	return s.Role.Check()
}

type unknownAgent struct {
	name string
	root hermit.Root
}

func (e unknownAgent) Error() string {
	return fmt.Sprintf("there is no agent %q in %s", e.name, e.root)
}

func (unknownAgent) Unwrap() error { return fs.ErrNotExist }
