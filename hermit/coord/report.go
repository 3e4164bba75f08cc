package coord

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Spent words the run's tokens, and its cost where the CLI reports one. It is
// empty until a model has had a turn.
func (r *Run) Spent() string {
	tokens := r.Usage.Input + r.Usage.Output
	switch {
	case r.Usage.Cost > 0:
		return internal.Tokens(tokens) + " tokens, " + internal.Dollars(r.Usage.Cost)
	case tokens > 0:
		return internal.Tokens(tokens) + " tokens"
	}
	return ""
}

// Report tells a person how the run stands, with every open question. It holds
// no control character but newlines and tabs.
func (r *Run) Report() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	if r.State == Answered {
		line("%s", r.Answer)
	} else {
		line("Run %s is %s.", r.ID, r.State)
		if r.Route.Mode != "" {
			line("Route: %v", r.Route)
		}
	}
	for _, t := range r.Tasks {
		status := string(t.State)
		if rc := t.Receipt; rc != nil {
			met := 0
			for _, c := range rc.Criteria {
				if c.Met {
					met++
				}
			}
			status += fmt.Sprintf("; changed %s; %d of %d criteria met", cmp.Or(some(rc.Changed), "nothing"), met, len(rc.Criteria))
		}
		line("  %s: %s", t.ID, status)
	}
	for _, repo := range r.Repos {
		if repo.Delivered {
			line("Delivered to %s in %s: %.12s..%.12s", cmp.Or(r.Job.Branch, "HEAD"), repo.Dir, repo.Base, repo.Tip)
		}
	}
	for _, a := range r.Advice {
		line("Advice on %s from %v: %s (%s confidence). %s", strings.TrimSpace(a.Gate+" "+a.Task), a.Model, a.Verdict, a.Confidence, a.Conclusion)
		if a.Test != "" {
			line("  Either %s. To tell: %s", strings.Join(a.Hypotheses, ", or "), a.Test)
		}
	}
	if spent := r.Spent(); spent != "" && r.State != Answered {
		line("Used %s.", spent)
	}
	for _, dir := range r.SetAside {
		line("Set aside, and yours to delete: %s", dir)
	}
	if len(r.Questions) > 0 {
		line("Open questions:\n  %s", strings.Join(r.Questions, "\n  "))
	}
	if h := r.Hold; h != nil {
		line("\nHeld on %v", h.Finding)
		if t := r.task(h.Task); t != nil && t.Dir != "" {
			line("The work is in %s", t.Dir)
		}
		if h.Evidence != "" {
			line("The evidence is in %s", h.Evidence)
		}
		line("%s", h.Question)
	}
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return ' '
		}
		return c
	}, b.String())
}
