package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/claudepane"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hibernate"
)

// sleepSettings is the [hibernate] section of hermit.toml.
type sleepSettings struct {
	Idle     fleet.Duration `toml:"idle"`
	MaxAwake uint16         `toml:"max_awake"`
	// TmuxSocket is the server of the pane agents. The default is tmux's own.
	TmuxSocket string `toml:"tmux_socket"`
}

// agentSleepSettings is the [hibernate] section of <name>.toml.
type agentSleepSettings struct {
	Exempt bool `toml:"exempt"`
}

func readSleepSettings(config fleet.Config) (s sleepSettings, err error) {
	if err = fleet.Section(config.Path(""), "hibernate", &s); s.TmuxSocket != "" && !filepath.IsAbs(s.TmuxSocket) {
		err = fmt.Errorf("%s: hibernate.tmux_socket must be an absolute path", config.Path(""))
	}
	return s, err
}

// sleepPart hibernates idle agents, and runs those that live in a pane.
func (a *app) sleepPart(cmd *cobra.Command) part {
	idle := cmd.Flags().Duration("idle", 0, "hibernate an agent after this long (default: $IDLE_THRESHOLD_SEC, else the settings', else 48h)")
	maxAwake := cmd.Flags().Int("max-awake", 0, "how many agents may be awake at once, beside the master (default: the settings', else no limit)")
	return func(f *fleet.Fleet) (func(context.Context) error, error) {
		settings, err := readSleepSettings(f.Config)
		if err != nil {
			return nil, err
		}
		k := &hibernate.Keeper{Idle: time.Duration(settings.Idle), MaxAwake: int(settings.MaxAwake), Log: f.Log}
		if text := strings.TrimSpace(os.Getenv("IDLE_THRESHOLD_SEC")); text != "" {
			seconds, err := strconv.ParseUint(text, 10, 64)
			if err != nil || seconds == 0 {
				return nil, fmt.Errorf("IDLE_THRESHOLD_SEC is %q: give a positive number of seconds, such as 172800", text)
			}
			k.Idle = time.Duration(min(seconds, math.MaxInt32)) * time.Second
		}
		if cmd.Flags().Changed("idle") && *idle <= 0 || *maxAwake < 0 {
			return nil, wrongCall("--idle must be positive, such as 48h, and --max-awake a count, or 0 for no limit")
		}
		if k.Idle = cmp.Or(*idle, k.Idle); cmd.Flags().Changed("max-awake") {
			k.MaxAwake = *maxAwake
		}
		if k.DryRun, err = isDryRun(cmd); err != nil {
			return nil, err
		}
		s := &sleepers{app: a, fleet: f, settings: settings, keeper: k, leaving: map[string]bool{}, deaf: map[hermit.Agent]bool{}}
		s.wire()
		s.reclaimAll(cmd.Context())
		_ = f.Root.ClearProblems("hibernate") // those of an earlier run, which a read-only disk keeps
		return s.run, nil
	}
}

// sleepers joins a Keeper to a fleet.
type sleepers struct {
	app      *app
	fleet    *fleet.Fleet
	settings sleepSettings
	keeper   *hibernate.Keeper

	mu sync.Mutex
	// leaving holds the bridged agents that are still busy in a pane.
	leaving map[string]bool
	// deaf holds the sleeping agents whose last peek failed.
	deaf map[hermit.Agent]bool
}

func (s *sleepers) wire() {
	f, k := s.fleet, s.keeper
	k.Exempt, k.OnProblem, f.OnWait = s.exempt, s.problem, k.SetWaiting
	k.OnSleep = func(ctx context.Context, agent hermit.Agent) error {
		m, _ := f.Member(agent.Name) // with broken settings it still has a browser
		m.Agent = agent
		return s.app.onSleep(ctx, s.pane(m))
	}
	prepare, beside := f.Prepare, f.Beside
	f.Prepare = func(m fleet.Member, b *bridge.Bridge) {
		if prepare(m, b); m.Mode != fleet.Pane {
			b.Host = k.Wrap(m.Agent, b.Host)
		}
	}
	f.Beside = func(ctx context.Context, m fleet.Member) {
		var other sync.WaitGroup
		defer other.Wait()
		if beside != nil {
			other.Go(func() { beside(ctx, m) })
		}
		if m.Mode != fleet.Pane {
			k.ForgetAfter(ctx, m.Agent.Name)
			return
		}
		p := s.pane(m)
		k.Watch(ctx, m.Agent, p.Body(), paneBot{s, p})
		s.peeked(m.Agent, nil)
		_ = f.Root.SetProblem("hibernate/wake/"+m.Agent.Name, "")
		s.reclaim(context.WithoutCancel(ctx), m.Agent.Name)
	}
	f.Ops["hibernate"], f.Ops["wake"], f.Ops["suspend"] = s.transition, s.transition, s.suspend
	f.Commands = append(f.Commands, bridge.Command{
		Name: "hibernate", Help: "End the agent's processes until the next message",
		Run: func(ctx context.Context, b *bridge.Bridge, _ hermit.Message, _ string) (string, error) {
			return s.transition(ctx, local.Call{Op: "hibernate", Agent: b.Agent.Name})
		},
	})
}

func (s *sleepers) pane(m fleet.Member) claudepane.Agent {
	return s.app.paneOf(s.fleet.Config, s.settings, m)
}

func (s *sleepers) exempt(agent hermit.Agent) bool {
	if agent.Name == s.fleet.Master() || agent.Name == strings.TrimSpace(os.Getenv("HIBERNATOR_SELF")) {
		return true
	}
	var own agentSleepSettings
	problem := ""
	if err := fleet.Section(s.fleet.Path(agent.Name), "hibernate", &own); err != nil {
		problem = fmt.Sprintf("%s is kept awake: %v", agent.Name, err)
	}
	_ = s.fleet.Root.SetProblem("hibernate/exempt/"+agent.Name, problem)
	return own.Exempt || problem != ""
}

func (s *sleepers) problem(agent hermit.Agent, err error) {
	text := ""
	if err != nil {
		text = fmt.Sprintf("%s could not be woken, and it will be tried again: %v", agent.Name, err)
		_ = s.fleet.Notify(agent.Name, hermit.Reply{Text: text}) // the Keeper has logged it
	}
	_ = s.fleet.Root.SetProblem("hibernate/wake/"+agent.Name, text)
}

// transition takes one argument, "true" for a dry run.
func (s *sleepers) transition(ctx context.Context, c local.Call) (string, error) {
	b, err := s.fleet.Bridge(c.Agent)
	if err != nil && s.fleet.Reload() == nil { // it may have been made by hand just now
		b, err = s.fleet.Bridge(c.Agent)
	}
	if err != nil {
		return "", err
	}
	do, dry := s.keeper.Hibernate, slices.Contains(c.Args, "true")
	switch wake := c.Op == "wake"; {
	case wake && dry:
		do = s.keeper.WouldWake
	case wake:
		do = s.keeper.Wake
	case dry:
		do = s.keeper.WouldHibernate
	}
	changed, err := do(ctx, c.Agent)
	return describeTransition(c.Op, b.Agent, changed, dry, err)
}

// suspend closes the session of an agent that has been borrowed. The loan, not
// this hold, is what keeps it closed, so that it ends with the borrower.
func (s *sleepers) suspend(ctx context.Context, c local.Call) (string, error) {
	b, err := s.fleet.Bridge(c.Agent)
	if err != nil {
		return "", err
	}
	defer b.Release("attach")
	return "", b.Suspend(ctx, "attach", c.Agent+" is being attached to a terminal.")
}

// reclaimAll finds the agents whose mode was changed while no fleet ran.
func (s *sleepers) reclaimAll(ctx context.Context) {
	panes, _ := (&pane.Tmux{Socket: s.settings.TmuxSocket}).Panes(ctx, "") // tmux need not be installed
	for _, p := range panes {
		if name, ok := strings.CutPrefix(p.Session, claudepane.Prefix); ok {
			s.reclaim(ctx, name)
		}
	}
}

// reclaim hibernates the pane of an agent that is now bridged, so that the
// bridge wakes it on the same conversation. A busy one is left to finish.
func (s *sleepers) reclaim(ctx context.Context, name string) {
	m, err := s.fleet.Member(name)
	if err == nil && m.Mode == fleet.Bridged && m.Host == "claude" && !m.Bare {
		p := s.pane(m)
		if p.InPane(ctx) {
			_, err = s.app.machine(p).Hibernate(ctx)
		}
		if err == nil {
			err = p.Body().Close(ctx)
		}
		if err != nil && !errors.Is(err, hibernate.ErrBusy) {
			s.fleet.Log.Warn("cannot end the pane of an agent that is now bridged", "agent", name, "error", err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leaving[name] = true; !errors.Is(err, hibernate.ErrBusy) {
		delete(s.leaving, name)
	}
}

func (s *sleepers) run(ctx context.Context) error {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	keeping.Go(func() { _ = s.keeper.Run(ctx) })
	for tick := time.Tick(5 * time.Second); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		s.mu.Lock()
		names, deaf := slices.Collect(maps.Keys(s.leaving)), slices.Collect(maps.Keys(s.deaf))
		s.mu.Unlock()
		for _, agent := range deaf {
			if state, _ := agent.State(); state.Phase != hermit.Hibernated { // and so it is peeked at no more
				s.peeked(agent, nil)
			}
		}
		for _, name := range names {
			s.reclaim(ctx, name)
			_ = s.fleet.Reload()
		}
	}
}

// peeked keeps a problem standing for as long as peeks fail.
func (s *sleepers) peeked(agent hermit.Agent, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch key := "hibernate/peek/" + agent.Name; {
	case err != nil && !s.deaf[agent]:
		s.deaf[agent] = true
		_ = s.fleet.Root.SetProblem(key, fmt.Sprintf("no message can wake %s, since its bot cannot be peeked at: %v", agent.Name, err))
	case err == nil && s.deaf[agent]:
		delete(s.deaf, agent)
		_ = s.fleet.Root.SetProblem(key, "")
	}
}

// A paneBot peeks at whichever bot the agent has now.
type paneBot struct {
	sleepers *sleepers
	pane     claudepane.Agent
}

func (b paneBot) Pending(ctx context.Context) (pending bool, err error) {
	token, err := b.pane.Token()
	if err == nil && token != "" {
		pending, err = b.sleepers.app.bot(token).Pending(ctx)
	}
	if !errors.Is(err, context.Canceled) {
		b.sleepers.peeked(b.pane.Member.Agent, err)
	}
	return pending, err
}
