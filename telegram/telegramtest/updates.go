package telegramtest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A queue holds a bot's updates until they are acknowledged.
type queue struct {
	updates []update
	nextID  int64
	allowed []string // empty: the default set
	webhook string

	poll         *poll // the one that waits
	lastOffset   int64
	lastPoll     time.Time
	lastConflict time.Time
}

type update struct {
	id      int64
	kind    string
	body    any
	expires time.Time
}

type poll struct {
	wake  chan struct{}
	ended *refusal
	delay time.Duration // before ended is answered
}

// Pending returns the number of updates that the bot has not acknowledged.
func (b *Bot) Pending() int {
	b.s.mu.Lock()
	defer b.s.mu.Unlock()
	return len(b.live())
}

// WaitAcked waits until the bot has acknowledged every update.
func (b *Bot) WaitAcked(ctx context.Context) error {
	if err := b.s.await(ctx, func() bool { return b.Pending() == 0 }); err != nil {
		return fmt.Errorf("@%s left %d updates unacknowledged: %w", b.Username, b.Pending(), err)
	}
	return nil
}

// Polling reports whether a long poll waits for updates.
func (b *Bot) Polling() bool {
	b.s.mu.Lock()
	defer b.s.mu.Unlock()
	return b.poll != nil
}

// WaitPolling waits until a long poll does.
func (b *Bot) WaitPolling(ctx context.Context) error {
	if err := b.s.await(ctx, b.Polling); err != nil {
		return fmt.Errorf("no one polls @%s: %w", b.Username, err)
	}
	return nil
}

// SetNextUpdateID sets the id of the next update, which at first is
// 500,000,000. After a quiet week Telegram picks one at random, so it may be
// lower than the last. Like Telegram, call it only when nothing is pending.
func (b *Bot) SetNextUpdateID(id int64) {
	defer b.s.change()()
	b.nextID = id
}

// SetWebhook acts as another program that sets a webhook, or with "" deletes
// it. Every poll fails while one is set. Nothing is sent to it.
func (b *Bot) SetWebhook(url string) {
	defer b.s.change()()
	b.setWebhook(url)
}

func (q *queue) setWebhook(url string) {
	if q.webhook = url; url != "" {
		q.endPoll(&refusal{code: 409, text: "Conflict: terminated by setWebhook request"}, 0)
	}
}

// Push queues an update of any kind, such as "message_reaction", as given.
func (b *Bot) Push(kind string, body json.RawMessage) {
	defer b.s.change()()
	b.push(kind, body)
}

func (q *queue) push(kind string, body any) {
	wanted := slices.Contains(q.allowed, kind)
	if len(q.allowed) == 0 {
		wanted = kind != "chat_member" && kind != "message_reaction" && kind != "message_reaction_count"
	}
	if !wanted {
		return
	}
	life := 24 * time.Hour
	switch kind {
	case "callback_query":
		life = tapLife
	case "inline_query":
		life = 30 * time.Second
	}
	q.updates = append(q.updates, update{q.nextID, kind, body, time.Now().Add(life)})
	q.nextID++
	q.endPoll(nil, 0)
}

func (q *queue) live() []update {
	now := time.Now()
	q.updates = slices.DeleteFunc(q.updates, func(u update) bool { return now.After(u.expires) })
	return q.updates
}

func (q *queue) endPoll(no *refusal, delay time.Duration) {
	if p := q.poll; p != nil {
		p.ended, p.delay, q.poll = no, delay, nil
		close(p.wake)
	}
}

func (q *queue) acknowledge(offset int64) {
	switch live := q.live(); {
	case offset < 0:
		q.updates = live[max(0, int64(len(live))+offset):]
	case offset > q.nextID+10:
		// Too far off to be believed: read as no offset.
	default:
		q.updates = slices.DeleteFunc(live, func(u update) bool { return u.id < offset })
	}
}

func conflict() *refusal {
	return &refusal{code: 409, text: "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"}
}

func (b *Bot) getUpdates(r request) (any, *refusal) {
	if b.webhook != "" {
		return nil, &refusal{code: 409, text: "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first"}
	}
	var allowed []string
	if json.Unmarshal([]byte(r.Get("allowed_updates")), &allowed) == nil && allowed != nil {
		b.allowed = allowed
	}
	offset, limit, timeout := r.int("offset"), int64(100), min(r.int("timeout"), 50)
	if r.Has("limit") {
		limit = min(max(r.int("limit"), 1), 100)
	}
	if since := time.Since(b.lastPoll); offset == b.lastOffset && since < 3*time.Second {
		timeout = max(timeout, 3)
		if since < time.Second/2 {
			limit = 1
		}
	}
	b.lastOffset, b.lastPoll = offset, time.Now()

	b.acknowledge(offset)
	if len(b.updates) == 0 && timeout > 0 {
		if no := b.waitForUpdate(r.ctx, time.Duration(timeout)*time.Second); no != nil {
			return nil, no
		}
	}
	result := []object{}
	for _, u := range b.updates[:min(int(limit), len(b.updates))] {
		result = append(result, object{"update_id": u.id, u.kind: u.body})
	}
	return result, nil
}

// waitForUpdate takes the place of the poll that waits, if any. It unlocks the
// server meanwhile.
func (b *Bot) waitForUpdate(ctx context.Context, timeout time.Duration) *refusal {
	if b.poll != nil {
		if time.Since(b.lastConflict) < 3*time.Second {
			b.endPoll(conflict(), 3*time.Second)
		} else {
			b.lastConflict = time.Now()
			b.endPoll(conflict(), 0)
		}
	}
	p := &poll{wake: make(chan struct{})}
	b.poll = p
	b.s.wake()
	b.s.pause(ctx, timeout, p.wake)
	if b.poll == p {
		b.poll = nil
	}
	if p.delay > 0 {
		b.s.pause(ctx, p.delay, nil)
	}
	return p.ended
}

func (s *Server) pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	case <-s.closed:
	}
}
