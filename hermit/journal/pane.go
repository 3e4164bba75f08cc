package journal

import (
	"context"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const paneEvery = 2 * time.Second

// tailPane records the turns of an agent in a pane until ctx ends. What it does
// while the fleet is down is recorded when that is back.
func (j *Journal) tailPane(ctx context.Context, config fleet.Config, m fleet.Member) {
	if m.Mode != fleet.Pane {
		return
	}
	host, _ := config.Host(m) // the fleet reports a host that it does not have
	cli, ok := hermit.HostAs[hermit.Tailer](host)
	if !ok {
		return
	}
	t := Tail{Journal: j, CLI: cli, Agent: m.Agent.Name, Asker: hermit.Asker{Source: hermit.FromChat}, Path: m.Agent.Private("pane-journal.json"), Since: time.Now()}
	for wasAlive, ok := true, true; ok; ok = internal.Sleep(ctx, paneEvery, nil) {
		state, _ := m.Agent.State() // one that cannot be read names no session
		alive := state.Phase == hermit.Alive
		if state.Session != "" && (alive || wasAlive) {
			spec := hermit.Spec{Dir: m.Agent.WorkDir(), Env: m.Env, Resume: state.Session}
			if _, err := t.read(ctx, spec, !alive); err != nil && ctx.Err() == nil {
				j.note(err)
			}
		}
		wasAlive = alive
	}
}
