package schedule_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

// A rig is a scheduler and a real bridge, in a bubble that starts at midnight UTC.
type rig struct {
	*is.I
	agent hermit.Agent
	host  hermittest.Host
	jobs  []schedule.Job
	s     *schedule.Scheduler

	mu   sync.Mutex
	told []string
}

func bubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{I: is.New(t), agent: hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "a"}}
		r.NoErr(os.Mkdir(r.agent.Dir(), 0o755))
		test(r)
	})
}

// run serves for d, and calls the funcs meanwhile.
func (r *rig) run(d time.Duration, meanwhile ...func()) {
	ctx, stop := context.WithTimeout(context.Background(), d)
	defer stop()
	r.s = &schedule.Scheduler{
		Root: r.agent.Root, Jobs: r.jobs,
		Agents: func() []hermit.Agent { return []hermit.Agent{r.agent} },
		Notify: func(agent string, reply hermit.Reply) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.told = append(r.told, agent+": "+reply.Text)
			return nil
		},
	}
	b := &bridge.Bridge{Agent: r.agent, Host: &r.host, NoDailyLog: true, Route: func(hermit.Chat) hermit.Channel { return r.s }}
	r.s.Waiting = func(_, task string) bool { return b.HasTask(task) }
	var all sync.WaitGroup
	all.Go(func() { r.NoErr(b.Run(ctx)) })
	all.Go(func() { _ = r.s.Receive(ctx, b.Store) })
	synctest.Wait()
	for _, do := range meanwhile {
		do()
	}
	all.Wait()
}

func (r *rig) write(name, content string) {
	r.NoErr(r.agent.WriteFile(name, []byte(content)))
	r.NoErr(os.Chtimes(filepath.Join(r.agent.Dir(), name), time.Now(), time.Now()))
}

func (r *rig) entry(name string) schedule.Entry {
	entries, err := schedule.List(r.agent)
	r.NoErr(err)
	i := slices.IndexFunc(entries, func(e schedule.Entry) bool { return e.Name == name })
	r.True(i >= 0)
	return entries[i]
}

func say(text string) string { return hermittest.Script(hermittest.Step{Text: text}) }

func TestARunThatIsHeldForDaysIsQueuedOnce(t *testing.T) {
	bubble(t, func(r *rig) {
		until := time.Now().Add(50 * time.Hour)
		r.host.OnOpen = func(hermit.Spec) error {
			if time.Now().Before(until) {
				return &hermit.HoldError{Until: until}
			}
			return nil
		}
		r.write("cron/brief.md", "---\ncron: 30 * * * *\ntz: UTC\n---\n"+say("the news"))
		r.run(50*time.Hour + time.Minute)
		r.Equal(r.told, []string{"a: ⏰ `brief`\n\nthe news"})
	})
}

func TestMissedRunsBecomeOne(t *testing.T) {
	bubble(t, func(r *rig) {
		r.write("cron/brief.md", "---\ncron: 0 * * * *\ntz: UTC\n---\n"+say("the news"))
		r.run(150 * time.Minute)
		r.Equal(r.told, []string{"a: ⏰ `brief`\n\nthe news", "a: ⏰ `brief`\n\nthe news"})
		call := r.host.Calls()[1]
		r.True(call.Spec.Aside && call.Spec.Resume == "" && call.Prompt.Scheduled)

		time.Sleep(72 * time.Hour)
		r.True(r.entry("brief").Late)
		r.run(time.Minute)
		r.run(time.Minute)
		r.Equal(len(r.told), 3)
		r.True(!r.entry("brief").Late)
		log, err := r.agent.ReadFile(".claude/state/brief.log")
		r.NoErr(err)
		r.Equal(strings.Count(string(log), "the news"), 3)
	})
}

func TestARunsEarlierTextIsSentOnlyIfItHasSomethingToSay(t *testing.T) {
	for answer, sent := range map[string]int{"NOTHING_TO_SAY": 0, "HEARTBEAT_OK": 0, "the news": 1} {
		bubble(t, func(r *rig) {
			script := hermittest.Script(hermittest.Step{Text: "Let me look.", Tool: "look"}, hermittest.Step{Text: answer})
			r.write("cron/brief.md", "---\nevery: 1h\n---\n"+script)
			r.run(90 * time.Minute)
			r.Equal(len(r.host.Calls()), 1)
			r.Equal(len(r.told), sent)
		})
	}
}

func TestOneTimeRunsOnceEvenIfMissed(t *testing.T) {
	bubble(t, func(r *rig) {
		task := schedule.Task{Name: "call", When: schedule.When{At: "2000-01-01 01:00", Zone: "UTC"}, Main: true, Prompt: say("ring")}
		r.NoErr(schedule.Add(r.agent, task))
		r.True(errors.Is(schedule.Add(r.agent, task), fs.ErrExist))
		time.Sleep(5 * time.Hour)
		r.True(strings.Contains(schedule.Add(r.agent, task).Error(), "in the past"))
		r.run(time.Hour)
		r.run(time.Hour)
		r.Equal(len(r.told), 1)
		r.True(!r.host.Calls()[0].Spec.Aside)
		r.True(r.entry("call").Next.IsZero())
		r.NoErr(schedule.Remove(r.agent, "call"))
		r.True(errors.Is(schedule.Remove(r.agent, "call"), fs.ErrNotExist))
		r.True(schedule.Remove(r.agent, "../SOUL") != nil)
	})
}

func TestARunIsEndedAt20MinutesAndNeverOverlaps(t *testing.T) {
	bubble(t, func(r *rig) {
		r.write("cron/slow.md", "---\nevery: 3m\n---\n"+hermittest.Script(hermittest.Step{Hang: true}))
		r.run(23*time.Minute + 30*time.Second)
		r.Equal(len(r.host.Calls()), 1)
		r.Equal(len(r.told), 1)
		r.True(strings.Contains(r.entry("slow").Failure, "timed out after 20m"))
		r.Equal(r.host.Opened(), 0)
	})
}

func TestAnEmptyHeartbeatCostsNoTurnAndAQuietOneNoMessage(t *testing.T) {
	bubble(t, func(r *rig) {
		empty := "---\nevery: 30m\n---\n# Heartbeat\n<!-- one\ntwo -->\n- [ ]\n"
		r.write("HEARTBEAT.md", empty)
		r.run(100*time.Minute, func() {
			time.Sleep(65 * time.Minute)
			r.Equal(len(r.host.Calls()), 0)
			r.write("HEARTBEAT.md", empty+"- check the disk "+say("NOTHING_TO_SAY."))
		})
		r.Equal(len(r.host.Calls()), 1)
		r.Equal(len(r.told), 0)
	})
}

func TestATaskWithoutAScheduleIsListedAndRunsOnlyOnRequest(t *testing.T) {
	bubble(t, func(r *rig) {
		r.write("cron/old.md", say("by hand"))
		r.write("cron/nowhere.md", "---\ncron: '* * * * *'\n---\nhi")
		r.run(time.Hour, func() {
			time.Sleep(30 * time.Minute)
			r.Equal(len(r.host.Calls()), 0)
			reply, err := r.s.RunNow(context.Background(), r.agent, "old")
			r.NoErr(err)
			r.Equal(reply.Text, "by hand")
		})
		r.True(strings.Contains(r.entry("old").Problem, "no schedule"))
		r.True(strings.Contains(r.entry("nowhere").Problem, "no time zone"))
	})
}

func TestATaskRunsOnceItCanBeRead(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("a file's mode does not stop this user")
	}
	bubble(t, func(r *rig) {
		r.write("cron/t.md", "---\nevery: 1h\n---\n"+say("ran"))
		path := filepath.Join(r.agent.Dir(), "cron/t.md")
		r.NoErr(os.Chmod(path, 0))
		r.run(90*time.Minute, func() { r.NoErr(os.Chmod(path, 0o600)) })
		r.Equal(len(r.told), 1)
	})
}

// An editor or git takes a file away for a moment.
func TestAOneTimeTaskThatWasBrieflyGoneDoesNotRunAgain(t *testing.T) {
	bubble(t, func(r *rig) {
		task := "---\nat: 2000-01-01 00:10\ntz: UTC\n---\n" + say("paid")
		r.write("cron/pay.md", task)
		r.run(time.Hour, func() {
			time.Sleep(20 * time.Minute)
			r.NoErr(schedule.Remove(r.agent, "pay"))
			time.Sleep(time.Minute)
			r.write("cron/pay.md", task)
		})
		r.Equal(len(r.told), 1)
		r.True(!r.entry("pay").Running)
	})
}

func TestAJobRunsDailyAndReportsToTheMaster(t *testing.T) {
	bubble(t, func(r *rig) {
		var ran []string
		r.jobs = []schedule.Job{{Name: "reap", When: schedule.When{Cron: "10 4 * * *", Zone: "UTC"}, Run: func(context.Context) (string, error) {
			if ran = append(ran, time.Now().UTC().Format("2 15:04")); len(ran) == 2 {
				return "", errors.New("no bin")
			}
			return "", nil
		}}}
		r.run(5 * time.Hour)
		time.Sleep(72 * time.Hour)
		r.run(time.Hour)
		r.run(time.Hour)
		r.Equal(ran, []string{"1 04:10", "4 05:00"})
		r.True(len(r.told) == 1 && strings.HasPrefix(r.told[0], ": ⏰ `reap` failed"))
		jobs, err := schedule.Jobs(r.agent.Root)
		r.NoErr(err)
		r.Equal(jobs[0].Failure, "no bin")
		r.Equal(jobs[0].Next.Format("2 15:04"), "5 04:10")
	})
}
