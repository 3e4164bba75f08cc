package session

import (
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

// queueSize is how many events may wait before the driver has to.
const queueSize = 1024

// A queue delivers events in order, from a goroutine that lives only while
// there are some. Deltas that wait side by side become one.
type queue struct {
	deliver func(hermit.Event)

	mu       sync.Mutex
	changed  sync.Cond
	waiting  []queued
	added    int
	finished int
}

type queued struct {
	event hermit.Event
	// more holds the text of the deltas that were merged into event.
	more []string
}

func newQueue(deliver func(hermit.Event)) *queue {
	q := &queue{deliver: deliver}
	q.changed.L = &q.mu
	return q
}

func (q *queue) add(e hermit.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := len(q.waiting); n > 0 && e.Kind == hermit.EventDelta {
		if last := &q.waiting[n-1]; last.event.Kind == hermit.EventDelta && last.event.ID == e.ID {
			last.more = append(last.more, e.Text)
			return
		}
	}
	for len(q.waiting) >= queueSize {
		q.changed.Wait()
	}
	if q.added == q.finished {
		go q.drain()
	}
	q.waiting = append(q.waiting, queued{event: e})
	q.added++
}

func (q *queue) drain() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		next := q.waiting[0]
		q.waiting = q.waiting[1:]
		q.mu.Unlock()
		next.event.Text += strings.Join(next.more, "")
		q.deliver(next.event)
		q.mu.Lock()
		q.finished++
		q.changed.Broadcast()
	}
	q.waiting = nil
}

// flush waits until the events added so far have been delivered.
func (q *queue) flush() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for last := q.added; q.finished < last; {
		q.changed.Wait()
	}
}
