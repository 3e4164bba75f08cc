package schedule

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	historyFile = "schedule.json"
	// lateAfter allows for the time between two looks at the tasks.
	lateAfter = 5 * time.Minute
)

// A history is what has become of an agent's tasks, or of the fleet's jobs, by name.
type history map[string]*record

type record struct {
	When When `json:"when"`
	// From is the time after which the next run is due.
	From    time.Time `json:"from"`
	Started time.Time `json:"started,omitzero"`
	// Running names the message that has yet to be answered.
	Running string `json:"running,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Declined says that the last check said no, and CheckBroken that it said nothing.
	Declined    bool `json:"declined,omitempty"`
	CheckBroken bool `json:"check_broken,omitempty"`
}

// loadHistory returns an empty history with the error for a broken one.
func loadHistory(path string) (history, error) {
	h := history{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	if err != nil || h == nil {
		return history{}, fmt.Errorf("%s cannot be read: %w", path, errors.Join(err, fs.ErrInvalid))
	}
	maps.DeleteFunc(h, func(_ string, r *record) bool { return r == nil })
	return h, nil
}

func (h history) save(path string) error {
	return internal.WriteJSON(path, h, internal.Flushed)
}

// follow returns the record of a schedule. One that is new or changed counts
// from since, and a single time is due however long ago it was.
func (h history) follow(name string, when When, since time.Time) (r *record, changed bool) {
	if r = h[name]; r == nil {
		r = &record{}
		h[name] = r
	}
	now := time.Now()
	switch {
	case r.When != when && when.At != "":
		r.From = time.Time{}
	case r.When != when:
		r.From = slices.MinFunc([]time.Time{since, now}, time.Time.Compare).Round(0)
	case r.From.After(now.Add(24*time.Hour)) && when.At == "": // the clock was wrong
		r.From = now.Round(0)
	default:
		return r, false
	}
	r.When = when
	return r, true
}

// An Entry describes a task, a reminder or a fleet-wide job.
type Entry struct {
	// Agent is empty for a job.
	Agent string `json:"agent"`
	Name  string `json:"name"`
	// Schedule is a When in words.
	Schedule string `json:"schedule"`
	// Last is when it last began, and Next when it is due. Either may be zero.
	Last time.Time `json:"last_run,omitzero"`
	Next time.Time `json:"next_run,omitzero"`
	// Running is set while a run is queued or under way.
	Running bool `json:"running"`
	// Late is set once it is five minutes overdue.
	Late bool `json:"late"`
	// Failure says why the last run failed.
	Failure string `json:"failure,omitempty"`
	// Problem says why it never runs.
	Problem string `json:"problem,omitempty"`
	// Check is the task's, and Declined is set if it last said no.
	Check    string `json:"check,omitempty"`
	Declined bool   `json:"declined,omitempty"`
	// Spent is set on a one-time task whose run is over and did not fail.
	Spent bool `json:"spent,omitempty"`
	// Reminder is the text of a reminder.
	Reminder string `json:"reminder,omitempty"`
}

func (r *record) entry(agent, name string, next nextFunc, problem error) Entry {
	e := Entry{Agent: agent, Name: name, Schedule: r.When.String(), Last: r.Started, Running: r.Running != "", Failure: r.Failure}
	if problem != nil {
		e.Problem = problem.Error()
		return e
	}
	e.Next = next(r.From)
	e.Late = !e.Next.IsZero() && time.Since(e.Next) > lateAfter && (!e.Running || time.Since(e.Last) > runLimit)
	e.Declined = r.Declined
	e.Spent = r.When.At != "" && e.Next.IsZero() && !e.Running && e.Failure == ""
	return e
}

// Pending returns the entries that are not Spent.
func Pending(entries []Entry) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return e.Spent })
}

// List describes an agent's tasks from the files alone. An empty heartbeat is
// left out. The list is good on error too.
func List(a hermit.Agent) ([]Entry, error) {
	names, err := taskNames(a)
	var entries []Entry
	var h history
	for _, name := range names {
		task, exists := read(a, name, nil)
		if !exists {
			continue
		}
		if h == nil {
			var errHistory error
			h, errHistory = loadHistory(a.Private(historyFile))
			err = errors.Join(err, errHistory)
		}
		r, _ := h.follow(name, task.When, task.modified)
		e := r.entry(a.Name, name, task.next, task.problem)
		e.Check = task.Check
		entries = append(entries, e)
	}
	return entries, err
}

// Jobs describes the fleet-wide jobs that a Scheduler last had in a root.
func Jobs(root hermit.Root) ([]Entry, error) {
	h, err := loadHistory(root.Private(historyFile))
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(h)) {
		next, problem := h[name].When.compile()
		entries = append(entries, h[name].entry("", name, next, problem))
	}
	return entries, err
}
