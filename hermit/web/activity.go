package web

import (
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

const maxToolLine = 200

// An activity follows the journal: it passes entries and deltas on to readers,
// keeps the tool calls that are running, and counts turns.
type activity struct {
	hub *hub
	// touch is told of an agent whose line may have changed, and onEnd of one whose turn has ended.
	touch, onEnd func(agent string)
	counts       counts

	mu    sync.Mutex
	calls map[string][]toolCall // by agent, oldest first
}

type toolCall struct{ turn, id, line string }

func (a *activity) follow(updates <-chan journal.Update) {
	for u := range updates {
		switch {
		case u.Missed:
			a.forgetCalls()
			a.hub.missAll()
		case u.Entry != nil:
			a.note(*u.Entry)
		case u.Delta != nil:
			a.publishDelta(eventDelta, *u.Delta)
		case u.Retract != nil:
			a.publishDelta(eventRetract, *u.Retract)
		}
	}
}

func (a *activity) publishDelta(name string, d journal.Delta) {
	if a.hub.follows(d.Agent) {
		e := newEvent(name, d)
		e.agent, e.turn = d.Agent, d.Turn
		a.hub.publish(e)
	}
}

func entryEvent(e journal.Entry) event {
	shown := newEvent(eventEntry, entryOf(e, false))
	shown.withTree = sync.OnceValue(func() []byte { return newEvent(eventEntry, entryOf(e, true)).data })
	shown.agent, shown.turn = e.Agent, e.Turn
	if e.Kind == journal.Prompt {
		shown.message = e.Asker.Message
	}
	return shown
}

func (a *activity) note(e journal.Entry) {
	if e.Agent != "" && a.hub.follows(e.Agent) {
		a.hub.publish(entryEvent(e))
	}
	switch e.Kind {
	case journal.Tool, journal.ToolResult:
		a.trackCalls(e)
	case journal.End:
		a.trackCalls(e)
		a.counts.add(e)
		a.hub.publish(newEvent(eventChanged, change{"usage"}))
		a.onEnd(e.Agent)
	case journal.Sleep, journal.Wake:
	default:
		return
	}
	a.touch(e.Agent)
}

func (a *activity) trackCalls(e journal.Entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	calls := slices.DeleteFunc(a.calls[e.Agent], func(c toolCall) bool {
		return c.turn == e.Turn && (e.Kind == journal.End || c.id == e.ID)
	})
	if e.Kind == journal.Tool && e.Turn != "" {
		line := internal.OneLine(abridge(strings.TrimSpace(e.Tool+" "+e.Text), maxToolLine))
		calls = append(calls, toolCall{e.Turn, e.ID, line})
	}
	if a.calls == nil {
		a.calls = map[string][]toolCall{}
	}
	a.calls[e.Agent] = calls
	if len(calls) == 0 {
		delete(a.calls, e.Agent)
	}
}

// forgetCalls is for when their ends may have been missed.
func (a *activity) forgetCalls() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = nil
}

// tool returns a line about the agent's latest call that is running, or "".
func (a *activity) tool(agent string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if calls := a.calls[agent]; len(calls) > 0 {
		return calls[len(calls)-1].line
	}
	return ""
}
