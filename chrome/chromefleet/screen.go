package chromefleet

import (
	"context"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/screen"
)

// linger is how long a sleeping agent's browser outlasts its last viewer, who may
// have gone to fetch a code from another app.
const linger = 10 * time.Minute

// viewers keeps a browser that someone looks at from being stopped for its agent's
// sleep, and stops it afterwards.
type viewers struct {
	// ctx is the fleet's.
	ctx    context.Context
	config fleet.Config

	mu sync.Mutex
	// count has each agent's viewers, and those who left within linger.
	count map[string]int
}

func (v *viewers) add(agent string, n int) (now int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	now = v.count[agent] + n
	v.count[agent] = now
	if now == 0 {
		delete(v.count, agent)
	}
	return now
}

func (v *viewers) onSleep(ctx context.Context, m fleet.Member) error {
	if v.add(m.Agent.Name, 0) > 0 {
		return nil
	}
	return Release(ctx, v.config, m)
}

func (v *viewers) screenOf(m fleet.Member) screen.Screen { return watched{v, m} }

// watched is an agent's browser as a Screen.
type watched struct {
	viewers *viewers
	member  fleet.Member
}

func (w watched) Watch(ctx context.Context, viewer screen.Viewer) error {
	browser, err := Browser(w.viewers.config, w.member.Agent.Name)
	if err != nil {
		return err
	}
	w.viewers.add(w.member.Agent.Name, 1)
	defer func() { time.AfterFunc(linger, w.leave) }()
	return browser.Watch(ctx, viewer)
}

func (w watched) leave() {
	v, agent := w.viewers, w.member.Agent
	if v.add(agent.Name, -1) > 0 || v.ctx.Err() != nil {
		return
	}
	if state, _ := agent.State(); state.Phase == hermit.Hibernated {
		_ = Release(v.ctx, v.config, w.member) // the agent's next sleep tries again
	}
}
