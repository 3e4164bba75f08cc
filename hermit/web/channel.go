package web

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// The names of the two channels. A chat's ID on either names the agent.
const (
	pageChannel   = "web"
	scriptChannel = "api"
)

// A channel takes the messages of requests into the fleet. What is said to the
// page is shown from the journal, so only a script's replies have to be kept.
type channel struct {
	name    string
	uploads *uploads
	// keep, if set, stores a reply. awaited says that a request listens for it.
	keep func(r hermit.Reply, awaited bool) error

	// open is closed once store is set.
	open  chan struct{}
	store func(hermit.Message) error

	mu        sync.Mutex
	listeners map[*replyListener]bool
}

type replyListener struct {
	message string
	hear    func(hermit.Reply)
}

func newChannel(name string, uploads *uploads) *channel {
	return &channel{name: name, uploads: uploads, open: make(chan struct{}), listeners: map[*replyListener]bool{}}
}

// Receive never fails, so the fleet calls it once.
func (c *channel) Receive(ctx context.Context, store func(hermit.Message) error) error {
	c.store = store
	close(c.open)
	<-ctx.Done()
	return ctx.Err()
}

// deliver returns nil once m is on disk.
func (c *channel) deliver(ctx context.Context, m hermit.Message) error {
	select {
	case <-c.open:
	case <-ctx.Done():
		return refuse(http.StatusServiceUnavailable, "the fleet is not running")
	}
	if err := c.store(m); err != nil {
		return refuse(http.StatusServiceUnavailable, "the message was not taken: %w", err)
	}
	return nil
}

func (c *channel) Send(_ context.Context, r hermit.Reply) (hermit.Sent, error) {
	if r.Kind == hermit.Progress {
		return hermit.Sent{}, nil
	}
	if c.keep != nil {
		if err := c.keep(r, len(c.listening(r.To)) > 0); err != nil {
			return hermit.Sent{}, err
		}
	}
	for _, l := range c.listening(r.To) {
		l.hear(r)
	}
	return hermit.Sent{Pieces: []string{cmp.Or(r.To, c.name)}}, nil
}

func (c *channel) Fetch(_ context.Context, a hermit.Attachment, w io.Writer) error {
	return c.uploads.fetch(a.Ref, w)
}

// listen gives hear, which must not block, each reply to a message until stop is called.
func (c *channel) listen(message string, hear func(hermit.Reply)) (stop func()) {
	l := &replyListener{message, hear}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.listeners[l] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.listeners, l)
	}
}

func (c *channel) listening(message string) (found []*replyListener) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for l := range c.listeners {
		if l.message == message {
			found = append(found, l)
		}
	}
	return found
}

// withButtons tells a bridge that the page has buttons, so that a typed number
// never grants a permission. The page draws what has changed from the board.
type withButtons struct{ *channel }

func (withButtons) Edit(context.Context, string, hermit.Reply) error  { return nil }
func (withButtons) Delete(context.Context, hermit.Chat, string) error { return nil }

// A sender is a key on a channel.
type sender struct {
	key     Key
	channel *channel
	fleet   *fleet.Fleet
}

// from has an ID with a colon, which no agent's name and so no chat's ID has. The
// chat therefore never passes for a direct one, in which /web gives a link.
func (s sender) from() hermit.Sender {
	if s.key.Kind == Login {
		return hermit.Sender{ID: "web:owner"}
	}
	return hermit.Sender{ID: "token:" + s.key.Name, Name: s.key.Name}
}

// address makes m the sender's. The same idempotency key gives it the same ID,
// by which the bridge knows a repeat. No other sender can work that out.
func (s sender) address(m hermit.Message, agent, idempotencyKey string) hermit.Message {
	m.ID = hashOf(s.key.hash + "\x00" + agent + "\x00" + cmp.Or(idempotencyKey, rand.Text()))[:idLength]
	m.Chat = hermit.Chat{Channel: s.channel.name, ID: agent}
	m.From = s.from()
	m.Time = time.Now()
	m.Unattended = s.channel.name == scriptChannel
	return m
}

// command gives an agent's bridge a chat command, and returns its answer.
func (s sender) command(ctx context.Context, agent string, m hermit.Message) (string, error) {
	m = s.address(m, agent, "")
	last := make(chan hermit.Reply, 1)
	defer s.channel.listen(m.ID, func(r hermit.Reply) {
		if isLastWord(r.Kind) && len(last) == 0 {
			last <- r
		}
	})()
	if err := s.channel.deliver(ctx, m); err != nil {
		return "", err
	}
	select {
	case r := <-last:
		if r.Kind == hermit.Failure {
			return "", refuse(http.StatusConflict, "%s", r.Text)
		}
		for _, name := range baseNames(r.Files) {
			r.Text += "\n\n" + literal(name+" can be downloaded from the conversation of "+agent+".")
		}
		return r.Text, nil
	case <-ctx.Done():
		return "", refuse(http.StatusServiceUnavailable, "the command was taken, but has not answered yet")
	}
}

func (s sender) agentOrMaster(agent string) string {
	if _, err := s.fleet.Bridge(agent); err != nil {
		return s.fleet.Master()
	}
	return agent
}

func isLastWord(kind hermit.ReplyKind) bool { return kind == hermit.Answer || kind == hermit.Failure }
