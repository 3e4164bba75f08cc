package bridge

import (
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// jobs counts what a session has pending, which ends with it.
type jobs struct{ tasks, timers int }

func jobsIn(e hermit.Event) jobs { return jobs{e.Tasks, e.Timers} }

func (j jobs) String() string {
	var kinds []string
	if j.tasks > 0 {
		kinds = append(kinds, counted(j.tasks, "background job"))
	}
	if j.timers > 0 {
		kinds = append(kinds, counted(j.timers, "timer"))
	}
	return strings.Join(kinds, " and ")
}

// ended is a sentence that says so, or "" if there were none.
func (j jobs) ended() string { return j.endedBy("That also") }

func (j jobs) endedBy(cause string) string {
	if j == (jobs{}) {
		return ""
	}
	return cause + " ended the agent's " + j.String() + "."
}

func (j jobs) goOn() string {
	if j == (jobs{}) {
		return ""
	}
	return "The agent still has " + j.String() + ", which /stop would end."
}
