package telegram

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	tg "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// draftTimeout bounds a draft's request, and its wait for room.
	draftTimeout = 5 * time.Second
	// draftsOff is how long a server that has refused drafts is left in peace.
	draftsOff = 10 * time.Minute
)

var errNoDrafts = fmt.Errorf("telegram: this chat can have no drafts: %w", errors.ErrUnsupported)

// Draft implements hermit.Drafter, for private chats and their topics. A text
// that does not fit shows as its first words and its end. A server from before
// Bot API 10.3 shows no Stop button.
//
// Telegram has no call that removes a draft: an empty one shows "Thinking…".
// So a draft is withdrawn by a silent message, which is deleted at once.
//
// A draft that is on its way when ctx ends is seen through in the background,
// and withdrawn if a message may have overtaken it.
func (b *Bot) Draft(ctx context.Context, r hermit.Reply) error {
	if isGroup(r.Chat.ID) || b.drafts.refused(r.Chat.ID) {
		return errNoDrafts
	}
	d := b.drafts.in(r.Chat)
	overtaken := d.nextMessage()
	select {
	case d.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-d.turn }()
		if p, shows := d.preview.of(r.Text); shows {
			done <- b.showDraft(ctx, d, r, p, overtaken)
		} else {
			done <- b.withdraw(ctx, d)
		}
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// showDraft sends p, unless a message is sent first.
func (b *Bot) showDraft(ctx context.Context, d *draft, r hermit.Reply, p page, overtaken context.Context) error {
	// Only waiting ends early. A request that was cut off could still arrive, at
	// a time that we would not know.
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(overtaken, cancel)()
	var stop string
	if len(r.Buttons) > 0 {
		stop = r.Buttons[0].Data
	}
	kind := classDraft
	if d.isNew(r.To) {
		kind = classFirstDraft
	}
	crossed := false
	try := func(params tg.Params) error {
		return b.paced(waiting, r.Chat.ID, kind, func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			id, ok := d.depart(r.To, stop, overtaken)
			if !ok {
				return context.Canceled
			}
			params["chat_id"] = r.Chat.ID
			params["draft_id"] = strconv.FormatInt(id, 10)
			params.AddNonEmpty("message_thread_id", r.Chat.Topic)
			params.AddBool("can_stop", stop != "")
			err := b.callWithin(context.WithoutCancel(ctx), draftTimeout, "sendMessageDraft", params, nil)
			crossed = d.arrive(initial(p.plain), err)
			return err
		})
	}
	err := try(tg.Params{"text": p.html, "parse_mode": tg.ModeHTML})
	if rejected(err) && !refusal(err).says("peer_invalid") {
		err = try(tg.Params{"text": p.plain})
	}
	switch e := refusal(err); {
	case crossed:
		return b.withdraw(context.WithoutCancel(ctx), d)
	case e.code == http.StatusNotFound:
		b.drafts.refuse(everyChat)
		return errNoDrafts
	case e.says("textdraft_peer_invalid"):
		b.drafts.refuse(r.Chat.ID)
		return errNoDrafts
	case errors.Is(err, context.Canceled) && ctx.Err() == nil:
		return nil // the message has taken its place
	case errors.Is(err, errDropped):
		return fmt.Errorf("telegram: %w", err)
	}
	return err
}

// withdraw takes away the draft that may show, if any. Its message begins as
// the draft does, or Telegram Desktop would keep the draft.
func (b *Bot) withdraw(ctx context.Context, d *draft) error {
	var sent struct {
		ID int64 `json:"message_id"`
	}
	// Once begun it is finished, or the message would stay.
	detached, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*draftLife)
	defer cancel()
	err := errDropped
	for errors.Is(err, errDropped) {
		first, shows := d.showing()
		if !shows {
			d.end()
			return nil
		}
		params := chatParams(d.chat)
		params["text"] = string(first) + "…"
		params["disable_notification"] = "true"
		err = b.paced(ctx, d.chat.ID, classWithdrawal, func() error { return b.call(detached, "sendMessage", params, &sent) })
		if errors.Is(err, errDropped) && sleep(ctx, 100*time.Millisecond) != nil {
			return ctx.Err()
		}
	}
	if err != nil {
		return err
	}
	d.end()
	for attempt := 1; ; attempt++ {
		err = b.Delete(detached, d.chat, strconv.FormatInt(sent.ID, 10))
		if err == nil || refusal(err).causes != nil || sleep(detached, backoff(attempt, time.Second/4, 8*time.Second)) != nil {
			return err
		}
	}
}

// stopTap reads the tap on a draft's Stop button. It reports false for a draft
// that this Bot did not send.
func (b *Bot) stopTap(u update, me Identity) (hermit.Message, bool) {
	s := u.Stopped
	chat := hermit.Chat{ID: strconv.FormatInt(s.Chat.ID, 10)}
	if s.Thread != 0 {
		chat.Topic = strconv.FormatInt(s.Thread, 10)
	}
	id, _ := s.DraftID.Int64()
	data := b.drafts.in(chat).stop(id)
	// The update names no sender, but a private chat has only one.
	return hermit.Message{
		ID:   fmt.Sprintf("%d:stop%d", me.ID, u.ID),
		Chat: chat, From: s.Chat.sender(), Time: time.Now(), Button: data,
	}, data != ""
}
