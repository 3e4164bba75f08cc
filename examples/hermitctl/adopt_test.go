package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/schedule"
)

const oldAccess = `{"dmPolicy":"allowlist","allowFrom":["3003","-100200","1001"],"groups":{"-100200":{"requireMention":true}},"pending":{}}`

func TestAnAdoptedRootOfBothFlavoursGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useManagers()
	w.useCodex()
	w.useClaude()
	tmux, server := w.privateTmux(), w.useTelegram()
	bot, paneBot := server.NewBot("coder_bot"), server.NewBot("asst_bot")
	w.oldCodex("coder", bot.Token)
	w.oldClaude("asst", paneBot.Token, oldAccess)
	w.write("coder/scripts/hooks/post-run.sh", "#!/bin/sh\nmkdir -p memory; echo turn >>memory/own.md\n")

	codex := exec.Command("codex", "exec", "--json", "--skip-git-repo-check", "the password is swordfish")
	codex.Dir, codex.Env = filepath.Join(w.root, "coder"), w.env
	out, err := codex.Output()
	is.NoErr(err)
	_, thread, _ := strings.Cut(string(out), `"thread_id":"`)
	thread, _, _ = strings.Cut(thread, `"`)
	w.write("coder/state/thread.txt", thread)
	chat := bot.Direct(owner)
	bot.SetNextUpdateID(5000)
	chat.Say("handled by the old bridge " + script(step{Text: "answered twice"}))
	w.write("coder/state/update_id.txt", "5000")

	w.refuses("hermitctl adopt", "up")
	_, err = os.Stat(filepath.Join(w.root, ".hermit"))
	is.True(os.IsNotExist(err)) // refused before anything was changed
	w.ok("adopt")
	fleet := w.up()
	bot.Direct(stranger).Say("let me in")
	chat.Say("what was it? " + recallAll)
	w.hasText(w.expect(chat, "I recall:").Text, "swordfish")
	is.Equal(w.stateOf("coder").Session, thread)
	is.Equal(countText(chat, "answered twice"), 0)
	is.Equal(len(bot.Direct(stranger).Messages()), 0)
	logs, _ := os.ReadDir(filepath.Join(w.root, "coder", "memory"))
	is.True(len(logs) == 1 && w.read("coder/memory/own.md") == "turn\n") // the script's log, and not ours too

	w.untilPhase("asst", hermit.Alive)
	w.typeInto(tmux, w.onlyPane(tmux, "asst").ID, "hello")
	is.Equal(len(paneBot.Calls("getUpdates")), 0) // that bot is the plugin's
	w.refuses("a fleet is running", "adopt", "--undo")
	is.Equal(fleet.stop(), 0)

	// The offset is spent: ids that start anew just below it lose nothing.
	bot.SetNextUpdateID(4999)
	chat.Say("/reset")
	fleet = w.up()
	w.eventually("the thread is reset", func() bool { return w.stateOf("coder").Session == "" })
	is.NoErr(os.Remove(filepath.Join(w.root, "coder/state/thread.txt"))) // as it is before an old bridge's first turn
	chat.Say(script(step{Text: "a new thread"}))
	w.expect(chat, "a new thread")
	fleet.stop()

	now := w.stateOf("coder").Session
	w.ok("adopt", "--undo")
	is.True(now != "" && now != thread)
	is.Equal(w.read("coder/state/thread.txt"), now+"\n")
	w.hasText(strings.Join(strings.Fields(w.fromHome(".claude/channels/telegram-asst/access.json")), ""), `["3003","-100200","1001"]`, "requireMention")
	is.Equal(w.stateOf("asst").Phase, hermit.Alive)
	w.refuses("hermitctl adopt", "up")
}

// oldRoot has two agents, one of whose names begins the other's, and jobs of each kind.
func oldRoot(t *testing.T) (w *world, jobs []string) {
	w = newWorld(t)
	w.useManagers()
	w.oldCodex("a", madeUpToken(1))
	w.oldClaude("a-b", madeUpToken(2), oldAccess)
	w.write("hermit.toml", "\ufeff# mine\r\n[status]\r\ndigest = false\r\n")
	w.write("a/cron/b-news.md", "\ufeffRead the news.\r\n")
	w.write("a/cron/example-heartbeat.md", "Look around.\n")
	w.write("a/cron/heartbeat.md", "Beat.\n")
	w.write("a-b/HEARTBEAT.md", "- check the mail\n")
	w.write("a-b/cron/odd.md", "Friday the 13th.\n")
	return w, []string{
		w.oldTimer("a-b", "status-reporter", "OnUnitActiveSec=10min", "./scripts/multi-agent-status-report.sh"),
		w.oldTimer("a", "b-news", "OnCalendar=Mon..Fri 08:30\nOnCalendar=Sun 10:00", "./scripts/news.sh"),
		w.oldTimer("a", "pulse", "OnUnitActiveSec=90s", "./scripts/run-cron.sh heartbeat"),
		w.oldTimer("a-b", "odd", "OnCalendar=Fri *-*-13", "claude -p <cron/odd.md"),
		w.oldTimer("a-b", "backup", "OnCalendar=daily", "./scripts/backup.sh"),
		w.oldLaunchAgent("codex-hermit", "a", "cron-heartbeat", "<key>StartInterval</key><integer>3600</integer>", "scripts/run-cron.sh example-heartbeat"),
		w.oldLaunchAgent("hermit-agent", "a-b", "heartbeat", `<key>StartCalendarInterval</key><array>
<dict><key>Hour</key><integer>9</integer><key>Minute</key><integer>5</integer></dict>
<dict><key>Weekday</key><integer>7</integer><key>Minute</key><integer>0</integer></dict></array>`, "scripts/beat.sh"),
	}
}

func TestAdoptionTranslatesSchedulesAndCanBeUndone(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w, jobs := oldRoot(t)
	elsewhere := *w
	elsewhere.root = filepath.Join(w.home, "other")
	namesake, longer := elsewhere.oldTimer("a", "wake-poller", "OnUnitActiveSec=60", "true"), elsewhere.oldTimer("a-c", "wake-poller", "OnUnitActiveSec=60", "true")
	before := w.userFiles()

	preview := w.ok("adopt", "--dry-run")
	is.Equal(w.userFiles(), before)
	is.Equal(w.read(".hermit/format"), "")
	out := w.ok("adopt")
	steps, _, _ := strings.Cut(out, "Adopted.")
	is.True(strings.HasPrefix(preview, steps))
	w.hasText(out, "-100200 is a group", "hermit-a-b-backup.timer is off and nothing replaces it", "OnCalendar=Fri *-*-13")
	is.True(!strings.Contains(out, "madeup") && !strings.Contains(w.read(".hermit/agents/a/adoption.json"), "madeup"))
	is.True(!slices.ContainsFunc(jobs, w.isLoaded))
	is.True(w.isLoaded(namesake) && w.isLoaded(longer))
	w.hasText(w.read("a-b.toml"), `mode = "pane"`, `allow = ["1001", "3003"]`, `role = "full-access"`)
	w.hasText(w.read("hermit.toml"), `master = "a-b"`, "digest = false")
	is.Equal(w.read(".hermit/tokens/a-b"), madeUpToken(2)+"\n")
	var tasks []string
	for _, e := range w.status().Tasks {
		tasks = append(tasks, e.Agent+"/"+e.Name+": "+e.Schedule)
	}
	is.Equal(tasks, []string{
		"a/adopted-heartbeat: every 1m30s", "a/b-news: 30 8 * * 1,2,3,4,5; 0 10 * * 0 Local", "a/example-heartbeat: every 1h",
		"a-b/heartbeat: 5 9 * * *; 0 * * * 0 Local", "a-b/odd: ",
	})

	w.hasText(w.ok("adopt"), "nothing to adopt")
	w.hasText(w.ok("adopt", "--undo", "--dry-run"), "turn on "+jobs[0])
	is.True(!w.isLoaded(jobs[0]))
	w.ok("adopt", "--undo")
	is.Equal(w.userFiles(), before)
	is.Equal(w.read(".hermit/tokens/a"), "")
	w.hasText(w.ok("adopt", "--undo"), "nothing to undo")

	// Things are copied once, and what is edited afterwards is kept.
	w.ok("adopt")
	w.write("a/.env", "TELEGRAM_BOT_TOKEN="+madeUpToken(9))
	w.write("a/cron/b-news.md", w.read("a/cron/b-news.md")+"And the weather.\n")
	w.write("a.toml", w.read("a.toml")+"model = 'mine'\n")
	w.atHome("managers/"+jobs[0]+".loaded", "")
	w.atHome("managers/"+jobs[4]+".loaded", "")
	w.ok("adopt")
	is.True(!w.isLoaded(jobs[0]) && w.isLoaded(jobs[4])) // the backup is the user's to turn on
	is.Equal(w.read(".hermit/tokens/a"), madeUpToken(1)+"\n")
	w.hasText(w.ok("adopt", "--undo"), "it had been edited")
	is.Equal(w.read("a/cron/b-news.md"), "Read the news.\r\nAnd the weather.\n")
	w.hasText(w.read(".hermit/agents/a/settings-before-undo.toml"), "mine")
}

func TestAdoptionThatIsCutShortGoesOnOrGoesBack(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w, jobs := oldRoot(t)
	before := w.userFiles()
	w.ok("adopt")
	whole := w.userFiles()
	w.ok("adopt", "--undo")

	refuse := filepath.Join(w.home, "managers", "refuse")
	w.atHome("managers/refuse", "disable --now "+jobs[3])
	w.refuses("goes on from here", "adopt")
	w.refuses("hermitctl adopt", "up")
	is.NoErr(os.Remove(refuse))
	w.ok("adopt", "--undo")
	is.Equal(w.userFiles(), before)

	// Each line of output precedes a step, so this kills it in about every one.
	for lines, finished := 1, false; !finished; lines += 2 {
		cmd := w.command("adopt")
		out, err := cmd.StdoutPipe()
		is.NoErr(err)
		var group hermit.Group
		is.NoErr(group.Start(cmd))
		seen := 0
		for range hermit.Lines(out) {
			if seen++; seen == lines {
				_ = cmd.Process.Kill()
			}
		}
		_ = cmd.Wait()
		is.NoErr(group.Kill())
		if finished = seen < lines; lines%4 == 1 {
			w.ok("adopt")
			w.hasFiles(whole)
		}
		w.ok("adopt", "--undo")
		w.hasFiles(before)
	}
}

// hasFiles compares userFiles with want, but for what an atomic write that was killed leaves.
func (w *world) hasFiles(want map[string]string) {
	w.t.Helper()
	got := w.userFiles()
	for _, files := range []map[string]string{got, want} {
		for path := range files {
			if got[path] != want[path] && !strings.Contains(path, "/.tmp-") {
				w.t.Fatalf("%s is %q, want %q", path, got[path], want[path])
			}
		}
	}
}

func TestAdoptionStopsOnlyItsOwnBridgeAndNotInATurn(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	other := *w
	other.root = filepath.Join(w.home, "other")
	var started hermit.Group
	t.Cleanup(func() { _ = started.Kill() })
	launch := func(w *world, argv ...string) *exec.Cmd {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Dir, cmd.Env = filepath.Join(w.root, "a"), w.env
		is.NoErr(started.Start(cmd))
		go cmd.Wait() //nolint:errcheck // it is killed
		return cmd
	}
	for _, w := range []*world{w, &other} {
		w.oldCodex("a", madeUpToken(1))
		w.oldBridge("a")
		w.write("a/state/thread.txt", "earlier")
		launch(w, "python3", "scripts/tg-bridge.py")
	}
	ours, namesake := w.processIn("a/bridge.pid"), other.processIn("a/bridge.pid")
	reader, err := hermit.FindProcess(launch(w, "tail", "-f", filepath.Join(w.root, "a/scripts/tg-bridge.py")).Process.Pid)
	is.NoErr(err)
	w.write("a/agent.pid", strconv.Itoa(reader.PID)+"\n")
	w.write("a/turn", "")
	w.eventually("a turn begins", func() bool { return w.read("a/began") != "" })

	adopt := w.command("adopt")
	out, err := adopt.StdoutPipe()
	is.NoErr(err)
	is.NoErr(started.Start(adopt))
	for line := range hermit.Lines(out) {
		if strings.Contains(string(line), "waiting for its old bridge") {
			is.True(ours.Alive())
			is.NoErr(os.Remove(filepath.Join(w.root, "a", "turn")))
		}
	}
	is.NoErr(adopt.Wait())
	is.True(!ours.Alive() && namesake.Alive() && reader.Alive())
	is.Equal(w.stateOf("a").Session, "thread-of-the-last-turn")

	is.NoErr(os.Remove(filepath.Join(w.root, "a", "bridge.pid")))
	w.ok("adopt", "--undo")
	again := w.processIn("a/bridge.pid")
	defer again.Kill(nil, 0) //nolint:errcheck // it also ends with its workspace
	w.hasText(w.ok("adopt"), "stop its old bridge")
	is.True(!again.Alive())
}

func TestAdoptionReadsFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	token := madeUpToken(1)
	for name, c := range map[string]struct{ env, allow, refusal string }{
		"windows":  {env: "\ufeffTELEGRAM_BOT_TOKEN=" + token + " \r\nTELEGRAM_CHAT_ID=1001\t\r\n", allow: `["1001"]`},
		"shell":    {env: "# bot\nexport TELEGRAM_BOT_TOKEN='" + token + "' # mine\n\n export TELEGRAM_CHAT_ID = \"1001 \"", allow: `["1001"]`},
		"group":    {env: "TELEGRAM_BOT_TOKEN=" + token + "\nTELEGRAM_CHAT_ID=-1001\n", allow: `[]`},
		"no chat":  {env: "TELEGRAM_BOT_TOKEN=" + token, allow: `[]`},
		"unclosed": {env: "TELEGRAM_CHAT_ID=1001\nTELEGRAM_BOT_TOKEN=\"" + token + "\n", refusal: ".env: line 2"},
		"no token": {env: "TELEGRAM_BOT_TOKEN=paste it here, madeup\n", refusal: ".env: TELEGRAM_BOT_TOKEN"},
		"shared":   {env: "TELEGRAM_BOT_TOKEN=" + madeUpToken(2), refusal: "same bot as"},
	} {
		t.Run(name, func(t *testing.T) {
			is, w := is.New(t), newWorld(t)
			w.oldClaude("a", madeUpToken(2), "\ufeff{\"allowFrom\": [1001]}\r\n")
			w.oldCodex("b", token)
			w.write("b/.env", c.env)
			out := w.run("adopt")
			is.True(!strings.Contains(out.stdout+out.stderr, "madeup"))
			if w.hasText(out.stderr, c.refusal); c.refusal != "" {
				is.True(out.code == 1 && w.read("a.toml") == "" && w.read(".hermit/format") == "")
				return
			}
			is.Equal(w.read(".hermit/tokens/b"), token+"\n")
			w.hasText(w.read("a.toml"), `allow = ["1001"]`)
			w.hasText(w.read("b.toml"), "allow = "+c.allow)
		})
	}
}

func TestAnAgentWithNoTraceOfTheOldKitNeedsNoAdoption(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useEcho()
	w.write("plain/SOUL.md", "Be kind.\n")
	w.write("plain/AGENTS.md", "Read SOUL.md.\n")
	// A sandboxed agent must not get full access by dressing up as an old one.
	w.oldCodex("boxed", madeUpToken(1))
	w.write("boxed.toml", "host = 'codex'\nrole = 'impl'\n")
	w.hasText(w.ok("adopt"), "nothing to adopt")
	w.up()
}

func TestStatusListsTheOldKitsJobs(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w, jobs := oldRoot(t)
	logAt := func(name string, ago time.Duration) {
		w.write(name, "ran\n")
		is.NoErr(os.Chtimes(filepath.Join(w.root, name), time.Time{}, time.Now().Add(-ago)))
	}
	w.atHome("managers/"+jobs[4]+".says", "LastTriggerUSec="+time.Now().UTC().Format("Mon 2006-01-02 15:04:05 MST")+"\n")
	w.atHome("managers/hermit-a-b-backup.service.says", "Result=exit-code\nExecMainStatus=127\n")
	w.atHome("managers/"+jobs[5]+".says", "\tstate = not running\n\truns = 0\n\tlast exit code = (never exited)\n")
	logAt("a/.codex/state/cron-example-heartbeat.log", 10*time.Minute)
	w.atHome("managers/"+jobs[6]+".says", "\truns = 3\n\tlast exit code = 1\n")
	logAt("a-b/.claude/state/heartbeat.log", 72*time.Hour)

	tasks := map[string]schedule.Entry{}
	for _, e := range w.status().Tasks {
		_, twice := tasks[e.Agent+"/"+e.Name]
		is.True(!twice)
		tasks[e.Agent+"/"+e.Name] = e
	}
	_, listed := tasks["a-b/status-reporter"]
	is.True(!listed)
	rebooted, calendar, failing := tasks["a/cron-heartbeat"], tasks["a-b/heartbeat"], tasks["a-b/backup"]
	is.True(!rebooted.Last.IsZero() && !rebooted.Late && rebooted.Failure == "")
	is.Equal(rebooted.Schedule, "every 1h (launchd)")
	is.True(calendar.Late && calendar.Failure == "exit status 1")
	is.True(!failing.Late && !failing.Next.IsZero() && failing.Failure == "exit status 127")
	is.True(tasks["a/b-news"].Last.IsZero())
	is.Equal(tasks["a-b/odd"].Schedule, "Fri *-*-13 (systemd)")

	none := newWorld(t)
	none.useManagers()
	none.oldCodex("a", madeUpToken(1))
	none.status()
	is.Equal(none.fromHome("managers/calls"), "")
}
