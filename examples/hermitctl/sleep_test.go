package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

const pausedJSON = "/.claude/state/paused.json"

var recallAll = script(step{Text: "I recall:", Recall: true})

// detachedJob leaves a process behind the turn, whose pid goes into job.pid.
var detachedJob = step{Shell: `setsid sh -c 'echo $$ >job.pid; exec sleep 600' >/dev/null 2>&1 </dev/null & sleep 0.2`}

// untilGo lasts until the file go exists, and first makes the file working.
var untilGo = step{Shell: "echo >working; while [ ! -e go ]; do sleep 0.1; done"}

func (w *world) stateOf(name string) hermit.State {
	w.t.Helper()
	m, err := fleet.Config{Root: hermit.Root(w.root), Sections: []string{"hibernate", "telegram", "codex"}, BareRole: hermit.FullAccess}.Member(name)
	is.New(w.t).NoErr(err)
	s, _ := m.Agent.State()
	return s
}

func (w *world) untilPhase(name string, phase hermit.Phase) hermit.State {
	w.t.Helper()
	var s hermit.State
	w.eventually(name+" is "+string(phase), func() bool {
		s = w.stateOf(name)
		return s.Phase == phase && (s.Paused != nil) == (phase == hermit.Hibernated) && (s.Status.Activity == hermit.Asleep) == (s.Paused != nil)
	})
	return s
}

// refuses runs hermitctl, and requires that it fail with text.
func (w *world) refuses(text string, args ...string) {
	w.t.Helper()
	if out := w.run(args...); out.code != 1 || !strings.Contains(out.stderr, text) {
		w.t.Fatalf("hermitctl %q: exit %d, want 1 and %q\n%s%s", args, out.code, text, out.stdout, out.stderr)
	}
}

func TestAnIdleAgentHibernatesAndAMessageWakesIt(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		server := w.useTelegram()
		w.newQuiet("master", "--host", host)
		w.newQuiet("spared", "--host", host)
		w.newQuiet("opted-out", "--host", host)
		w.write("opted-out.toml", "\ufeff"+strings.ReplaceAll(w.read("opted-out.toml")+"\n[hibernate]\nexempt = true\n", "\n", "\r\n"))
		_, chat := w.newOnBot(server, "a", "--host", host)
		w.write("hermit.toml", w.read("hermit.toml")+"\n[hibernate]\nidle = '100h'\n")
		w.env = append(w.env, "HIBERNATOR_SELF=spared", "IDLE_THRESHOLD_SEC=1")
		w.up()
		w.untilPhase("a", hermit.Hibernated) // it has never had a session

		chat.Say("the password is swordfish " + script(detachedJob, untilGo, step{Text: "noted"}))
		job := w.processIn("a/job.pid")
		w.refuses("in a turn", "hibernate", "a")
		w.write("a/go", "")
		w.expect(chat, "noted")
		slept := w.untilPhase("a", hermit.Hibernated)
		is.True(!job.Alive())
		is.True(slept.Paused.Session != "")
		is.Equal(w.read("a/agent.pid"), "")

		chat.Say(recallAll)
		is.True(strings.Contains(w.expect(chat, "I recall:").Text, "swordfish"))
		is.Equal(w.stateOf("a").Session, slept.Paused.Session)
		for _, name := range []string{"master", "spared", "opted-out"} {
			is.Equal(w.stateOf(name).Phase, hermit.Alive)
		}
	})
}

func TestHibernateAndWakeWithAndWithoutAFleet(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.newQuiet("a", "--host", host)
		fleet := w.up()
		w.ok("send", "a", "the password is swordfish")
		session := w.stateOf("a").Session

		is.Equal(w.ok("hibernate", "a", "--dry-run"), "Would hibernate a, to wake on conversation "+session+".\n")
		is.Equal(w.read("a"+pausedJSON), "")
		is.True(strings.Contains(w.ok("send", "a", "/hibernate"), "is hibernated"))
		is.Equal(w.ok("hibernate", "a"), "a is already hibernated.\n")
		w.ok("wake", "a")
		is.Equal(w.stateOf("a").Phase, hermit.Alive)
		fleet.stop()

		w.ok("hibernate", "a")
		w.env = append(w.env, "DRY_RUN=1")
		is.True(strings.HasPrefix(w.ok("wake", "a"), "Would wake"))
		is.Equal(w.stateOf("a").Phase, hermit.Hibernated)
		w.ok("wake", "a", "--dry-run=false")
		w.env = append(w.env, "DRY_RUN=")
		is.Equal(w.untilPhase("a", hermit.Down).Session, session)
		w.ok("hibernate", "a")

		w.up()
		is.Equal(w.stateOf("a").Phase, hermit.Hibernated)
		is.True(strings.Contains(w.ok("send", "a", recallAll), "swordfish"))

		w.ok("hibernate", "a")
		w.ok("send", "a", "/reset")
		is.Equal(w.stateOf("a").Phase, hermit.Hibernated)
		is.True(!strings.Contains(w.ok("send", "a", recallAll), "swordfish"))
	})
}

func TestAFailedWakeKeepsTheMessage(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.write("cli", "#!/bin/sh\n[ -e \"$0.broken\" ] && { echo half upgraded >&2; exit 1; }\nexec "+hermittest.Program(t, host)+" \"$@\"\n")
		w.env = append(w.env, strings.ToUpper(host)+"_BIN="+filepath.Join(w.root, "cli"))
		w.up()
		w.ok("send", "a", "the password is swordfish")
		w.ok("hibernate", "a")
		target := w.stateOf("a").Session

		w.write("cli.broken", "")
		chat.Say(recallAll)
		is.True(strings.Contains(w.expect(chat, "could not be woken").Text, "half upgraded"))
		is.Equal(w.untilPhase("a", hermit.Hibernated).Paused.Session, target)
		is.NoErr(os.Remove(filepath.Join(w.root, "cli.broken")))
		is.True(strings.Contains(w.expect(chat, "I recall:").Text, "swordfish"))
		is.Equal(countText(chat, "could not be woken"), 1)
	})
}

func TestMaxAwakeQueuesAndLetsAgentsAskEachOther(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	server := w.useTelegram()
	w.newQuiet("master")
	_, a := w.newOnBot(server, "a")
	_, b := w.newOnBot(server, "b")
	w.up("--max-awake", "1")

	a.Say(script(untilGo, step{Text: "a is done"}))
	w.eventually("a works", func() bool { return w.read("a/working") != "" })
	b.Say(script(step{Text: "b is done"}))
	w.expect(b, "waits its turn")
	is.Equal(w.ok("send", "master", "no slot needed"), "ok\n")
	is.Equal(countText(b, "b is done"), 0)
	w.write("a/go", "")
	w.expect(a, "a is done")
	w.expect(b, "b is done")
	is.Equal(w.stateOf("a").Phase, hermit.Hibernated)

	w.ok("send", "a", script(step{Shell: "hermitctl send b " + script(step{Text: "from b"}) + " >answer.txt"}))
	is.Equal(w.read("a/answer.txt"), "from b\n")
}

func TestSleepSettingsNameWhatIsWrong(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ env, settings, want string }{
		{env: "IDLE_THRESHOLD_SEC=48h", want: "IDLE_THRESHOLD_SEC"},
		{env: "DRY_RUN=perhaps", want: "DRY_RUN"},
		{settings: "idle = 48", want: `"48h"`},
		{settings: "max_awake = -1", want: "max_awake"},
		{settings: "maxawake = 1", want: "hibernate.maxawake"},
		{settings: "tmux_socket = 'here'", want: "absolute"},
	} {
		w := newWorld(t)
		w.useEcho()
		w.write("hermit.toml", "[hibernate]\n"+c.settings)
		if c.env != "" {
			w.env = append(w.env, c.env)
		}
		w.refuses(c.want, "up")
	}
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	is.Equal(w.run("up", "--idle", "0").code, 2)
	w.refuses(`no agent "nobody"`, "hibernate", "nobody")
	w.refuses("needs a terminal", "attach", "asst")
}

func TestAttachLendsTheConversation(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is, tmux := is.New(t), w.privateTmux()
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		attach := func(says string) pane.Pane {
			terminal, err := tmux.Open(t.Context(), "user", "attach", hermit.Launch{Argv: []string{w.bin, "attach", "a"}, Env: w.env})
			is.NoErr(err)
			w.typeInto(tmux, terminal.ID, says)
			return terminal
		}
		quit := func(terminal pane.Pane) {
			is.NoErr(tmux.Paste(t.Context(), terminal.ID, "/exit"))
			w.eventually("the interface exits", func() bool {
				_ = tmux.Press(t.Context(), terminal.ID, pane.Enter)
				_, err := hermit.FindProcess(terminal.PID)
				return err != nil
			})
		}
		quit(attach("with no fleet")) // which begins the agent's first conversation
		w.up()
		w.ok("send", "a", "through the fleet")
		chat.Say("/model chosen-in-chat")
		w.expect(chat, "chosen-in-chat")
		w.ok("hibernate", "a")

		terminal := attach("in the terminal")
		w.untilScreen(tmux, terminal.ID, "chosen-in-chat")
		chat.Say(recallAll)
		w.expect(chat, "attached to a terminal")
		w.refuses("attached", "hibernate", "a")
		is.Equal(countText(chat, "I recall:"), 0)
		quit(terminal)
		recalled := w.expect(chat, "I recall:").Text
		for _, said := range []string{"with no fleet", "through the fleet", "in the terminal"} {
			is.True(strings.Contains(recalled, said))
		}

		// Now it is awake, and its process or server has the conversation open.
		w.ok("send", "a", script(step{Shell: "echo $PPID >cli.pid"}))
		headless := w.processIn("a/cli.pid")
		terminal = attach("over a live session")
		is.True(!headless.Alive())
		quit(terminal)
	})
}

func TestAttachSaysWhichJobsItEnds(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	tmux := w.privateTmux()
	w.newQuiet("a")
	w.up()
	server := step{Tool: "Bash", Input: []byte(`{"command":"echo $$ >job.pid; exec sleep 600","run_in_background":true}`)}
	w.ok("send", "a", script(server, step{Text: "it serves"}))
	job := w.processIn("a/job.pid")
	w.refuses("it has a background task", "hibernate", "a")

	launch := hermit.Launch{Argv: []string{"sh", "-c", `exec "$0" attach a 2>"$1"`, w.bin, filepath.Join(w.root, "said")}, Env: w.env}
	terminal, err := tmux.Open(t.Context(), "user", "attach", launch)
	is.NoErr(err)
	w.untilScreen(tmux, terminal.ID, "❯")
	is.True(!job.Alive())
	is.True(strings.Contains(w.read("said"), "has ended a background task"))
}
