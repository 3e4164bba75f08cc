package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// lateCost is how long the end of a turn waits to be written, for a cost that follows it.
const lateCost = 2 * time.Second

// A Tail records a conversation in a terminal, which no middleware sees, from its
// transcript. It keeps its place in a file, so that any process may go on with it,
// one at a time, and nothing counts twice.
type Tail struct {
	Journal *Journal
	CLI     hermit.Tailer
	// Agent, which may be empty, is whose work it is. Asker is given to each turn.
	Agent string
	Asker hermit.Asker
	// Path is the file for its place.
	Path string
	// Since leaves out what is older, if there is no such file yet.
	Since time.Time
}

// A place is how far a Tail has come.
type place struct {
	Session  string `json:"session"`
	Bookmark string `json:"bookmark"`
	// Since leaves out the past of Session, which may repeat another's. Last is the
	// time of the newest event.
	Since time.Time `json:"since"`
	Last  time.Time `json:"last"`
	// End is that of the open turn, as far as it is known. It has an Outcome once the turn is over.
	End   Entry     `json:"end,omitzero"`
	Start time.Time `json:"start,omitzero"`
}

// Read records what is new in the session that spec would resume. It reports whether
// that shows the model at work, with more to spend: not so if it has just answered.
func (t Tail) Read(ctx context.Context, spec hermit.Spec) (working bool, err error) {
	return t.read(ctx, spec, false)
}

// Finish is Read for a conversation whose process has ended. It ends an open turn.
func (t Tail) Finish(ctx context.Context, spec hermit.Spec) error {
	_, err := t.read(ctx, spec, true)
	return err
}

func (t Tail) read(ctx context.Context, spec hermit.Spec, last bool) (working bool, err error) {
	before, err := internal.ReadJSON[place](t.Path)
	if err != nil { // better to miss a moment than to count everything again
		before = place{Last: time.Now()}
	}
	r := &tailing{Tail: t, place: before}
	r.Last = cmp.Or(r.Last, t.Since)
	if spec.Resume != r.Session {
		err = r.catchUp(ctx, spec)
		r.cut()
		r.place = place{Session: spec.Resume, Since: r.Last, Last: r.Last}
	} else {
		err = nil
	}
	err = errors.Join(err, r.catchUp(ctx, spec))
	if last || r.End.Outcome != "" && time.Since(r.End.Time).Abs() > lateCost {
		r.cut()
	}
	if r.Session != before.Session || r.Bookmark != before.Bookmark || r.End.Turn != before.End.Turn {
		// The place comes first: if it cannot be stored, all this is read again.
		if err := internal.WriteJSON(t.Path, r.place, internal.Cached); err != nil {
			return false, err
		}
	}
	for _, total := range r.totals {
		t.Journal.Count(total)
	}
	for _, e := range r.entries {
		t.Journal.Append(e)
	}
	return r.helped || r.stirred && r.open() && r.End.Text == "", err
}

// A tailing is one reading of a Tail.
type tailing struct {
	Tail
	place
	entries []Entry
	totals  []Total
	// stirred says that there was an event, and helped that a sub-agent has made a request.
	stirred, helped bool
}

func (r *tailing) catchUp(ctx context.Context, spec hermit.Spec) error {
	if r.Session == "" {
		return nil
	}
	spec.Resume = r.Session
	next, err := r.CLI.Tail(ctx, spec, r.Bookmark, r.follow)
	r.Bookmark = next
	if errors.Is(err, hermit.ErrSessionLost) { // it has had no prompt yet
		return nil
	}
	return err
}

func (r *tailing) open() bool { return r.End.Turn != "" && r.End.Outcome == "" }

func (r *tailing) follow(e hermit.Event) {
	if !e.Time.After(r.place.Since) {
		return
	}
	r.stirred = true
	switch e.Kind {
	case hermit.EventTurnStart:
		r.cut()
		r.begin(e.Time, e.Text)
	case hermit.EventSteer:
		r.step(e, Entry{Kind: Steer, Asker: r.Asker, Text: e.Text})
	case hermit.EventText:
		r.step(e, Entry{})
		r.End.Text = e.Text
	case hermit.EventTool:
		r.step(e, Entry{Kind: Tool, ID: e.ID, Tool: e.Tool, Input: e.Input, Text: e.Text, Subagent: e.Subagent})
	case hermit.EventToolResult:
		r.add(e.Time, Entry{Kind: ToolResult, ID: e.ID, Text: e.Text, Failed: e.Failed, Subagent: e.Subagent})
	case hermit.EventUsage:
		r.count(e)
	case hermit.EventTurnEnd:
		r.end(e.Time, e.Err)
	}
	if e.Time.After(r.Last) {
		r.Last = e.Time
	}
}

func (r *tailing) begin(at time.Time, prompt string) {
	r.Start = at
	r.End = Entry{Kind: End, Turn: rand.Text(), Asker: r.Asker}
	r.add(at, Entry{Kind: Prompt, Asker: r.Asker, Text: prompt})
}

// ensureTurn begins one for a model that goes to work with no prompt, as when a job has ended.
func (r *tailing) ensureTurn(at time.Time) {
	if !r.open() {
		r.cut()
		r.begin(at, "")
	}
}

// step adds an entry, if it has a kind, which shows that the text before it was not the answer.
func (r *tailing) step(e hermit.Event, entry Entry) {
	if !e.Subagent {
		r.ensureTurn(e.Time)
		if r.End.Text != "" {
			r.add(e.Time, Entry{Kind: Text, Text: r.End.Text})
			r.End.Text = ""
		}
	}
	if entry.Kind != "" {
		r.add(e.Time, entry)
	}
}

func (r *tailing) count(e hermit.Event) {
	if !e.Subagent && e.Usage.Input > 0 {
		r.ensureTurn(e.Time)
		r.End.Model = e.Model
	}
	if r.End.Turn != "" {
		r.End.Usage = r.End.Usage.Add(e.Usage)
	}
	r.helped = r.helped || e.Subagent
	r.totals = append(r.totals, Total{Day: dayOf(e.Time), Agent: r.Agent, Model: e.Model, Source: r.Asker.Source, Usage: e.Usage})
}

func (r *tailing) end(at time.Time, err error) {
	if !r.open() {
		return
	}
	r.End.Time = at
	r.End.Duration = max(0, at.Sub(r.Start))
	r.End.Outcome = outcomeOf(err)
	if err != nil {
		r.End.Error = err.Error()
	}
}

// cut writes the end of the last turn, whether or not the transcript has one.
func (r *tailing) cut() {
	if r.End.Turn == "" {
		return
	}
	var err error
	if r.End.Text == "" {
		err = hermit.ErrInterrupted
	}
	r.end(r.Last, err)
	r.add(r.End.Time, r.End)
	r.totals = append(r.totals, Total{Day: dayOf(r.End.Time), Agent: r.Agent, Model: r.End.Model, Source: r.Asker.Source, Turns: 1})
	r.End = Entry{}
}

func (r *tailing) add(at time.Time, e Entry) {
	e.Time = at.Local()
	e.Agent = r.Agent
	e.Session = r.Session
	e.Turn = r.End.Turn
	e.Aside = r.Asker.Source == hermit.FromWorker
	r.entries = append(r.entries, e)
}
