// Package bridge carries one agent's conversation: it takes messages from a
// channel, runs them one at a time on a host, and delivers the replies.
//
// A message is one record on disk, and each step replaces it atomically:
//
//	queued    before the channel hears that we have it
//	started   before the host sees it; after a crash it is run once more
//	answered  before the reply is sent; it never runs again
//	sent      only its name is kept, to recognise a redelivery
//
// A Bridge serves a channel alone, or is fed by a program that routes between
// many, through Route and Store. An idle one has no goroutine but the caller
// of Run, no timer and no open file.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// farewell is how long a bridge that is stopping goes on sending.
const farewell = 3 * time.Second

// A Bridge serves one agent. Agent, Host, and Channel or Route are required.
// Do not change its fields after the first call of a method. The methods are
// safe for concurrent use; the funcs in the fields may call them.
type Bridge struct {
	Agent hermit.Agent
	Host  hermit.Host
	// Role is what the agent may do. The default is restricted. With any role
	// but full access, Agent counts as Sandboxed.
	Role hermit.Role
	// Model is the model until /model names another. The default is the CLI's.
	Model string
	// Env holds KEY=value pairs for the CLI and the lifecycle scripts.
	Env []string
	// Timeout ends a turn. The default is 30 minutes.
	Timeout time.Duration
	// AskTimeout is how long a question waits before it counts as refused. The
	// default is 10 minutes.
	AskTimeout time.Duration
	// Steer gives a person's message to the turn that they have running in that
	// chat, where the host can take it. By default it waits for its own turn.
	Steer bool
	// Stream shows an answer in a direct chat while it is being written.
	Stream bool
	// Transcriber is a program and its arguments. It is given the path of a
	// voice message as one more, and prints the words. By default the agent
	// gets only the file.
	Transcriber []string
	// NoDailyLog leaves the day's log in memory/ to the agent's own scripts.
	NoDailyLog bool
	// NoWelcome leaves FIRST_RUN.md for another time.
	NoWelcome bool
	// AsideOnly says that another program has the agent's conversation. The
	// bridge sends, obeys commands and runs aside tasks; it fails other turns,
	// and leaves the status, the boot script and the welcome alone.
	AsideOnly bool

	// Boot, if set, runs when Run starts, before any turn. Its error is logged.
	Boot func(context.Context) error
	// PreRun, if set, runs before each turn. Its error cancels the turn.
	PreRun func(context.Context, Turn) error
	// PostRun, if set, runs after each turn that was answered. A result that is
	// not empty replaces the reply. Its error is logged.
	PostRun func(context.Context, Turn) (string, error)

	// Channel is what a bridge that runs alone receives from and sends to.
	Channel hermit.Channel
	// Allow lists the people who are heard on Channel. Empty admits no one.
	Allow []string

	// Route replaces Channel and Allow in a program that receives by itself and
	// calls Store. It returns the channel of a chat, or nil if that is gone; the
	// reply then goes to the home chat.
	Route func(hermit.Chat) hermit.Channel
	// Home returns the chat for anything unprompted, if one is known. The
	// default is the direct chat of the first person in Allow.
	Home func() (hermit.Chat, bool)
	// Relocate returns where a chat is now, after a send failed with
	// hermit.ErrTopicGone or a *hermit.MovedError. By default a move is
	// followed, and a deleted topic's replies go to its group.
	Relocate func(context.Context, hermit.Chat, error) (hermit.Chat, error)
	// Outage says how long to keep a message whose turn failed with a
	// *hermit.LimitError or hermit.ErrSignedOut. An empty Reason tells no one,
	// and nil fails the message. By default the sender is told, and the queue
	// waits for the reset time or /resume.
	Outage func(hermit.Message, error) *hermit.HoldError
	// Commands extends the table of chat commands. One that has a built-in's
	// name replaces it.
	Commands []Command
	// Log gets what no user is told. The default discards it.
	Log *slog.Logger

	// beforeWrite lets tests fail, or look at, each change of a record.
	beforeWrite func() error
	// shortHookLimit spares the tests of real scripts the wait.
	shortHookLimit time.Duration
	// These hold what the lifecycle scripts leave running, until Run ends. They
	// are two so that a script that times out spares what boot.sh started.
	bootJobs, turnJobs *hermit.Group

	// mu guards what follows, and the records. None of the funcs above, and no
	// method of a host or channel, is called with it held.
	mu      sync.Mutex
	run     *run // nil outside Run
	loaded  bool
	records []*record // oldest first
	lastSeq int64
	retired int
	holds   []hold
	// diskDown says that the owner has been told of a failed write, and
	// diskBack since when writes have worked again.
	diskDown bool
	diskBack time.Time
}

// A run is the state of one call of Run. Bridge.mu guards it.
type run struct {
	ctx context.Context
	// sendCtx outlives ctx by the farewell.
	sendCtx context.Context
	// work counts all goroutines but those that send, which mail counts.
	work, mail sync.WaitGroup

	// seat is held by whoever opens, uses or closes the session.
	seat    chan struct{}
	session *session
	// stale asks that the session be reopened before the next turn.
	stale bool
	// unprompted is closed when the turn that the agent began by itself ends.
	unprompted chan struct{}

	turn *turn
	// gates counts the things that must end before the next turn begins.
	gates       int
	lastCommand chan struct{}
	question    *question
	asking      chan struct{}

	sending map[hermit.Chat]bool
	// woken is closed by RetrySends, to cut short the waits between sends.
	woken chan struct{}
	// waiting names the calls that later has pending.
	waiting  map[string]bool
	welcomed bool
}

// Run serves the agent until ctx is done, and returns nil then. A turn that it
// cuts short is reported and not run again; what is queued stays so. No process
// is left when it returns, and it may be called again.
//
// Alone, it also takes the agent's lock, sweeps the processes that a crash left
// and writes agent.pid. With Route set, those are the caller's job.
func (b *Bridge) Run(ctx context.Context) error {
	switch {
	case b.Host == nil:
		return errors.New("bridge: set Host")
	case b.Channel == nil && b.Route == nil:
		return errors.New("bridge: set Channel or Route")
	}
	if err := errors.Join(b.checkAgent(), b.Role.Check()); err != nil {
		return err
	}
	if b.Route == nil {
		release, err := b.claim()
		if err != nil {
			return err
		}
		defer release()
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sendCtx, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer stopSending()
	r := &run{ctx: ctx, sendCtx: sendCtx, seat: make(chan struct{}, 1), asking: make(chan struct{}, 1)}
	if err := b.begin(r); err != nil {
		return err
	}

	var err error
	if b.Route == nil {
		err = b.receive(ctx)
		stop()
	}
	<-ctx.Done()
	b.end(r, stopSending)
	return err
}

// agent is Agent, with its workspace distrusted unless it has full access.
func (b *Bridge) agent() hermit.Agent {
	a := b.Agent
	a.Sandboxed = a.Sandboxed || b.Role != hermit.FullAccess
	return a
}

func (b *Bridge) checkAgent() error {
	if b.Agent.Root == "" {
		return errors.New("bridge: set Agent.Root")
	}
	return hermit.CheckName(b.Agent.Name)
}

// claim does for a lone bridge what a fleet does for its members.
func (b *Bridge) claim() (release func(), err error) {
	if err := b.Agent.Root.Init(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(b.agent().Dir(), 0o755); err != nil {
		return nil, err
	}
	unlock, err := b.agent().Lock()
	if err != nil {
		return nil, fmt.Errorf("serve %s: %w", b.Agent.Name, err)
	}
	b.warn("sweep", hermit.Sweep(b.Agent.Root.Groups()))
	self, err := hermit.FindProcess(os.Getpid())
	if err == nil {
		err = b.agent().SetProcess(self)
	}
	b.warn("write agent.pid", err)
	return func() {
		b.warn("remove agent.pid", b.agent().SetProcess(hermit.Process{}))
		unlock()
	}, nil
}

func (b *Bridge) begin(r *run) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.run != nil {
		return errors.New("bridge: Run is already running")
	}
	if err := b.load(); err != nil {
		return err
	}
	b.run = r
	b.recover()
	b.restorePause()
	b.publishHolds()
	r.gates++
	r.work.Go(func() {
		if !b.AsideOnly {
			b.settleStatus()
			b.boot(r.ctx)
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		r.gates--
		b.planWelcome()
		b.advance()
	})
	for _, rec := range b.records {
		if rec.Kind == command && rec.State == queued {
			b.obey(rec)
		}
	}
	b.advance()
	return nil
}

func (b *Bridge) end(r *run, stopSending func()) {
	// Goroutines are started under mu, and only while ctx lasts.
	b.mu.Lock()
	b.dropHold(outageHold)
	b.mu.Unlock()
	r.work.Wait()
	r.seat <- struct{}{}
	b.closeSession(r)
	<-r.seat
	for _, g := range []*hermit.Group{b.bootJobs, b.turnJobs} {
		if g != nil {
			b.warn("end what a script left running", g.Kill())
		}
	}

	timer := time.AfterFunc(farewell, stopSending)
	defer timer.Stop()
	b.mu.Lock()
	b.flush()
	b.dispatch(r)
	b.run = nil
	b.publishHolds()
	b.mu.Unlock()
	r.mail.Wait()

	b.mu.Lock()
	defer b.mu.Unlock()
	b.records = slices.DeleteFunc(b.records, func(rec *record) bool { return rec.fleeting })
}

func (b *Bridge) receive(ctx context.Context) error {
	var menu sync.WaitGroup
	defer menu.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if m, ok := b.Channel.(hermit.Menu); ok {
		menu.Go(func() { b.warn("register the commands", m.SetCommands(ctx, b.Menu())) })
	}
	err := b.Channel.Receive(ctx, func(m hermit.Message) error {
		if m.From.ID == "" || !slices.Contains(b.Allow, m.From.ID) {
			return nil
		}
		return b.Store(m)
	})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// RetrySends has what waits to be sent tried again at once. Call it when the home
// chat or a route has changed, or another process has posted a reply.
func (b *Bridge) RetrySends() {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.live()
	if r == nil {
		return
	}
	b.warn("read the queue", b.load())
	if r.woken != nil {
		close(r.woken)
		r.woken = nil
	}
	b.planWelcome()
	b.advance()
}

// live returns the run, unless there is none or it is stopping. It needs mu.
func (b *Bridge) live() *run {
	if b.run == nil || b.run.ctx.Err() != nil {
		return nil
	}
	return b.run
}

// advance starts whatever can go on now. It needs mu.
func (b *Bridge) advance() {
	if r := b.live(); r != nil {
		b.dispatch(r)
		b.startTurn(r)
	}
}

// later calls f with mu held after d, unless the run has ended or a call of
// that name is already pending. It needs mu.
func (b *Bridge) later(name string, d time.Duration, f func()) {
	r := b.live()
	if r == nil || r.waiting[name] {
		return
	}
	if r.waiting == nil {
		r.waiting = map[string]bool{}
	}
	r.waiting[name] = true
	r.work.Go(func() {
		if !internal.Sleep(r.ctx, d, nil) {
			return
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(r.waiting, name)
		f()
		b.advance()
	})
}

func (b *Bridge) warn(doing string, err error) {
	if err != nil && b.Log != nil {
		b.Log.Warn("could not "+doing, "agent", b.Agent.Name, "error", err)
	}
}
