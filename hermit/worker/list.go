package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

const (
	pullMaxAge = 30 * time.Second
	ghPatience = 10 * time.Second
	ghAtOnce   = 8
)

// A Status is a worker as it is now.
type Status struct {
	Worker
	Progress
	// Alive says that the command in its pane still runs.
	Alive bool `json:"alive"`
	// Event is the last thing that it did, with the Tool if there was one, and
	// Idle the seconds since. Where the map of events has nothing, Event is empty
	// and Idle counts from the last write to the transcript.
	Event string `json:"last_event"`
	Tool  string `json:"tool,omitempty"`
	Idle  int64  `json:"idle_seconds"`
	// Goal is empty for a worker that was not told to keep going.
	Goal          GoalState `json:"goal"`
	Continuations int       `json:"continuations"`
	// Pull is the newest pull request from its branch, if gh knows one.
	Pull *PullRequest `json:"pull_request"`
}

// A PullRequest is what GitHub's CLI says of one.
type PullRequest struct {
	Number int `json:"number"`
	// State is OPEN, MERGED or CLOSED.
	State string `json:"state"`
	URL   string `json:"url"`
}

// List describes the workers, ordered by slug. What gh says is kept for 30 s.
// The error names what is broken among the records and the events; all that
// could be read is returned with it.
func (c *Crew) List(ctx context.Context) ([]Status, error) { return c.list(ctx, true) }

// Look is List without the pull requests, and so without the network.
func (c *Crew) Look(ctx context.Context) ([]Status, error) { return c.list(ctx, false) }

func (c *Crew) list(ctx context.Context, pulls bool) ([]Status, error) {
	records, err := c.store().readAll()
	var events []pane.Event
	if c.Events != "" && (pulls || len(records) > 0) {
		var broken error
		events, broken = c.Events.List()
		err = errors.Join(err, broken)
	}
	all := make([]Status, len(records))
	var work errgroup.Group
	work.SetLimit(ghAtOnce)
	for i, r := range records {
		work.Go(func() error {
			all[i] = c.status(ctx, r, events)
			if pulls {
				all[i].Pull = c.pull(ctx, r)
			}
			return nil
		})
	}
	return all, errors.Join(err, work.Wait())
}

func (c *Crew) status(ctx context.Context, r record, events []pane.Event) Status {
	s := Status{Worker: r.Worker, Alive: r.Process.Alive()}
	s.Progress = c.progress(ctx, r.current(events), s.Alive)
	if r.GoalID != "" {
		s.Goal, s.Continuations = r.goal().State()
	}
	last := r.Started
	if i := slices.IndexFunc(events, r.caused); i >= 0 {
		s.Event, s.Tool, last = events[i].Name, events[i].Tool, events[i].Time
	}
	// A CLI with no hooks reports nothing once a person has taken over.
	if host := c.Hosts[r.Host]; host.CLI != nil && r.Session != "" && (s.Event == "" || host.Hooked == nil) {
		if t, err := host.CLI.Inspect(ctx, r.Dir, r.Session); err == nil && t.Modified.After(last) {
			last = t.Modified
		}
	}
	s.Idle = max(0, int64(time.Since(last).Seconds()))
	return s
}

// caused reports whether e is r's. The pane counts too, since /clear changes the
// session; zellij's ID of a pane is its server and its number.
func (r record) caused(e pane.Event) bool {
	return e.Dir == r.Dir && !e.Time.Before(r.Started) &&
		(r.Session != "" && e.Session == r.Session || e.Pane == r.Pane || e.Server+":"+e.Pane == r.Pane)
}

func (c *Crew) pull(ctx context.Context, r record) *PullRequest {
	gh, err := exec.LookPath(cmp.Or(c.GH, "gh"))
	if err != nil || r.Branch == "" {
		return nil
	}
	cache := c.store().path(r.Slug, pullFile)
	var answer []byte
	if info, err := os.Stat(cache); err == nil && time.Since(info.ModTime()).Abs() < pullMaxAge {
		answer, _ = os.ReadFile(cache)
	} else {
		asking, cancel := context.WithTimeout(ctx, ghPatience)
		defer cancel()
		// A failure is kept too, so that a signed-out or offline gh slows one call in 30 s.
		answer, _ = c.repos().command(asking, r.Repo, gh, "pr", "list", "--head", r.Branch, "--state", "all", "--limit", "1", "--json", "number,state,url,createdAt").Output()
		if _, err := c.store().read(r.Slug); err == nil && ctx.Err() == nil {
			_ = hermit.WriteFile(cache, answer)
		}
	}
	var pulls []struct {
		PullRequest
		Created time.Time `json:"createdAt"`
	}
	if json.Unmarshal(answer, &pulls) != nil || len(pulls) == 0 {
		return nil
	}
	// GitHub remembers a branch's name after the branch is gone.
	newest := pulls[0]
	if newest.State != "OPEN" && newest.Created.Before(r.Started) {
		return nil
	}
	return &newest.PullRequest
}
