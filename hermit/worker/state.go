package worker

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

const (
	waitEvery = 500 * time.Millisecond
	maxReason = 4 << 10 // bytes of a marker file
)

// A State says whether a worker needs anyone.
type State string

// The states of a worker.
const (
	Working State = "working"
	Done    State = "done"    // its goal is done or, with none, its turn has ended
	Asking  State = "asking"  // its last words are a question, or it waits for a permission
	Blocked State = "blocked" // its turn failed, its goal is stopped or exhausted, or it is held
	Exited  State = "exited"  // its CLI ended in the middle of the work
)

// Progress is how far a worker has come. It is read from the transcript, so on a
// CLI that is no [hermit.Follower] a worker is only ever Working or Exited.
type Progress struct {
	State State `json:"state"`
	// Since is the time of its last step. It tells one rest from the next.
	Since time.Time `json:"since"`
	// Said is its last words, and Reason what keeps it from going on.
	Said   string `json:"said,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Dialog says that only a person at its terminal can answer it.
	Dialog bool `json:"dialog,omitempty"`
	// Held says that it is Blocked by a budget, and goes on by itself once there is more.
	Held bool `json:"held,omitempty"`
}

// Wait returns once the named worker is no longer Working. If ctx ends first,
// the error comes with the last status that was read.
func (c *Crew) Wait(ctx context.Context, name string) (Status, error) {
	for {
		r, err := c.store().read(Slug(name))
		if err != nil {
			return Status{}, err
		}
		s := c.status(context.WithoutCancel(ctx), r, c.events())
		if s.State != Working {
			return s, nil
		}
		if !internal.Sleep(ctx, waitEvery, nil) {
			return s, context.Cause(ctx)
		}
	}
}

// Log returns the last n steps of the named worker's conversation, oldest first.
func (c *Crew) Log(ctx context.Context, name string, n int) ([]hermit.DialogueEntry, error) {
	r, err := c.store().read(Slug(name))
	if err != nil {
		return nil, err
	}
	d, err := c.clis().follow(ctx, r.current(c.events()), n)
	return d.Entries, err
}

// events leaves out what is broken, which List reports.
func (c *Crew) events() []pane.Event {
	if c.Events == "" {
		return nil
	}
	events, _ := c.Events.List()
	return events
}

// current returns r with the session that its pane has now: /clear changes it.
func (r record) current(events []pane.Event) record {
	if i := slices.IndexFunc(events, r.caused); i >= 0 && r.Session != "" {
		r.Session = cmp.Or(events[i].Session, r.Session)
	}
	return r
}

// progress reads the signs in the order opposite to that in which they change, so
// that a worker is never taken to be at rest between two of them.
func (c *Crew) progress(ctx context.Context, r record, alive bool) Progress {
	if h := c.store().held(r.Slug); h.Reason != "" {
		if c.Budget != nil && c.overBudget(r.Worker) == "" && !h.Failed && c.store().watched(r.Slug) { // it is about to go on
			return Progress{State: Working, Since: h.Time}
		}
		return Progress{State: Blocked, Since: h.Time, Reason: h.Reason, Held: !h.Failed}
	}
	mail := len(c.store().inbox(r.Slug)) > 0
	halt, _ := internal.ReadJSON[halt](c.store().path(r.Slug, haltFile))
	var goal GoalState
	if r.GoalID != "" {
		goal, _ = r.goal().State()
	}
	d, err := c.clis().follow(ctx, r, 1)
	last := hermit.DialogueEntry{Time: r.Started}
	if len(d.Entries) > 0 {
		last = d.Entries[0]
	}
	p := Progress{Since: last.Time}
	if last.Kind == hermit.DialogueText {
		p.Said = last.Text
	}
	halted := halt.Reason != "" && goal == GoalOpen && !mail
	if halted && last.Time.After(halt.Time) { // a person has taken over
		halted, goal = false, ""
	}
	// A pursuit outlasts some failures, and says when it has given up.
	failed := last.Kind == hermit.DialogueFailure && (goal != GoalOpen || !c.clis().pursued(r))
	switch unfinished := err != nil || d.Busy || mail || goal == GoalOpen && !failed; {
	case halted:
		p.State, p.Reason = Blocked, halt.Reason
	case alive && d.WaitingFor != "" && last.Kind == hermit.DialogueTool:
		p.State, p.Reason = Asking, d.WaitingFor+": "+last.Text
		p.Dialog = true
	case unfinished && (alive || c.store().changing(r)):
		p.State = Working
	case unfinished:
		p.State = Exited
	case failed:
		p.State, p.Reason = Blocked, last.Text
	case goal == GoalStopped:
		p.State, p.Reason = Blocked, cmp.Or(r.stopReason(), StopFile+" was written.")
	case goal == GoalExhausted:
		p.State, p.Reason = Blocked, "Its continuations are spent."
	case goal != GoalDone && asks(p.Said):
		p.State = Asking
	default:
		p.State = Done
	}
	return p
}

// asks reports whether the last paragraph has a line that ends as a question. A
// list of choices counts with the paragraph before it.
func asks(text string) bool {
	for _, paragraph := range slices.Backward(strings.Split(strings.TrimSpace(text), "\n\n")) {
		for line := range strings.Lines(paragraph) {
			if line = strings.TrimRight(line, " \r\n*_)"); strings.HasSuffix(line, "?") || strings.HasSuffix(line, "？") {
				return true
			}
		}
		if marker, _, _ := strings.Cut(paragraph, " "); strings.Trim(marker, "-*0123456789.)") != "" {
			break
		}
	}
	return false
}

// stopReason follows no link out of the folder, which a sandboxed worker can write.
func (r record) stopReason() string {
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	f, _, err := internal.OpenRegular(root.OpenFile, StopFile, os.O_RDONLY)
	if err != nil {
		return ""
	}
	defer f.Close()
	data := make([]byte, maxReason)
	n, _ := f.Read(data)
	return strings.TrimSpace(strings.ToValidUTF8(string(data[:n]), ""))
}
