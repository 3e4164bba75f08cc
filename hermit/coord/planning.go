package coord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/answer"
)

// approvalGate starts a gate that only the user's yes can open.
const approvalGate = "approve "

func asJSON[T any](v T) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetIndent("", " ")
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // our own plain types cannot fail
	return b.String()
}

// A notedSession keeps the id that its last turn gave.
type notedSession struct {
	hermit.Session
	id string
}

func (s *notedSession) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	res, err := s.Session.Turn(ctx, p)
	s.id = res.Session
	return res, err
}

// solicit asks a fresh session for a T until accept takes one, and lets it correct
// itself once. It then asks one more. If that fails too, the error is a Finding.
func solicit[T any](ctx context.Context, run *activeRun, m Model, spec hermit.Spec, what, prompt string, accept func(v T, session string) error) error {
	text := prompt
	talk := func(ctx context.Context, s hermit.Session) (hermit.Result, error) {
		noted := &notedSession{Session: s}
		form := answer.Form[T]{Tries: 2, IgnoreUnknown: true, Check: func(v T) error {
			run.mu.Lock()
			defer run.mu.Unlock()
			return accept(v, noted.id)
		}}
		_, res, err := form.Get(ctx, noted, hermit.Prompt{Text: text, Await: true})
		return res, err
	}
	var invalid *answer.Error
	for range 2 {
		_, err := run.converse(ctx, m, spec, talk)
		if err == nil {
			return nil
		}
		if !errors.As(err, &invalid) {
			return fmt.Errorf("%v could not give %s: %w", m, what, err)
		}
		run.note("%s from %v was malformed: %v", what, m, invalid.Cause)
		text = fmt.Sprintf("Mind the form of the JSON. An earlier reply was refused: %v.\n\n%s", invalid.Cause, prompt)
	}
	return Finding{Malformed, fmt.Sprintf("%s from %v was malformed twice: %v", what, m, invalid.Cause)}
}

// request gives the user's words, and names the checkouts if there are several.
func (cp *checkpoint) request() string {
	var b strings.Builder
	for _, r := range cp.Repos {
		if len(cp.Repos) > 1 {
			fmt.Fprintf(&b, "The repository %s is at %s.\n", r.Name, r.Dir)
		}
	}
	return b.String() + "The request:\n\n" + cp.Job.Request
}

// A survey is a model's account of the Facts.
type survey struct {
	Writers      int      `json:"writers" jsonschema:"0 for a question or a look that changes nothing, 1 for one outcome, or the number of parts that need separate owners"`
	Dependencies bool     `json:"dependencies,omitempty" jsonschema:"true if a part must wait for another"`
	Phases       int      `json:"phases,omitempty" jsonschema:"how many"`
	LargeBlast   bool     `json:"large_blast,omitempty" jsonschema:"true if a mistake would reach far"`
	Consult      []string `json:"consult,omitempty" jsonschema:"those that it changes of: public-api, schema, security, build, release"`
	Ask          []string `json:"ask,omitempty" jsonschema:"those that it involves of: cost, credentials, permissions, publication, irreversible, unclear-scope"`
	Uncertainty  []string `json:"uncertainty,omitempty" jsonschema:"what you could not find out"`
	Floor        string   `json:"floor,omitempty" jsonschema:"why fewer writers or steps would not do; needed if there is a writer"`
}

// Check implements answer.Checker.
func (s survey) Check() error {
	if s.Writers < 0 {
		return errors.New("writers must be a number from 0 up")
	}
	if s.Writers > 0 && blank(s.Floor) {
		return errors.New("floor must say why nothing smaller would do")
	}
	return nil
}

func (d *driver) findFacts(ctx context.Context) error {
	const prompt = "Do not carry out the request below. Look at the repository as far as you need, and tell me the facts about it. Give every field that applies.\n\n"
	var got survey
	err := solicit(ctx, d.activeRun, d.Job.Worker, d.spec(hermit.Reviewer, d.Repos[0].Dir), "the facts", prompt+d.request(), func(s survey, _ string) error {
		got = s
		return nil
	})
	if err != nil {
		return err
	}
	d.Floor = got.Floor
	d.route(Facts{
		Writers: got.Writers, Dependencies: got.Dependencies, Phases: got.Phases, Repos: len(d.Repos),
		LargeBlast: got.LargeBlast, Consult: got.Consult, Ask: got.Ask, Uncertainty: got.Uncertainty,
	})
	return d.checkouts.watch(ctx)
}

func (d *driver) answerDirectly(ctx context.Context) error {
	if err := d.approve(ctx); err != nil {
		return err
	}
	if err := d.advisor.assessRisk(ctx); err != nil {
		return err
	}
	var said []string
	spec := d.spec(hermit.Reviewer, d.Repos[0].Dir)
	spec.OnEvent = func(e hermit.Event) {
		if e.Kind == hermit.EventText || e.Kind == hermit.EventMessage {
			said = append(said, e.Text)
		}
	}
	prompt := hermit.Prompt{Text: "Please answer this, and change nothing. " + d.request(), Await: true}
	res, err := d.converse(ctx, d.Job.Worker, spec, func(ctx context.Context, s hermit.Session) (hermit.Result, error) {
		return s.Turn(ctx, prompt)
	})
	if err != nil {
		return err
	}
	if err := d.checkouts.watch(ctx); err != nil {
		return err
	}
	d.State = Answered
	d.Answer = strings.TrimSpace(strings.Join(append(said, res.Text), "\n\n"))
	if d.Origin != nil && d.Origin.Agent != "" { // which may have stopped waiting for it
		return d.keep(ctx)
	}
	return nil
}

// approve is the ASK_USER overlay. A yes covers the reasons that it was given for.
func (d *driver) approve(context.Context) error {
	f := d.Route.Facts
	gate := approvalGate + strings.Join(f.Ask, ", ")
	if !d.Route.AskUser || d.cleared(gate) {
		return nil
	}
	detail := "this is yours to decide: " + strings.Join(f.Ask, ", ")
	if len(f.Uncertainty) > 0 {
		detail += " (unknown: " + strings.Join(f.Uncertainty, "; ") + ")"
	}
	return d.holdAt(gate, nil, Authority, "%s", detail)
}

// plan gets a plan if there is none, and takes it through its gates. A model's
// plan is revised once at an advisor's word; the user's, only by the user.
func (d *driver) plan(ctx context.Context) error {
	remarks := ""
	for {
		if d.Job.Plan == nil || remarks != "" {
			if err := d.draft(ctx, remarks); err != nil {
				return err
			}
		}
		if err := d.approve(ctx); err != nil {
			return err
		}
		if err := d.advisor.assessRisk(ctx); err != nil {
			return err
		}
		if d.Job.Advisor == (Model{}) || d.Route.Mode == Single && !d.Route.Consult {
			return nil
		}
		q := d.planQuestion()
		a, err := d.advisor.consult(ctx, q)
		if a == nil || err != nil {
			return err
		}
		if a.Verdict != "revise" || remarks != "" || !d.canReplan() {
			return d.advisor.heed(q, a)
		}
		remarks = fmt.Sprintf("An advisor asks that this plan be revised: %s It could fail like this: %s\n\n%s\n", a.Conclusion, a.Scenario, d.Job.Plan.toml())
	}
}

// A proposal is a controller's share of a Plan.
type proposal struct {
	Consult []string `json:"consult,omitempty" jsonschema:"those that it changes of: public-api, schema, security, build, release"`
	Ask     []string `json:"ask,omitempty" jsonschema:"those that it involves of: cost, credentials, permissions, publication, irreversible, unclear-scope"`
	Tasks   []struct {
		ID     string   `json:"id" jsonschema:"a short name of letters, digits, - and _"`
		Goal   string   `json:"goal" jsonschema:"a line fit for a commit, and then all that the worker must know"`
		Own    []string `json:"own"`
		After  []string `json:"after,omitempty" jsonschema:"the ids of the tasks that it must wait for"`
		Checks []struct {
			Run    string `json:"run"`
			Exit   int    `json:"exit,omitempty"`
			Proves string `json:"proves,omitempty" jsonschema:"the criterion that a pass shows to be met"`
		} `json:"checks"`
	} `json:"tasks"`
}

func (p proposal) addTo(whole Plan, repo string) Plan {
	whole.Consult = distinct(whole.Consult, p.Consult)
	whole.Ask = distinct(whole.Ask, p.Ask)
	for _, t := range p.Tasks {
		task := Task{ID: t.ID, Repo: repo, Goal: t.Goal, Own: t.Own, After: t.After}
		for _, c := range t.Checks {
			task.Checks = append(task.Checks, Check(c))
		}
		whole.Tasks = append(slices.Clip(whole.Tasks), task)
	}
	return whole
}

// draft has a controller for each repository plan its share. Each sees the
// tasks before its own, so that it can depend on them.
func (d *driver) draft(ctx context.Context, remarks string) error {
	const prompt = `Plan the work in this repository, %s, for the request below. Edit nothing: workers will, each in a clone of its own. %s

A task may change only what it owns: files, folders or globs from the top of the repository. Tasks that own different files run side by side. Each task needs checks: shell commands that fail now, pass once it is done and still pass when all tasks are, and that write only files which git ignores.

%s%s`
	var whole Plan
	for i, r := range d.Repos {
		size := "Use as few tasks as will do."
		if d.Route.Mode == Single {
			size = "It should take one task."
		} else if len(d.Repos) > 1 {
			size += " Other controllers plan the other repositories; give no task if this one needs none. Take no id that is in their tasks so far:\n" + whole.toml()
		}
		dir, p, err := d.checkouts.clone(ctx, r, "plan", r.Tip, "")
		if err != nil {
			return err
		}
		text := fmt.Sprintf(prompt, r.Name, size, remarks, d.request())
		err = solicit(ctx, d.activeRun, d.Job.Worker, d.spec(hermit.Controller, dir), "the plan for "+r.Name, text, func(share proposal, _ string) error {
			grown := share.addTo(whole, r.Name)
			if len(grown.Tasks) > 0 || i == len(d.Repos)-1 {
				if _, err := grown.checked(d.repoNames()); err != nil {
					return err
				}
			}
			whole = grown
			return nil
		})
		if err != nil {
			return err
		}
		if err := d.checkouts.watch(ctx); err != nil {
			return err
		}
		if moved := p.moved(); len(moved) > 0 {
			return d.hold(nil, GitConfig, "the controller of %s changed git's config or hooks in its clone: %s", r.Name, some(moved))
		}
		s, err := git{dir: dir}.look(ctx, "", "")
		if err != nil {
			return err
		}
		if moved := s.movedSince(r.Tip, nil); len(moved) > 0 {
			return d.hold(nil, Ownership, "the controller of %s owns no file, but changed %s in %s", r.Name, some(moved), dir)
		}
	}
	d.Drafted = true
	return errors.Join(d.adopt(&whole), d.save())
}
