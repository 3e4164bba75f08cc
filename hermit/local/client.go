package local

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// ErrNoFleet means that nothing listens on the root's socket.
var ErrNoFleet = errors.New("no fleet is running")

var errStopped = errors.New("the fleet has stopped")

func checkSize(bytes int) error {
	if bytes > hermit.MaxText {
		return fmt.Errorf("the message is %w: the limit is %d MiB, so put the text in a file and name that", hermit.ErrTooLarge, hermit.MaxText>>20)
	}
	return nil
}

// A Client reaches the fleet that runs in a root. Each of its methods fails
// with ErrNoFleet if there is none, and with ErrNotResponding if it is frozen.
type Client struct {
	Root hermit.Root
	// Patience is how long the fleet may give no sign of life. It does not limit
	// a turn or an operation. The default is 15 s.
	Patience time.Duration
}

// Call runs one of the server's operations, and returns its text. Cancelling
// ctx hangs up.
func (c Client) Call(ctx context.Context, op, agent string, args ...string) (string, error) {
	first, size := frame{Op: op, Agent: agent}, 0
	for _, arg := range args {
		first.Args, size = append(first.Args, []byte(arg)), size+len(arg)
	}
	if err := checkSize(size); err != nil {
		return "", err
	}
	conv, text, err := c.open(ctx, first)
	if err != nil {
		return "", err
	}
	return text, conv.Close()
}

// Send gives an agent a message and waits for the last word on it, an Answer
// or a Failure. Any other reply that comes meanwhile goes to other, if not nil.
func (c Client) Send(ctx context.Context, agent, text string, other func(hermit.Reply)) (hermit.Reply, error) {
	conv, _, err := c.open(ctx, frame{Op: OpSend, Agent: agent})
	if err != nil {
		return hermit.Reply{}, err
	}
	defer conv.Close()
	id, err := conv.Say(text)
	for kept := false; err == nil; {
		var r hermit.Reply
		r, err = conv.Next()
		kept = kept || r.To == id
		switch {
		case kept && errors.Is(err, errStopped):
			err = fmt.Errorf("%w, but had taken the message: what comes of it goes to the agent's home chat", err)
		case err != nil:
		case r.To == id && (r.Kind == hermit.Answer || r.Kind == hermit.Failure):
			return r, nil
		case other != nil:
			other(r)
		}
	}
	return hermit.Reply{}, err
}

// Chat opens a conversation with an agent, which lasts until ctx is done or it
// is closed. Its messages have Queue set, and it gets no drafts.
func (c Client) Chat(ctx context.Context, agent string) (*Conversation, error) {
	return c.ChatWith(ctx, agent, ChatOptions{})
}

// ChatOptions are for a conversation that a person follows as it happens.
type ChatOptions struct {
	// OnDraft, if set, is given the whole of a text that is being written, each
	// time that it changes, and "" if it is withdrawn. A reply takes the draft
	// away with no such call. It is called by Next, and so in order with replies.
	OnDraft func(text string)
	// Steer says that a person types the messages, so that one may reach the
	// turn that is running. It is ignored in a process of an agent.
	Steer bool
	// Unattended says that no person writes the messages, which then count as
	// those of Send. It is for a model that the fleet cannot trace, as in a pane.
	Unattended bool
}

// ChatWith is like Chat, with options.
func (c Client) ChatWith(ctx context.Context, agent string, o ChatOptions) (*Conversation, error) {
	conv, _, err := c.open(ctx, frame{Op: OpChat, Agent: agent, Drafts: o.OnDraft != nil, Steer: o.Steer, Unattended: o.Unattended})
	if err != nil {
		return nil, err
	}
	conv.onDraft = o.OnDraft
	return conv, nil
}

// open begins a conversation that ends if the fleet freezes.
func (c Client) open(ctx context.Context, first frame) (*Conversation, string, error) {
	watched, stop := c.Watch(ctx)
	conv, text, err := c.dial(watched, first)
	if err != nil {
		stop()
		return nil, "", err
	}
	conv.stopWatch = stop
	return conv, text, nil
}

func (c Client) dial(ctx context.Context, first frame) (*Conversation, string, error) {
	var conn net.Conn
	err := withShortPath(socketPath(c.Root), func(short string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", short)
		return err
	})
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return nil, "", whyEnded(ctx)
	case errors.Is(err, fs.ErrPermission):
		return nil, "", err
	case errors.Is(err, syscall.EAGAIN):
		return nil, "", fmt.Errorf("%w: it takes no more connections", ErrNotResponding)
	default:
		return nil, "", fmt.Errorf("%w in %s", ErrNoFleet, c.Root)
	}
	conv := &Conversation{ctx: ctx, wire: &wire{Conn: conn}, in: json.NewDecoder(conn), stopWatch: func() {}}
	conv.unwatch = context.AfterFunc(ctx, func() { conn.Close() })
	_ = conv.wire.put(first) // if this fails, so does the read, with a better cause
	answer, err := conv.read()
	if err != nil {
		conv.Close()
		return nil, "", err
	}
	return conv, answer.Text, nil
}

// whyEnded is ctx.Err, unless it was a Watch that ended ctx.
func whyEnded(ctx context.Context) error {
	if cause := context.Cause(ctx); errors.Is(cause, ErrNotResponding) {
		return cause
	}
	return ctx.Err()
}

// A Conversation is an open chat with one agent. Say and Tap may be called
// while Next waits.
type Conversation struct {
	ctx       context.Context
	unwatch   func() bool
	stopWatch func()
	wire      *wire
	in        *json.Decoder
	onDraft   func(string)
	draft     strings.Builder
}

// Say sends a message, and returns the id that replies to it will have in To.
func (c *Conversation) Say(text string) (id string, err error) {
	if err := checkSize(len(text)); err != nil {
		return "", err
	}
	id = rand.Text()
	return id, c.write(frame{ID: id, Said: []byte(text)})
}

// Tap presses a button.
func (c *Conversation) Tap(b hermit.Button) error {
	return c.write(frame{ID: rand.Text(), Button: b.Data})
}

func (c *Conversation) write(f frame) error {
	err := c.wire.put(f)
	if err != nil && c.ctx.Err() != nil {
		return whyEnded(c.ctx)
	}
	return err
}

// Next waits for the next reply.
func (c *Conversation) Next() (hermit.Reply, error) {
	for {
		f, err := c.read()
		if err != nil {
			return hermit.Reply{}, err
		}
		if f.Reply != nil {
			c.draft.Reset()
			return *f.Reply, nil
		}
		if f.Change != nil && c.onDraft != nil {
			c.apply(*f.Change)
		}
	}
}

func (c *Conversation) apply(next change) {
	if !next.Grows {
		c.draft.Reset()
	}
	c.draft.Write(next.Text)
	c.onDraft(c.draft.String())
	// Not here, where a long Say would keep replies from being read.
	go func() { _ = c.wire.put(frame{Ack: true}) }()
}

func (c *Conversation) read() (f frame, err error) {
	switch err = c.in.Decode(&f); {
	case err != nil && c.ctx.Err() != nil:
		return f, whyEnded(c.ctx)
	case err != nil:
		return f, errStopped
	case f.Error != "":
		return f, errors.New(f.Error)
	}
	return f, nil
}

// Close hangs up. Messages already sent are still answered, in the home chat.
func (c *Conversation) Close() error {
	defer c.stopWatch()
	if !c.unwatch() {
		return nil
	}
	return c.wire.Close()
}
