package claudefleet

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// pluginStart is how long the plugin may take to come up.
const pluginStart = time.Minute

// correct lets Claude's own word win. A pane's status comes from hooks, and an
// interrupt fires none.
func (p *panes) correct(c fleet.Config, m fleet.Member, state *hermit.State) string {
	if in, ok := p.host.WithEnv(m.Env).Instance(state.Process.PID); ok {
		state.Status.Activity, state.Status.WaitingFor = hermit.Idle, in.WaitingFor
		if in.Busy || in.WaitingFor != "" {
			state.Status.Activity = hermit.Running
		}
	}
	started, err := os.Stat(filepath.Join(m.Agent.Dir(), "agent.pid"))
	if err == nil && time.Since(started.ModTime()) > pluginStart && p.processes.pluginDied(state.Process.PID) {
		return "its Telegram plugin is not running, so it hears nothing: stop it" + c.Hint("stop "+m.Agent.Name) + ", and start it again"
	}
	return ""
}

// A processTable is what ps last printed, by pid. One run serves a whole report.
type processTable struct {
	mu                 sync.Mutex
	taken              time.Time
	commands, children map[string][]string
}

// pluginDied reports whether pid was started with the plugin, and has no bun
// among its descendants.
func (t *processTable) pluginDied(pid int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.taken) > time.Second {
		out, _ := exec.Command("ps", "-A", "-ww", "-o", "pid=,ppid=,args=").Output() // without ps there is no finding
		t.taken, t.commands, t.children = time.Now(), map[string][]string{}, map[string][]string{}
		for line := range strings.Lines(string(out)) {
			if f := strings.Fields(line); len(f) > 2 {
				t.commands[f[0]], t.children[f[1]] = f[2:], append(t.children[f[1]], f[0])
			}
		}
	}
	cli := strconv.Itoa(pid)
	return strings.Contains(strings.Join(t.commands[cli], " "), "plugin:telegram@") && !t.hasBun(cli)
}

func (t *processTable) hasBun(pid string) bool {
	return filepath.Base(t.commands[pid][0]) == "bun" || slices.ContainsFunc(t.children[pid], t.hasBun)
}
