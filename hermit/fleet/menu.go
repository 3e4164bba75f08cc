package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
)

// serveMenu keeps a bot's menu up to date. One that agents share has the
// master's commands, since a topic can have no menu of its own.
func (rc reception) serveMenu(ctx context.Context, b *bot, menu hermit.Menu) {
	f := rc.fleet
	pause := time.Second
	for {
		agent := hermit.Agent{Root: f.Root, Name: cmp.Or(b.agent, f.Master())}
		err := menu.SetCommands(ctx, (&bridge.Bridge{Agent: agent, Commands: f.commands, Gate: &f.gate}).Menu())
		var retry <-chan time.Time
		if err != nil && !errors.Is(err, hermit.ErrUndeliverable) && !errors.Is(err, hermit.ErrBadToken) {
			retry = time.After(pause)
			pause = min(2*pause, time.Hour)
		}
		select {
		case <-retry:
		case <-b.menuChanged:
		case <-ctx.Done():
			return
		}
	}
}

// announceMenu tells the bots that show an agent's commands that those have changed.
func (ro *roster) announceMenu(agent string) {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	for _, b := range ro.bots {
		if cmp.Or(b.agent, ro.master) != agent {
			continue
		}
		select {
		case b.menuChanged <- struct{}{}:
		default:
		}
	}
}
