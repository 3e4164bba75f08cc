package hibernate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A paneKeeper follows a fleet's agents into their panes and out again.
type paneKeeper struct {
	site   site
	fleet  *fleet.Fleet
	wiring *fleet.Wiring
	keeper *Keeper

	// leaving holds the bridged agents that are still busy in a pane.
	leaving nameSet
	// deaf holds the sleeping agents whose last peek failed.
	deaf nameSet
}

// watch keeps a pane agent until ctx is done.
func (p *paneKeeper) watch(ctx context.Context, served fleet.Member) {
	m := p.site.member(served)
	p.keeper.Watch(ctx, m.Agent, m.body(), paneBot{p, m})
	p.reportPeek(m.Agent.Name, nil)
	p.reportWake(m.Agent, nil)
	p.reclaim(context.WithoutCancel(ctx), m.Agent.Name)
}

func (p *paneKeeper) run(ctx context.Context) error {
	tick := time.NewTicker(5 * time.Second)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		for _, name := range p.deaf.list() {
			state, _ := hermit.Agent{Root: p.fleet.Root, Name: name}.State()
			if state.Phase != hermit.Hibernated { // and so it is peeked at no more
				p.reportPeek(name, nil)
			}
		}
		for _, name := range p.leaving.list() {
			p.reclaim(ctx, name)
			_ = p.fleet.Reload() // it fails only once the fleet has stopped
		}
	}
}

// reclaimAll finds the agents whose mode was changed while no fleet ran.
func (p *paneKeeper) reclaimAll(ctx context.Context) {
	hosts := p.site.paneHosts()
	if len(hosts) == 0 {
		return
	}
	panes, _ := p.site.tmux.Panes(ctx, "") // tmux need not be installed
	for _, in := range panes {
		for _, cli := range hosts {
			if name, ok := strings.CutPrefix(in.Session, tmuxPrefix(cli)); ok {
				p.reclaim(ctx, name)
			}
		}
	}
}

// reclaim hibernates the pane of an agent that is now bridged, so that the
// bridge wakes it on the same conversation. A busy one is left to finish.
func (p *paneKeeper) reclaim(ctx context.Context, name string) {
	err := p.endPane(ctx, name)
	busy := errors.Is(err, ErrBusy)
	if err != nil && !busy {
		p.site.log.Warn("cannot end the pane of an agent that is now bridged", "agent", name, "error", err)
	}
	p.leaving.set(name, busy, nil)
}

func (p *paneKeeper) endPane(ctx context.Context, name string) error {
	read, err := p.fleet.Member(name)
	m := p.site.member(read)
	if err != nil || m.Mode != fleet.Bridged || m.Bare || m.cli.Pane == nil {
		return nil // it is not ours to end
	}
	if m.inPane(ctx) {
		if _, err := m.machine().Hibernate(ctx); err != nil {
			return err
		}
	}
	return m.body().Close(ctx)
}

// reportWake tells the home chat and the status that a pane cannot be woken, or
// with nil ends that problem.
func (p *paneKeeper) reportWake(agent hermit.Agent, err error) {
	text := ""
	if err != nil {
		text = fmt.Sprintf("%s could not be woken, and it will be tried again: %v", agent.Name, err)
		_ = p.fleet.Notify(agent.Name, hermit.Reply{Text: text}) // the Keeper has logged it
	}
	_ = agent.Root.SetProblem("hibernate/wake/"+agent.Name, text)
}

// reportPeek keeps a problem standing for as long as peeks fail.
func (p *paneKeeper) reportPeek(name string, err error) {
	p.deaf.set(name, err != nil, func() {
		text := ""
		if err != nil {
			text = fmt.Sprintf("no message can wake %s, since its bot cannot be peeked at: %v", name, err)
		}
		_ = p.fleet.Root.SetProblem("hibernate/peek/"+name, text) // the Keeper has logged it
	})
}

// A paneBot peeks at whichever bot the agent has now.
type paneBot struct {
	panes  *paneKeeper
	member member
}

func (b paneBot) Pending(ctx context.Context) (bool, error) {
	pending, err := b.peek(ctx)
	if !errors.Is(err, context.Canceled) {
		b.panes.reportPeek(b.member.Agent.Name, err)
	}
	return pending, err
}

func (b paneBot) peek(ctx context.Context) (bool, error) {
	m, newBot := b.member, b.panes.wiring.Bot
	if m.cli.Pane == nil {
		return false, nil
	}
	token, err := m.cli.Pane.Token(m.config, m.Member)
	if err != nil || token == "" {
		return false, err
	}
	if newBot == nil {
		return false, errors.New("the fleet has no way to reach bots")
	}
	bot, ok := newBot(m.Agent.Name, token, func(error) {}).(hermit.Peeker)
	if !ok {
		return false, errors.ErrUnsupported
	}
	return bot.Pending(ctx)
}

// A nameSet is a set of agents that is safe for concurrent use.
type nameSet struct {
	mu    sync.Mutex
	names map[string]bool
}

// set adds or removes a name. If that is a change, it calls changed (which may be
// nil) before any other can be made.
func (s *nameSet) set(name string, in bool, changed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names[name] == in {
		return
	}
	if s.names == nil {
		s.names = map[string]bool{}
	}
	if in {
		s.names[name] = true
	} else {
		delete(s.names, name)
	}
	if changed != nil {
		changed()
	}
}

func (s *nameSet) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.names))
}
