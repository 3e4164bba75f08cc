package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	maxUnsent  = 1000
	maxBackoff = time.Minute
	// localChannel is the Chat.Channel of terminals, which hang up.
	localChannel = "local"
)

// Post durably stores a reply for delivery, now or at the next Run. The zero
// Chat is the home chat, and an empty Kind is a Notice. Files are copied, so
// the caller may delete them. It fails if 1,000 replies are already waiting.
func (b *Bridge) Post(reply hermit.Reply) (err error) {
	if err := b.checkAgent(); err != nil {
		return err
	}
	rec := &record{State: answered, Kind: posted, key: keyOf(hermit.Message{})}
	defer func() {
		if err != nil {
			_ = os.RemoveAll(b.agent().Private(filesDir, rec.key))
		}
	}()
	reply.Kind = cmp.Or(reply.Kind, hermit.Notice)
	if reply.Files, err = b.keepFiles(rec.key, reply.Files); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := b.open(); err != nil {
		return err
	}
	defer b.advance()
	if n := len(b.unsent()); n >= maxUnsent {
		return fmt.Errorf("%d replies of %s are waiting to be sent: check that it has a chat, and that the bot works", n, b.Agent.Name)
	}
	rec.seq = b.nextSeq()
	rec.Order, rec.Replies = rec.seq, []hermit.Reply{reply}
	if err := b.save(rec); err != nil {
		return err
	}
	b.records = append(b.records, rec)
	return nil
}

// Tell is Post for words that must not wait for the disk. If they cannot be
// stored they go out from memory, and are lost if the program ends first.
func (b *Bridge) Tell(reply hermit.Reply) {
	if err := b.Post(reply); err != nil {
		b.warn("store a reply", err)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.remark(reply)
		b.advance()
	}
}

// remark puts in the outbox a reply that is not worth a file. It needs mu.
func (b *Bridge) remark(reply hermit.Reply) *record {
	reply.Kind = cmp.Or(reply.Kind, hermit.Notice)
	rec := &record{State: answered, Kind: posted, Replies: []hermit.Reply{reply}, seq: b.nextSeq(), fleeting: true}
	rec.Order = rec.seq
	if len(b.records) < maxQueued+2*maxUnsent {
		b.records = append(b.records, rec)
	}
	return rec
}

// keepFiles copies files, under their own names, to the folder of a record.
func (b *Bridge) keepFiles(key string, files []string) ([]string, error) {
	var kept []string
	for i, from := range files {
		to := b.agent().Private(filesDir, key, strconv.Itoa(i), filepath.Base(from))
		if err := keepFile(to, from); err != nil {
			return nil, err
		}
		kept = append(kept, to)
	}
	return kept, nil
}

func keepFile(to, from string) error {
	src, info, err := internal.OpenRegular(os.OpenFile, from, os.O_RDONLY)
	if err != nil {
		return err
	}
	if info.Size() > hermit.MaxFile {
		src.Close()
		return fmt.Errorf("%s is %w to send: the limit is %d MiB", filepath.Base(from), hermit.ErrTooLarge, hermit.MaxFile>>20)
	}
	return internal.Save(to, 0o600, src)
}

func (b *Bridge) home() (hermit.Chat, bool) {
	switch {
	case b.Home != nil:
		return b.Home()
	case len(b.Allow) > 0:
		return hermit.Chat{ID: b.Allow[0]}, true
	}
	return hermit.Chat{}, false
}

func (b *Bridge) channel(chat hermit.Chat) hermit.Channel {
	if b.Route != nil {
		return b.Route(chat)
	}
	return b.Channel
}

// unsent lists the outbox in order. It needs mu.
func (b *Bridge) unsent() []*record {
	var out []*record
	for _, rec := range b.records {
		if len(rec.Replies) > 0 {
			out = append(out, rec)
		}
	}
	slices.SortFunc(out, func(x, y *record) int { return cmp.Compare(x.Order, y.Order) })
	return out
}

// dispatch starts a send in each chat that has replies and none under way. It
// needs mu.
func (b *Bridge) dispatch(r *run) {
	if r.sendCtx.Err() != nil || !slices.ContainsFunc(b.records, func(rec *record) bool { return len(rec.Replies) > 0 && !rec.sending }) {
		return
	}
	r.mail.Go(func() {
		home, known := b.home()
		known = known && b.channel(home) != nil
		b.mu.Lock()
		defer b.mu.Unlock()
		first := map[hermit.Chat]*record{}
		for _, rec := range b.unsent() {
			reply := rec.Replies[0]
			if reply.Chat == (hermit.Chat{}) {
				if reply.Chat = home; !known {
					continue
				}
			}
			first[reply.Chat] = cmp.Or(first[reply.Chat], rec)
			if first[reply.Chat] != rec || rec.sending || r.sending[reply.Chat] {
				continue
			}
			if r.sending == nil {
				r.sending = map[hermit.Chat]bool{}
			}
			rec.sending, r.sending[reply.Chat] = true, true
			r.mail.Go(func() { b.deliver(r, rec, reply, known && reply.Chat == home) })
		}
	})
}

// deliver tries once to send rec's first reply. After a failure it keeps the
// chat for a while, so that nothing overtakes.
func (b *Bridge) deliver(r *run, rec *record, reply hermit.Reply, atHome bool) {
	var sent hermit.Sent
	var moved hermit.Chat
	var err error
	ch := b.channel(reply.Chat)
	if ch != nil {
		sent, err = ch.Send(r.sendCtx, reply)
	}
	if move := new(hermit.MovedError); errors.Is(err, hermit.ErrTopicGone) || errors.As(err, &move) {
		moved, err = b.relocate(r.sendCtx, reply.Chat, err)
	}
	refused := errors.Is(err, hermit.ErrUndeliverable) || errors.Is(err, hermit.ErrTooLarge)

	b.mu.Lock()
	defer b.mu.Unlock()
	rec.Replies[0].Skip += len(sent.Pieces)
	failures := 0
	switch {
	case ch == nil || refused && reply.Chat.Channel == localChannel && !atHome:
		if rec.question != nil {
			rec.question.settle(outcome{err: errAskerGone})
		}
		if rec.fleeting || reply.Text == "" && len(reply.Files) == 0 {
			b.sent(rec)
		} else {
			rec.Replies[0].Chat, rec.Replies[0].Skip = hermit.Chat{}, 0
		}
	case refused:
		b.refused(rec, err)
	case err != nil:
		b.warn("send", err)
		rec.failures++
		if failures = rec.failures; len(sent.Pieces) > 0 {
			_ = b.save(rec) // retried
		}
	case moved != hermit.Chat{}:
		b.readdress(reply.Chat, moved)
		failures = rec.failures // the first move costs no wait
		rec.failures++
	default:
		if rec.question != nil && len(sent.Pieces) > 0 {
			b.shown(r, rec.question, ch, reply.Chat, sent.Pieces[len(sent.Pieces)-1])
		}
		b.sent(rec)
	}

	if failures > 0 {
		if r.woken == nil {
			r.woken = make(chan struct{})
		}
		woken := r.woken
		b.mu.Unlock()
		lasts := internal.Sleep(r.ctx, min(time.Second<<min(failures-1, 6), maxBackoff), woken)
		b.mu.Lock()
		if !lasts {
			rec.sending = false
			return // the chat stays taken, and the next Run goes on
		}
	}
	rec.sending = false
	delete(r.sending, reply.Chat)
	b.dispatch(r)
}

func (b *Bridge) relocate(ctx context.Context, chat hermit.Chat, cause error) (hermit.Chat, error) {
	if b.Relocate != nil {
		to, err := b.Relocate(ctx, chat, cause)
		if err == nil && to == (hermit.Chat{}) {
			err = fmt.Errorf("%w: %w", cause, hermit.ErrUndeliverable)
		}
		return to, err
	}
	if move := new(hermit.MovedError); errors.As(cause, &move) {
		chat.ID = move.To
	} else {
		chat.Topic = ""
	}
	return chat, nil
}

// readdress points all waiting replies for one chat to another. Like all that
// follows, it needs mu.
func (b *Bridge) readdress(from, to hermit.Chat) {
	for _, rec := range b.records {
		for i := range rec.Replies {
			if rec.Replies[i].Chat == from {
				rec.Replies[i].Chat = to
			}
		}
	}
}

// sent takes rec's first reply out of the outbox.
func (b *Bridge) sent(rec *record) {
	done := rec.Replies[0]
	rec.Replies, rec.Refused, rec.failures = rec.Replies[1:], false, 0
	if len(rec.Replies) == 0 || done.Text != "" || len(done.Files) > 0 {
		_ = b.save(rec) // retried
	}
}

// refused sets aside rec's first reply, and puts in its place what can still
// be said.
func (b *Bridge) refused(rec *record, cause error) {
	b.warn("send", cause)
	reply := &rec.Replies[0]
	if rec.question != nil {
		rec.question.settle(outcome{err: fmt.Errorf("the question could not be sent: %w", cause)})
	}
	if rec.fleeting || rec.Refused || reply.Text == "" && len(reply.Files) == 0 {
		b.sent(rec)
		return
	}
	where := b.setAside(rec, cause.Error(), reply.Files)
	if len(reply.Files) > 0 && reply.Skip < len(reply.Files) {
		reply.Text = join(reply.Text, fmt.Sprintf("A file could not be sent (%v). It is set aside%s.", cause, where))
	} else {
		reply.Text = fmt.Sprintf("A reply could not be sent (%v). It is set aside%s.", cause, where)
		if reply.Kind == hermit.Answer {
			reply.Kind = hermit.Failure
		}
	}
	reply.Files, reply.Buttons, reply.Skip, rec.Refused = nil, nil, 0, true
	_ = b.save(rec) // retried
}
