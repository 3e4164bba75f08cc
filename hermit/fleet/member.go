package fleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
)

// A member is an agent while one bridge serves it.
type member struct {
	Member // Allow and AllowOn change in place, under roster.mu
	plan   plan
	bridge *bridge.Bridge
	cancel context.CancelFunc
	done   chan struct{}

	// gate is held for reading while the bridge is given something, and for
	// writing while it is replaced, so that two never share the queue.
	gate     sync.RWMutex
	retired  bool
	changing bool // under loader.mu
}

// A plan is the part of the settings that a running bridge cannot change.
type plan struct {
	agent        hermit.Agent
	host, model  string
	hostSettings string
	tools        string
	role         hermit.Role
	mode         Mode
	timeout      time.Duration
	transcriber  string
	noDailyLog   bool
	steer        bool
	stream       bool
	askTimeout   time.Duration
}

func (l *loader) planFor(m Member, s Settings) plan {
	f := l.fleet
	return plan{
		agent: m.Agent, host: m.Host, model: m.Model, role: m.Role, mode: m.Mode, noDailyLog: m.NoDailyLog,
		hostSettings: l.files[m.Agent.Name].host.settings,
		tools:        fmt.Sprintf("%q %#v", m.Env, m.MCP),
		timeout:      cmp.Or(f.TurnTimeout, time.Duration(m.TurnTimeout), time.Duration(s.TurnTimeout)),
		transcriber:  strings.Join(s.Transcriber, "\x00"),
		steer:        cmp.Or(m.FollowUp, s.FollowUp, f.DefaultFollowUp) == Steer,
		stream:       *cmp.Or(m.Stream, s.Stream, &f.DefaultStream),
		askTimeout:   time.Duration(cmp.Or(m.AskTimeout, s.AskTimeout)),
	}
}

// notServed says why an agent has no bridge.
type notServed struct{ error }

func (e notServed) Unwrap() error { return e.error }

// withBridge calls use with an agent whose bridge is not replaced meanwhile.
func (f *Fleet) withBridge(name string, use func(*member) error) error {
	for {
		m, err := f.member(name)
		if err != nil {
			return err
		}
		if err := f.anchor.check(); err != nil {
			return err
		}
		m.gate.RLock()
		if !m.retired {
			defer m.gate.RUnlock()
			return use(m)
		}
		m.gate.RUnlock()
	}
}

// follow serves an agent with these settings, now or once its turn has ended.
func (l *loader) follow(want Member, s Settings) error {
	f := l.fleet
	f.mu.Lock()
	m := f.members[want.Agent.Name]
	rehome := m != nil && (!slices.Equal(m.Allow, want.Allow) || !sameLists(m.AllowOn, want.AllowOn))
	if m != nil {
		m.Allow, m.AllowOn = want.Allow, want.AllowOn
	}
	f.mu.Unlock()
	if m == nil {
		return l.serve(want, s)
	}
	if rehome {
		m.bridge.RetrySends()
	}
	select {
	case <-m.done:
		return l.replace(m) // its bridge failed
	default:
	}
	if m.plan != l.planFor(want, s) && !m.changing {
		ctx := f.running()
		m.bridge.Hold("settings", "") // at once, so that no further turn has the old role
		m.changing = f.spawn(func() {
			if m.bridge.Suspend(ctx, "settings", "") != nil && ctx.Err() != nil {
				return
			}
			l.mu.Lock()
			f.alarm("agent/"+want.Agent.Name, l.replace(m))
			l.mu.Unlock()
			l.tellMove(m.plan.agent)
			l.reload(false) // a new mode changes who polls its bot
		})
	}
	return nil
}

// replace ends m's bridge and starts another on the latest settings.
func (l *loader) replace(m *member) (err error) {
	f := l.fleet
	l.retire(m, func() {
		f.mu.RLock()
		settings := f.settings
		f.mu.RUnlock()
		err = l.serve(l.files[m.Agent.Name].member, settings)
	})
	return err
}

// retire ends m's bridge, and calls then before anyone can miss it.
func (l *loader) retire(m *member, then func()) {
	f := l.fleet
	m.cancel()
	<-m.done // outside the gate, which the bridge's commands may want
	m.gate.Lock()
	defer m.gate.Unlock()
	if m.retired {
		return
	}
	m.retired = true
	then()
	f.mu.Lock()
	if f.members[m.Agent.Name] == m {
		delete(f.members, m.Agent.Name)
	}
	f.mu.Unlock()
}

// drop lets go of an agent, ending its turn.
func (l *loader) drop(name string) {
	f := l.fleet
	if m, err := f.member(name); err == nil {
		l.dismiss(m, fmt.Errorf("%s has been removed, so it will not answer", name))
	}
	delete(l.files, name)
	f.problems.report("agent/"+name, nil)
}

func (l *loader) serve(want Member, s Settings) error {
	f := l.fleet
	ctx := f.running()
	if ctx == nil {
		return nil
	}
	name := want.Agent.Name
	release, err := claim(want)
	if err != nil {
		return fmt.Errorf("%s is not served: %w", name, err)
	}
	m := &member{Member: want, plan: l.planFor(want, s), done: make(chan struct{})}
	m.bridge = &bridge.Bridge{
		Agent: want.Agent, Host: l.files[name].host.Host, Role: want.Role, Model: want.Model,
		Env: want.Environ(f.Env), MCP: want.MCP,
		Timeout: m.plan.timeout, Transcriber: s.Transcriber, NoDailyLog: want.NoDailyLog,
		Steer: m.plan.steer, Stream: m.plan.stream, AskTimeout: m.plan.askTimeout,
		AsideOnly: want.Mode == Pane,
		Route:     func(c hermit.Chat) hermit.Channel { return f.neighbours().channel(f, name, c) },
		Home:      func() (hermit.Chat, bool) { return f.Home(name) },
		Relocate: func(ctx context.Context, c hermit.Chat, err error) (hermit.Chat, error) {
			return f.topics().relocate(ctx, name, c, err)
		},
		Gate: &f.gate, Account: f.Account(want), Outage: f.outageOf(f.Account(want)),
		Commands: f.commands, Log: f.Log,
	}
	m.bridge.OnMenu = func() { f.announceMenu(name) }
	m.bridge.OnChange, m.bridge.AskIn = f.wiring.OnChange, f.wiring.AskIn
	m.bridge.OnAct = f.wiring.onAct
	if others := f.wiring.Elsewhere; others != nil {
		m.bridge.Readdress = others.Readdress
	}
	m.bridge.SessionAge = f.wiring.SessionAge
	if archive, ok := hermit.HostAs[hermit.Archive](m.bridge.Host); ok { // middleware may hide it
		m.bridge.Archive = want.Archive(archive)
	}
	if f.Prepare != nil {
		m.bridge.Commands = slices.Clone(f.commands) // it may change them
		f.Prepare(want, m.bridge)
	}
	m.bridge.Host = f.wiring.wrap(want, m.bridge.Host)
	ctx, m.cancel = context.WithCancel(ctx)
	f.mu.Lock()
	f.members[name] = m
	f.mu.Unlock()
	finish := func() {
		m.cancel()
		release()
		close(m.done)
	}
	routed := l.routed
	started := f.spawn(func() {
		defer finish()
		l.runMember(ctx, m, &want, routed)
	})
	if !started {
		finish()
	}
	return nil
}

// runMember takes want by pointer, since a copy would double each idle agent's stack.
func (l *loader) runMember(ctx context.Context, m *member, want *Member, routed <-chan struct{}) {
	f := l.fleet
	select { // or a stored reply would take its bot to be gone, and go to the home chat
	case <-routed:
	case <-ctx.Done():
		return
	}
	l.starting.Lock()
	runtime.Gosched() // to what the one before has begun
	l.starting.Unlock()
	var beside sync.WaitGroup
	for _, work := range f.wiring.Beside {
		beside.Go(func() { work(ctx, *want) })
	}
	if err := m.bridge.Run(ctx); err != nil && ctx.Err() == nil {
		f.problems.report("agent/"+want.Agent.Name, fmt.Errorf("%s has stopped, and will be started again: %w", want.Agent.Name, err))
	}
	m.cancel()
	beside.Wait()
}

// claim makes the fleet the one that answers for a bridged agent.
func claim(m Member) (release func(), err error) {
	a := m.Agent
	if _, err := os.Stat(a.Dir()); err != nil {
		return nil, fmt.Errorf("it has no workspace: %w", err)
	}
	if m.Mode == Pane {
		return func() {}, nil
	}
	return a.Claim()
}
