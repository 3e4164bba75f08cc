// Package status reads the state of a fleet from its files, with or without a
// fleet running, and words it for a terminal or a chat.
//
// For a pane agent, Claude's own registry overrides what the hooks recorded, so a
// missed Stop hook does not look stuck. Where a sandbox hides other processes, as
// Codex's does, an agent's lock shows that it is served. A pane holds none, and is
// then shown as last recorded.
package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

const (
	stuckAfter  = 5 * time.Minute
	stuckInTool = 30 * time.Minute // builds and test suites are silent for long
	checkEvery  = 10 * time.Minute
)

// A State is what an agent is doing.
type State string

// The states.
const (
	Idle       State = "idle"
	Running    State = "running"
	Waiting    State = "waiting" // for a person's answer, or on hold with messages queued
	Stuck      State = "stuck"   // in a turn with no progress for 5 minutes (30 in a tool call), or signed out
	Hibernated State = "hibernated"
	Down       State = "down"
	Away       State = "away" // on another machine, which cannot be reached
)

// An Agent is one line of a Report.
type Agent struct {
	Name string `json:"name"`
	// Machine is empty unless the fleet is in a cluster.
	Machine string     `json:"machine,omitempty"`
	Host    string     `json:"host"`
	Mode    fleet.Mode `json:"mode"`
	State   State      `json:"state"`
	Session string     `json:"session_id"`
	// Since is when the state began, or zero if that is not known.
	Since time.Time `json:"since,omitzero"`
	// Urgent marks an agent that is signed out, or has been stuck for 10 minutes.
	Urgent bool `json:"urgent"`
	// Queue counts the messages that wait, and Context the conversation's tokens.
	Queue   int          `json:"queue"`
	Context int64        `json:"context_tokens"`
	Today   hermit.Usage `json:"today"`
	// Note says what it waits for, or the like.
	Note string `json:"note,omitempty"`
	// Trouble says what is wrong with it, such as a file that cannot be read.
	Trouble string `json:"trouble,omitempty"`
}

// A Report is one reading of a fleet.
type Report struct {
	Time     time.Time        `json:"time"`
	Agents   []Agent          `json:"agents"`
	Tasks    []schedule.Entry `json:"tasks"`
	Problems []string         `json:"problems"`
	// Notes are worth knowing and no fault, such as an upgrade that waits.
	Notes []string `json:"notes,omitempty"`
	// Workers are those of Reader.Crew. Runs leaves out those that ended over a day ago.
	Workers []Work `json:"workers"`
	Runs    []Work `json:"runs"`
	// Machines is empty unless the fleet is in a cluster.
	Machines []Machine `json:"machines,omitempty"`
}

// A Reader reads the fleet of Config.Root.
type Reader struct {
	Config fleet.Config
	// Archives, by host, give the size of a conversation that no bridge has
	// counted, such as a pane's. The default is those of Config.CLIs.
	Archives map[string]hermit.Archive
	// Crew, if set, has the workers to list.
	Crew *worker.Crew
	// Correct, if set, may change an agent's state from what it knows better
	// than the files, and returns any trouble. It is called concurrently.
	Correct func(fleet.Member, *hermit.State) (trouble string)
	// Check, if set, adds problems and tasks of its own to a report.
	Check func(context.Context, []fleet.Member, *Report)
	// Elsewhere, if set, adds the other machines to a finished report: see [Report.Add].
	Elsewhere func(context.Context, *Report)
}

// Read fails only if the root cannot be listed. What cannot be read of one
// agent is that agent's Trouble.
func (r Reader) Read(ctx context.Context) (Report, error) {
	root := r.Config.Root
	names, err := root.Names()
	if err != nil {
		return Report{}, err
	}
	if r.Archives == nil {
		r.Archives = r.Config.CLIs.Archives()
	}
	readings := make([]reading, len(names))
	var all errgroup.Group
	for first, step := 0, runtime.GOMAXPROCS(0); first < step; first++ {
		all.Go(func() error {
			for i := first; i < len(names) && ctx.Err() == nil; i += step {
				readings[i] = r.read(ctx, names[i], false)
			}
			return ctx.Err()
		})
	}
	if err := all.Wait(); err != nil {
		return Report{}, err
	}
	if slices.ContainsFunc(readings, func(one reading) bool { return one.hidden }) {
		for i, one := range readings {
			if one.line.State == Down {
				readings[i] = r.read(ctx, names[i], true)
			}
		}
	}

	problems, errProblems := root.Problems()
	jobs, errJobs := schedule.Jobs(root)
	report := Report{
		Time: time.Now().Truncate(time.Second), Agents: make([]Agent, len(names)),
		Tasks: append([]schedule.Entry{}, jobs...), Problems: append([]string{}, problems...),
	}
	if err := errors.Join(errProblems, errJobs); err != nil {
		report.Problems = append(report.Problems, err.Error())
	}
	// A running fleet has reported it already, and one that is not will not start.
	if _, err := r.Config.Settings(); err != nil && !strings.Contains(strings.Join(problems, "\n"), err.Error()) {
		report.Problems = append(report.Problems, err.Error())
	}
	members := make([]fleet.Member, len(names))
	today := spentToday(root, "")
	for i, one := range readings {
		if today != nil {
			one.line.Today = today[names[i]]
		}
		report.Agents[i], members[i] = one.line, one.member
		report.Tasks = append(report.Tasks, schedule.Pending(one.tasks)...)
		if one.backlog.SetAside > 0 {
			report.Problems = append(report.Problems, fmt.Sprintf("%s has %d set aside: read and then delete what is in %s",
				names[i], one.backlog.SetAside, one.backlog.SetAsideDir))
		}
	}
	r.readWork(ctx, &report)
	if r.Check != nil {
		r.Check(ctx, members, &report)
	}
	if r.Elsewhere != nil {
		r.Elsewhere(ctx, &report)
	}
	return report, nil
}

// Agent reads one line of a report.
func (r Reader) Agent(ctx context.Context, name string) Agent {
	if r.Archives == nil {
		r.Archives = r.Config.CLIs.Archives()
	}
	line := r.read(ctx, name, false).line
	if today := spentToday(r.Config.Root, name); today != nil {
		line.Today = today[name]
	}
	return line
}

type reading struct {
	member  fleet.Member
	line    Agent
	tasks   []schedule.Entry
	backlog bridge.Backlog
	// hidden says that it is served by a process that this one cannot see.
	hidden bool
}

// spentToday has what the journal has counted for an agent, or with "" for each. That
// includes workers, runs and running turns, which an agent's own count lacks. It is
// nil where no journal counts, or it cannot be read, and that count then stands in.
func spentToday(root hermit.Root, agent string) map[string]hermit.Usage {
	now := time.Now()
	totals, err := (&journal.Journal{Root: root}).Totals(agent, now, now)
	if _, missing := os.Stat(root.Private("usage")); err != nil || missing != nil {
		return nil
	}
	spent := map[string]hermit.Usage{}
	for _, t := range totals {
		spent[t.Agent] = spent[t.Agent].Add(t.Usage)
	}
	return spent
}

// read reads one agent. blind says that a sandbox is known to hide processes.
func (r Reader) read(ctx context.Context, name string, blind bool) reading {
	m, errSettings := r.Config.Member(name)
	m.Agent.Root, m.Agent.Name = r.Config.Root, name
	state, errState := m.Agent.State()
	errOther := r.askHost(m, &state)
	var hidden, unchecked bool
	if state.Phase == hermit.Down && hasPID(m.Agent) {
		hidden = m.Mode != fleet.Pane && m.Agent.Served()
		unchecked = m.Mode == fleet.Pane && blind // a pane holds no lock
	}
	if hidden || unchecked {
		state.Phase = hermit.Alive
	}
	if r.Correct != nil {
		if trouble := r.Correct(m, &state); trouble != "" {
			errOther = errors.Join(errOther, errors.New(trouble))
		}
	}
	backlog, errQueue := bridge.ReadBacklog(m.Agent)
	spent, errSpent := m.Agent.Spending()
	tasks, errTasks := schedule.List(m.Agent)

	for i := range tasks {
		if backlog.Held != "" && tasks[i].Running {
			tasks[i].Late = false // the agent's line says why it waits
		}
	}

	line := Agent{Name: name, Host: m.Host, Mode: m.Mode, Session: state.Session, Queue: backlog.Waiting, Today: spent.Today}
	line.judge(state, backlog.Held)
	if unchecked {
		line.Note = cmp.Or(line.Note, "as last recorded: its pane cannot be seen from this sandbox")
	}
	if err := errors.Join(errOther, errSettings, errState, errQueue, errSpent, errTasks); err != nil {
		line.Trouble = strings.ReplaceAll(err.Error(), "\n", "; ")
	}
	if spent.Session == state.Session && m.Mode != fleet.Pane {
		line.Context = spent.Context
	} else if archive := r.Archives[m.Host]; archive != nil && state.Session != "" {
		transcript, _ := m.Archive(archive).Inspect(ctx, m.Agent.WorkDir(), state.Session) // it may have none yet
		line.Context = transcript.Context
	}
	return reading{m, line, tasks, backlog, hidden}
}

func hasPID(a hermit.Agent) bool {
	_, err := a.ReadFile("agent.pid")
	return err == nil
}

// askHost corrects a pane's state by its CLI's word, and returns any trouble.
func (r Reader) askHost(m fleet.Member, state *hermit.State) error {
	if len(r.Config.CLIs) == 0 || m.Host == "" {
		return nil
	}
	cli, err := r.Config.CLIs.Find(m.Host)
	if err != nil {
		return fmt.Errorf("%s: %w", r.Config.Path(m.Agent.Name), err)
	}
	mayBeInPane := m.Mode == fleet.Pane || m.Bare
	if !mayBeInPane || state.Phase != hermit.Alive || cli.Pane == nil || cli.Pane.Correct == nil {
		return nil
	}
	if trouble := cli.Pane.Correct(r.Config, m, state); trouble != "" {
		return errors.New(trouble)
	}
	return nil
}

func (a *Agent) judge(state hermit.State, held string) {
	s := state.Status
	quiet := time.Since(s.LastActive())
	patience := stuckAfter
	if s.Tools > 0 {
		patience = stuckInTool
	}
	switch a.Since = s.LastActive(); {
	case state.Phase == hermit.Down:
		a.State = Down
	case state.Phase == hermit.Hibernated:
		a.State, a.Since, a.Note = Hibernated, cmp.Or(state.Paused.Since, s.PausedAt).Time(), held
	case s.SignedOut:
		a.State, a.Urgent, a.Note = Stuck, true, "signed out"
	case s.Activity != hermit.Running && held != "" && a.Queue > 0:
		a.State, a.Note = Waiting, held
	case s.Activity != hermit.Running:
		a.State, a.Note = Idle, cmp.Or(held, s.LastError)
	case s.WaitingFor != "":
		a.State, a.Note = Waiting, s.WaitingFor
	case !a.Since.IsZero() && quiet >= patience:
		a.State, a.Urgent = Stuck, quiet >= patience+checkEvery
	default:
		a.State, a.Since = Running, s.LastPrompt.Time()
	}
}
