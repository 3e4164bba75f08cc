package coord

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// approvalGate starts a gate that only the user's yes can open.
const approvalGate = "approve "

// lastObject decodes the last JSON object in a model's reply that is not inside another.
func lastObject[T any](text string) (v T, err error) {
	var last json.RawMessage
	for {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			break
		}
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(text[start:])).Decode(&object) == nil {
			last, start = object, start+len(object)-1
		}
		text = text[start+1:]
	}
	if last == nil {
		return v, errors.New("it holds no JSON object")
	}
	return v, json.Unmarshal(last, &v)
}

func asJSON[T any](v T) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetIndent("", " ")
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // our own plain types cannot fail
	return b.String()
}

// solicit asks a fresh session for a T that passes its rubric, and after a
// malformed one asks one more. If that is malformed too, the error is a Finding.
func solicit[T any](ctx context.Context, d *driver, m Model, spec hermit.Spec, what, prompt string, rubric func(v *T, session string) error) (v T, err error) {
	text := prompt
	for range 2 {
		var res hermit.Result
		if res, err = d.turn(ctx, m, spec, text); err != nil {
			return v, fmt.Errorf("%v could not give %s: %w", m, what, err)
		}
		if v, err = lastObject[T](res.Text); err == nil {
			err = rubric(&v, res.Session)
		}
		if err == nil {
			return v, nil
		}
		d.note("%s from %v was malformed: %v", what, m, err)
		text = fmt.Sprintf("Mind the form of the JSON. An earlier reply was refused: %v.\n\n%s", err, prompt)
	}
	return v, Finding{Malformed, fmt.Sprintf("%s from %v was malformed twice: %v", what, m, err)}
}

// request gives the user's words, and names the checkouts if there are several.
func (d *driver) request() string {
	var b strings.Builder
	for _, r := range d.Repos {
		if len(d.Repos) > 1 {
			fmt.Fprintf(&b, "The repository %s is at %s.\n", r.Name, r.Dir)
		}
	}
	return b.String() + "The request:\n\n" + d.Job.Request
}

func (d *driver) findFacts(ctx context.Context) error {
	type reply struct {
		Facts
		Writers *int   `json:"writers"`
		Floor   string `json:"floor"`
	}
	const prompt = `Do not carry out the request below. Look at the repository as far as you need, and tell me the facts about it, as JSON at the end of your reply:

{"writers": 0 for a question or a look that changes nothing, 1 for one outcome, or the number of parts that need separate owners,
 "dependencies": true if a part must wait for another, "phases": how many, "large_blast": true if a mistake would reach far,
 "consult": those that it changes of ["public-api", "schema", "security", "build", "release"],
 "ask": those that it involves of ["cost", "credentials", "permissions", "publication", "irreversible", "unclear-scope"],
 "uncertainty": ["what you could not find out"],
 "floor": "why fewer writers or steps would not do"}

`
	got, err := solicit(ctx, d, d.Job.Worker, d.spec(hermit.Reviewer, d.Repos[0].Dir), "the facts", prompt+d.request(), func(r *reply, _ string) error {
		if r.Writers == nil || *r.Writers < 0 {
			return errors.New("writers must be a number from 0 up")
		}
		if *r.Writers > 0 && blank(r.Floor) {
			return errors.New("floor must say why nothing smaller would do")
		}
		return nil
	})
	if err != nil {
		return err
	}
	got.Facts.Writers, got.Repos, d.Floor = *got.Writers, len(d.Repos), got.Floor
	d.route(got.Facts)
	return d.watch(ctx)
}

func (d *driver) answerDirectly(ctx context.Context) error {
	if err := d.approve(ctx); err != nil {
		return err
	}
	if err := d.assessRisk(ctx); err != nil {
		return err
	}
	var said []string
	spec := d.spec(hermit.Reviewer, d.Repos[0].Dir)
	spec.OnEvent = func(e hermit.Event) {
		if e.Kind == hermit.EventText || e.Kind == hermit.EventMessage {
			said = append(said, e.Text)
		}
	}
	res, err := d.turn(ctx, d.Job.Worker, spec, "Please answer this, and change nothing. "+d.request())
	if err != nil {
		return err
	}
	if err := d.watch(ctx); err != nil {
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
		if err := d.assessRisk(ctx); err != nil {
			return err
		}
		if d.Job.Advisor == (Model{}) || d.Route.Mode == Single && !d.Route.Consult {
			return nil
		}
		q := d.planQuestion()
		a, err := d.consult(ctx, q)
		if a == nil || err != nil {
			return err
		}
		if a.Verdict != "revise" || remarks != "" || !d.canReplan() {
			return d.heed(q, a)
		}
		remarks = fmt.Sprintf("An advisor asks that this plan be revised: %s It could fail like this: %s\n\n%s\n", a.Conclusion, a.Scenario, d.Job.Plan.toml())
	}
}

// draft has a controller for each repository plan its share. Each sees the
// tasks before its own, so that it can depend on them.
func (d *driver) draft(ctx context.Context, remarks string) error {
	const prompt = `Plan the work in this repository, %s, for the request below. Edit nothing: workers will, each in a clone of its own. %s

A task may change only what it owns: files, folders or globs from the top of the repository. Tasks that own different files run side by side. Each task needs checks: shell commands that fail now, pass once it is done and still pass when all tasks are, and that write only files which git ignores. End your reply with this JSON:

{"tasks": [{"id": "short-name", "goal": "a line fit for a commit, and then all that the worker must know", "own": ["path"], "after": ["id"],
  "checks": [{"run": "command", "exit": 0, "proves": "the criterion"}]}]}

%s%s`
	var whole Plan
	for i, r := range d.Repos {
		size := "Use as few tasks as will do."
		if d.Route.Mode == Single {
			size = "It should take one task."
		} else if len(d.Repos) > 1 {
			size += " Other controllers plan the other repositories; give no task if this one needs none. Take no id that is in their tasks so far:\n" + whole.toml()
		}
		dir, p, err := d.clone(ctx, r, "plan", r.Tip, "")
		if err != nil {
			return err
		}
		text := fmt.Sprintf(prompt, r.Name, size, remarks, d.request())
		whole, err = solicit(ctx, d, d.Job.Worker, d.spec(hermit.Controller, dir), "the plan for "+r.Name, text, func(p *Plan, _ string) error {
			for i := range p.Tasks {
				p.Tasks[i].Repo = r.Name
			}
			*p = Plan{Consult: distinct(whole.Consult, p.Consult), Ask: distinct(whole.Ask, p.Ask), Tasks: slices.Concat(whole.Tasks, p.Tasks)}
			if len(p.Tasks) == 0 && i < len(d.Repos)-1 {
				return nil
			}
			_, err := p.checked(d.repoNames())
			return err
		})
		if err != nil {
			return err
		}
		if err := d.watch(ctx); err != nil {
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
