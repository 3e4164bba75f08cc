package bridge

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	maxMessageBytes = hermit.MaxText
	// queuedAfter spares the notice to a message that hardly waits.
	queuedAfter = time.Second
)

// An intake decides what each message is, stores it, and passes it to the part
// that deals with it. It does the same for the records that it finds on disk.
type intake struct {
	b *Bridge

	// mu lets messages in one at a time, and so in order.
	mu     sync.Mutex
	loaded bool
	// unsettled are the records for which the next Run must do something first.
	unsettled []*record
	// last is the latest message that may have a further part, less its text.
	last hermit.Message
	// strays are the parts of a group's album that came before any addressed to us.
	strays []hermit.Message
}

// open reads the queue on first use.
func (in *intake) open() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.loadOnce()
}

func (in *intake) loadOnce() error {
	if in.loaded {
		return nil
	}
	if err := in.b.checkAgent(); err != nil {
		return err
	}
	return in.load()
}

// reload takes in what another process has stored.
func (in *intake) reload() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.load()
}

func (in *intake) load() error {
	b := in.b
	records, broken, err := b.store.load()
	if err != nil {
		return err
	}
	in.loaded = true
	for _, f := range broken {
		b.outbox.remark(hermit.Reply{Text: fmt.Sprintf("A stored message could not be read (%v). It is set aside in %s.", f.cause, code(f.dir))})
	}
	merged := map[string]bool{}
	for _, rec := range records {
		if b.Readdress != nil {
			rec.readdress(b.Readdress)
		}
		for _, m := range rec.Parts {
			merged[keyOf(m)] = true
		}
	}
	for _, rec := range records {
		if rec.Kind == welcome {
			b.warn("note the welcome", b.welcome.markDone())
		}
		switch {
		case merged[rec.key]:
			rec.State = answered
			rec.Replies = nil
			in.unsettled = append(in.unsettled, rec)
		case len(rec.Replies) > 0:
			known := !rec.Unreported
			if rec.Unreported && b.OnAct != nil {
				rec.Unreported = false
				_ = b.store.save(rec) // retried
			}
			b.outbox.add(&letter{record: rec, known: known})
		case rec.waits():
			b.queue.add(rec)
		default:
			in.unsettled = append(in.unsettled, rec)
		}
	}
	return nil
}

// begin makes r the bridge's run, and settles what a crash left half done.
func (in *intake) begin(r *run) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.b.run.Load() != nil {
		return errors.New("bridge: Run is already running")
	}
	if err := in.load(); err != nil {
		return err
	}
	in.b.run.Store(r)
	in.b.holds.begin()
	for _, rec := range in.unsettled {
		in.settle(rec)
	}
	in.unsettled = nil
	return nil
}

func (in *intake) settle(rec *record) {
	b := in.b
	switch {
	case rec.State == answered:
		b.store.retire(rec)
	case rec.ran:
		b.outbox.answer(rec, rec.reply(hermit.Failure, "This was dealt with, but the answer was lost because the disk could not be written. It was not run again."))
	case rec.Kind == command && rec.State == queued:
		rec.State = started
		_ = b.store.save(rec) // retried
		b.commands.obey(b.running(), rec)
	case rec.Kind == command:
		b.outbox.answer(rec, rec.reply(hermit.Failure, "The program stopped during this command. Send it again if it is still needed."))
	case rec.Starts < 2:
		rec.State = queued
		b.queue.add(rec)
	default:
		corrections := b.queue.take(func(other *record) bool { return other.Steers == rec.key })
		absorb(rec, corrections)
		where := b.store.setAside(rec, "the program stopped twice during its turn", nil)
		text := "The program stopped twice while working on this message, so it is set aside" + where + ". Send it again to retry."
		b.outbox.answer(rec, rec.reply(hermit.Failure, join(text, correctionsNote(corrections))))
		b.store.retire(corrections...)
	}
}

// absorb makes the messages of other records parts of rec. Once rec is written
// so, they can be retired.
func absorb(rec *record, others []*record) {
	for _, other := range others {
		rec.Parts = append(slices.Clip(rec.Parts), other.messages()...)
	}
}

func correctionsNote(corrections []*record) string {
	if len(corrections) == 0 {
		return ""
	}
	return "What you added to it is set aside too."
}

func (in *intake) accept(m hermit.Message) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if err := in.loadOnce(); err != nil {
		return err
	}
	sameAlbum := len(in.strays) > 0 && follows(in.strays[0], m)
	if m.Album != "" && !sameAlbum {
		in.strays = nil
	}
	for sameAlbum && m.Addressed && len(in.strays) > 0 {
		in.strays[0].Addressed = true
		if err := in.admit(in.strays[0]); err != nil {
			return err
		}
		in.strays = in.strays[1:]
	}
	return in.admit(m)
}

func (in *intake) admit(m hermit.Message) error {
	b := in.b
	// In a group only one part is addressed to us.
	part := b.queue.isPart(m) || isLatePart(in.last, m)
	if m.Group && !m.Addressed && m.Button == "" && !part && b.store.version(originalKey(m)) == "" {
		if m.Album != "" && !m.Edited {
			in.strays = append(in.strays, m)
		}
		return nil
	}
	rec := b.store.newRecord(prompt, m)
	known, err := b.store.has(rec.key)
	if !known {
		err = in.sort(rec, part)
	}
	if err != nil {
		return err
	}
	if !known && !m.Edited && (mayContinue(m) || sameSender(in.last, m)) {
		in.last = m
		in.last.Text, in.last.Quote = "", ""
	}
	b.warn("note an edit", b.store.noteEdit(m))
	return nil
}

// sort decides what a new message is, and stores it as that. part says that it
// continues an earlier one.
func (in *intake) sort(rec *record, part bool) error {
	b, m := in.b, rec.Message
	r := b.running()
	if r.work.enter() {
		defer r.work.leave()
	} else {
		r = run{}
	}
	if m.Button == "" {
		b.outbox.unfold(m.Chat)
	}
	if size(m) > maxMessageBytes {
		return in.refuse(rec, fmt.Sprintf("This message is over the limit of %d MiB. Put the text in a file, and send the file or its path.", maxMessageBytes>>20))
	}
	name := b.commands.nameIn(m)
	rec.Deferred = !part && b.commands.defers(m)
	rec.Invokes = !part && mayInvoke(b, rec)
	if m.Edited {
		if done, err := in.acceptEdit(rec); done {
			return err
		}
	}

	switch q := b.questions.openTo(m); {
	case m.Edited || rec.Deferred || invokesKnown(b, rec):
	case part && !breaksOff(in.last, m):
		if b.queue.isPart(m) {
			rec.told = toldToWait // the first part stands for all
		}
	case name == "compact" && !replaced(b, name):
		rec.Kind = compact
	case name != "" && m.Partial && r.work != nil:
		return in.acceptLongCommand(r, rec)
	case name != "":
		return in.acceptCommand(r, rec, name)
	case m.Button != "" || q != nil && q.isPlainAnswer(m):
		return in.acceptAnswer(rec, q)
	case q != nil && r.work != nil:
		return in.acceptLongAnswer(r, rec, q)
	}
	if why := b.queue.refusal(m); why != "" {
		return in.refuse(rec, why)
	}
	return in.acceptTurn(r, rec)
}

// acceptAnswer takes a tap, or plain words for q.
func (in *intake) acceptAnswer(rec *record, q *question) error {
	text, effect := in.b.questions.read(q, rec.Message)
	err := in.answerAtOnce(rec, rec.quietAnswer(text))
	if err == nil {
		effect()
	}
	return err
}

func (in *intake) refuse(rec *record, why string) error {
	rec.Message = hermit.Message{ID: rec.Message.ID, Chat: rec.Message.Chat}
	return in.answerAtOnce(rec, rec.reply(hermit.Failure, why))
}

func (in *intake) answerAtOnce(rec *record, reply hermit.Reply) error {
	in.b.outbox.prepare(rec, reply)
	if err := in.b.store.try(rec); err != nil {
		return err
	}
	in.b.outbox.add(&letter{record: rec})
	return nil
}

func (in *intake) acceptCommand(r run, rec *record, name string) error {
	b := in.b
	rec.Kind = command
	if r.work == nil {
		err := b.store.try(rec)
		if err == nil {
			in.unsettled = append(in.unsettled, rec)
		}
		return err
	}
	rec.State = started
	if !slices.Contains([]string{"stop", "interrupt", "status", "help"}, name) {
		err := b.store.try(rec)
		if err == nil {
			b.commands.obey(r, rec)
		}
		return err
	}
	// These need no disk. The store remembers the record, to know the redelivery.
	err := b.store.save(rec)
	fromTerminal := rec.Message.Chat.Channel == localChannel
	b.commands.obey(r, rec)
	if fromTerminal {
		return nil // a terminal delivers nothing again, and would report a failure
	}
	return err
}

func (in *intake) acceptTurn(r run, rec *record) error {
	b := in.b
	if r.work != nil {
		if t := b.queue.bypass(rec, func(in batch) *turn { return newTurn(b, r, in) }); t != nil {
			return t.serveAtOnce()
		}
	}
	if rec.Kind == prompt && !rec.Deferred && !invokesKnown(b, rec) {
		rec.Steers = b.queue.steerable(rec.Message)
	}
	if err := b.store.try(rec); err != nil {
		return err
	}
	b.queue.add(rec)
	in.planQueuedNotice()
	return nil
}

// planQueuedNotice has the senders of messages that still wait in a second told so.
func (in *intake) planQueuedNotice() {
	b := in.b
	b.running().work.later("queued", queuedAfter, func() {
		text := "Queued behind the turn that is running. /interrupt ends that, and /queue shows what waits."
		if b.holds.any() {
			text = queuedFor + b.holds.reason()
		} else if reason := b.holds.draining(); reason != "" {
			text = reason
		} else if b.queue.current() == nil {
			return
		}
		for _, notice := range b.queue.untold(text) {
			b.outbox.remark(notice)
		}
	})
}
