package coord

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// A Tripwire is a reason to hold a run.
type Tripwire string

// The tripwires.
const (
	Ownership Tripwire = "ownership"  // a change outside what its writer owns
	Overlap   Tripwire = "overlap"    // two writers of one file
	Failure   Tripwire = "failure"    // a failure that is unexplained or repeated
	Claim     Tripwire = "claim"      // a claim against the evidence
	Stale     Tripwire = "stale"      // the revision is not the one that the evidence is for
	Authority Tripwire = "authority"  // something that only the user may decide
	Malformed Tripwire = "malformed"  // a verdict, facts or plan that failed its rubric twice
	GitConfig Tripwire = "git-config" // a change to git's config or hooks
	// OverBudget is no fault of the run's: see [Run.AwaitsBudget].
	OverBudget Tripwire = "budget"
)

// A Finding is a tripwire and what tripped it.
type Finding struct {
	Tripwire Tripwire `json:"tripwire"`
	Detail   string   `json:"detail"`
}

func (f Finding) Error() string { return string(f.Tripwire) + ": " + f.Detail }

// A Hold is why a run waits for the user.
type Hold struct {
	Finding
	// ID tells this hold from the run's others.
	ID int `json:"id,omitempty"`
	// Task is the id of the task that tripped it, if one did.
	Task string `json:"task,omitempty"`
	// Evidence is the checkpoint as it was just after the hold, with the receipts.
	Evidence string `json:"evidence,omitempty"`
	// Route is the run's route with this finding among the facts.
	Route Decision `json:"route"`
	// Question says which answers there are.
	Question string `json:"question"`
	// Answers are the words among them, and TakesWords says that any other text is one too.
	Answers    []string `json:"answers,omitempty"`
	TakesWords bool     `json:"takes_words,omitempty"`
}

// errHeld unwinds the work once the run is held.
var errHeld = errors.New("the run is held")

// hold stops all work. It is the first thing that a tripwire does, and explain
// is the rest. A second finding is met again when the run resumes.
func (a *activeRun) hold(t *Progress, wire Tripwire, format string, args ...any) error {
	if a.Hold != nil {
		return errHeld
	}
	a.halt()
	a.State, a.Hold = Held, &Hold{Finding: Finding{wire, fmt.Sprintf(format, args...)}, ID: len(a.Run.Journal) + 1}
	if t != nil {
		a.Hold.Task = t.ID
	}
	a.note("held: %v", a.Hold.Finding)
	return errors.Join(errHeld, a.keep(context.Background()))
}

// holdAt holds at a gate that the user's yes opens. Evidence has no such gate.
func (a *activeRun) holdAt(gate string, t *Progress, wire Tripwire, format string, args ...any) error {
	if a.Hold == nil {
		a.Pending = gate
	}
	return a.hold(t, wire, format, args...)
}

func (cp *checkpoint) cleared(gate string) bool { return slices.Contains(cp.Cleared, gate) }

// fail holds on an error that no step has explained.
func (a *activeRun) fail(ctx context.Context, t *Progress, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	found := Finding{Failure, err.Error()}
	errors.As(err, &found)
	_ = a.hold(t, found.Tripwire, "%s", found.Detail)
}

// explain captures the evidence, once nothing runs any more, and then re-routes.
func (d *driver) explain(ctx context.Context) {
	h, t := d.Hold, d.task(d.Hold.Task)
	if h.Tripwire == OverBudget {
		h.Route = d.Route
		h.Question = `A running fleet has it go on once there is budget. Answer "again" to try now, or "stop" to end the run.`
		h.Answers = []string{"again", "stop"}
		return
	}
	if t != nil && t.Receipt == nil && t.Dir != "" && d.pinsHold(t) {
		t.Receipt, _, _ = Inspection{Task: t.ID, Repo: t.Dir, Base: t.Base, Own: t.Own}.take(ctx, d.checkouts.bench(t.Repo))
		if t.Receipt != nil {
			t.Receipt.find(Failure, "the checks were not run")
			t.Receipt.Passed = false
		}
	}
	path := filepath.Join(runDir(d.Root, d.ID), fmt.Sprintf("hold-%d.json", len(d.Run.Journal)))
	err := hermit.WriteFile(path, []byte(asJSON(d.Run)))
	if err == nil && d.Job.Plan != nil {
		err = hermit.WriteFile(filepath.Join(filepath.Dir(path), "plan.toml"), []byte(d.Job.Plan.toml()))
	}
	if err != nil {
		d.note("the evidence could not be saved: %v", err)
	} else {
		h.Evidence = path
		d.note("evidence captured in %s", path)
	}

	f := d.Route.Facts
	f.Ask, f.Uncertainty = distinct(f.Ask, []string{string(h.Tripwire)}), distinct(f.Uncertainty, []string{h.Detail})
	if h.Tripwire == Overlap {
		f.Writers = max(f.Writers, 2)
	}
	blocked := t != nil && (h.Tripwire == Failure || h.Tripwire == Claim) && d.Job.Advisor != Model{}
	if blocked {
		f.Consult = distinct(f.Consult, []string{"blocker"})
	}
	h.Route, h.Question = Route(f), d.question()
	h.Answers, h.TakesWords = d.answers(), h.Task != "" || d.canReplan()
	d.note("re-routed: %v", h.Route)
	if blocked && d.save() == nil {
		d.advisor.diagnose(ctx, t)
	}
}

func (cp *checkpoint) answers() (words []string) {
	if cp.Pending != "" {
		words = append(words, "yes")
	}
	if !cp.needsYes() {
		words = append(words, "again")
	}
	if cp.Hold.Task != "" {
		words = append(words, "restart")
	}
	return append(words, "stop")
}

func (cp *checkpoint) question() string {
	var choices []string
	add := func(offered bool, choice string) {
		if offered {
			choices = append(choices, choice)
		}
	}
	task := cp.Hold.Task != ""
	add(cp.Pending != "", `"yes" to go on as things are`)
	add(!cp.needsYes(), `"again" to look again`)
	add(task, `"restart" to begin the task afresh`)
	add(task, "other words to give them to the worker")
	add(!task && cp.canReplan() && !cp.AwaitsBudget(), "other words to add them to the request")
	return "Answer " + strings.Join(choices, ", ") + `, or "stop" to end the run.`
}

// An Answer is the user's word on a held run. The zero value looks again.
type Answer struct {
	// Text is "yes", "again", "restart", "stop" or other words, as
	// Hold.Question offers them. No answer overrules a receipt or widens a role.
	Text string
	// Plan, if set, replaces the plan. Of an accepted task only the checks can change.
	Plan *Plan
	// Advisor and EvidenceAdvisor, if set, replace the job's.
	Advisor, EvidenceAdvisor Model
	// Hold, unless 0, is the ID of the hold that this answers. At any other it is refused.
	Hold int
}

// ErrNoAnswer means that an Answer is not among those that the run takes. The run is unchanged.
var ErrNoAnswer = errors.New("that does not answer the question")

func (cp *checkpoint) needsYes() bool { return strings.HasPrefix(cp.Pending, approvalGate) }

// canReplan reports whether the plan is a model's, with no work done on it.
func (cp *checkpoint) canReplan() bool {
	return (cp.Job.Plan == nil || cp.Drafted) && !slices.ContainsFunc(cp.Tasks, func(t *Progress) bool { return t.State != Waiting })
}

func (d *driver) answer(ctx context.Context, a Answer) error {
	if a.Advisor != (Model{}) {
		d.Job.Advisor = a.Advisor
	}
	if a.EvidenceAdvisor != (Model{}) {
		d.Job.EvidenceAdvisor = a.EvidenceAdvisor
	}
	if err := d.check(d.Job); err != nil {
		return err
	}
	if a.Plan != nil {
		if err := d.adopt(a.Plan); err != nil {
			return err
		}
		d.Drafted = false
	}
	var t *Progress
	if d.Hold != nil {
		t = d.task(d.Hold.Task)
	}
	if t != nil && t.State == Accepted {
		t = nil
	}
	state := Running
	switch word := strings.ToLower(strings.Trim(a.Text, " \t\r\n.!\"")); {
	case word == "stop", t == nil && (word == "no" || word == "n"):
		state = Stopped
	case word == "" || word == "again":
		if d.needsYes() && a.Plan == nil {
			return fmt.Errorf("%w: %s. %s", ErrNoAnswer, d.Hold.Detail, d.question())
		}
	case d.Hold == nil:
		return fmt.Errorf("%w: the run was interrupted and has asked none, so resume it with no answer", ErrNoAnswer)
	case d.Pending != "" && (word == "yes" || word == "y"):
		if err := d.open(ctx, d.Pending); err != nil {
			return err
		}
	case t != nil && word == "restart":
		d.restart(t)
	case t != nil:
		desk := d.Desks[t.ID]
		*desk = desk.told(fmt.Sprintf("I held your work: %s.\n\n%s", d.Hold.Detail, a.Text))
		if t.Dir != "" {
			t.State = Working
		}
	case d.canReplan() && !d.AwaitsBudget():
		d.Job.Request += "\n\n" + a.Text
		d.Job.Plan = nil
		d.Tasks = nil
		d.Route = Decision{}
		d.Cleared = nil
	default:
		return fmt.Errorf("%w. %s", ErrNoAnswer, d.question())
	}
	if d.AwaitsBudget() && state == Running {
		d.record(journal.Release, "")
	}
	d.note("resumed with %q", a.Text)
	d.State = state
	d.Hold = nil
	d.Pending = ""
	d.Claimed = false
	return d.save()
}

// told returns the desk of a worker to whom the user has spoken.
func (k desk) told(text string) desk { return desk{Pins: k.Pins, Next: text} }

// open records the user's yes.
func (d *driver) open(ctx context.Context, gate string) error {
	name, ok := strings.CutPrefix(gate, trustGate)
	if !ok {
		d.Cleared = append(d.Cleared, gate)
		return nil
	}
	return d.checkouts.pinRepo(ctx, d.repo(name))
}

// restart leaves the task's clone as it is, and gives the task a new one.
func (a *activeRun) restart(t *Progress) {
	if t.Dir != "" {
		a.SetAside = append(a.SetAside, t.Dir)
		a.note("%s: its work so far is set aside in %s", t.ID, t.Dir)
	}
	*t, *a.Desks[t.ID] = Progress{Task: t.Task, State: Waiting}, desk{}
}

// adopt makes p the plan, keeping the work done on the tasks that it keeps.
func (a *activeRun) adopt(p *Plan) error {
	p, err := p.checked(a.repoNames())
	if err != nil {
		return err
	}
	for _, old := range a.Tasks {
		if old.State == Accepted && !slices.ContainsFunc(p.Tasks, func(t Task) bool {
			return t.ID == old.ID && t.Repo == old.Repo && t.Goal == old.Goal && slices.Equal(t.Own, old.Own)
		}) {
			return fmt.Errorf("task %q is accepted: keep its repo, goal and own in the plan, and add a task for what is to change", old.ID)
		}
	}
	for _, task := range p.Tasks {
		if old := a.task(task.ID); a.repo(task.Repo).Delivered && (old == nil || old.State != Accepted) {
			return fmt.Errorf("%s is delivered already: give task %q to a new run", task.Repo, task.ID)
		}
	}
	var tasks []*Progress
	for _, task := range p.Tasks {
		t := a.task(task.ID)
		switch {
		case t == nil:
			t, a.Desks[task.ID] = &Progress{State: Waiting}, &desk{}
		case t.State == Accepted:
		case t.Repo != task.Repo || t.Goal != task.Goal || !slices.Equal(t.After, task.After):
			a.restart(t)
		case !slices.Equal(t.Own, task.Own):
			t.Session = "" // a session goes on only for the same files
		}
		t.Task, tasks = task, append(tasks, t)
	}
	for _, old := range a.Tasks {
		if !slices.Contains(tasks, old) {
			a.restart(old)
		}
	}
	f := p.raise(a.Route.Facts)
	f.Repos = len(a.Repos)
	a.Job.Plan, a.Tasks = p, tasks
	a.route(f)
	return nil
}

func (a *activeRun) route(f Facts) {
	was := a.Route.String()
	if a.Route = Route(f); a.Route.String() != was {
		a.note("routed: %v", a.Route)
	}
}
