package coord

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// A Coordinator runs jobs. It may be used concurrently.
type Coordinator struct {
	// Root gets the checkpoints, in .hermit/runs, and the clones, in .tasks. It
	// must lie outside the checkouts, and need not be a fleet's.
	Root hermit.Root
	// Hosts are the CLIs, by the names that a Model gives them.
	Hosts map[string]hermit.Host
	// Env holds KEY=value pairs to add to the environment of each session.
	Env []string
	// Ask, if set, puts a held run's question to the user, and returns what
	// Answer.Text would hold. With no answer, or by default, the run stays held.
	Ask func(context.Context, *Run) (string, error)
	// Delegated says that the caller is an agent which does not speak for the user.
	// Ask is then not called, and Resume takes only an interrupted run, as it is.
	Delegated bool
	// Origin, if set, says whom a fleet is to tell when a run comes to rest. It is
	// given to each run that is started, or is resumed and has none.
	Origin *hermit.Origin
	// OnStart, if set, is called once Start or Resume has put the run on disk, and
	// before any work. Even a run that ends in a plain answer is then kept.
	OnStart func(*Run)
	// Journal, if set, gets the turns and usage of each run, as those of the agent in
	// its Origin. Budget, if set too, holds a run with the tripwire OverBudget.
	Journal *journal.Journal
	Budget  *budget.Keeper
	// Log gets each step. The default is silence.
	Log *slog.Logger
}

// A Model is a model on one of the Coordinator's hosts.
type Model struct {
	Host string `json:"host"`
	// Name is passed to the host. The default is the host's own.
	Name string `json:"name,omitempty"`
}

// String gives the model as host:name.
func (m Model) String() string { return strings.TrimSuffix(m.Host+":"+m.Name, ":") }

// A Job is a request and the means to meet it.
type Job struct {
	// Request is the user's words. It may be empty if there is a Plan.
	Request string `json:"request"`
	// Repos are the checkouts. Several make a portfolio.
	Repos []string `json:"repos"`
	// Plan is a written plan. By default a model supplies the facts, and a
	// controller for each repository the tasks.
	Plan *Plan `json:"plan,omitempty"`
	// Worker finds the facts, plans and writes. It is required.
	Worker Model `json:"worker"`
	// Advisor assesses plans, risks, blockers and evidence. With none, the user
	// is asked wherever the route says to consult.
	Advisor Model `json:"advisor,omitzero"`
	// EvidenceAdvisor assesses the evidence. The default is a fresh session of Advisor.
	EvidenceAdvisor Model `json:"evidence_advisor,omitzero"`
	// Branch names a new branch for the accepted work. By default the branch
	// that is checked out is fast-forwarded.
	Branch string `json:"branch,omitempty"`
	// Setup is a command that readies each clone, such as "npm ci". The default is none.
	Setup string `json:"setup,omitempty"`
	// Parallel is how many tasks may run at once. The default is 3.
	Parallel int `json:"parallel,omitempty"`
	// TurnTimeout bounds a model's turn, by default to 30 minutes, and
	// CheckTimeout a check or Setup, by default to 10.
	TurnTimeout  time.Duration `json:"turn_timeout,omitempty"`
	CheckTimeout time.Duration `json:"check_timeout,omitempty"`
}

// A driver takes one run through the workflow.
type driver struct {
	*activeRun
	checkouts checkouts
	advisor   advisor
}

func newDriver(run *activeRun) *driver {
	repos := checkouts{run}
	return &driver{activeRun: run, checkouts: repos, advisor: advisor{run, repos}}
}

// Start blocks, and takes a job as far as it can go: until it is accepted, answered, held
// or stopped, none of which is an error. If ctx ends, the error comes with the
// Run, which Resume can go on with.
func (c *Coordinator) Start(ctx context.Context, job Job) (*Run, error) {
	if blank(job.Request) && job.Plan == nil {
		return nil, errors.New("there is nothing to do: give a request or a plan")
	}
	if len(job.Repos) == 0 || job.Parallel < 0 || job.TurnTimeout < 0 || job.CheckTimeout < 0 {
		return nil, errors.New("a job needs a repository, and takes no negative limit")
	}
	if err := c.check(job); err != nil {
		return nil, err
	}
	now := time.Now()
	d := newDriver(&activeRun{Coordinator: c, checkpoint: &checkpoint{
		Run:  Run{ID: now.Format("0102-1504-") + strings.ToLower(rand.Text()[:5]), State: Running, Job: job, Started: now, Origin: c.Origin},
		Seen: map[string]*seen{}, Desks: map[string]*desk{},
	}})
	defer d.release()
	for _, dir := range job.Repos {
		if err := d.checkouts.addRepo(ctx, dir); err != nil {
			return nil, err
		}
	}
	if job.Plan != nil {
		if err := d.adopt(job.Plan); err != nil {
			return nil, err
		}
	}
	return d.drive(ctx)
}

// Resume reconciles a held or interrupted run with git, applies the answer, and
// goes on as Start does. A run that another process is driving gives hermit.ErrLocked.
func (c *Coordinator) Resume(ctx context.Context, id string, a Answer) (_ *Run, err error) {
	if _, err := Find(c.Root, id); err != nil {
		return nil, err
	}
	d := newDriver(&activeRun{Coordinator: c})
	defer d.release()
	if d.lock, err = takeLock(ctx, filepath.Join(runDir(c.Root, id), "lock"), time.Second); err != nil {
		return nil, fmt.Errorf("run %s: %w", id, err)
	}
	if d.checkpoint, err = load(c.Root, id); err != nil {
		return nil, err
	}
	if d.State != Held && d.State != Running {
		return nil, fmt.Errorf("run %s is %s, so there is nothing to resume", id, d.State)
	}
	if c.Delegated && (d.State == Held || a != Answer{}) {
		return nil, fmt.Errorf("run %s: only the user may answer a held run or change it, so ask them", id)
	}
	if a.Hold != 0 && (d.Hold == nil || d.Hold.ID != a.Hold) {
		return nil, fmt.Errorf("run %s has moved on since it asked that", id)
	}
	d.Origin = cmp.Or(d.Origin, c.Origin)
	// A worker that outlived a crash would be a second writer.
	if err := hermit.Sweep(c.Root.Groups()); err != nil {
		return nil, err
	}
	if err := d.answer(ctx, a); err != nil {
		return nil, err
	}
	return d.drive(ctx)
}

func (c *Coordinator) check(job Job) error {
	if !filepath.IsAbs(string(c.Root)) {
		return fmt.Errorf("the coordinator's root must be an absolute path, not %q", c.Root)
	}
	for i, m := range []Model{job.Worker, job.Advisor, job.EvidenceAdvisor} {
		if c.Hosts[m.Host] == nil && (i == 0 || m != Model{}) {
			return fmt.Errorf("unknown host %q: use one of: %s", m.Host, some(slices.Sorted(maps.Keys(c.Hosts))))
		}
	}
	return nil
}

func (d *driver) proceed(ctx context.Context) (*Run, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.State == Running {
		var work context.Context
		work, d.halt = context.WithCancel(ctx)
		d.fail(work, nil, d.advance(work))
		d.halt()
		if d.Hold != nil {
			d.explain(ctx)
		}
		if err := d.save(); err != nil {
			return &d.Run, err
		}
		if d.State == Running {
			d.State = Interrupted
			return &d.Run, context.Cause(ctx)
		}
		for d.State == Held && d.Ask != nil && !d.Delegated && ctx.Err() == nil {
			text, err := d.Ask(ctx, &d.Run)
			if err != nil || blank(text) {
				return &d.Run, err
			}
			if err := d.answer(ctx, Answer{Text: text}); err != nil && !errors.Is(err, ErrNoAnswer) {
				return &d.Run, err
			}
		}
	}
	return &d.Run, nil
}

// advance is the whole workflow. Each step skips what the checkpoint has done.
func (d *driver) advance(ctx context.Context) error {
	if err := errors.Join(d.checkouts.reconcile(ctx), ctx.Err()); err != nil {
		return err
	}
	if d.Route.Mode == "" {
		if err := d.findFacts(ctx); err != nil {
			return err
		}
	}
	if d.Route.Mode == Direct {
		return d.answerDirectly(ctx)
	}
	for _, step := range []func(context.Context) error{d.keep, d.checkouts.openStores, d.approve, d.plan, d.checkouts.claim, d.schedule, d.checkouts.integrate, d.checkouts.deliver} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
