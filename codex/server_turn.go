package codex

import (
	"errors"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A turn is one turn as the caller sees it. It takes several of the server's own
// if the model has more to hear after it has answered. The server's lock guards it.
type turn struct {
	prompt     hermit.Prompt
	unprompted bool
	thread     *thread
	voice      voice
	// underway is closed when Codex has stored the prompt, or is at work on it.
	underway chan struct{}
	// done is closed at the end, after err is set.
	done chan struct{}
	err  error

	// id is that of the server's turn, and empty before and between those.
	id string
	// begun says that the turn's start has been reported.
	begun bool
	// sent says that the server has yet to say which of its turns has the prompt,
	// and joined that it was one already running.
	sent, joined bool
	// resting says that the model has answered, and sub-agents are awaited.
	resting bool
	// interrupted says that the turn is to end, and halted that the server's has.
	interrupted, halted bool
	// deferred are requests that the server would refuse before its turn runs.
	deferred []func()

	// steers are those that the model does not have yet, by their id.
	steers map[string]*steer
	// unanswered says that the model has not replied since it got a steer.
	unanswered bool
	// unheard counts the steps until the model has replied to every sub-agent.
	unheard int

	// step counts the requests to the model, and toolStep is the last to call a tool.
	step, toolStep int
	trouble        string
	result         hermit.Result
}

func (s *server) newTurn(p hermit.Prompt) *turn {
	return &turn{
		prompt:   p,
		thread:   s.thread,
		voice:    newVoice(s.out),
		underway: make(chan struct{}),
		done:     make(chan struct{}),
		steers:   map[string]*steer{},
	}
}

// item takes one of the thread's own. moreToCome says that the model will be
// asked again, whatever it says now.
func (t *turn) item(it item, completed, moreToCome bool) {
	if !isClosed(t.underway) && (completed || it.Type != "userMessage") {
		close(t.underway)
	}
	t.trouble = ""
	switch it.Type {
	case "userMessage":
		t.thread.markRoleKnown()
		t.unanswered = t.unanswered || t.joined
		t.consume(it.ClientID)
	case "agentMessage":
		t.unanswered = false
		if moreToCome || t.prompt.Await && t.unheard > 1 {
			it.Phase = ""
		}
		if completed {
			t.voice.say(it)
		}
	case "imageGeneration":
		if completed && it.SavedPath != "" {
			t.result.Images = append(t.result.Images, it.SavedPath)
		}
	}
	if call, ok := it.call(); ok {
		if !completed {
			t.toolStep = t.step
		}
		t.voice.tool(call, completed)
	}
}

// stepEnded notes that a request to the model is over, with its tool calls.
func (t *turn) stepEnded() {
	if !t.interrupted { // an interrupt must know which commands its step began
		t.step++
	}
	t.unanswered = false
	t.unheard = max(0, t.unheard-1)
}

// agentEnded notes a sub-agent's report. The step that is running does not have
// it, and the one after does.
func (t *turn) agentEnded() { t.unheard = 2 }

// start begins a turn. Whatever the server makes of it comes as the turn's end.
func (s *server) start(p hermit.Prompt, input []inputPart) error {
	err := session.ErrGone
	s.change(func() {
		err = nil
		if s.turn != nil { // one that the agent began takes the prompt in, as a steer
			s.turn.id = s.running
			s.finish(nil)
		}
		t := s.newTurn(p)
		s.turn = t
		s.reportJobs() // litter is watched for before a command can run
		if p.Compact {
			s.compact(t)
		} else {
			s.prompt(t, "", input)
		}
	})
	return err
}

// prompt starts a turn of the server's, as part of t.
func (s *server) prompt(t *turn, message string, input []inputPart) {
	t.resting = false
	t.unanswered = false
	t.unheard = 0
	t.sent = true
	params := turnParams{Thread: s.id, Message: message, Input: input, Model: s.nextModel}
	request(s, "turn/start", params, func(reply struct{ Turn turnState }, err error) {
		t.sent = false
		switch {
		case s.turn != t:
		case err != nil:
			s.finish(refusalFailure(err))
		case reply.Turn.ID == s.running:
			t.joined = true
			s.turnStarted(s.running)
		case reply.Turn.ID == s.completed.ID:
			t.id = s.completed.ID
			s.turnCompleted(s.completed)
		default:
			s.begin(t)
		}
	})
}

func (s *server) compact(t *turn) {
	failed := func(_ struct{}, err error) {
		if err != nil && s.turn == t {
			s.finish(refusalFailure(err))
		}
	}
	compact := func(_ struct{}, err error) {
		if err != nil {
			failed(struct{}{}, err)
			return
		}
		request(s, "thread/compact/start", turnParams{Thread: s.id}, failed)
	}
	focus := strings.TrimSpace(t.prompt.Focus)
	if focus == "" {
		compact(struct{}{}, nil)
		return
	}
	// The request takes no words, so they go at the end of what is summarised.
	request(s, "thread/inject_items", injection(s.id, "user", "In the summary of this conversation, keep: "+focus), compact)
}

func (s *server) begin(t *turn) {
	if !t.begun {
		t.begun = true
		start := hermit.Event{Kind: hermit.EventTurnStart, Unprompted: t.unprompted}
		if t.unprompted {
			start.Origin = s.goalOrigin
		}
		s.out.Emit(start)
		s.thread.announce(s.id)
	}
}

func (s *server) turnStarted(id string) {
	s.running = id
	if s.turn == nil && s.compactOnly {
		go s.client.kill() // before the model can call a tool
		return
	}
	if s.turn == nil { // Codex goes on with a goal, or starts on its own queue
		s.turn = s.newTurn(hermit.Prompt{})
		s.turn.unprompted = true
	}
	t := s.turn
	if t.halted {
		return
	}
	t.id = id
	t.resting = false
	s.begin(t)
	for _, send := range t.deferred {
		send()
	}
	t.deferred = nil
}

// whenRunning sends a request about the server's turn as soon as there is one.
func (t *turn) whenRunning(send func()) {
	if t.id == "" {
		t.deferred = append(t.deferred, send)
		return
	}
	send()
}

func (s *server) turnCompleted(state turnState) {
	if s.running == state.ID {
		s.running = ""
	}
	s.completed = state
	t := s.turn
	if t == nil || t.id != state.ID {
		return
	}
	t.id = ""
	if t.sent { // it may be one that Codex began, just ahead of ours
		return
	}
	s.isNew = s.isNew && !isClosed(t.underway)
	switch {
	case state.Status == "completed":
		t.resting = true
		s.goOn()
	case s.closing != nil:
	case state.Status == "interrupted":
		s.halted = state.ID
		s.endCommands(t)
	default:
		err := state.Error.failure(time.Now().In(zone(s.env)), s.limits)
		s.stale = s.stale || errors.Is(err, hermit.ErrSignedOut) || errors.Is(err, hermit.ErrAccountRefused)
		s.finish(err)
	}
}

// goOn decides what follows an answer: the end, a wait, or another reply.
func (s *server) goOn() {
	t := s.turn
	if t == nil || !t.resting {
		return
	}
	waits := t.prompt.Await && s.jobs.hasAgents(t)
	owesReply := t.unanswered || t.prompt.Await && t.unheard > 0
	switch {
	case !waits && !owesReply:
		s.finish(nil)
	case t.interrupted:
		s.finish(hermit.ErrInterrupted)
	case t.unanswered || !waits:
		s.prompt(t, "", []inputPart{}) // with no input, the model reads what is waiting
	}
}

// finish ends the open turn.
func (s *server) finish(err error) {
	s.count()
	t := s.turn
	s.turn = nil
	s.meter.count().Fill(&t.result, s.meter.model)
	s.meter.reset()
	for _, st := range t.steers {
		st.taken <- hermit.ErrTurnEnded
	}
	clear(t.steers)
	s.reportJobs()
	t.result.Context = s.context
	s.thread.endTurn(hermit.Event{Unprompted: t.unprompted, Result: t.result, Err: err})
	t.err = err
	close(t.done)
	if s.ended || s.running == t.id && t.id != "" {
		return
	}
	s.recount(s.id)
	if s.running != "" {
		s.turnStarted(s.running)
	}
}
