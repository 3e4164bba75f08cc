package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

const (
	opEntries = "entries"
	opTotals  = "totals"
	// The most that one answer has, of entries and of their text. It has at least one.
	pageEntries = 1000
	pageBytes   = 4 << 20
	followPause = 500 * time.Millisecond
)

// A pageQuery asks for the first entries that it chooses, or for the last.
type pageQuery struct {
	journal.Query
	Last bool
	// Role is that of the session that asks, unless it has full access.
	Role *hermit.Role `json:",omitempty"`
}

func (q *pageQuery) limitTo(role hermit.Role) { q.Role = &role }

// checkReader lets a controller read the journal of an agent to which it may give work.
func checkReader(config fleet.Config, q pageQuery) error {
	if q.Role == nil {
		return nil
	}
	m, err := config.Member(q.Agent)
	switch {
	case *q.Role != hermit.Controller:
		return errors.New("only a controller, or a session with full access, may read another agent's")
	case err == nil && m.Role == hermit.FullAccess:
		return errors.New("it has full access, so a controller may not read it")
	}
	return err
}

type page struct {
	Entries []journal.Entry
	More    bool
	// BadPosition is the text of an error that wraps journal.ErrBadPosition.
	BadPosition string `json:",omitempty"`
}

type totalsQuery struct {
	Agent    string
	From, To time.Time
}

func serveJournal(l *link, j *journal.Journal) {
	handle(l, opEntries, func(_ context.Context, _ string, q pageQuery) (page, error) {
		if err := checkReader(l.config, q); err != nil {
			return page{}, err
		}
		p, err := readPage(j, q)
		if errors.Is(err, journal.ErrBadPosition) {
			return page{BadPosition: err.Error()}, nil
		}
		return p, err
	})
	handle(l, opTotals, func(_ context.Context, _ string, q totalsQuery) ([]journal.Total, error) {
		return j.Totals(q.Agent, localDay(q.From), localDay(q.To))
	})
}

// localDay returns noon here on the date that t has where it was asked.
func localDay(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return time.Date(t.Year(), t.Month(), t.Day(), 12, 0, 0, 0, time.Local)
}

func readPage(j *journal.Journal, q pageQuery) (p page, err error) {
	if q.Limit <= 0 || q.Limit > pageEntries {
		q.Limit = pageEntries
	}
	size := 0
	take := func(e journal.Entry) bool {
		size += len(e.Text) + len(e.Input)
		p.More = len(p.Entries) == q.Limit || len(p.Entries) > 0 && size > pageBytes
		if !p.More {
			p.Entries = append(p.Entries, e)
		}
		return !p.More
	}
	if !q.Last {
		for e, err := range j.All(q.Query) {
			if err != nil || !take(e) {
				return p, err
			}
		}
		return p, nil
	}
	entries, more, err := j.Read(q.Query)
	for _, e := range slices.Backward(entries) {
		if !take(e) {
			break
		}
	}
	slices.Reverse(p.Entries)
	p.More = p.More || more
	return p, err
}

func entriesView() view[pageQuery, page] {
	return view[pageQuery, page]{"cluster-entries", func(ctx context.Context, l *link, q pageQuery) (page, error) {
		machine, ok := l.dir.owner(q.Agent)
		if !ok {
			return page{}, fmt.Errorf("no machine has an agent called %s", q.Agent)
		}
		p, err := askIfHere[pageQuery, page](ctx, l, machine, opEntries, q)
		if err != nil {
			err = fmt.Errorf("the journal of %s is on %s: %w", q.Agent, machine, err)
		}
		return p, err
	}}
}

func (c *Client) page(ctx context.Context, q pageQuery) (page, error) {
	p, err := entriesView().read(ctx, c, q)
	if p.BadPosition != "" {
		what := strings.TrimSuffix(p.BadPosition, journal.ErrBadPosition.Error())
		return page{}, fmt.Errorf("%s%w", what, journal.ErrBadPosition)
	}
	return p, err
}

// All is [journal.Journal.All] for an agent of another machine. The paths in its
// entries are that machine's.
func (c *Client) All(ctx context.Context, q journal.Query) iter.Seq2[journal.Entry, error] {
	return func(yield func(journal.Entry, error) bool) {
		next := pageQuery{Query: q}
		next.Limit = 0
		for {
			p, err := c.page(ctx, next)
			if err != nil {
				yield(journal.Entry{}, err)
				return
			}
			for _, e := range p.Entries {
				next.After = e.Position
				if !yield(e, nil) {
					return
				}
			}
			if !p.More || len(p.Entries) == 0 {
				return
			}
		}
	}
}

// Read is [journal.Journal.Read] for an agent of another machine.
func (c *Client) Read(ctx context.Context, q journal.Query) (entries []journal.Entry, more bool, err error) {
	next := pageQuery{Query: q, Last: q.After == "" && q.Limit > 0}
	for {
		p, err := c.page(ctx, next)
		if err != nil || len(p.Entries) == 0 {
			return entries, false, err
		}
		if next.Last {
			entries = append(p.Entries, entries...)
			next.Before = entries[0].Position
		} else {
			entries = append(entries, p.Entries...)
			next.After = entries[len(entries)-1].Position
		}
		next.Limit = q.Limit - len(entries)
		if !p.More || q.Limit > 0 && next.Limit <= 0 {
			return entries, p.More, nil
		}
	}
}

// Follow is [journal.Journal.Follow] for an agent of another machine. Once it has
// begun, it waits out a machine or a server that is away.
func (c *Client) Follow(ctx context.Context, q journal.Query) iter.Seq2[journal.Entry, error] {
	return func(yield func(journal.Entry, error) bool) {
		q := q
		entries, _, err := c.Read(ctx, q)
		if err != nil {
			yield(journal.Entry{}, err)
			return
		}
		q.Limit = 0
		for {
			for _, e := range entries {
				q.After = e.Position
				if !yield(e, nil) {
					return
				}
			}
			if !internal.Sleep(ctx, followPause, nil) {
				return
			}
			entries, _, _ = c.Read(ctx, q) // the next try goes on from the last entry
		}
	}
}

// spending is what the other machines have counted.
type spending struct {
	Totals  []journal.Total
	Missing []string
}

func totalsView() view[totalsQuery, spending] {
	return view[totalsQuery, spending]{"cluster-totals", func(ctx context.Context, l *link, q totalsQuery) (all spending, _ error) {
		if _, err := l.down(); err != nil {
			return spending{Missing: []string{"only this machine is counted, since " + err.Error()}}, nil
		}
		for _, r := range survey[totalsQuery, []journal.Total](ctx, l, opTotals, q) {
			if owner, _ := l.dir.owner(q.Agent); r.err != nil && (q.Agent == "" || owner == r.machine) {
				all.Missing = append(all.Missing, fmt.Sprintf("what %s has spent is left out: %v", r.machine, r.err))
			}
			all.Totals = append(all.Totals, r.answer...)
		}
		return all, nil
	}}
}

// AddTotals adds what the other machines have spent to this one's [journal.Journal.Totals]
// for the same arguments. missing has a sentence for each part that had to be left out.
func (c *Client) AddTotals(ctx context.Context, own []journal.Total, agent string, from, to time.Time) (all []journal.Total, missing []string) {
	others, err := totalsView().read(ctx, c, totalsQuery{agent, from, to})
	if err != nil {
		return own, []string{"only this machine is counted: " + err.Error()}
	}
	if len(others.Totals) == 0 {
		return own, others.Missing
	}
	return mergeTotals(slices.Concat(own, others.Totals)), others.Missing
}

// mergeTotals makes one total of each day, agent, model and source. An agent that has
// moved took its totals along and left them behind too, so of its own only the
// largest counts. What no agent spent is added up.
func mergeTotals(totals []journal.Total) (merged []journal.Total) {
	order := func(a, b journal.Total) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Agent, b.Agent), cmp.Compare(a.Model, b.Model), cmp.Compare(a.Source, b.Source))
	}
	slices.SortStableFunc(totals, order)
	for _, t := range totals {
		if len(merged) == 0 || order(merged[len(merged)-1], t) != 0 {
			merged = append(merged, t)
			continue
		}
		switch last := &merged[len(merged)-1]; {
		case t.Agent == "":
			last.Turns += t.Turns
			last.Usage = last.Add(t.Usage)
		case t.Input+t.Output > last.Input+last.Output:
			*last = t
		}
	}
	return merged
}
