package budget

import (
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// justCalled is how long after its call a tool may still be kept from running.
	justCalled = 50 * time.Millisecond
	// justAnswered is how long after a tool's result a figure may be that of its request.
	justAnswered = time.Second
)

// A step follows a turn's events, to find the moments at which stopping it cuts
// neither an answer nor a running tool short.
//
// CLIs report a request's usage before its tool calls, among them, or after their
// results. Only the last is hard to tell from the usage of a final answer.
type step struct {
	// open counts the tools that are running, and last is when one began or ended.
	open int
	last time.Time
	// counted says that usage has come since the last tools ended, and owed that those had none.
	counted, owed bool
	// writing says that the model has written something since its last tool call.
	writing bool
}

// follow reports whether the turn is about to call a tool or make a request.
func (s *step) follow(e hermit.Event, now time.Time) (between bool) {
	if e.Subagent {
		return !s.writing
	}
	switch e.Kind {
	case hermit.EventDelta:
		s.writing = true
		s.owed = false
	case hermit.EventText, hermit.EventSteer:
		s.writing = false
		return s.open == 0
	case hermit.EventTool:
		s.open++
		s.last = now
		s.writing = false
		s.owed = false
		return true
	case hermit.EventToolResult:
		s.open = max(0, s.open-1)
		s.last = now
		if s.open == 0 {
			s.owed = !s.counted
			s.counted = false
		}
		return s.open == 0 && !s.writing
	case hermit.EventUsage:
		late := s.owed && now.Sub(s.last) <= justAnswered
		s.owed = false
		s.counted = !late
		return late || s.open > 0 && now.Sub(s.last) <= justCalled
	}
	return false
}
