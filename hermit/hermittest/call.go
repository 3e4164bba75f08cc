package hermittest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Call is one turn given to a Host.
type Call struct {
	// Spec has the model of this turn, and an Ask that obeys Spec.Grants.
	Spec    hermit.Spec
	Session string
	Prompt  hermit.Prompt

	s    *scriptedSession
	turn *scriptedTurn
}

// Emit fires an event in the call's session, during the turn or after it,
// unless the session is closed. It fills in nothing.
func (c Call) Emit(e hermit.Event) { c.s.emit(e, c.turn, true) }

// report fires an event of the turn, filled in as a real host's is.
func (c Call) report(e hermit.Event) {
	e.Time = time.Now()
	e.Session = c.Session
	if e.Kind != hermit.EventSession {
		e.Turn = c.turn.id
	}
	if c.Spec.Agent != nil {
		e.Agent = c.Spec.Agent.Name
	}
	partial := e.Kind == hermit.EventDelta || e.Kind == hermit.EventRetract
	c.s.emit(e, c.turn, c.Spec.Stream || !partial)
}

// TakeSteers gives the model the steers that are waiting, oldest first: each
// fires EventSteer, and its Steer returns nil. One that is never taken fails
// with hermit.ErrTurnEnded. Play calls this before each step.
func (c Call) TakeSteers() []hermit.Prompt {
	var prompts []hermit.Prompt
	for _, s := range c.turn.take() {
		c.report(hermit.Event{Kind: hermit.EventSteer, Text: s.prompt.Text})
		s.outcome <- nil
		prompts = append(prompts, s.prompt)
	}
	return prompts
}

// Steers lists the steers that the turn has taken so far.
func (c Call) Steers() []hermit.Prompt {
	c.turn.mu.Lock()
	defer c.turn.mu.Unlock()
	return slices.Clone(c.turn.taken)
}

// A scriptedTurn is what other goroutines can reach of a turn.
type scriptedTurn struct {
	id     string
	cancel context.CancelCauseFunc
	// deltas says that text comes in pieces.
	deltas bool
	// onEvent is Prompt.OnEvent until the turn's end. It is under the session's events.
	onEvent func(hermit.Event)

	mu      sync.Mutex
	waiting []steer
	taken   []hermit.Prompt
	ended   bool
}

type steer struct {
	prompt  hermit.Prompt
	outcome chan error
}

func (t *scriptedTurn) offer(p hermit.Prompt) <-chan error {
	t.mu.Lock()
	defer t.mu.Unlock()
	s := steer{p, make(chan error, 1)}
	if t.ended {
		s.outcome <- hermit.ErrTurnEnded
	} else {
		t.waiting = append(t.waiting, s)
	}
	return s.outcome
}

func (t *scriptedTurn) steered() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.waiting) > 0
}

func (t *scriptedTurn) take() []steer {
	t.mu.Lock()
	defer t.mu.Unlock()
	steers := t.waiting
	t.waiting = nil
	for _, s := range steers {
		t.taken = append(t.taken, s.prompt)
	}
	return steers
}

func (t *scriptedTurn) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, s := range t.waiting {
		s.outcome <- hermit.ErrTurnEnded
	}
	t.waiting = nil
	t.ended = true
}
