package codex

import (
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/hermitkit/hermitkit/hermit"
)

// A steer is words on their way into a turn.
type steer struct {
	text string
	// taken gets the outcome, once.
	taken chan error
}

// steer waits until the words show in the thread. That the server accepts them
// is not enough: it drops them in silence if the turn is then interrupted.
func (s *server) steer(p hermit.Prompt) error {
	if p.Compact {
		return fmt.Errorf("compact in the middle of a turn: %w", errors.ErrUnsupported)
	}
	input, err := promptInput(p)
	if err != nil {
		return err
	}
	var st *steer
	s.change(func() {
		t := s.turn
		if t == nil || t.unprompted || t.prompt.Compact || t.interrupted || t.halted {
			return
		}
		id := rand.Text()
		st = &steer{text: p.Text, taken: make(chan error, 1)}
		t.steers[id] = st
		if t.resting {
			s.prompt(t, id, input)
			return
		}
		t.whenRunning(func() { s.sendSteer(t, id, input) })
	})
	if st == nil {
		return hermit.ErrTurnEnded
	}
	return <-st.taken
}

func (s *server) sendSteer(t *turn, id string, input []inputPart) {
	params := turnParams{Thread: s.id, Expected: t.id, Message: id, Input: input}
	request(s, "turn/steer", params, func(_ struct{}, err error) {
		if st := t.steers[id]; err != nil && st != nil {
			delete(t.steers, id)
			st.taken <- fmt.Errorf("%w: %w", hermit.ErrTurnEnded, err)
		}
	})
}

// consume notes that the model has the user's message with this id.
func (t *turn) consume(id string) {
	st := t.steers[id]
	if st == nil {
		return
	}
	delete(t.steers, id)
	t.unanswered = true
	t.voice.steered(st.text)
	st.taken <- nil
}
