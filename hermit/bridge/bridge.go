package bridge

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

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
	// MCP lists the agent's own servers of tools.
	MCP []hermit.MCPServer
	// Timeout ends a turn, not counting the time that its questions wait. The
	// default is 30 minutes.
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
	// PreRun, if set, runs before each turn, and before a message steers one. Its
	// error refuses the message.
	PreRun func(context.Context, Turn) error
	// PostRun, if set, runs after each turn that was answered. A result that is
	// not empty replaces the reply. Its error is logged. What the agent wrote
	// before its answer is held for it, even if the turn then fails, and nothing
	// is streamed.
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
	// Readdress, if set, returns what a chat is called now. It is applied to the
	// records that are read from disk, which another machine may have written. It
	// must not call the Bridge.
	Readdress func(hermit.Chat) hermit.Chat
	// Outage says how long to keep a message whose turn failed with a
	// *hermit.LimitError, hermit.ErrSignedOut or hermit.ErrAccountRefused. An
	// empty Reason tells no one, and nil fails the message. The default is
	// [Gate.Outage].
	Outage func(hermit.Message, error) *hermit.HoldError
	// Gate is shared by bridges that pause and resume together. By default the
	// bridge has its own. Account names the login that the agent uses, so that
	// the gate can tell whose outages are the same.
	Gate    *Gate
	Account string
	// Commands extends the table of chat commands. One that has a built-in's
	// name replaces it.
	Commands []Command
	// OnMenu, if set, is told when the CLI's commands, and so Menu, have changed.
	OnMenu func()
	// OnChange, if set, is told that the agent's status, its queue or what its
	// [Desk] shows may have changed. It must not block, or call the Bridge.
	OnChange func(agent string)
	// AskIn, if set, may name a chat for a question that has no other.
	AskIn func(agent string) (hermit.Chat, bool)
	// OnAct, if set, is told what the bridge does beside turns, as for a journal. It
	// must be brief, and not call the Bridge.
	OnAct func(Act)
	// Archive has the conversations that /sessions lists. The default is Host, or
	// one that it wraps, if that is one. SessionAge, if set, says how long an earlier
	// conversation is kept after its last use, or 0 for no limit.
	Archive    hermit.Archive
	SessionAge func() time.Duration
	// Log gets what no user is told. The default discards it.
	Log *slog.Logger

	// beforeWrite lets tests fail, or look at, each change of a record.
	beforeWrite func() error
	// shortHookLimit spares the tests of real scripts the wait.
	shortHookLimit time.Duration

	// Each part below guards its own state. None calls the funcs above, a host or
	// a channel with its lock held. docs/architecture.md has the order of the locks.
	wired        sync.Once
	run          atomic.Pointer[run] // nil outside Run
	store        store
	disk         diskWatch
	intake       intake
	queue        queue
	outbox       outbox
	holds        holds
	questions    questions
	previews     previews
	conversation conversation
	askers       askers
	recap        recap
	commands     commands
	catalog      catalog
	menuChanged  chan struct{}
	hooks        hooks
	welcome      welcomer
}

// wire connects the parts. Every exported method calls it first.
func (b *Bridge) wire() {
	b.wired.Do(func() {
		b.store = store{agent: b.agent(), warn: b.warn, beforeWrite: func() error {
			if b.beforeWrite == nil {
				return nil
			}
			return b.beforeWrite()
		}}
		b.store.disk = &b.disk
		b.disk.b = b
		b.outbox = outbox{store: &b.store, routes: routes{b}, run: b.running, warn: b.warn, onSent: b.previews.sentTo}
		if b.OnAct != nil {
			b.outbox.onAdd = b.reportLetter
		}
		b.queue.held = b.holds.any
		b.queue.draining = func() bool { return b.holds.draining() != "" }
		b.intake.b = b
		b.holds.b = b
		b.questions.b = b
		b.questions.floor = make(chan struct{}, 1)
		b.conversation.b = b
		b.conversation.seat = make(chan struct{}, 1)
		b.commands.b = b
		b.catalog.b = b
		b.menuChanged = make(chan struct{}, 1)
		b.hooks.b = b
		b.recap.b = b
		b.welcome.b = b
	})
}

// Store accepts a message whose sender the caller has checked. When it returns
// nil the message is on disk, and will get exactly one Answer or Failure; one
// that was stored before is ignored. A message over 4 MiB, or beyond 1,000 or
// 64 MiB in the queue, gets a Failure at once, which is no error here. An error
// means that the message must not be acknowledged.
//
// A group's message that is not addressed to the agent is ignored, unless it
// continues or edits one that is. Store works before Run too.
func (b *Bridge) Store(m hermit.Message) error {
	if m.MovedTo != "" {
		return nil
	}
	b.wire()
	defer b.advance()
	return b.intake.accept(m)
}

// Post durably stores a reply for delivery, now or at the next Run. The zero
// Chat is the home chat, and an empty Kind is a Notice. Files are copied, so
// the caller may delete them. It fails if 1,000 replies are already waiting.
func (b *Bridge) Post(reply hermit.Reply) error {
	b.wire()
	if err := b.intake.open(); err != nil {
		return err
	}
	return b.outbox.post(reply, &letter{})
}

// Tell is Post for words that must not wait for the disk. If they cannot be
// stored they go out from memory, and are lost if the program ends first.
func (b *Bridge) Tell(reply hermit.Reply) {
	if err := b.Post(reply); err != nil {
		b.warn("store a reply", err)
		b.outbox.remark(reply)
	}
}

// RetrySends has what waits to be sent tried again at once. Call it when the home
// chat or a route has changed, or another process has posted a reply.
func (b *Bridge) RetrySends() {
	b.wire()
	if !b.running().work.live() {
		return
	}
	b.warn("read the queue", b.intake.reload())
	b.outbox.retry()
	b.welcome.plan()
	b.advance()
}

// Hold keeps turns from beginning until Release is called with the same key. A
// turn that is running goes on, commands work, and messages are stored; their
// senders are given the reason, which is a sentence. It works before Run too.
func (b *Bridge) Hold(key, reason string) {
	b.wire()
	b.holds.add(hold{key: key, reason: reason})
}

// Release ends the hold of that key, if there is one.
func (b *Bridge) Release(key string) {
	b.wire()
	b.holds.drop(key)
	b.advance()
}

// Suspend is Hold, and then waits for the running turn to end and closes the
// session, so that another program may use the conversation. The home chat is
// told if that ends background jobs. If ctx ends first, the hold is released.
func (b *Bridge) Suspend(ctx context.Context, key, reason string) error {
	b.Hold(key, reason)
	if t := b.queue.current(); t != nil {
		select {
		case <-t.done:
		case <-ctx.Done():
			b.Release(key)
			return context.Cause(ctx)
		}
	}
	err := b.conversation.closeWhenIdle(ctx)
	if err != nil {
		b.Release(key)
	}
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

func (b *Bridge) spec() hermit.Spec {
	agent := b.agent()
	return hermit.Spec{Dir: agent.WorkDir(), Agent: &agent, Role: b.Role, Model: ReadModel(agent, b.Model), Env: b.Env, MCP: b.MCP}
}

func (b *Bridge) warn(doing string, err error) {
	if err != nil && b.Log != nil {
		b.Log.Warn("could not "+doing, "agent", b.Agent.Name, "error", err)
	}
}
