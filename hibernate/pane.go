package hibernate

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

const (
	paneFile   = "pane.json"
	haltedFile = "stopped"
)

// A Pane is the Body of an agent that runs its CLI's own interface in tmux,
// whether we started it or another program did. What it needs to know of the
// CLI is in its func fields, which must all be set.
//
// It signals only a process that it started, or one inside the agent's tmux
// session that the CLI's own account or agent.pid names.
type Pane struct {
	Agent hermit.Agent
	// Role is what hermit.Trace says of the pane's processes.
	Role hermit.Role
	Tmux pane.Tmux
	// Session names the tmux session.
	Session string
	// Launch returns the command that continues the target. Its Since is zero if
	// the agent was down, not hibernated.
	Launch func(context.Context, hermit.Paused) (hermit.Launch, error)
	// Instances returns the CLI's own account of its processes in the workspace.
	Instances func(context.Context) ([]Instance, error)
	// ReadScreen says what a screen shows while the CLI starts, as
	// claude.ReadScreen does.
	ReadScreen func(text string) pane.Screen
	// StartTimeout is how long the CLI has to become ready. The default is a minute.
	StartTimeout time.Duration
}

// launched is what we last started.
type launched struct {
	Process hermit.Process `json:"process"`
	Pane    string         `json:"pane"`
	Role    hermit.Role    `json:"role"`
}

func (p *Pane) launched() (l launched) {
	data, _ := os.ReadFile(p.Agent.Private(paneFile))
	_ = json.Unmarshal(data, &l) // without it, we go by the other signs
	return l
}

func (p *Pane) group(l launched) *hermit.Group {
	return &hermit.Group{Records: p.Agent.Root.Groups(), Owner: hermit.Owner{Agent: p.Agent.Name, Role: l.Role}, Detached: true}
}

// A sighting is the agent's tmux session at one moment.
type sighting struct {
	Instance
	panes []pane.Pane
	// pane holds the Instance.
	pane pane.Pane
	// listed says that the CLI itself told of the Instance.
	listed bool
	// elsewhere is a process of the CLI, outside the session, that agent.pid names.
	elsewhere bool
}

func (p *Pane) sight(ctx context.Context, s hermit.State) (seen sighting, err error) {
	if seen.panes, err = p.Tmux.Panes(ctx, p.Session); err != nil {
		return seen, err
	}
	listed, err := p.Instances(ctx)
	if err != nil {
		return seen, err
	}
	holder := func(process hermit.Process) int {
		return slices.IndexFunc(seen.panes, func(in pane.Pane) bool { return !in.Dead && process.Under(in.PID) })
	}
	// The agent may run the CLI as a tool, and its user may in another window.
	slices.SortFunc(listed, func(a, b Instance) int { return cmp.Compare(a.Process.Start, b.Process.Start) })
	suspects := []hermit.Process{p.launched().Process, s.Process}
	for _, in := range listed {
		suspects = append(suspects, in.Process)
	}
	for _, process := range suspects {
		if at := holder(process); at >= 0 {
			seen.pane, seen.Process = seen.panes[at], process
			if i := slices.IndexFunc(listed, func(in Instance) bool { return in.Process.Under(process.PID) }); i >= 0 {
				seen.Instance, seen.listed = listed[i], true
			}
			return seen, nil
		}
	}
	seen.elsewhere = s.Process.PID != 0 && (s.Process == suspects[0] || s.Process.Under(suspects[0].PID) && suspects[0].Alive() ||
		slices.ContainsFunc(listed, func(in Instance) bool { return in.Process == s.Process }))
	return seen, nil
}

// Find implements Body.
func (p *Pane) Find(ctx context.Context, s hermit.State) (Instance, error) {
	seen, err := p.sight(ctx, s)
	switch {
	case err != nil:
		return Instance{}, err
	case seen.elsewhere || !seen.runs() && s.Phase == hermit.Alive && p.served():
		return Instance{}, fmt.Errorf("process %d answers for %s, and is not in the tmux session %s: stop that first",
			s.Process.PID, p.Agent.Name, p.Session)
	case !seen.runs():
		return Instance{}, nil
	}
	seen.Command = commandLine(ctx, seen.Process.PID)
	switch {
	case seen.Busy != "":
	case s.Status.Tasks > 0:
		seen.Busy = "it has a background task"
	case !seen.listed && s.Status.Activity == hermit.Running: // a hook can miss the end of a turn, and the CLI cannot
		seen.Busy = "it is in a turn"
	case !seen.listed && !s.Known:
		seen.Busy = "nothing says yet which conversation it has"
	}
	return seen.Instance, nil
}

// served reports whether a bridge has the agent.
func (p *Pane) served() bool {
	unlock, err := p.Agent.Lock()
	if err == nil {
		unlock()
	}
	return errors.Is(err, hermit.ErrLocked)
}

// commandLine returns a command line as ps shows it, less --resume.
func commandLine(ctx context.Context, pid int) string {
	line, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	args := strings.Split(strings.TrimRight(string(line), "\x00"), "\x00")
	if err != nil {
		line, _ = exec.CommandContext(ctx, "ps", "-ww", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
		args = strings.Split(strings.TrimSpace(string(line)), " ")
	}
	for _, flag := range []string{"--resume", "--session-id"} {
		if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) && !strings.HasPrefix(args[i+1], "-") {
			args = slices.Delete(args, i, i+2)
		}
	}
	return strings.Join(args, " ")
}

// Stop implements Body. The pane stays.
func (p *Pane) Stop(ctx context.Context) error {
	s, _ := p.Agent.State()
	seen, err := p.sight(ctx, s)
	if err == nil && seen.runs() {
		if err = p.Tmux.Keep(ctx, seen.pane.ID); err == nil {
			err = seen.Process.Kill(nil, 0)
		}
	}
	if err != nil {
		return err
	}
	l := p.launched()
	if err := errors.Join(l.Process.Kill(nil, 0), p.group(l).Kill()); err != nil || !seen.runs() {
		return err
	}
	// tmux takes a moment to notice, and Start takes only a pane that is dead.
	// One in which the CLI ran under an interactive shell never is.
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if panes, _ := p.Tmux.Panes(ctx, p.Session); !slices.Contains(panes, seen.pane) {
			break
		}
	}
	return nil
}

// Halt is Machine.Stop and then Close. No Keeper starts the agent until it has
// been started by hand.
func (p *Pane) Halt(ctx context.Context) (changed bool, err error) {
	m := Machine{Store: Files(p.Agent), Body: p}
	return m.locked(ctx, func(r reading) (bool, error) {
		if err := hermit.WriteFile(p.Agent.Private(haltedFile), nil); err != nil {
			return false, err
		}
		changed, err := m.stop(ctx, r)
		if err != nil {
			return false, err
		}
		return changed, p.Close(ctx)
	})
}

func isHalted(a hermit.Agent) bool {
	_, err := os.Stat(a.Private(haltedFile))
	return err == nil
}

// Close removes the panes in which nothing runs, and with them the session
// unless its user has opened others.
func (p *Pane) Close(ctx context.Context) error {
	panes, err := p.Tmux.Panes(ctx, p.Session)
	for _, in := range panes {
		if in.Dead {
			err = errors.Join(err, p.Tmux.Close(ctx, in.ID))
		}
	}
	return err
}
