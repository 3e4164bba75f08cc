package bridge

import (
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// partGap is how long a message that may go on waits for its next part.
	partGap = 1500 * time.Millisecond
	// pasteSpan is the most time between two parts of a paste, by the sender's
	// clock. It tells them from messages that only arrived together.
	pasteSpan = 5 * time.Second
	// lateSpan is pasteSpan for a part that comes after the others have left the
	// queue, when the sender has had time to write something else.
	lateSpan = time.Second
)

func mayContinue(m hermit.Message) bool {
	return !m.Edited && (m.Album != "" || m.Partial || m.Continued)
}

func sameSender(a, b hermit.Message) bool { return a.Chat == b.Chat && a.From == b.From }

// follows reports whether next is a further part of what last is part of.
func follows(last, next hermit.Message) bool {
	switch {
	case !mayContinue(last) || !sameSender(last, next) || last.Task != nil || next.Task != nil || next.Edited || next.Button != "":
		return false
	case last.Album != "" && last.Album == next.Album:
		return true
	case next.Time.Sub(last.Time).Abs() > pasteSpan:
		return false
	}
	return last.Continued && next.ForwardedFrom != "" || last.Partial && last.Album == "" && len(next.Files) == 0
}

// takesParts is false for a message that is back in the queue after the model has
// seen it, or its parts were joined. What follows it then is a message of its own.
func (rec *record) takesParts() bool { return rec.Starts == 0 && !rec.Retried && len(rec.Parts) == 0 }

// assemble takes head and its parts out of the queue, unless more may yet come.
// The caller has the lock.
func (q *queue) assemble(head *record) (in batch, wait time.Duration) {
	in.head = head
	if head.takesParts() && mayContinue(head.Message) {
		in.parts, wait = q.parts(head)
	}
	if wait <= 0 {
		q.extract(func(rec *record) bool { return rec == head || slices.Contains(in.parts, rec) })
	}
	return in, wait
}

// parts returns the later records that make one message with head, and how long
// to wait for more.
func (q *queue) parts(head *record) (parts []*record, wait time.Duration) {
	last := head
	for _, rec := range q.waiting {
		if rec.seq <= head.seq || !sameSender(rec.Message, head.Message) || rec.Message.Edited {
			continue
		}
		ownWords := passage{last.Message}.goesOnWith(rec.Message)
		if rec.Kind != prompt || rec.Deferred || !follows(last.Message, rec.Message) || head.Kind != prompt && !ownWords {
			return parts, 0
		}
		parts = append(parts, rec)
		last = rec
	}
	// An age below zero means that the clock was set back.
	if age := time.Since(time.Unix(0, last.seq)); age > -partGap && mayContinue(last.Message) {
		wait = partGap - age
	}
	return parts, wait
}

// whole is assemble for a message that takes no turn. The batch is empty if
// that has to wait, or is no longer in the queue.
func (q *queue) whole(head *record) (in batch, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !slices.Contains(q.waiting, head) {
		return batch{}, 0
	}
	in, wait = q.assemble(head)
	if wait > 0 {
		return batch{}, wait
	}
	return in, 0
}

// isPart reports whether m is a further part of a message that waits.
func (q *queue) isPart(m hermit.Message) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, rec := range slices.Backward(q.waiting) {
		if sameSender(rec.Message, m) && !rec.Message.Edited {
			return rec.takesParts() && follows(rec.Message, m)
		}
	}
	return false
}

// A listing is a waiting message, and the keys of the records that make it up.
type listing struct {
	*record
	keys []string
}

// listings returns copies of the waiting messages, oldest first.
func (q *queue) listings() (all []*listing) {
	type sender struct {
		chat hermit.Chat
		from hermit.Sender
	}
	open, last := map[sender]*listing{}, map[sender]hermit.Message{}
	for _, rec := range q.list() {
		m := rec.Message
		by := sender{m.Chat, m.From}
		if l := open[by]; l != nil && len(l.Parts) == 0 && rec.Kind == prompt && !rec.Deferred && follows(last[by], m) {
			l.keys = append(l.keys, rec.key)
			last[by] = m
			continue
		}
		all = append(all, &listing{rec, []string{rec.key}})
		if !m.Edited {
			open[by] = all[len(all)-1]
			last[by] = m
		}
	}
	return all
}

// isLatePart reports whether m is a further part of last, which no longer waits.
func isLatePart(last, m hermit.Message) bool {
	return follows(last, m) && !m.Time.IsZero() && m.Time.Sub(last.Time).Abs() <= lateSpan
}
