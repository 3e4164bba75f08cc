package hermittest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// draftLife is how long a draft shows unless it is renewed.
const draftLife = 30 * time.Second

// A Draft is a call of Draft that a Channel has taken. One with no text
// withdrew the draft before it.
type Draft struct {
	hermit.Reply
	Time time.Time
	// After is the number of Deliveries that came before it.
	After int
}

// Draft implements hermit.Drafter.
func (c *Channel) Draft(ctx context.Context, r hermit.Reply) error {
	if c.NoDrafts {
		return fmt.Errorf("this channel has no drafts: %w", errors.ErrUnsupported)
	}
	if r.Chat.ID == "" {
		return fmt.Errorf("the draft names no chat: %w", hermit.ErrUndeliverable)
	}
	if c.OnDraft != nil {
		if err := c.OnDraft(ctx, r); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Under the lock, so that a draft which was cancelled before a Send never follows it.
	if err := ctx.Err(); err != nil {
		return err
	}
	c.drafts = append(c.drafts, Draft{Reply: r, Time: time.Now(), After: len(c.sent)})
	c.signal()
	return nil
}

// Drafts lists every draft and withdrawal, in all chats, oldest first.
func (c *Channel) Drafts() []Draft {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.drafts)
}

// CurrentDraft returns the draft that shows now in a chat. None does once it
// has been withdrawn, a Send that is not empty has followed it, or it is 30
// seconds old.
func (c *Channel) CurrentDraft(chat hermit.Chat) (draft Draft, shows bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	here := func(other hermit.Chat) bool { return other.ID == chat.ID && other.Topic == chat.Topic }
	for _, d := range slices.Backward(c.drafts) {
		if !here(d.Chat) {
			continue
		}
		followed := slices.ContainsFunc(c.sent[d.After:], func(sent Delivery) bool { return here(sent.Chat) && sent.Piece != "" })
		if d.Text == "" || followed || time.Since(d.Time) >= draftLife {
			break
		}
		return d, true
	}
	return Draft{}, false
}

// WaitDraft returns the first of Drafts that match accepts, waiting for it if
// need be.
func (c *Channel) WaitDraft(ctx context.Context, match func(Draft) bool) (Draft, error) {
	for {
		c.mu.Lock()
		drafts := slices.Clone(c.drafts)
		changed := c.watch()
		c.mu.Unlock()
		if i := slices.IndexFunc(drafts, match); i >= 0 {
			return drafts[i], nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return Draft{}, fmt.Errorf("no such draft among the %d shown: %w", len(drafts), context.Cause(ctx))
		}
	}
}
