package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A store is the folder of a crew's records, with the locks by which processes share it.
type store struct{ dir string }

func (c *Crew) store() store { return store{c.Records} }

// path is under the worker's folder. The crew's own files start with a dot,
// which no slug does.
func (s store) path(slug string, name ...string) string {
	return filepath.Join(append([]string{s.dir, slug}, name...)...)
}

// absolute is path for a CLI, which works in another folder.
func (s store) absolute(slug, name string) string {
	path, _ := filepath.Abs(s.path(slug, name))
	return path
}

func (s store) read(slug string) (r record, err error) {
	path := s.path(slug, recordFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, fmt.Errorf("%w: %s", ErrNoWorker, slug)
	}
	if err == nil {
		err = json.Unmarshal(data, &r)
	}
	if err == nil && (r.Slug != slug || r.Dir == "") {
		err = errors.New("it does not describe this worker")
	}
	if err != nil {
		return record{}, fmt.Errorf("%s is broken, and only a forced close will remove it: %w", path, err)
	}
	return r, nil
}

func (s store) readAll() (records []record, err error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if !e.IsDir() || strings.HasPrefix(e.Name(), ".") {
			continue
		}
		if r, bad := s.read(e.Name()); bad == nil {
			records = append(records, r)
		} else if !errors.Is(bad, ErrNoWorker) {
			err = errors.Join(err, bad)
		}
	}
	return records, err
}

func (s store) save(r record) error {
	return internal.WriteJSON(s.path(r.Slug, recordFile), r, internal.Flushed)
}

func (s store) lock(name string) (*flock.Flock, error) {
	if s.dir == "" {
		return nil, errors.New("worker: Crew.Records is not set")
	}
	return flock.New(s.path(".locks", name)), os.MkdirAll(s.path(".locks"), 0o700)
}

// hold gives the caller alone the right to spawn, talk to or close the named worker.
func (s store) hold(name string) (slug string, held io.Closer, err error) {
	if slug = Slug(name); slug == "" {
		return "", nil, fmt.Errorf("%q cannot name a worker: use letters or digits", name)
	}
	lock, err := s.lock(slug)
	if err != nil {
		return "", nil, err
	}
	// It waits a moment, since changing takes the lock to test it.
	moment, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if _, err = lock.TryLockContext(moment, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the worker %s is being spawned, given a message or closed: %w", slug, hermit.ErrLocked)
	}
	return slug, lock, err
}

// alone runs do in no other process at the same time. Git fails on meeting a
// worktree that another git has half made.
func (s store) alone(do func() error) error { return s.locked(".crew", do) }

func (s store) locked(name string, do func() error) error {
	lock, err := s.lock(name)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := lock.Lock(); err != nil {
		return err
	}
	return do()
}

// counting runs do while no other process counts or removes the worker.
func (s store) counting(slug string, do func() error) error { return s.locked(slug+countLock, do) }

// changing reports whether r is being spawned, resumed or closed, or has been
// since it was read.
func (s store) changing(r record) bool {
	if lock, err := s.lock(r.Slug); err == nil {
		defer lock.Close()
		if free, err := lock.TryRLock(); err == nil && !free {
			return true
		}
	}
	now, err := s.read(r.Slug)
	return err != nil || now.Process != r.Process
}

func (s store) watched(slug string) bool {
	lock, err := s.lock(slug + watchLock)
	if err != nil {
		return false
	}
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// awaitWatcher gives the watcher of a worker that is gone the time to see that.
func (s store) awaitWatcher(ctx context.Context, slug string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for s.watched(slug) && internal.Sleep(ctx, watchEvery/4, nil) {
	}
}

// group holds all that a worker and its setup have started.
func (s store) group(slug string) *hermit.Group {
	return &hermit.Group{Records: s.path(".groups"), Owner: hermit.Owner{Agent: slug}, Detached: true}
}

// adopt puts r's process in its group. That reads the process's environment,
// which in the first moment is still the multiplexer's.
func (s store) adopt(r record) error {
	if err := s.group(r.Slug).Adopt(r.Process); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// claim gives r the first of sessions that is no other worker's: two in one
// folder may have been given the same prompt.
func (s store) claim(r *record, sessions []string) error {
	if len(sessions) == 0 {
		return nil
	}
	return s.alone(func() error {
		others, _ := s.readAll()
		for _, id := range sessions {
			if !slices.ContainsFunc(others, func(other record) bool { return other.Session == id }) {
				r.Session = id
				return s.save(*r)
			}
		}
		return nil
	})
}

// held returns the zero hold for a worker that has none.
func (s store) held(slug string) hold {
	h, _ := internal.ReadJSON[hold](s.path(slug, holdFile))
	return h
}

// post leaves a message for Pursue.
func (s store) post(slug, text string) error {
	return hermit.WriteFile(s.path(slug, inboxFolder, stamp()+".txt"), []byte(text))
}

// inbox lists the messages that Pursue has yet to see through, oldest first.
func (s store) inbox(slug string) (paths []string) {
	entries, _ := os.ReadDir(s.path(slug, inboxFolder))
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".txt") && !strings.HasPrefix(e.Name(), ".") {
			paths = append(paths, s.path(slug, inboxFolder, e.Name()))
		}
	}
	return paths
}

func (s store) pursuedSession(slug string) string {
	id, _ := os.ReadFile(s.path(slug, sessionFile))
	return string(id)
}

// pointer stands in for a prompt that a CLI cannot take.
func (s store) pointer(slug string) string {
	return "Your job is described in the file " + s.absolute(slug, promptFile) + ". Read all of it, then do it."
}

// typeable returns text, or if a terminal would change it a pointer to a copy.
func (s store) typeable(slug, text string) (string, error) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	changed := func(r rune) bool { return r != '\n' && unicode.IsControl(r) }
	if len(text) <= maxTyped && utf8.ValidString(text) && !strings.ContainsFunc(text, changed) {
		// An interface takes a sign at the start for a command, and quits on two words.
		word := strings.ToLower(strings.TrimSpace(text))
		if strings.ContainsAny(word[:1], "/!#:?&$") || word == "exit" || word == "quit" {
			text = "Message: " + text
		}
		return text, nil
	}
	path := s.absolute(slug, "message-"+stamp())
	return "My message is in the file " + path + ". Read all of it.", hermit.WriteFile(path, []byte(text))
}
