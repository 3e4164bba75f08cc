package bridge

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

func cmdStatus(o *order) (string, error) {
	b := o.b
	state, err := b.agent().State()
	b.warn("read the agent's state", err)
	spent, _ := b.agent().Spending() // /usage names a broken count
	model := ReadModel(b.Agent, b.Model)
	timers := b.conversation.pending().timers

	doing := "idle"
	_, own := b.conversation.listeners()
	switch t := b.queue.current(); {
	case b.questions.isOpen():
		doing = "waiting for an answer to its question"
	case t != nil:
		doing = sentences("running a turn, begun", span(time.Since(t.since)), "ago", t.call.lastTool())
	case own != nil:
		doing = "running a turn that it began by itself"
	case state.Paused != nil:
		doing = "hibernated"
	}
	lines := []string{b.Agent.Name + " is " + doing}
	add := func(when bool, line string) {
		if when {
			lines = append(lines, "- "+line)
		}
	}
	add(true, fmt.Sprintf("Queued: %d", len(b.queue.listings())))
	add(b.holds.worthTelling(), "Held: "+b.holds.reason())
	add(b.disk.failing(), "The disk cannot be written")
	add(state.Session == "", "Session: none yet")
	add(state.Session != "", "Session: "+code(state.Session))
	add(model != "", "Model: "+code(model))
	add(spent.Session == state.Session && spent.Context > 0, "Context: "+internal.Tokens(spent.Context)+" tokens")
	add(state.Status.Tasks > 0, fmt.Sprintf("Background tasks: %d", state.Status.Tasks))
	add(timers > 0, fmt.Sprintf("Timers: %d", timers))
	add(state.Status.LastError != "", "Last error: "+state.Status.LastError)
	return strings.Join(lines, "\n"), nil
}

// closeSession waits for the turn that obey cancelled, closes the session, and
// calls then before another can open. It adds to text what else that ended.
func closeSession(o *order, text string, then func() error) (string, error) {
	if o.turn != nil {
		<-o.turn.done
	}
	defer o.b.conversation.sit()()
	lost := o.b.conversation.close()
	if o.turn != nil && o.turn.hushed.Load() {
		lost = cmp.Or(lost, o.turn.call.jobsLost())
	}
	err := then()
	return join(sentences(text, lost.ended()), cmp.Or(stillHeld(o.b), comesNext(o))), err
}

// comesNext warns that ending a turn lets the sender's waiting messages run.
func comesNext(o *order) string {
	switch mine, _ := waitingFor(o.b, o.m); {
	case len(mine) == 0 || o.turn == nil:
		return ""
	case len(mine) == 1:
		return "This was waiting, and runs now: " + describe(mine[0].record)
	default:
		return counted(len(mine), "message") + " were waiting, and run now. /queue lists them."
	}
}

// stillHeld keeps a command's answer from promising a turn that will not come.
func stillHeld(b *Bridge) string {
	if !b.holds.worthTelling() {
		return ""
	}
	if b.holds.firm() {
		return "Messages are still held: /status says why."
	}
	return "Messages are still held. " + b.holds.reason()
}

// retryNow ends the wait of a message that is held. If it is held again, its
// sender is told again.
func retryNow(b *Bridge) bool {
	if b.holds.firm() {
		return false
	}
	b.queue.retell()
	return b.holds.drop(retryHold)
}

func cmdStop(o *order) (string, error) {
	text := "Stopped. The conversation is kept."
	if o.turn == nil && o.own == nil {
		text = "No turn was running. The agent's processes are stopped, except any tmux or zellij server and daemons begun after one."
	}
	if !hermit.StopsDaemons {
		text += " On this system, any daemon that has detached itself may live on."
	}
	return closeSession(o, text, func() error { return nil })
}

func cmdReset(o *order) (string, error) {
	text := "The next message starts a new conversation. The agent's files and memory are kept."
	if o.b.archive() != nil && o.b.Role != hermit.Reviewer {
		text += " /sessions goes back to an earlier one."
	}
	if o.turn != nil || o.own != nil {
		text = "Stopped. " + text
	}
	return closeSession(o, text, func() error {
		retryNow(o.b)
		return o.b.agent().SetSession("")
	})
}

func cmdRestart(o *order) (string, error) {
	text := "Restarted. The next message continues the same conversation."
	if o.turn != nil || o.own != nil {
		text = "Stopped and restarted. The next message continues the same conversation."
	}
	return closeSession(o, text, func() error {
		retryNow(o.b)
		return nil
	})
}

// cmdInterrupt is also the Stop button, whose argument names its turn.
func cmdInterrupt(o *order) (string, error) {
	t, c := o.turn, &o.b.conversation
	switch tapped := o.m.Button != ""; {
	case tapped && (t == nil || t.key != o.args || t.m.Chat != o.m.Chat):
		return "That turn has ended already.", nil
	case t != nil:
		t.call.interrupt()
		<-t.done
		o.wordless = t.m.Chat == o.m.Chat // the turn's own last word says it
		return "Interrupted.", nil
	case o.own == nil:
		return sentences("No turn is running.", c.pending().goOn()), nil
	case interruptUntil(o.ctx, c.current(), o.own.done):
		return sentences("Interrupted.", c.pending().goOn()), nil
	}
	lost, _ := o.own.end(c)
	return sentences("Interrupted.", lost.ended()), nil
}

func cmdUsage(o *order) (string, error) {
	spent, err := o.b.agent().Spending()
	if state, _ := o.b.agent().State(); state.Session != spent.Session {
		spent.Conversation, spent.Context = hermit.Usage{}, 0
	}
	line := func(u hermit.Usage) string {
		text := fmt.Sprintf("%s tokens in (%s cached), %s out", internal.Tokens(u.Input), internal.Tokens(u.Cached), internal.Tokens(u.Output))
		if u.Cost > 0 {
			text += ", " + internal.Dollars(u.Cost)
		}
		return text
	}
	return fmt.Sprintf("- Today: %s\n- This conversation: %s\n- Context: %s tokens", line(spent.Today), line(spent.Conversation), internal.Tokens(spent.Context)), err
}

func cmdPause(o *order) (string, error) {
	_, err := o.b.holds.currentGate().setPaused(o.m, true)
	return pauseReason(o.b), err
}

func cmdResume(o *order) (string, error) {
	b := o.b
	gate := b.holds.currentGate()
	unpaused, err := gate.setPaused(o.m, false)
	if err != nil {
		return "", err
	}
	alone, _ := b.Desk().Paused()
	if err := b.Desk().Resume(); err != nil {
		return "", err
	}
	retried := gate.retryAll()
	retried = retryNow(b) || retried // this chat's agent goes first
	switch {
	case b.holds.worthTelling():
		return "Still held. " + b.holds.reason(), nil
	case retried:
		return "Trying again. You are told if it is held once more.", nil
	case unpaused || alone:
		return "Work goes on.", nil
	case gate.Machine != "":
		return "Nothing was paused on the machine " + gate.Machine + ". To resume another, send /resume to one of its agents. " +
			"To go back to an earlier conversation, use /sessions.", nil
	}
	return "Nothing was paused. To go back to an earlier conversation, use /sessions.", nil
}
