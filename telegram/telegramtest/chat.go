package telegramtest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Chat is a direct chat, a group or one topic, as one person sees it.
type Chat struct {
	room      *room
	user      User
	topic     int
	anonymous bool
	read      int // messages that Next has returned
}

// Direct opens a person's chat with the bot. Until then the bot cannot write to
// them. The chat's id is the person's.
func (b *Bot) Direct(u User) *Chat {
	defer b.s.change()()
	if b.directs[u.ID] == nil {
		b.directs[u.ID] = &room{s: b.s, id: u.ID, kind: "private", bots: []*Bot{b}}
		if b.topicsEnabled {
			b.directs[u.ID].topics = map[int]string{}
		}
	}
	return &Chat{room: b.directs[u.ID], user: u}
}

// In returns a topic of the same forum, as the same person sees it.
func (c *Chat) In(topic int) *Chat {
	return &Chat{room: c.room, user: c.user, anonymous: c.anonymous, topic: topic}
}

// NewTopic makes a topic as the person, and returns its id. The chat must have
// topics: see [Bot.EnableTopics].
func (c *Chat) NewTopic(name string) int {
	defer c.room.s.change()()
	return c.room.current().newTopic(c.user, name)
}

// DeleteTopic is [Group.DeleteTopic], for a direct chat too.
func (c *Chat) DeleteTopic(id int) { (&Group{c.room}).DeleteTopic(id) }

// Topics is [Group.Topics], for a direct chat too.
func (c *Chat) Topics() map[int]string { return (&Group{c.room}).Topics() }

// WaitTopic is [Group.WaitTopic], for a direct chat too.
func (c *Chat) WaitTopic(ctx context.Context, name string) (int, error) {
	return (&Group{c.room}).WaitTopic(ctx, name)
}

// ID returns the chat's present id, as a hermit.Chat holds it.
func (c *Chat) ID() string { return (&Group{c.room}).ID() }

// Block makes what bots send to the chat fail with 403, or succeed again.
func (c *Chat) Block(blocked bool) {
	defer c.room.s.change()()
	c.room.current().blocked = blocked
}

// Say sends a text.
func (c *Chat) Say(text string) Message { return c.Send(Post{Text: text}) }

// Send sends any message.
func (c *Chat) Send(p Post) Message {
	defer c.room.s.change()()
	return c.send(p, "")
}

// SendTogether sends messages that reach a bot in one poll, as a comment and
// the forwards that go with it often do. With Telegram they may also come apart.
func (c *Chat) SendTogether(posts ...Post) []Message {
	defer c.room.s.change()()
	var sent []Message
	for _, p := range posts {
		sent = append(sent, c.send(p, ""))
	}
	return sent
}

// Album sends files as one, with the caption on the first.
func (c *Chat) Album(caption string, files ...File) []Message {
	defer c.room.s.change()()
	album := strconv.FormatInt(c.room.s.next(), 10)
	var sent []Message
	for _, f := range files {
		sent = append(sent, c.send(Post{Text: caption, File: &f}, album))
		caption = ""
	}
	return sent
}

// Paste sends a text of any length as a client does: in messages of at most
// 4096 characters, cut at a line's end where there is one in the second half.
func (c *Chat) Paste(text string) []Message {
	defer c.room.s.change()()
	var sent []Message
	for rest := []rune(text); len(rest) > 0; {
		n := min(len(rest), 4096)
		for i := n; n < len(rest) && i > 2048; i-- {
			if rest[i-1] == '\n' {
				n = i
				break
			}
		}
		sent = append(sent, c.send(Post{Text: strings.TrimSpace(string(rest[:n]))}, ""))
		rest = rest[n:]
	}
	return sent
}

func (c *Chat) send(p Post, album string) Message {
	m := &Message{From: c.user, Topic: c.topic, Text: p.Text, ReplyTo: p.ReplyTo, post: p, album: album, anonymous: c.anonymous}
	if p.File != nil {
		f := *p.File
		f.Kind = cmp.Or(f.Kind, hermit.Document)
		m.File = &f
	}
	r := c.room.current()
	r.add(m)
	r.tell("message", m)
	return *m
}

// Edit changes the text of a message that the person sent.
func (c *Chat) Edit(m Message, text string) {
	defer c.room.s.change()()
	r := c.room.current()
	stored := r.messages[m.ID-1]
	stored.Text = text
	stored.Edits++
	r.tellEdited(stored)
}

// React puts a first reaction on a person's message. Bots are told of that as
// of an edit, in which nothing has changed.
func (c *Chat) React(m Message) {
	defer c.room.s.change()()
	r := c.room.current()
	if stored := r.messages[m.ID-1]; !stored.reacted && !r.fromBot(stored) {
		stored.reacted = true
		r.tellEdited(stored)
	}
}

// Tap taps the first button of m whose label contains label. The button need
// not be there any more: a client can lag behind.
func (c *Chat) Tap(m Message, label string) error {
	i := slices.IndexFunc(m.Buttons, func(b Button) bool { return strings.Contains(b.Label, label) })
	if i < 0 {
		return fmt.Errorf("no button %q among %q", label, m.Buttons)
	}
	s := c.room.s
	defer s.change()()
	b, r, id := s.bots[m.From.ID], c.room.current(), strconv.FormatInt(s.next(), 10)
	b.taps[id] = time.Now()
	tapped := r.wire(&m)
	if r.find(m.ID) == nil { // of a deleted message no more is told, not even its topic
		tapped = object{"message_id": m.ID, "chat": tapped["chat"], "date": 0}
	}
	b.push("callback_query", object{
		"id": id, "from": c.user.wire(), "message": tapped, "chat_instance": fmt.Sprint(r.id), "data": m.Buttons[i].Data,
	})
	return nil
}

// Messages returns what bots have sent here, as it stands now: edited, and
// without what they have deleted.
func (c *Chat) Messages() []Message {
	c.room.s.mu.Lock()
	defer c.room.s.mu.Unlock()
	var visible []Message
	r := c.room.current()
	for _, m := range r.messages {
		if r.fromBot(m) && m.Topic == c.topic && !m.deleted {
			visible = append(visible, *m)
		}
	}
	return visible
}

// History returns all that bots have ever shown here, in order: each message
// as it was sent, and again after each edit.
func (c *Chat) History() []Message {
	c.room.s.mu.Lock()
	defer c.room.s.mu.Unlock()
	return c.history()
}

func (c *Chat) history() []Message { return c.room.current().shown(c.topic) }

// Wait returns the first entry of History that matches, and waits for one if
// need be. Its error lists what the bots did send.
func (c *Chat) Wait(ctx context.Context, match func(Message) bool) (found Message, err error) {
	err = c.room.s.await(ctx, func() bool {
		history := c.History()
		i := slices.IndexFunc(history, match)
		if i >= 0 {
			found = history[i]
		}
		return i >= 0
	})
	return found, c.explain(err)
}

// WaitText is Wait for a message that contains text.
func (c *Chat) WaitText(ctx context.Context, text string) (Message, error) {
	m, err := c.Wait(ctx, func(m Message) bool { return strings.Contains(m.Text, text) })
	if err != nil {
		err = fmt.Errorf("waiting for %q: %w", text, err)
	}
	return m, err
}

// Next returns the first message from a bot that Next has not yet returned on
// this Chat, as it was sent, and waits for one if need be.
func (c *Chat) Next(ctx context.Context) (next Message, err error) {
	err = c.room.s.await(ctx, func() bool {
		c.room.s.mu.Lock()
		defer c.room.s.mu.Unlock()
		sent := slices.DeleteFunc(c.history(), func(m Message) bool { return m.Edits > 0 })
		if c.read == len(sent) {
			return false
		}
		next = sent[c.read]
		c.read++
		return true
	})
	return next, c.explain(err)
}

// WaitUntil waits until done, which it calls after each change on the server,
// accepts Messages. It can wait for a count, or for a message to go.
func (c *Chat) WaitUntil(ctx context.Context, done func([]Message) bool) error {
	return c.explain(c.room.s.await(ctx, func() bool { return done(c.Messages()) }))
}

func (c *Chat) explain(err error) error {
	if err == nil {
		return nil
	}
	var shown strings.Builder
	history := c.History()
	for _, m := range history[max(0, len(history)-30):] {
		fmt.Fprintf(&shown, "\n  %d: %.300q", m.ID, m.Text)
		if m.File != nil {
			fmt.Fprintf(&shown, " (%s %s)", m.File.Kind, m.File.Name)
		}
	}
	return fmt.Errorf("%w; the chat has shown:%s", err, cmp.Or(shown.String(), " nothing"))
}
