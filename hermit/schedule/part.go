package schedule

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	section        = "schedule"
	defaultMaxRuns = 4
)

// Part runs the tasks of a fleet's agents, and the jobs of its other parts. On
// the socket, "cron-run" runs the task that its argument names and returns the
// result, and "cron-reload" has the files looked at now.
//
// At most max_runs tasks run at once, by [schedule] in hermit.toml: 4 by default,
// and never more than the fleet's Wiring.MaxAwake.
type Part struct{}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{section} }

// Join implements fleet.Part.
func (Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	settings := struct {
		MaxRuns uint16 `toml:"max_runs"`
	}{defaultMaxRuns}
	if err := fleet.Section(f.Path(""), section, &settings); err != nil {
		return err
	}
	s := &fleetScheduler{fleet: f}
	s.Root, s.Log = f.Root, f.Log
	s.Agents = s.served
	s.Notify = func(agent string, r hermit.Reply) error { return f.Notify(cmp.Or(agent, f.Master()), r) }
	w.Before = append(w.Before, func(context.Context) {
		s.slots.limit = min(cmp.Or(int(settings.MaxRuns), math.MaxInt), cmp.Or(w.MaxAwake, math.MaxInt))
		for _, job := range w.Jobs {
			s.Jobs = append(s.Jobs, Job{Name: job.Name, When: When{Cron: job.Cron, Zone: "Local"}, Run: job.Run})
		}
	})
	// Outermost, so that a task which has to wait wakes no agent.
	w.Middleware = slices.Insert(w.Middleware, 0, s.middleware)
	w.Channels[fleet.ScheduleChannel] = s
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
