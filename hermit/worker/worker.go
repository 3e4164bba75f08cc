// Package worker gives a coding agent one job, in a git worktree of its own and
// a terminal that a person can look into.
//
// A [Crew] spawns, follows, talks to and closes workers. It is a folder of records:
// no process has to serve it, and any number may use it at once. A [Goal] keeps a session
// working until it says that it is done, and needs no Crew.
package worker

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

const maxSlug = 60 // bytes

// The files in a worker's folder.
const (
	recordFile  = "worker.json"
	promptFile  = "prompt"
	sessionFile = "session"   // written by Pursue
	haltFile    = "halt.json" // why Pursue gave up
	inboxFolder = "inbox"     // messages for Pursue
	pullFile    = "pull.json"
	holdFile    = "hold.json"    // why it waits for its budget
	placeFile   = "journal.json" // how far it is in the journal
)

// The endings of a worker's further locks. No slug has a dot.
const (
	watchLock = ".watch"
	countLock = ".count"
)

// ErrNoWorker means that no worker has the name.
var ErrNoWorker = errors.New("no such worker")

// A Crew is a set of workers.
type Crew struct {
	// Records is the folder that holds what is known of them. It is required,
	// and belongs where no sandboxed worker can write.
	Records string
	// Hosts holds the CLIs, by the names that a Spec gives them.
	Hosts map[string]Host
	// Multiplexer returns what a Spec's Multiplexer names. The default is a
	// pane.Zellij for "zellij", and otherwise a pane.Tmux.
	Multiplexer func(name string) pane.Multiplexer
	// Events is the map of each pane's last event. Without one, all that List
	// knows is when a transcript last grew.
	Events pane.Events
	// Env is the environment of git, gh, Spec.Setup, Host.Pursuer and the default
	// multiplexers. The default is the process's.
	Env []string
	// GH is GitHub's CLI. The default is gh on PATH, if it is there.
	GH string

	// Journal, if set, gets the workers' turns and usage, as those of the agent in
	// their Origin. Budget, if set too, holds them.
	Journal *journal.Journal
	Budget  *budget.Keeper
	// Watcher is a command that calls [Crew.Watch] for the slug appended to it. It is
	// started beside each worker. Without one, call Watch yourself: or a worker is
	// counted only at Close, and never held.
	Watcher []string
}

// A CLI is what a worker needs of Claude Code or Codex.
type CLI interface {
	hermit.Host
	hermit.Terminal
	hermit.Archive
}

// A Host is a CLI, and its way to keep going: Hooked, or else Pursuer. With
// neither, Spec.KeepGoing is refused.
type Host struct {
	CLI CLI
	// Hooked launches the CLI with a hook that, at the end of each turn, asks
	// the Goal that GoalEnv names: a claude.Host with keep-going in its Hooks.
	Hooked hermit.Terminal
	// Pursuer is a command that calls [Crew.Pursue] for the slug appended to it.
	Pursuer []string
	// HomeVar names the variable that says where the CLI keeps its conversations. Its
	// value at a spawn is recorded, so that a process without it finds the worker's.
	HomeVar string
}

// A Worker is the record of one agent.
type Worker struct {
	Slug  string      `json:"slug"`
	Host  string      `json:"host"`
	Role  hermit.Role `json:"role"`
	Model string      `json:"model,omitempty"`
	// Dir is where it works. Repo, Branch and Base, the commit that it began
	// from, are empty for a worker that has no worktree of its own.
	Dir    string `json:"dir"`
	Repo   string `json:"repo,omitempty"`
	Branch string `json:"branch,omitempty"`
	Base   string `json:"base,omitempty"`
	// Pane is the ID of its terminal, in PaneSession of Multiplexer.
	Multiplexer string `json:"multiplexer"`
	PaneSession string `json:"pane_session"`
	Pane        string `json:"pane"`
	// Session is the conversation that was given the prompt.
	Session string    `json:"session_id"`
	Started time.Time `json:"started"`
	// Request is the start of the prompt.
	Request string `json:"request,omitempty"`
	// Origin is that of the Spec.
	Origin *hermit.Origin `json:"origin,omitempty"`
}

type record struct {
	Worker
	// Target is the full name of the branch that Base was taken from, if any.
	Target  string         `json:"target,omitempty"`
	GoalID  string         `json:"goal_id,omitempty"`
	GoalMax int            `json:"goal_max,omitempty"`
	Process hermit.Process `json:"process"`
	Env     []string       `json:"env,omitempty"`
}

func (r record) goal() Goal { return Goal{Dir: r.Dir, ID: r.GoalID, Max: r.GoalMax} }

func (r record) spec() hermit.Spec { return hermit.Spec{Dir: r.Dir, Role: r.Role, Model: r.Model} }

// environment is what is added to the CLI's.
func (r record) environment() []string {
	// Set even if empty, or a worker's worker would inherit its goal.
	env := append(slices.Clone(r.Env), GoalEnv+"="+r.GoalID)
	if r.GoalMax != 0 {
		env = append(env, "KEEP_GOING_MAX="+strconv.Itoa(max(0, r.GoalMax)))
	}
	return env
}

// Slug returns the form of a name that is used for the worktree, the branch and
// the window: "Fix login!" gives "fix-login". It is "" if nothing is left.
func Slug(name string) string {
	slug := strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return r != '_' && !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit)
	}), "-")
	return strings.TrimRight(strings.ToValidUTF8(slug[:min(len(slug), maxSlug)], ""), "-")
}

// Find returns the record of the named worker, or ErrNoWorker.
func (c *Crew) Find(name string) (Worker, error) {
	r, err := c.store().read(Slug(name))
	return r.Worker, err
}
