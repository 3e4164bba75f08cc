package journal

import (
	"context"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
)

// watchBuffer is how many updates a watcher may be behind.
const watchBuffer = 1024

// An Update is one thing that a watcher hears of. One of its fields is set.
type Update struct {
	// Entry has no Position if it could not be written. It must not be changed.
	Entry *Entry
	Delta *Delta
	// Retract has no Text: the model gave up that message.
	Retract *Delta
	// Missed says that the watcher fell behind, and should read everything again.
	Missed bool
}

// A Delta is more of a message that the model is writing. It is not stored. A
// turn's deltas are superseded by its next entry of the kind Text or End.
type Delta struct {
	Agent string `json:"agent"`
	Turn  string `json:"turn"`
	ID    string `json:"id"`
	// Offset counts the UTF-16 units of the message that came before Text.
	Offset int    `json:"offset"`
	Text   string `json:"text,omitempty"`
}

// Watch returns all that is written through j from now on, for every agent, and
// the deltas of sessions that have Spec.Stream. What other processes write shows
// only in Read. A slow watcher delays no turn: it misses updates, and is told so.
// The channel is closed when ctx is done.
func (j *Journal) Watch(ctx context.Context) <-chan Update {
	l := &j.live
	updates := make(chan Update, watchBuffer)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers = append(l.watchers, updates)
	context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.watchers = slices.DeleteFunc(l.watchers, func(other chan Update) bool { return other == updates })
		close(updates)
	})
	return updates
}

// Drafts returns what the agent's model is writing now, each message from its start.
func (j *Journal) Drafts(agent string) (drafts []Delta) {
	l := &j.live
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range l.drafts {
		if d.agent == agent {
			drafts = append(drafts, Delta{Agent: agent, Turn: d.turn, ID: d.id, Text: d.text.String()})
		}
	}
	return drafts
}

// live is what is only in memory.
type live struct {
	mu       sync.Mutex
	watchers []chan Update
	drafts   []*draft
}

type draft struct {
	agent, turn, id string
	text            strings.Builder
	units           int
}

// send keeps the last place in each buffer for saying that more was missed.
func (l *live) send(u Update) {
	for _, updates := range l.watchers {
		switch cap(updates) - len(updates) {
		case 0:
		case 1:
			updates <- Update{Missed: true}
		default:
			updates <- u
		}
	}
}

func (l *live) entry(e Entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e.Kind == Text || e.Kind == End {
		l.drafts = slices.DeleteFunc(l.drafts, func(d *draft) bool { return d.turn == e.Turn })
	}
	if len(l.watchers) > 0 {
		shared := e
		l.send(Update{Entry: &shared})
	}
}

func (l *live) delta(next Delta) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.drafts, next.isOf)
	if i < 0 {
		i = len(l.drafts)
		l.drafts = append(l.drafts, &draft{agent: next.Agent, turn: next.Turn, id: next.ID})
	}
	d := l.drafts[i]
	next.Offset = d.units
	d.text.WriteString(next.Text)
	for _, c := range next.Text {
		d.units += utf16.RuneLen(c)
	}
	l.send(Update{Delta: &next})
}

func (l *live) retract(message Delta) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drafts = slices.DeleteFunc(l.drafts, message.isOf)
	l.send(Update{Retract: &message})
}

func (delta Delta) isOf(d *draft) bool { return d.turn == delta.Turn && d.id == delta.ID }
