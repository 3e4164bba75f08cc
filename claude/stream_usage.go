package claude

import (
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// totalsRequest is the id of each request for the CLI's totals. One is open at a time.
	totalsRequest = "totals"
	// detachedTotals is the capability of answering that without holding up an interrupt.
	detachedTotals = "get_usage_detached_v1"

	firstRecount, lastRecount = 50 * time.Millisecond, 10 * time.Second
)

// A recount is the state of asking the CLI for its totals.
type recount struct {
	able bool
	// open says that a request is unanswered, and again that there has been news since.
	open, again bool
	// wait is the pause before the next request, while the totals lack a reply.
	wait time.Duration
	// timed says that such a pause is running.
	timed bool
}

// count keeps the meter up with a line, and reports what is new. It goes before
// the line's own events, so that a tool call follows the usage of its request.
func (s *stream) count(e *event) {
	s.recount.able = s.recount.able || slices.Contains(e.Capabilities, detachedTotals)
	switch {
	case e.Type == "control_response" && e.Reply.ID == totalsRequest:
		s.gotTotals(e.Reply)
	case e.Type == "assistant", e.Type == "user", e.Partial.Type == "message_delta", e.Subtype == "task_notification", e.Subtype == "compact_boundary":
		s.meter.estimate(e)
		s.recount.wait = firstRecount
		if s.recount.able {
			s.askTotals()
		}
	default:
		return
	}
	s.reportUsage()
}

func (s *stream) askTotals() {
	s.recount.again = s.recount.open
	if !s.recount.open {
		s.recount.open = true
		s.send(control{Subtype: "get_usage", Brief: true}.line(totalsRequest))
	}
}

// gotTotals asks again for as long as a reply is being written, since no line
// need mark its end.
func (s *stream) gotTotals(r reply) {
	c := &s.recount
	c.open = false
	if r.Response.Session.Totals == nil {
		return
	}
	s.meter.read(r.Response.Session.Totals)
	switch {
	case c.again:
		s.askTotals()
	case s.meter.behind() && !c.timed && c.wait > 0 && c.wait < lastRecount:
		c.timed = true
		s.later(c.wait, func() {
			c.timed = false
			s.askTotals()
		})
		c.wait *= 2
	}
}

// reportUsage gives the running turn's figure if it has changed. Between turns it
// gives what sub-agents have added.
func (s *stream) reportUsage() {
	t := s.turn
	if t == nil {
		if used := s.meter.take(); used.Total() != (hermit.Usage{}) {
			s.out.Emit(used.Event(s.meter.model))
		}
		return
	}
	if used := s.meter.running(); used.Total() != t.reported {
		t.reported = used.Total()
		s.out.Emit(used.Event(s.meter.model))
	}
}
