package bridge

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// stoppedMidway reports whether a hold ended a turn that is to go on later.
func stoppedMidway(err error) bool {
	held, ok := errors.AsType[*hermit.HoldError](err)
	return ok && held.Begun
}

// promptIn returns what to give the session id for p. The one in which the turn was
// stopped has the message and the work so far, and is only asked to go on.
func (t *turn) promptIn(id string, p hermit.Prompt) hermit.Prompt {
	if id == "" || id != t.head.StoppedIn || p.Compact {
		return p
	}
	text := internal.GoOnNote
	if t.kind != sequel { // other turns may have come between
		text += fmt.Sprintf("\n[It was for this message: %s]", describe(t.head))
	}
	next := hermit.Prompt{Text: text, Scheduled: p.Scheduled, Await: p.Await, Asker: p.Asker}
	for _, rec := range t.corrections {
		if rec.input != nil {
			next.Text = join(next.Text, addedNote+"\n"+rec.input.text)
			next.Images = append(next.Images, rec.input.images...)
		}
	}
	return next
}

// queueSequel stores the rest of a turn that the agent began by itself and a hold
// stopped. One stands for all, since they share the conversation.
func queueSequel(b *Bridge, chat hermit.Chat, session string) {
	if slices.ContainsFunc(b.queue.list(), func(rec *record) bool { return rec.Kind == sequel && rec.StoppedIn == session }) {
		return
	}
	rec := b.store.newRecord(sequel, hermit.Message{Chat: chat, Text: internal.GoOnNote})
	rec.StoppedIn = session
	_ = b.store.save(rec) // retried
	b.queue.add(rec)
	b.advance()
}

// mayGoOn reports whether the conversation in which the turn was stopped is still
// the agent's.
func (t *turn) mayGoOn() bool {
	state, _ := t.b.agent().State()
	return state.Session == t.head.StoppedIn
}

// HasTask reports whether a run of the scheduled task waits or is under way.
func (b *Bridge) HasTask(name string) bool {
	b.wire()
	return b.queue.isQueued(name)
}
