package claude

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
)

// A steer is a message for the running turn. The CLI folds it in when a tool
// ends. If none does, the CLI runs it next, and the same turn covers that run.
type steer struct {
	id, text string
	line     []byte
	sent     bool
	// outcome gets exactly one value.
	outcome chan error
}

func newSteer(p hermit.Prompt) (*steer, error) {
	if p.Compact {
		return nil, fmt.Errorf("compact in the middle of a turn: %w", errors.ErrUnsupported)
	}
	st := &steer{id: newID(), text: p.Text, outcome: make(chan error, 1)}
	var err error
	st.line, err = encodePrompt(st.id, "", p)
	return st, err
}

func (s *stream) steer(st *steer) {
	c := s.waiting
	if c == nil || c.compact || c.interrupted {
		st.outcome <- hermit.ErrTurnEnded
		return
	}
	c.steers = append(c.steers, st)
	if s.turn != nil && s.turn.call == c { // or it would overtake the prompt
		s.sendSteers()
	}
}

func (s *stream) sendSteers() {
	for _, st := range s.waiting.steers {
		if !st.sent {
			st.sent = true
			s.send(st.line)
		}
	}
}

// withdraw fails a steer with err, unless the CLI has been given it.
func (s *stream) withdraw(st *steer, err error) {
	if s.waiting != nil && !st.sent {
		s.waiting.resolve(st, err)
	}
}

// steerChanged handles a line about a command, and reports whether that is a steer.
func (s *stream) steerChanged(e *event) bool {
	c := s.waiting
	if c == nil {
		return false
	}
	i := slices.IndexFunc(c.steers, func(st *steer) bool { return st.id == e.Command && st.sent })
	if i < 0 {
		return false
	}
	switch st := c.steers[i]; e.State {
	case "started":
		s.resume()
		s.out.Emit(hermit.Event{Kind: hermit.EventSteer, Text: st.text})
		c.resolve(st, nil)
	case "completed", "cancelled", "discarded":
		c.resolve(st, hermit.ErrTurnEnded)
		s.settle()
	}
	return true
}

func (c *call) resolve(st *steer, err error) {
	if i := slices.Index(c.steers, st); i >= 0 {
		c.steers = slices.Delete(c.steers, i, i+1)
		st.outcome <- err
	}
}

func (c *call) refuseSteers(which func(*steer) bool) {
	for _, st := range slices.Clone(c.steers) {
		if which(st) {
			c.resolve(st, hermit.ErrTurnEnded)
		}
	}
}
