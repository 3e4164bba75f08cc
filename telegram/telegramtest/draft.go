package telegramtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

// draftLife is how long a client shows a draft that is not renewed.
const draftLife = 30 * time.Second

// DraftSupport stands for the age of a server.
type DraftSupport int

// What servers of different ages make of sendMessageDraft.
const (
	DraftsWithStop    DraftSupport = iota // Bot API 10.3 and later; the default
	DraftsWithoutStop                     // can_stop is ignored
	NoDrafts                              // there is no such method
)

// SetDraftSupport makes the server act as one of that age.
func (s *Server) SetDraftSupport(support DraftSupport) {
	defer s.change()()
	s.draftSupport = support
}

// A Draft is one version of a text that a bot is writing.
type Draft struct {
	ID    int64
	Topic int
	// Time is when it arrived.
	Time time.Time
	// Text is as people see it, and Raw as the bot sent it. With no Text, a
	// client shows "Thinking…".
	Text, Raw string
	Entities  []Entity
	CanStop   bool
	// After is the length that the chat's History had when it arrived.
	After int
}

func (b *Bot) sendDraft(r request) (any, *refusal) {
	if b.s.draftSupport == NoDrafts {
		return nil, unknownMethod()
	}
	room, no := b.room(r)
	if no != nil {
		return nil, no
	}
	d := Draft{ID: r.int("draft_id"), Topic: room.topicOf(r), Time: time.Now(), Raw: r.Get("text")}
	d.Text, d.Entities, no = parseText(d.Raw, r.Get("parse_mode"), 4096)
	switch {
	case no != nil:
		return nil, no
	case room.kind != "private":
		return nil, badRequest("TEXTDRAFT_PEER_INVALID")
	case d.ID == 0:
		return nil, badRequest("RANDOM_ID_INVALID")
	}
	if no := b.countAction(room); no != nil {
		return nil, no
	}
	d.CanStop = r.bool("can_stop") && b.s.draftSupport == DraftsWithStop
	d.After = len(room.shown(d.Topic))
	if !slices.Contains(room.stopped, d.ID) { // clients ignore what follows a Stop
		room.drafts = append(room.drafts, d)
	}
	return true, nil
}

// Drafts returns every version of every draft that has shown here, in order.
func (c *Chat) Drafts() []Draft {
	c.room.s.mu.Lock()
	defer c.room.s.mu.Unlock()
	return c.drafts()
}

func (c *Chat) drafts() []Draft {
	return slices.DeleteFunc(slices.Clone(c.room.drafts), func(d Draft) bool { return d.Topic != c.topic })
}

// Draft returns the draft that shows now. None does once it is 30 seconds old,
// has been stopped, or a new message from the bot has followed it.
func (c *Chat) Draft() (draft Draft, shows bool) {
	c.room.s.mu.Lock()
	defer c.room.s.mu.Unlock()
	return c.liveDraft(anyMessage)
}

// DesktopDraft is like Draft, for Telegram Desktop. There a message takes a
// draft away only if both begin with the same character.
func (c *Chat) DesktopDraft() (draft Draft, shows bool) {
	c.room.s.mu.Lock()
	defer c.room.s.mu.Unlock()
	return c.liveDraft(sameStart)
}

func anyMessage(Draft, Message) bool { return true }

func sameStart(d Draft, m Message) bool {
	a, _ := utf8.DecodeRuneInString(d.Text)
	b, _ := utf8.DecodeRuneInString(m.Text)
	return a == b && d.Text != "" && m.Text != ""
}

func (c *Chat) liveDraft(replaces func(Draft, Message) bool) (Draft, bool) {
	drafts := c.drafts()
	if len(drafts) == 0 {
		return Draft{}, false
	}
	d := drafts[len(drafts)-1]
	replaced := slices.ContainsFunc(c.history()[d.After:], func(m Message) bool { return m.Edits == 0 && replaces(d, m) })
	if replaced || time.Since(d.Time) >= draftLife || slices.Contains(c.room.stopped, d.ID) {
		return Draft{}, false
	}
	return d, true
}

// WaitDraft returns the first of Drafts that matches, and waits for one if need
// be.
func (c *Chat) WaitDraft(ctx context.Context, match func(Draft) bool) (found Draft, err error) {
	var drafts []Draft
	err = c.room.s.await(ctx, func() bool {
		drafts = c.Drafts()
		i := slices.IndexFunc(drafts, match)
		if i >= 0 {
			found = drafts[i]
		}
		return i >= 0
	})
	if err != nil {
		err = fmt.Errorf("no such draft among %d: %w", len(drafts), err)
	}
	return found, c.explain(err)
}

// StopDraft taps the Stop button of the draft that shows, which takes it away.
func (c *Chat) StopDraft() error {
	defer c.room.s.change()()
	d, _ := c.liveDraft(anyMessage)
	if !d.CanStop {
		return errors.New("no draft with a Stop button shows")
	}
	c.room.stopped = append(c.room.stopped, d.ID)
	chat := object{"id": c.room.id, "type": c.room.kind, "first_name": c.user.wire()["first_name"]}
	// The server writes this id as a string, though its specification says integer.
	body := object{"chat": chat, "draft_id": strconv.FormatInt(d.ID, 10)}
	if d.Topic != 0 {
		body["message_thread_id"] = d.Topic
	}
	c.room.bots[0].push("stopped_message_generation", body)
	return nil
}
