package codex

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A rolloutMark is how far one thread's rollout has been read.
type rolloutMark struct {
	Thread string `json:"thread"`
	Offset int64  `json:"offset"`
	path   string
}

// lines calls each for the whole lines after the mark, and moves it past them.
func (m *rolloutMark) lines(home string, each func(line []byte)) {
	if m.path == "" {
		m.path = findRollout(home, m.Thread)
	}
	f, err := os.Open(m.path)
	if err != nil {
		return // it is not stored yet
	}
	defer f.Close()
	m.Offset = session.ReadOn(f, m.Offset, each)
}

// A family reads the rollouts of a thread and of its sub-agents as they grow.
// Only there does each request show as it ends, with its model. The protocols
// tell of one after its tools have run, or not at all if the turn is cut short.
type family struct {
	// Marks has the thread's own first.
	Marks []*rolloutMark `json:"marks"`
	// Since leaves out the past of a sub-agent that is set to work again.
	Since time.Time `json:"since"`
}

// A usageLine is a line of a rollout, as far as it is about usage.
type usageLine struct {
	Timestamp time.Time
	Type      string
	Payload   struct {
		Thread string `json:"thread_id"`
		Model  string
		Usage  tokens
		Limits struct{ Primary, Secondary *storedWindow } `json:"rate_limits"`
		Item   struct {
			Agent     string   `json:"agent_thread_id"`
			Receivers []string `json:"receiver_thread_ids"`
		}
	}
}

// A reading is what a line says was used: by one request, or of the plan.
type reading struct {
	time   time.Time
	model  string
	used   hermit.Usage
	limits []hermit.Limit
	// own is false of a sub-agent.
	own bool
}

// read passes on what is new. other, if set, gets each line of the thread's own.
func (f *family) read(home string, found func(reading), other func(line []byte)) {
	// The sub-agents that were known come first, so that their requests precede the end of the turn.
	known := len(f.Marks)
	for i := 1; i < known; i++ {
		f.readOne(home, i, found, nil)
	}
	f.readOne(home, 0, found, other)
	for i := known; i < len(f.Marks); i++ {
		f.readOne(home, i, found, nil)
	}
}

func (f *family) readOne(home string, i int, found func(reading), other func(line []byte)) {
	mark := f.Marks[i]
	mark.lines(home, func(line []byte) {
		if other != nil {
			other(line)
		}
		var l usageLine
		if !aboutUsage(line) || json.Unmarshal(line, &l) != nil || i > 0 && l.Timestamp.Before(f.Since) {
			return
		}
		p := l.Payload
		for _, id := range append(p.Item.Receivers, p.Item.Agent) {
			f.add(id)
		}
		if l.Type == "token_usage_record" && p.Thread == mark.Thread {
			found(reading{time: l.Timestamp, model: p.Model, used: p.Usage.usage(), own: i == 0})
		}
		if limits := (rateLimits{(*rateWindow)(p.Limits.Primary), (*rateWindow)(p.Limits.Secondary)}).limits(); limits != nil {
			found(reading{time: l.Timestamp, limits: limits})
		}
	})
}

func aboutUsage(line []byte) bool {
	return slices.ContainsFunc([]string{`"token_usage_record"`, `"rate_limits"`, `"agent_thread_id"`, `"receiver_thread_ids"`},
		func(word string) bool { return bytes.Contains(line, []byte(word)) })
}

func (f *family) add(thread string) {
	if isUUID(thread) && !slices.ContainsFunc(f.Marks, func(m *rolloutMark) bool { return m.Thread == thread }) {
		f.Marks = append(f.Marks, &rolloutMark{Thread: thread})
	}
}

// A meter counts what one process of Codex uses.
type meter struct {
	home   string
	family family
	// model is the last to have answered in the thread itself.
	model  string
	limits []hermit.Limit
	// recorded is what the rollouts have that is not yet taken, and told the same
	// as the protocol has it. That stands in until a rollout has shown a request.
	recorded session.Count
	told     hermit.Usage
	records  bool
	reported hermit.Usage
}

// newMeter leaves out what the thread, if there is one yet, has used so far.
func newMeter(l link) *meter {
	m := &meter{home: l.home, model: l.Model, family: family{Since: time.Now().Truncate(time.Millisecond)}}
	path := l.thread.rollout()
	if info, err := os.Stat(path); err == nil {
		m.family.Marks = []*rolloutMark{{Thread: l.thread.id(), Offset: info.Size(), path: path}}
	}
	return m
}

// read catches up with the rollouts of thread, and of any sub-agents named.
func (m *meter) read(thread string, subagents ...string) {
	if !isUUID(thread) {
		return
	}
	m.family.add(thread)
	for _, id := range subagents {
		m.family.add(id)
	}
	m.family.read(m.home, func(r reading) {
		if r.limits != nil {
			m.limits = r.limits
			return
		}
		m.records = true
		m.recorded = m.recorded.Plus(session.Count{r.model: r.used})
		if r.own {
			m.model = cmp.Or(r.model, m.model)
		}
	}, nil)
}

func (m *meter) count() session.Count {
	if m.records {
		return m.recorded
	}
	return session.Count{}.Plus(session.Count{m.model: m.told})
}

// report gives the count as an event, if it has changed.
func (m *meter) report(out *session.Output) {
	if count := m.count(); count.Total() != m.reported {
		m.reported = count.Total()
		out.Emit(count.Event(m.model))
	}
}

// reset begins the next count.
func (m *meter) reset() {
	m.recorded = nil
	m.told = hermit.Usage{}
	m.reported = hermit.Usage{}
}
