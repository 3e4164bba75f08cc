package adopt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const turnPatience = 2 * time.Minute

type process struct {
	hermit.Process
	argv []string
	dir  string // the working directory, where the system tells it
}

// Processes is one look at what runs on the machine.
type Processes []process

// Look lists the processes. Each is identified before its arguments are read,
// so that a pid which is reused in between names nothing.
func Look(ctx context.Context) (all Processes, err error) {
	switch runtime.GOOS {
	case "windows":
		return nil, nil // the old kit does not run there
	case "darwin":
		return lookWithPS(ctx)
	}
	entries, err := os.ReadDir("/proc")
	for _, e := range entries {
		pid, _ := strconv.Atoi(e.Name())
		if p, err := hermit.FindProcess(pid); err == nil {
			args, _ := os.ReadFile(filepath.Join("/proc", e.Name(), "cmdline"))
			all = append(all, process{p, strings.Split(string(args), "\x00"), filepath.Join("/proc", e.Name(), "cwd")})
		}
	}
	return all, err
}

func lookWithPS(ctx context.Context) (all Processes, err error) {
	pids, err := exec.CommandContext(ctx, "ps", "-A", "-o", "pid=").Output()
	if err != nil {
		return nil, fmt.Errorf("ps: %w", err)
	}
	known := map[string]hermit.Process{}
	for word := range strings.FieldsSeq(string(pids)) {
		pid, _ := strconv.Atoi(word)
		known[word], _ = hermit.FindProcess(pid)
	}
	rows, err := exec.CommandContext(ctx, "ps", "-A", "-ww", "-o", "pid=", "-o", "command=").Output()
	for row := range strings.Lines(string(rows)) {
		// The kit passes the path unquoted, so a bridge that runs has no space in it.
		if words := strings.Fields(row); len(words) > 1 && known[words[0]].PID != 0 {
			all = append(all, process{Process: known[words[0]], argv: words[1:]})
		}
	}
	return all, err
}

// Bridges returns the old bridges of an agent. The proof is that Python runs
// this workspace's script: agent.pid and a tmux session's name prove nothing.
func (all Processes) Bridges(a hermit.Agent) (found []hermit.Process) {
	for _, p := range all {
		if p.isBridge(a) {
			found = append(found, p.Process)
		}
	}
	return found
}

func (p process) isBridge(a hermit.Agent) bool {
	if !strings.HasPrefix(strings.ToLower(filepath.Base(p.argv[0])), "python") {
		return false
	}
	i := 1 + slices.IndexFunc(p.argv[1:], func(arg string) bool { return arg != "-u" && arg != "-B" })
	script := p.argv[i]
	if !filepath.IsAbs(script) {
		dir, err := os.Readlink(p.dir)
		if err != nil {
			return false
		}
		script = filepath.Join(dir, script)
	}
	workspace, ok := strings.CutSuffix(filepath.Clean(script), "/"+bridgeScript)
	if !ok {
		return false
	}
	theirs, errTheirs := os.Stat(workspace)
	ours, errOurs := os.Stat(a.Dir())
	return errTheirs == nil && errOurs == nil && os.SameFile(theirs, ours)
}

// inTurn reports whether a bridge has Codex or a lifecycle script running.
func (all Processes) inTurn(bridge hermit.Process) bool {
	return slices.ContainsFunc(all, func(p process) bool {
		return p.Process != bridge && p.Under(bridge.PID) && slices.ContainsFunc(p.argv, func(arg string) bool {
			return onOldBridge(filepath.Base(arg)) || strings.HasSuffix(arg, "-run.sh")
		})
	})
}

// stopBridges waits for a turn to end first. The old bridge counts a message as
// handled before it answers, so one that is cut short is lost.
func stopBridges(ctx context.Context, a hermit.Agent, say func(string)) error {
	const settled = 3 // looks, for the answer to be sent, even of a turn that ended before the first
	for deadline, quiet, waited := time.Now().Add(turnPatience), 0, false; ; quiet++ {
		all, err := Look(ctx)
		bridges := all.Bridges(a)
		if err != nil || len(bridges) == 0 {
			return err
		}
		if slices.ContainsFunc(bridges, all.inTurn) {
			if quiet = 0; !waited {
				say("waiting for its old bridge to end a turn")
			}
			waited = true
		} else if quiet >= settled {
			for _, p := range bridges {
				err = errors.Join(err, p.Kill(nil, 0))
			}
			return err
		}
		if time.Now().After(deadline) {
			return errors.New("its old bridge is still in a turn")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// startBridge runs the kit's launcher, which does nothing if the bridge runs.
func startBridge(ctx context.Context, a hermit.Agent) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(a.Dir(), "start.sh"))
	cmd.Dir, cmd.Env = a.Dir(), hermit.Detach(hermit.ChildEnv(nil))
	return cmd.Run()
}
