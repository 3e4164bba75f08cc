package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// keepSends is how many sends are remembered, so that one whose result was lost
	// on the way back shows once.
	keepSends = 4096
	// callLease is how long a call goes on that no one asks about. A send goes on
	// for sendLease, since to cut it could show it twice.
	callLease = callPatience + 3*time.Second
	sendLease = 10 * time.Minute
	// sendGrace is how long a send may go on once the fleet stops, as a bridge's may.
	sendGrace = 3 * time.Second
	// spoolPrefix begins the folders that hold a reply's files while it is sent.
	spoolPrefix = ".tmp-spool-"
)

// A callee does what other machines ask of this one's chats. A call outlasts the
// connection that brought it.
type callee struct {
	relay *relay
	// sending outlasts the fleet's context by sendGrace.
	sending context.Context

	mu   sync.Mutex
	jobs map[string]*job // by machine and ID
	sent []string        // the keys of the sends that are remembered, oldest first
}

// A job is a call that is being done, or whose result is kept.
type job struct {
	cancel context.CancelFunc
	lease  time.Duration
	timer  *time.Timer
	done   chan struct{}
	result result
	kept   bool
}

func (ce *callee) init(r *relay) {
	sending, cut := context.WithCancel(context.WithoutCancel(r.ctx))
	context.AfterFunc(r.ctx, func() { time.AfterFunc(sendGrace, cut) })
	ce.relay = r
	ce.sending = sending
	left, _ := filepath.Glob(r.link.config.Root.Private("cluster", spoolPrefix+"*"))
	for _, dir := range left {
		_ = os.RemoveAll(dir) // the next start tries again
	}
}

func (ce *callee) answer(ctx context.Context, from string, data json.RawMessage) (result, error) {
	c, err := decodeCall(data)
	if err != nil {
		return result{Fault: faultOf(fmt.Errorf("%w: %w", hermit.ErrUndeliverable, err))}, nil
	}
	key := from + " " + c.ID
	j := ce.find(key, from, c)
	if j == nil {
		return result{}, errors.New("the machine " + ce.relay.Self() + " has lost track of the call")
	}
	if c.Do == doCancel {
		j.cancel()
	}
	select {
	case <-j.done:
		if !j.kept {
			ce.forget(key, j)
		}
		return j.result, nil
	case <-time.After(callHold):
	case <-ctx.Done():
	}
	return result{Pending: true}, nil
}

// find returns the job of a call, begun now if it is new.
func (ce *callee) find(key, from string, c call) *job {
	ce.mu.Lock()
	defer ce.mu.Unlock()
	if j := ce.jobs[key]; j != nil || c.Do == doPoll || c.Do == doCancel {
		if j != nil && !j.kept {
			j.timer.Reset(j.lease)
		}
		return j
	}
	ctx := ce.relay.ctx
	j := &job{lease: callLease, done: make(chan struct{})}
	if c.Do == doSend {
		ctx = ce.sending
		j.lease = sendLease
	}
	ctx, cancel := context.WithCancel(ctx)
	j.cancel = cancel
	j.timer = time.AfterFunc(j.lease, func() { ce.forget(key, j) })
	started := ce.relay.spawn(func(context.Context) {
		defer cancel()
		res, err := ce.do(ctx, from, c)
		if err != nil && ctx.Err() != nil {
			err = transitError{err} // this machine is stopping, which says nothing against the call
		}
		res.Fault = faultOf(err)
		ce.finish(key, j, res, c.Do == doSend && err == nil && len(res.Pieces) > 0)
	})
	if !started {
		j.timer.Stop()
		return nil
	}
	ce.jobs = with(ce.jobs, key, j)
	return j
}

func (ce *callee) finish(key string, j *job, res result, keep bool) {
	ce.mu.Lock()
	defer ce.mu.Unlock()
	defer close(j.done)
	j.result = res
	j.kept = keep
	if !keep {
		return
	}
	j.timer.Stop()
	ce.sent = append(ce.sent, key)
	if len(ce.sent) > keepSends {
		delete(ce.jobs, ce.sent[0])
		ce.sent = ce.sent[1:]
	}
}

func (ce *callee) forget(key string, j *job) {
	ce.mu.Lock()
	defer ce.mu.Unlock()
	j.cancel()
	j.timer.Stop()
	if ce.jobs[key] == j {
		delete(ce.jobs, key)
	}
}

func (ce *callee) do(ctx context.Context, from string, c call) (res result, err error) {
	r := ce.relay
	if c.Rest != nil {
		if c, err = ce.unpack(ctx, *c.Rest); err != nil {
			return res, err
		}
	}
	switch {
	case c.Do == doAwaited:
		return result{Agents: r.gateway.Awaited(c.Agent)}, nil
	case c.Do == doOffer && c.Offer != nil:
		r.homes.hear(from, *c.Offer)
		return res, nil
	}
	if owner, ok := r.link.dir.owner(c.Agent); ok && owner != from {
		return res, fmt.Errorf("%s is an agent of the machine %s, and not of %s", c.Agent, owner, from)
	}
	c.Chat.Machine = ""
	c.Reply.Chat = c.Chat
	if c.Do == doRelocate && c.Cause != nil {
		res.Chat, err = r.gateway.Relocate(ctx, c.Agent, c.Chat, c.Cause)
		return res, err
	}
	if c.AtHome {
		// The reply may be for whatever chat is home. Its bridge knows, and tries again.
		if home, _ := r.gateway.Home(c.Agent); home != c.Chat {
			r.homes.repeat(from)
			return res, transitError{errors.New("the agent's home chat has changed")}
		}
	}
	channel, err := r.gateway.Channel(c.Agent, c.Chat)
	if err != nil {
		return res, err
	}
	if editor, ok := channel.(hermit.Editor); ok && c.Do == doRetract {
		for _, piece := range ce.piecesOf(ctx, from+" "+c.Piece) {
			err = errors.Join(err, editor.Delete(ctx, c.Chat, piece))
		}
		return res, err
	}
	return ce.use(ctx, channel, c)
}

// piecesOf waits for a send, and returns what it showed.
func (ce *callee) piecesOf(ctx context.Context, key string) []string {
	ce.mu.Lock()
	j := ce.jobs[key]
	ce.mu.Unlock()
	if j == nil {
		return nil
	}
	select {
	case <-j.done:
		return j.result.Pieces
	case <-ctx.Done():
		return nil
	}
}

func (ce *callee) unpack(ctx context.Context, p parcel) (call, error) {
	d, err := ce.depot()
	if err != nil {
		return call{}, err
	}
	var whole bytes.Buffer
	if err := d.get(ctx, p, &whole); err != nil {
		return call{}, err
	}
	return decodeCall(whole.Bytes())
}

func (ce *callee) depot() (*depot, error) {
	if d := ce.relay.depot.Load(); d != nil {
		return d, nil
	}
	return nil, transitError{ErrUnreachable}
}

// use does a call on a channel that the agent may use.
func (ce *callee) use(ctx context.Context, channel hermit.Channel, c call) (res result, err error) {
	editor, edits := channel.(hermit.Editor)
	drafter, drafts := channel.(hermit.Drafter)
	typer, types := channel.(hermit.Typer)
	fetcher, fetches := channel.(hermit.Fetcher)
	switch {
	case c.Do == doSend:
		res.Pieces, err = ce.send(ctx, channel, c)
	case c.Do == doEdit && edits:
		err = editor.Edit(ctx, c.Piece, c.Reply)
	case c.Do == doDelete && edits:
		err = editor.Delete(ctx, c.Chat, c.Piece)
	case c.Do == doDraft && drafts:
		err = drafter.Draft(ctx, c.Reply)
	case c.Do == doTyping && types:
		typer.Typing(ctx, c.Chat)
	case c.Do == doFetch && fetches:
		res.File, err = ce.fetch(ctx, fetcher, c.Attachment)
	case c.Do == doFetch || c.Do == doDelete:
		err = fmt.Errorf("its channel cannot %s: %w", c.Do, hermit.ErrUndeliverable)
	default:
		err = fmt.Errorf("its channel cannot %.20s: %w", c.Do, errors.ErrUnsupported)
	}
	return res, err
}

func (ce *callee) send(ctx context.Context, channel hermit.Channel, c call) ([]string, error) {
	if len(c.Files) > 0 {
		spool, err := os.MkdirTemp(ce.relay.link.config.Root.Private("cluster"), spoolPrefix)
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(spool)
		for i, f := range c.Files {
			path := filepath.Join(spool, strconv.Itoa(i), f.File)
			if err := ce.download(ctx, f.Parcel, path); err != nil {
				return nil, err
			}
			c.Reply.Files = append(c.Reply.Files, path)
		}
	}
	if c.Reply.Kind == hermit.Answer || c.Reply.Kind == hermit.Failure {
		ce.relay.watch.end(c.Agent, c.Reply.To)
	}
	sent, err := channel.Send(ctx, c.Reply)
	if err != nil {
		ce.relay.HomeChanged(c.Agent) // as when its home was a terminal, which has closed
	}
	return sent.Pieces, err
}

func (ce *callee) download(ctx context.Context, p parcel, path string) error {
	d, err := ce.depot()
	if err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(d.get(ctx, p, f), f.Close())
}

// fetch puts a message's file in the object store. The caller deletes it there.
func (ce *callee) fetch(ctx context.Context, from hermit.Fetcher, a hermit.Attachment) (parcel, error) {
	d, err := ce.depot()
	if err != nil {
		return parcel{}, err
	}
	src, sink := io.Pipe()
	var fetching sync.WaitGroup
	defer fetching.Wait()
	defer src.Close()
	fetching.Go(func() { sink.CloseWithError(from.Fetch(ctx, a, sink)) })
	return d.put(ctx, newParcelName(), src)
}
