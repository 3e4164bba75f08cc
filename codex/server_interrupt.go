package codex

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/hermitkit/hermitkit/hermit"
)

// interrupt returns when the turn has ended.
func (s *server) interrupt(ctx context.Context) error {
	var t *turn
	s.change(func() {
		t = s.turn
		if t == nil || t.interrupted {
			return
		}
		t.interrupted = true
		t.whenRunning(func() {
			// It is refused only if the turn has just ended.
			request(s, "turn/interrupt", turnParams{Thread: s.id, Turn: t.id}, func(struct{}, error) {})
		})
		s.goOn()
	})
	if t == nil {
		return hermit.ErrTurnEnded
	}
	select {
	case <-t.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if !errors.Is(t.err, hermit.ErrInterrupted) {
		return hermit.ErrTurnEnded
	}
	return nil
}

// endCommands ends what an interrupted turn was waiting on, and then the turn.
// Codex leaves every command running.
func (s *server) endCommands(t *turn) {
	t.halted = true
	request(s, "thread/backgroundTerminals/list", turnParams{Thread: s.id}, func(list terminalsReply, err error) {
		if err != nil {
			s.endAllCommands(t, err)
			return
		}
		s.jobs.keepOnly(s.jobs.commandsOf(s.id), list.Data)
		doomed, sure := s.awaited(t, list.Data)
		if !sure {
			s.thread.warn("Codex does not say which command the turn was waiting on, so what may be a background job was ended too: " + describeCommands(doomed))
		}
		s.terminate(t, doomed)
	})
}

func (s *server) terminate(t *turn, doomed []terminal) {
	if len(doomed) == 0 {
		if s.turn == t {
			s.finish(hermit.ErrInterrupted)
		}
		return
	}
	params := turnParams{Thread: s.id, Process: doomed[0].ProcessID}
	request(s, "thread/backgroundTerminals/terminate", params, func(_ struct{}, err error) {
		if err != nil {
			s.endAllCommands(t, err)
			return
		}
		s.jobs.ended(itemKey{s.id, doomed[0].ItemID})
		s.terminate(t, doomed[1:])
	})
}

// endAllCommands is for a server that cannot end one command: it ends them all
// as it exits.
func (s *server) endAllCommands(t *turn, why error) {
	s.thread.warn(fmt.Sprintf("Codex could not end the turn's command alone (%v), so its background jobs were ended too.", why))
	if s.turn == t {
		s.closing = hermit.ErrInterrupted
	}
	go s.shutDown()
}

// awaited picks from the running commands those that the turn waits on. sure is
// false if one that it picks may be a background job.
func (s *server) awaited(t *turn, running []terminal) (picked []terminal, sure bool) {
	if len(running) == 0 {
		return nil, true
	}
	where := func(ok func(terminal) bool) []terminal {
		return slices.DeleteFunc(slices.Clone(running), func(c terminal) bool { return !ok(c) })
	}
	begunIn := func(step int) []terminal {
		return where(func(c terminal) bool {
			known, ok := s.jobs.commands[itemKey{s.id, c.ItemID}]
			return !ok || known == command{t, step}
		})
	}
	if begun := begunIn(t.step); len(begun) > 0 {
		return begun, true
	}

	// No notification says that the model is polling a command.
	call := lastCall(s.thread.rollout())
	numbers := strings.FieldsFunc(call.text, func(r rune) bool { return !unicode.IsDigit(r) })
	switch {
	case strings.Contains(call.text, "write_stdin"):
		picked = where(func(c terminal) bool { return slices.Contains(numbers, c.ProcessID) })
		if len(picked) == 0 && call.open { // the script has the id in a variable
			return running, len(running) == 1
		}
	case call.open && !call.resumed: // it is this step's, which has no command yet
	case strings.Contains(call.text, "exec_command"):
		// If the call's own command has not been reported yet, that step is an earlier one.
		picked = slices.DeleteFunc(begunIn(t.toolStep), func(c terminal) bool { return !spells(call.text, c.Command) })
	}
	// Between two calls, a slow command looks like one that is meant to go on.
	return picked, call.open || len(picked) == 0
}

// spells reports whether a call has every plain word of a command, however it
// quotes the rest.
func spells(call, command string) bool {
	words := strings.FieldsFunc(command, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsLetter(r) })
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(call, word) })
}

// endStraggler ends a command that starts after its turn was interrupted.
func (s *server) endStraggler(n notification) {
	if n.TurnID == s.halted && n.Item.ProcessID != "" {
		request(s, "thread/backgroundTerminals/terminate", turnParams{Thread: s.id, Process: n.Item.ProcessID}, func(struct{}, error) {
			s.recount(s.id)
		})
	}
}

func describeCommands(commands []terminal) string {
	var all []string
	for _, c := range commands {
		all = append(all, "`"+oneLine(c.Command, 80)+"`")
	}
	return strings.Join(all, ", ") + "."
}
