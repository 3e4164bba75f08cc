package hibernate

import (
	"slices"
	"time"
)

// A need says what a slot is wanted for.
type need int

const (
	forMessage need = iota // waits in line
	forTask                // waits behind every message, and no one is told
	forCommand             // does not wait
)

// A ticket is a place in the line for a slot.
type ticket struct {
	holder *kept
	need   need
	call   chan struct{}
	// expires is zero until the holder is called. If it does not come, its
	// message has been withdrawn or is held for another reason.
	expires time.Time
}

// A line is the agents that wait for a slot. It is guarded by its Keeper's lock.
type line struct {
	tickets []*ticket
	// freed counts the times that a slot may have come free.
	freed int
}

// join returns a channel that is closed when e is called. e keeps its place,
// unless its need has changed.
func (l *line) join(e *kept, n need) <-chan struct{} {
	at := slices.IndexFunc(l.tickets, func(t *ticket) bool { return t.holder == e && t.need == n })
	if at < 0 {
		l.leave(e)
		at = slices.IndexFunc(l.tickets, func(t *ticket) bool { return t.need > n })
		if at < 0 {
			at = len(l.tickets)
		}
		l.tickets = slices.Insert(l.tickets, at, nil)
	}
	l.tickets[at] = &ticket{holder: e, need: n, call: make(chan struct{})}
	return l.tickets[at].call
}

func (l *line) leave(e *kept) {
	l.tickets = slices.DeleteFunc(l.tickets, func(t *ticket) bool { return t.holder == e })
}

// isNext reports whether no one who waits goes before e.
func (l *line) isNext(e *kept, n need) bool {
	l.dropNoShow(e)
	return len(l.tickets) == 0 || l.tickets[0].holder == e || n != forTask && l.tickets[0].need == forTask
}

func (l *line) dropNoShow(except *kept) {
	if len(l.tickets) == 0 {
		return
	}
	if first := l.tickets[0]; first.holder != except && !first.expires.IsZero() && time.Now().After(first.expires) {
		l.tickets = l.tickets[1:]
		l.callNext()
	}
}

// callNext tells the first in line that a slot may be free.
func (l *line) callNext() {
	l.freed++
	l.dropNoShow(nil)
	if len(l.tickets) > 0 && l.tickets[0].expires.IsZero() {
		close(l.tickets[0].call)
		l.tickets[0].expires = time.Now().Add(peekEvery * 3 / 2)
	}
}
