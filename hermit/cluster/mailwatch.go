package cluster

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// tellCut spares the senders a notice of a restart, or of a connection that is made again.
	tellCut = 5 * time.Second
	// A message is watched for so long, and no more than so many are.
	watchLife  = 24 * time.Hour
	maxWatched = 10_000
)

// A watch tells those who wait for an answer if the machine that has taken their
// message goes away. It is kept in memory: a restart costs only that notice.
type watch struct {
	relay *relay

	mu   sync.Mutex
	open map[watchKey]watched
}

type watchKey struct{ agent, id string }

type watched struct {
	chat  hermit.Chat
	since time.Time
	// machine is set once it has taken the message.
	machine string
}

// begin must come before the message is sent, or its answer could come first.
func (w *watch) begin(agent string, m hermit.Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.open) >= maxWatched {
		clear(w.open)
	}
	w.open = with(w.open, watchKey{agent, m.ID}, watched{chat: m.Chat, since: time.Now()})
}

func (w *watch) taken(agent, id, machine string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := watchKey{agent, id}
	if one, ok := w.open[key]; ok {
		one.machine = machine
		w.open[key] = one
	}
}

func (w *watch) end(agent, id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.open, watchKey{agent, id})
}

func (w *watch) run(ctx context.Context) {
	for changed := w.relay.changed.next(); ; {
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
		changed = w.relay.changed.next()
		before := w.away()
		if len(before) == 0 || !internal.Sleep(ctx, tellCut, nil) {
			continue
		}
		told := map[hermit.Chat]bool{}
		for key, one := range w.away() {
			away := w.relay.Reach(one.machine)
			if _, still := before[key]; !still || away == nil {
				continue
			}
			w.end(key.agent, key.id)
			if !told[one.chat] {
				told[one.chat] = true
				text := fmt.Sprintf("%v. %s has this message, and its answer comes once it can be reached", away, key.agent)
				w.relay.tellWaiting(key.agent, one.chat, key.id, text)
			}
		}
	}
}

// away returns the messages whose machines cannot be reached.
func (w *watch) away() map[watchKey]watched {
	w.mu.Lock()
	maps.DeleteFunc(w.open, func(_ watchKey, one watched) bool { return time.Since(one.since) > watchLife })
	open := maps.Clone(w.open)
	w.mu.Unlock()
	maps.DeleteFunc(open, func(_ watchKey, one watched) bool { return one.machine == "" || w.relay.Reach(one.machine) == nil })
	return open
}

// tellWaiting says why a message waits. That is not stored, and is tried only briefly.
func (r *relay) tellWaiting(agent string, chat hermit.Chat, id, why string) {
	notice := hermit.Reply{Chat: chat, Kind: hermit.Notice, To: id, Quiet: true, Text: "Waiting: " + why + "."}
	r.spawn(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, stepLimit)
		defer cancel()
		for r.gateway.Tell(ctx, agent, notice) != nil && internal.Sleep(ctx, 2*time.Second, nil) {
		}
	})
}
