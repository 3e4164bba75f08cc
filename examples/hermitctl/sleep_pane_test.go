package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// privateTmux returns the server that the world's TMUX_TMPDIR makes the default.
func (w *world) privateTmux() *pane.Tmux {
	tmux := &pane.Tmux{Bin: hermittest.Program(w.t, "tmux"), Env: w.env}
	w.t.Cleanup(func() {
		panes, _ := tmux.Panes(w.waiting(), "")
		for _, p := range panes {
			if w.t.Failed() {
				screen, _ := tmux.Screen(w.waiting(), p.ID)
				w.t.Logf("%s shows:\n%s", p.Session, screen)
			}
			if process, err := hermit.FindProcess(p.PID); err == nil && !p.Dead {
				_ = process.Kill(nil, 0)
			}
			_ = tmux.Close(w.waiting(), p.ID)
		}
	})
	return tmux
}

func (w *world) untilScreen(tmux *pane.Tmux, id string, texts ...string) (screen string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("the pane shows one of %q", texts), func() bool {
		screen, _ = tmux.Screen(w.t.Context(), id)
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(screen, text) })
	})
	return screen
}

// typeInto gives a CLI's own interface a prompt, and waits for the answer.
func (w *world) typeInto(tmux *pane.Tmux, id, text string, steps ...step) {
	w.t.Helper()
	answer := "answer-" + rand.Text()[:8]
	w.submit(tmux, id, text, append(steps, step{Text: answer})...)
	w.untilScreen(tmux, id, answer)
}

func (w *world) submit(tmux *pane.Tmux, id, text string, steps ...step) {
	w.t.Helper()
	is, ctx := is.New(w.t), w.t.Context()
	w.untilScreen(tmux, id, "❯", "›")
	is.NoErr(tmux.Paste(ctx, id, text+" "+script(steps...)))
	w.untilScreen(tmux, id, text)
	time.Sleep(300 * time.Millisecond) // Codex takes an Enter that is hard on a paste for a new line
	is.NoErr(tmux.Press(ctx, id, pane.Enter))
}

func (w *world) onlyPane(tmux *pane.Tmux, name string) pane.Pane {
	w.t.Helper()
	panes, err := tmux.Panes(w.t.Context(), "claude-"+name)
	if err != nil || len(panes) != 1 {
		w.t.Fatalf("the panes of %s are %v: %v", name, panes, err)
	}
	return panes[0]
}

// hibernateSoon waits out the moment after an answer in which Claude still runs hooks.
func (w *world) hibernateSoon(name string) hermit.State {
	w.t.Helper()
	w.eventually(name+" hibernates", func() bool {
		out := w.run("hibernate", name)
		if out.code != 0 && !strings.Contains(out.stderr, "busy") {
			w.t.Fatal(out.stderr)
		}
		return out.code == 0
	})
	return w.stateOf(name)
}

func (w *world) setMode(name, mode string) {
	settings := strings.Replace(w.read(name+".toml"), "mode = 'pane'\n", "", 1)
	if mode == "pane" {
		settings = "mode = 'pane'\n" + settings
	}
	w.write(name+".toml", settings)
}

func TestAPaneAgentKeepsItsConversationWithNoFleet(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model, tmux := w.useClaude(), w.privateTmux()
	w.newQuiet("a")
	w.setMode("a", "pane")
	clone, err := tmux.Open(t.Context(), "claude-a-doppel-1", "w", hermit.Launch{Argv: []string{"cat"}, Env: w.env})
	is.NoErr(err)

	is.True(strings.HasPrefix(w.ok("start", "a", "--dry-run"), "Would run"))
	is.Equal(w.stateOf("a").Phase, hermit.Down)
	raced := w.command("start", "a")
	is.NoErr(raced.Start())
	w.ok("start", "a")
	is.NoErr(raced.Wait())
	is.Equal(w.ok("stop", "a", "--dry-run"), "Would stop a.\n")
	is.True(strings.Contains(w.ok("start", "a"), "already"))
	is.Equal(w.hibernateSoon("a").Session, "") // nothing was said, so there is nothing to resume
	w.ok("wake", "a")
	first := w.onlyPane(tmux, "a")
	w.submit(tmux, first.ID, "the password is swordfish", detachedJob, untilGo, step{Text: "noted"})
	job, cli := w.processIn("a/job.pid"), w.processIn("a/agent.pid")
	owner, traced := hermit.Trace(hermit.Root(w.root).Groups(), job.PID)
	is.True(traced && owner.Agent == "a")
	w.refuses("in a turn", "hibernate", "a")
	w.write("a/go", "")
	w.untilScreen(tmux, first.ID, "noted")

	slept := w.hibernateSoon("a")
	is.True(!cli.Alive() && !job.Alive())
	is.Equal(slept.Paused.PID, cli.PID)
	is.True(strings.Contains(slept.Paused.Command, "--dangerously-skip-permissions") && !strings.Contains(slept.Paused.Command, slept.Session))
	is.True(w.onlyPane(tmux, "a").Dead)

	// As Claude's own clean-up would after 30 days.
	is.NoErr(os.RemoveAll(filepath.Join(w.home, ".claude", "projects")))
	terminal, err := tmux.Open(t.Context(), "user", "w", hermit.Launch{Argv: []string{"env", "-u", "TMUX", w.bin, "attach", "a"}, Env: w.env})
	is.NoErr(err)
	w.typeInto(tmux, terminal.ID, "and now") // attaching wakes it
	is.Equal(w.onlyPane(tmux, "a").ID, first.ID)
	is.NoErr(tmux.Close(t.Context(), terminal.ID))
	last := model.Requests()[len(model.Requests())-1]
	is.True(last.Session == slept.Session && strings.Contains(last.Prompts[0], "swordfish"))

	w.ok("stop", "a")
	panes, _ := tmux.Panes(t.Context(), "")
	is.Equal(panes, []pane.Pane{clone})
	is.Equal(w.untilPhase("a", hermit.Down).Session, slept.Session)
	w.ok("start", "a", "--fresh")
	is.True(w.stateOf("a").Session != slept.Session)
	cli = w.processIn("a/agent.pid")
	w.ok("rm", "a")
	is.True(!cli.Alive())
}

func TestAPaneThatWentDownKeepsItsConversationThroughTheCleanUp(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model, tmux := w.useClaude(), w.privateTmux()
	w.newQuiet("a")
	w.setMode("a", "pane")
	w.ok("start", "a")
	w.typeInto(tmux, w.onlyPane(tmux, "a").ID, "the password is swordfish")
	w.eventually("it is kept", func() bool { return w.read(".hermit/agents/a/claude/kept/"+w.stateOf("a").Session+".jsonl") != "" })
	is.NoErr(w.processIn("a/agent.pid").Kill(nil, 0)) // as a shutdown would
	is.NoErr(os.RemoveAll(filepath.Join(w.home, ".claude", "projects")))
	w.eventually("tmux has noticed", func() bool {
		panes, _ := tmux.Panes(t.Context(), "claude-a")
		return len(panes) == 0 || panes[0].Dead
	})
	w.ok("start", "a")
	w.typeInto(tmux, w.onlyPane(tmux, "a").ID, "and now")
	is.True(strings.Contains(model.Requests()[len(model.Requests())-1].Prompts[0], "swordfish"))
}

func TestSwitchingModesKeepsTheConversation(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	bot, chat := w.newOnBot(w.useTelegram(), "a")
	tmux := w.privateTmux()
	fleet := w.up()
	w.ok("send", "a", "said to the bridge")

	w.ok("start", "a")
	is.True(!bot.Polling()) // the plugin would have it now
	w.typeInto(tmux, w.onlyPane(tmux, "a").ID, "said to the lent pane")
	plugin := filepath.Join(w.home, ".claude", "channels", "telegram-a")
	token, _ := os.ReadFile(filepath.Join(plugin, ".env"))
	is.Equal(string(token), "TELEGRAM_BOT_TOKEN="+bot.Token+"\n")
	access, _ := os.ReadFile(filepath.Join(plugin, "access.json"))
	is.Equal(strings.Join(strings.Fields(string(access)), ""), `{"allowFrom":["1001"],"dmPolicy":"allowlist","groups":{},"pending":{}}`)
	w.ok("stop", "a")
	chat.Say(script(step{Text: "bridged again"}))
	w.expect(chat, "bridged again")
	fleet.stop()

	w.setMode("a", "pane")
	fleet = w.up()
	cli := w.untilPhase("a", hermit.Alive).Process
	w.submit(tmux, w.onlyPane(tmux, "a").ID, "said to the pane", untilGo, step{Shell: "echo >finished"})
	w.eventually("it works", func() bool { return w.read("a/working") != "" })
	fleet.stop()
	is.True(cli.Alive()) // a pane outlives the fleet

	w.setMode("a", "bridge")
	w.up()
	chat.Say(recallAll)
	is.True(!bot.Polling())
	w.write("a/go", "")
	recalled := w.expect(chat, "I recall:").Text
	is.True(!cli.Alive() && w.read("a/finished") != "") // its turn ended first
	for _, said := range []string{"to the bridge", "to the lent pane", "to the pane"} {
		is.True(strings.Contains(recalled, said))
	}
}

// scriptClaude puts a shell script in front of the real claude.
func (w *world) scriptClaude(body string) {
	w.write("claude", "#!/bin/bash\n"+body+"\nexec "+hermittest.Program(w.t, "claude")+" \"$@\"\n")
	w.env = append(w.env, "CLAUDE_BIN="+filepath.Join(w.root, "claude"))
}

// Neither the plugin nor the dialog can be had offline. This plugin reads the
// token as the real one does, and notes what it finds at the bot.
const scriptedPlugin = `case "$*" in *"--channels plugin:telegram@claude-plugins-official"*)
  . "$TELEGRAM_STATE_DIR/.env"
  URL="$TELEGRAM_API_URL/bot$TELEGRAM_BOT_TOKEN" node -e '(async () => { for (let offset = 0;;) {
    const r = await (await fetch(process.env.URL + "/getUpdates?timeout=30&offset=" + offset)).json()
    for (const u of r.result ?? []) { offset = u.update_id + 1; require("fs").appendFileSync("heard", u.message.text + "\n") }
    if (!r.ok) require("fs").appendFileSync("heard", r.description + "\n")
  } })()' </dev/null >/dev/null 2>&1 &
esac`

const scriptedResumeDialog = `case "$*" in *--resume*)
  printf '  Resume from summary (recommended)\n❯ Resume full session as-is\n  Don'"'"'t ask me again\n\nEnter to confirm\n'
  IFS= read -r keys; printf '%q' "$keys" >keys; clear
esac`

func TestAMessageWakesAPaneAgentThroughItsBot(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	hermittest.Program(t, "node")
	server := w.useTelegram()
	w.newQuiet("master")
	w.newQuiet("stopped")
	bot, chat := w.newOnBot(server, "a")
	w.setMode("a", "pane")
	w.setMode("stopped", "pane")
	w.scriptClaude(scriptedResumeDialog + "\n" + scriptedPlugin)
	tmux := w.privateTmux()
	w.ok("stop", "stopped")

	w.up()
	w.untilPhase("a", hermit.Alive)
	is.NoErr(bot.WaitPolling(w.waiting()))
	w.typeInto(tmux, w.onlyPane(tmux, "a").ID, "the password is swordfish")
	slept := w.hibernateSoon("a")
	w.eventually("the plugin has gone", func() bool { return !bot.Polling() })

	deaf := func() bool { return strings.Contains(w.ok("status"), "no message can wake a") }
	bot.SetWebhook("https://hooks.example/a")
	w.eventually("status shows the failing peek", deaf)
	bot.SetWebhook("")

	chat.Say("wake up")
	is.Equal(w.untilPhase("a", hermit.Alive).Session, slept.Session)
	is.True(!deaf())
	is.NoErr(bot.WaitAcked(w.waiting()))
	is.Equal(w.read("a/heard"), "wake up\n") // the peek took nothing, and met no poll
	is.Equal(w.read("a/keys"), `$'\E[A'`)    // up to the summary, then Enter
	w.untilScreen(tmux, w.onlyPane(tmux, "a").ID, "swordfish")
	is.Equal(w.stateOf("stopped").Phase, hermit.Down)
}

func TestAnUnknownDialogFailsWithItsText(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	tmux := w.privateTmux()
	w.newQuiet("a")
	w.write("a/.claude/settings.json", `{"permissions": 7}`)
	w.refuses("Settings Error", "start", "a")
	panes, _ := tmux.Panes(t.Context(), "")
	is.Equal(len(panes), 0)
	is.Equal(w.stateOf("a").Phase, hermit.Down)
	is.True(strings.Contains(w.ok("stop", "a"), "does not run in tmux")) // it is the fleet's again

	w.newQuiet("c", "--host", "codex")
	w.refuses("only Claude", "start", "c")
}

func TestAnOldKitFleetIsManagedAsItStands(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model, tmux := w.useClaude(), w.privateTmux()
	dir := filepath.Join(w.root, "asst")
	settings := fmt.Sprintf(`{"env":{"TELEGRAM_STATE_DIR":%q},"skipDangerousModePermissionPrompt":true}`, filepath.Join(w.home, "plugin"))
	w.write("asst/SOUL.md", "")
	w.write("asst/CLAUDE.md", "")
	w.write("asst/.claude/settings.local.json", settings)
	_, err := (&claude.Host{Env: w.env}).Launch(t.Context(), hermit.Spec{Dir: dir}, hermit.Prompt{}) // trusts the folder, as its user once did
	is.NoErr(err)
	old := exec.Command(tmux.Bin, "new-session", "-d", "-s", "claude-asst", "-x", "200", "-y", "50", "-c", dir,
		"claude --dangerously-skip-permissions --channels plugin:telegram@claude-plugins-official --model haiku; true")
	old.Env = w.env
	is.NoErr(old.Run())
	first := w.onlyPane(tmux, "asst")
	w.typeInto(tmux, first.ID, "the password is swordfish")
	before := model.Requests()[0]

	// It has no hooks, so only Claude itself can say that it is busy.
	w.typeInto(tmux, first.ID, "in the background", step{Tool: "Bash",
		Input: json.RawMessage(`{"command":"while [ ! -e end ]; do sleep 0.1; done","run_in_background":true}`)})
	w.eventually("only the task keeps it awake", func() bool {
		return strings.Contains(w.run("hibernate", "asst", "--dry-run").stderr, "background task")
	})
	w.write("asst/end", "")

	// Its agent.pid is stale, and names a process that is none of ours.
	bystander := exec.Command("sleep", "600")
	is.NoErr(bystander.Start())
	t.Cleanup(func() { _ = bystander.Process.Kill(); _ = bystander.Wait() })
	w.write("asst/agent.pid", strconv.Itoa(bystander.Process.Pid)+"\n")

	slept := w.hibernateSoon("asst")
	is.Equal(slept.Paused.Session, before.Session)
	is.True(strings.HasSuffix(slept.Paused.Command, "claude --dangerously-skip-permissions --channels plugin:telegram@claude-plugins-official --model haiku"))
	w.write("asst/agent.pid", strconv.Itoa(bystander.Process.Pid)+"\n")
	w.ok("wake", "asst")
	_, err = hermit.FindProcess(bystander.Process.Pid)
	is.NoErr(err)
	is.Equal(w.onlyPane(tmux, "asst").ID, first.ID)
	w.typeInto(tmux, first.ID, "and now")
	after := model.Requests()[len(model.Requests())-1]
	is.True(after.Session == before.Session && after.Model == before.Model)
	is.Equal(w.read("asst/.claude/settings.local.json"), settings)
	is.Equal(w.read("asst.toml"), "")

	w.hibernateSoon("asst")
	w.write("asst"+pausedJSON, `{"session_id":"00000000-0000-4000-8000-000000000000","launch_cmd":"claude"}`)
	w.refuses("--fresh", "wake", "asst")
	is.Equal(w.stateOf("asst").Phase, hermit.Hibernated)
}
