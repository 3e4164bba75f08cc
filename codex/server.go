package codex

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A server is one "codex app-server" with our thread loaded.
//
// Its state changes under one lock, in the order of the server's output.
// Requests are sent under that lock too, and only calls that wait for their
// reply are made outside it.
type server struct {
	link
	// compactOnly marks a server that may run no command, and so only compacts.
	compactOnly bool
	idle        time.Duration
	onIdle      func(*server)
	client      *client
	questions   questions
	// id is the thread's. It does not change once the server is open.
	id string

	mu sync.Mutex
	// isNew says that this server began the thread, and may not have stored it.
	isNew bool
	// turn is the open turn, and running the id of the server's own, if any.
	turn    *turn
	running string
	// completed is the server's last turn to end.
	completed turnState
	// halted is the id of the last turn that was interrupted.
	halted    string
	jobs      jobs
	nextModel string
	// goal is the thread's, and goalOrigin the turn that set it, if one of ours did.
	goal       goal
	goalOrigin string
	// total is what the thread has used, and context its size.
	total   hermit.Usage
	context int64
	limits  []hermit.Limit
	meter   *meter
	// tidy is set while a sandbox may be making litter.
	tidy      func()
	idleTimer *time.Timer
	// stale says that only a new process can tell whether the login is back.
	stale bool
	// closing is the cause with which Close will end the turn.
	closing error
	ended   bool
}

func newServer(l link, idle time.Duration, onIdle func(*server)) *server {
	return &server{link: l, idle: idle, onIdle: onIdle, meter: newMeter(l), jobs: newJobs(), questions: questions{}}
}

// change runs f under the lock, unless the server has ended, and then reports
// what has become of the jobs.
func (s *server) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		f()
		s.reportJobs()
	}
}

// request sends a request whose reply is a change.
func request[Result any](s *server, method string, params turnParams, then func(Result, error)) {
	send(s.client, method, params, func(result Result, err error) {
		s.change(func() { then(result, err) })
	})
}

func (s *server) handle(m message, lost error) {
	var n notification
	_ = json.Unmarshal(m.Params, &n) // a field of a new shape spoils only itself
	s.change(func() {
		if marksRequest(m.Method) {
			s.count(n.ThreadID)
		}
		switch {
		case lost != nil:
			s.thread.warnLost(lost)
		case m.ID != nil:
			s.questions.answer(s, m, s.jobs.patches[itemKey{n.ThreadID, n.ItemID}])
		case m.Method == "serverRequest/resolved":
			s.questions.withdraw(n.RequestID)
		case n.ThreadID == "" || s.id == "":
			s.notifyAll(m.Method, n)
		case n.ThreadID == s.id:
			s.notifyOwn(m.Method, n)
		default:
			s.notifySubagent(m.Method, n)
		}
	})
}

// marksRequest reports whether a notification may follow the end of a request to the model.
func marksRequest(method string) bool {
	return method == "item/started" || method == "item/completed" || method == "thread/tokenUsage/updated" || method == "turn/completed"
}

// count reports what has been used: as the open turn's, or else as used between turns.
func (s *server) count(subagents ...string) {
	s.meter.read(s.id, subagents...)
	switch {
	case s.turn == nil:
		s.meter.report(s.out)
		s.meter.reset()
	case s.turn.begun:
		s.meter.report(s.out)
	}
}

// notifyAll takes what is about no thread in particular.
func (s *server) notifyAll(method string, n notification) {
	switch method {
	case "warning":
		s.thread.warnOnce("Codex warns: " + n.Message)
	case "configWarning":
		if !strings.Contains(n.Summary, "bundled bubblewrap") { // which works as well
			s.thread.warnOnce("Codex warns: " + n.Summary)
		}
	case "account/rateLimits/updated":
		if limits := n.RateLimits.limits(); limits != nil && !slices.Equal(limits, s.limits) {
			s.limits = limits
			s.out.Emit(hermit.Event{Kind: hermit.EventLimits, Limits: limits})
		}
	}
}

func (s *server) notifyOwn(method string, n notification) {
	t := s.turn
	inTurn := t != nil && t.id != "" && t.id == n.TurnID
	switch method {
	case "turn/started":
		s.turnStarted(n.Turn.ID)
	case "turn/completed":
		s.turnCompleted(n.Turn)
	case "item/started", "item/completed":
		completed := method == "item/completed"
		if s.jobs.note(s.id, n.Item, completed, t) && inTurn {
			t.item(n.Item, completed, t.prompt.Await && s.jobs.hasAgents(t))
		}
		if !completed {
			s.endStraggler(n)
		}
	case "item/agentMessage/delta":
		if inTurn {
			t.voice.delta(n.ItemID, n.Delta)
		}
	case "thread/tokenUsage/updated":
		// The server also repeats old figures, so only a change of the total counts.
		total := tokens(n.TokenUsage.Total).usage()
		if inTurn {
			t.stepEnded()
			s.meter.told = s.meter.told.Add(since(s.total, total))
			s.count()
		}
		s.total = total
		s.context = n.TokenUsage.Last.Total
	case "error":
		trouble := strings.TrimSpace(n.Error.Message + " " + n.Error.AdditionalDetails)
		s.retrying(trouble)
		if inTurn && n.WillRetry {
			t.trouble = trouble
			t.voice.retry()
		}
	case "thread/goal/updated": // also after each step, with what the goal has used
		if n.Goal != s.goal {
			s.goal = n.Goal
			s.goalOrigin = ""
			if inTurn {
				s.goalOrigin = s.out.Turn()
			}
		}
	case "thread/goal/cleared":
		s.goalOrigin = ""
	case "thread/closed":
		s.stale = true
	default:
		s.notifyAll(method, n)
	}
}

// notifySubagent shows a sub-agent's tool calls. Its words are its own.
func (s *server) notifySubagent(method string, n notification) {
	t := s.turn
	switch method {
	case "turn/started":
		s.jobs.agentStarted(n.ThreadID, t)
	case "turn/completed", "thread/closed":
		if owner := s.jobs.agentEnded(n.ThreadID); owner != nil {
			owner.agentEnded()
		}
		s.recount(n.ThreadID)
		s.goOn()
	case "item/started", "item/completed":
		completed := method == "item/completed"
		current := s.jobs.note(n.ThreadID, n.Item, completed, t)
		if call, ok := n.Item.call(); ok && current && t != nil && t.begun {
			call.subagent = true
			t.voice.tool(call, completed)
		}
	}
}

// recount drops the commands that will never be reported as ended, such as one
// that was still waiting for permission.
func (s *server) recount(thread string) {
	known := s.jobs.commandsOf(thread)
	if len(known) == 0 {
		return
	}
	request(s, "thread/backgroundTerminals/list", turnParams{Thread: thread}, func(list terminalsReply, _ error) {
		s.jobs.keepOnly(known, list.Data)
	})
}

// reportJobs also begins and ends the time in which the server is idle.
func (s *server) reportJobs() {
	tasks := s.jobs.count(s.id, s.turn)
	if tasks != s.jobs.reported {
		s.jobs.reported = tasks
		s.out.Emit(hermit.Event{Kind: hermit.EventTasks, Tasks: tasks})
	}
	busy := s.turn != nil || tasks > 0
	switch {
	case busy && s.tidy == nil:
		s.tidy = s.watchLitter()
		s.stopIdleTimer()
	case !busy && s.tidy != nil:
		s.tidy()
		s.tidy = nil
		s.startIdleTimer()
	}
}

func (s *server) startIdleTimer() {
	idle := s.idle
	if s.compactOnly {
		idle = 0
	}
	if idle >= 0 && !s.ended {
		s.idleTimer = time.AfterFunc(idle, func() { s.onIdle(s) })
	}
}

func (s *server) stopIdleTimer() {
	if s.idleTimer != nil {
		s.idleTimer.Stop()
	}
}

// busy reports whether stopping the server would end any work.
func (s *server) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.turn != nil || s.jobs.reported > 0
}

// spent reports whether the next turn needs a new server.
func (s *server) spent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return isClosed(s.client.Exited()) || s.compactOnly || s.stale && s.jobs.reported == 0
}

// tell adds words of the user's to a thread without starting a turn.
func (s *server) tell(ctx context.Context, thread, text string) error {
	_, err := call[struct{}](ctx, s.client, "thread/inject_items", injection(thread, "user", text))
	return err
}

// watch notices a server that ends by itself.
func (s *server) watch() {
	stderr, exit := s.client.Wait()
	s.end(exitFailure(exit, lastLine(stderr), ""))
}

// lastLine leaves out what a long-lived process logged about earlier turns.
func lastLine(stderr string) string { return stderr[strings.LastIndexByte(stderr, '\n')+1:] }

// end is the last change: it ends the open turn with cause, and the jobs.
func (s *server) end(cause error) {
	s.change(func() {
		s.ended = true
		s.stopIdleTimer()
		s.questions.withdrawAll()
		s.jobs.clear()
		s.count()
		if s.isNew {
			s.thread.forgetIfUnsaved()
		}
		switch t := s.turn; {
		case t == nil:
		case s.closing != nil:
			s.finish(withTrouble(s.closing, t.trouble))
		case !t.begun && !s.isNew:
			s.finish(errors.Join(session.ErrGone, cause))
		default:
			s.finish(withTrouble(cause, t.trouble))
		}
	})
}

// shutDown ends the server, and leaves detached jobs running.
func (s *server) shutDown() {
	s.client.shutDown()
	s.end(errServerEnded)
}

// close ends every process of the session.
func (s *server) close(cause error) error {
	var t *turn
	s.change(func() {
		s.closing = cause
		t = s.turn
	})
	if t != nil {
		select {
		case <-t.underway:
		case <-t.done:
		case <-time.After(savePatience):
		}
	}
	err := s.processes.Kill()
	s.end(cause)
	return err
}
