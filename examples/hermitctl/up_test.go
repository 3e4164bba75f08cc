package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/echo"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

type step = hermittest.Step

var script = hermittest.Script

// stubborn is a tool call that never ends, and leaves a job that ignores
// SIGTERM in a session of its own. Each writes its pid.
func stubborn(name string) step {
	return step{Shell: `(setsid sh -c 'trap "" TERM; echo $$ >` + name + `-job.pid; exec sleep 600' >/dev/null 2>&1 </dev/null &)
echo $$ >` + name + `.pid; sleep 600`}
}

func TestAMessageIsAnsweredByTheRealCLIAcrossACrash(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		bot, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.env = append(w.env, "TELEGRAM_BOT_TOKEN=", "OLD_BOT="+bot.Token)
		fleet := w.up()

		chat.Say("the password is swordfish " + script(step{Shell: "env >env.txt; hermitctl version >version.txt"}, step{Text: "**noted**"}))
		is.Equal(w.expect(chat, "noted").Raw, "<b>noted</b>")
		is.True(strings.Contains(w.read("a/env.txt"), "HERMIT_ROOT="+w.root))
		is.True(!strings.Contains(w.read("a/env.txt"), bot.Token))
		is.True(strings.HasPrefix(w.read("a/version.txt"), "hermitctl ")) // it is on the agent's PATH
		is.True(strings.Contains(w.read("a/memory/"+time.Now().Format(time.DateOnly)+".md"), "swordfish"))

		// The second step is the answer of the run that the crash makes necessary.
		chat.Say("work " + script(step{Shell: "[ -e cut.pid ] || {\n" + stubborn("cut").Shell + "\n}"}, step{Shell: "while [ ! -e go ]; do sleep 0.1; done"}, step{Text: "finished"}))
		tool, job := w.processIn("a/cut.pid"), w.processIn("a/cut-job.pid")
		fleet.kill()
		chat.Say("/queue sent while down " + script(step{Text: "I recall:", Recall: true}))
		is.True(job.Alive()) // or the sweep would have nothing to prove
		fleet = w.up()
		is.True(!tool.Alive() && !job.Alive())
		w.write("a/go", "")

		recalled := w.expect(chat, "I recall:")
		is.True(strings.Contains(recalled.Text, "swordfish"))
		is.True(strings.Contains(recalled.Text, "interrupted"))
		is.True(w.expect(chat, "finished").ID < recalled.ID)
		is.Equal(countText(chat, "finished"), 1)
		is.Equal(fleet.stop(), 0)
		is.True(!strings.Contains(fleet.output(), bot.Token))
	})
}

func TestATimeoutLeavesNoProcessAndKeepsTheConversation(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		fleet := w.up("--turn-timeout", "15s")
		chat.Say("the first turn " + script(stubborn("slow"), step{Hang: true}))
		job := w.processIn("a/slow-job.pid")
		is.True(strings.Contains(w.expect(chat, "timed out").Text, "conversation is kept"))
		is.True(!job.Alive())

		fleet.stop()
		w.up()
		chat.Say("go on " + script(step{Text: "I recall:", Recall: true}))
		is.True(strings.Contains(w.expect(chat, "I recall:").Text, "the first turn"))
	})
}

func TestCommandsActWhileATurnHangs(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.up()
		chat.Say("remember me " + script(stubborn("slow"), step{Hang: true}))
		job := w.processIn("a/slow-job.pid")
		w.expect(chat, "⏳")
		chat.Say("/queue - item " + script(step{Text: "after stop:", Recall: true}))
		w.expect(chat, "Queued")
		chat.Say("/status")
		w.expect(chat, "a is running")
		chat.Say("/stop")
		w.expect(chat, "Stopped. ")
		is.True(!job.Alive())
		recalled := w.expect(chat, "after stop:").Text
		is.True(strings.Contains(recalled, "remember me") && strings.Contains(recalled, "item"))
		w.eventually("the progress message is gone", func() bool { return countText(chat, "⏳") == 0 })

		chat.Say("/reset")
		chat.Say("anew " + script(step{Text: "after reset:", Recall: true}))
		is.True(!strings.Contains(w.expect(chat, "after reset:").Text, "remember me"))
	})
}

func TestSendIsTextAndCannotWaitOnItself(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.newQuiet("a", "--host", host)
		w.newQuiet("b", "--host", host)
		w.up()
		texts := []string{"- item", "--version", "review", "$(touch owned) `id`", "/etc/hosts is wrong"}
		for _, text := range texts {
			w.ok("send", "a", "--", text)
		}
		recalled := w.pipe(script(step{Recall: true}), "send", "a", "-").stdout
		for _, text := range texts {
			is.True(strings.Contains(recalled, text))
		}

		back := script(step{Shell: "hermitctl send a hello 2>circle.txt"}, step{Text: "b is done"})
		is.Equal(w.ok("send", "a", script(
			step{Shell: "hermitctl send a hello 2>self.txt"},
			step{Shell: "hermitctl send b " + back + " >answer.txt"},
			step{Shell: "while [ ! -s answer.txt ]; do sleep 0.1; done"},
			step{Text: "a is done"})), "a is done\n")
		is.True(strings.Contains(w.read("a/self.txt"), "a → a"))
		is.True(strings.Contains(w.read("b/circle.txt"), "b → a → b"))
		is.Equal(w.read("a/answer.txt"), "b is done\n")

		failed := w.run("send", "a", script(step{Status: 400, Text: "no such thing"}))
		is.Equal(failed.code, 1)
		is.Equal(failed.stdout, "")
		is.True(strings.Contains(failed.stderr, "no such thing"))
	})
}

func TestFirstRunTakesTheInstalledCLIAndWelcomesOnce(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model := w.useCodex()
	model.Script(step{Text: "hello from the model"})
	w.env = append(w.env, "CODEX_BIN="+hermittest.Program(t, "codex"), "PATH="+w.pathOf("node"))
	bot := w.useTelegram().NewBot("fleet_bot")
	chat := bot.Direct(owner)
	w.env = append(w.env, "TELEGRAM_BOT_TOKEN="+bot.Token, "TELEGRAM_CHAT_ID="+chat.ID())

	fleet := w.up()
	is.True(strings.Contains(fleet.output(), "full access"))
	is.True(strings.Contains(w.read("asst.toml"), "\nhost = \"codex\""))
	w.expect(chat, "hello from the model")
	fleet.stop()

	w.env = w.env[:len(w.env)-2] // they are stored
	w.up()
	chat.Say(script(step{Text: "second"}))
	w.expect(chat, "second")
	is.Equal(countText(chat, "hello from the model"), 1)
}

// pathOf returns a PATH with only the named programs, of those that are installed.
func (w *world) pathOf(programs ...string) string {
	dir := filepath.Join(w.home, "bin")
	is.New(w.t).NoErr(os.Mkdir(dir, 0o755))
	for _, name := range programs {
		is.New(w.t).NoErr(os.Symlink(hermittest.Program(w.t, name), filepath.Join(dir, name)))
	}
	return dir
}

func TestFirstRunWithNothingInstalled(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	is.True(strings.Contains(w.run("send", "asst", "hi").stderr, "hermitctl up"))

	cmd := w.command("up")
	cmd.Stdin = strings.NewReader("typed in the terminal\n")
	fleet := w.start(cmd)
	fleet.expect(echo.Label + "\n\ntyped in the terminal")
	is.True(strings.Contains(fleet.output(), "npm install"))
	is.True(!strings.Contains(w.read("asst.toml"), "echo"))
	is.True(w.read("asst/SOUL.md") != "")

	second := w.run("up")
	is.Equal(second.code, 1)
	is.True(strings.Contains(second.stderr, "already running"))
	is.Equal(w.pipe("one\r\n\ntwo", "chat", "asst").stdout, echo.Label+"\n\none\n"+echo.Label+"\n\ntwo\n")
	is.True(strings.Contains(w.ok("send", "asst", "/nonsense"), "/help"))

	unknown := w.run("send", "nobody", "hi")
	is.Equal(unknown.code, 1)
	is.True(strings.Contains(unknown.stderr, `no agent "nobody"`))
	is.Equal(w.run("send", "asst").code, 2)
	is.Equal(w.run("sned").code, 2)
	is.Equal(fleet.stop(), 0)
	is.Equal(w.read("asst/agent.pid"), "")
}

func TestAStartDuringAnUpgradeCostsNoMessage(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "codex")
	fleet := w.up()
	chat.Say(script(step{Text: "before"}))
	w.expect(chat, "before")
	is.Equal(fleet.stop(), 0)

	chat.Say(script(step{Text: "after"}))
	installed := slices.Clone(w.env)
	w.useEcho()
	fleet = w.up()
	w.expect(chat, "npm install")
	is.Equal(fleet.stop(), 0)
	w.env = installed
	w.up()
	w.expect(chat, "after")
	is.Equal(countText(chat, "echo host"), 0)
}

func TestUpNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ env, settings, want string }{
		{env: "TELEGRAM_BOT_TOKEN=my-secret", want: "TELEGRAM_BOT_TOKEN"},
		{env: "TELEGRAM_CHAT_ID=-1005", want: "not a group's"},
		{env: "TELEGRAM_API_URL=127.0.0.1:8081", want: "TELEGRAM_API_URL"},
		{env: "CODEX_BIN=/no/codex", want: "CODEX_BIN"},
		{settings: "mastr = 'a'", want: `"mastr"`},
		{settings: "turn_timeout = 30", want: `"30m"`},
		{settings: "[telegram]\nunpased = true", want: "telegram.unpased"},
	} {
		is, w := is.New(t), newWorld(t)
		w.useEcho()
		w.write("hermit.toml", c.settings)
		if c.env != "" {
			w.env = append(w.env, c.env)
		}
		out := w.run("up")
		is.Equal(out.code, 1)
		if !strings.Contains(out.stderr, c.want) || strings.Contains(out.stderr, "my-secret") {
			t.Errorf("%v: got %q", c, out.stderr)
		}
	}
}
