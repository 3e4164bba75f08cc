package coord

import (
	"fmt"
	"slices"
	"strings"
)

// A Mode is a workflow.
type Mode string

// The modes, smallest first.
const (
	Direct      Mode = "DIRECT"      // an answer: no worker, plan or file
	Single      Mode = "SINGLE"      // one task with one owner
	Orchestrate Mode = "ORCHESTRATE" // a plan with ownership and order
)

// Facts are what is known of a request. The zero value is a question.
type Facts struct {
	// Writers counts the separately owned changes. With none, nothing is written.
	Writers      int  `json:"writers"`
	Dependencies bool `json:"dependencies,omitempty"`
	Phases       int  `json:"phases,omitempty"`
	Repos        int  `json:"repos,omitempty"`
	// LargeBlast says that a mistake would reach far.
	LargeBlast bool `json:"large_blast,omitempty"`
	// Consult names what is at stake that deserves a second opinion:
	// public-api, schema, security, build or release. Any other word counts too.
	Consult []string `json:"consult,omitempty"`
	// Ask names what only the user may decide: cost, credentials, permissions,
	// publication, irreversible or unclear-scope. Any other word counts too.
	Ask []string `json:"ask,omitempty"`
	// Uncertainty is what could not be found out.
	Uncertainty []string `json:"uncertainty,omitempty"`
}

// A Decision is a route, with the facts and triggers that led to it.
type Decision struct {
	Mode Mode `json:"mode"`
	// Consult and AskUser are overlays, which never change the Mode.
	Consult  bool     `json:"consult"`
	AskUser  bool     `json:"ask_user"`
	Facts    Facts    `json:"facts"`
	Triggers []string `json:"triggers"`
	Next     string   `json:"next"`
}

// Route picks the smallest workflow that the facts allow. It is a pure function.
func Route(f Facts) Decision {
	f.Consult, f.Ask = distinct(f.Consult), distinct(f.Ask)
	d := Decision{Facts: f, Consult: len(f.Consult) > 0, AskUser: len(f.Ask) > 0}
	note := func(holds bool, trigger string) {
		if holds {
			d.Triggers = append(d.Triggers, trigger)
		}
	}
	if f.Writers > 0 {
		note(f.Writers > 1, fmt.Sprintf("%d writers", f.Writers))
		note(f.Dependencies, "dependencies")
		note(f.Phases > 1, fmt.Sprintf("%d phases", f.Phases))
		note(f.Repos > 1, fmt.Sprintf("%d repositories", f.Repos))
		note(f.LargeBlast, "a large blast radius")
	}
	switch {
	case f.Writers <= 0:
		d.Mode, d.Next, d.Triggers = Direct, "answer", []string{"nothing is written"}
	case d.Triggers == nil:
		d.Mode, d.Next, d.Triggers = Single, "give one task to one worker", []string{"one outcome with one owner"}
	default:
		d.Mode, d.Next = Orchestrate, "plan ownership and order"
	}
	note(d.Consult, "consult on "+strings.Join(f.Consult, ", "))
	note(d.AskUser, "ask about "+strings.Join(f.Ask, ", "))
	if d.AskUser {
		d.Next = "ask the user"
	} else if d.Consult {
		d.Next = "consult an advisor"
	}
	return d
}

// String gives the mode, the overlays and the triggers on one line.
func (d Decision) String() string {
	name := string(d.Mode)
	if d.Consult {
		name += " + CONSULT"
	}
	if d.AskUser {
		name += " + ASK_USER"
	}
	return name + " (" + strings.Join(d.Triggers, "; ") + ")"
}

// distinct joins lists in order, less blanks and repeats.
func distinct(lists ...[]string) (all []string) {
	for _, s := range slices.Concat(lists...) {
		if s = strings.TrimSpace(s); s != "" && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	return all
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
