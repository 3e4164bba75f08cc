package claude

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/hermitkit/hermitkit/hermit"
)

// An Instance is a running Claude Code, as it describes itself. One that is
// held up by a start-up dialog has not done so yet.
type Instance struct {
	Process hermit.Process
	// Session is the conversation that it has open now; /clear changes it.
	Session string
	Dir     string
	// Busy says that it is in a turn, and WaitingFor what the turn needs from a
	// person, if anything.
	Busy       bool
	WaitingFor string
	// Background says that, between turns, a background shell command runs.
	Background bool
}

// Instance looks up a pid in the CLI's registry of sessions. An entry that a
// killed process left behind does not count.
func (h *Host) Instance(pid int) (Instance, bool) {
	s, err := h.store()
	if err != nil {
		return Instance{}, false
	}
	return readInstance(filepath.Join(s.dir, "sessions", strconv.Itoa(pid)+".json"))
}

// Instances lists the live entries of the CLI's registry of sessions.
func (h *Host) Instances() ([]Instance, error) {
	s, err := h.store()
	if err != nil {
		return nil, err
	}
	return s.instances()
}

func (s store) instances() ([]Instance, error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, "sessions"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var live []Instance
	for _, e := range entries {
		if !e.Type().IsRegular() || filepath.Ext(e.Name()) != ".json" {
			continue
		}
		if in, ok := readInstance(filepath.Join(s.dir, "sessions", e.Name())); ok {
			live = append(live, in)
		}
	}
	return live, nil
}

func readInstance(path string) (Instance, bool) {
	var entry struct {
		PID                                           int
		SessionID, Cwd, ProcStart, Status, WaitingFor string
	}
	data, err := os.ReadFile(path)
	if err != nil || json.Unmarshal(data, &entry) != nil || entry.PID <= 0 {
		return Instance{}, false
	}
	p, err := hermit.FindProcess(entry.PID)
	if err != nil {
		return Instance{}, false
	}
	// Only on Linux is the unit of procStart known. Elsewhere a reused pid
	// counts as live, which errs towards keeping a transcript.
	if runtime.GOOS == "linux" && entry.ProcStart != "" && entry.ProcStart != strconv.FormatUint(p.Start, 10) {
		return Instance{}, false
	}
	return Instance{p, entry.SessionID, entry.Cwd, entry.Status == "busy" || entry.Status == "waiting", entry.WaitingFor, entry.Status == "shell"}, true
}
