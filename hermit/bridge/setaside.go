package bridge

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	keepAside = 100
	// sendingExt marks, in filesDir, a record whose reply is being sent. The file
	// has a byte for each send that began and never returned.
	sendingExt = ".sending"
)

// beginSend notes that a reply of a record is being sent. It reports false, and
// starts the count again, if the program has stopped in two such sends.
func (s *store) beginSend(key string) bool {
	path := s.agent.Private(filesDir, key+sendingExt)
	tries, _ := os.ReadFile(path)
	if len(tries) >= 2 {
		s.endSend(key)
		return false
	}
	if os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		_ = os.WriteFile(path, append(tries, '.'), 0o600) // a full disk must not stop a send
	}
	return true
}

func (s *store) endSend(key string) { _ = os.Remove(s.agent.Private(filesDir, key+sendingExt)) }

// discard moves a file that is no record out of the queue. It returns where to,
// or "" if that failed.
func (s *store) discard(path string, cause error) string {
	s.warn("read "+path, cause)
	dir := s.agent.Private(asideDir, fmt.Sprintf("%019d-broken", s.nextSeq()))
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = rename(path, filepath.Join(dir, filepath.Base(path)))
	}
	if err != nil {
		_ = os.Remove(dir)
		s.warn("set aside "+path, err)
		return ""
	}
	s.pruneAside()
	return dir
}

// setAside keeps a copy of rec and of files for a person to look at. It
// returns the words that say where, or none if that failed.
func (s *store) setAside(rec *record, why string, files []string) string {
	dir := s.agent.Private(asideDir, rec.name())
	if len(rec.Replies) > 0 {
		dir += "-" + strconv.Itoa(len(rec.Replies))
	}
	data, err := json.MarshalIndent(asideRecord{why, rec.content}, "", "  ")
	if err == nil {
		err = hermit.WriteFile(filepath.Join(dir, "record.json"), data)
	}
	if err != nil {
		s.warn("set a message aside", err)
		return ""
	}
	for i, f := range files {
		if strings.HasPrefix(f, s.agent.Private(filesDir)) {
			_ = rename(f, filepath.Join(dir, strconv.Itoa(i+1)+"-"+filepath.Base(f)))
		}
	}
	s.pruneAside()
	return " in " + code(dir)
}

func (s *store) pruneAside() {
	entries, _ := os.ReadDir(s.agent.Private(asideDir))
	for _, e := range entries[:max(0, len(entries)-keepAside)] {
		_ = os.RemoveAll(s.agent.Private(asideDir, e.Name()))
	}
}

// A Backlog is what an agent has yet to answer.
type Backlog struct {
	// Waiting counts the messages that wait for their turn.
	Waiting int
	// SetAside counts the messages and replies that were given up on. They are
	// in the folder SetAsideDir.
	SetAside    int
	SetAsideDir string
	// Held says why the queue is held, if it is.
	Held string
}

// ReadBacklog reads an agent's files, with or without a bridge running. The
// Backlog is good on error too.
func ReadBacklog(a hermit.Agent) (b Backlog, err error) {
	queue, errQueue := os.ReadDir(a.Private(queueDir))
	for _, e := range queue {
		if rec, err := readRecord(a.Private(queueDir, e.Name())); err == nil && rec.waits() {
			b.Waiting++
		}
	}
	aside, errAside := os.ReadDir(a.Private(asideDir))
	reason, errHeld := os.ReadFile(a.Private(heldFile))
	err = errors.Join(internal.IgnoreMissing(errQueue), internal.IgnoreMissing(errAside), internal.IgnoreMissing(errHeld))
	b.SetAside, b.SetAsideDir, b.Held = len(aside), a.Private(asideDir), string(reason)
	return b, err
}
