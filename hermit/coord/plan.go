package coord

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Plan divides a request into tasks.
type Plan struct {
	// Consult and Ask add to the Facts of the same names.
	Consult []string `json:"consult,omitempty" toml:"consult,omitempty"`
	Ask     []string `json:"ask,omitempty" toml:"ask,omitempty"`
	Tasks   []Task   `json:"tasks" toml:"task"`
}

// A Task is one outcome with one owner.
type Task struct {
	// ID is letters, digits, - and _.
	ID string `json:"id" toml:"id"`
	// Repo is the name of the repository's folder. It may be left out if the
	// run has only one.
	Repo string `json:"repo,omitempty" toml:"repo,omitempty"`
	// Goal is what the worker is asked. Its first line heads the commit.
	Goal string `json:"goal" toml:"goal"`
	// Own lists the files, folders and globs that the task may change.
	Own []string `json:"own" toml:"own"`
	// After lists the tasks that must be accepted first.
	After []string `json:"after,omitempty" toml:"after,omitempty"`
	// Checks are the evidence. There must be at least one.
	Checks []Check `json:"checks" toml:"check"`
}

// ReadPlan reads a plan in TOML. An unknown key is an error.
func ReadPlan(path string) (*Plan, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var p Plan
	meta, err := toml.NewDecoder(transform.NewReader(f, unicode.BOMOverride(transform.Nop))).Decode(&p)
	if err == nil && len(meta.Undecoded()) > 0 {
		err = fmt.Errorf("unknown key %q: a [[task]] has id, repo, goal, own, after and check, and a check has run, exit and proves", meta.Undecoded()[0].String())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for i := range p.Tasks {
		t := &p.Tasks[i]
		t.Goal = strings.ReplaceAll(t.Goal, "\r\n", "\n")
		for j := range t.Checks { // sh would take the CR as part of a word
			t.Checks[j].Run = strings.ReplaceAll(t.Checks[j].Run, "\r\n", "\n")
		}
	}
	return &p, nil
}

// checked returns a copy of the plan that is fit to run on the named repositories.
func (p Plan) checked(repos []string) (*Plan, error) {
	if len(p.Tasks) == 0 {
		return nil, errors.New("the plan has no task")
	}
	p.Tasks = slices.Clone(p.Tasks)
	for i := range p.Tasks {
		t := &p.Tasks[i]
		if err := t.check(repos); err != nil {
			return nil, fmt.Errorf("task %d (%q): %w", i+1, t.ID, err)
		}
		if slices.ContainsFunc(p.Tasks[:i], func(o Task) bool { return strings.EqualFold(o.ID, t.ID) }) {
			return nil, fmt.Errorf("two tasks are called %q: rename one", t.ID)
		}
		for _, id := range t.After {
			if !slices.ContainsFunc(p.Tasks, func(o Task) bool { return o.ID == id }) {
				return nil, fmt.Errorf("task %q comes after %q, which is not in the plan", t.ID, id)
			}
		}
	}
	left := slices.Clone(p.Tasks)
	for len(left) > 0 {
		var ids []string
		for _, t := range left {
			ids = append(ids, t.ID)
		}
		left = slices.DeleteFunc(left, func(t Task) bool {
			return !slices.ContainsFunc(t.After, func(id string) bool { return slices.Contains(ids, id) })
		})
		if len(left) == len(ids) {
			return nil, fmt.Errorf("these tasks wait in a circle: %s: take out an after", some(ids))
		}
	}
	return &p, nil
}

func (t *Task) check(repos []string) (err error) {
	if t.Repo == "" && len(repos) == 1 {
		t.Repo = repos[0]
	}
	switch {
	case hermit.CheckName("x"+t.ID) != nil || t.ID == "":
		return errors.New("give it a short id of letters, digits, - and _")
	case !slices.Contains(repos, t.Repo):
		return fmt.Errorf("its repo is %q, and must be one of: %s", t.Repo, some(repos))
	case blank(t.Goal):
		return errors.New("give it a goal")
	case len(t.Own) == 0:
		return errors.New("list under own the paths that it may change")
	case len(t.Checks) == 0:
		return errors.New("give it a check, since nothing is accepted without evidence")
	case slices.ContainsFunc(t.Checks, func(c Check) bool { return blank(c.Run) || c.Exit < 0 || c.Exit > 255 }):
		return errors.New("each check needs a command under run, and an exit from 0 to 255")
	}
	t.Own, err = cleanGlobs(t.Own)
	return err
}

// raise adds to f what the plan shows. It never lowers the route.
func (p *Plan) raise(f Facts) Facts {
	f.Writers = max(f.Writers, len(p.Tasks))
	f.Consult, f.Ask = distinct(f.Consult, p.Consult), distinct(f.Ask, p.Ask)
	for _, t := range p.Tasks {
		f.Dependencies = f.Dependencies || len(t.After) > 0
		for _, c := range t.Checks {
			if act := overstep(c.Run); act != "" {
				f.Ask = distinct(f.Ask, []string{"a check that runs " + act})
			}
		}
	}
	return f
}

func (p *Plan) toml() string {
	var b strings.Builder
	enc := toml.NewEncoder(&b)
	enc.Indent = ""
	_ = enc.Encode(p) // strings and numbers into memory cannot fail
	return b.String()
}
