package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A keeper is a host that puts back a transcript which its CLI has cleaned up.
type keeper interface {
	Kept(a hermit.Agent, session string) bool
}

// transcripts checks that each agent's conversation can still be resumed.
func (e *exam) transcripts(ctx context.Context) {
	found := 0
	for _, m := range e.members {
		state, _ := m.Agent.State() // the best reading is what a start goes by
		// A pane's CLI names its conversation before it has written any of it.
		if state.Session == "" || m.Mode == fleet.Pane && state.Phase == hermit.Alive {
			continue
		}
		entry := recorded(m.Agent, state.Session)
		home, err := e.findTranscript(ctx, m, state.Session)
		otherHome := entry.Home != "" && home != "" && !samePlace(entry.Home, home)
		k, keeps := e.Hosts.Get(m.Host).Host.(keeper)
		what := fmt.Sprintf("the transcript of %s's conversation %s", m.Agent.Name, state.Session)
		switch {
		case errors.Is(err, errors.ErrUnsupported):
		case err == nil, keeps && !otherHome && k.Kept(m.Agent, state.Session): // it is put back only where it was
			found++
		case !errors.Is(err, hermit.ErrSessionLost):
			e.add("transcripts", Warn, fmt.Sprintf("%s cannot be read: %v", what, err), "make it readable")
		case entry.Origin != "" || otherHome:
			e.add("transcripts", Fail, what+" is missing"+storedIn(entry)+": the root was copied without its conversations, or the CLI has another home now",
				"run `hermitctl backup` in the old place and `hermitctl restore` here, or point the CLI at the folder that has it; or send /reset, and go on without it")
		default:
			e.add("transcripts", Warn, what+" is missing"+storedIn(entry),
				"put it back, or point the CLI at the folder that has it; or send /reset, and go on without it. To move a fleet, use `hermitctl backup` and `restore`")
		}
	}
	if e.findings == nil && found > 0 {
		e.add("transcripts", OK, fmt.Sprintf("each conversation has one (%d)", found), "")
	}
}

// findTranscript returns the folder in which it looked, if that is known.
func (e *exam) findTranscript(ctx context.Context, m fleet.Member, session string) (home string, err error) {
	host := e.Hosts.Get(m.Host).Host
	if usual, ok := host.(hermit.Archive); ok {
		archive := m.Archive(usual)
		if locator, ok := archive.(hermit.Locator); ok {
			home, _ = locator.Location() // Inspect reports the same error
		}
		_, err := archive.Inspect(ctx, m.Agent.WorkDir(), session)
		return home, err
	}
	carrier, ok := host.(hermit.Carrier)
	if !ok {
		return "", errors.ErrUnsupported
	}
	storage, err := carrier.Storage(m.Env)
	if err != nil {
		return "", err
	}
	dir, err := filepath.EvalSymlinks(m.Agent.WorkDir())
	if err != nil {
		return "", errors.ErrUnsupported // the check of the settings reports that
	}
	scratch, err := os.MkdirTemp("", "hermit-doctor-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	_, found, err := carrier.Pack(ctx, hermit.Cargo{Home: storage.Home, Dir: dir, Sessions: []string{session}, Scratch: scratch, FindOnly: true})
	if err == nil && len(found) == 0 {
		err = hermit.ErrSessionLost
	}
	return storage.Home, err
}

// recorded returns the ledger's last entry for a session, if it has one.
func recorded(a hermit.Agent, session string) hermit.LedgerEntry {
	ledger, _ := a.Ledger() // it only adds a hint
	for _, entry := range slices.Backward(ledger) {
		if entry.Session == session {
			return entry
		}
	}
	return hermit.LedgerEntry{}
}

func storedIn(entry hermit.LedgerEntry) string {
	if entry.Home == "" {
		return ""
	}
	return "; " + entry.Host + " stored it under " + entry.Home
}

func samePlace(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return a == b || errX == nil && errY == nil && os.SameFile(x, y)
}
