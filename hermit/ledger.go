package hermit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A LedgerEntry says that a session is an agent's.
type LedgerEntry struct {
	Session string `json:"session"`
	// Host names the CLI, such as "claude".
	Host string `json:"host"`
	// Home is the folder in which the CLI stored the session.
	Home    string    `json:"home"`
	Aside   bool      `json:"aside,omitempty"`
	Started time.Time `json:"started"`
	// Project is the agent's [Agent.Project], if the session began there.
	Project string `json:"project,omitempty"`
	// Origin is the root that recorded it, if that is not the agent's: this one
	// has been copied or moved since. Record keeps one that is set.
	Origin Root `json:"root,omitempty"`
}

// Record durably adds a session to the agent's ledger.
func (a Agent) Record(e LedgerEntry) error {
	e.Origin = cmp.Or(e.Origin, a.Root)
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	unlock, err := internal.Lock(a.Private("ledger.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	f, err := os.OpenFile(a.Private("ledger.jsonl"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The newline comes first, so that a torn entry does not spoil the next.
	_, err = f.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, f.Sync(), f.Close())
}

// Ledger lists the agent's sessions, oldest first.
func (a Agent) Ledger() ([]LedgerEntry, error) {
	data, err := os.ReadFile(a.Private("ledger.jsonl"))
	var entries []LedgerEntry
	ours := map[Root]bool{"": true, a.Root: true}
	for line := range bytes.Lines(data) {
		var e LedgerEntry
		if json.Unmarshal(line, &e) != nil {
			continue
		}
		if _, known := ours[e.Origin]; !known {
			ours[e.Origin] = a.Root.is(e.Origin)
		}
		if ours[e.Origin] {
			e.Origin = ""
		}
		entries = append(entries, e)
	}
	return entries, internal.IgnoreMissing(err)
}

// Forget takes sessions that no longer exist out of the ledger.
func (a Agent) Forget(sessions ...string) error {
	if _, err := os.Stat(a.Private("ledger.jsonl")); err != nil || len(sessions) == 0 {
		return internal.IgnoreMissing(err)
	}
	unlock, err := internal.Lock(a.Private("ledger.lock"))
	if err != nil {
		return err
	}
	defer unlock()
	data, err := os.ReadFile(a.Private("ledger.jsonl"))
	if err != nil {
		return err
	}
	sessions = slices.Sorted(slices.Values(sessions))
	var kept []byte
	for line := range bytes.Lines(data) {
		var e LedgerEntry
		_ = json.Unmarshal(line, &e) // what we cannot read, we keep
		if _, gone := slices.BinarySearch(sessions, e.Session); !gone {
			kept = append(kept, line...)
		}
	}
	return WriteFile(a.Private("ledger.jsonl"), kept)
}

// Claims lists each session that one of the agent's state files names as its
// conversation or wake target. Where State picks the best reading, this serves
// a caller who must spare them all. The error says that a file is unreadable,
// or that none tells which conversation is the agent's; the list then has the rest.
func (a Agent) Claims() ([]string, error) {
	own, errOwn := os.ReadFile(a.Private("session"))
	ids := []string{strings.TrimSpace(string(own))}
	dir, err := os.OpenRoot(a.Dir())
	known := errOwn == nil
	if err == nil {
		defer dir.Close()
		var status Status
		var paused Paused
		thread, _, errThread := readIn(dir, threadFile)
		errStatus, errPaused := decodeIn(dir, statusFile, &status), decodeIn(dir, pausedFile, &paused)
		ids = append(ids, status.Session, paused.Session, strings.TrimSpace(string(internal.WithoutBOM(thread))))
		known = known || !a.Sandboxed && (errThread == nil || status.Session != "" || paused.Session != "")
		err = cmp.Or(internal.IgnoreMissing(errOwn), internal.IgnoreMissing(errThread), internal.IgnoreMissing(errStatus), internal.IgnoreMissing(errPaused))
	}
	if err == nil && !known {
		err = fmt.Errorf("no state file says which conversation is %s's", a.Name)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" }), err
}
