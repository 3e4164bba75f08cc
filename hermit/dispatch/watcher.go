package dispatch

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	lookEvery = 2 * time.Second
	// toldFile, under .hermit, has the last mark that was told of each worker and run.
	toldFile = "told.json"
)

// A notice is how one worker or run stands.
type notice struct {
	key string
	// mark differs for each rest that it comes to. It is empty if there is nothing to tell.
	mark   string
	origin hermit.Origin
	// reply is empty if the mark is only to be noted.
	reply hermit.Reply
}

// A source returns a notice for each thing that exists. told has the marks by key.
type source func(ctx context.Context, told map[string]string) ([]notice, error)

// A watcher tells each notice once. A crash just after one is stored repeats it.
type watcher struct {
	fleet   *fleet.Fleet
	sources []source
	log     *slog.Logger
}

func (w *watcher) run(ctx context.Context) {
	path := w.fleet.Root.Private(toldFile)
	stored, err := internal.ReadJSON[map[string]string](path)
	if err != nil {
		w.log.Warn("workers and runs may be reported again", "error", err)
	}
	told := stored
	for ok := true; ok; ok = internal.Sleep(ctx, lookEvery, nil) {
		told = w.look(ctx, told)
		if !maps.Equal(told, stored) && internal.WriteJSON(path, told, internal.Flushed) == nil {
			stored = told
		}
	}
}

// look tells what is new, and returns the marks of what still exists.
func (w *watcher) look(ctx context.Context, told map[string]string) map[string]string {
	next := map[string]string{}
	for _, read := range w.sources {
		notices, err := read(ctx, told)
		if err != nil { // status reports it, and what could not be read may be back
			kept := maps.Clone(told)
			maps.DeleteFunc(kept, func(key, _ string) bool { return next[key] != "" })
			maps.Copy(next, kept)
		}
		for _, n := range notices {
			mark := told[n.key]
			if n.mark != "" && n.mark != mark && ctx.Err() == nil && w.tell(n) == nil {
				mark = n.mark
			}
			if mark != "" {
				next[n.key] = mark
			}
		}
	}
	return next
}

// tell turns to the master if the agent that started the work is gone.
func (w *watcher) tell(n notice) error {
	if n.reply.Text == "" {
		return nil
	}
	to := n.origin
	if names, err := w.fleet.Root.Names(); err == nil && !slices.Contains(names, to.Agent) {
		to = hermit.Origin{Agent: w.fleet.Master()}
	}
	n.reply.Chat = to.Chat
	return w.fleet.Announce(to.Agent, n.reply)
}
