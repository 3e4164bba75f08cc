package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// An ownTurn is one that the agent began by itself, as when a background task
// ends. No call waits for it, and what it says goes to whoever asked for that task.
type ownTurn struct {
	asker hermit.Message
	voice *voice
	limit *internal.Limit
	done  chan struct{}
}

// lateVoice speaks for the turn of asker's message, after that was answered.
func lateVoice(b *Bridge, asker hermit.Message) *voice {
	return &voice{outbox: &b.outbox, notice: hermit.Reply{Chat: chatOf(asker), Kind: hermit.Notice}, key: rand.Text(), task: asker.Task, late: true}
}

func newOwnTurn(c *conversation, asker hermit.Message) *ownTurn {
	b := c.b
	own := &ownTurn{asker: asker, voice: lateVoice(b, asker), done: make(chan struct{})}
	work := b.running().work
	if !work.live() {
		return own
	}
	allowed := timeLimit(b, hermit.Message{})
	own.limit = internal.NewLimit(work.ctx, allowed, hermit.ErrTimeout)
	work.start(func() {
		<-own.limit.Done()
		if !errors.Is(context.Cause(own.limit), hermit.ErrTimeout) {
			return
		}
		if lost, ended := own.end(c); ended {
			statusOf(b).noteEnd(hermit.ErrTimeout)
			b.outbox.tell(hermit.Reply{Chat: chatOf(asker), Kind: hermit.Failure, Text: sentences(timedOut(allowed, false), lost.ended())}, fold{})
		}
	})
	return own
}

// end closes the session under the turn, unless the turn ends first.
func (own *ownTurn) end(c *conversation) (lost jobs, ended bool) {
	select {
	case <-own.done:
		return lost, false
	case c.seat <- struct{}{}:
		defer func() { <-c.seat }()
	}
	if internal.Closed(own.done) {
		return lost, false
	}
	return c.close(), true
}

// finish is called once, when the turn is over. It does nothing on nil.
func (own *ownTurn) finish() {
	if own != nil {
		own.limit.Stop()
		close(own.done)
	}
}

// reportOwnTurn says, in its voice, how such a turn ended.
func reportOwnTurn(b *Bridge, v *voice, res hermit.Result, err error) {
	status := statusOf(b)
	notices := join(append(slices.Clone(res.Warnings), status.contextNotice(res))...)
	status.count(res, false)
	last := hermit.Reply{Chat: v.notice.Chat, Kind: hermit.Answer}
	switch {
	case endedByUs(err):
	case err != nil:
		last.Kind = hermit.Failure
		last.Text = "A turn that the agent began by itself failed: " + err.Error()
	case visible(res.Text) || len(res.Images) > 0:
		last.Text = res.Text
		last.Files = picturesOf(b, v.key, last.Chat, res)
		defer b.store.dropFiles(v.key)
		b.warn("write the daily log", logTurn(b, nil, "", res.Text, nil))
	}
	replies := v.conclude(last, notices)
	for _, reply := range replies {
		if !isEmpty(reply) {
			b.outbox.tell(reply, fold{}, v.spoken(res.Text, replies[len(replies)-1])...)
		}
	}
	status.noteEnd(err)
	if stoppedMidway(err) {
		queueSequel(b, last.Chat, b.conversation.activeID())
	}
}
