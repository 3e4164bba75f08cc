package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// spentBy adds up an agent's totals from one source.
func (w *world) spentBy(agent string, source hermit.Source) (sum journal.Total) {
	totals, err := (&journal.Journal{Root: hermit.Root(w.root)}).Totals(agent, time.Time{}, time.Time{})
	is.New(w.t).NoErr(err)
	for _, total := range totals {
		if total.Agent == agent && total.Source == source {
			sum.Usage = sum.Add(total.Usage)
			sum.Turns += total.Turns
		}
	}
	return sum
}

// recorded returns a line for each of an agent's entries.
func (w *world) recorded(agent string) (lines []string) {
	for e, err := range (&journal.Journal{Root: hermit.Root(w.root)}).All(journal.Query{Agent: agent}) {
		is.New(w.t).NoErr(err)
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(e.Kind, " ", e.Asker.Source, " ", e.Asker.Name, " ", e.Outcome, " ", e.Text)), " "))
	}
	return lines
}

// overspend is a step that uses up smallBudget, and whose tool runs until it is stopped.
var overspend = step{Shell: "sleep 600", Usage: hermit.Usage{Input: 150_000, Output: 10}}

// smallBudget is in dollars where the host has a cost.
func smallBudget(host string) string {
	if host == "claude" {
		return "\n[budget]\ndaily_usd = 0.25\n"
	}
	return "\n[budget]\ndaily_tokens = 100000\n"
}

func TestAWorkerIsCountedHeldAndGoesOn(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"claude", "claude --keep-going", "codex", "codex --keep-going"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			host, _, _ := strings.Cut(kind, " ")
			requests := w.workerModel(host, step{Text: "First a look.", Shell: "echo seen"}, overspend,
				step{Shell: "mkdir -p .claude; echo done >" + worker.DoneFile}, step{Text: "Finished."})
			w.privateTmux()
			w.workerRepo()
			w.write("hermit.toml", smallBudget(host))
			w.ok(append([]string{"worker", "spawn", "job", "app", "Do the job", "--host"}, strings.Fields(kind)...)...)

			held := w.run("worker", "wait", "job")
			w.hasText(held.stdout, "job is blocked", "used up its daily budget")
			w.eventually("its turn has been cut short", func() bool {
				return slices.Contains(w.recorded(""), "end worker job stopped")
			})
			w.hasText(w.ok("worker", "send", "job", "And tidy up"), "once there is budget")
			w.saysNo("job is held", "worker", "resume", "job")
			w.saysNo("no worker was started", "worker", "spawn", "other", "app", "More", "--host", host)
			is.Equal(len(requests()), 2)

			w.ok("budget", "allow", "fleet")
			is.Equal(w.ok("worker", "wait", "job"), "job is done.\n\nFinished.\n")
			w.hasText(w.ok("worker", "log", "job"), "And tidy up")
			w.ok("worker", "close", "--force", "job")
			spent := w.spentBy("", hermit.FromWorker)
			is.Equal(spent.Input, 150_000+100*int64(len(requests())-1))
			is.Equal(spent.Cost > 0.25, host == "claude")
			is.Equal(spent.Turns, 2)
			w.hasText(strings.Join(w.recorded(""), "\n"), "prompt worker job Do the job", "text First a look.", "tool echo seen", "hold worker job",
				"end worker job stopped", "release worker job", "end worker job answered Finished.")
		})
	}
}

func TestAWorkersBackgroundSubagentIsStopped(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	w.privateTmux()
	w.workerRepo()
	w.write("hermit.toml", "[budget]\ndaily_tokens = 100000\n")
	steps := []step{{Shell: `until [ -e "$HOME/go" ]; do sleep 0.1; done`}, {Shell: "sleep 1", Usage: overspend.Usage}}
	steps = append(steps, slices.Repeat([]step{{Shell: "sleep 1"}}, 200)...)
	w.ok("worker", "spawn", "job", "app", script(claudetest.Subagent(steps...), step{Text: "It is under way."}), "--host", "claude")
	w.eventually("it has answered", func() bool { return w.workers()[0].Said == "It is under way." })
	w.workerShell("touch go")
	w.eventually("its CLI has been ended", func() bool { s := w.workers()[0]; return s.Held && !s.Alive })

	w.ok("budget", "allow", "fleet")
	w.ok("worker", "send", "job", script(step{Text: "Finished."}))
	w.eventually("it has gone on", func() bool { s := w.workers()[0]; return s.State == worker.Done && s.Said == "Finished." })
	is.True(w.spentBy("", hermit.FromWorker).Input > 150_000)
}

// Claude Code tells the cost only in a lull, which quick steps never leave.
func TestAWorkerOfQuickStepsMeetsItsBudgetInDollars(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	requests := w.workerModel("claude", append([]step{{Shell: "true", Usage: overspend.Usage}}, slices.Repeat([]step{{Shell: "true"}}, 100)...)...)
	w.privateTmux()
	w.workerRepo()
	w.write("hermit.toml", smallBudget("claude"))
	w.atHome(".claude/settings.json", `{"statusLine": {"type": "command", "command": "echo my own line"}}`)
	w.ok("worker", "spawn", "job", "app", "Do the job", "--host", "claude")
	w.hasText(w.run("worker", "wait", "job").stdout, "used up its daily budget")
	is.New(t).True(len(requests()) < 50)
	w.eventually("the user's status line shows", func() bool {
		return strings.Contains(w.workerShell("tmux capture-pane -p -t '"+w.workers()[0].Pane+"'"), "my own line")
	})
}

func TestARunIsCountedAgainstItsAgentHeldAndGoesOn(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.taskRepo()
		_, chat := w.newOnBot(w.useTelegram(), "lead", "--host", host)
		w.addSettings("lead", smallBudget(host))
		w.up()
		// The script is given again when the task goes on, and then the tools are quick.
		slow := step{Shell: "[ $(wc -l <a) = 2 ] || sleep 3"}
		dear := step{Shell: slow.Shell, Usage: overspend.Usage}
		plan := w.taskPlan(host, taskWrites("a", script(step{Shell: "echo half >>a"}, dear, slow, slow, step{Text: `{"status":"done"}`}), ""))
		chat.Say(script(step{Shell: `cd "$HOME"; hermitctl ` + strings.Join(plan, " ") + " --detach"}, step{Text: "Begun."}))

		notice := w.expect(chat, "is held")
		w.hasText(notice.Text, "lead has used up its daily budget")
		first := w.spentBy("lead", hermit.FromRun).Input
		is.Equal(first/1000, int64(150))
		run := w.taskEnds(coord.Held, "task", "resume")
		is.True(run.AwaitsBudget())
		is.Equal(w.spentBy("lead", hermit.FromRun).Input, first)

		w.write("lead.toml", strings.Replace(w.read("lead.toml"), smallBudget(host), "", 1))
		w.expect(chat, "is accepted")
		is.Equal(w.taskShell("cat app/a"), "half\nhalf")
		is.Equal(w.spentBy("lead", hermit.FromRun).Input, first+150_400)
		w.hasText(strings.Join(w.recorded("lead"), "\n"), "prompt run "+run.ID, "hold run "+run.ID, "release run "+run.ID, "end run "+run.ID+" answered")
	})
}

func TestAnAgentInAPaneIsCounted(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	tmux := w.privateTmux()
	w.newQuiet("scout", "--host", "claude")
	w.setMode("scout", "pane")
	w.ok("start", "scout")
	fleet := w.up()
	id := w.onlyPane(tmux, "scout").ID
	w.typeInto(tmux, id, "first")
	w.eventually("the turn is counted", func() bool { return w.spentBy("scout", hermit.FromChat).Turns == 1 })
	fleet.stop()
	w.typeInto(tmux, id, "second")
	w.up()
	w.eventually("so is one that the fleet did not see", func() bool { return w.spentBy("scout", hermit.FromChat).Turns == 2 })
	is.Equal(w.spentBy("scout", hermit.FromChat).Input, int64(200))
}
