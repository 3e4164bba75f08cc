package bridge

import (
	"slices"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

// keepAskers bounds the turns whose late results can still find their chat.
const keepAskers = 256

// askers remembers who began the turns of the open session, so that what comes
// of a turn later goes to the same chat.
type askers struct {
	mu    sync.Mutex
	turns []askedTurn
	// mixed says that not all of the session's turns had the same chat.
	mixed bool
	// latest outlasts the session.
	latest hermit.Message
}

type askedTurn struct {
	id string
	by hermit.Message
}

// envelope returns who sent m, where and how, without what it says.
func envelope(m hermit.Message) hermit.Message {
	return hermit.Message{Chat: m.Chat, From: m.From, Group: m.Group, Unattended: m.Unattended, Hops: m.Hops, Task: m.Task}
}

// chatOf returns where the late results of m's turn go. The zero Chat is home.
func chatOf(m hermit.Message) hermit.Chat {
	if !byPerson(m) {
		return hermit.Chat{}
	}
	return m.Chat
}

// began notes the start of a turn in the session.
func (a *askers) began(id string, by hermit.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mixed = a.mixed || len(a.turns) > 0 && chatOf(a.turns[0].by) != chatOf(by)
	if len(a.turns) == keepAskers {
		a.turns = slices.Delete(a.turns, 0, 1)
	}
	a.turns = append(a.turns, askedTurn{id, envelope(by)})
}

// of returns who began the turn id. If that is not known, and the session has
// served several chats, it names no one: a guess could show one person's result
// to another.
func (a *askers) of(id string) hermit.Message {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.turns, func(t askedTurn) bool { return t.id == id }); i >= 0 && id != "" {
		return a.turns[i].by
	}
	if a.mixed || len(a.turns) == 0 {
		return hermit.Message{Hops: a.latest.Hops}
	}
	return a.turns[len(a.turns)-1].by
}

// forget is called when the session, and with it every job, has ended.
func (a *askers) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.turns = nil
	a.mixed = false
}

func (a *askers) setLatest(m hermit.Message) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.latest = envelope(m)
}

// Latest says who began the agent's latest turn, and whether that is running. A
// turn that the agent began by itself counts as part of the one that started its
// job. The message has no ID, text or files, and is zero before the first turn.
func (b *Bridge) Latest() (m hermit.Message, running bool) {
	b.wire()
	t := b.queue.current()
	_, own := b.conversation.listeners()
	switch {
	case own != nil && (t == nil || !isAside(t.m)):
		return own.asker, true
	case t != nil && t.call.launched():
		return envelope(t.m), true
	}
	b.askers.mu.Lock()
	defer b.askers.mu.Unlock()
	return b.askers.latest, false
}
