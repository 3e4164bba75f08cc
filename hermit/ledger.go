package hermit

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"time"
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
}

// Record durably adds a session to the agent's ledger.
func (a Agent) Record(e LedgerEntry) error {
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(a.Private(), 0o700); err != nil {
		return err
	}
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
	for line := range bytes.Lines(data) {
		var e LedgerEntry
		if json.Unmarshal(line, &e) == nil {
			entries = append(entries, e)
		}
	}
	return entries, ignoreMissing(err)
}
