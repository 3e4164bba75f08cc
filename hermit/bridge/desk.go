package bridge

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// webChannel is the Chat.Channel of the owner's page, which shows every chat's turns.
	webChannel = "web"
	// ownPause is the hold of an agent that is paused alone.
	ownPause       = "/pause"
	ownPauseReason = "This agent is paused. Messages are kept until /resume."
)

// ErrSettled means that what was to be answered no longer waits.
var ErrSettled = errors.New("that is settled already")

// A Desk shows what waits at a bridge, and settles it from outside the chats, as
// a web page does. Whoever uses it has checked that this is the owner.
type Desk struct{ b *Bridge }

// Desk returns the bridge's desk.
func (b *Bridge) Desk() Desk {
	b.wire()
	return Desk{b}
}

// An OpenQuestion is one that the agent waits on.
type OpenQuestion struct {
	hermit.Question
	// ID is that of no other question.
	ID    string
	Since time.Time
}

// Question returns the question that is open, in whichever chat.
func (d Desk) Question() (OpenQuestion, bool) {
	qs := &d.b.questions
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.open
	if q == nil || q.outcome != nil {
		return OpenQuestion{}, false
	}
	return OpenQuestion{Question: q.Question, ID: q.nonce, Since: q.since}, true
}

// Answer closes a question, and its chat is shown the answer. It fails with
// [ErrSettled] if another answer came first.
func (d Desk) Answer(id string, c hermit.Choice) error {
	qs := &d.b.questions
	qs.mu.Lock()
	defer qs.mu.Unlock()
	q := qs.open
	if q == nil || q.nonce != id || q.outcome != nil {
		return ErrSettled
	}
	c.Options = slices.Compact(slices.Sorted(slices.Values(c.Options)))
	if err := q.check(c); err != nil {
		return err
	}
	q.settle(outcome{choice: c})
	if !q.buttons && d.b.outbox.mayShow(q.letter) { // that chat's message cannot be edited
		d.b.outbox.remark(hermit.Reply{Chat: q.chat, Quiet: true, Text: "The question was settled elsewhere. " + q.verdict()})
	}
	return nil
}

// check takes a choice whose options are sorted.
func (q *question) check(c hermit.Choice) error {
	switch n := len(c.Options); {
	case (n == 0) == (strings.TrimSpace(c.Text) == ""):
		return errors.New("answer with options or with text, and not with both")
	case n > 0 && (c.Options[0] < 0 || c.Options[n-1] >= len(q.Options)):
		return fmt.Errorf("the question has %s, counted from 0", counted(len(q.Options), "option"))
	case n > 1 && (!q.Multiple || q.Permission):
		return errors.New("the question takes only one option")
	}
	return nil
}

// Held returns why a turn waits to be tried again, and since when. It is nil if
// none does. For an outage, its Cause is the account's error.
func (d Desk) Held() (held *hermit.HoldError, since time.Time) {
	h := &d.b.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, each := range h.list {
		if each.retry != nil && each.reason != "" {
			return &each.retry.HoldError, each.retry.since
		}
	}
	return nil, time.Time{}
}

// Retry has every turn that is held behind the bridge's gate tried again, as
// /resume does, but ends no pause.
func (d Desk) Retry() {
	if gate := d.b.holds.currentGate(); gate != nil {
		gate.retryAll()
	}
	retryNow(d.b)
	d.b.advance()
}

// Paused says whether this agent is paused alone, and whether all behind its gate are.
func (d Desk) Paused() (alone, all bool) {
	h := &d.b.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	alone = slices.ContainsFunc(h.list, func(each hold) bool { return each.key == ownPause })
	return alone, h.gate != nil && h.gate.isPaused()
}

// Pause keeps this agent's messages without running them, across restarts too,
// until Resume or a /resume in its chat. A running turn goes on.
func (d Desk) Pause() error {
	if err := hermit.WriteFile(d.b.Agent.Private(ownPauseFile), nil); err != nil {
		return err
	}
	d.b.Hold(ownPause, ownPauseReason)
	return nil
}

// Resume ends what Pause began.
func (d Desk) Resume() error {
	if alone, _ := d.Paused(); !alone {
		return nil
	}
	if err := internal.IgnoreMissing(os.Remove(d.b.Agent.Private(ownPauseFile))); err != nil {
		return err
	}
	d.b.queue.retell()
	d.b.Release(ownPause)
	return nil
}

// Waiting returns the messages that the model has not been given yet, oldest first.
func (d Desk) Waiting() (messages []hermit.Message) {
	var taken []string
	if t := d.b.queue.current(); t != nil && internal.Closed(t.call.begun) {
		taken = append(t.steering.takenKeys(), t.key)
	}
	entries, _ := os.ReadDir(d.b.Agent.Private(queueDir)) // with no queue, none waits
	for _, e := range entries {
		rec, err := readRecord(d.b.Agent.Private(queueDir, e.Name()))
		if err != nil || rec.State == answered || rec.Kind != prompt && rec.Kind != compact || slices.Contains(taken, rec.key) {
			continue
		}
		messages = append(messages, rec.Message)
	}
	return messages
}

func (s *steering) takenKeys() (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, rec := range s.taken {
		keys = append(keys, rec.key)
	}
	return keys
}

// Done reports whether the bridge remembers that it has sent m's last reply.
func (d Desk) Done(m hermit.Message) bool { return d.b.store.seen(keyOf(m)) }

// EditsReplies reports whether a post-run hook may change what the agent writes,
// which must then reach a sender only as a reply.
func (d Desk) EditsReplies() bool { return d.b.hooks.editsReplies() }

func (b *Bridge) changed() {
	if b.OnChange != nil {
		b.OnChange(b.Agent.Name)
	}
}
