package hermittest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Channel is a hermit.Channel in memory, and a Typer, Fetcher, Editor,
// Drafter, Forum, Menu and Peeker. To hide those abilities, wrap it in a
// struct{ hermit.Channel }. It works in a synctest bubble. The zero value is
// ready.
type Channel struct {
	// OnSend, if set, may delay or fail a Send. Nothing is delivered then.
	OnSend func(context.Context, hermit.Reply) error
	// OnDraft, if set, may delay or fail a Draft. Nothing is shown then.
	OnDraft func(context.Context, hermit.Reply) error
	// NoDrafts makes Draft fail with errors.ErrUnsupported.
	NoDrafts bool

	mu sync.Mutex
	// changed is closed when a message, a reply or a draft is added.
	changed  chan struct{}
	pending  []hermit.Message
	sent     []Delivery
	drafts   []Draft
	files    map[string][]byte
	typing   map[hermit.Chat]int
	commands []hermit.MenuItem
	lastID   int
	// failIn counts down the pieces until one fails. Zero means never.
	failIn int
}

// A Delivery is a reply that a Channel has taken, as it was sent.
type Delivery struct {
	hermit.Reply
	// Contents holds what was in each of Files.
	Contents [][]byte
	// Piece names its last piece. Each file is one piece and the text another.
	Piece   string
	Edits   []hermit.Reply
	Deleted bool
}

// Deliver queues a message for Receive and returns its ID. An empty ID is made
// up, and an empty Chat is the sender's direct one.
func (c *Channel) Deliver(m hermit.Message) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.ID == "" {
		m.ID = c.newID()
	}
	if m.Chat == (hermit.Chat{}) {
		m.Chat.ID = m.From.ID
	}
	if m.Time.IsZero() {
		m.Time = time.Now()
	}
	c.pending = append(c.pending, m)
	c.signal()
	return m.ID
}

// Say delivers a text from a person, in their direct chat, and returns its ID.
func (c *Channel) Say(user, text string) string {
	return c.Deliver(hermit.Message{From: hermit.Sender{ID: user}, Text: text})
}

// Attach returns an attachment for which Fetch gives data.
func (c *Channel) Attach(kind hermit.FileKind, name string, data []byte) hermit.Attachment {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.files == nil {
		c.files = map[string][]byte{}
	}
	a := hermit.Attachment{Kind: kind, Ref: c.newID(), Name: name, Size: int64(len(data))}
	c.files[a.Ref] = data
	return a
}

// FailAfter lets that many more pieces through, and makes the next fail once
// with a fault that can pass.
func (c *Channel) FailAfter(pieces int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failIn = pieces + 1
}

// Deliveries lists all that was sent, oldest first, empty replies included.
func (c *Channel) Deliveries() []Delivery {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.sent)
}

// Wait returns the first delivery that match accepts, waiting for it if need be.
func (c *Channel) Wait(ctx context.Context, match func(Delivery) bool) (Delivery, error) {
	for {
		c.mu.Lock()
		sent, changed := slices.Clone(c.sent), c.watch()
		c.mu.Unlock()
		if i := slices.IndexFunc(sent, match); i >= 0 {
			return sent[i], nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return Delivery{}, fmt.Errorf("no such reply among the %d sent: %w", len(sent), context.Cause(ctx))
		}
	}
}

// Answer waits for the Answer or Failure to the message with that ID.
func (c *Channel) Answer(ctx context.Context, id string) (Delivery, error) {
	return c.Wait(ctx, func(d Delivery) bool {
		return d.To == id && (d.Kind == hermit.Answer || d.Kind == hermit.Failure)
	})
}

// IsTyping reports whether typing shows in a chat.
func (c *Channel) IsTyping(chat hermit.Chat) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.typing[chat] > 0
}

// Commands returns what SetCommands was last given.
func (c *Channel) Commands() []hermit.MenuItem {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.commands
}

func (c *Channel) newID() string {
	c.lastID++
	return strconv.Itoa(c.lastID)
}

func (c *Channel) watch() <-chan struct{} {
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

func (c *Channel) signal() {
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}

// Receive implements hermit.Channel. A message that store refuses comes again
// after a second.
func (c *Channel) Receive(ctx context.Context, store func(hermit.Message) error) error {
	for ctx.Err() == nil {
		c.mu.Lock()
		pending, changed := c.pending, c.watch()
		c.mu.Unlock()
		var again <-chan time.Time
		if len(pending) > 0 {
			if store(pending[0]) == nil {
				c.mu.Lock()
				if len(c.pending) > 0 && c.pending[0].ID == pending[0].ID { // or another Receive took it too
					c.pending = c.pending[1:]
				}
				c.mu.Unlock()
				continue
			}
			again, changed = time.After(time.Second), nil
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Send implements hermit.Channel.
func (c *Channel) Send(ctx context.Context, r hermit.Reply) (sent hermit.Sent, err error) {
	if err := ctx.Err(); err != nil {
		return sent, err
	}
	if r.Chat.ID == "" {
		return sent, fmt.Errorf("the reply names no chat: %w", hermit.ErrUndeliverable)
	}
	if c.OnSend != nil {
		if err := c.OnSend(ctx, r); err != nil {
			return sent, err
		}
	}
	if r.Skip > len(r.Files) {
		r.Text, r.Buttons = "", nil
	}
	r.Files = r.Files[min(max(r.Skip, 0), len(r.Files)):]
	d := Delivery{Reply: r}
	for _, path := range r.Files {
		data, err := os.ReadFile(path)
		if err != nil {
			return sent, fmt.Errorf("%w: %w", err, hermit.ErrUndeliverable)
		}
		d.Contents = append(d.Contents, data)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for n := range len(r.Files) + min(len(r.Text), 1) {
		if c.failIn > 0 {
			if c.failIn--; c.failIn == 0 {
				err = errors.New("the connection broke")
				d.Files, d.Contents, d.Text, d.Buttons = d.Files[:n], d.Contents[:n], "", nil
				break
			}
		}
		d.Piece = c.newID()
		sent.Pieces = append(sent.Pieces, d.Piece)
	}
	if err == nil || len(sent.Pieces) > 0 {
		c.sent = append(c.sent, d)
		c.signal()
	}
	return sent, err
}

// Typing implements hermit.Typer.
func (c *Channel) Typing(ctx context.Context, chat hermit.Chat) {
	count := func(n int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.typing == nil {
			c.typing = map[hermit.Chat]int{}
		}
		c.typing[chat] += n
	}
	count(1)
	<-ctx.Done()
	count(-1)
}

// Fetch implements hermit.Fetcher, with Telegram's limit of 20 MiB.
func (c *Channel) Fetch(_ context.Context, a hermit.Attachment, w io.Writer) error {
	c.mu.Lock()
	data, ok := c.files[a.Ref]
	c.mu.Unlock()
	switch {
	case a.Size > 20<<20:
		return fmt.Errorf("the file is over 20 MiB: %w", hermit.ErrTooLarge)
	case !ok:
		return fmt.Errorf("there is no file %q: %w", a.Ref, hermit.ErrUndeliverable)
	}
	_, err := w.Write(data)
	return err
}

// Edit implements hermit.Editor.
func (c *Channel) Edit(_ context.Context, piece string, r hermit.Reply) error {
	return c.change(r.Chat, piece, func(d *Delivery) { d.Edits = append(slices.Clip(d.Edits), r) })
}

// Delete implements hermit.Editor.
func (c *Channel) Delete(_ context.Context, chat hermit.Chat, piece string) error {
	return c.change(chat, piece, func(d *Delivery) { d.Deleted = true })
}

func (c *Channel) change(chat hermit.Chat, piece string, f func(*Delivery)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.sent, func(d Delivery) bool { return d.Piece == piece && d.Chat.ID == chat.ID && !d.Deleted })
	if i < 0 {
		return fmt.Errorf("there is no piece %q in chat %q: %w", piece, chat.ID, hermit.ErrUndeliverable)
	}
	f(&c.sent[i])
	c.signal()
	return nil
}

// CreateTopic implements hermit.Forum. The topic is the name, a dash and a number.
func (c *Channel) CreateTopic(_ context.Context, _ hermit.Chat, name string) (string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return name + "-" + c.newID(), nil
}

// SetCommands implements hermit.Menu.
func (c *Channel) SetCommands(_ context.Context, commands []hermit.MenuItem) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.commands = slices.Clone(commands)
	return nil
}

// Pending implements hermit.Peeker.
func (c *Channel) Pending(context.Context) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending) > 0, nil
}
