package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// useACP points gemini, opencode or, for the host acp, the stand-in at a scripted model.
func (w *world) useACP(host string) *acptest.Server {
	w.t.Helper()
	is := is.New(w.t)
	model := acptest.NewServer()
	w.t.Cleanup(model.Close)
	setup := map[string]func(string) ([]string, error){"gemini": model.SetupGemini, "opencode": model.SetupOpencode, "acp": model.SetupStandIn}
	env, err := setup[host](w.home)
	is.NoErr(err)
	w.env = append(w.env, env...)
	if host == "acp" {
		w.write("hermit.toml", w.read("hermit.toml")+standInTable(w.t))
	} else {
		hermittest.Program(w.t, host)
	}
	return model
}

func standInTable(t testing.TB) string {
	command, err := acptest.StandInCommand()
	is.New(t).NoErr(err)
	list, _ := json.Marshal(command)
	return fmt.Sprintf("\n[acp]\ncommand = %s\n", list)
}

func eachACPHost(t *testing.T, names []string, test func(t *testing.T, w *world, host string, model *acptest.Server)) {
	t.Parallel()
	for _, host := range names {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			test(t, w, host, w.useACP(host))
		})
	}
}

// logChat shows what the person was sent, at the end of the test.
func logChat(t *testing.T, chat *telegramtest.Chat) {
	t.Cleanup(func() {
		for _, m := range chat.History() {
			t.Logf("chat: %q", m.Text)
		}
	})
}

// saysNo requires that hermitctl fails, and says why in these words.
func (w *world) saysNo(why string, args ...string) {
	w.t.Helper()
	out := w.run(args...)
	w.t.Logf("%q: exit %d: %s", args, out.code, out.stderr)
	if out.code == 0 || !strings.Contains(out.stderr, why) {
		w.t.Errorf("hermitctl %q does not say %q", args, why)
	}
}

// The real programs are slow to start, so one conversation covers all that needs them.
func TestAnACPAgentOnThePhone(t *testing.T) {
	eachACPHost(t, []string{"acp", "gemini", "opencode"}, func(t *testing.T, w *world, host string, model *acptest.Server) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host, "--persona", "You are a walrus.")
		logChat(t, chat)
		fleet := w.up()

		const plan = "I will build it first, and then tell you."
		chat.Say("kumquat " + script(step{Text: plan, Pace: pace, Shell: waitForGo}, step{Text: "It is built."}))
		is.True(w.expectDraft(chat, "I").CanStop)
		w.processIn("a/busy.pid")
		chat.Say(script(step{Text: "And the second."}))
		queued := w.expect(chat, "Queued")
		w.write("a/go", "")
		w.settlesOn(chat, plan, queued.Text, "It is built.", "And the second.")
		first := model.Requests()[0]
		is.Equal(strings.Count(first.System+first.Prompt, "You are a walrus."), 1)

		for _, c := range []struct{ command, answer string }{{"/interrupt", "Interrupted"}, {"/stop", "Stopped"}} {
			chat.Say(script(step{Shell: "echo $$ >" + c.answer + "; exec sleep 600"}))
			busy := w.processIn("a/" + c.answer)
			chat.Say(c.command)
			w.expect(chat, c.answer+".")
			w.eventually("the command has ended", func() bool { return !busy.Alive() })
		}

		w.ok("hibernate", "a")
		chat.Say(script(step{Text: "Awake again."}))
		w.expect(chat, "Awake again.")
		is.Equal(fleet.stop(), 0)
		w.up()
		chat.Say(script(step{Text: "Still here."}))
		is.Equal(w.expect(chat, "Still here.").Text, "Still here.")
		is.Equal(countText(chat, "It is built."), 1)
		is.Equal(countText(chat, "Awake again."), 1)
		requests := model.Requests()
		is.Equal(strings.Count(strings.Join(requests[len(requests)-1].Prompts, "\n"), "kumquat"), 1)
	})
}

func TestAnACPAgentWorksInAProjectWithItsTools(t *testing.T) {
	eachACPHost(t, []string{"acp", "gemini", "opencode"}, func(t *testing.T, w *world, host string, model *acptest.Server) {
		is := is.New(t)
		node := hermittest.Program(t, "node")
		server, err := filepath.Abs("testdata/mcp.js")
		is.NoErr(err)
		project := filepath.Join(w.home, "app")
		is.NoErr(os.Mkdir(project, 0o700))
		role := "restricted"
		if host == "acp" {
			role = "full-access"
		}
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host, "--role", role, "--dir", project, "--persona", "You are a walrus.")
		logChat(t, chat)
		w.write("a.toml", w.read("a.toml")+fmt.Sprintf("[mcp.kit]\ncommand = [%q, %q]\nenv = {NOTES = %q, OWN = 'own'}\n", node, server, filepath.Join(w.root, "notes")))
		w.up()
		answer := func(about, label string) {
			if role != "restricted" {
				return
			}
			var question telegramtest.Message
			is.NoErr(chat.WaitUntil(w.waiting(), func(all []telegramtest.Message) bool {
				i := slices.IndexFunc(all, func(m telegramtest.Message) bool {
					return strings.HasPrefix(m.Text, "Allow") && strings.Contains(m.Text, about)
				})
				if i >= 0 {
					question = all[i]
				}
				return i >= 0
			}))
			is.NoErr(chat.Tap(question, label))
		}

		chat.Say(script(
			step{Tool: "mcp__kit__note", Input: []byte(`{"word":"pear"}`)},
			step{Shell: "hermitctl new b --yes >made 2>&1"},
			step{Text: "Both are done."},
		))
		answer("note", "Allow")
		answer("hermitctl new", "Allow")
		w.expect(chat, "Both are done.")
		is.True(strings.Contains(w.read("notes"), "a pear  own\n"))
		first := model.Requests()[0]
		is.Equal(strings.Count(first.System+first.Prompt, "You are a walrus."), 1)
		files, _ := filepath.Glob(filepath.Join(project, "*"))
		is.Equal(files, []string{filepath.Join(project, "made")})
		is.Equal(w.exists("b"), role != "restricted")
		if role != "restricted" {
			return
		}
		is.True(strings.Contains(w.read("../app/made"), "the restricted role may not run this command"))

		chat.Say(script(step{Shell: "touch refused"}, step{Text: "I left it."}))
		answer("touch refused", "Deny")
		w.ok("send", "a", "Is that turn over?")
		is.True(!w.exists("../app/refused"))
	})
}

func TestChatCommandsOnAnACPAgent(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model := w.useACP("acp")
	w.useEcho() // its own program is all that it needs
	w.newQuiet("a", "--host", "acp", "--persona", "You are a walrus.")
	w.newQuiet("twin", "--clone-of", "a")
	fleet := w.up()
	is.True(!strings.Contains(fleet.output(), "echo host"))
	says := func(agent, text, want string) {
		t.Helper()
		out := w.run("send", agent, text)
		if !strings.Contains(out.stdout+out.stderr, want) {
			t.Errorf("the answer to %q lacks %q:\n%s%s", text, want, out.stdout, out.stderr)
		}
	}
	last := func() acptest.Request { return model.Requests()[len(model.Requests())-1] }

	says("twin", "hello", "ok")
	is.True(strings.Contains(last().Prompt, "You are a walrus."))
	says("a", "hello", "ok")
	says("a", "/model", "the CLI's default")
	says("a", "/model second", "second")
	says("a", "hello", "ok")
	is.Equal(last().Model, "second")
	says("a", "/model "+hermittest.UnknownModel, hermittest.UnknownModel)
	says("a", "hello", hermittest.UnknownModel)
	says("a", "/model second", "second")
	says("a", "/compact", "cannot")
	is.True(!strings.Contains(w.ok("status"), "compact")) // that is no fault
	says("a", "/sessions", "cannot be listed")

	w.ok("cron", "add", "a", "stock", "--cron", "0 3 * * *", "--tz", "UTC", "Count the stock.")
	w.ok("cron", "run", "a", "stock")
	is.True(strings.Contains(last().Prompt, "Count the stock."))
	w.ok("hibernate", "a")
	w.ok("wake", "a")
	says("a", script(step{Recall: true}), "hello")

	w.ok("hibernate", "a")
	is.NoErr(os.RemoveAll(filepath.Join(w.home, ".acptest")))
	says("a", "hello", "The earlier conversation no longer exists")
	w.ok("reap")
	is.True(strings.Contains(w.ok("doctor"), "twin runs "))
	is.Equal(w.status().Problems, []string{})

	w.write("a.toml", strings.Replace(w.read("a.toml"), `role = "full-access"`, `role = "reviewer"`, 1))
	const refusal = "cannot be held to the reviewer role"
	is.True(strings.Contains(w.run("status").stdout, refusal))
	is.True(strings.Contains(w.run("doctor").stdout, refusal))
	fleet.stop()
	w.up()
	says("a", "hello", refusal)
}

func TestWhatAnACPHostCannotDoIsSaidPlainly(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	w.saysNo("Gemini CLI cannot be held to the impl role", "new", "a", "--host", "gemini", "--role", "impl")
	w.saysNo("cannot be held to the restricted role", "new", "a", "--host", "acp", "--role", "restricted")
	is.True(!w.exists("."))
	w.saysNo("use claude, codex, gemini, opencode or acp", "new", "a", "--host", "qwen")
	report := w.run("doctor").stdout
	is.True(!strings.Contains(report, "gemini") && !strings.Contains(report, "opencode") && !strings.Contains(report, "acp"))

	out := w.run("new", "g", "--host", "gemini")
	is.True(strings.Contains(out.stderr, "until gemini is installed"))
	is.True(strings.Contains(w.run("doctor").stdout, "npm install -g @google/gemini-cli"))
	fleet := w.up()
	is.Equal(fleet.stop(), 0)
	is.True(!strings.Contains(fleet.output(), "echo host")) // g waits for its own program
	w.saysNo("cannot be held to the reviewer role", "new", "twin", "--clone-of", "g", "--role", "reviewer")
	w.saysNo("whose conversations cannot be listed", "sessions", "g")
	w.saysNo("and g is on gemini: leave it to the fleet\n", "start", "g")
	w.saysNo("gemini cannot run a worker: use --host claude or codex", "worker", "spawn", "w", ".", "go", "--host", "gemini")
	w.saysNo("opencode cannot enforce the roles", "task", "run", "go", "--host", "opencode")
	w.saysNo("gemini cannot enforce the roles", "task", "run", "go", "--advisor", "gemini-2.5-pro")
	w.saysNo("or --dir for another CLI", "skill", "install", "--host", "gemini")
	w.saysNo("there is no probe for gemini", "role", "probe", "--host", "gemini")
	list := w.ok("role", "list", "--host", "opencode")
	is.Equal(strings.Count(list, "opencode cannot enforce this role"), 3)

	out = w.run("new", "a", "--host", "acp")
	is.True(strings.Contains(out.stdout, "can enforce no other role"))
	is.True(strings.Contains(out.stderr, "[acp]"))
	settings := w.read("a.toml")
	for command, want := range map[string]string{
		`[]`:                 "it is empty",
		`["my-agent --acp"]`: "give each word apart",
		`["./my-agent"]`:     "a name on PATH",
		`"my-agent"`:         "acp.command",
		`["~/my-agent"]`:     filepath.Join(w.home, "my-agent"),
	} {
		w.write("a.toml", settings+"[acp]\ncommand = "+command)
		if report := w.run("doctor").stdout; !strings.Contains(report, want) {
			t.Errorf("with %s, doctor says:\n%s", command, report)
		}
	}
}

func TestAPresetIsTheDefaultOnlyWithoutClaudeAndCodex(t *testing.T) {
	t.Parallel()
	for installed, want := range map[string]string{"acp opencode gemini codex": "codex", "acp opencode gemini": "gemini"} {
		w := newWorld(t)
		for name := range strings.FieldsSeq(installed) {
			w.write("../bin/"+name, "#!/bin/sh\necho 99.0.0\n")
		}
		w.env = append(w.env, "PATH="+filepath.Join(w.home, "bin"))
		w.up().stop()
		is := is.New(t)
		is.True(strings.Contains(w.read("asst.toml"), fmt.Sprintf("\nhost = %q", want)))
		report := w.run("doctor").stdout
		is.Equal(strings.Contains(report, "gemini"), want == "gemini")
		is.True(!strings.Contains(report, "opencode"))
	}
}
