package budget

import (
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A Report is one reading of a root's budgets.
type Report struct {
	// Budgets has the fleet's first.
	Budgets   []Budget    `json:"budgets"`
	Holds     []Hold      `json:"holds"`
	Uncounted []Uncounted `json:"uncounted"`
	// Problems name the budgets that cannot be read.
	Problems []string `json:"problems"`
}

// A Hold is an agent whose messages wait for a budget or a reserve.
type Hold struct {
	Agent   string `json:"agent"`
	Waiting int    `json:"waiting"`
	Reason  string `json:"reason"`
	// Budget is the one to allow more of. It is zero for a reserve.
	Budget Budget `json:"budget,omitzero"`
}

// An Uncounted is an agent whose spending a budget that it is under cannot see.
type Uncounted struct {
	Agent string `json:"agent"`
	Why   string `json:"why"`
}

// Report reads the files, with or without a running fleet. It fails only if the
// root cannot be listed. Only a Keeper from [New] knows who is Uncounted.
func (k *Keeper) Report() (Report, error) {
	names, err := k.Journal.Root.Names()
	if err != nil {
		return Report{}, err
	}
	r := Report{Budgets: []Budget{}, Holds: []Hold{}, Uncounted: []Uncounted{}, Problems: []string{}}
	for _, name := range append([]string{""}, names...) {
		budgets, err := k.Budgets(name)
		if err != nil && !slices.Contains(r.Problems, err.Error()) {
			r.Problems = append(r.Problems, err.Error())
		}
		r.Budgets = append(r.Budgets, budgets...)
	}
	shared, _ := k.Limits("")
	for _, name := range names {
		if hold, waits := k.holdOf(name); waits {
			r.Holds = append(r.Holds, hold)
		}
		if own, _ := k.Limits(name); k.settings == nil || !own.any() && !shared.any() {
			continue
		}
		m, _ := k.settings.member(name) // its best reading will do
		if why := whyUncounted(m, shared.inDollars() && k.settings.lacksCost(m)); why != "" {
			r.Uncounted = append(r.Uncounted, Uncounted{name, why})
		}
	}
	return r, nil
}

func (k *Keeper) holdOf(agent string) (hold Hold, waits bool) {
	backlog, _ := bridge.ReadBacklog(hermit.Agent{Root: k.Journal.Root, Name: agent}) // it is good on error too
	if backlog.Waiting == 0 {
		return hold, false
	}
	hold = Hold{Agent: agent, Waiting: backlog.Waiting}
	switch o := k.obstacle(waiter{agent, true}); {
	case o.budget != Budget{}:
		hold.Budget = o.budget
		hold.Reason = o.budget.usedUpText()
	case o.reserve != reserve{} && strings.Contains(backlog.Held, o.reserve.text()): // or they are people's messages
		hold.Reason = o.reserve.text()
	}
	return hold, hold.Reason != ""
}

const inPane = "a pane reports no cost, and is never stopped"

func whyUncounted(m fleet.Member, lacksCost bool) string {
	switch {
	case m.Mode == fleet.Pane:
		return inPane
	case lacksCost:
		return m.Host + " reports no cost"
	}
	return ""
}

// For returns what of r concerns one agent, the fleet's budgets included.
func (r Report) For(agent string) Report {
	r.Budgets = slices.DeleteFunc(slices.Clone(r.Budgets), func(b Budget) bool { return b.Agent != "" && b.Agent != agent })
	r.Holds = slices.DeleteFunc(slices.Clone(r.Holds), func(h Hold) bool { return h.Agent != agent })
	r.Uncounted = slices.DeleteFunc(slices.Clone(r.Uncounted), func(u Uncounted) bool { return u.Agent != agent })
	return r
}

// Lines words the report as plain text.
func (r Report) Lines() []string {
	var lines []string
	for _, b := range r.Budgets {
		lines = append(lines, b.String())
	}
	if len(lines) == 0 && len(r.Problems) == 0 {
		lines = append(lines, "No budget is set. To set one, put daily_usd or daily_tokens under [budget] in an agent's settings, or for the fleet in hermit.toml.")
	}
	for _, h := range r.Holds {
		lines = append(lines, h.line())
	}
	if len(r.Uncounted) > 0 {
		lines = append(lines, "Not counted: "+listUncounted(r.Uncounted))
	}
	return append(lines, r.Problems...)
}

// listUncounted names the agents, with each reason once.
func listUncounted(all []Uncounted) string {
	const most = 20
	var reasons, groups []string
	names := map[string][]string{}
	for _, u := range all {
		if names[u.Why] == nil {
			reasons = append(reasons, u.Why)
		}
		names[u.Why] = append(names[u.Why], u.Agent)
	}
	for _, why := range reasons {
		list := strings.Join(names[why][:min(most, len(names[why]))], ", ")
		if more := len(names[why]) - most; more > 0 {
			list += " and " + counted(more, "other")
		}
		groups = append(groups, list+" ("+why+")")
	}
	return strings.Join(groups, "; ")
}
