package status_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/status"
)

func ExampleReport_Table() {
	now := time.Now()
	fmt.Print(status.Report{
		Time: now,
		Agents: []status.Agent{
			{Name: "asst", Host: "claude", State: status.Idle, Since: now.Add(-3 * time.Hour), Context: 84_000, Today: hermit.Usage{Input: 1_200_000, Cost: 2.5}},
			{Name: "助手", Host: "codex", State: status.Waiting, Since: now.Add(-time.Minute), Queue: 2, Note: "an\x1b[2J answer"},
		},
		Problems: []string{"chrome-cdp · collision · port 19900: agent-a ↔ agent-b"},
		Tasks:    []schedule.Entry{{Agent: "asst", Name: "brief", Schedule: "every 30m", Late: true}},
	}.Table())
	// Output:
	//     AGENT  HOST    STATE    FOR  QUEUE  CONTEXT  TODAY        NOTE
	// 🟢  asst   claude  idle     3h   -      84k      1.2M, $2.50
	// 🟨  助手   codex   waiting  1m   2      -        -            an [2J answer
	//
	// 🟥 chrome-cdp · collision · port 19900: agent-a ↔ agent-b
	//
	//     AGENT  TASK   SCHEDULE   LAST       NOTE
	// 🟥  asst   brief  every 30m  never ran  late
}

type root struct {
	*is.I
	status.Reader
}

func newRoot(t *testing.T) root {
	return root{is.New(t), status.Reader{Config: fleet.Config{Root: hermit.Root(t.TempDir())}}}
}

func ago(d time.Duration) hermit.UnixTime { return hermit.UnixTime(time.Now().Add(-d).Unix()) }

// alive makes an agent that this process answers for.
func (r root) alive(name string, s hermit.Status) hermit.Agent {
	a := hermit.Agent{Root: r.Config.Root, Name: name}
	r.NoErr(os.MkdirAll(a.Dir(), 0o755))
	r.NoErr(os.WriteFile(r.Config.Path(name), []byte("role = 'full-access'"), 0o644))
	self, err := hermit.FindProcess(os.Getpid())
	r.NoErr(err)
	r.NoErr(a.SetProcess(self))
	r.NoErr(a.UpdateStatus(func(old *hermit.Status) { *old = s }))
	return a
}

func (r root) read() status.Report {
	report, err := r.Read(context.Background())
	r.NoErr(err)
	return report
}

func TestStates(t *testing.T) {
	r := newRoot(t)
	long := ago(time.Hour)
	r.alive("a", hermit.Status{Activity: hermit.Idle, LastStop: long})
	r.alive("b", hermit.Status{Activity: hermit.Running, LastPrompt: long, LastTool: ago(time.Minute)})
	r.alive("c", hermit.Status{Activity: hermit.Running, LastPrompt: long, WaitingFor: "an answer"})
	r.alive("d", hermit.Status{Activity: hermit.Running, LastPrompt: long, LastTool: ago(6 * time.Minute)})
	r.alive("e", hermit.Status{Activity: hermit.Running, LastPrompt: ago(16 * time.Minute)})
	r.alive("f", hermit.Status{Activity: hermit.Idle, SignedOut: true})
	asleep := r.alive("g", hermit.Status{})
	r.NoErr(asleep.SetProcess(hermit.Process{}))
	r.NoErr(asleep.SetPaused(&hermit.Paused{Session: "target", Since: ago(72 * time.Hour)}))
	r.NoErr(r.alive("h", hermit.Status{Activity: hermit.Running, LastPrompt: long}).SetProcess(hermit.Process{}))
	r.NoErr(r.alive("i", hermit.Status{}).WriteFile(".claude/state/session-status.json", []byte("{")))
	r.alive("j", hermit.Status{Activity: hermit.Running, LastPrompt: long})
	r.Correct = func(m fleet.Member, s *hermit.State) string {
		if m.Agent.Name != "j" {
			return ""
		}
		s.Status.Activity = hermit.Idle
		return "its *plugin* died"
	}

	report := r.read()
	r.Equal(report.Agents[6].Session, "target")
	var heads []string
	for _, line := range strings.Split(report.Digest(), "\n")[2:] {
		facts := strings.Split(line, " · ")
		heads = append(heads, facts[0]+" "+facts[1])
	}
	r.Equal(heads, []string{
		"🆘 **e** stuck 16m", "🆘 **f** stuck", "🟥 **d** stuck 6m", "🟢 **i** idle", "🟢 **j** idle 60m",
		"🟨 **c** waiting 60m", "⚫ **h** down 60m", "🟨 **b** running 60m", "🟢 **a** idle 60m", "💤 **g** hibernated 3d",
	})
	r.True(strings.Contains(report.Agents[8].Trouble, "session-status.json"))
	r.True(strings.Contains(report.Digest(), `its \*plugin\* died`))
}

func TestCountsProblemsAndTasks(t *testing.T) {
	r := newRoot(t)
	a := r.alive("a", hermit.Status{Session: "s", Activity: hermit.Idle})
	r.NoErr(a.Spend(hermit.Result{Session: "s", Context: 50_000, Usage: hermit.Usage{Input: 900, Output: 100, Cost: 0.25}}))
	r.NoErr((&bridge.Bridge{Agent: a}).Store(hermit.Message{ID: "1", Text: "hi"}))
	backlog, err := bridge.ReadBacklog(a)
	r.NoErr(err)
	r.NoErr(hermit.WriteFile(backlog.SetAsideDir+"/old.json", nil))
	r.NoErr(schedule.Add(a, schedule.Task{Name: "brief", When: schedule.When{Every: "1h"}, Prompt: "hi"}))
	r.NoErr(r.Config.Root.SetProblem("bot", "another program polls the bot"))
	r.NoErr(hermit.WriteFile(r.Config.Path(""), []byte("mastr = 'a'")))
	r.Check = func(_ context.Context, members []fleet.Member, report *status.Report) {
		report.Problems = append(report.Problems, "checked "+members[0].Agent.Name)
	}
	digest := r.read().Digest()
	for _, want := range []string{"queue 1 · context 50k · today 1k tokens, $0.25", "🟥 another program polls", "a has 1 set aside", `unknown key "mastr"`, "🟥 checked a", "⏰ a/brief · every 1h · never ran"} {
		if !strings.Contains(digest, want) {
			t.Errorf("no %q in:\n%s", want, digest)
		}
	}
}

// An agent's own count also has what a person did under attach.
func TestTodayAgreesWithTheJournalBeforeTheDaysFirstTurn(t *testing.T) {
	r := newRoot(t)
	a := r.alive("a", hermit.Status{Session: "s", Activity: hermit.Idle})
	r.NoErr(a.Spend(hermit.Result{Usage: hermit.Usage{Input: 7}}))
	reader := status.Reader{Config: fleet.Config{Root: a.Root}}
	r.Equal(reader.Agent(t.Context(), "a").Today.Input, int64(7)) // there is no journal

	(&journal.Journal{Root: a.Root}).Count(journal.Total{Day: "2020-01-01", Agent: "a", Turns: 1})
	report, err := reader.Read(t.Context())
	r.NoErr(err)
	r.Equal(report.Agents[0].Today, hermit.Usage{})
	r.Equal(reader.Agent(t.Context(), "a").Today, hermit.Usage{})
}

func TestTodayIncludesWhatWorkersSpent(t *testing.T) {
	r := newRoot(t)
	a := r.alive("a", hermit.Status{Session: "s", Activity: hermit.Idle})
	r.NoErr(a.Spend(hermit.Result{Usage: hermit.Usage{Cost: 0.25}}))
	j := &journal.Journal{Root: a.Root}
	j.Count(journal.Total{Agent: "a", Source: hermit.FromChat, Usage: hermit.Usage{Cost: 0.25}})
	j.Count(journal.Total{Agent: "a", Source: hermit.FromWorker, Usage: hermit.Usage{Cost: 0.5}})
	r.Equal(r.read().Agents[0].Today.Cost, 0.75)
}

func TestALargeFleetIsSummarisedTroubleFirst(t *testing.T) {
	var report status.Report
	for i := range 1000 {
		report.Agents = append(report.Agents, status.Agent{Name: fmt.Sprint("agent", i), State: status.Hibernated})
		report.Tasks = append(report.Tasks, schedule.Entry{Agent: fmt.Sprint("agent", i), Name: "t", Late: i == 900})
	}
	report.Agents[700].State = status.Stuck
	is, digest := is.New(t), report.Digest()
	is.True(strings.HasPrefix(digest, "**Fleet** 🟥 1 · 💤 999\n\n🟥 **agent700**"))
	is.True(strings.Contains(digest, "… and 980 more\n\n🟥 agent900/t"))
	is.True(len(digest) < 4096)
}

func TestALiveToolCallRunsForHalfAnHour(t *testing.T) {
	r := newRoot(t)
	for name, quiet := range map[string]time.Duration{"a": 25 * time.Minute, "b": 31 * time.Minute, "c": 41 * time.Minute} {
		r.alive(name, hermit.Status{Activity: hermit.Running, LastPrompt: ago(time.Hour), LastTool: ago(quiet), Tools: 1})
	}
	var got []string
	for _, a := range r.read().Agents {
		got = append(got, fmt.Sprint(a.State, " ", a.Urgent))
	}
	r.Equal(got, []string{"running false", "stuck false", "stuck true"})
}

func TestAmountsAreRounded(t *testing.T) {
	is := is.New(t)
	report := status.Report{Agents: []status.Agent{
		{Name: "a", State: status.Idle, Context: 9540, Today: hermit.Usage{Input: 2_862_000, Cost: 11.568}},
		{Name: "b", State: status.Idle, Queue: 1234, Today: hermit.Usage{Output: 12, Cost: 0.0004}},
	}}
	is.Equal(report.Digest(), "**Fleet** 🟢 2\n\n"+
		"🟢 **a** · idle · context 9.5k · today 2.9M tokens, $11.57\n"+
		"🟢 **b** · idle · queue 1234 · today 12 tokens, under $0.01")
	is.True(strings.Contains(report.Table(), "9.5k     2.9M, $11.57"))
}
