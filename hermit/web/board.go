package web

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/status"
)

const (
	// surveyEvery is how soon what no bridge tells of is seen, while someone looks.
	// A large fleet is read less often, so that it takes one part in surveyShare.
	surveyEvery = 2 * time.Second
	surveyShare = 30
	largeFleet  = 200
	// serveFirst lets a page that has just opened be drawn before a large fleet is read.
	serveFirst = 300 * time.Millisecond
	// gatherChanges lets the several writes of one step count as one.
	gatherChanges = 10 * time.Millisecond
)

// A board is the last reading of the fleet's files. Requests and events both come
// from it, so that whatever differs from an answer is published. A bridge says when
// its agent has changed; all else is found by reading everything, in a survey.
type board struct {
	fleet  *fleet.Fleet
	wiring *fleet.Wiring
	reader status.Reader
	hub    *hub
	tools  func(agent string) string
	// elsewhere reports whether an agent is another machine's.
	elsewhere func(agent string) bool

	// surveying lets one survey run at a time, and guards surveyed. The last
	// one answers for those who asked before then.
	surveying sync.Mutex
	surveyed  time.Time

	mu     sync.Mutex
	rows   map[string]row
	shared shared
	// complete says that a survey has filled them.
	complete bool

	touchMu sync.Mutex
	touched map[string]bool
	// changeDue and surveyDue have room for one signal.
	changeDue, surveyDue chan struct{}
}

// A row is what the board has of one agent.
type row struct {
	line  agentLine
	needs []pending
	read  time.Time
}

// shared is what the board has of the whole fleet.
type shared struct {
	paused   bool
	tasks    []schedule.Entry
	problems []string
	// machine is this one's name, in a cluster.
	machine string
	// work has the needs of the fleet's parts.
	work []pending
}

// touch says that an agent is to be read again. It does not block.
func (b *board) touch(agent string) {
	b.touchMu.Lock()
	defer b.touchMu.Unlock()
	if b.touched == nil {
		b.touched = map[string]bool{}
	}
	b.touched[agent] = true
	signal(b.changeDue)
}

// wake has a survey made soon, if someone looks.
func (b *board) wake() { signal(b.surveyDue) }

func (b *board) watched() bool { return b.hub.has(func(r *reader) bool { return r.fleet }) }

// large reports whether there is a reading, and of a large fleet.
func (b *board) large() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.complete && len(b.rows) >= largeFleet
}

// followChanges reads the agents that are touched while someone looks.
func (b *board) followChanges(ctx context.Context) {
	for {
		select {
		case <-b.changeDue:
		case <-ctx.Done():
			return
		}
		if b.watched() {
			b.catchUp(ctx)
			internal.Sleep(ctx, gatherChanges, nil)
		}
	}
}

// keepSurveying has no timer while no one looks.
func (b *board) keepSurveying(ctx context.Context) {
	for {
		select {
		case <-b.surveyDue:
		case <-ctx.Done():
			return
		}
		for b.watched() && ctx.Err() == nil {
			if b.large() {
				internal.Sleep(ctx, serveFirst, nil)
			}
			began := time.Now()
			_ = b.survey(ctx) // the next request reports it
			internal.Sleep(ctx, max(surveyEvery, surveyShare*time.Since(began)), b.surveyDue)
		}
	}
}

// survey reads everything. In a large fleet, callers that come while it runs share
// its reading, and so may miss what another process wrote just before.
func (b *board) survey(ctx context.Context) error {
	asked := time.Now()
	b.surveying.Lock()
	defer b.surveying.Unlock()
	defer b.catchUp(ctx)
	if b.surveyed.After(asked) {
		return nil
	}
	began := time.Now()
	b.forgetTouches()
	report, err := b.reader.Read(ctx)
	if err != nil {
		return err
	}
	rows := make(map[string]row, len(report.Agents))
	for _, line := range report.Agents {
		rows[line.Name] = b.rowOf(line, began)
	}
	next := shared{tasks: report.Tasks, problems: report.Problems, work: workNeeds(ctx, b.wiring)}
	for _, m := range report.Machines {
		if m.Local {
			next.machine = m.Name
		}
	}
	b.replace(rows, next, began)
	b.surveyed = began
	if len(rows) >= largeFleet {
		b.surveyed = time.Now()
	}
	return nil
}

// forgetTouches spares reading twice what changed while no one looked.
func (b *board) forgetTouches() {
	b.touchMu.Lock()
	defer b.touchMu.Unlock()
	if !b.watched() {
		b.touched = nil
	}
}

func (b *board) replace(rows map[string]row, next shared, began time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next.paused = b.fleetPaused()
	if !b.complete { // no one has seen an earlier reading
		for name, r := range b.rows {
			if r.read.After(began) {
				rows[name] = r
			}
		}
		b.rows, b.shared, b.complete = rows, next, true
		return
	}
	for name, old := range b.rows {
		if _, kept := rows[name]; !kept && old.read.Before(began) {
			delete(b.rows, name)
			b.hub.publish(newEvent(eventRemoved, removal{name}))
			b.announce("needs", len(old.needs) > 0)
		}
	}
	for name, r := range rows {
		if b.rows[name].read.Before(began) {
			b.put(r)
		}
	}
	b.announce("agents", next.paused != b.shared.paused)
	b.announce("schedule", !slices.EqualFunc(next.tasks, b.shared.tasks, sameTask))
	b.announce("needs", !slices.Equal(next.problems, b.shared.problems) || !sameNeeds(next.work, b.shared.work))
	b.shared = next
}

// catchUp reads the agents that were touched, and any others that it is given.
func (b *board) catchUp(ctx context.Context, others ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.touchMu.Lock()
	touched := b.touched
	b.touched = nil
	b.touchMu.Unlock()
	for _, name := range slices.AppendSeq(others, maps.Keys(touched)) {
		if _, err := b.fleet.Bridge(name); err == nil {
			now := time.Now()
			line := b.reader.Agent(ctx, name)
			line.Machine = b.shared.machine
			b.put(b.rowOf(line, now))
		}
	}
	paused := b.fleetPaused()
	b.announce("agents", paused != b.shared.paused)
	b.shared.paused = paused
}

func (b *board) fleetPaused() (paused bool) {
	if master, err := b.fleet.Bridge(b.fleet.Master()); err == nil {
		_, paused = master.Desk().Paused()
	}
	return paused
}

func (b *board) rowOf(line status.Agent, read time.Time) row {
	line.Since = line.Since.UTC() // so that lines can be compared
	r := row{line: agentLine{Agent: line}, read: read}
	if line.State == status.Running || line.State == status.Stuck || line.State == status.Waiting {
		r.line.Tool = b.tools(line.Name)
	}
	if served, err := b.fleet.Bridge(line.Name); err == nil {
		r.line.Paused, _ = served.Desk().Paused()
		r.needs = append(deskNeeds(line.Name, served.Desk()), stateNeeds(line, true)...)
	} else {
		r.line.Remote = b.elsewhere(line.Name)
		r.needs = stateNeeds(line, false)
	}
	return r
}

func (b *board) put(r row) {
	if b.rows == nil {
		b.rows = map[string]row{}
	}
	old := b.rows[r.line.Name]
	b.rows[r.line.Name] = r
	if old.line != r.line {
		b.hub.publish(newEvent(eventAgent, r.line))
	}
	b.announce("needs", !sameNeeds(old.needs, r.needs))
}

func (b *board) announce(what string, changed bool) {
	if changed {
		b.hub.publish(newEvent(eventChanged, change{what}))
	}
}

// A snapshot is a copy of the board, with the agents by name.
type snapshot struct {
	rows []row
	shared
}

// look returns the fleet as it is now. ctx is the fleet's and not a request's, since
// a reading that was cut short would be wrong for everyone. A key that follows the
// events of a large fleet waits for no survey: they will tell it what the next one finds.
func (b *board) look(ctx context.Context, k Key) (snapshot, error) {
	if b.large() && b.hub.has(func(r *reader) bool { return r.fleet && r.key == k.Name }) {
		b.catchUp(ctx)
	} else if err := b.survey(ctx); err != nil {
		return snapshot{}, err
	}
	b.mu.Lock()
	v := snapshot{slices.Collect(maps.Values(b.rows)), b.shared}
	b.mu.Unlock()
	slices.SortFunc(v.rows, func(x, y row) int { return strings.Compare(x.line.Name, y.line.Name) })
	return v, nil
}

// lookAt returns one agent as it is now. Only one that is served spares a survey.
func (b *board) lookAt(ctx context.Context, agent string) (r row, found bool, err error) {
	if _, unserved := b.fleet.Bridge(agent); unserved == nil {
		b.catchUp(ctx, agent)
	} else {
		err = b.survey(ctx)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	r, found = b.rows[agent]
	return r, found, err
}

func sameTask(x, y schedule.Entry) bool {
	x.Last, x.Next = x.Last.UTC(), x.Next.UTC()
	y.Last, y.Next = y.Last.UTC(), y.Next.UTC()
	return x == y
}
