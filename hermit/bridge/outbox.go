package bridge

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

const maxUnsent = 1000

// An outbox holds the replies that are yet to be sent. Each chat gets its own in
// order, one at a time, and no chat waits for another.
type outbox struct {
	store  *store
	routes routes
	run    func() run
	warn   func(doing string, err error)
	// onSent is told of each chat in which a send has ended.
	onSent func(hermit.Chat)
	// onAdd, if set, is told of each letter before it can be sent.
	onAdd func(*letter)

	mu      sync.Mutex
	letters []*letter // by Order
	sending map[hermit.Chat]bool
	// folds has, by chat, the last message if a later reply may be folded into it.
	folds map[hermit.Chat]folded
	// woken is closed by retry, to cut short the waits between sends.
	woken chan struct{}
}

// A letter is a record in the outbox.
type letter struct {
	*record
	// fleeting marks a remark that is not worth a file.
	fleeting bool
	fold     fold
	// watcher, if set, is told what becomes of it, with no lock held.
	watcher watcher
	// spoken are the texts that a turn's events have shown. known says that all of
	// it is on record: a question, or a letter of an earlier run.
	spoken []string
	known  bool

	sending  bool
	failures int
}

type watcher interface {
	// shown is given the last piece of the last reply.
	shown(ch hermit.Channel, chat hermit.Chat, piece string)
	undeliverable(err error)
}

// answer ends a record for good. If the disk refuses the replies, they go out
// from memory.
func (o *outbox) answer(rec *record, replies ...hermit.Reply) {
	o.prepare(rec, replies...)
	_ = o.store.save(rec) // retried
	o.add(&letter{record: rec})
}

// prepare gives rec its replies, an empty one for each part among them, and its
// place in the order.
func (o *outbox) prepare(rec *record, replies ...hermit.Reply) {
	for _, m := range rec.Parts {
		replies = append(replies, hermit.Reply{Chat: m.Chat, Kind: hermit.Answer, To: m.ID})
	}
	rec.State = answered
	rec.Replies = replies
	rec.Order = o.store.nextSeq()
	rec.input = nil
}

// post stores a reply that is no message's last word, as the record of l.
func (o *outbox) post(reply hermit.Reply, l *letter) error {
	if n := o.count(); n >= maxUnsent {
		return fmt.Errorf("%d replies of %s are waiting to be sent: check that it has a chat, and that the bot works", n, o.store.agent.Name)
	}
	rec := o.store.newRecord(posted, hermit.Message{})
	rec.Unreported = o.onAdd == nil
	reply.Kind = cmp.Or(reply.Kind, hermit.Notice)
	var err error
	reply.Files, err = o.store.keepFiles(rec.key, reply.Files)
	if err == nil {
		o.prepare(rec, reply)
		err = o.store.try(rec)
	}
	if err != nil {
		o.store.dropFiles(rec.key)
		return err
	}
	l.record = rec
	o.add(l)
	return nil
}

// tell is post, and sends from memory what cannot be stored.
// spoken is as in a letter.
func (o *outbox) tell(reply hermit.Reply, f fold, spoken ...string) {
	if err := o.post(reply, &letter{fold: f, spoken: spoken}); err != nil {
		o.warn("store a reply", err)
		l := o.newRemark(reply)
		l.fold = f
		l.spoken = spoken
		o.add(l)
	}
}

// remark sends a reply that is not worth a file.
func (o *outbox) remark(reply hermit.Reply) { o.add(o.newRemark(reply)) }

func (o *outbox) newRemark(replies ...hermit.Reply) *letter {
	for i := range replies {
		replies[i].Kind = cmp.Or(replies[i].Kind, hermit.Notice)
	}
	rec := new(record)
	o.prepare(rec, replies...)
	return &letter{record: rec, fleeting: true}
}

func (o *outbox) add(l *letter) {
	if o.onAdd != nil {
		o.onAdd(l)
	}
	o.mu.Lock()
	if !l.fleeting || len(o.letters) < maxQueued+2*maxUnsent {
		at, _ := slices.BinarySearchFunc(o.letters, l.Order+1, func(l *letter, order int64) int { return cmp.Compare(l.Order, order) })
		o.letters = slices.Insert(o.letters, at, l)
	}
	o.mu.Unlock()
	o.dispatch()
}

func (o *outbox) count() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.letters)
}

// busy reports whether something waits to be sent to a chat.
func (o *outbox) busy(chat hermit.Chat) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.sending[chat] || slices.ContainsFunc(o.letters, func(l *letter) bool { return l.Replies[0].Chat == chat })
}

// mayShow reports whether the last reply of l has gone out, or is going.
func (o *outbox) mayShow(l *letter) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(l.Replies) == 0 || len(l.Replies) == 1 && l.sending
}

// withdraw takes back a remark, and reports whether that was in time.
func (o *outbox) withdraw(l *letter) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(l.Replies) == 0 || l.sending && l.failures == 0 {
		return false
	}
	o.remove(l)
	return true
}

func (o *outbox) remove(l *letter) {
	o.letters = slices.DeleteFunc(o.letters, func(other *letter) bool { return other == l })
	if len(o.letters) == 0 {
		o.letters = nil
	}
}

// retry ends the waits after failed sends.
func (o *outbox) retry() {
	o.mu.Lock()
	if o.woken != nil {
		close(o.woken)
		o.woken = nil
	}
	o.mu.Unlock()
	o.dispatch()
}

// end forgets what was only for the run that has ended.
func (o *outbox) end() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.letters = slices.DeleteFunc(o.letters, func(l *letter) bool { return l.fleeting })
	o.sending = nil
	o.folds = nil
}

// dispatch starts a send in each chat that has replies and none under way.
func (o *outbox) dispatch() {
	r := o.run()
	o.mu.Lock()
	due := slices.ContainsFunc(o.letters, func(l *letter) bool { return !l.sending })
	o.mu.Unlock()
	if !due || !r.mail.live() {
		return
	}
	r.mail.start(func() {
		home, known := o.routes.home()
		if !known || o.routes.channel(home) == nil {
			home = hermit.Chat{}
		}
		for _, s := range o.takeDue(home) {
			s.run = r
			r.mail.start(s.deliver)
		}
	})
}

// takeDue claims the first letter of each chat that is free. home is zero if
// there is none yet.
func (o *outbox) takeDue(home hermit.Chat) (sends []*send) {
	o.mu.Lock()
	defer o.mu.Unlock()
	passed := map[hermit.Chat]bool{{}: true}
	for _, l := range o.letters {
		reply := l.Replies[0]
		reply.Chat = cmp.Or(reply.Chat, home)
		first := !passed[reply.Chat]
		passed[reply.Chat] = true
		if !first || l.sending || o.sending[reply.Chat] {
			continue
		}
		if o.sending == nil {
			o.sending = map[hermit.Chat]bool{}
		}
		l.sending = true
		o.sending[reply.Chat] = true
		sends = append(sends, &send{outbox: o, letter: l, reply: reply, atHome: reply.Chat == home})
	}
	return sends
}
