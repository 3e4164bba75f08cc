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

// discard moves a file that is no record out of the queue.
func (b *Bridge) discard(path string, cause error) {
	b.warn("read "+path, cause)
	dir := b.agent().Private(asideDir, fmt.Sprintf("%019d-broken", b.nextSeq()))
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = os.Rename(path, filepath.Join(dir, filepath.Base(path)))
	}
	if err != nil {
		_ = os.Remove(dir)
		b.warn("set aside "+path, err)
		return
	}
	b.pruneAside()
	b.remark(hermit.Reply{Text: fmt.Sprintf("A stored message could not be read (%v). It is set aside in %s.", cause, code(dir))})
}

// setAside keeps a copy of rec and of files for a person to look at. It
// returns the words that say where, or none if that failed.
func (b *Bridge) setAside(rec *record, why string, files []string) string {
	dir := b.agent().Private(asideDir, rec.name())
	if len(rec.Replies) > 0 {
		dir += "-" + strconv.Itoa(len(rec.Replies))
	}
	data, err := json.MarshalIndent(struct {
		Why string `json:"why"`
		*record
	}{why, rec}, "", "  ")
	if err == nil {
		err = hermit.WriteFile(filepath.Join(dir, "record.json"), data)
	}
	if err != nil {
		b.warn("set a message aside", err)
		return ""
	}
	for i, f := range files {
		if strings.HasPrefix(f, b.agent().Private(filesDir)) {
			_ = os.Rename(f, filepath.Join(dir, strconv.Itoa(i+1)+"-"+filepath.Base(f)))
		}
	}
	b.pruneAside()
	return " in " + code(dir)
}

func (b *Bridge) pruneAside() {
	entries, _ := os.ReadDir(b.agent().Private(asideDir))
	for _, e := range entries[:max(0, len(entries)-keepAside)] {
		_ = os.RemoveAll(b.agent().Private(asideDir, e.Name()))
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
