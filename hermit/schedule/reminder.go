package schedule

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// reminderDir, under Agent.Private, has a file <due>.<name>.json for each. An
	// agent that could write one could choose its chat.
	reminderDir    = "reminders"
	reminderPrefix = "reminder-"

	// remindAgain is the pause after a reminder could not be stored for sending.
	remindAgain = 5 * time.Second

	maxReminders     = 500
	maxReminderBytes = 16 << 10
)

// A Reminder is a text that is sent at a time, with no turn of the model.
type Reminder struct {
	// Name is given by [Remind], and is like "reminder-k3x9ab".
	Name string    `json:"name"`
	Due  time.Time `json:"due"`
	// Text is Markdown.
	Text string `json:"text"`
	// Chat is where it goes. The zero Chat is the agent's home chat.
	Chat hermit.Chat `json:"chat,omitzero"`
}

// Remind stores a reminder, and returns it with its name. A [Scheduler] finds it
// within 30 seconds, or at [Scheduler.Reload]. One that is overdue is sent at
// once. An agent can have 500, of 16 KiB each.
func Remind(a hermit.Agent, r Reminder) (Reminder, error) {
	r.Text = strings.TrimSpace(r.Text)
	files, err := reminderFiles(a)
	switch {
	case err != nil:
		return r, err
	case r.Text == "":
		return r, errors.New("the reminder has no text")
	case r.Due.IsZero():
		return r, errors.New("the reminder has no time")
	case len(r.Text) > maxReminderBytes:
		return r, fmt.Errorf("the reminder is %w: the limit is %d KiB", hermit.ErrTooLarge, maxReminderBytes>>10)
	case len(files) >= maxReminders:
		return r, fmt.Errorf("%s has %d reminders, which is the limit: remove some", a.Name, len(files))
	}
	r.Name = reminderPrefix + strings.ToLower(rand.Text()[:6])
	return r, internal.WriteJSON(a.Private(reminderDir, fmt.Sprintf("%d.%s.json", r.Due.UnixMilli(), r.Name)), r, internal.Flushed)
}

// Reminders lists those that are yet to be sent, soonest first. The list is good
// on error too.
func Reminders(a hermit.Agent) ([]Reminder, error) {
	files, err := reminderFiles(a)
	var all []Reminder
	for _, f := range files {
		r, errOne := f.read()
		if errOne == nil {
			all = append(all, r)
		}
		err = errors.Join(err, internal.IgnoreMissing(errOne))
	}
	return all, err
}

// CancelReminder removes a reminder. If there is none of that name, the error
// wraps fs.ErrNotExist.
func CancelReminder(a hermit.Agent, name string) error {
	files, err := reminderFiles(a)
	if i := slices.IndexFunc(files, func(f reminderFile) bool { return f.name == name }); i >= 0 {
		return os.Remove(files[i].path)
	}
	return cmp.Or(err, fmt.Errorf("%s has no reminder %q: %w", a.Name, name, fs.ErrNotExist))
}

// Entry describes the reminder as [List] does a task.
func (r Reminder) Entry(agent string) Entry {
	return Entry{Agent: agent, Name: r.Name, Schedule: "once", Next: r.Due, Late: time.Since(r.Due) > lateAfter, Reminder: r.Text}
}

// A reminderFile is what a file's name says, so that waiting reads no file.
type reminderFile struct {
	path, name string
	due        time.Time
}

func reminderFiles(a hermit.Agent) ([]reminderFile, error) {
	entries, err := os.ReadDir(a.Private(reminderDir))
	var files []reminderFile
	for _, e := range entries {
		stem, isJSON := strings.CutSuffix(e.Name(), ".json")
		stamp, name, _ := strings.Cut(stem, ".")
		if due, err := strconv.ParseInt(stamp, 10, 64); isJSON && err == nil {
			files = append(files, reminderFile{a.Private(reminderDir, e.Name()), name, time.UnixMilli(due)})
		}
	}
	slices.SortStableFunc(files, func(x, y reminderFile) int { return x.due.Compare(y.due) })
	return files, internal.IgnoreMissing(err)
}

var errDamaged = errors.New("the reminder is damaged")

func (f reminderFile) read() (r Reminder, err error) {
	data, err := os.ReadFile(f.path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s: %w: %w", f.path, errDamaged, err)
	}
	return r, nil
}

// remind sends an agent's reminders that are due, and returns when the next is.
// A file goes only once its reply is stored, so a crash can repeat a reminder but
// not lose it.
func (s *Scheduler) remind(a hermit.Agent) (next time.Time) {
	files, err := reminderFiles(a)
	s.warn(err)
	for _, f := range files {
		if f.due.After(time.Now()) {
			return earlier(next, f.due)
		}
		if _, sent := s.unremoved.Load(f.path); !sent {
			if err := s.sendReminder(a, f); err != nil {
				s.warn(internal.IgnoreMissing(err))
				next = time.Now().Add(remindAgain)
				continue
			}
		}
		if err := internal.IgnoreMissing(os.Remove(f.path)); err != nil {
			s.warn(err)
			s.unremoved.Store(f.path, true)
		} else {
			s.unremoved.Delete(f.path)
		}
	}
	return next
}

func (s *Scheduler) sendReminder(a hermit.Agent, f reminderFile) error {
	r, err := f.read()
	if errors.Is(err, errDamaged) {
		r = Reminder{Text: "A reminder is due, but its file is damaged and its text is lost."}
	} else if err != nil {
		return err
	}
	text := "⏰ " + r.Text
	if time.Since(f.due) > time.Minute {
		text += "\n\nThis was due " + describeTime(f.due.Local(), time.Now()) + "."
	}
	return s.announce(a.Name, hermit.Reply{Chat: r.Chat, Kind: hermit.Notice, Text: text})
}

// describeTime words t, in its own zone, for someone who reads it at now.
func describeTime(t, now time.Time) string {
	now = now.In(t.Location())
	isDay := func(days int) bool { return t.Format(time.DateOnly) == now.AddDate(0, 0, days).Format(time.DateOnly) }
	date := t.Format("on Mon 2 Jan 2006")
	switch {
	case isDay(0):
		date = "today"
	case isDay(1):
		date = "tomorrow"
	case isDay(-1):
		date = "yesterday"
	}
	return date + t.Format(" at 15:04 MST")
}

// Confirmation says when the reminder will come, by the clock and from now, so
// that a wrong time zone shows.
func (r Reminder) Confirmation() string {
	now := time.Now()
	wait := r.Due.Sub(now).Round(time.Second)
	if wait >= time.Minute {
		wait = wait.Round(time.Minute)
	}
	var parts []string
	for _, u := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if wait >= u.size {
			parts = append(parts, fmt.Sprint(int64(wait/u.size), u.name))
			wait %= u.size
		}
	}
	if parts == nil {
		return "The reminder comes now."
	}
	return "The reminder comes " + describeTime(r.Due, now) + ", in " + strings.Join(parts, " ") + "."
}
