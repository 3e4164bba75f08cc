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
// ends. No call waits for it, and what it says goes to the home chat.
type ownTurn struct {
	voice *voice
	limit *internal.Limit
	done  chan struct{}
}

func newOwnTurn(c *conversation) *ownTurn {
	b := c.b
	own := &ownTurn{done: make(chan struct{})}
	own.voice = &voice{outbox: &b.outbox, notice: hermit.Reply{Kind: hermit.Notice}, key: rand.Text()}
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
			b.outbox.tell(hermit.Reply{Kind: hermit.Failure, Text: sentences(timedOut(allowed, false), lost.ended())}, fold{})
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
	if closed(own.done) {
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

// reportOwnTurn tells the home chat how such a turn ended.
func reportOwnTurn(b *Bridge, res hermit.Result, err error) {
	status := statusOf(b)
	if notices := join(append(slices.Clone(res.Warnings), status.contextNotice(res))...); notices != "" {
		b.Tell(hermit.Reply{Kind: hermit.Notice, Text: notices})
	}
	status.count(res, false)
	switch {
	case endedByUs(err):
	case err != nil:
		b.Tell(hermit.Reply{Kind: hermit.Failure, Text: "A turn that the agent began by itself failed: " + err.Error()})
	case visible(res.Text) || len(res.Images) > 0:
		b.Tell(hermit.Reply{Kind: hermit.Answer, Text: res.Text, Files: res.Images})
		b.warn("write the daily log", logTurn(b, nil, "", res.Text, nil))
	}
	status.noteEnd(err)
}
