package fleet

import (
	"context"
	"errors"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
)

// A roster is what a running fleet knows: its agents and bots, who may write to
// each, and where each lives. It asks nothing of the Fleet that has it.
type roster struct {
	// root and wiring are set once, as Run begins.
	root     hermit.Root
	wiring   Wiring
	work     sync.WaitGroup
	problems problems

	mu       sync.RWMutex
	ctx      context.Context // Run's; nil when not running
	settings Settings
	stored   stored
	unstored bool // the file of stored is behind
	master   string
	members  map[string]*member
	services []*service      // the tokens' first; set once, before any other goroutine starts
	bots     map[string]*bot // by Chat.Channel
}

// running returns Run's context, or nil.
func (ro *roster) running() context.Context {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	return ro.ctx
}

// spawn starts a goroutine that Run waits for, unless Run is already waiting.
func (ro *roster) spawn(do func()) bool {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	if ro.ctx != nil {
		ro.work.Go(do)
	}
	return ro.ctx != nil
}

func (ro *roster) member(name string) (*member, error) {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	switch m := ro.members[name]; {
	case ro.ctx == nil:
		return nil, errNotRunning
	case m != nil:
		return m, nil
	}
	if problem := ro.problems.text("agent/" + name); problem != "" {
		return nil, notServed{errors.New(problem)}
	}
	return nil, notServed{unknownAgent{name, ro.root}}
}

func (ro *roster) bridges() []*bridge.Bridge {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	var all []*bridge.Bridge
	for _, m := range ro.members {
		all = append(all, m.bridge)
	}
	return all
}

func (ro *roster) wakeAll() {
	ro.neighbours().homeChanged("")
	for _, b := range ro.bridges() {
		b.RetrySends()
	}
}

func (ro *roster) neighbours() neighbours { return neighbours{ro.wiring.Elsewhere} }

// catchUp writes what the disk has refused.
func (ro *roster) catchUp() {
	ro.problems.recordAgain()
	ro.mu.RLock()
	unstored := ro.unstored
	ro.mu.RUnlock()
	if unstored {
		ro.learn(func(*stored) {})
	}
}
