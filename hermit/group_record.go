package hermit

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-multierror"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	recordExt = ".json"
	lockExt   = ".lock"
	// keptLeaders bounds the record of a group that runs command after command.
	keptLeaders = 64
)

// A record is all that is needed to find a group's processes.
type record struct {
	Marker string `json:"marker"`
	Boot   string `json:"boot"`
	// Since is a time before the first start: no older process is a member.
	Since    uint64   `json:"since"`
	Owner    Owner    `json:"owner"`
	Detached bool     `json:"detached,omitempty"`
	Leaders  []leader `json:"leaders,omitempty"`
	// Places holds the detachments and the panes that the group itself is in.
	// A process that is in another one has left the group.
	Places []string `json:"places,omitempty"`
	// Folder is where the record was saved, which tells it from a copy.
	Folder string `json:"folder,omitempty"`
}

// A leader is a command that the group started. Its pid names its session.
type leader struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start"`
	// Until is the last time at which the pid is known to have been its own.
	Until uint64 `json:"until,omitempty"`
}

func (l leader) is(p proc) bool { return p.pid == l.PID && p.start == l.Start }

// begot reports whether p proves that the session with l's pid is still l's. A
// session that began with a reuse of the pid has no member as old as that.
func (l leader) begot(p proc) bool {
	return p.session == l.PID && l.Start <= p.start && p.start <= l.Until
}

// detachment returns the marker by which env was detached, if it was.
func detachment(env []string) string {
	if m := markers(env); m != nil && strings.HasPrefix(m[0], detachedPrefix) {
		return m[0]
	}
	return ""
}

// pane names the tmux and zellij sessions that env is from, if any.
func pane(env []string) string { return lookup(env, "TMUX") + lookup(env, "ZELLIJ_SESSION_NAME") }

func (r *record) note(env []string) {
	for _, place := range []string{detachment(env), pane(env)} {
		if r.foreign(place) {
			r.Places = append(r.Places, place)
		}
	}
}

func (r *record) clone() *record {
	c := *r
	c.Leaders = slices.Clone(r.Leaders)
	c.Places = slices.Clone(r.Places)
	return &c
}

func (r *record) foreign(place string) bool { return place != "" && !slices.Contains(r.Places, place) }

func (r *record) add(l leader) {
	if i := slices.IndexFunc(r.Leaders, func(l leader) bool { return l.Until != 0 }); i >= 0 && len(r.Leaders) >= keptLeaders {
		r.Leaders = slices.Delete(r.Leaders, i, i+1)
	}
	r.Leaders = append(r.Leaders, l)
}

// markLeadersAlive dates each leader not yet seen to exit. Only the process that
// started them may call it, since no other would have heard of an exit.
func (r *record) markLeadersAlive() {
	for i, l := range r.Leaders {
		if l.Until == 0 {
			r.Leaders[i].Until = clock()
		}
	}
}

func (r *record) path(records, ext string) string { return filepath.Join(records, r.Marker+ext) }

// save does not flush, since no process outlives the machine.
func (r *record) save(records string) error {
	if records == "" {
		return nil
	}
	saved := *r
	saved.Folder, _ = filepath.Abs(records) // without it, no copy is told apart
	return internal.WriteJSON(r.path(records, recordExt), saved, internal.Cached)
}

// isCopy reports whether r, which was read from records, is still in the other
// folder where it was saved. The group is then for that folder's sweep to end.
func (r *record) isCopy(records string) bool {
	original, errOriginal := os.Stat(r.Folder)
	ours, errOurs := os.Stat(records)
	_, errRecord := os.Stat(r.path(r.Folder, recordExt))
	return errors.Join(errOriginal, errOurs, errRecord) == nil && !os.SameFile(original, ours)
}

// remove deletes the record and then gives up its lock, if there is one.
func (r *record) remove(records string, unlock func()) error {
	if records == "" {
		return nil
	}
	err := internal.IgnoreMissing(internal.WhenFree(func() error { return os.Remove(r.path(records, recordExt)) }))
	if unlock != nil {
		unlock()
		_ = os.Remove(r.path(records, lockExt))
	}
	return err
}

func readRecords(records string) ([]record, error) {
	entries, err := os.ReadDir(records)
	var all []record
	for _, e := range entries {
		if marker, ok := strings.CutSuffix(e.Name(), recordExt); ok {
			r, err := internal.ReadJSON[record](filepath.Join(records, e.Name()))
			if err != nil || r.Marker != marker {
				// Only a loss of power tears a record, so it is of no boot.
				r = record{Marker: marker, Boot: "torn"}
			}
			all = append(all, r)
		}
	}
	return all, internal.IgnoreMissing(err)
}

// endRecords kills the chosen groups that other processes started, less those
// that their owners still hold, and deletes the records of those that end.
func endRecords(records string, signal os.Signal, grace time.Duration, chosen func(record) bool) error {
	all, err := readRecords(records)
	if err != nil {
		return err
	}
	var failed *multierror.Error
	var targets []*target
	var unlocks []func()
	for _, r := range all {
		if !chosen(r) {
			continue
		}
		unlock, err := tryLock(r.path(records, lockExt))
		switch {
		case errors.Is(err, ErrLocked):
		case err != nil:
			failed = multierror.Append(failed, err)
		case r.Boot != bootID() || r.isCopy(records):
			failed = multierror.Append(failed, r.remove(records, unlock))
		default:
			targets = append(targets, newTarget(r))
			unlocks = append(unlocks, unlock)
		}
	}
	endAll(targets, signal, grace)
	for i, t := range targets {
		if t.err == nil {
			t.err = t.remove(records, unlocks[i])
		} else {
			unlocks[i]()
		}
		failed = multierror.Append(failed, t.err)
	}
	return failed.ErrorOrNil()
}

// Groups returns the folder for the records of the fleet's process groups.
func (r Root) Groups() string { return r.Private("groups") }

// Sweep kills every group in the folder records whose owner has died, with the
// default signal and grace. It leaves Detached groups alone, and only forgets
// those of an earlier boot, or that were copied from a folder which still has
// them. It goes on past a failure, and reports all. It waits for another
// process's sweep, so that those groups are gone too.
func Sweep(records string) error {
	// A record that is being swept is locked, as one with a live owner is. Where
	// a folder cannot be locked, or the wait is too long, sweeps overlap.
	turn := flock.New(records, flock.SetFlag(os.O_RDONLY))
	defer turn.Close()
	ctx, cancel := context.WithTimeout(context.Background(), killLimit)
	defer cancel()
	_, _ = turn.TryLockContext(ctx, 10*time.Millisecond)
	return endRecords(records, nil, 0, func(r record) bool { return !r.Detached || r.Boot != bootID() })
}

// Trace returns the Owner of the innermost group in the folder records that
// the process pid belongs to. Ancestry and sessions, which a process cannot
// choose, count before markers, which it can.
func Trace(records string, pid int) (Owner, bool) {
	all, _ := readRecords(records)
	all = slices.DeleteFunc(all, func(r record) bool { return r.Boot != bootID() })
	if len(all) == 0 {
		return Owner{}, false
	}
	line := lineage(pid)
	for _, p := range line {
		head, _ := readProc(p.session)
		for _, r := range all {
			if slices.ContainsFunc(r.Leaders, func(l leader) bool { return l.is(p) || l.is(head) || l.begot(p) }) {
				return r.Owner, true
			}
		}
	}
	for _, p := range line {
		for _, marker := range slices.Backward(markers(environ(p))) {
			if i := slices.IndexFunc(all, func(r record) bool { return r.Marker == marker }); i >= 0 {
				return all[i].Owner, true
			}
		}
	}
	return Owner{}, false
}

// lineage returns a process and its ancestors, nearest first.
func lineage(pid int) (line []proc) {
	for p, ok := readProc(pid); ok && !slices.Contains(line, p); p, ok = readProc(p.parent) {
		if len(line) > 0 && p.start > line[len(line)-1].start {
			break // the parent's pid has been reused
		}
		line = append(line, p)
	}
	return line
}
