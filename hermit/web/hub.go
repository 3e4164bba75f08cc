package web

import (
	"encoding/json"
	"net/http"
	"sync"
)

const (
	// maxBacklog is how many bytes of events may wait for one reader. Beyond that
	// they are dropped, and the reader is told to fetch everything again.
	maxBacklog = 1 << 20
	// eventWeight is what an event counts beside its data.
	eventWeight = 128
	// maxStreams is for each key, so that no script can keep the page from its events.
	maxStreams = 64
)

// An event is one server-sent event. It is shared by its readers.
type event struct {
	name string
	data []byte
	// withTree, if set, gives data with parsed Markdown. A reader calls it, so that
	// no publisher waits for the parser.
	withTree func() []byte
	// agent, unless empty, keeps it to those who follow that agent. Its turn and the
	// message behind that are for a streamed send.
	agent, turn, message string
}

func newEvent[T any](name string, v T) event {
	data, _ := json.Marshal(v) // the types of wire.go have no value that fails
	return event{name: name, data: data}
}

// A hub gives events to readers, and never waits for one.
type hub struct {
	mu      sync.Mutex
	readers map[*reader]bool
}

// A reader has the events that one stream is yet to write.
type reader struct {
	interest
	// due has room for one signal.
	due chan struct{}

	// The hub's lock guards these.
	backlog []event
	size    int
	missed  bool
}

// An interest says which events a reader wants.
type interest struct {
	// key is the name of the login or token.
	key string
	// fleet asks for the events that are not one agent's.
	fleet bool
	agent string
	// owner says that a person is reading, on the page.
	owner bool
}

func (h *hub) join(in interest) (*reader, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	open := 0
	for r := range h.readers {
		if r.key == in.key {
			open++
		}
	}
	if open >= maxStreams {
		return nil, refuse(http.StatusTooManyRequests, "this token has %d streams open, which is the limit: close one", maxStreams)
	}
	if h.readers == nil {
		h.readers = map[*reader]bool{}
	}
	r := &reader{interest: in, due: make(chan struct{}, 1)}
	h.readers[r] = true
	return r, nil
}

func (h *hub) leave(r *reader) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.readers, r)
}

func (h *hub) has(match func(*reader) bool) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for r := range h.readers {
		if match(r) {
			return true
		}
	}
	return false
}

// follows reports whether an event of the agent is worth encoding.
func (h *hub) follows(agent string) bool {
	return h.has(func(r *reader) bool { return r.agent == agent && !r.missed })
}

func (h *hub) publish(e event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	weight := len(e.data) + eventWeight
	for r := range h.readers {
		switch wanted := e.agent == "" && r.fleet || e.agent != "" && e.agent == r.agent; {
		case !wanted || r.missed:
		case r.size > 0 && r.size+weight > maxBacklog:
			r.miss()
		default:
			r.backlog = append(r.backlog, e)
			r.size += weight
			signal(r.due)
		}
	}
}

// missAll tells every reader that events were lost before they got here.
func (h *hub) missAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for r := range h.readers {
		r.miss()
	}
}

func (r *reader) miss() {
	r.missed = true
	r.backlog = nil
	r.size = 0
	signal(r.due)
}

// take returns what waits for r, or else says that events were missed.
func (h *hub) take(r *reader) (events []event, missed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	events, missed = r.backlog, r.missed
	r.missed = false
	r.backlog = nil
	r.size = 0
	return events, missed
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
