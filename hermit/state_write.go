package hermit

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// locked runs change while no other writer of the state files does.
func (a Agent) locked(change func() error) error {
	if _, err := os.Stat(a.Dir()); err != nil {
		return err // do not bring a removed workspace back
	}
	// A hook knows only the workspace, but a sandboxed agent could hold a lock there.
	path := filepath.Join(a.Dir(), statusFile+".lock")
	if a.Sandboxed {
		path = a.Private("status.lock")
	}
	unlock, err := internal.Lock(path)
	if err != nil {
		return err
	}
	defer unlock()
	return change()
}

// UpdateStatus changes session-status.json under a lock, keeping the fields
// that Status does not know. It survives a crash of the program, and is not
// flushed to disk unless the session id changes.
func (a Agent) UpdateStatus(change func(*Status)) error {
	return a.locked(func() error { return a.updateStatus(change) })
}

func (a Agent) updateStatus(change func(*Status)) error {
	old, _ := a.ReadFile(statusFile) // a broken file is replaced
	var s Status
	_ = decodeState(old, &s)
	before := s.Session
	change(&s)
	return a.write(statusFile, overlay(old, s), s.Session != before)
}

// overlay returns the JSON object old with the fields of v written over it.
func overlay[T Status | Paused](old []byte, v T) []byte {
	var others map[string]json.RawMessage
	_ = json.Unmarshal(internal.WithoutBOM(old), &others)
	fields := fieldsOf(v)
	ours := slices.Collect(maps.Keys(fields))
	for name, value := range others {
		// A name that differs from ours only by case would be read in its place.
		if !slices.ContainsFunc(ours, func(n string) bool { return strings.EqualFold(n, name) }) {
			fields[name] = value
		}
	}
	var merged bytes.Buffer
	out := json.NewEncoder(&merged)
	out.SetIndent("", "  ")
	out.SetEscapeHTML(false)
	_ = out.Encode(fields) // all of it was JSON a moment ago
	return merged.Bytes()
}

// SetSession durably makes id the agent's conversation, and its wake target if
// it has one. An empty id makes the next conversation a new one.
func (a Agent) SetSession(id string) error {
	if err := WriteFile(a.Private("session"), []byte(id+"\n")); err != nil {
		return err
	}
	err := a.locked(func() error {
		err := a.updateStatus(func(s *Status) { s.Session = id })
		if old, missing := a.ReadFile(pausedFile); missing == nil {
			var p Paused
			_ = decodeState(old, &p)
			p.Session = id
			err = errors.Join(err, a.WriteFile(pausedFile, overlay(old, p)))
		}
		if _, missing := a.ReadFile(threadFile); missing == nil {
			err = errors.Join(err, a.WriteFile(threadFile, []byte(id+"\n")))
		}
		return err
	})
	if a.Sandboxed {
		return nil // the workspace's files are copies, which the agent is free to break
	}
	return err
}

// SetPaused durably writes paused.json, or with nil removes it.
func (a Agent) SetPaused(p *Paused) error {
	if p == nil {
		return internal.IgnoreMissing(a.locked(func() error { return a.remove(pausedFile) }))
	}
	return a.locked(func() error {
		old, _ := a.ReadFile(pausedFile)
		return a.WriteFile(pausedFile, overlay(old, *p))
	})
}

// SetProcess writes agent.pid, or with the zero Process removes it.
func (a Agent) SetProcess(p Process) error {
	if p.PID == 0 {
		return a.remove(pidFile)
	}
	// No process outlives the machine, so neither file need be flushed.
	if err := internal.WriteJSON(a.Private("process.json"), p, internal.Cached); err != nil {
		return err
	}
	return a.write(pidFile, []byte(strconv.Itoa(p.PID)+"\n"), internal.Cached)
}
