package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	tg "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"github.com/hermitkit/hermitkit/hermit"
)

// A cursor is a Bot's place in its queue. It outlasts one Receive.
type cursor struct {
	running sync.Mutex
	begun   bool
	offset  int64          // what the next poll acknowledges up to; 0 for nothing
	ahead   map[int64]bool // updates past offset that store has accepted
}

// Receive implements hermit.Channel. It returns ctx's error, or one that wraps
// hermit.ErrBadToken, or at once if APIURL is malformed. Other faults it rides
// out, with pauses that grow to 30 s.
//
// While store refuses a message, it is still offered the commands and taps that
// wait behind it, so that /stop works on a full disk.
func (b *Bot) Receive(ctx context.Context, store func(hermit.Message) error) error {
	if err := b.ready(ctx); err != nil {
		return err
	}
	if !b.cursor.running.TryLock() {
		return errors.New("telegram: Receive is already running on this Bot")
	}
	defer b.cursor.running.Unlock()
	if !b.cursor.begun && b.After > 0 {
		b.cursor.offset = b.After + 1
	}
	b.cursor.begun = true

	r := &receiver{bot: b, cursor: &b.cursor, store: store}
	defer b.client.CloseIdleConnections()
	defer r.answering.Wait()
	for ctx.Err() == nil {
		pause, err := r.step(ctx)
		if err != nil {
			return err
		}
		_ = sleep(ctx, pause)
	}
	if r.unacknowledged {
		// Spare whoever polls next a repeat, if that can be done quickly.
		params := tg.Params{"offset": strconv.FormatInt(r.offset, 10), "limit": "1"}
		_ = b.callWithin(context.WithoutCancel(ctx), time.Second, "getUpdates", params, nil)
	}
	return ctx.Err()
}

// A receiver is one run of Receive.
type receiver struct {
	bot *Bot
	*cursor
	store     func(hermit.Message) error
	me        Identity
	answering sync.WaitGroup

	unacknowledged bool  // no poll has carried offset yet
	failures       int   // of polls, in a row
	refusals       int   // by store, in a row
	problem        error // the kind that OnProblem last heard of
}

var errUnreachable = errors.New("cannot get messages from Telegram")

// step polls once, and returns how long to pause.
func (r *receiver) step(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	updates, err := r.poll(ctx)
	switch {
	case ctx.Err() != nil:
		return 0, nil
	case errors.Is(err, hermit.ErrBadToken):
		return 0, err
	case err != nil:
		return r.failed(err), nil
	}
	r.failures = 0
	r.report(nil, nil)

	if len(updates) == 0 {
		// All is acknowledged. An offset kept longer could only do harm: after
		// a quiet week ids start anew, perhaps just below it.
		r.offset = 0
		return time.Second/2 - time.Since(began), nil // never spin on a server that does not wait
	}
	if err := r.deliver(ctx, updates); err != nil {
		r.bot.warn("telegram: a message was not stored, and stays with Telegram", err)
		r.refusals++
		// At least 1 s: sooner, the same offset would show only one update.
		return backoff(r.refusals, time.Second, 8*time.Second), nil
	}
	r.refusals = 0
	return 0, nil
}

func (r *receiver) poll(ctx context.Context) (updates []update, err error) {
	if r.me.ID == 0 {
		if r.me, err = r.bot.Me(ctx); err != nil {
			return nil, err
		}
	}
	wait := min(max(cmp.Or(r.bot.PollTimeout, 30*time.Second), time.Second), 50*time.Second)
	if errors.Is(r.problem, errUnreachable) || errors.Is(r.problem, ErrWebhook) {
		wait = time.Second // to learn soon that it is over; a conflict takes a whole poll to rule out
	}
	params := tg.Params{
		"timeout": strconv.Itoa(int(wait / time.Second)),
		// Always sent: Telegram keeps the set that any earlier program asked for.
		"allowed_updates": `["message","edited_message","callback_query","stopped_message_generation"]`,
	}
	params.AddNonZero64("offset", r.offset)
	r.unacknowledged = false
	var raw []json.RawMessage
	if err := r.bot.callWithin(ctx, wait+max(wait/2, 5*time.Second), "getUpdates", params, &raw); err != nil {
		return nil, err
	}
	for _, data := range raw {
		u, err := parseUpdate(data)
		if err != nil {
			r.bot.warn("telegram: part of an update is unreadable", err)
		}
		if u.ID <= 0 {
			return nil, errors.New("telegram: getUpdates: an update has no id")
		}
		updates = append(updates, u)
	}
	return updates, nil
}

// deliver offers updates to store, and returns its first refusal.
func (r *receiver) deliver(ctx context.Context, updates []update) (refused error) {
	ahead := map[int64]bool{}
	for i, u := range updates {
		if ctx.Err() != nil {
			return refused
		}
		m, ok := u.toMessage(r.me)
		m.Continued = u.continued(updates[i+1:])
		if u.Stopped != nil {
			m, ok = r.bot.stopTap(u, r.me)
		}
		if ok && !r.ahead[u.ID] {
			if refused != nil && !urgent(m) {
				continue
			}
			if err := r.store(m); err != nil {
				refused = cmp.Or(refused, err)
				continue
			}
			if u.Tap != nil {
				r.answering.Go(func() { r.answerTap(ctx, u.Tap.ID) })
			}
		}
		if refused == nil {
			r.offset, r.unacknowledged = u.ID+1, true // even if that is lower than before
		} else {
			ahead[u.ID] = true
		}
	}
	r.ahead = ahead
	return refused
}

func urgent(m hermit.Message) bool {
	name, _, _ := cutCommand(m.Text)
	return m.Button != "" || name != "" && m.ForwardedFrom == "" && m.Files == nil && !m.Edited
}

// answerTap stops the spinner on the button. Nothing depends on it.
func (r *receiver) answerTap(ctx context.Context, id string) {
	err := r.bot.call(ctx, "answerCallbackQuery", tg.Params{"callback_query_id": id}, nil)
	if err != nil && ctx.Err() == nil && !rejected(err) {
		r.bot.warn("telegram: a tap was not answered", err)
	}
}

// failed notes a failed poll, and returns how long to pause.
func (r *receiver) failed(err error) time.Duration {
	r.bot.warn("telegram: a poll failed", err)
	r.failures++
	first := time.Second / 4
	switch {
	case errors.Is(err, ErrConflict):
		first = time.Second
		r.report(ErrConflict, ErrConflict)
	case errors.Is(err, ErrWebhook):
		first = time.Second
		r.report(ErrWebhook, ErrWebhook)
	case r.failures >= 3:
		r.report(errUnreachable, fmt.Errorf("%w: %w", errUnreachable, err))
	}
	return max(backoff(r.failures, first, 30*time.Second), refusal(err).retryAfter)
}

func (r *receiver) report(kind, err error) {
	if errors.Is(r.problem, kind) {
		return
	}
	r.problem = kind
	if r.bot.OnProblem != nil {
		r.bot.OnProblem(err)
	}
}

func backoff(attempt int, first, limit time.Duration) time.Duration {
	return min(first<<min(attempt-1, 10), limit)
}

// Pending implements hermit.Peeker. Do not call it while any program polls the
// bot, nor twice in 3 s: Telegram holds the second look at an empty queue for
// 3 s, as it would a poll.
func (b *Bot) Pending(ctx context.Context) (bool, error) {
	// No offset, which would acknowledge, and no allowed_updates, which would stick.
	var updates []json.RawMessage
	err := b.call(ctx, "getUpdates", tg.Params{"limit": "1", "timeout": "0"}, &updates)
	return len(updates) > 0, err
}
