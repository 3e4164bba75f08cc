package status

import (
	"slices"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A concern is something that needs a person's attention. It has no times or
// counts, so it stays equal for as long as it lasts.
type concern struct {
	// over is what to say when it has ended.
	over string
	// failure is false for what may be as the person wants it.
	failure bool
	// urgent tells an agent that has stayed stuck from one that has just become so.
	urgent bool
}

func (r Report) concerns() []concern {
	var all []concern
	add := func(applies bool, c concern) {
		if applies {
			all = append(all, c)
		}
	}
	for _, a := range r.Agents {
		add(a.State == Stuck, concern{over: a.Name + " is no longer stuck", failure: true})
		add(a.Urgent, concern{over: a.Name + " is no longer stuck", failure: true, urgent: true})
		add(a.Trouble != "", concern{over: "Solved for " + a.Name + ": " + a.Trouble, failure: true})
		add(a.State == Down, concern{over: a.Name + " is no longer down"})
		// A bridged agent puts its question in the chat itself.
		add(a.State == Waiting && a.Mode == fleet.Pane, concern{over: a.Name + " is no longer waiting"})
	}
	for _, problem := range r.Problems {
		add(true, concern{over: "Solved: " + unmarked(problem), failure: true})
	}
	for _, t := range r.Tasks {
		add(t.Failure != "", concern{over: taskName(t) + " no longer fails", failure: true})
		add(t.Late, concern{over: taskName(t) + " is no longer late", failure: true})
		add(t.Problem != "", concern{over: "Solved for " + taskName(t) + ": " + t.Problem})
	}
	return all
}

// without returns those of all that are not among known.
func without(all, known []concern) []concern {
	set := make(map[concern]bool, len(known))
	for _, c := range known {
		set[c] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(c concern) bool { return set[c] })
}

func recoveries(ended []concern) string {
	var lines []string
	for _, c := range ended {
		lines = append(lines, "✅ "+literal(c.over))
	}
	lines = slices.Compact(lines)
	return paragraph(lines[:min(digestOthers, len(lines))], len(lines))
}
