package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A Machine is one fleet of a cluster.
type Machine struct {
	Name string `json:"name"`
	// Place is its host and root.
	Place string `json:"place,omitempty"`
	// Local marks the machine that made the report, and Bot one that has the fleet's bot.
	Local bool `json:"local"`
	Bot   bool `json:"bot"`
	// Away says that it cannot be reached. Since is then when it was last seen,
	// or zero if that is not known.
	Away   bool      `json:"away"`
	Since  time.Time `json:"since,omitzero"`
	Agents int       `json:"agents"`
	// Trouble says why one that is not away gave no report.
	Trouble string `json:"trouble,omitempty"`
}

// Add takes in the report of other machines, whose Machines includes this one. An
// agent of this machine whose name another has is left to its line among the problems.
func (r *Report) Add(others Report) {
	taken := make(map[string]bool, len(others.Agents))
	for _, a := range others.Agents {
		taken[a.Name] = true
	}
	r.Agents = slices.DeleteFunc(r.Agents, func(a Agent) bool { return taken[a.Name] })
	for _, m := range others.Machines {
		for i := range r.Agents {
			if m.Local {
				r.Agents[i].Machine = m.Name
			}
		}
	}
	r.Machines = others.Machines
	r.Agents = append(r.Agents, others.Agents...)
	r.Tasks = append(r.Tasks, others.Tasks...)
	r.Workers = append(r.Workers, others.Workers...)
	r.Runs = append(r.Runs, others.Runs...)
	for _, problem := range others.Problems {
		if !slices.Contains(r.Problems, problem) {
			r.Problems = append(r.Problems, problem)
		}
	}
}

func (m Machine) words(now time.Time) (icon, state string) {
	switch {
	case m.Away:
		return "🔌", strings.TrimSpace("away " + span(m.Since, now))
	case m.Trouble != "":
		return "🟥", "no report"
	case m.Local:
		return "🟢", "this one"
	}
	return "🟢", "connected"
}

// MachineTable words the machines for a terminal. It is empty if there are none.
func (r Report) MachineTable() string {
	if len(r.Machines) == 0 {
		return ""
	}
	rows := [][]string{{"  ", "MACHINE", "STATE", "AGENTS", "BOT", "WHERE"}}
	for _, m := range r.Machines {
		icon, state := m.words(r.Time)
		bot := ""
		if m.Bot {
			bot = "yes"
		}
		rows = append(rows, []string{icon, m.Name, state, fmt.Sprint(m.Agents), bot, cmp.Or(m.Place, "-")})
	}
	return align(rows)
}

func (r Report) machineDigest() string {
	var lines []string
	amiss := func(m Machine) bool { return m.Away || m.Trouble != "" }
	machines := slices.Concat(
		slices.DeleteFunc(slices.Clone(r.Machines), func(m Machine) bool { return !amiss(m) }),
		slices.DeleteFunc(slices.Clone(r.Machines), amiss))
	for _, m := range machines[:min(digestOthers, len(machines))] {
		icon, state := m.words(r.Time)
		agents := fmt.Sprint(m.Agents, " agents")
		if m.Agents == 1 {
			agents = "1 agent"
		}
		lines = append(lines, fmt.Sprintf("%s machine **%s** · %s · %s", icon, internal.EscapeMarkdown(m.Name), state, agents))
	}
	return paragraph(lines, len(machines))
}
