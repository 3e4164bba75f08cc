package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/coord"
)

// setBudget replaces [budget], the last table of a settings file.
func (w *world) setBudget(name, limits string) {
	before, _, _ := strings.Cut(w.read(name+".toml"), "\n[budget]\n")
	w.write(name+".toml", before+"\n[budget]\n"+limits+"\n")
}

func (w *world) budgets() (report budget.Report) {
	is.New(w.t).NoErr(json.Unmarshal([]byte(w.ok("budget", "--json")), &report))
	return report
}

// costly is one request: 10,100 tokens, and on Claude some cents.
func costly(s step) step {
	s.Usage = hermit.Usage{Input: 10_000, Output: 100}
	return s
}

// toil is a turn of many requests that take a moment each, as a real model's do.
func toil() (steps []step) {
	for n := range 30 {
		steps = append(steps, costly(step{Text: fmt.Sprint("Step ", n, " now."), Pace: 500 * time.Millisecond, Shell: "echo >>steps"}))
	}
	return steps
}

func TestABudgetStopsATurnUntilTheOwnerAllowsMore(t *testing.T) {
	t.Parallel()
	for host, limit := range map[string]string{"claude": "monthly_usd = 0.1", "codex": "monthly_tokens = 24_000"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			model := w.scriptModel(host)
			_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
			fleet := w.up()
			w.setBudget("a", limit)

			chat.Say("The password is swordfish. " + strings.Repeat("Work hard. ", 10) + script(toil()...))
			stopped := w.expect(chat, "The turn was stopped")
			is.True(!stopped.Silent)
			done := w.read("a/steps")
			is.True(len(done) < 10)
			is.True(strings.Contains(w.ok("status"), "used up its monthly budget"))
			is.Equal(w.budgets().Holds[0].Waiting, 1)
			is.Equal(countText(chat, "used up"), 1)
			w.hasText(w.ok("log", "a"), "a budget was used up, and held the turn")
			chat.Say(script(step{Text: "The second answer."}))
			w.expect(chat, "Queued. ")
			chat.Say("/budget")
			w.expect(chat, "a has 2 messages waiting")

			fleet.kill()
			w.up()
			model.Script(step{Text: "Going on.", Recall: true})
			is.NoErr(chat.Tap(stopped, "Allow"))
			w.expect(chat, "Allowed ")
			is.True(strings.Contains(w.expect(chat, "Going on.").Text, "Work hard. Work hard. SCRIPT")) // the conversation is the same
			w.expect(chat, "The second answer.")
			is.Equal(w.read("a/steps"), done)
			is.Equal(countText(chat, "S…"), 0) // no preview is left behind
		})
	}
}

func TestNoAgentCanAllowMore(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		server := w.useTelegram()
		w.write("hermit.toml", fmt.Sprintf("allow = [%d, %d]\n", owner.ID, stranger.ID)+w.read("hermit.toml"))
		bot := server.NewBot("a_bot")
		w.newQuiet("a", "--host", host, "--bot-token", bot.Token)
		w.newQuiet("b", "--host", host, "--role", "full-access")
		chat, guest := bot.Direct(owner), bot.Direct(stranger)
		logChat(t, chat)
		w.setBudget("a", "monthly_tokens = 10_000")
		w.up()
		chat.Say(script(costly(step{Text: "A costly answer, written to its end.", Pace: pace})))
		w.expect(chat, "A costly answer, written to its end.")
		w.expect(chat, "a has used up its monthly budget: 10k of 10k tokens.")

		guest.Say(script(step{Text: "For the guest."}))
		is.NoErr(guest.Tap(w.expect(guest, "used up"), "Allow 5k tokens more"))
		w.expect(guest, "only the owner can allow more. That is the first person on")
		w.ok("send", "b", script(step{Shell: `{ hermitctl budget allow a; env -u HERMIT_AGENT hermitctl budget allow a;
			hermitctl send a "/budget allow"; echo /budget allow | hermitctl chat a; } >tried 2>&1`}))
		t.Log(w.read("b/tried"))
		is.Equal(strings.Count(w.read("b/tried"), "only the owner can allow more"), 4)
		is.Equal(w.budgets().Budgets[0].Extra, 0.0)

		is.True(strings.HasPrefix(w.ok("budget", "allow", "a", "20k"), "Allowed 20k tokens more."))
		w.expect(guest, "For the guest.")
		is.Equal(countText(chat, "used up"), 1)
	})
}

// With full access it is in no process group, and has no role to be known by.
func TestNoWorkerInAPaneCanAllowMore(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.workerModel("codex", step{Shell: `{ hermitctl budget allow a 5k; echo /budget allow 5k | hermitctl chat a; hermitctl web --yes; } >tried 2>&1`}, step{Text: "Tried."})
	w.privateTmux()
	w.workerRepo()
	w.newQuiet("a", "--host", "codex")
	w.setBudget("a", "monthly_tokens = 10_000")
	w.env = append(w.env, "PATH="+filepath.Dir(w.bin)+string(filepath.ListSeparator)+hermit.Getenv(w.env, "PATH"))
	w.up()
	w.ok("worker", "spawn", "job", "app", "Do the job", "--host", "codex", "--here")
	w.ok("worker", "wait", "job")
	tried := w.read("../app/tried")
	w.hasText(tried, "only the owner can allow more, and no agent", "no agent or script can", "no agent gets one")
	is.Equal(w.budgets().Budgets[0].Extra, 0.0)
}

func TestNoCheckOrSetupCanAllowMore(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.taskRepo()
	w.newQuiet("a", "--host", "codex")
	w.setBudget("a", "monthly_tokens = 10_000")
	try := func(name string) string {
		return fmt.Sprintf("%s --root %s budget allow a 5k >%s 2>&1; true", w.bin, w.root, filepath.Join(w.root, "a", name))
	}
	plan := strings.Replace(taskWrites("one", taskDoes("echo 1 >one"), ""), "test -s one", try("check"), 1)
	w.taskEnds(coord.Accepted, append(w.taskPlan("codex", plan), "--setup", try("setup"))...)
	w.run("receipt", "--repo", "app", "--base", "HEAD~", "--own", "one", "--check", try("receipt"))
	for _, name := range []string{"setup", "check", "receipt"} {
		w.hasText(w.read("a/"+name), "If it is needed, ask the user")
	}
	is.Equal(w.budgets().Budgets[0].Extra, 0.0)
}

func TestABudgetHoldsWhileItsTotalsCannotBeStored(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "codex")
	w.setBudget("a", "monthly_tokens = 10_000")
	w.write(".hermit/usage/lock/in-the-way", "")
	w.up()
	chat.Say(script(costly(step{Text: "Paid for."})))
	w.expect(chat, "a has used up")
	w.newQuiet("b") // which has the fleet look at its files now
	w.hasText(w.ok("status"), "the journal cannot be written")
	chat.Say("/fleet")
	is.Equal(strings.Count(w.expect(chat, "the journal cannot be written").Text, "the journal cannot"), 1)

	is.NoErr(os.RemoveAll(filepath.Join(w.root, ".hermit", "usage", "lock")))
	w.newQuiet("c")
	is.Equal(w.budgets().Budgets[0].Spent, 10_100.0)
}

func TestAFrequentTaskWaitsQuietlyForTheFleetsBudget(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model := w.useCodex()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "codex")
	w.newQuiet("b", "--host", "codex")
	w.setBudget("hermit", "monthly_tokens = 25_000\nmonthly_usd = 5")
	for _, agent := range []string{"a", "b"} {
		w.ok("cron", "add", agent, "poll", "--every", "2s", script(costly(step{Text: "NOTHING_TO_SAY"})))
	}
	w.up()
	w.expect(chat, "cannot count all that these agents spend: a, b (codex reports no cost)")
	w.expect(chat, "The fleet has used up its monthly budget")
	w.eventually("both wait", func() bool {
		return len(w.budgets().Holds) == 2 && strings.Count(w.ok("status"), "used up") == 2
	})
	requests, messages := len(model.Requests()), len(chat.Messages())
	time.Sleep(5 * time.Second) // the tasks fall due twice more
	is.Equal(len(model.Requests()), requests)
	is.Equal(len(chat.Messages()), messages)
	is.Equal(countText(chat, "used up"), 1)
	is.True(!slices.ContainsFunc(w.budgets().Holds, func(h budget.Hold) bool { return h.Waiting != 1 }))
	w.hasText(w.ok("budget", "fleet"), "used up", "b has 1 message waiting")

	w.setBudget("hermit", "monthly_tokens = 1_000_000")
	w.newQuiet("c") // which has the fleet look at its files now
	w.eventually("the raised limit is noticed", func() bool { return len(model.Requests()) >= requests+2 })
}

func TestWorkThatNoOnePromptedIsStoppedToo(t *testing.T) {
	t.Parallel()
	afterJob := step{Tool: "Bash", Input: []byte(`{"command":"until [ -e go ]; do sleep 0.05; done","run_in_background":true}`)}
	work := append([]step{{Shell: waitForGo}}, toil()...)
	spawn := step{Tool: "collaboration.spawn_agent", Input: fmt.Appendf(nil, `{"task_name":"x","message":%q}`, script(work...))}
	for name, first := range map[string]step{"claude, after a job": afterJob, "claude, a sub-agent": claudetest.Subagent(work...), "codex, a sub-agent": spawn} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			host, _, _ := strings.Cut(name, ",")
			model := w.scriptModel(host)
			_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
			logChat(t, chat)
			w.setBudget("a", "monthly_tokens = 24_000")
			w.up()
			chat.Say("Remember the swordfish. " + script(first, step{Text: "It is under way."}))
			w.expect(chat, "It is under way.")
			if first.Tool == "Bash" {
				model.Script(toil()[:3]...)
			}
			w.write("a/go", "")
			w.expect(chat, "a has used up")
			w.eventually("the rest waits", func() bool { return strings.Contains(w.ok("status"), "used up") })
			requests := model.requests()
			time.Sleep(2 * time.Second) // the time of two more steps
			is.Equal(model.requests(), requests)
			is.True(len(w.read("a/steps")) < 10)

			model.Script(step{Text: "Going on.", Recall: true})
			w.ok("budget", "allow", "a", "10M")
			w.expect(chat, "Remember the swordfish.")
			is.Equal(countText(chat, "failed"), 0)
		})
	}
}

func TestScheduledWorkLeavesAPlansReserve(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex() // it reports 12% as used
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "codex")
	logChat(t, chat)
	w.setBudget("hermit", "reserve_percent = 10")
	w.ok("cron", "add", "a", "poll", "--every", "2s", script(step{Text: "Polled."}))
	w.up()
	w.expect(chat, "The plan of codex has reached 10%")
	chat.Say(script(step{Text: "People still get answers."}))
	w.expect(chat, "People still get answers.")
	is.Equal(countText(chat, "Polled."), 1)

	w.setBudget("a", "reserve_percent = 50")
	w.newQuiet("b") // which has the fleet look at its files now
	w.eventually("the task goes on", func() bool { return countText(chat, "Polled.") > 1 })
	is.Equal(countText(chat, "kept for people"), 1)
}

func TestABadBudgetIsAnErrorInTheSettings(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "codex")
	w.newQuiet("b", "--host", "codex")
	is.True(strings.HasPrefix(w.ok("budget"), "No budget is set."))
	for limits, why := range map[string]string{
		"daily_tokens = 0":      "remove the line for no limit",
		"monthly_usd = -1":      "give a positive amount",
		"daily_usd = nan":       "give a positive amount",
		"reserve_percent = 101": "give 1 to 100",
		"daily = 5":             `unknown key "budget.daily"`,
		`daily_usd = "$5"`:      "budget.daily_usd",
	} {
		w.setBudget("hermit", limits)
		w.saysNo(why, "up")
	}
	w.setBudget("hermit", "")

	const why = "the host codex reports no cost"
	w.setBudget("b", "daily_usd = 5")
	is.True(strings.Contains(w.ok("status"), why))
	is.True(strings.Contains(w.ok("budget"), why))
	w.up()
	w.expect(chat, why)
	w.saysNo(why, "send", "b", "hello")
	w.setBudget("b", "daily_tokens = 5000")
	is.Equal(w.ok("send", "b", script(step{Text: "Mended."})), "Mended.\n")
}

// BenchmarkOvershoot gives the figures in docs/budgets.md. A turn's third request
// crosses the limit, and it counts the requests and tools that come after that.
func BenchmarkOvershoot(b *testing.B) {
	for _, name := range []string{"claude", "claude-usd", "codex", "codex-exec", "gemini", "opencode"} {
		b.Run(name, func(b *testing.B) {
			var begun, counted, tools float64
			for b.Loop() {
				w := newWorld(b)
				host, variant, _ := strings.Cut(name, "-")
				requests := w.scriptModel(host).requests
				w.newQuiet("a", "--host", host)
				if variant == "exec" {
					w.write("a.toml", w.read("a.toml")+"\n[codex]\nprotocol = 'exec'\n")
				}
				fleet := w.up()
				w.setBudget("a", "monthly_tokens = 1_000_000")
				if variant == "usd" {
					w.setBudget("a", "monthly_usd = 100")
				}
				w.ok("send", "a", script(costly(step{})))
				first, before := w.budgets().Budgets[0], requests()
				w.setBudget("a", fmt.Sprintf("%s = %s", first.Kind, strconv.FormatFloat(3.5*first.Spent, 'f', -1, 64)))
				w.ok("send", "a", "--detach", script(toil()...))
				w.eventually("the turn is stopped", func() bool { return len(w.budgets().Holds) == 1 })
				time.Sleep(2 * time.Second) // for anything that was not stopped
				begun += float64(requests() - before - 3)
				counted += w.budgets().Budgets[0].Spent/first.Spent - 4
				tools += float64(len(w.read("a/steps")) - 2)
				fleet.stop()
			}
			b.ReportMetric(begun/float64(b.N), "requests-begun")
			b.ReportMetric(counted/float64(b.N), "requests-counted")
			b.ReportMetric(tools/float64(b.N), "tools")
		})
	}
}

// A scriptedModel is the model of any host.
type scriptedModel struct {
	Script   func(...step)
	requests func() int
}

func (w *world) scriptModel(host string) scriptedModel {
	switch host {
	case "claude":
		model := w.useClaude()
		return scriptedModel{model.Script, func() int { return len(model.Requests()) }}
	case "codex":
		model := w.useCodex()
		return scriptedModel{model.Script, func() int { return len(model.Requests()) }}
	}
	model := w.useACP(host)
	return scriptedModel{model.Script, func() int { return len(model.Requests()) }}
}
