package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// A machine that is here and confirms nothing gets its letters again after
	// firstPatience, then twice as long each time, and longer for large ones.
	firstPatience = 2 * time.Second
	lastPatience  = time.Minute
	slowLink      = 256 << 10 // bytes a second

	// A sender is told of a wait after tellKnown if its cause is known, else after tellUnknown.
	tellKnown   = time.Second
	tellUnknown = 10 * time.Second
	// homelessLimit is how long messages wait for an agent that no machine has.
	homelessLimit = 24 * time.Hour

	courierTick = 500 * time.Millisecond
	stepLimit   = 30 * time.Second
)

// A courier sees one agent's letters to whichever machine has the agent. It lasts
// only while there are any.
type courier struct {
	relay *relay
	agent string
	wake  chan struct{}

	mu   sync.Mutex
	load load

	// The rest belongs to run.
	machine string // where the agent was last
	depot   *depot // through which letters were last sent
	sent    int64  // the last Seq sent there
	// onServer says that the stream may have letters of ours.
	onServer bool
	// moved is when a letter was last sent or confirmed, or could not be expected to be.
	moved    time.Time
	patience time.Duration
	trouble  error // of the last try to send
	told     int64 // the last Seq whose sender knows that it waits
	homeless time.Time
}

// A load is a courier's letters, and what has been heard of them.
type load struct {
	letters []waiting
	mark    mark
	// problem is what the machine problemAt has last said stands in the way.
	problem, problemAt string
}

func (l load) bytes() (n int64) {
	for _, w := range l.letters {
		n += w.size
	}
	return n
}

func (c *courier) change(edit func(*load)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(&c.load)
}

// snapshot stays valid, because letters only grows at its end and shrinks at its start.
func (c *courier) snapshot() (now load) {
	c.change(func(l *load) { now = *l })
	return now
}

func (c *courier) hasRoom(size int64) bool {
	l := c.snapshot()
	return len(l.letters) < maxWaiting && l.bytes()+size <= maxWaitingBytes
}

func (c *courier) add(w waiting) {
	c.change(func(l *load) { l.letters = append(l.letters, w) })
	nudge(c.wake)
}

func (c *courier) confirm(machine string, r receipt) {
	c.change(func(l *load) {
		progress := r.Mark.Seq > l.mark.Seq
		if progress {
			l.mark = r.Mark
		}
		if progress || r.Problem != "" {
			l.problem, l.problemAt = r.Problem, machine
		}
	})
	nudge(c.wake)
}

// nudge signals on a channel that has room for one.
func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (c *courier) run(ctx context.Context) {
	if !c.relay.awaitStart(ctx) {
		return
	}
	for ctx.Err() == nil {
		changed := c.relay.changed.next()
		c.clear(ctx)
		if c.relay.outbox.retire(c) {
			return
		}
		c.follow()
		c.trouble = c.send(ctx)
		var tick <-chan time.Time
		if quiet := c.tell(); !quiet {
			tick = time.After(courierTick)
		}
		select {
		case <-c.wake:
		case <-changed:
		case <-tick:
		case <-ctx.Done():
		}
	}
}

// clear removes the letters that are confirmed. One that was refused goes once its
// sender has been told.
func (c *courier) clear(ctx context.Context) {
	l := c.snapshot()
	for _, w := range l.letters {
		if w.seq > l.mark.Seq {
			return
		}
		why, refused := l.mark.Refused[w.seq]
		if refused && c.fail(ctx, w, why) != nil {
			return
		}
		if refused || c.machine == c.relay.Self() {
			c.relay.watch.end(c.agent, w.id)
		}
		c.relay.watch.taken(c.agent, w.id, c.machine)
		c.remove(w)
	}
}

func (c *courier) fail(ctx context.Context, w waiting, why string) error {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	return c.relay.gateway.Tell(ctx, c.agent, hermit.Reply{Chat: w.chat, Kind: hermit.Failure, To: w.id, Text: "This message was not delivered: " + why})
}

// remove ends the first letter. That is not flushed: the worst is that it is sent again.
func (c *courier) remove(w waiting) {
	if err := internal.IgnoreMissing(os.Remove(c.relay.outbox.path(c.agent, w.seq))); err != nil {
		c.relay.link.log.Warn("could not remove a message that has been delivered", "error", err)
	}
	if d := c.relay.depot.Load(); d != nil && w.size > inlineBytes {
		d.drop(c.parcelOf(w))
	}
	c.change(func(l *load) { l.letters = l.letters[1:] })
	c.moved = time.Now()
	c.patience = 0
}

func (c *courier) parcelOf(w waiting) parcel {
	return parcel{Name: c.relay.outbox.name + "-" + strconv.FormatInt(w.seq, 10), Size: w.size}
}

// follow starts over if what was sent may not arrive: the agent has moved, the
// connection is new and so perhaps the server's store, or the receipt is overdue.
func (c *courier) follow() {
	machine, _ := c.relay.link.dir.owner(c.agent)
	d := c.relay.depot.Load()
	if machine != "" || d == nil { // without the server, a new owner would not be known
		c.homeless = time.Time{}
	} else if c.homeless.IsZero() {
		c.homeless = time.Now()
	}
	if c.relay.Reach(machine) != nil {
		c.moved = time.Time{}
	} else if c.moved.IsZero() {
		c.moved = time.Now()
	}
	c.patience = cmp.Or(c.patience, firstPatience)
	allowed := c.patience + time.Duration(c.snapshot().bytes()/slowLink)*time.Second
	switch {
	case machine != c.machine || d != c.depot:
		c.patience = firstPatience
	case !c.moved.IsZero() && time.Since(c.moved) > allowed:
		c.patience = min(2*c.patience, lastPatience)
		c.moved = time.Now()
	default:
		return
	}
	c.machine = machine
	c.depot = d
	c.sent = 0
}

// send passes on the letters that have not been.
func (c *courier) send(ctx context.Context) error {
	if c.sent == 0 && c.onServer && c.depot != nil {
		// Or the stream would fill with copies, and a former machine might come back to them.
		ours := jetstream.WithPurgeSubject(mailSubject("*", c.relay.Self(), c.agent))
		if err := c.depot.check(c.depot.mail.Purge(c.depot.ctx, ours)); err != nil {
			return err
		}
		c.onServer = false
	}
	l := c.snapshot()
	if c.machine == "" {
		if !c.homeless.IsZero() && time.Since(c.homeless) > homelessLimit {
			c.giveUp(l.letters[0], fmt.Sprintf("no machine has had %s for a day", c.agent))
		}
		return nil
	}
	for i, w := range l.letters {
		if w.seq <= max(c.sent, l.mark.Seq) {
			continue
		}
		next := letter{Agent: c.agent, Series: c.relay.outbox.name, Seq: w.seq, Oldest: l.letters[0].seq}
		if i > 0 && l.letters[i-1].seq > l.mark.Seq {
			next.After = l.letters[i-1].seq
		}
		if err := c.sendOne(ctx, next, w); err != nil {
			return err
		}
		c.sent = w.seq
		if next.After == 0 || w.size > inlineBytes {
			c.moved = time.Time{} // the wait for its receipt begins now
		}
	}
	return nil
}

func (c *courier) sendOne(ctx context.Context, l letter, w waiting) error {
	d := c.depot
	if d == nil && c.machine != c.relay.Self() {
		return ErrUnreachable
	}
	data, err := os.ReadFile(c.relay.outbox.path(c.agent, w.seq))
	if errors.Is(err, fs.ErrNotExist) || err == nil && !json.Valid(data) {
		c.giveUp(w, "its file in the outbox was removed or damaged")
		return errors.New("a stored message is gone")
	}
	if err != nil {
		return err
	}
	if c.machine == c.relay.Self() {
		mark, err := c.relay.inbox.take(l, "", func() ([]byte, error) { return data, nil })
		if err == nil {
			c.confirm(c.machine, receipt{Mark: mark})
		}
		return err
	}
	if w.size <= inlineBytes {
		l.Message = data
	} else {
		p, err := d.put(ctx, c.parcelOf(w).Name, bytes.NewReader(data))
		if err != nil {
			return err
		}
		l.Parcel = &p
	}
	if data, err = json.Marshal(l); err != nil {
		return err
	}
	ctx, done := d.bind(ctx, stepLimit)
	defer done()
	c.onServer = true
	_, err = d.js.PublishMsg(ctx, d.message(mailSubject(c.machine, c.relay.Self(), c.agent), data))
	return d.check(err)
}

// giveUp refuses a letter as its machine might, once it is the first.
func (c *courier) giveUp(w waiting, why string) {
	if l := c.snapshot(); l.letters[0].seq == w.seq {
		c.confirm(c.machine, receipt{Mark: mark{Seq: w.seq, Refused: map[int64]string{w.seq: why}}})
	}
}

// tell says why they wait to the senders who do not know yet, once for each chat.
// It reports whether there is nothing more to do until something changes.
func (c *courier) tell() (quiet bool) {
	l := c.snapshot()
	first := slices.IndexFunc(l.letters, func(w waiting) bool { return w.seq > max(c.told, l.mark.Seq) })
	away := c.relay.Reach(c.machine)
	if first < 0 {
		unconfirmed := l.letters[0].seq > l.mark.Seq
		remote := c.machine != "" && c.machine != c.relay.Self()
		return unconfirmed && remote && away != nil && (c.trouble == nil || c.depot == nil)
	}
	after := tellUnknown
	text := fmt.Sprintf("the machine %s has not answered since %s", c.machine, moment(l.letters[0].since))
	switch {
	case c.machine == "":
		after = tellKnown
		text = fmt.Sprintf("no machine has %s now. If one does within a day, as after a restore, it gets this message", c.agent)
	case away != nil:
		after = tellKnown
		text = fmt.Sprintf("%v. %s gets this message, in order, as soon as it can be reached", away, c.agent)
	case c.trouble != nil:
		text = fmt.Sprintf("this message cannot be passed to the machine %s yet (%v)", c.machine, c.trouble)
	case l.problem != "" && l.problemAt == c.machine:
		after = 3 * tellKnown // longer than a new agent takes to be served
		text = fmt.Sprintf("the machine %s cannot take this message yet (%s)", c.machine, l.problem)
	}
	if time.Since(l.letters[first].since) < after {
		return false
	}
	last := map[hermit.Chat]string{}
	for _, w := range l.letters[first:] {
		c.told = w.seq
		if !w.edit {
			last[w.chat] = w.id
		}
	}
	for chat, id := range last {
		c.relay.tellWaiting(c.agent, chat, id, text)
	}
	return false
}
