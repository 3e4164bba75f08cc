package worker

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// A hold is why a worker waits for its budget.
type hold struct {
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	// Stopped says that a turn was cut short. If not, the next has yet to begin.
	Stopped bool `json:"stopped,omitempty"`
	// Failed says that there is budget again, and Reason why it has not gone on.
	Failed bool `json:"failed,omitempty"`
}

// Held returns why the named worker waits for its budget, or "" if it does not.
func (c *Crew) Held(name string) string { return c.store().held(Slug(name)).Reason }

func (c *Crew) setHold(w Worker, h hold) error {
	if c.store().held(w.Slug).Reason == "" {
		c.note(w, journal.Hold, h.Reason)
	}
	return internal.WriteJSON(c.store().path(w.Slug, holdFile), h, internal.Flushed)
}

func (c *Crew) note(w Worker, kind journal.Kind, text string) {
	if c.Journal != nil {
		c.Journal.Append(journal.Entry{
			Agent: w.agent(), Kind: kind, Session: w.Session, Aside: true, Text: text,
			Asker: hermit.Asker{Source: hermit.FromWorker, Name: w.Slug},
		})
	}
}

// overBudget returns why w may not spend, or "" if it may.
func (c *Crew) overBudget(w Worker) string {
	if c.Budget == nil {
		return ""
	}
	if held := c.Budget.Hold(w.agent()); held != nil {
		return held.Reason
	}
	return ""
}

// keepBack stores a message for a worker that is held, or has to be, and reports whether it did.
func (c *Crew) keepBack(r record, text string) (kept bool, err error) {
	if c.store().held(r.Slug).Reason == "" {
		reason := c.overBudget(r.Worker)
		if reason == "" {
			return false, nil
		}
		if err := c.setHold(r.Worker, hold{Reason: reason, Time: time.Now()}); err != nil {
			return false, err
		}
	}
	return true, errors.Join(c.store().post(r.Slug, text), c.watch(r.Slug))
}

// release has a held worker go on, with the messages that have waited.
func (c *Crew) release(ctx context.Context, slug string) error {
	_, lock, err := c.store().hold(slug)
	if err != nil {
		return err
	}
	defer lock.Close()
	r, err := c.store().read(slug)
	if err != nil {
		return err
	}
	h := c.store().held(slug)
	if h.Reason == "" { // another process was quicker
		return nil
	}
	lift := func() error {
		c.note(r.Worker, journal.Release, "")
		return internal.IgnoreMissing(os.Remove(c.store().path(slug, holdFile)))
	}
	if c.clis().pursued(r) { // which reads its messages itself
		if h.Stopped {
			err = c.store().post(slug, goOn)
		}
		if err = errors.Join(err, lift()); err != nil || r.Process.Alive() {
			return err
		}
		return c.restart(ctx, r, "")
	}
	if r.Role == hermit.Reviewer && !r.Process.Alive() { // which cannot be resumed, and so shows as exited
		return lift()
	}
	files := c.store().inbox(slug)
	texts, err := readMessages(files)
	if h.Stopped {
		texts = append([]string{goOn}, texts...)
	}
	if err == nil && len(texts) > 0 {
		err = c.deliver(ctx, r, strings.Join(texts, "\n\n"))
	}
	if err != nil {
		h.Failed = true
		h.Reason = "There is budget again, but it could not go on: " + err.Error()
		return errors.Join(err, c.setHold(r.Worker, h))
	}
	for _, path := range files {
		err = errors.Join(err, os.Remove(path))
	}
	return errors.Join(err, lift())
}

func readMessages(files []string) (texts []string, err error) {
	for _, path := range files {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		texts = append(texts, string(data))
	}
	return texts, nil
}
