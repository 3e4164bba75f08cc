package claude

import (
	"slices"
	"time"
)

// A timerOutput is the result of one of the tools that deal with timers. Times
// are in milliseconds.
type timerOutput struct {
	// CronCreate, and for CronDelete the ID
	ID        string  `json:"id"`
	Recurring bool    `json:"recurring"`
	Next      float64 `json:"nextFireAt"`
	MaxAge    int64   `json:"maxAgeMs"`
	// ScheduleWakeup, which gives no time if it only stopped the wake-up
	Wakeup int64 `json:"scheduledFor"`
	// CronList
	Jobs []timerOutput `json:"jobs"`
}

type timer struct {
	// id is empty for the wake-up, unless the agent has listed it.
	id        string
	wakeup    bool
	recurring bool
	// turn is the one that set it, or "" if a sub-agent did.
	turn string
	// last is the time from which a firing is the last, or zero if none is.
	last time.Time
}

// timers follows the agent's timers by its tool calls. The CLI lists them only
// to a Stop hook, which would slow every turn and miss the failed ones.
type timers struct {
	set []timer
	// calls holds the tool of each open call.
	calls map[string]string
}

func (t *timers) handle(e *event, running func() string) {
	for _, b := range e.Message.Content {
		switch b.Type {
		case "tool_use":
			if t.calls == nil {
				t.calls = map[string]string{}
			}
			t.calls[b.ID] = b.Name
		case "tool_result":
			var turn string
			if e.Parent == "" {
				turn = running()
			}
			if !b.IsError {
				t.apply(t.calls[b.Call], e.Output, turn)
			}
			delete(t.calls, b.Call)
		}
	}
}

func (t *timers) apply(tool string, o timerOutput, turn string) {
	switch tool {
	case "ScheduleWakeup": // each replaces the one before
		t.set = slices.DeleteFunc(t.set, func(old timer) bool { return old.wakeup })
		if o.Wakeup > 0 {
			t.set = append(t.set, timer{wakeup: true, turn: turn, last: earliestFiring(time.UnixMilli(o.Wakeup))})
		}
	case "CronCreate":
		created := timer{id: o.ID, recurring: o.Recurring, turn: turn}
		if !o.Recurring {
			created.last = time.UnixMilli(int64(o.Next))
		} else if o.MaxAge > 0 {
			created.last = time.Now().Add(time.Duration(o.MaxAge) * time.Millisecond)
		}
		t.set = append(t.set, created)
	case "CronDelete":
		t.set = slices.DeleteFunc(t.set, func(old timer) bool { return old.id == o.ID })
	case "CronList":
		t.nameWakeup(o.Jobs)
	}
}

// maxJitter is how much sooner the CLI may fire a timer that is set for a full or a half hour.
const maxJitter = 90 * time.Second

func earliestFiring(scheduled time.Time) time.Time {
	if scheduled.Minute()%30 == 0 {
		return scheduled.Add(-maxJitter)
	}
	return scheduled
}

// nameWakeup learns the wake-up's id, by which the agent can now delete it.
func (t *timers) nameWakeup(listed []timerOutput) {
	i := slices.IndexFunc(t.set, func(old timer) bool { return old.wakeup })
	for _, job := range listed {
		known := slices.ContainsFunc(t.set, func(old timer) bool { return old.id == job.ID })
		next := time.UnixMilli(int64(job.Next))
		if i >= 0 && !known && !job.Recurring && next.Sub(t.set[i].last).Abs() <= maxJitter {
			t.set[i].id = job.ID
			t.set[i].last = next
		}
	}
}

// fire drops the timers that have now had their last firing. The CLI does not
// say which one fired, but it runs all that are due. It returns the turns behind
// those that may have, or "" for a timer that an earlier process set.
func (t *timers) fire(now time.Time) (turns []string) {
	due := func(old timer) bool { return !old.last.IsZero() && !old.last.After(now) }
	for _, old := range t.set {
		if old.recurring || due(old) {
			turns = append(turns, old.turn)
		}
	}
	t.set = slices.DeleteFunc(t.set, due)
	if len(turns) == 0 {
		return []string{""}
	}
	return turns
}
