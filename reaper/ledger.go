package reaper

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// unwritten is how long a session may be in the ledger with no transcript, as one
// is from its start to its first prompt.
const unwritten = 24 * time.Hour

// A row is what an agent's ledger says of one session: its latest entry, with the
// Origin of any.
type row struct {
	hermit.LedgerEntry
	// last marks the ledger's last entry, which tells on which host the agent runs.
	last bool
}

func rowsOf(ledger []hermit.LedgerEntry, host string) []row {
	var rows []row
	at := map[string]int{}
	for i, e := range ledger {
		if e.Host != host {
			continue
		}
		if _, known := at[e.Session]; !known {
			at[e.Session] = len(rows)
			rows = append(rows, row{})
		}
		r := &rows[at[e.Session]]
		e.Origin = cmp.Or(r.Origin, e.Origin)
		*r = row{e, i == len(ledger)-1}
	}
	return rows
}

// origin names the other root in which the session t began, if it did. That root
// may still use it, even if it is no longer there: it can have moved.
func (r row) origin(agent hermit.Agent, t hermit.Transcript) string {
	// The entries of earlier releases name no root, but the transcript has its folder.
	if r.Origin == "" && r.Project == "" && filepath.Base(t.Dir) == agent.Name && !sameFile(t.Dir, agent.Dir()) {
		return filepath.Dir(t.Dir)
	}
	return string(r.Origin)
}

// canForget reports whether a session that archive lacks is gone for good, and
// not merely stored where the archive did not look.
func (r row) canForget(archive hermit.Archive) bool {
	if r.last || time.Since(r.Started) < unwritten {
		return false
	}
	if _, err := os.Stat(r.Home); errors.Is(err, fs.ErrNotExist) {
		return true
	}
	locator, ok := archive.(hermit.Locator)
	if !ok {
		return false
	}
	home, err := locator.Location()
	return err == nil && sameFile(home, r.Home)
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}
