package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/status"
)

func (w *world) status() (report status.Report) {
	w.t.Helper()
	is.New(w.t).NoErr(json.Unmarshal([]byte(w.ok("status", "--json")), &report))
	return report
}

func TestStatusFollowsAFleet(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	is.True(strings.Contains(w.ok("status", "--json"), `"agents": [],`))
	w.useCodex()
	bot, chat := w.newOnBot(w.useTelegram(), "a", "--host", "codex")
	w.newQuiet("b", "--host", "codex")
	w.write("c.toml", "hots = 1")
	fleet := w.up()
	w.ok("send", "b", script(step{Text: "hi", Usage: hermit.Usage{Input: 50_000, Output: 10}}))
	w.ok("hibernate", "b")
	chat.Say(script(step{Hang: true}))
	chat.Say("/queue behind it")
	w.eventually("a runs", func() bool { a := w.status().Agents[0]; return a.State == status.Running && a.Queue == 1 })
	b := w.status().Agents[1]
	is.True(b.State == status.Hibernated && b.Session != "" && b.Context >= 50_000 && b.Today.Input == 50_000)

	chat.Say("/fleet")
	digest := w.expect(chat, "💤 b").Text
	is.True(strings.Contains(digest, "🟨 a · running") && strings.Contains(digest, `unknown key "hots"`) && strings.Contains(digest, "reap-dead-sessions"))
	bot.SetWebhook("https://hooks.example/x")
	w.eventually("the conflict is a problem", func() bool { return strings.Contains(w.ok("status"), "a's bot: a webhook") })

	fleet.kill()
	is.Equal(w.status().Agents[0].State, status.Down)
	w.up() // to sweep the hanging turn
}

func TestStatusKnowsOfALiveToolCall(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		w.newQuiet("a", "--host", host)
		w.up()
		agent := hermit.Agent{Root: hermit.Root(w.root), Name: "a"}
		// after says how the agent will look when it has been silent for ten minutes.
		after := func(tools int) status.State {
			w.eventually("the calls are counted", func() bool {
				state, _ := agent.State()
				return state.Status.LastTool > 0 && state.Status.Tools == tools
			})
			is.New(t).NoErr(agent.UpdateStatus(func(s *hermit.Status) {
				s.LastPrompt, s.LastTool, s.LastResume = s.LastPrompt-600, s.LastTool-600, 0
			}))
			return w.status().Agents[0].State
		}
		send := w.command("send", "a", script(step{Shell: "echo >began; " + waitForGo}, step{Hang: true}))
		is.New(t).NoErr(send.Start())
		defer func() { _, _ = send.Process.Kill(), send.Wait() }()
		w.eventually("the tool runs", func() bool { return w.read("a/began") != "" })
		is.New(t).Equal(after(1), status.Running)
		w.write("a/go", "")
		is.New(t).Equal(after(0), status.Stuck)
	})
}

func TestDigestEveryIsChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useEcho()
	for value, want := range map[string]string{`"5s"`: "would flood", `"often"`: "not a length of time", `30`: "not a length of time"} {
		w.write("hermit.toml", "[status]\ndigest_every = "+value)
		out := w.run("up")
		is.New(t).True(out.code == 1 && strings.Contains(out.stderr, want))
	}
}

func TestStatusWatchShowsAChange(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	w.newQuiet("early")
	out, err := os.Create(filepath.Join(w.root, "watched"))
	is.NoErr(err)
	defer out.Close()
	cmd := w.command("status", "--watch")
	cmd.Stdout = out
	is.NoErr(cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	w.eventually("it shows the first agent", func() bool { return strings.Contains(w.read("watched"), "early") })
	w.newQuiet("latecomer")
	w.eventually("it shows the second", func() bool { return strings.Contains(w.read("watched"), "latecomer") })
}

func TestStatusOfAPaneAgent(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	w.newOnBot(w.useTelegram(), "a")
	w.setMode("a", "pane")
	// The plugin cannot be had offline. All that counts here is a bun under Claude.
	w.scriptClaude(`bash -c 'echo $$ >bun.pid; exec -a bun sleep 600' &`)
	tmux := w.privateTmux()
	w.ok("start", "a")
	w.typeInto(tmux, w.onlyPane(tmux, "a").ID, "hello", step{Shell: "true", Usage: hermit.Usage{Input: 70_000, Output: 7}})
	a, hourAgo := hermit.Agent{Root: hermit.Root(w.root), Name: "a"}, time.Now().Add(-time.Hour)
	is.NoErr(os.Chtimes(filepath.Join(a.Dir(), "agent.pid"), hourAgo, hourAgo))
	w.eventually("the turn is over", func() bool { return w.status().Agents[0].State == status.Idle && w.stateOf("a").Status.LastStop > 0 })
	is.NoErr(a.UpdateStatus(func(s *hermit.Status) { // as a missed Stop hook leaves it
		*s = hermit.Status{Session: s.Session, Activity: hermit.Running, LastPrompt: hermit.UnixTime(hourAgo.Unix())}
	}))
	line := w.status().Agents[0]
	is.Equal(line.State, status.Idle)
	is.Equal(line.Trouble, "")
	w.eventually("its context is read from the transcript", func() bool { return w.status().Agents[0].Context > 0 })

	is.NoErr(w.processIn("a/bun.pid").Kill(nil, 0))
	is.True(strings.Contains(w.status().Agents[0].Trouble, "plugin is not running"))

	w.hibernateSoon("a")
	today := w.status().Agents[0].Today
	is.True(today.Input >= 70_000 && today.Input < 140_000) // its own turn, once
}

// emptyProgram builds the baseline of what any Go program costs to run.
func (w *world) emptyProgram() string {
	path := filepath.Join(w.home, "empty")
	is.New(w.t).NoErr(os.WriteFile(path+".go", []byte("package main\n\nfunc main() {}\n"), 0o644))
	if out, err := exec.Command(hermittest.Program(w.t, "go"), "build", "-o", path, path+".go").CombinedOutput(); err != nil {
		w.t.Fatalf("%v\n%s", err, out)
	}
	return path
}

// manyAsleep makes n hibernated agents that have each had a turn.
func (w *world) manyAsleep(n int) { w.manyAsleepCalled("agent", n) }

func (w *world) manyAsleepCalled(prefix string, n int) {
	w.newQuiet(prefix+"0", "--host", "codex")
	settings, heartbeat := w.read(prefix+"0.toml"), w.read(prefix+"0/HEARTBEAT.md")
	for i := range n {
		name, session := fmt.Sprint(prefix, i), fmt.Sprintf("00000000-0000-4000-8000-%012d", i)
		w.write(name+".toml", settings)
		w.write(name+"/HEARTBEAT.md", heartbeat)
		w.write(name+"/.claude/state/session-status.json", `{"session_id":"`+session+`","state":"paused","last_stop_ts":1700000000}`)
		w.write(name+"/.claude/state/paused.json", `{"session_id":"`+session+`","hibernated_at":1700000000}`)
		w.write(".hermit/agents/"+name+"/session", session+"\n")
		is.New(w.t).NoErr(hermit.Agent{Root: hermit.Root(w.root), Name: name}.Spend(hermit.Result{Session: session, Context: 1000}))
	}
}

// BenchmarkStatus times the whole process, each run beside an empty Go program.
func BenchmarkStatus(b *testing.B) {
	for _, n := range []int{100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			w := newWorld(b)
			empty := w.emptyProgram()
			w.manyAsleep(n)
			var ours, baseline time.Duration
			for b.Loop() {
				start := time.Now()
				out := w.ok("status")
				ours += time.Since(start)
				is.New(b).Equal(strings.Count(out, "💤"), n)
				start = time.Now()
				is.New(b).NoErr(exec.Command(empty).Run())
				baseline += time.Since(start)
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours)/float64(baseline), "x-baseline")
		})
	}
}
