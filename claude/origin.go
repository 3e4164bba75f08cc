package claude

import (
	"maps"
	"slices"
)

// origins follows which turn began each task. The CLI names the cause of an
// unprompted run only in its result, and the run's first words need it sooner.
type origins struct {
	// calls holds the tool of each open call of the agent's own.
	calls map[string]string
	// turns holds the turn behind each running task, and each sub-agent, which
	// may be set to work again.
	turns    map[string]string
	monitors []string
	// news holds the tasks that have ended, until the agent has been told.
	news []endedTask
	// fired holds the turns behind the timers of which one has just fired.
	fired []string
}

type endedTask struct{ run, turn string }

func (o *origins) handle(e *event) {
	switch {
	case e.Subtype == "session_state_changed" && e.State == "idle":
		o.news = nil
	case e.Type == "result":
		o.calls = nil
		o.fired = nil
		o.news = slices.DeleteFunc(o.news, func(t endedTask) bool { return e.Origin != nil && t.run == e.Origin.Run })
	case e.Parent == "":
		for _, b := range e.Message.Content {
			o.follow(b)
		}
	}
}

func (o *origins) follow(b block) {
	switch b.Type {
	case "tool_use":
		if o.calls == nil {
			o.calls = map[string]string{}
		}
		o.calls[b.ID] = b.Name
	case "tool_result":
		delete(o.calls, b.Call)
		o.news = nil // the CLI folds it in with the result
	}
}

// tasksChanged takes the old and the new list of tasks, and the running turn.
func (o *origins) tasksChanged(before, now []task, turn string) {
	if o.turns == nil {
		o.turns = map[string]string{}
	}
	for _, t := range before {
		if t.in(now) {
			continue
		}
		if t.Parent == "" {
			o.news = append(o.news, endedTask{t.Run, o.turns[t.ID]})
		}
		if !t.isAgent() {
			delete(o.turns, t.ID)
		}
		o.monitors = slices.DeleteFunc(o.monitors, func(id string) bool { return id == t.ID })
	}
	for _, t := range now {
		if !t.in(before) {
			o.begin(t, turn)
		}
	}
}

func (o *origins) begin(t task, turn string) {
	tools := slices.Collect(maps.Values(o.calls))
	_, again := o.turns[t.ID]
	switch {
	case t.Parent != "":
		o.turns[t.ID] = o.turns[t.Parent]
	case again && !slices.Contains(tools, "SendMessage"): // a task of its own has woken it
	case len(tools) > 0:
		o.turns[t.ID] = turn
		if slices.Contains(tools, "Monitor") {
			o.monitors = append(o.monitors, t.ID)
		}
	}
}

// cause returns the turn behind a run that is beginning unprompted. If it may be
// one of several, it names none: a guess could send a result to the wrong chat.
func (o *origins) cause() string {
	possible := o.fired
	if len(possible) == 0 {
		for _, t := range o.news {
			possible = append(possible, t.turn)
		}
		for _, id := range o.monitors { // these report while they run
			possible = append(possible, o.turns[id])
		}
	}
	if len(possible) == 0 || slices.ContainsFunc(possible, func(turn string) bool { return turn != possible[0] }) {
		return ""
	}
	return possible[0]
}
