package bridge

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A SetAside is a message or a reply that was given up on, or a file of the queue
// that could not be read. That has neither.
type SetAside struct {
	// ID is the name of its folder, Dir.
	ID, Dir string
	Time    time.Time
	Why     string
	// Messages are the one that was not answered, and then what was added to it.
	Messages []hermit.Message
	// Reply is the one that could not be sent.
	Reply *hermit.Reply

	stored content
}

// asideRecord is record.json in the folder of a SetAside.
type asideRecord struct {
	Why string `json:"why"`
	content
}

// SetAside lists what was given up on, oldest first.
func (d Desk) SetAside() ([]SetAside, error) {
	entries, err := os.ReadDir(d.b.Agent.Private(asideDir))
	var all []SetAside
	for _, e := range entries {
		if one, err := d.readAside(e.Name()); err == nil {
			all = append(all, one)
		}
	}
	return all, internal.IgnoreMissing(err)
}

func (d Desk) readAside(id string) (SetAside, error) {
	s := SetAside{ID: id, Dir: d.b.Agent.Private(asideDir, id)}
	info, err := os.Lstat(s.Dir)
	if err != nil || id != filepath.Base(s.Dir) || !filepath.IsLocal(id) {
		return s, ErrSettled
	}
	s.Time = info.ModTime()
	rec, err := internal.ReadJSON[asideRecord](filepath.Join(s.Dir, "record.json"))
	s.Why, s.stored = rec.Why, rec.content
	switch {
	case err != nil || rec.State == "":
		s.Why = "it could not be read"
	case len(rec.Replies) > 0:
		s.Reply = &rec.Replies[0]
	default:
		s.Messages = append([]hermit.Message{rec.Message}, rec.Parts...)
	}
	return s, nil
}

// Drop deletes what was set aside. It fails with [ErrSettled] if that is gone.
func (d Desk) Drop(id string) error {
	return d.takeAside(id, func(SetAside) error { return nil })
}

// Redo queues a message that was set aside, or sends such a reply, once more. The
// answer goes to the chat that it came from. It fails with [ErrSettled] if it is gone.
func (d Desk) Redo(id string) error {
	defer d.b.advance()
	return d.takeAside(id, func(s SetAside) error {
		switch {
		case s.Reply != nil:
			return d.resend(s)
		case s.Messages != nil:
			return d.requeue(s)
		}
		return errors.New("it could not be read, so it cannot be tried again")
	})
}

// takeAside deletes a folder once use has passed its content on.
func (d Desk) takeAside(id string, use func(SetAside) error) error {
	in := &d.b.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	defer d.b.changed()
	if err := in.loadOnce(); err != nil {
		return err
	}
	s, err := d.readAside(id)
	if err != nil {
		return err
	}
	if err := use(s); err != nil {
		return err
	}
	return os.RemoveAll(s.Dir)
}

func (d Desk) requeue(s SetAside) error {
	b, old := d.b, s.stored
	rec := b.store.newRecord(old.Kind, old.Message)
	// The message's own key counts as seen. This one makes a repeat after a crash count once.
	rec.key = keyOf(hermit.Message{ID: asideDir + "/" + s.ID})
	rec.Parts, rec.Deferred, rec.Invokes = old.Parts, old.Deferred, old.Invokes
	rec.Retried = true // part of the work may be done
	if known, err := b.store.has(rec.key); known {
		return err
	}
	if why := b.queue.refusal(rec.Message); why != "" {
		return errors.New(why)
	}
	if err := b.store.try(rec); err != nil {
		return err
	}
	b.queue.add(rec)
	return nil
}

func (d Desk) resend(s SetAside) error {
	reply := *s.Reply
	reply.Files = slices.Clone(reply.Files)
	for i, path := range reply.Files {
		if !strings.HasPrefix(path, d.b.Agent.Private(filesDir)) {
			continue
		}
		// setAside moved it, and put a number before its name.
		moved := filepath.Join(s.Dir, strconv.Itoa(i+1)+"-"+filepath.Base(path))
		reply.Files[i] = filepath.Join(s.Dir, strconv.Itoa(i+1), filepath.Base(path))
		if err := os.MkdirAll(filepath.Dir(reply.Files[i]), 0o700); err != nil {
			return err
		}
		if err := internal.IgnoreMissing(rename(moved, reply.Files[i])); err != nil {
			return err
		}
	}
	return d.b.outbox.post(reply, &letter{})
}
