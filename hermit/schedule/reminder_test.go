package schedule_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

func (r *rig) remind(after time.Duration, text string) string {
	set, err := schedule.Remind(r.agent, schedule.Reminder{Due: time.Now().Add(after), Text: text})
	r.NoErr(err)
	return set.Name
}

func (r *rig) toldSoFar() int {
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.told)
}

func TestAReminderComesOnTimeOnceAndCostsNoTurn(t *testing.T) {
	bubble(t, func(r *rig) {
		r.write("cron/slow.md", "---\nevery: 1m\n---\n"+hermittest.Script(hermittest.Step{Hang: true}))
		r.remind(3*time.Hour, "missed")
		r.remind(311*time.Second, "oven")
		cancelled := r.remind(time.Minute, "never")
		r.NoErr(schedule.CancelReminder(r.agent, cancelled))
		r.True(errors.Is(schedule.CancelReminder(r.agent, cancelled), fs.ErrNotExist))
		r.run(10*time.Minute, func() {
			time.Sleep(311*time.Second - time.Millisecond)
			r.Equal(r.toldSoFar(), 0)
			time.Sleep(time.Millisecond)
			r.Equal(r.toldSoFar(), 1)
			r.NoErr(schedule.Remove(r.agent, "slow"))
		})
		r.Equal(r.told[0], "a: ⏰ oven")
		r.Equal(len(r.host.Calls()), 1) // the task's, which was running

		r.told = nil
		time.Sleep(5 * time.Hour)
		r.run(time.Hour)
		r.run(time.Hour)
		r.Equal(strings.Count(strings.Join(r.told, "|"), "a: ⏰ missed\n\nThis was due "), 1)
		left, err := schedule.Reminders(r.agent)
		r.NoErr(err)
		r.Equal(len(left), 0)
	})
}

func TestAReminderThatCannotBeKeptIsRefusedOrReported(t *testing.T) {
	bubble(t, func(r *rig) {
		_, err := schedule.Remind(r.agent, schedule.Reminder{Due: time.Now(), Text: strings.Repeat("x", 16<<10+1)})
		r.True(errors.Is(err, hermit.ErrTooLarge))
		r.remind(time.Minute, "damaged")
		files, err := filepath.Glob(r.agent.Private("reminders", "*"))
		r.NoErr(err)
		r.NoErr(os.WriteFile(files[0], []byte("{"), 0o600))
		r.remind(2*time.Minute, "whole")
		listed, err := schedule.Reminders(r.agent)
		r.True(err != nil && len(listed) == 1)
		r.run(time.Hour)
		r.Equal(len(r.told), 2)
		r.True(strings.Contains(r.told[0], "its file is damaged"))
	})
}

func TestAReminderThatCannotBeDeletedIsSentOnce(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("a folder's mode does not stop this user")
	}
	bubble(t, func(r *rig) {
		r.remind(time.Minute, "oven")
		r.NoErr(os.Chmod(r.agent.Private("reminders"), 0o500))
		r.run(time.Hour)
		r.NoErr(os.Chmod(r.agent.Private("reminders"), 0o700))
		r.Equal(len(r.told), 1)
	})
}

func TestASpentTaskIsNotPendingAndGivesUpItsName(t *testing.T) {
	bubble(t, func(r *rig) {
		at := schedule.When{At: "2000-01-01 00:10", Zone: "UTC"}
		r.NoErr(schedule.Add(r.agent, schedule.Task{Name: "call", When: at, Prompt: say("first")}))
		r.NoErr(schedule.Add(r.agent, schedule.Task{Name: "fails", When: at, Prompt: hermittest.Script(hermittest.Step{Status: 400})}))
		r.True(!r.entry("call").Spent)
		r.run(time.Hour)
		entries, err := schedule.List(r.agent)
		r.NoErr(err)
		r.Equal(schedule.Pending(entries), []schedule.Entry{r.entry("fails")})

		at.At = "2000-01-01 01:10"
		r.NoErr(schedule.Add(r.agent, schedule.Task{Name: "call", When: at, Prompt: say("second")}))
		r.run(time.Hour)
		r.Equal(r.told[2], "a: ⏰ `call`\n\nsecond")
	})
}
