package web

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// tailEvery is how often another machine is asked for the new entries of an agent that is watched.
const tailEvery = 500 * time.Millisecond

// Journals reads the journals of a cluster's other machines. A *cluster.Client does.
type Journals interface {
	// Read is [journal.Journal.Read] for an agent of another machine.
	Read(ctx context.Context, q journal.Query) (entries []journal.Entry, more bool, err error)
	// AddTotals adds the other machines' totals to own, and says what it had to leave out.
	AddTotals(ctx context.Context, own []journal.Total, agent string, from, to time.Time) (all []journal.Total, missing []string)
}

// readEntries reads an agent's journal on whichever machine has it.
func (a *api) readEntries(ctx context.Context, q journal.Query) ([]journal.Entry, bool, error) {
	if a.others == nil || !a.isRemote(q.Agent) {
		return a.journal.Read(q)
	}
	entries, more, err := a.others.Read(ctx, q)
	if err != nil && !errors.Is(err, journal.ErrBadPosition) {
		err = refusal{http.StatusBadGateway, err}
	}
	return entries, more, err
}

// tail returns the events of another machine's agent from now on, until ctx is
// done. For any other agent it returns nil.
func (a *api) tail(ctx context.Context, agent string) <-chan []event {
	if a.others == nil || !a.isRemote(agent) {
		return nil
	}
	t := &tail{from: a.others, agent: agent}
	t.next(ctx) // before the reader is told to fetch what came earlier
	events := make(chan []event)
	go func() {
		for internal.Sleep(ctx, tailEvery, nil) {
			if batch := t.next(ctx); len(batch) > 0 {
				select {
				case events <- batch:
				case <-ctx.Done():
				}
			}
		}
	}()
	return events
}

// A tail is a reader's place in the journal of another machine's agent.
type tail struct {
	from  Journals
	agent string
	// placed says that last is the position of the last entry, or empty for none.
	placed bool
	last   string
}

// next returns nothing while the machine is away, which the agent's line shows.
func (t *tail) next(ctx context.Context) (events []event) {
	q := journal.Query{Agent: t.agent, After: t.last, Limit: defaultEntries}
	if !t.placed {
		q.Limit = 1
	}
	entries, more, err := t.from.Read(ctx, q)
	if err != nil {
		return nil
	}
	for _, e := range entries {
		t.last = e.Position
		events = append(events, entryEvent(e))
	}
	if !t.placed || more && q.After == "" {
		t.placed = true
		return []event{newEvent(eventReload, struct{}{})}
	}
	return events
}
