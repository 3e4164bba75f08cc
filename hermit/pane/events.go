package pane

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	eventMaxAge = 30 * 24 * time.Hour
	maxEvents   = 500
	recordSize  = 1024
)

// An Event is the last thing that the agent in a pane did.
type Event struct {
	// Pane is the multiplexer's id for it, such as "%3". An id is unique only
	// on its Server: the value of $TMUX, or the name of the zellij session.
	Pane   string `json:"pane"`
	Server string `json:"server"`
	// Dir is the agent's project, and Session its conversation.
	Dir     string `json:"dir"`
	Session string `json:"session_id"`
	// Name is the CLI's name for what happened, such as "Stop".
	Name string    `json:"event"`
	Tool string    `json:"tool,omitempty"`
	Time time.Time `json:"time"`
}

// Here returns an Event with the Pane and Server that env (the process's
// environment if nil) names. Pane is empty outside tmux and zellij.
func Here(env []string) Event {
	if id := hermit.Getenv(env, "TMUX_PANE"); id != "" {
		return Event{Pane: id, Server: hermit.Getenv(env, "TMUX")}
	}
	return Event{Pane: hermit.Getenv(env, "ZELLIJ_PANE_ID"), Server: hermit.Getenv(env, "ZELLIJ_SESSION_NAME")}
}

// Events is the path of a folder that holds the last event of each pane, a
// file each. Writers take no lock, so none can hold up another. It keeps the
// 500 panes heard from last, for 30 days.
type Events string

// UserEvents returns the map that all of a user's panes share, in a fleet or
// not: hermitkit/panes under $XDG_STATE_HOME of env (the process's environment if
// nil), else under ~/.local/state.
func UserEvents(env []string) (Events, error) {
	dir := hermit.Getenv(env, "XDG_STATE_HOME")
	if !filepath.IsAbs(dir) {
		home := cmp.Or(hermit.Getenv(env, "HOME"), hermit.Getenv(env, "USERPROFILE"))
		if home == "" {
			return "", errors.New("no folder for the panes' events: set HOME or XDG_STATE_HOME")
		}
		dir = filepath.Join(home, ".local", "state")
	}
	return Events(filepath.Join(dir, "hermitkit", "panes")), nil
}

// Put makes e the last event of its pane. It is not flushed to disk: no pane
// outlives the machine.
func (m Events) Put(e Event) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	key := fnv.New64a()
	key.Write([]byte(e.Server + "\x00" + e.Pane))
	path := filepath.Join(string(m), strconv.FormatUint(key.Sum64(), 16)+".json")
	if _, err := os.Lstat(path); err != nil { // only a new pane makes the map grow
		if err := os.MkdirAll(string(m), 0o700); err != nil {
			return err
		}
		m.prune()
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// One write over the old record, padded to cover it. This happens on every
	// tool call, and replacing a file by renaming makes ext4 go to the disk.
	_, err = f.Write(append(data, bytes.Repeat([]byte{' '}, recordSize-len(data)%recordSize)...))
	return errors.Join(err, f.Close())
}

// prune makes room for one more pane.
func (m Events) prune() {
	entries, _ := os.ReadDir(string(m))
	var files []fs.FileInfo
	for _, e := range entries {
		if info, err := e.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for i, f := range files {
		if i >= maxEvents-1 || time.Since(f.ModTime()) > eventMaxAge {
			_ = os.Remove(filepath.Join(string(m), f.Name()))
		}
	}
}

// List returns each pane's last event, newest first. A map that does not exist
// is empty. The error names the files that are broken; the rest is returned.
func (m Events) List() ([]Event, error) {
	entries, err := os.ReadDir(string(m))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var events []Event
	for _, entry := range entries {
		path := filepath.Join(string(m), entry.Name())
		if e, bad := readEvent(path); bad == nil {
			events = append(events, e)
		} else if !errors.Is(bad, fs.ErrNotExist) && !errors.Is(bad, io.EOF) { // just pruned, or not yet written
			err = errors.Join(err, fmt.Errorf("%s: %w", path, bad))
		}
	}
	slices.SortFunc(events, func(a, b Event) int { return b.Time.Compare(a.Time) })
	return events, err
}

// readEvent reads until two readings agree, since one may overlap a write.
func readEvent(path string) (e Event, err error) {
	var data, previous []byte
	for range 10 {
		if data, err = os.ReadFile(path); err != nil {
			return e, err
		}
		if bytes.Equal(data, previous) {
			break
		}
		previous = data
	}
	// The tail of a longer record may follow.
	err = json.NewDecoder(bytes.NewReader(data)).Decode(&e)
	return e, err
}
