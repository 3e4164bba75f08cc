package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// settleLimit is how long a queue may change without a pause before the backup fails.
const settleLimit = time.Minute

// beforeQueue names the records that must not be newer than the queue: each says
// that a message has been put in it.
func beforeQueue() []string { return []string{"reminders", "schedule.json"} }

// beforeQueues is the same for the fleet's records.
func beforeQueues() []string { return []string{"schedule.json", "told.json"} }

// withQueue names those that are read at one moment.
func withQueue() []string { return []string{"queue", "session", "seen", "files", "uploads"} }

// A stillQueue is an agent's queue at one moment, with the files that its records
// name, by path from the agent's private folder.
type stillQueue map[string]snapshot

// readQueue needs nothing of the running fleet. The bridge only ever replaces or
// removes a record, so two listings that agree show a state that it was in. What a
// file-by-file copy would lose is a message that moves between records.
func readQueue(ctx context.Context, a hermit.Agent) (q stillQueue, err error) {
	q = stillQueue{}
	defer func() {
		if err != nil {
			q.close()
		}
	}()
	began := time.Now()
	for pass := 0; ctx.Err() == nil; pass++ {
		now, whole, err := listQueue(a)
		if err != nil {
			return q, err
		}
		if pass > 0 && whole && q.agrees(now) {
			return q, nil
		}
		if time.Since(began) > settleLimit {
			return q, fmt.Errorf("the queue of %s has not stood still for %v: try again when it is less busy", a.Name, settleLimit)
		}
		if err := q.refresh(a, now); err != nil {
			return q, err
		}
	}
	return q, ctx.Err()
}

// isRecord tells what must stand still from what changes only along with that: the
// files that a record names, and the marks of those that have left.
func isRecord(name string) bool { return name == "session" || strings.HasPrefix(name, "queue/") }

func (s snapshot) is(info fs.FileInfo) bool {
	return s.info != nil && info != nil && os.SameFile(info, s.info) && info.Size() == s.info.Size() && info.ModTime().Equal(s.info.ModTime())
}

func (q stillQueue) agrees(now map[string]fs.FileInfo) bool {
	for name, info := range now {
		if isRecord(name) && !q[name].is(info) {
			return false
		}
	}
	for name := range q {
		if isRecord(name) && now[name] == nil {
			return false
		}
	}
	return true
}

// refresh reads what differs from a listing. A file that has changed again since is
// left for the next one, whose files are those of the newer record.
func (q stillQueue) refresh(a hermit.Agent, now map[string]fs.FileInfo) error {
	for name, s := range q {
		if !s.is(now[name]) {
			s.close()
			delete(q, name)
		}
	}
	for name, info := range now {
		if _, have := q[name]; have {
			continue
		}
		s, err := snap(internal.OpenRegular(os.OpenFile, a.Private(name), os.O_RDONLY))
		switch {
		case err == nil && (s.is(info) || !isRecord(name)):
			q[name] = s
		case err == nil:
			s.close()
		case !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	return nil
}

// listQueue's whole is false if a record went while it looked.
func listQueue(a hermit.Agent) (files map[string]fs.FileInfo, whole bool, err error) {
	files = map[string]fs.FileInfo{}
	whole = true
	for _, top := range withQueue() {
		start := resolved(a.Private(top))
		err := filepath.WalkDir(start, func(path string, e fs.DirEntry, err error) error {
			name := top + filepath.ToSlash(strings.TrimPrefix(path, start))
			if err == nil && e.Type().IsRegular() && !transientRecord("agents/"+a.Name+"/"+name) {
				var info fs.FileInfo
				if info, err = e.Info(); err == nil {
					files[name] = info
				}
			}
			whole = whole && (err == nil || top != "queue" || path == start)
			return internal.IgnoreMissing(err)
		})
		if err != nil {
			return nil, false, err
		}
	}
	return files, whole, nil
}

func (q stillQueue) addTo(w *writer, prefix string, a hermit.Agent) error {
	for _, name := range slices.Sorted(maps.Keys(q)) {
		if err := w.addSnapshot(prefix+name, a.Private(name), q[name]); err != nil {
			return err
		}
	}
	return nil
}

func (q stillQueue) close() {
	for _, s := range q {
		s.close()
	}
}
