package hibernate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// The operations on the socket.
const (
	opHibernate = "hibernate"
	opWake      = "wake"
	opSuspend   = "suspend"
)

// A Part hibernates a fleet's idle agents by the hibernate table of the settings, and runs
// those that live in a pane. It answers /hibernate and /detach, and a [Control] in
// another process. The master is exempt.
type Part struct {
	// Idle, unless zero, replaces idle in hermit.toml.
	Idle time.Duration
	// MaxAwake, unless nil, replaces max_awake. A limit of 0 is none.
	MaxAwake *int
	// Exempt names more agents that hibernate only when asked to.
	Exempt []string
	// DryRun is Keeper.DryRun.
	DryRun bool
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{section} }

// CheckSettings is for [fleet.CheckSettings].
func (Part) CheckSettings(config fleet.Config) error {
	_, err := readSettings(config)
	return err
}

// Join implements fleet.Part.
func (p Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	settings, err := readSettings(f.Config)
	if err != nil {
		return err
	}
	k := &Keeper{Idle: cmp.Or(p.Idle, time.Duration(settings.Idle)), MaxAwake: int(settings.MaxAwake), DryRun: p.DryRun, Log: f.Log}
	if p.MaxAwake != nil {
		k.MaxAwake = *p.MaxAwake
	}
	s := &sleepers{fleet: f, wiring: w, keeper: k, exempt: p.Exempt}
	s.site = site{config: f.Config, tmux: pane.Tmux{Socket: settings.TmuxSocket}, env: f.Env, onSleep: s.tellParts, log: k.log()}
	panes := &paneKeeper{site: s.site, fleet: f, wiring: w, keeper: k}
	k.detachable = true
	k.Exempt = s.isExempt
	k.OnSleep = s.onSleep
	k.onPhase = func(agent string, now hermit.Phase) {
		for _, tell := range w.OnPhase {
			tell(agent, now)
		}
	}
	k.OnProblem = panes.reportWake

	w.MaxAwake = max(0, k.MaxAwake)
	w.Before = append(w.Before, panes.reclaimAll)
	w.Middleware = append(w.Middleware, s.middleware)
	w.Beside = append(w.Beside, func(ctx context.Context, m fleet.Member) {
		if m.Mode == fleet.Pane {
			panes.watch(ctx, m)
		} else {
			k.ForgetAfter(ctx, m.Agent.Name)
		}
	})
	w.Background = append(w.Background, k.Run, panes.run)
	w.OnWait = append(w.OnWait, k.SetWaiting)
	w.OnResume = append(w.OnResume, k.retryPanes)
	w.Ops[opHibernate] = s.transitionOp
	w.Ops[opWake] = s.transitionOp
	w.Ops[opSuspend] = s.suspendOp
	w.Commands = append(w.Commands, bridge.Command{
		Name: "hibernate", Help: "End the agent's processes until the next message",
		Run: func(ctx context.Context, b *bridge.Bridge, _ hermit.Message, _ string) (string, error) {
			return s.transitionOp(ctx, local.Call{Op: opHibernate, Agent: b.Agent.Name})
		},
	}, bridge.Command{Name: "detach", Help: "Close a terminal that was left attached to the agent", Run: detach})

	_ = f.Root.ClearProblems(section) // those of an earlier run, which a read-only disk keeps
	return nil
}

// sleepers joins a Keeper to a fleet.
type sleepers struct {
	site   site
	fleet  *fleet.Fleet
	wiring *fleet.Wiring
	keeper *Keeper
	exempt []string
}

func (s *sleepers) middleware(m fleet.Member) session.Middleware {
	if m.Mode == fleet.Pane {
		return nil // its bridge runs only aside tasks
	}
	return s.keeper.Middleware(m.Agent)
}

func (s *sleepers) onSleep(ctx context.Context, agent hermit.Agent) error {
	m, _ := s.fleet.Member(agent.Name) // with broken settings it still has a browser
	m.Agent = agent
	return s.site.member(m).release(ctx)
}

func (s *sleepers) tellParts(ctx context.Context, m fleet.Member) error {
	var err error
	for _, release := range s.wiring.OnSleep {
		err = errors.Join(err, release(ctx, m))
	}
	return err
}

func (s *sleepers) isExempt(agent hermit.Agent) bool {
	if agent.Name == s.fleet.Master() || slices.Contains(s.exempt, agent.Name) {
		return true
	}
	exempt, err := readExempt(s.site.config, agent.Name)
	problem := ""
	if err != nil {
		problem = fmt.Sprintf("%s is kept awake: %v", agent.Name, err)
	}
	_ = agent.Root.SetProblem("hibernate/exempt/"+agent.Name, problem) // the next check tries again
	return exempt || err != nil
}

// transitionOp takes one argument, "true" for a dry run.
func (s *sleepers) transitionOp(ctx context.Context, c local.Call) (string, error) {
	b, err := s.fleet.Bridge(c.Agent)
	if err != nil && s.fleet.Reload() == nil { // it may have been made by hand just now
		b, err = s.fleet.Bridge(c.Agent)
	}
	if err != nil {
		return "", err
	}
	t := transition{op: c.Op, agent: b.Agent, dry: slices.Contains(c.Args, "true")}
	do := s.keeper.Hibernate
	switch {
	case t.op == opWake && t.dry:
		do = s.keeper.WouldWake
	case t.op == opWake:
		do = s.keeper.Wake
	case t.dry:
		do = s.keeper.WouldHibernate
	}
	return t.describe(do(ctx, c.Agent))
}

// suspendOp closes the session of an agent that has been borrowed, and returns a
// sentence if that ended its jobs. The loan, not this hold, is what keeps it
// closed, so that it ends with the borrower.
func (s *sleepers) suspendOp(ctx context.Context, c local.Call) (string, error) {
	b, err := s.fleet.Bridge(c.Agent)
	if err != nil {
		return "", err
	}
	s.keeper.takeEnded(c.Agent) // those of an earlier close
	defer b.Release("attach")
	if err := b.Suspend(ctx, "attach", c.Agent+" is being attached to a terminal."); err != nil {
		return "", err
	}
	if ended := s.keeper.takeEnded(c.Agent); ended != (jobs{}) {
		return fmt.Sprintf("Closing %s's session has ended %s.", c.Agent, ended), nil
	}
	return "", nil
}
