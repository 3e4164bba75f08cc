package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// records checks the files without which no fleet starts.
func (e *exam) records(context.Context) {
	root := e.Config.Root
	path := root.Private("format")
	data, err := os.ReadFile(path)
	_, notNumber := strconv.Atoi(strings.TrimSpace(string(data)))
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		e.add("records", Fail, err.Error(), "make it a file that you can read")
	case notNumber != nil:
		e.add("records", Fail, path+" is damaged: it should hold a number", "remove it, and the next start writes it again")
	default:
		if err := root.Init(); err != nil { // it writes nothing, since the file exists
			e.add("records", Fail, err.Error(), "use the hermitctl that last ran there, or a later one")
		}
	}
	if _, err := e.Config.Settings(); err != nil {
		return // Allowed would report that again
	}
	if _, err := e.Config.Allowed(fleet.Member{}); err != nil {
		e.add("records", Fail, root.Private("fleet.json")+" is damaged: "+cause(err).Error(),
			"restore it, or remove it: the fleet then forgets its paired owner, its group and its topics, and you pair again")
	}
	if e.findings == nil {
		e.add("records", OK, "none is damaged", "")
	}
}

// cause returns the innermost error, which does not repeat the path.
func cause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// A keeper is a host that puts back a transcript which its CLI has cleaned up.
type keeper interface {
	Kept(a hermit.Agent, session string) bool
}

// transcripts checks that each agent's conversation can still be resumed.
func (e *exam) transcripts(ctx context.Context) {
	found := 0
	for _, m := range e.members {
		archive, ok := e.Hosts.Get(m.Host).Host.(hermit.Archive)
		state, _ := m.Agent.State() // the best reading is what a start goes by
		// A pane's CLI names its conversation before it has written any of it.
		if !ok || state.Session == "" || m.Mode == fleet.Pane && state.Phase == hermit.Alive {
			continue
		}
		_, err := m.Archive(archive).Inspect(ctx, m.Agent.WorkDir(), state.Session)
		k, keeps := archive.(keeper)
		what := fmt.Sprintf("the transcript of %s's conversation %s", m.Agent.Name, state.Session)
		switch {
		case err == nil, keeps && k.Kept(m.Agent, state.Session):
			found++
		case errors.Is(err, hermit.ErrSessionLost):
			e.add("transcripts", Warn, what+" is missing"+storedIn(m.Agent, state.Session),
				"restore it, or point the CLI at the folder that has it; or send /reset, and go on without it")
		default:
			e.add("transcripts", Warn, fmt.Sprintf("%s cannot be read: %v", what, err), "make it readable")
		}
	}
	if e.findings == nil && found > 0 {
		e.add("transcripts", OK, fmt.Sprintf("each conversation has one (%d)", found), "")
	}
}

func storedIn(a hermit.Agent, session string) string {
	ledger, _ := a.Ledger() // it only adds a hint
	for _, entry := range ledger {
		if entry.Session == session && entry.Home != "" {
			return "; " + entry.Host + " stored it under " + entry.Home
		}
	}
	return ""
}
