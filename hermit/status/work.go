package status

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// endedRunAge is how long a run that is over stays in a report.
const endedRunAge = 24 * time.Hour

// Work is a worker or a coordinator's run, as one line of a Report.
type Work struct {
	// Name is the worker's slug or the run's id.
	Name string `json:"name"`
	// State is a worker.State or a coord.State, and Since the time of its last step.
	State   string    `json:"state"`
	Since   time.Time `json:"since"`
	Request string    `json:"request"`
	Repos   []string  `json:"repos"`
	// Agent is the agent that started it, if one did.
	Agent string `json:"agent,omitempty"`
	// Note says what it waits for.
	Note string `json:"note,omitempty"`
	// Usage is known only of a run.
	Usage hermit.Usage `json:"usage,omitzero"`
}

// readWork fills in the workers and runs, and what is broken among them.
func (r Reader) readWork(ctx context.Context, report *Report) {
	report.Workers, report.Runs = []Work{}, []Work{}
	var workers []worker.Status
	var errWorkers error
	if r.Crew != nil {
		workers, errWorkers = r.Crew.Look(ctx)
	}
	for _, s := range workers {
		report.Workers = append(report.Workers, Work{
			Name: s.Slug, State: string(s.State), Since: s.Since, Request: s.Request,
			Repos: []string{cmp.Or(s.Repo, s.Dir)}, Agent: agentOf(s.Origin), Note: s.Reason,
		})
	}
	runs, errRuns := coord.Runs(r.Config.Root)
	for _, run := range runs {
		w := Work{Name: run.ID, State: string(run.State), Since: run.Started, Request: run.Request(), Agent: agentOf(run.Origin), Usage: run.Usage}
		if len(run.Journal) > 0 {
			w.Since = run.Journal[len(run.Journal)-1].Time
		}
		for _, repo := range run.Repos {
			w.Repos = append(w.Repos, repo.Dir)
		}
		if run.Hold != nil {
			w.Note = run.Hold.Error()
		}
		if !run.Ended() || time.Since(w.Since) < endedRunAge {
			report.Runs = append(report.Runs, w)
		}
	}
	if err := errors.Join(errWorkers, errRuns); err != nil {
		report.Problems = append(report.Problems, err.Error())
	}
}

func agentOf(o *hermit.Origin) string { return cmp.Or(o, &hermit.Origin{}).Agent }

// rank puts first what needs a person, and last what is over.
func (w Work) rank() int {
	switch w.State {
	case string(worker.Working), string(coord.Running):
		return 1
	case string(worker.Done), string(coord.Accepted), string(coord.Answered):
		return 2
	case string(coord.Stopped):
		return 3
	}
	return 0
}

func (w Work) icon() string { return []string{"✋", "🟨", "✅", "⚫"}[w.rank()] }

func (w Work) repoNames() string {
	var names []string
	for _, dir := range w.Repos {
		names = append(names, filepath.Base(dir))
	}
	return strings.Join(names, ", ")
}

func (w Work) about() string { return fmt.Sprintf("%.60s", internal.OneLine(w.Request)) }

// workTable has kind as the heading of the names.
func workTable(kind string, all []Work, now time.Time) string {
	if len(all) == 0 {
		return ""
	}
	rows := [][]string{{"  ", kind, "STATE", "LAST STEP", "REPO", "BY", "REQUEST"}}
	for _, w := range all {
		rows = append(rows, []string{w.icon(), w.Name, w.State, ago(w.Since, now), w.repoNames(), w.Agent, w.about()})
	}
	return "\n" + align(rows)
}

func workDigest(kind string, all []Work) string {
	all = slices.Clone(all)
	slices.SortStableFunc(all, func(a, b Work) int { return a.rank() - b.rank() })
	var lines []string
	for _, w := range all[:min(digestOthers, len(all))] {
		lines = append(lines, fmt.Sprintf("%s %s **%s** · %s", w.icon(), kind, literal(w.Name), literal(w.State+" · "+w.repoNames()+" · "+w.about())))
	}
	return paragraph(lines, len(all))
}
