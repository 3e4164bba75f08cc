package codex

import "slices"

// jobs are what runs on a server beside the model's turn. The server's lock
// guards them.
type jobs struct {
	commands map[itemKey]command
	// writtenOff are the commands that were dropped before their end was reported.
	writtenOff map[itemKey]bool
	// patches are the edits that have begun, since a request to allow one names
	// only its item.
	patches map[itemKey][]change
	agents  map[string]agent
	// reported is the last count that an event gave.
	reported int
}

type itemKey struct{ thread, item string }

// A command says in which turn and step it began.
type command struct {
	turn *turn
	step int
}

// An agent is a sub-agent, with the turn that set it to work.
type agent struct {
	running bool
	turn    *turn
}

func newJobs() jobs {
	return jobs{
		commands:   map[itemKey]command{},
		writtenOff: map[itemKey]bool{},
		patches:    map[itemKey][]change{},
		agents:     map[string]agent{},
	}
}

// note takes an item of any thread while t, which may be nil, is open. It
// returns false for the end of a command that is not t's.
func (j *jobs) note(thread string, it item, completed bool, t *turn) (current bool) {
	key := itemKey{thread, it.ID}
	switch {
	case it.Type == "commandExecution" && completed:
		began, known := j.commands[key]
		current = !j.writtenOff[key] && (!known || began.turn == t)
		delete(j.commands, key)
		delete(j.writtenOff, key)
		return current
	case it.Type == "commandExecution" && t == nil:
		j.commands[key] = command{}
	case it.Type == "commandExecution":
		j.commands[key] = command{t, t.step}
	case it.Type == "fileChange" && completed:
		delete(j.patches, key)
	case it.Type == "fileChange":
		j.patches[key] = it.Changes
	case it.Type == "subAgentActivity" && it.Kind == "started":
		j.agentSpawned(it.AgentThreadID, t)
	case it.Type == "collabAgentToolCall" && it.Tool == "spawnAgent" && it.Status == "completed":
		for _, id := range it.ReceiverThreadIDs {
			j.agentSpawned(id, t)
		}
	}
	return true
}

// agentSpawned counts a sub-agent at once, as its parent may answer before the
// sub-agent's turn is reported.
func (j *jobs) agentSpawned(thread string, t *turn) {
	if _, known := j.agents[thread]; !known {
		j.agentStarted(thread, t)
	}
}

func (j *jobs) agentStarted(thread string, t *turn) {
	if !j.agents[thread].running {
		j.agents[thread] = agent{running: true, turn: t}
	}
}

// agentEnded returns the turn that had set the sub-agent to work, if any.
func (j *jobs) agentEnded(thread string) *turn {
	owner := j.agents[thread].turn
	j.agents[thread] = agent{}
	return owner
}

func (j *jobs) hasAgents(t *turn) bool {
	for _, a := range j.agents {
		if a.running && a.turn == t {
			return true
		}
	}
	return false
}

func (j *jobs) commandsOf(thread string) (keys []itemKey) {
	for key := range j.commands {
		if key.thread == thread {
			keys = append(keys, key)
		}
	}
	return keys
}

// keepOnly drops those of the commands that are not running.
func (j *jobs) keepOnly(commands []itemKey, running []terminal) {
	for _, key := range commands {
		if !slices.ContainsFunc(running, func(c terminal) bool { return c.ItemID == key.item }) {
			j.ended(key)
		}
	}
}

func (j *jobs) ended(key itemKey) {
	if _, known := j.commands[key]; known {
		delete(j.commands, key)
		j.writtenOff[key] = true
	}
}

func (j *jobs) clear() {
	clear(j.commands)
	clear(j.agents)
}

// count returns the sub-agents at work, and the commands that have outlived
// their turn. own is our thread, and open its open turn or nil.
func (j *jobs) count(own string, open *turn) (n int) {
	for _, a := range j.agents {
		if a.running {
			n++
		}
	}
	for key, c := range j.commands {
		inTurn := j.agents[key.thread].running || key.thread == own && open != nil && c.turn == open
		if !inTurn {
			n++
		}
	}
	return n
}
