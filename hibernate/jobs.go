package hibernate

import (
	"fmt"
	"strings"
)

// jobs counts what a session has pending between turns, and would lose if closed.
type jobs struct{ tasks, timers int }

// String gives "a background task and 2 timers", or "" if there is nothing.
func (j jobs) String() string {
	var kinds []string
	add := func(count int, noun string) {
		if count == 1 {
			kinds = append(kinds, "a "+noun)
		} else if count > 1 {
			kinds = append(kinds, fmt.Sprintf("%d %ss", count, noun))
		}
	}
	add(j.tasks, "background task")
	add(j.timers, "timer")
	return strings.Join(kinds, " and ")
}

// takeEnded returns, once, the jobs that the last close of an agent's session ended.
func (k *Keeper) takeEnded(name string) jobs {
	defer k.lock()()
	e := k.agents[name]
	if e == nil {
		return jobs{}
	}
	ended := e.ended
	e.ended = jobs{}
	return ended
}
