package bridge

import (
	"fmt"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	maxMessageBytes = hermit.MaxText
	maxQueued       = 1000
	maxQueuedBytes  = 64 << 20

	// partGap is how long an album or a split paste waits for its next part.
	partGap = 1500 * time.Millisecond
	// pasteSpan is the most time between two parts of a paste, by the sender's
	// clock. It tells them from messages that only arrived together.
	pasteSpan = 5 * time.Second
	// queuedAfter spares the notice to a message that hardly waits.
	queuedAfter = time.Second
)

// Store accepts a message whose sender the caller has checked. When it returns
// nil the message is on disk, and will get exactly one Answer or Failure; one
// that was stored before is ignored. A message over 4 MiB, or beyond 1,000 or
// 64 MiB in the queue, gets a Failure at once, which is no error here. An error
// means that the message must not be acknowledged.
//
// A group's message that is not addressed to the agent is ignored, unless it
// continues one that is. Store works before Run too.
func (b *Bridge) Store(m hermit.Message) error {
	if m.MovedTo != "" {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.open(); err != nil {
		return err
	}
	if m.Group && !m.Addressed && m.Button == "" && !b.isPart(m) {
		return nil
	}
	defer b.advance()
	key := keyOf(m)
	if i := slices.IndexFunc(b.records, func(rec *record) bool { return rec.key == key }); i >= 0 {
		if rec := b.records[i]; rec.ext == "" {
			return b.save(rec)
		}
		return nil
	}
	if b.seen(key) {
		return nil
	}

	rec := &record{State: queued, Message: m, seq: b.nextSeq(), key: key}
	name, _ := b.commandIn(m)
	var effect func()
	switch refusal := b.refusal(m, name); {
	case refusal != "":
		rec.Message = hermit.Message{ID: m.ID, Chat: m.Chat}
		rec.State, rec.Order, rec.Replies = answered, rec.seq, []hermit.Reply{rec.reply(hermit.Failure, refusal)}
	case name == "compact" && !b.replaced(name):
		rec.Kind = compact
	case name != "":
		rec.Kind = command
		if b.live() != nil {
			rec.State = started
			effect = func() { b.obey(rec) }
		}
	case m.Button != "" || b.answersQuestion(m):
		var text string
		text, effect = b.choose(m)
		rec.State, rec.Order, rec.Replies = answered, rec.seq, []hermit.Reply{rec.reply(hermit.Answer, text)}
	default:
		effect = b.planQueuedNotice
	}

	err := b.save(rec)
	// These need no disk. The record stays in memory, to know the redelivery.
	urgent := rec.State == started && (name == "stop" || name == "status" || name == "help")
	if err != nil && !urgent {
		return err
	}
	b.records = append(b.records, rec)
	if effect != nil {
		effect()
	}
	if m.Chat.Channel == localChannel {
		return nil // a terminal delivers nothing again, and would report a failure
	}
	return err
}

// open reads the queue on first use. Like all that follows, it needs mu.
func (b *Bridge) open() error {
	if b.loaded {
		return nil
	}
	if err := b.checkAgent(); err != nil {
		return err
	}
	return b.load()
}

func size(m hermit.Message) int { return len(m.Text) + len(m.Quote) }

// refusal says why m cannot be taken, if it cannot.
func (b *Bridge) refusal(m hermit.Message, name string) string {
	if size(m) > maxMessageBytes {
		return fmt.Sprintf("This message is over the limit of %d MiB. Put the text in a file, and send the file or its path.", maxMessageBytes>>20)
	}
	if name != "" && name != "compact" || m.Button != "" || b.answersQuestion(m) {
		return ""
	}
	count, bytes := 0, size(m)
	for _, rec := range b.records {
		if t := rec.Message.Task; m.Task != nil && t != nil && t.Name == m.Task.Name && rec.State != answered {
			return fmt.Sprintf("Skipped: the last run of %s has not finished.", m.Task.Name)
		}
		if rec.waits() {
			count, bytes = count+1, bytes+size(rec.Message)
		}
	}
	if count >= maxQueued || bytes > maxQueuedBytes {
		return fmt.Sprintf("The queue is full: %d messages are waiting. This one was not kept; send it again later.", count)
	}
	return ""
}

// follows reports whether next is a further part of what last is part of.
func follows(last, next hermit.Message) bool {
	switch {
	case last.Chat != next.Chat || last.From != next.From || last.Task != nil || next.Task != nil || next.Edited:
		return false
	case last.Album != "":
		return last.Album == next.Album
	}
	return last.Partial && len(next.Files) == 0 && next.Time.Sub(last.Time).Abs() <= pasteSpan
}

// isPart reports whether m is a further part of a message that
// waits. In a group only the first part is addressed to us.
func (b *Bridge) isPart(m hermit.Message) bool {
	for _, rec := range slices.Backward(b.records) {
		if rec.Kind != posted && rec.Message.Chat == m.Chat && rec.Message.From == m.From {
			return rec.waits() && follows(rec.Message, m)
		}
	}
	return false
}

// parts returns the later records that make one turn with head, and how long
// to wait for more.
func (b *Bridge) parts(head *record) (parts []*record, wait time.Duration) {
	last := head
	if head.Kind != prompt || head.Starts > 0 || len(head.Parts) > 0 || head.Message.Album == "" && !head.Message.Partial {
		return nil, 0
	}
	for _, rec := range b.records {
		if rec.seq <= head.seq || !rec.waits() || rec.Message.Chat != head.Message.Chat || rec.Message.From != head.Message.From {
			continue
		}
		if rec.Kind != prompt || !follows(last.Message, rec.Message) {
			return parts, 0
		}
		parts, last = append(parts, rec), rec
	}
	// An age below zero means that the clock was set back.
	if age := time.Since(time.Unix(0, last.seq)); age > -partGap && (last.Message.Album != "" || last.Message.Partial) {
		wait = partGap - age
	}
	return parts, wait
}

// planQueuedNotice has the senders of messages that still wait in a second
// told so, with one notice for each chat.
func (b *Bridge) planQueuedNotice() {
	r := b.live()
	if r == nil || r.turn == nil && len(b.holds) == 0 && len(b.records) == 1 {
		return
	}
	b.later("queued", queuedAfter, func() {
		text := "Queued behind the turn that is running; /stop ends that."
		if len(b.holds) > 0 {
			text = "Queued. " + b.holdReason()
		} else if r.turn == nil {
			return
		}
		told := map[hermit.Chat]bool{}
		for _, rec := range slices.Backward(b.records) {
			if !rec.waits() || rec.told != "" || rec.Kind == welcome || rec.Message.Task != nil {
				continue
			}
			if rec.told = text; !told[rec.Message.Chat] {
				told[rec.Message.Chat] = true
				b.remark(rec.reply(hermit.Notice, text))
			}
		}
	})
}
