package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit/status"
)

const (
	opStatus = "status"
	// surveyTimeout is how long each machine has for its part of a reading.
	surveyTimeout = 5 * time.Second
)

// A response is one machine's part of a survey.
type response[A any] struct {
	machine string
	answer  A
	err     error
}

// survey asks every other machine at once, and returns their responses by name.
func survey[Q, A any](ctx context.Context, l *link, op string, question Q) []response[A] {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	var all []response[A]
	for _, machine := range l.dir.machines() {
		if l.dir.get(machineKey(machine)).ID != l.names.self.ID {
			all = append(all, response[A]{machine: machine})
		}
	}
	var asking sync.WaitGroup
	for i := range all {
		r := &all[i]
		asking.Go(func() { r.answer, r.err = askIfHere[Q, A](ctx, l, r.machine, op, question) })
	}
	asking.Wait()
	return all
}

// askIfHere is ask, but does not wait for a machine that has fallen silent. The
// server takes minutes to notice that.
func askIfHere[Q, A any](ctx context.Context, l *link, machine, op string, question Q) (answer A, err error) {
	since, err := l.down()
	if err == nil && !l.presence.of(machine).here && time.Since(since) > beatEvery {
		return answer, fmt.Errorf("the machine %s is %w", machine, ErrAway)
	}
	return ask[Q, A](ctx, l, machine, op, question)
}

// cutOff words a failure of the link as a problem of this machine.
func cutOff(failure error) string {
	return "the other machines cannot be reached, and this one goes on alone: " + failure.Error()
}

// AddTo adds the other machines to a report of this one, or a problem that says
// why it cannot. It suits [status.Reader.Elsewhere].
func (c *Client) AddTo(ctx context.Context, report *status.Report) {
	others, err := statusView().read(ctx, c, struct{}{})
	if err != nil {
		others.Problems = []string{"only this machine is shown: " + err.Error()}
	}
	report.Add(others)
}

func statusView() view[struct{}, status.Report] {
	return view[struct{}, status.Report]{"cluster-status", func(ctx context.Context, l *link, _ struct{}) (status.Report, error) {
		agents := l.dir.agentsByID()
		self := l.names.self
		all := status.Report{Time: time.Now(), Machines: []status.Machine{{
			Name: self.Machine, Place: self.Place, Local: true, Agents: len(agents[self.ID]),
		}}}
		if own := l.dir.get(machineKey(self.Machine)); own.ID == self.ID {
			all.Machines[0].Bot = own.Bot
		}
		if _, err := l.down(); err != nil {
			all.Problems = append(all.Problems, cutOff(err))
		}
		for _, r := range survey[struct{}, status.Report](ctx, l, opStatus, struct{}{}) {
			c := l.dir.get(machineKey(r.machine))
			m := status.Machine{Name: r.machine, Place: c.Place, Bot: c.Bot, Agents: len(agents[c.ID])}
			if r.err == nil {
				addReport(&all, r.machine, agents[c.ID], r.answer)
			} else {
				addAbsent(&all, l, &m, agents[c.ID], r.err)
			}
			all.Machines = append(all.Machines, m)
		}
		return all, nil
	}}
}

// addReport believes a machine only about the agents whose names it has, which are sorted.
func addReport(all *status.Report, machine string, agents []string, r status.Report) {
	owns := func(agent string) bool {
		_, found := slices.BinarySearch(agents, agent)
		return found
	}
	for _, a := range r.Agents {
		if owns(a.Name) {
			a.Machine = machine
			all.Agents = append(all.Agents, a)
		}
	}
	for _, task := range r.Tasks {
		if task.Agent == "" { // each machine has these, under the same names
			task.Name = machine + ": " + task.Name
		}
		if task.Agent == "" && (task.Late || task.Failure != "") || owns(task.Agent) {
			all.Tasks = append(all.Tasks, task)
		}
	}
	for _, problem := range r.Problems {
		all.Problems = append(all.Problems, "on "+machine+": "+strings.TrimPrefix(problem, "🟥 "))
	}
	for _, w := range r.Workers {
		w.Name = machine + ": " + w.Name
		all.Workers = append(all.Workers, w)
	}
	for _, w := range r.Runs {
		w.Name = machine + ": " + w.Name
		all.Runs = append(all.Runs, w)
	}
}

// addAbsent lists the agents of a machine that gave no report.
func addAbsent(all *status.Report, l *link, m *status.Machine, agents []string, why error) {
	_, linkDown := l.down()
	note := "its machine is away"
	switch {
	case linkDown != nil:
		note = "its machine cannot be reached from here"
		m.Away = true
	case errors.Is(why, ErrAway):
		m.Away = true
	default:
		note = "its machine gave no report"
		m.Trouble = why.Error()
		all.Problems = append(all.Problems, "on "+m.Name+": "+m.Trouble)
	}
	if m.Away {
		m.Since = l.presence.of(m.Name).last.Truncate(time.Second)
	}
	for _, name := range agents {
		r, _ := l.dir.find(name)
		all.Agents = append(all.Agents, status.Agent{Name: name, Machine: m.Name, Mode: r.Mode, State: status.Away, Since: m.Since, Note: note})
	}
}

// Machines returns a report that has only the machines, this one first, and why
// they cannot be reached, if so. It fails with [ErrAlone] if there is no cluster.
func (c *Client) Machines(ctx context.Context) (status.Report, error) {
	all, err := statusView().read(ctx, c, struct{}{})
	if err == nil && len(all.Machines) == 0 {
		err = errAlone(c.Config)
	}
	problems := slices.DeleteFunc(all.Problems, func(p string) bool {
		return !strings.HasPrefix(p, cutOff(errors.New(""))) &&
			!slices.ContainsFunc(all.Machines, func(m status.Machine) bool { return p == "on "+m.Name+": "+m.Trouble })
	})
	return status.Report{Time: cmp.Or(all.Time, time.Now()), Machines: all.Machines, Problems: problems}, err
}
