package codex

import (
	"fmt"
	"os/exec"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A process is one run of Codex, which can be ended without the rest of its group.
type process struct {
	*session.Process
	// kill ends it and what still descends from it, and so spares a detached job.
	kill func()
}

func (p plan) startProcess(group *hermit.Group, args []string, line func([]byte, error)) (*process, error) {
	cmd := exec.Command(p.bin, args...)
	cmd.Dir = p.Dir
	cmd.Env = p.env
	started, err := session.Start(group, cmd, line)
	if err != nil {
		return nil, fmt.Errorf("start Codex: %w", err)
	}
	kill := func() {}
	if found, err := hermit.FindProcess(cmd.Process.Pid); err == nil { // or it has ended already
		kill = func() { _ = found.Kill(nil, 0) } // the group reports a survivor
	}
	return &process{Process: started, kill: kill}, nil
}

// stop gives the process some time to end by itself, and then ends it.
func (p *process) stop(patience time.Duration) {
	select {
	case <-p.Exited():
	case <-time.After(patience):
		p.kill()
	}
}
