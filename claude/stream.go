package claude

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A call is a prompt that waits for its answer.
type call struct {
	id             string
	compact, await bool

	// taken says that the CLI has read the prompt, so it must not be sent again.
	taken bool
	// dropped says that the CLI will never run it.
	dropped     bool
	interrupted bool
	// steers are those that the model does not have yet.
	steers []*steer
	done   chan struct{}
}

// A turn is what is known so far of the running turn. It lasts for one run of
// the CLI, from an init to a result, unless a steer comes too late for that run
// or Prompt.Await waits for sub-agents. Then it rests until the next run.
type turn struct {
	call    *call // nil if the turn is unprompted
	result  hermit.Result
	runs    int
	resting bool
	// reported is the usage that its last event gave.
	reported hermit.Usage
	// err is the outcome of the last run.
	err error

	failed      apiFailure // the last request, if it did
	reset       time.Time
	compacted   bool
	interrupted bool
	// skipped is why a line of output was lost, and abort why we ended the retries.
	skipped, abort error
	done           chan struct{}
}

// A stream turns the output of one process into turns and their events. Its
// caller lets one goroutine in at a time.
type stream struct {
	out  *session.Output
	send func(line []byte)
	// ending is told a turn's error just before its end goes out.
	ending func(error)
	// later calls f after a while, as if it were the caller.
	later func(d time.Duration, f func())
	// unasked says that permission requests have no one to go to.
	unasked bool

	speech   speech
	jobs     jobs
	meter    meter
	recount  recount
	session  string
	waiting  *call
	turn     *turn
	tracked  bool // the CLI reports what becomes of each prompt
	warnings []string
	standing []string
	// refusal is why the CLI would not start. It takes the place of its exit.
	refusal error
}

func newStream(out *session.Output, send func([]byte), ending func(error)) stream {
	return stream{out: out, send: send, ending: ending, speech: speech{out: out}, jobs: jobs{out: out}}
}

func (s *stream) start(c *call, line []byte) {
	c.done = make(chan struct{})
	s.waiting = c
	s.send(line)
}

func (s *stream) handle(e *event) {
	s.jobs.handle(e)
	s.count(e)
	switch e.Type {
	case "command_lifecycle":
		s.lifecycle(e)
	case "system":
		s.system(e)
	case "stream_event", "assistant", "user":
		if s.turn != nil { // or it is a sub-agent's, in the background
			s.message(e)
		}
	case "rate_limit_event":
		if s.turn != nil && e.Limit.Status == "rejected" {
			s.turn.reset = e.Limit.reset()
		}
		if limits := e.Limit.limits(); len(limits) > 0 {
			s.out.Emit(hermit.Event{Kind: hermit.EventLimits, Limits: limits})
		}
	case "control_response":
		for _, bad := range e.Reply.Response.Errors {
			warning := fmt.Sprintf("Claude Code skips settings in %s: %s.", bad.File, strings.TrimPrefix(bad.Path+": "+bad.Message, ": "))
			s.warnings = append(s.warnings, warning)
			s.standing = append(s.standing, warning)
		}
	case "result":
		s.result(e)
	}
}

// skip notes a line that was too long to read.
func (s *stream) skip(err error) {
	s.warnings = append(s.warnings, "Claude Code: "+err.Error()+".")
	if s.turn != nil {
		s.turn.skipped = err
	}
}

func (s *stream) lifecycle(e *event) {
	s.tracked = true
	c := s.waiting
	if c == nil || e.Command != c.id {
		if !s.steerChanged(e) && e.State == "started" {
			s.jobs.fire(time.Now())
		}
		return
	}
	c.taken = true
	switch e.State {
	case "started":
		s.claim()
		s.sendSteers()
	case "completed", "cancelled", "discarded":
		switch t := s.turn; {
		case t == nil || t.call == nil:
			c.dropped = c.dropped || e.State != "completed"
			s.endDropped()
		case t.runs == 0 && t.skipped != nil:
			s.resultLost()
		case t.runs == 0 && t.interrupted: // before it began, so there is no result
			s.rest(nil)
		}
	}
}

// resultLost ends a run whose result was a line too long to read.
func (s *stream) resultLost() {
	s.rest(fmt.Errorf("the answer was lost: %w", s.turn.skipped))
}

// endDropped fails a prompt that will never run, once no other turn is in its way.
func (s *stream) endDropped() {
	if s.turn == nil && s.waiting != nil && s.waiting.dropped {
		s.claim()
		s.end(errors.New("the message was dropped by Claude Code before it ran: send it again"))
	}
}

// claim makes the waiting prompt's turn the one that runs. If the CLI has folded
// the prompt into an unprompted turn, what remains of that is the answer.
func (s *stream) claim() {
	if s.turn != nil && s.turn.call != nil {
		return
	}
	if s.turn != nil {
		s.end(s.turn.skipped)
	}
	s.begin(s.waiting)
}

func (s *stream) begin(c *call) {
	s.turn = &turn{call: c, done: make(chan struct{})}
	if c != nil {
		s.turn.done = c.done
		s.turn.interrupted = c.interrupted
	}
	s.jobs.beginTurn()
	start := hermit.Event{Kind: hermit.EventTurnStart, Unprompted: c == nil}
	if c == nil {
		start.Origin = s.jobs.origins.cause()
	}
	s.out.Emit(start)
}

// rest notes the end of a run.
func (s *stream) rest(err error) {
	t := s.turn
	t.runs++
	t.resting = true
	t.err = err
	t.skipped = nil
	s.settle()
}

// resume notes the start of a run.
func (s *stream) resume() {
	t := s.turn
	if t.resting && t.err != nil {
		s.warnings = append(s.warnings, "The turn went on after a failure: "+t.err.Error())
	}
	t.resting = false
	t.err = nil
	t.abort = nil
}

// awaits reports whether the turn is to go on for its sub-agents.
func (s *stream) awaits() bool {
	t := s.turn
	return t.call != nil && t.call.await && t.err == nil && !t.interrupted && s.jobs.outstanding()
}

// settle ends a resting turn, unless another run of it is to come.
func (s *stream) settle() {
	t := s.turn
	switch {
	case t == nil || !t.resting:
	case t.call != nil && len(t.call.steers) > 0: // the CLI runs them next, sooner than they could be withdrawn
	case s.awaits():
		s.speech.promise(s.jobs.working())
	default:
		s.end(t.err)
		s.endDropped()
	}
}

func (s *stream) end(err error) {
	t := s.turn
	s.turn = nil
	if t.interrupted {
		err = hermit.ErrInterrupted
	}
	if t.call != nil {
		s.waiting = nil
		t.call.refuseSteers(func(*steer) bool { return true })
	}
	s.meter.take().Fill(&t.result, s.meter.model)
	t.result.Warnings = s.warnings
	t.result.Standing = s.standing
	s.warnings = nil
	s.speech = speech{out: s.out}
	s.ending(err)
	s.out.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Unprompted: t.call == nil, Result: t.result, Err: err})
	close(t.done)
}

// interrupt ends the running turn, and a prompt that waits behind it. It returns
// a channel that is closed when they have ended, or nil if there is neither.
//
// Our messages are withdrawn one by one. To have the CLI empty its queue would
// also lose the news of jobs that have ended.
func (s *stream) interrupt() (ended <-chan struct{}) {
	t, c := s.turn, s.waiting
	if c != nil {
		c.interrupted = true
		c.refuseSteers(func(st *steer) bool { return !st.sent })
		for _, st := range c.steers {
			s.request(control{Subtype: "cancel_async_message", Message: st.id})
		}
		if t == nil || t.call == nil {
			s.request(control{Subtype: "cancel_async_message", Message: c.id})
		}
		ended = c.done
	} else if t != nil {
		ended = t.done
	}
	if t != nil {
		t.interrupted = true
		s.abortRun()
		s.settle()
	}
	return ended
}

// abortRun stops the run of an interrupted turn. It is called again as each run
// opens, since a message may have been too far along to withdraw.
func (s *stream) abortRun() {
	if t := s.turn; t.interrupted && !t.resting {
		s.request(control{Subtype: "interrupt"})
	}
}

func (s *stream) request(c control) { s.send(c.line(newID())) }

func (s *stream) system(e *event) {
	t := s.turn
	switch {
	case e.Subtype == "init": // it opens every run
		if e.Session != "" && e.Session != s.session {
			s.session = e.Session
			s.out.Emit(hermit.Event{Kind: hermit.EventSession, Session: s.session})
		}
		if t == nil {
			s.begin(nil)
		}
		s.resume()
		s.abortRun()
	case t == nil:
	case e.Subtype == "session_state_changed" && e.State == "idle":
		if !t.resting && t.skipped != nil {
			s.resultLost()
		} else if !t.resting && t.interrupted {
			s.rest(nil)
		}
		s.settle()
	case e.Subtype == "compact_boundary":
		t.compacted = true
		t.result.Context = e.Compacted.Tokens
	case e.Subtype == "api_retry" && t.abort == nil:
		s.retry(e)
	}
}

// retry keeps the CLI's retries, which go on for minutes, from being silent.
func (s *stream) retry(e *event) {
	switch {
	case e.Class == "authentication_failed" && e.Attempt >= 2:
		// The first retry is the CLI's chance to renew its token.
		s.turn.abort = signedOut(fmt.Sprintf("the API refused the credentials (HTTP %d)", e.Status))
		s.request(control{Subtype: "interrupt"})
	case e.Attempt == 4:
		cause := "it cannot be reached"
		if e.Status != 0 {
			cause = fmt.Sprintf("HTTP %d, %s", e.Status, strings.ReplaceAll(e.Class, "_", " "))
		}
		text := fmt.Sprintf("The model is not answering (%s). Claude Code will try up to %d times.", cause, e.MaxRetries)
		s.out.Emit(hermit.Event{Kind: hermit.EventMessage, Text: text})
	}
}

// message handles what the model or a tool has written.
func (s *stream) message(e *event) {
	t := s.turn
	subagent := e.Parent != ""
	if !subagent {
		s.speech.handle(e)
	}
	if e.Type == "assistant" && !subagent {
		t.failed = e.apiFailure
		t.result.Context = cmp.Or(e.Message.Usage.total(), t.result.Context)
	}
	for _, b := range e.Message.Content {
		if call, ok := b.event(); ok {
			call.Subagent = subagent
			s.out.Emit(call)
		}
	}
}

func (s *stream) result(e *event) {
	if e.StartFailure != "" {
		s.refusal = startFailure(e)
		return
	}
	// A CLI that tracks no prompts, or failed before it read ours, names none.
	if c := s.waiting; c != nil && (slices.Contains(e.Prompts, c.id) || !s.tracked && e.Origin == nil) {
		s.claim()
	}
	s.meter.settle(e, s.turn != nil && s.turn.interrupted)
	if s.turn == nil && len(e.Prompts) > 0 { // of a prompt that was interrupted before it began
		s.reportUsage()
		return
	}
	if s.turn == nil {
		s.begin(nil)
	}
	t := s.turn
	s.reportUsage()
	switch {
	case e.IsError:
		s.rest(cmp.Or(t.abort, failure(e, t)))
	case t.call != nil && t.call.compact && !t.compacted:
		s.rest(fmt.Errorf("the conversation was not compacted: %s", strings.TrimPrefix(e.Result, "Error: ")))
	default:
		s.speech.finish(e.Result)
		if e.Reason != "" && e.Reason != "completed" && !t.interrupted {
			s.warnings = append(s.warnings, "Claude Code ended the turn early: "+strings.ReplaceAll(e.Reason, "_", " ")+".")
		}
		if s.unasked && len(e.Denials) > 0 {
			s.warnings = append(s.warnings, "The agent was refused "+e.Denials[0].Tool+", since there is no one to ask for permission.")
		}
		s.rest(nil)
	}
}

// close ends whatever the process left open. With retry, a prompt that it never
// read may go to another process.
func (s *stream) close(cause error, retry bool) {
	cause = cmp.Or(s.refusal, cause)
	s.meter.abandon()
	s.reportUsage()
	if t := s.turn; t != nil && t.resting && !s.awaits() {
		s.end(t.err) // only a steer was to come
	} else if t != nil {
		s.end(cmp.Or(t.abort, cause))
	}
	if c := s.waiting; c != nil && retry && s.tracked && !c.taken && !c.interrupted {
		s.waiting = nil
		c.refuseSteers(func(*steer) bool { return true })
		s.out.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Err: session.ErrGone})
	} else if c != nil {
		s.claim()
		s.end(cause)
	}
	s.jobs.clear()
}
