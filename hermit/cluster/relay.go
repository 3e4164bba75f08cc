package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// The Chat.Channel of a fleet's socket, and of the bot that its agents share.
const (
	terminals = "local"
	fleetBot  = "bot"
)

// A relay carries messages and replies between this machine's fleet and the others.
//
// A message is a letter. It stays in the outbox on this disk, and is put on the
// server's stream as often as it takes, until the agent's machine says that it has
// it on its own. So the server is only a shortcut, and may lose anything.
//
// A reply is a call. It stays in its bridge's outbox until the machine that has the
// chat says that the chat has it, just as if that machine were the chat's service.
type relay struct {
	link    *link
	gateway fleet.Gateway
	outbox  outbox
	inbox   inbox
	caller  caller
	callee  callee
	homes   homes
	watch   watch

	// depot is nil while there is no connection.
	depot atomic.Pointer[depot]
	// changed is notified when the depot, a name or a machine's presence has changed.
	changed notifier

	ctx     context.Context // the fleet's
	mu      sync.Mutex      // keeps spawn from racing with the end
	running sync.WaitGroup
}

var _ fleet.Elsewhere = (*relay)(nil)

// joinRelay makes a relay the fleet's way to other machines.
func joinRelay(ctx context.Context, l *link, f *fleet.Fleet, w *fleet.Wiring) error {
	r := &relay{link: l, gateway: fleet.Gateway{Fleet: f}, ctx: ctx}
	r.inbox.relay = r
	r.caller.relay = r
	r.callee.init(r)
	r.watch.relay = r
	r.homes.relay = r
	r.homes.wake = make(chan struct{}, 1)
	if err := r.outbox.load(r); err != nil {
		return err
	}
	l.linger = r.wait
	handle(l, opCall, r.callee.answer)
	l.onConnect(r.serve)
	w.Elsewhere = r
	w.Background = append(w.Background, r.run)
	return nil
}

// run passes on what the link learns, until ctx is done.
func (r *relay) run(ctx context.Context) error {
	r.inbox.recover()
	r.spawn(r.homes.run)
	r.spawn(r.watch.run)
	r.spawn(r.caller.wakeStalled)
	for ctx.Err() == nil {
		names, presence := r.link.dir.changed.next(), r.link.presence.changed.next()
		r.changed.notify()
		r.gateway.NamesChanged()
		r.HomeChanged("")
		select {
		case <-names:
			settle(ctx)
		case <-presence:
		case <-ctx.Done():
		}
	}
	return nil
}

// wait returns, after the fleet's context has ended, once nothing needs the link: the
// bridges have sent their last words, and the relay's work is over.
func (r *relay) wait() {
	r.gateway.AwaitBridges()
	r.mu.Lock()
	defer r.running.Wait() // after the unlock, from when spawn starts nothing
	defer r.mu.Unlock()
}

// spawn starts work that lasts no longer than the fleet, and reports whether it did.
func (r *relay) spawn(work func(context.Context)) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return false
	}
	r.running.Go(func() { work(r.ctx) })
	return true
}

// awaitStart waits until the fleet serves its agents, and reports whether ctx lasts.
func (r *relay) awaitStart(ctx context.Context) bool {
	select {
	case <-r.link.started:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Self implements fleet.Elsewhere.
func (r *relay) Self() string { return r.link.settings.Machine }

// A depot is the stream and the object store, as one connection has set them up.
type depot struct {
	*conn
	mail  jetstream.Stream
	files jetstream.ObjectStore
	// capacity is the most bytes that files takes.
	capacity int64
	// ctx ends with the connection. fail ends it, so that all is set up again.
	ctx  context.Context
	fail context.CancelCauseFunc
}

// bind returns a context that ends with ctx, with the connection, or after limit.
func (d *depot) bind(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	stop := context.AfterFunc(d.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// check returns err, and has the depot set up again if that says that it is gone.
func (d *depot) check(err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, nats.ErrNoResponders) {
		d.fail(fmt.Errorf("%w (it has lost a stream)", ErrUnreachable))
	}
	return err
}

// serve sets up a connection, and takes this machine's mail from it.
func (r *relay) serve(ctx context.Context, c *conn) (err error) {
	d := &depot{conn: c}
	d.ctx, d.fail = context.WithCancelCause(ctx)
	defer d.fail(nil)
	if err := d.setUpMail(); err != nil {
		return explainJetStream(c, err)
	}
	if err := d.setUpFiles(); err != nil {
		return explainJetStream(c, err)
	}
	if _, err := c.nc.Subscribe(receiptPrefix+r.Self(), r.outbox.confirm); err != nil {
		return err
	}
	r.depot.Store(d)
	r.changed.notify()
	defer r.changed.notify()
	defer r.depot.Store(nil)
	return r.inbox.run(d)
}

// An absence is why a machine cannot be reached. Its text ends no sentence.
type absence struct {
	machine string
	// server says that it is this machine that has no connection.
	server bool
	since  time.Time
}

func (a *absence) Error() string {
	since := ""
	if !a.since.IsZero() {
		since = " since " + moment(a.since)
	}
	if a.server {
		return fmt.Sprintf("the machine %s is out of reach, because the cluster's server has been unreachable%s", a.machine, since)
	}
	return fmt.Sprintf("the machine %s has been away%s", a.machine, since)
}

// moment gives the date only if it is not today's.
func moment(t time.Time) string {
	t = t.Local()
	if t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format("15:04 MST")
	}
	return t.Format("2 Jan 15:04 MST")
}

// reach returns the depot through which a machine can be reached, or an *absence.
func (r *relay) reach(machine string) (*depot, error) {
	d := r.depot.Load()
	if d == nil {
		since, _ := r.link.down()
		return nil, &absence{machine: machine, server: true, since: since}
	}
	if seen := r.link.presence.of(machine); !seen.here && machine != r.Self() {
		return nil, &absence{machine: machine, since: seen.last}
	}
	return d, nil
}

// hasLeft reports whether a machine's name has been given up or released.
func (r *relay) hasLeft(machine string) bool {
	c := r.link.dir.get(machineKey(machine))
	return c.ID != "" && !c.holds()
}

// Find implements fleet.Elsewhere.
func (r *relay) Find(agent string) (fleet.Remote, bool) {
	if remote, ok := r.link.dir.find(agent); ok && remote.Machine != r.Self() {
		return remote, true
	}
	return fleet.Remote{}, false
}

// Names implements fleet.Elsewhere. It leaves out the agents that their machines
// have yet to describe, which may be due no topic.
func (r *relay) Names() (names []string) {
	for machine, agents := range r.link.dir.served() {
		if machine != r.Self() {
			names = append(names, agents...)
		}
	}
	return names
}

// Forward implements fleet.Elsewhere.
func (r *relay) Forward(agent string, m hermit.Message) error { return r.outbox.add(agent, m) }

// Holds implements fleet.Elsewhere. An agent whose name was released is being moved.
func (r *relay) Holds(agent string) bool {
	c := r.link.dir.get(agentKey(agent))
	return r.outbox.courier(agent) != nil || c.Standing == released && time.Since(c.Since) < homelessLimit
}

// Reach implements fleet.Elsewhere.
func (r *relay) Reach(machine string) error {
	_, err := r.reach(machine)
	return err
}

// Channel implements fleet.Elsewhere.
func (r *relay) Channel(agent string, chat hermit.Chat) hermit.Channel {
	if r.hasLeft(chat.Machine) {
		return nil
	}
	channel := remoteChat{r, chat.Machine, agent, chat}
	if r.homes.canEdit(chat) {
		return remoteEditor{channel}
	}
	return channel
}

// Readdress implements fleet.Elsewhere.
func (r *relay) Readdress(chat hermit.Chat) hermit.Chat {
	shared := chat.Channel == fleetBot || strings.HasPrefix(chat.Channel, internal.ServicePrefix)
	if chat.Machine == "" && shared && !r.link.dir.get(machineKey(r.Self())).Bot {
		chat.Machine, _ = r.link.dir.botMachine()
	}
	if chat.Machine == r.Self() {
		chat.Machine = ""
	}
	return chat
}

// Relocate implements fleet.Elsewhere.
func (r *relay) Relocate(ctx context.Context, agent string, chat hermit.Chat, cause error) (hermit.Chat, error) {
	res, err := r.caller.call(ctx, chat.Machine, call{Do: doRelocate, Agent: agent, Chat: chat, Cause: faultOf(cause)})
	if err != nil {
		return hermit.Chat{}, err
	}
	res.Chat.Machine = chat.Machine
	return res.Chat, nil
}

// Home implements fleet.Elsewhere.
func (r *relay) Home(agent string) (hermit.Chat, bool) { return r.homes.of(agent) }

// HomeChanged implements fleet.Elsewhere.
func (r *relay) HomeChanged(agent string) {
	if agent == "" {
		r.homes.outdate("")
	} else if machine, ok := r.link.dir.owner(agent); ok {
		r.homes.outdate(machine)
	}
}

// Awaited implements fleet.Elsewhere.
func (r *relay) Awaited(ctx context.Context, agent string) []string {
	remote, ok := r.Find(agent)
	if !ok {
		return nil
	}
	res, _ := r.caller.call(ctx, remote.Machine, call{Do: doAwaited, Agent: agent}) // a machine that is away closes no circle
	return res.Agents
}
