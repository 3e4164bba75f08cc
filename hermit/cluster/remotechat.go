package cluster

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// fetchAgain is how soon a message whose file is out of reach is tried again.
	fetchAgain = 3 * time.Second
	// fetchAgainIfFull is longer, since each such try downloads the file.
	fetchAgainIfFull = 15 * time.Second
)

// A remoteChat is the channel of another machine's chat, as one agent uses it.
type remoteChat struct {
	relay   *relay
	machine string
	agent   string
	chat    hermit.Chat
}

// A remoteEditor is a remoteChat whose channel can edit.
type remoteEditor struct{ remoteChat }

var _ interface {
	hermit.Channel
	hermit.Typer
	hermit.Fetcher
	hermit.Drafter
	hermit.Editor
} = remoteEditor{}

func (rc remoteChat) callWith(do verb, r hermit.Reply) call {
	c := call{Do: do, Agent: rc.agent, Chat: r.Chat, Reply: r}
	c.Reply.Chat = hermit.Chat{}
	c.Reply.Files = nil
	return c
}

// Receive has nothing to give: messages come through the inbox.
func (remoteChat) Receive(ctx context.Context, _ func(hermit.Message) error) error {
	<-ctx.Done()
	return ctx.Err()
}

// Send returns once the chat has the reply. It fails at once if the machine is
// away, and does not wait: a bridge gives up on a send that two crashes have cut.
func (rc remoteChat) Send(ctx context.Context, r hermit.Reply) (hermit.Sent, error) {
	caller := &rc.relay.caller
	c := rc.callWith(doSend, r)
	if home, _ := rc.relay.Home(rc.agent); home.Channel != terminals {
		c.AtHome = r.Chat == home
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %#v", rc.agent, r)))
	// A message has one last word, so the ID of that holds across a restart too.
	lastWord := r.To != "" && (r.Kind == hermit.Answer || r.Kind == hermit.Failure)
	if c.ID = digest; !lastWord {
		c.ID = caller.idFor(digest)
	}
	res, err := rc.sendWithFiles(ctx, c, r.Files)
	if errors.Is(err, errTransit) && !lastWord && r.Kind != hermit.Progress {
		caller.keepID(digest, c.ID)
	}
	switch {
	case !errors.Is(err, errTransit):
	case errors.Is(err, errFull): // nothing signals its end, so the bridge's own pauses apply
		rc.tellFull(ctx, c)
	case r.Kind != hermit.Progress:
		caller.stall(rc.machine, c)
	case !errors.As(err, new(*absence)): // it may show, and would say for ever that the agent is at work
		caller.stall(rc.machine, call{Do: doRetract, Agent: rc.agent, Chat: r.Chat, Piece: c.ID})
	}
	return hermit.Sent{Pieces: res.Pieces}, err
}

// tellFull says why a send waits. That shows once, since its ID comes from the send's.
func (rc remoteChat) tellFull(ctx context.Context, held call) {
	text := fmt.Sprintf("Waiting: %v. A reply of %s needs it, and comes once there is room, with those after it.", errFull, rc.agent)
	c := rc.callWith(doSend, hermit.Reply{Chat: held.Chat, Kind: hermit.Notice, To: held.Reply.To, Quiet: true, Text: text})
	c.ID = fmt.Sprintf("full-%.32s", held.ID)
	_, _ = rc.relay.caller.call(ctx, rc.machine, c) // else at the next try
}

func (rc remoteChat) sendWithFiles(ctx context.Context, c call, paths []string) (result, error) {
	d, err := rc.relay.reach(rc.machine)
	if err != nil {
		return result{}, transitError{err}
	}
	for _, path := range paths {
		p, err := d.putFile(ctx, path)
		if err != nil {
			return result{}, err
		}
		defer d.drop(p)
		c.Files = append(c.Files, namedParcel{strings.ReplaceAll(filepath.Base(path), `\`, "_"), p})
	}
	return rc.relay.caller.call(ctx, rc.machine, c)
}

func (d *depot) putFile(ctx context.Context, path string) (parcel, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return parcel{}, fmt.Errorf("%w: %w", hermit.ErrUndeliverable, err)
	}
	if err != nil {
		return parcel{}, err
	}
	defer f.Close()
	return d.put(ctx, newParcelName(), f)
}

// Fetch has the message kept for as long as the file's machine is out of reach.
func (rc remoteChat) Fetch(ctx context.Context, a hermit.Attachment, w io.Writer) error {
	err := rc.fetch(ctx, a, w)
	if !errors.Is(err, errTransit) || ctx.Err() != nil {
		return err
	}
	why, pause := " just now", fetchAgain
	if errors.Is(err, errFull) {
		why, pause = ", because "+errFull.Error(), fetchAgainIfFull
	}
	return &hermit.HoldError{
		Reason: "Your file could not be fetched from the machine " + rc.machine + why + ". It is tried again until it can be.",
		Until:  time.Now().Add(pause), Cause: err,
	}
}

func (rc remoteChat) fetch(ctx context.Context, a hermit.Attachment, w io.Writer) error {
	res, err := rc.relay.caller.call(ctx, rc.machine, call{Do: doFetch, Agent: rc.agent, Chat: rc.chat, Attachment: a})
	if errors.Is(err, hermit.ErrTopicGone) { // the file is the channel's, whatever has become of its chat
		if home, ok := rc.relay.Home(rc.agent); ok && home.Machine == rc.machine && home.Channel == rc.chat.Channel {
			res, err = rc.relay.caller.call(ctx, rc.machine, call{Do: doFetch, Agent: rc.agent, Chat: home, Attachment: a})
		}
	}
	if err != nil {
		return err
	}
	if err := res.File.check(hermit.MaxFile); err != nil {
		return fmt.Errorf("%w: %w", hermit.ErrUndeliverable, err)
	}
	d, err := rc.relay.reach(rc.relay.Self())
	if err != nil {
		return transitError{err}
	}
	defer d.drop(res.File)
	return d.get(ctx, res.File, w)
}

// Typing is one long call, which is made again if it is cut.
func (rc remoteChat) Typing(ctx context.Context, chat hermit.Chat) {
	for {
		_, err := rc.relay.caller.call(ctx, rc.machine, call{Do: doTyping, Agent: rc.agent, Chat: chat})
		if !errors.Is(err, errTransit) || !internal.Sleep(ctx, time.Second, nil) {
			<-ctx.Done()
			return
		}
	}
}

// Draft leaves a very long text at its last version, which is not worth a parcel ten times a second.
func (rc remoteChat) Draft(ctx context.Context, r hermit.Reply) error {
	if len(r.Text) > inlineBytes/2 {
		return nil
	}
	_, err := rc.relay.caller.call(ctx, rc.machine, rc.callWith(doDraft, r))
	return err
}

func (re remoteEditor) Edit(ctx context.Context, piece string, r hermit.Reply) error {
	c := re.callWith(doEdit, r)
	c.Piece = piece
	_, err := re.relay.caller.call(ctx, re.machine, c)
	return err
}

// Delete takes it on itself to try again when the machine is back.
func (re remoteEditor) Delete(ctx context.Context, chat hermit.Chat, piece string) error {
	c := call{Do: doDelete, Agent: re.agent, Chat: chat, Piece: piece}
	_, err := re.relay.caller.call(ctx, re.machine, c)
	if errors.Is(err, errTransit) {
		re.relay.caller.stall(re.machine, c)
		return nil
	}
	return err
}
