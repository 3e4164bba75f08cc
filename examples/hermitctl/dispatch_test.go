package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/worker"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// tapOn taps a button, and waits for a message that contains text.
func (w *world) tapOn(chat *telegramtest.Chat, m telegramtest.Message, label, text string) telegramtest.Message {
	w.t.Helper()
	is.New(w.t).NoErr(chat.Tap(m, label))
	return w.expect(chat, text)
}

// endWorkersCLI ends the process in the only worker's pane.
func (w *world) endWorkersCLI() {
	w.t.Helper()
	var pid int
	_, err := fmt.Sscan(w.workerShell("tmux display-message -p -t '"+w.workers()[0].Pane+"' '#{pane_pid}'"), &pid)
	is.New(w.t).NoErr(err)
	process, err := hermit.FindProcess(pid)
	is.New(w.t).NoErr(err)
	is.New(w.t).NoErr(process.Kill(syscall.SIGHUP, 0))
}

// The controller is real, and on Codex in a sandbox that cannot write the root.
func TestAControllersWorkerAndRunReachTheChatThatAsked(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.privateTmux()
		w.workerRepo()
		w.workerShell("git -C app config user.name t; git -C app config user.email t@example.com")
		server := w.useTelegram()
		bot, home := w.newOnBot(server, "lead", "--host", host, "--role", "controller")
		group := server.NewGroup(bot).As(owner)
		padding := strings.Repeat("and so on ", 40) // keeps the scripts out of the notices
		job := "Paint the *shed* " + padding + script(step{Text: "Which colour?"})
		is.NoErr(os.WriteFile(filepath.Join(w.home, "job.md"), []byte(job), 0o600))
		w.taskPlan(host, "ask = ['cost']\n"+taskWrites("a", padding+taskDoes("echo a >a"), ""))
		fleet := w.up()

		spawn := "hermitctl worker spawn shed app @- --host " + host
		group.Say("@lead_bot " + script(step{Shell: fmt.Sprintf(`cd %q; { %s <job.md; %[2]s --role impl <job.md; hermitctl worker wait shed
			hermitctl task run --repo app --plan plan.toml --host %s; hermitctl task resume $(hermitctl task status | cut -d' ' -f1) yes
			hermitctl task stop; } >%q 2>&1`, w.home, spawn, host, filepath.Join(w.root, "lead", "out"))}, step{Text: "All begun."}))
		w.expect(group, "All begun.")
		out := w.read("lead/out")
		is.True(strings.Contains(out, "may not start anything with full access") && strings.Contains(out, "shed is asking.\n\nWhich colour?"))
		is.Equal(strings.Count(out, "only the user may answer a held run"), 2)
		is.True(!strings.Contains(out, `Answer "yes"`))
		asking, held := w.expect(group, "Worker shed is asking"), w.expect(group, "yours to decide: cost")
		app := filepath.Join(w.home, "app")
		is.True(strings.Contains(asking.Text, "Paint the *shed*") && strings.Contains(asking.Text, app+", on wt/shed") && strings.Contains(asking.Text, "Which colour?"))
		is.True(strings.Contains(held.Text, "Write a") && strings.Contains(held.Text, app) && !strings.Contains(held.Text, `"yes"`))
		report := w.status()
		is.Equal([]string{report.Workers[0].State, report.Workers[0].Agent, report.Runs[0].State}, []string{"asking", "lead", "held"})

		// What happens while the fleet is down is told, and what was told is not told again.
		fleet.stop()
		w.ok("worker", "send", "shed", "--", "!touch ran; red \\ "+script(step{Text: "It is red."}))
		is.Equal(w.ok("worker", "wait", "shed"), "shed is done.\n\nIt is red.\n")
		is.True(w.hasNo("../app.wt/shed/ran"))
		w.up()
		w.expect(group, "It is red.")
		w.tapOn(group, asking, "Let it decide", "has moved on")
		accepted := w.tapOn(group, held, "Yes", "is accepted")
		is.True(strings.Contains(accepted.Text, "tokens"))
		is.Equal(w.workerShell("cat app/a"), "a")
		is.Equal([]int{countText(group, "is asking"), countText(group, "is held")}, []int{1, 1})
		w.tapOn(group, held, "Stop", "Nothing was done")

		group.Say("/worker@lead_bot send shed Now the door " + script(step{Hang: true}))
		w.expect(group, "Sent to shed")
		is.Equal(w.run("worker", "wait", "shed", "--timeout", "1ms").code, exitTimedOut)
		w.endWorkersCLI()
		w.eventually("it can go on", func() bool { return w.workers()[0].State != worker.Working })
		stalled, err := group.Wait(w.waiting(), func(m telegramtest.Message) bool { return len(m.Buttons) > 0 && m.Buttons[0].Label == "Go on" })
		is.NoErr(err)
		w.tapOn(group, stalled, "Go on", "shed goes on")
		w.eventually("it is done again", func() bool { return countText(group, "Worker shed is done") == 2 })
		is.True(strings.Contains(w.tapOn(group, asking, "log", "The last steps").Text, "It is red."))
		group.Say("/fleet@lead_bot")
		is.True(strings.Contains(w.expect(group, "worker shed · done").Text, "accepted"))
		group.Say("/worker@lead_bot close shed")
		w.expect(group, "Closed shed")
		is.Equal(countText(home, "shed"), 0)
	})
}

func TestABlockedWorkerIsSteeredAndGoesOn(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.privateTmux()
		w.workerRepo()
		w.ok("worker", "spawn", "job", "app", script(step{Shell: "echo I lack the key >" + worker.StopFile}, step{Text: "Stuck."}), "--host", host, "--keep-going")
		out := w.run("worker", "wait", "job")
		is.Equal([]any{out.code, out.stdout}, []any{1, "job is blocked.\n\nI lack the key\n\nStuck.\n"})

		w.ok("worker", "send", "job", "The key is 7 "+script(step{Shell: `touch begun; until [ -e "$HOME/go" ]; do sleep 0.1; done`}, step{Text: "Opened."}))
		w.eventually("it has begun", func() bool { return !w.hasNo("../app.wt/job/begun") })
		is.Equal(w.run("worker", "resume", "job").code, 1)
		w.ok("worker", "send", "job", "/also this "+script(step{Shell: "echo done >" + worker.DoneFile}, step{Text: "Finished."}))
		w.workerShell("touch go")
		is.Equal(w.ok("worker", "wait", "job"), "job is done.\n\nFinished.\n")
		is.Equal(w.workerShell("git -C app.wt/job status --short"), "?? begun")

		w.endWorkersCLI()
		w.ok("worker", "send", "job", "Once more "+script(step{Status: 400, Text: "no such thing"}))
		out = w.run("worker", "wait", "job")
		is.True(strings.HasPrefix(out.stdout, "job is blocked.") && strings.Contains(out.stdout, "no such thing"))
		log := w.ok("worker", "log", "job")
		for _, want := range []string{"touch begun", "Message: /also this", "Finished.", "failure"} {
			is.True(strings.Contains(log, want))
		}
	})
}

func TestAGuestOfOneAgentCannotAnswerTheOwnersRun(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.taskRepo()
	server := w.useTelegram()
	_, chat := w.newOnBot(server, "boss", "--host", "codex")
	bot := server.NewBot("guest_bot")
	w.newQuiet("guest", "--host", "codex", "--bot-token", bot.Token, "--user-id", fmt.Sprint(stranger.ID))
	w.up()
	run := w.taskEnds(coord.Held, w.taskPlan("codex", "ask = ['cost']\n"+taskWrites("a", "", ""))...)
	guest := bot.Direct(stranger)
	guest.Say("/task " + run.ID + " yes")
	w.expect(guest, "there is no run")
	chat.Say("/task " + run.ID + " perhaps")
	w.expect(chat, "That does not answer it")
	is.True(strings.Contains(w.ok("task", "stop"), "is stopped"))
}

func TestARunOutlastsItsControllersShell(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.taskRepo()
	_, chat := w.newOnBot(w.useTelegram(), "lead", "--host", "codex", "--role", "controller")
	fleet := w.up()
	lead := w.as(hermit.Controller, "lead")
	begin := func(id string) {
		shell := lead.command(w.taskPlan("codex", taskWrites(id, taskDoes(`touch begun; until [ -e "$HOME/go-`+id+`" ]; do sleep 0.1; done; mv begun `+id+`; echo x >`+id), ""))...)
		is.NoErr(shell.Start())
		w.eventually(id+" has begun", func() bool {
			marks, _ := filepath.Glob(filepath.Join(w.root, ".tasks/*/"+id+"-*/app/begun"))
			return len(marks) > 0
		})
		is.NoErr(shell.Process.Kill())
		_ = shell.Wait()
	}
	begin("a")
	w.taskShell("touch go-a")
	w.expect(chat, "is accepted")

	begin("b")
	fleet.stop()
	w.up()
	w.tapOn(chat, w.expect(chat, "is interrupted"), "Go on", "goes on")
	w.as(hermit.Controller, "other").refuses("did not start", "task", "stop")
	is.True(strings.Contains(lead.ok("task", "stop"), "is stopped"))
	is.Equal(w.taskShell("ls app"), "README\na")
}

func TestAFullAccessAgentsRunIsToldWhereItWasAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useCodex()
	w.taskRepo()
	server := w.useTelegram()
	bot, _ := w.newOnBot(server, "boss", "--host", "codex")
	group := server.NewGroup(bot).As(owner)
	run := strings.Join(w.taskPlan("codex", "ask = ['cost']\n"+taskWrites("a", strings.Repeat("pad ", 60)+taskDoes("echo $ACCOUNT >a"), "")), " ")
	w.write("boss.toml", w.read("boss.toml")+"\n[env]\nACCOUNT = 'work'\n")
	w.up()
	group.Say("@boss_bot " + script(step{Shell: `cd "$HOME"; hermitctl ` + run}, step{Text: "Begun."}))
	w.expect(group, "Begun.")
	held := w.expect(group, "is held")
	group.Say("@boss_bot what is that? " + script(step{Text: "I was given:", Recall: true}))
	is.New(t).True(strings.Contains(w.expect(group, "I was given:").Text, "yours to decide: cost"))
	w.tapOn(group, held, "Yes", "is accepted")
	is.New(t).Equal(w.taskShell("cat app/a"), "work")
}
