package schedule

import (
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// patience is how long a free slot waits for the agent whose turn it is. That
// one may be paused, gone, or busy with a person's message.
const patience = 2 * time.Second

// slots bounds the runs that are under way, and lets agents in by order of arrival.
type slots struct {
	limit int

	mu      sync.Mutex
	running int
	line    []*place
}

// A place is an agent's in the line.
type place struct {
	agent string
	// call is closed, and set to nil, when there is a slot for the agent.
	call chan struct{}
	// away says that the agent is not waited for. It keeps its place.
	away bool
}

// take gives the agent a slot until release is called, or else a hold that ends
// when its turn has come. The hold has no reason, so that no one is told of it.
func (s *slots) take(agent string) (release func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, ahead := s.find(agent)
	if s.running+ahead >= s.limit {
		s.line[at] = &place{agent: agent, call: make(chan struct{})}
		return nil, &hermit.HoldError{Released: s.line[at].call}
	}
	s.line = slices.Delete(s.line, at, at+1)
	s.running++
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running--
		s.callNext()
	}), nil
}

// find returns the index of the agent's place, at the end if it had none, and the
// number of agents that are waited for before it.
func (s *slots) find(agent string) (at, ahead int) {
	for i, p := range s.line {
		if p.agent == agent {
			return i, ahead
		}
		if !p.away {
			ahead++
		}
	}
	s.line = append(s.line, &place{agent: agent, away: true})
	return len(s.line) - 1, ahead
}

// putFirst moves an agent to the head of the line.
func (s *slots) putFirst(agent string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, _ := s.find(agent)
	p := s.line[at]
	s.line = slices.Insert(slices.Delete(s.line, at, at+1), 0, p)
	s.callNext()
}

// callNext calls as many agents as there are free slots.
func (s *slots) callNext() {
	free := s.limit - s.running
	for _, p := range s.line {
		if free <= 0 {
			return
		}
		if p.away {
			continue
		}
		free--
		if p.call != nil {
			close(p.call)
			p.call = nil
			time.AfterFunc(patience, func() { s.passOver(p) })
		}
	}
}

func (s *slots) passOver(p *place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p.away = true
	s.callNext()
}
