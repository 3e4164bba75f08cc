package schedule

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	section        = "schedule"
	defaultMaxRuns = 4
)

// Part runs the tasks of a fleet's agents and the jobs of its other parts, sends
// reminders, and adds the chat commands /remind and /cron. On the socket:
//
//	cron-run NAME       runs a task, and returns its result
//	cron-reload         has the files looked at now
//	remind TIME TEXT    sets a reminder for a time in RFC 3339, and returns its name
//	remind-cancel NAME  removes one
//
// At most max_runs tasks run at once, by the schedule table of hermit.toml: 4 by default,
// and never more than the fleet's Wiring.MaxAwake.
type Part struct{}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{section} }

type partSettings struct {
	MaxRuns uint16 `toml:"max_runs"`
}

func readPartSettings(config fleet.Config) (partSettings, error) {
	s := partSettings{MaxRuns: defaultMaxRuns}
	err := fleet.Section(config.Path(""), section, &s)
	return s, err
}

// CheckSettings is for [fleet.CheckSettings].
func (Part) CheckSettings(config fleet.Config) error {
	_, err := readPartSettings(config)
	return err
}

// Join implements fleet.Part.
func (Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	settings, err := readPartSettings(f.Config)
	if err != nil {
		return err
	}
	s := &fleetScheduler{fleet: f}
	s.Root, s.Log = f.Root, f.Log
	s.Agents = s.served
	s.Notify = func(agent string, r hermit.Reply) error { return f.Notify(cmp.Or(agent, f.Master()), r) }
	s.Announce = func(agent string, r hermit.Reply) error { return f.Announce(cmp.Or(agent, f.Master()), r) }
	s.Spec = s.specOf
	s.Waiting = func(agent, task string) bool {
		b, err := f.Bridge(agent)
		return err == nil && b.HasTask(task)
	}
	w.Commands = append(w.Commands, s.commands()...)
	w.Before = append(w.Before, func(context.Context) {
		s.slots.limit = min(cmp.Or(int(settings.MaxRuns), math.MaxInt), cmp.Or(w.MaxAwake, math.MaxInt))
		for _, job := range w.Jobs {
			s.Jobs = append(s.Jobs, Job{Name: job.Name, When: When{Cron: job.Cron, Zone: "Local"}, Run: job.Run})
		}
	})
	// Outermost, so that a task which has to wait wakes no agent.
	w.Middleware = slices.Insert(w.Middleware, 0, s.middleware)
	w.Channels[fleet.ScheduleChannel] = s
	w.Ops["remind"] = s.remindOp
	w.Ops["remind-cancel"] = s.cancelOp
	w.SelfOps = append(w.SelfOps, "remind", "remind-cancel")
	w.Ops["cron-run"] = s.runOp
	w.Ops["cron-reload"] = func(context.Context, local.Call) (string, error) {
		s.Reload()
		return "", nil
	}
	return nil
}

type fleetScheduler struct {
	Scheduler
	fleet *fleet.Fleet
	slots slots
}

func (s *fleetScheduler) middleware(m fleet.Member) session.Middleware {
	return func(inner hermit.Host) hermit.Host { return boundedHost{inner, m.Agent.Name, &s.slots} }
}

func (s *fleetScheduler) served() []hermit.Agent {
	var agents []hermit.Agent
	for _, m := range s.fleet.Members() {
		agents = append(agents, m.Agent)
	}
	return agents
}

func (s *fleetScheduler) runOp(ctx context.Context, c local.Call) (string, error) {
	b, err := s.fleet.Bridge(c.Agent)
	switch {
	case err != nil:
		return "", err
	case len(c.Args) != 1:
		return "", errors.New("name one task")
	case c.Caller != nil:
		// Its turn would wait for the task, and the task perhaps for its turn.
		return "", errors.New("an agent cannot wait for a task: do the work in this turn, or add a task with --at")
	}
	s.slots.putFirst(c.Agent) // a person waits for this one
	result, err := s.RunNow(ctx, b.Agent, c.Args[0])
	if result.Kind == hermit.Failure {
		err = errors.New(result.Text)
	}
	return result.Text, err
}

// specOf takes the role from the settings as they are now, since a bridge keeps
// its own until its turn has ended.
func (s *fleetScheduler) specOf(a hermit.Agent) (hermit.Spec, error) {
	m, err := s.fleet.Member(a.Name)
	if err != nil {
		return hermit.Spec{}, err
	}
	b, err := s.fleet.Bridge(a.Name)
	if err != nil {
		return hermit.Spec{}, err
	}
	return hermit.Spec{Agent: &m.Agent, Role: m.Role, Dir: m.Agent.WorkDir(), Env: b.Env}, nil
}

func (s *fleetScheduler) remindOp(_ context.Context, c local.Call) (string, error) {
	b, err := s.fleet.Bridge(c.Agent)
	if err != nil {
		return "", err
	}
	if len(c.Args) != 2 {
		return "", errors.New("give a time and a text")
	}
	due, err := time.Parse(time.RFC3339, c.Args[0])
	if err != nil {
		return "", err
	}
	r, err := Remind(b.Agent, Reminder{Due: due, Text: c.Args[1], Chat: s.fleet.AskingChat(c)})
	if err != nil {
		return "", err
	}
	s.Reload()
	return r.Name, nil
}

func (s *fleetScheduler) cancelOp(_ context.Context, c local.Call) (string, error) {
	b, err := s.fleet.Bridge(c.Agent)
	switch {
	case err != nil:
		return "", err
	case len(c.Args) != 1:
		return "", errors.New("name one reminder")
	case c.Caller != nil && c.Caller.Role == hermit.Reviewer:
		return "", errors.New("a reviewer may not remove a reminder")
	}
	return "", CancelReminder(b.Agent, c.Args[0])
}
