package hermit

import (
	"fmt"
	"os"
	"time"
)

// A Process names one process for good: a later one with the same pid differs.
type Process struct {
	PID int `json:"pid"`
	// Start is when it started, in the system's own unit, and Boot names the boot.
	Start uint64 `json:"start"`
	Boot  string `json:"boot"`
}

// A proc is one row of the system's process table.
type proc struct {
	pid, parent, session int
	start                uint64
	name                 string
	zombie               bool
}

// FindProcess identifies the live process that has pid now. If there is none,
// or only a zombie, the error wraps os.ErrProcessDone.
func FindProcess(pid int) (Process, error) {
	p, ok := readProc(pid)
	if !ok || p.zombie {
		return Process{}, fmt.Errorf("pid %d: %w", pid, os.ErrProcessDone)
	}
	return Process{pid, p.start, bootID()}, nil
}

// Alive reports whether p itself still runs.
func (p Process) Alive() bool { return p.Boot == bootID() && proc{pid: p.PID, start: p.Start}.alive() }

func (p proc) alive() bool {
	now, ok := readProc(p.pid)
	return ok && !now.zombie && now.start == p.start
}

// Kill ends p and its descendants as [Group.Kill] ends a group, and spares what
// that spares. A nil signal and a zero grace are the defaults of a Group. If p
// has ended, nothing is signalled.
func (p Process) Kill(signal os.Signal, grace time.Duration) error {
	root, ok := readProc(p.PID)
	if !ok || !p.Alive() {
		return nil
	}
	r := record{Since: p.Start, Leaders: []leader{{PID: p.PID, Start: p.Start}}}
	r.note(environ(root))
	t := newTarget(r)
	if root.session != root.pid {
		t.shared = root.session
	}
	return t.end(signal, grace)
}

// started returns p's start by the wall clock.
func (p Process) started() time.Time {
	return time.Now().Add(-time.Duration(int64(clock())-int64(p.Start)) * clockUnit)
}
