package hermit

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
)

// UpdateStatus changes session-status.json under a lock, keeping the fields
// that Status does not know. It survives a crash of the program, and is not
// flushed to disk unless the session id changes.
func (a Agent) UpdateStatus(change func(*Status)) error {
	path := filepath.Join(a.Dir(), statusFile+".lock")
	if a.Sandboxed {
		path = a.Private("status.lock")
	}
	if _, err := os.Stat(a.Dir()); err != nil {
		return err // do not bring a removed workspace back
	}
	unlock, err := lock(path, true)
	if err != nil {
		return err
	}
	defer unlock()
	old, _ := a.ReadFile(statusFile) // a broken file is replaced
	var s Status
	_ = json.Unmarshal(old, &s)
	before := s.Session
	change(&s)
	return a.write(statusFile, overlay(old, s), s.Session != before)
}

// overlay returns the JSON object old with the fields of v written over it.
func overlay[T Status | Paused](old []byte, v T) []byte {
	var fields map[string]json.RawMessage
	if json.Unmarshal(old, &fields) != nil {
		fields = nil
	}
	ours, _ := json.Marshal(v) // strings and numbers cannot fail
	_ = json.Unmarshal(ours, &fields)
	merged, _ := json.MarshalIndent(fields, "", "  ")
	return append(merged, '\n')
}

// SetSession durably makes id the agent's conversation, and its wake target if
// it has one. An empty id makes the next conversation a new one.
func (a Agent) SetSession(id string) error {
	if err := WriteFile(a.Private("session"), []byte(id+"\n")); err != nil {
		return err
	}
	err := a.UpdateStatus(func(s *Status) { s.Session = id })
	if s, _ := a.State(); s.Paused != nil {
		s.Paused.Session = id
		err = errors.Join(err, a.SetPaused(s.Paused))
	}
	if _, missing := a.ReadFile(threadFile); missing == nil {
		err = errors.Join(err, a.WriteFile(threadFile, []byte(id+"\n")))
	}
	if a.Sandboxed {
		return nil // the workspace's files are copies, which the agent is free to break
	}
	return err
}

// SetPaused durably writes paused.json, or with nil removes it.
func (a Agent) SetPaused(p *Paused) error {
	if p == nil {
		return a.remove(pausedFile)
	}
	old, _ := a.ReadFile(pausedFile)
	return a.WriteFile(pausedFile, overlay(old, *p))
}

// SetProcess writes agent.pid, or with the zero Process removes it.
func (a Agent) SetProcess(p Process) error {
	if p.PID == 0 {
		return a.remove(pidFile)
	}
	// No process outlives the machine, so neither file need be flushed.
	if err := writeJSON(a.Private("process.json"), p, false); err != nil {
		return err
	}
	return a.write(pidFile, []byte(strconv.Itoa(p.PID)+"\n"), false)
}
