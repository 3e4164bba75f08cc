package claude

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A call is a prompt that waits for its answer.
type call struct {
	id      string
	compact bool
	// taken says that the CLI has read the prompt, so it must not be sent again.
	taken  bool
	result hermit.Result
	err    error
	done   chan struct{}
}

// A turn is what is known so far of the turn that the CLI is running.
type turn struct {
	call      *call // nil if the turn is unprompted
	result    hermit.Result
	counted   string // the id of the last message in result.Usage
	class     string // of the API's last failure
	reset     time.Time
	compacted bool
	// skipped is why a line of output was lost; abort why we interrupted.
	skipped, abort error
}

// A stream turns the output of one process into events and answers. It does no
// I/O, and its caller lets one goroutine in at a time.
type stream struct {
	emit func(hermit.Event)
	// control gets the CLI's requests to us, and interrupt ends its turn.
	control   func(*event)
	interrupt func()
	// unasked says that permission requests have no one to go to.
	unasked bool

	session   string
	announced bool
	waiting   *call
	turn      *turn
	tasks     int
	tracked   bool // the CLI reports what becomes of each prompt
	warnings  []string
}

func (s *stream) line(data []byte) {
	var e event
	var mismatch *json.UnmarshalTypeError // another type of line may use a name in another way
	if err := json.Unmarshal(data, &e); err != nil && !errors.As(err, &mismatch) {
		return
	}
	switch e.Type {
	case "command_lifecycle":
		s.lifecycle(&e)
	case "system":
		s.system(&e)
	case "assistant":
		s.assistant(&e)
	case "rate_limit_event":
		if s.turn != nil && e.Limit.Status == "rejected" && e.Limit.ResetsAt > 0 {
			s.turn.reset = time.Unix(int64(e.Limit.ResetsAt), 0)
		}
	case "control_request", "control_cancel_request":
		s.control(&e)
	case "control_response":
		for _, bad := range e.Reply.Response.Errors {
			s.warnings = append(s.warnings, fmt.Sprintf("Claude Code skips settings in %s: %s.", bad.File, strings.TrimPrefix(bad.Path+": "+bad.Message, ": ")))
		}
	case "result":
		s.result(&e)
	}
}

// skip notes a line that was too long to read.
func (s *stream) skip(err error) {
	if warning := "Claude Code: " + err.Error() + "."; s.turn == nil {
		s.warnings = append(s.warnings, warning)
	} else {
		s.turn.skipped = err
		s.turn.result.Warnings = append(s.turn.result.Warnings, warning)
	}
}

func (s *stream) lifecycle(e *event) {
	s.tracked = true
	if s.waiting == nil || e.Command != s.waiting.id {
		return
	}
	s.waiting.taken = true
	switch e.State {
	case "started":
		s.claim()
	case "completed", "cancelled", "discarded":
		// The result comes first, unless it was the line that was too long.
		if s.turn != nil && s.turn.call != nil && s.turn.skipped != nil {
			s.end(fmt.Errorf("the answer was lost: %w", s.turn.skipped))
		} else if e.State != "completed" && (s.turn == nil || s.turn.call == nil) {
			s.claim()
			s.end(errors.New("the message was dropped by Claude Code before it ran: send it again"))
		}
	}
}

// claim makes the waiting prompt's turn the one that runs. If the CLI has folded
// the prompt into an unprompted turn, what remains of that is the answer.
func (s *stream) claim() {
	if s.turn != nil && s.turn.call != nil {
		return
	}
	if s.turn != nil {
		s.turn.result.Usage = hermit.Usage{} // the coming result counts it
		s.end(s.turn.skipped)
	}
	s.begin(s.waiting)
}

func (s *stream) begin(c *call) {
	s.turn = &turn{call: c}
	s.emit(hermit.Event{Kind: hermit.EventTurnStart, Session: s.session, Unprompted: c == nil})
}

func (s *stream) end(err error) {
	t := s.turn
	t.result.Session, t.result.Warnings = s.session, append(s.warnings, t.result.Warnings...)
	s.turn, s.warnings = nil, nil
	s.emit(hermit.Event{Kind: hermit.EventTurnEnd, Session: s.session, Unprompted: t.call == nil, Result: t.result, Err: err})
	if c := t.call; c != nil {
		c.result, c.err, s.waiting = t.result, err, nil
		close(c.done)
	}
}

func (s *stream) system(e *event) {
	switch e.Subtype {
	case "init": // it opens every turn
		if e.Session != "" && (e.Session != s.session || !s.announced) {
			s.session, s.announced = e.Session, true
			s.emit(hermit.Event{Kind: hermit.EventSession, Session: s.session})
		}
		if s.turn == nil {
			s.begin(nil)
		}
	case "background_tasks_changed":
		s.setTasks(len(e.Tasks))
	case "compact_boundary":
		if s.turn != nil {
			s.turn.compacted, s.turn.result.Context = true, e.Compacted.Tokens
		}
	case "api_retry":
		if s.turn != nil {
			s.retry(e)
		}
	}
}

func (s *stream) setTasks(n int) {
	if n != s.tasks {
		s.tasks = n
		s.emit(hermit.Event{Kind: hermit.EventTasks, Session: s.session, Tasks: n})
	}
}

// retry keeps the CLI's retries, which go on for minutes, from being silent.
func (s *stream) retry(e *event) {
	switch {
	case e.Error == "authentication_failed" && e.Attempt >= 2 && s.turn.abort == nil:
		// The first retry is the CLI's chance to renew its token.
		s.turn.abort = signedOut(fmt.Sprintf("the API refused the credentials (HTTP %d)", e.Status))
		s.interrupt()
	case e.Attempt == 4 && s.turn.abort == nil:
		cause := "it cannot be reached"
		if e.Status != 0 {
			cause = fmt.Sprintf("HTTP %d, %s", e.Status, strings.ReplaceAll(e.Error, "_", " "))
		}
		text := fmt.Sprintf("The model is not answering (%s). Claude Code will try up to %d times.", cause, e.MaxRetries)
		s.emit(hermit.Event{Kind: hermit.EventMessage, Session: s.session, Text: text})
	}
}

func (s *stream) assistant(e *event) {
	t := s.turn
	if t == nil { // a sub-agent in the background
		return
	}
	if m := e.Message; e.Parent == "" {
		t.class = e.Error
		if m.Usage.total() > 0 && m.ID != t.counted {
			// The result has the true usage. This is for a turn that gets none.
			t.counted, t.result.Context, t.result.Usage = m.ID, m.Usage.total(), t.result.Usage.Add(m.Usage.usage())
		}
	}
	for _, b := range e.Message.Content {
		if b.Type == "tool_use" {
			line := strings.Join(strings.Fields(clip(subject(b.Input), 200)), " ")
			s.emit(hermit.Event{Kind: hermit.EventTool, Session: s.session, Tool: b.Name, Text: line})
		}
	}
}

func (s *stream) result(e *event) {
	// A CLI that tracks no prompts, or failed before it read ours, names none.
	if c := s.waiting; c != nil && (slices.Contains(e.Prompts, c.id) || !s.tracked && e.Origin == nil) {
		s.claim()
	}
	if s.turn == nil {
		s.begin(nil)
	}
	t := s.turn
	t.result.Usage = e.spent()
	switch {
	case e.IsError:
		s.end(cmp.Or(t.abort, failure(e, t)))
	case t.call != nil && t.call.compact && !t.compacted:
		s.end(fmt.Errorf("the conversation was not compacted: %s", strings.TrimPrefix(e.Result, "Error: ")))
	default:
		t.result.Text = e.Result
		if e.Reason != "" && e.Reason != "completed" {
			t.result.Warnings = append(t.result.Warnings, "Claude Code ended the turn early: "+strings.ReplaceAll(e.Reason, "_", " ")+".")
		}
		if s.unasked && len(e.Denials) > 0 {
			t.result.Warnings = append(t.result.Warnings, "The agent was refused "+e.Denials[0].Tool+", since there is no one to ask for permission.")
		}
		s.end(nil)
	}
}

// close ends whatever the process left open.
func (s *stream) close(cause error) {
	if s.turn != nil {
		s.end(cmp.Or(s.turn.abort, cause))
	}
	if s.waiting != nil {
		s.claim()
		s.end(cause)
	}
	s.setTasks(0)
}
