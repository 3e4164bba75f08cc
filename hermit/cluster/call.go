package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	opCall = "call"
	// A call may take minutes, as when Telegram asks for patience. It is answered
	// within callHold, if need be with "not yet", and its caller asks again.
	callHold     = 2 * time.Second
	callPatience = callHold + 10*time.Second
	maxCallFiles = 1000
)

// A verb is what a call asks for.
type verb string

const (
	doSend     verb = "send"
	doEdit     verb = "edit"
	doDelete   verb = "delete"
	doDraft    verb = "draft"
	doTyping   verb = "typing"
	doFetch    verb = "fetch"
	doRelocate verb = "relocate"
	doAwaited  verb = "awaited"
	doOffer    verb = "offer"

	// doRetract deletes what the send showed whose ID is Piece, if it showed anything.
	doRetract verb = "retract"

	// These are about the earlier call that had the same ID.
	doPoll   verb = "poll"
	doCancel verb = "cancel"
)

// A call is something that one machine asks of another's chats, for an agent.
type call struct {
	// ID makes a call that comes again the same call.
	ID    string      `json:"id"`
	Do    verb        `json:"do"`
	Agent string      `json:"agent,omitempty"`
	Chat  hermit.Chat `json:"chat,omitzero"`
	// AtHome says that the caller takes Chat for the agent's home.
	AtHome bool `json:"at_home,omitempty"`

	// Reply has no chat, and no files: a path means nothing on another machine.
	Reply      hermit.Reply      `json:"reply,omitzero"`
	Files      []namedParcel     `json:"files,omitempty"`
	Piece      string            `json:"piece,omitempty"`
	Attachment hermit.Attachment `json:"attachment,omitzero"`
	Cause      *fault            `json:"cause,omitempty"`
	Offer      *offer            `json:"offer,omitempty"`

	// Rest holds the whole of a call that is too large to travel by itself.
	Rest *parcel `json:"rest,omitempty"`
}

type namedParcel struct {
	File   string `json:"file"`
	Parcel parcel `json:"parcel"`
}

func decodeCall(data []byte) (c call, err error) {
	if err := json.Unmarshal(data, &c); err != nil {
		return c, err
	}
	switch {
	case c.ID == "" || len(c.ID) > 64:
		return c, errors.New("a call has no ID")
	case len(c.Reply.Files) > 0:
		return c, errors.New("a reply names files of this machine")
	case len(c.Files) > maxCallFiles || c.Reply.Skip < 0:
		return c, errors.New("a reply has too many files, or skips fewer than none")
	case c.Rest != nil:
		return call{ID: c.ID, Do: c.Do, Rest: c.Rest}, c.Rest.check(maxLetter)
	}
	for _, f := range c.Files {
		if !filepath.IsLocal(f.File) || f.File == "." || strings.ContainsAny(f.File, "/\\\x00") {
			return c, fmt.Errorf("%.100q is no name for a file", f.File)
		}
		if err := f.Parcel.check(hermit.MaxFile); err != nil {
			return c, err
		}
	}
	return c, nil
}

// A result answers a call.
type result struct {
	Pending bool        `json:"pending,omitempty"`
	Fault   *fault      `json:"fault,omitempty"`
	Pieces  []string    `json:"pieces,omitempty"`
	File    parcel      `json:"file,omitzero"`
	Chat    hermit.Chat `json:"chat,omitzero"`
	Agents  []string    `json:"agents,omitempty"`
}

// A fault is an error that keeps, on the other machine, what a bridge acts on.
type fault struct {
	Text    string `json:"text"`
	Kind    string `json:"kind,omitempty"`
	MovedTo string `json:"moved_to,omitempty"`
}

var errTransit = errors.New("lost between the machines")

type faultKind struct {
	name string
	err  error
}

func faultKinds() []faultKind {
	return []faultKind{
		{"topic-gone", hermit.ErrTopicGone}, {"too-large", hermit.ErrTooLarge}, {"undeliverable", hermit.ErrUndeliverable},
		{"unsupported", errors.ErrUnsupported}, {"full", errFull}, {"transit", errTransit},
	}
}

func faultOf(err error) *fault {
	if err == nil {
		return nil
	}
	f := &fault{Text: err.Error()}
	if moved, ok := errors.AsType[*hermit.MovedError](err); ok {
		f.MovedTo = moved.To
	}
	for _, kind := range faultKinds() {
		if errors.Is(err, kind.err) {
			f.Kind = kind.name
			break
		}
	}
	return f
}

func (f *fault) Error() string { return f.Text }

func (f *fault) Unwrap() error {
	if f.MovedTo != "" {
		return &hermit.MovedError{To: f.MovedTo}
	}
	for _, kind := range faultKinds() {
		if kind.name == f.Kind {
			return kind.err
		}
	}
	return nil
}

// A caller makes this machine's calls.
type caller struct {
	relay *relay

	mu sync.Mutex
	// stalled has the agents whose sends found a machine out of reach, by machine.
	stalled map[string]map[string]bool
	// owed has the deletions that did, since no bridge would try those for long.
	owed map[string][]call
	// unsure has the ID of each send whose outcome is not known, by its digest.
	unsure map[string]string
	more   notifier
}

// call returns the outcome of c. The error is errTransit if that is not known.
func (cl *caller) call(ctx context.Context, machine string, c call) (result, error) {
	d, err := cl.relay.reach(machine)
	if err != nil {
		return result{}, transitError{err}
	}
	if c.ID == "" {
		c.ID = rand.Text()
	}
	c.Chat.Machine = ""
	data, err := json.Marshal(c)
	if err != nil {
		return result{}, err
	}
	if len(data) > maxLetter {
		return result{}, fmt.Errorf("the reply is %w to cross between machines", hermit.ErrTooLarge)
	}
	first := c
	if len(data) > inlineBytes {
		p, err := d.put(ctx, newParcelName(), bytes.NewReader(data))
		if err != nil {
			return result{}, err
		}
		defer d.drop(p)
		first = call{ID: c.ID, Do: c.Do, Rest: &p}
	}
	res, err := d.ask(ctx, machine, first)
	for err == nil && res.Pending {
		res, err = d.ask(ctx, machine, call{ID: c.ID, Do: doPoll})
	}
	switch {
	case err == nil && res.Fault != nil:
		return res, res.Fault
	case err == nil:
		return res, nil
	case ctx.Err() != nil && c.Do != doSend:
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = d.ask(last, machine, call{ID: c.ID, Do: doCancel}) // else it ends when no one polls
	}
	return result{}, transitError{err}
}

func (d *depot) ask(ctx context.Context, machine string, c call) (result, error) {
	ctx, done := d.bind(ctx, callPatience)
	defer done()
	return askOn[call, result](ctx, d.conn, machine, opCall, c)
}

// idFor returns the ID of an earlier try at this send, if that may have got through.
func (cl *caller) idFor(digest string) string {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	id := cl.unsure[digest]
	delete(cl.unsure, digest)
	if id == "" {
		id = rand.Text()
	}
	return id
}

// keepID has the next try at a send use the same ID.
func (cl *caller) keepID(digest, id string) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if len(cl.unsure) >= keepSends {
		clear(cl.unsure) // of remarks that were withdrawn
	}
	cl.unsure = with(cl.unsure, digest, id)
}

// stall notes a call that was lost in transit.
func (cl *caller) stall(machine string, c call) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if (c.Do == doDelete || c.Do == doRetract) && len(cl.owed[machine]) < keepSends {
		cl.owed = with(cl.owed, machine, append(cl.owed[machine], c))
	}
	cl.stalled = with(cl.stalled, machine, with(cl.stalled[machine], c.Agent, true))
	cl.more.notify()
}

// wakeStalled spares a bridge its pause, of up to a minute, once its machine is back.
func (cl *caller) wakeStalled(ctx context.Context) {
	for internal.Sleep(ctx, courierTick, nil) {
		changed, more := cl.relay.changed.next(), cl.more.next()
		cl.mu.Lock()
		machines := maps.Clone(cl.stalled)
		cl.mu.Unlock()
		for machine := range machines {
			if cl.relay.Reach(machine) == nil || cl.relay.hasLeft(machine) {
				cl.resume(ctx, machine)
			}
		}
		select {
		case <-changed:
		case <-more:
		case <-ctx.Done():
		}
	}
}

func (cl *caller) resume(ctx context.Context, machine string) {
	cl.mu.Lock()
	agents, owed := cl.stalled[machine], cl.owed[machine]
	delete(cl.stalled, machine)
	delete(cl.owed, machine)
	cl.mu.Unlock()
	for agent := range agents {
		cl.relay.gateway.Reachable(agent)
	}
	lost := false
	for _, c := range owed {
		if !lost {
			_, err := cl.call(ctx, machine, c)
			lost = errors.Is(err, errTransit)
		}
		if lost && !cl.relay.hasLeft(machine) {
			cl.stall(machine, c)
		}
	}
}
