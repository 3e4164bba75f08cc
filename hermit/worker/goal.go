package worker

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// The marker files that end a goal, relative to its folder.
const (
	DoneFile = ".claude/goal-done"
	StopFile = ".claude/goal-stop"
)

// GoalEnv names the variable that gives the keep-going hook its Goal's ID.
const GoalEnv = "HERMIT_GOAL"

const (
	defaultContinuations = 40
	goalMaxAge           = 30 * 24 * time.Hour
)

// A Goal keeps one session working until a marker file says that it may stop.
// It knows no CLI: a Stop hook asks Continue, and so can a loop that resumes.
type Goal struct {
	// Dir is the folder in which the agent works.
	Dir string
	// ID tells this goal from the others that Dir has had. Any text will do.
	ID string
	// Max is the most continuations. The default is 40; a negative one allows none.
	Max int
}

// GoalMax reads a value of KEEP_GOING_MAX as a Goal's Max.
func GoalMax(value string) (int, error) {
	n, err := strconv.Atoi(cmp.Or(strings.TrimSpace(value), strconv.Itoa(defaultContinuations)))
	if err != nil || n < 0 {
		return defaultContinuations, fmt.Errorf("KEEP_GOING_MAX is %q: make it a count, such as %d", value, defaultContinuations)
	}
	return cmp.Or(n, -1), nil
}

// GoalState says how far a Goal has come.
type GoalState string

// The states of a Goal.
const (
	GoalOpen      GoalState = "open"
	GoalDone      GoalState = "done"      // DoneFile was written
	GoalStopped   GoalState = "stopped"   // StopFile was written
	GoalExhausted GoalState = "exhausted" // the agent stopped with no continuation left
)

type goalRecord struct {
	// Earlier holds the modification time of each marker that Begin found.
	// Comparing for a change needs no clock, and leaves a tracked marker alone.
	Earlier       map[string]int64 `json:"earlier_markers,omitempty"`
	Session       string           `json:"session_id,omitempty"`
	Continuations int              `json:"continuations"`
	Exhausted     bool             `json:"exhausted,omitempty"`
}

// Begin starts the goal afresh; call it before the agent starts. A marker that
// exists now is an earlier goal's, and counts only once it is written again.
// The markers are added to the repository's info/exclude, so that git ignores them.
func (g Goal) Begin() error {
	_ = ignoreMarkers(g.Dir) // a repository that cannot be written gets no commit either
	entries, _ := os.ReadDir(g.folder())
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > goalMaxAge {
			_ = os.Remove(filepath.Join(g.folder(), e.Name()))
		}
	}
	return g.update(func(r *goalRecord) {
		*r = goalRecord{Earlier: map[string]int64{}}
		for _, name := range []string{DoneFile, StopFile} {
			if info, err := os.Stat(filepath.Join(g.Dir, name)); err == nil {
				r.Earlier[name] = info.ModTime().UnixNano()
			}
		}
	})
}

// State reads the goal's state, and how often it has been continued.
func (g Goal) State() (state GoalState, continuations int) {
	r := g.read()
	return g.state(r), r.Continuations
}

// Continue is for the end of each turn of session. It spends a continuation
// and returns what to tell the agent, or "" if the agent may stop. The goal
// belongs to the first session that asks: any other may always stop.
func (g Goal) Continue(session string) (prompt string, err error) {
	limit := cmp.Or(g.Max, defaultContinuations)
	err = g.update(func(r *goalRecord) {
		r.Session = cmp.Or(r.Session, session)
		if r.Session != session || g.state(*r) != GoalOpen {
			return
		}
		if r.Exhausted = r.Continuations >= limit; r.Exhausted {
			return
		}
		r.Continuations++
		prompt = fmt.Sprintf("Keep going (continuation %d of %d): the goal is not marked as finished. "+
			"Take the next step without waiting for an answer. When all of it is done and checked, write a line to %s. "+
			"If it cannot be done, write the reason to %s.",
			r.Continuations, limit, filepath.Join(g.Dir, DoneFile), filepath.Join(g.Dir, StopFile))
		if len(r.Earlier) > 0 {
			prompt += " A marker left by an earlier goal does not count until you write it again."
		}
	})
	if err != nil {
		return "", err // a continuation that is not counted could repeat for ever
	}
	return prompt, nil
}

func (g Goal) state(r goalRecord) GoalState {
	written := func(name string) bool {
		info, err := os.Stat(filepath.Join(g.Dir, name))
		earlier, existed := r.Earlier[name]
		return err == nil && (!existed || info.ModTime().UnixNano() != earlier)
	}
	switch {
	case written(StopFile):
		return GoalStopped
	case written(DoneFile):
		return GoalDone
	case r.Exhausted:
		return GoalExhausted
	}
	return GoalOpen
}

func (g Goal) folder() string { return filepath.Join(g.Dir, ".claude", "state", "goals") }

func (g Goal) path() string {
	sum := sha256.Sum256([]byte(g.ID))
	return filepath.Join(g.folder(), hex.EncodeToString(sum[:12])+".json")
}

// read takes a missing or broken record as a new one.
func (g Goal) read() goalRecord {
	r, _ := internal.ReadJSON[goalRecord](g.path())
	return r
}

func (g Goal) update(change func(*goalRecord)) error {
	if _, err := os.Stat(g.Dir); err != nil {
		return err // do not bring a removed worktree back
	}
	ignore := filepath.Join(g.folder(), ".gitignore")
	if _, err := os.Stat(ignore); errors.Is(err, fs.ErrNotExist) {
		if err := hermit.WriteFile(ignore, []byte("*\n")); err != nil {
			return err
		}
	}
	unlock, err := internal.Lock(g.path() + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	r := g.read()
	change(&r)
	return internal.WriteJSON(g.path(), r, internal.Flushed)
}
