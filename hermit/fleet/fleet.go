// Package fleet serves the agents of a root: it reads their settings, polls
// their bots, routes each message to its agent's bridge, and follows agents as
// they come, change and go.
//
// An agent is reached through a bot of its own, through the fleet's bot (the
// master in a direct chat, any agent in its topic of the home chat), in the
// same way through each [Service], or through the root's socket.
//
// All else is a [Part]: hibernate, reaper, schedule, status, chromefleet and
// telegramfleet each offer one. The hosts are entries in a table, [CLIs].
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// rescan is how often the files are checked for edits made by hand.
const rescan = 25 * time.Second

// A Fleet runs one bridge for each agent of a root. Set its fields before Run.
type Fleet struct {
	Config

	// Parts add abilities, and join in this order. Run adds their sections to
	// those of Config.
	Parts []Part

	// Hosts are hosts beside those of Config.CLIs, or in their place, by the
	// names that settings give them.
	Hosts map[string]hermit.Host
	// Bot makes the channel for a token. It is given a func through which to
	// report a standing problem, or with nil its end. agent is empty for the
	// fleet's bot. If neither this nor a part sets one, tokens are not used.
	Bot func(agent, token string, problem func(error)) hermit.Channel
	// Services are further chat services, each with its own allow-lists, owner
	// and home chat. They need no token and no Bot.
	Services []Service
	// Channels are further sources of messages, by name. They are trusted, and
	// a chat's ID names the agent. One whose Receive fails is started again.
	Channels map[string]hermit.Channel

	// TurnTimeout, unless zero, replaces that of the settings.
	TurnTimeout time.Duration
	// Env holds KEY=value pairs for every agent, beside HERMIT_ROOT and
	// HERMIT_AGENT.
	Env []string
	// Commands are chat commands beside the bridge's, /pause, /resume and /home.
	Commands []bridge.Command
	// Ops are operations on the socket beside notify, reload and remove.
	Ops map[string]local.Op

	// Prepare, if set, may change an agent's bridge before it runs: wrap its
	// Host, or give it lifecycle funcs. It must not call the Fleet.
	Prepare func(Member, *bridge.Bridge)
	// Beside, if set, runs for as long as the agent is served with these
	// settings, and must return when ctx is done. It must not call Reload,
	// which may be waiting for it; nor may a chat command.
	Beside func(ctx context.Context, m Member)
	// OnStart, if set, is called once the agents are served and the socket is
	// open, or a full or read-only disk has refused that. It must not block.
	OnStart func()
	// OnPair is given the code with which a first user becomes the owner, and
	// a link that sends it if the bot has one. If nil, there is no pairing. A
	// Service has its own.
	OnPair func(code, link string)
	// OnWait, if set, is told when an agent begins and ceases to wait for
	// another's answer. It must not call the Fleet.
	OnWait func(agent string, waiting bool)

	// Log is silent by default.
	Log *slog.Logger

	roster
	loader loader
	anchor anchor
	socket local.Server
	gate   bridge.Gate
	hops   hopCounter
	// commands is the table that all bridges share.
	commands []bridge.Command
}

var errNotRunning = errors.New("the fleet is not running")

// Run serves the fleet until ctx is done, and returns nil when every turn and
// process has ended. It first sweeps what a crash left. If another fleet has
// the root, it fails with hermit.ErrLocked and has touched nothing. If the root
// is moved or removed, it fails at the next message, or within 25 seconds. A Fleet
// runs once.
func (f *Fleet) Run(ctx context.Context) error {
	unlock, err := f.Root.Lock()
	if err != nil {
		return fmt.Errorf("%s: %w", f.Root, err)
	}
	defer unlock()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := f.begin(ctx); err != nil {
		return err
	}
	defer f.end(stop)

	f.loader.reload(true)
	failed := make(chan error, 1+len(f.wiring.Background))
	onStart := func() {
		if f.OnStart != nil {
			f.OnStart()
		}
		for _, work := range f.wiring.Background {
			f.spawn(func() {
				if err := work(ctx); err != nil {
					failed <- err
				}
			})
		}
	}
	f.spawn(func() { failed <- f.operations().listen(ctx, onStart) })
	for name, channel := range f.wiring.Channels {
		r := receiver{name: name, channel: channel, store: f.trusted(name)}
		r.report = func(problem error) { f.problems.report("channel/"+name, problem) }
		f.spawn(func() { r.run(ctx) })
	}
	f.reception().runServices(ctx)
	f.spawn(func() {
		if err := f.Root.RemoveStrays(ctx); err != nil {
			f.log().Warn("cannot remove temporary files", "error", err)
		}
	})

	tick := time.NewTicker(rescan)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			f.loader.reload(false)
		case err := <-f.anchor.lost:
			f.announceLoss(ctx, err)
			return err
		case err := <-failed:
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
	}
}

func (f *Fleet) begin(ctx context.Context) (err error) {
	if err := f.Root.Init(); err != nil {
		return err
	}
	if f.anchor, err = newAnchor(f.Root); err != nil {
		return err
	}
	if err := f.wiring.join(ctx, f); err != nil {
		return err
	}
	f.commands = f.listCommands()
	services, err := newServices(&f.wiring, f.OnPair)
	if err != nil {
		return err
	}
	settings, err := f.Settings()
	if err != nil {
		return err
	}
	stored, err := f.readStored()
	if err != nil {
		return err
	}
	f.socket = local.Server{
		Root: f.Root, Ops: f.operations().table(), Permit: f.operations().permit,
		OnWait: f.wiring.onWait, OnListen: f.wake,
	}
	f.hops.fleet = f
	f.setUpGate(stored.Paused)
	f.gate.Save = f.wiring.announceResume(f.gate.Save)
	f.loader.fleet = f
	f.loader.files = map[string]*memberFile{}
	f.problems.open(f.Root, f.log())
	f.mu.Lock()
	f.root = f.Root
	f.ctx = ctx
	f.settings = settings
	f.stored = stored
	f.services = services
	f.bots = serviceBots(services)
	f.members = map[string]*member{}
	f.mu.Unlock()
	f.problems.clearFiles()
	if err := hermit.Sweep(f.Root.Groups()); err != nil {
		f.problems.report("sweep", fmt.Errorf("processes of an earlier run are left: %w", err))
	}
	return nil
}

func (f *Fleet) end(stop func()) {
	stop()
	f.mu.Lock()
	f.ctx = nil
	f.mu.Unlock()
	f.work.Wait()
	if f.anchor.check() == nil {
		f.catchUp()
		f.problems.clearFiles()
	}
}

func (f *Fleet) log() *slog.Logger { return cmp.Or(f.Log, slog.New(slog.DiscardHandler)) }

// Master returns the name of the master, or "" if there are no agents.
func (f *Fleet) Master() string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.master
}

// Members lists the agents that are served, by name.
func (f *Fleet) Members() []Member {
	f.mu.RLock()
	defer f.mu.RUnlock()
	var all []Member
	for _, name := range slices.Sorted(maps.Keys(f.members)) {
		all = append(all, f.members[name].Member)
	}
	return all
}

// Bridge returns the bridge that serves an agent now. A change of settings
// replaces it. A pane agent's runs only aside tasks, and sends.
func (f *Fleet) Bridge(agent string) (*bridge.Bridge, error) {
	m, err := f.member(agent)
	if err != nil {
		return nil, err
	}
	return m.bridge, nil
}

// Notify stores a reply for delivery to an agent's home chat.
func (f *Fleet) Notify(agent string, r hermit.Reply) error {
	r.Chat, r.Kind = hermit.Chat{}, cmp.Or(r.Kind, hermit.Notice)
	return f.withBridge(agent, func(m *member) error { return m.bridge.Post(r) })
}

// Announce stores a reply for r.Chat, or if that is zero the agent's home chat.
// The agent's conversation learns of it, as with [bridge.Bridge.Announce].
func (f *Fleet) Announce(agent string, r hermit.Reply) error {
	return f.withBridge(agent, func(m *member) error { return m.bridge.Announce(r) })
}

// tell is Notify for what the owner must hear even if the disk refuses it.
func (f *Fleet) tell(agent string, r hermit.Reply) error {
	return f.withBridge(agent, func(m *member) error {
		m.bridge.Tell(r)
		return nil
	})
}

// wake has an agent's bridge look again at where it can send.
func (f *Fleet) wake(agent string) {
	if b, err := f.Bridge(agent); err == nil {
		b.RetrySends()
	} else {
		f.neighbours().homeChanged(agent)
	}
}
