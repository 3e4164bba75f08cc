package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

const (
	// waitForGo is a command that lasts until the test writes the file "go".
	waitForGo = `echo $$ >busy.pid; until [ -e go ]; do sleep 0.05; done; echo whole >finished`
	pace      = 150 * time.Millisecond
)

// settlesOn waits until the bot's messages, less the signs of a steer, are these.
func (w *world) settlesOn(chat *telegramtest.Chat, want ...string) {
	w.t.Helper()
	var got []string
	err := chat.WaitUntil(w.waiting(), func(all []telegramtest.Message) bool {
		got = nil
		for _, m := range all {
			if !strings.HasPrefix(m.Text, "↪") {
				got = append(got, m.Text)
			}
		}
		return slices.Equal(got, want)
	})
	if err != nil {
		w.t.Fatalf("the chat has %q, want %q", got, want)
	}
}

func (w *world) expectDraft(chat *telegramtest.Chat, start string) telegramtest.Draft {
	w.t.Helper()
	d, err := chat.WaitDraft(w.waiting(), func(d telegramtest.Draft) bool { return strings.HasPrefix(d.Text, start) })
	is.New(w.t).NoErr(err)
	return d
}

func TestAStreamedTurnIsCorrectedInMidTool(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.up()
		const plan, outcome = "I will build it first, and then deploy it to production.", "Deployed to staging, as you asked just now."
		chat.Say(script(step{Text: plan, Pace: pace, Shell: waitForGo}, step{Shell: "touch production"}, step{Text: "Deployed to production."}))
		is.True(w.expectDraft(chat, "I").CanStop)
		w.processIn("a/busy.pid")

		chat.Say("Wait, staging, not production! " + script(step{Shell: "echo >staging"}, step{Text: outcome, Pace: pace}))
		is.True(w.expect(chat, "↪").Silent)
		w.write("a/go", "")
		w.settlesOn(chat, plan, outcome)
		w.expectDraft(chat, "Deployed")
		w.expect(chat, "has this now")
		is.Equal(w.read("a/finished"), "whole\n") // the running command was not cut short
		is.Equal(w.read("a/staging"), "\n")
		is.True(!w.exists("a/production"))
		w.eventually("no draft shows", func() bool {
			_, shows := chat.Draft()
			return !shows
		})
	})
}

func TestACorrectionOutlivesAKillOfTheFleet(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		fleet := w.up()
		chat.Say(script(step{Shell: waitForGo}, step{Shell: "touch production"}))
		w.processIn("a/busy.pid")
		chat.Say("staging " + script(step{Text: "Deployed to staging."}))
		w.expect(chat, "↪")
		fleet.kill()
		w.up()
		w.settlesOn(chat, "Deployed to staging.")
		is.New(t).True(!w.exists("a/production"))
	})
}

func TestStopEndsTheCommandAndKeepsBackgroundJobs(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.up()
		const serve = "echo $$ >job.pid; exec sleep 600"
		background := step{Tool: "Bash", Input: []byte(`{"command":"` + serve + `","run_in_background":true}`)}
		if host == "codex" {
			background = step{Tool: "exec_command", Input: []byte(`{"cmd":"` + serve + `","yield_time_ms":250}`)}
		}
		chat.Say(script(background, step{Text: "Serving."}))
		w.expect(chat, "Serving.")
		job := w.processIn("a/job.pid")

		chat.Say("/model " + map[string]string{"claude": "haiku", "codex": "gpt-5.5"}[host])
		chat.Say(script(step{Shell: waitForGo}))
		busy := w.processIn("a/busy.pid")
		is.NoErr(chat.Tap(w.expect(chat, "busy.pid"), "Stop"))
		w.expect(chat, "Interrupted. The agent still has 1 background job")
		w.eventually("the command has ended", func() bool { return !busy.Alive() })

		chat.Say(script(step{Text: strings.Repeat("Words that never end. ", 200), Pace: time.Second}))
		w.expectDraft(chat, "Words")
		is.NoErr(chat.StopDraft())
		w.eventually("the second turn is interrupted", func() bool { return countText(chat, "Interrupted.") == 2 })
		is.True(job.Alive())

		chat.Say("/stop")
		w.expect(chat, "ended the agent's 1 background job")
		is.True(!job.Alive())
	})
}

func TestWithNoDraftsARetriedAnswerShowsOnce(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		server := w.useTelegram()
		server.SetDraftSupport(telegramtest.NoDrafts)
		w.env = append(w.env, "CLAUDE_CODE_MAX_RETRIES=2")
		_, chat := w.newOnBot(server, "a", "--host", host)
		w.up()
		const answer = "The first train leaves at six, and the last one at nine."
		chat.Say(script(step{Text: "Looking it up.", Shell: "true", Drop: hermittest.AfterText}, step{Text: answer, Pace: pace, Drop: hermittest.MidText}))
		w.settlesOn(chat, "Looking it up.", answer)
		is.New(t).True(slices.ContainsFunc(chat.History(), func(m telegramtest.Message) bool { return strings.HasPrefix(m.Text, "⏳ writing") }))
	})
}

func TestSettingsTurnSteeringAndStreamingOff(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		w.write("hermit.toml", "stream = false\nfollow_up = 'queue'\n")
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.up()
		chat.Say(script(step{Shell: waitForGo}, step{Text: "The first is done.", Pace: pace}))
		w.processIn("a/busy.pid")
		chat.Say(script(step{Text: "And the second."}))
		queued := w.expect(chat, "Queued")
		w.write("a/go", "")
		w.settlesOn(chat, queued.Text, "The first is done.", "And the second.")
		is.New(t).Equal(len(chat.Drafts()), 0)
	})
}

func TestSendPrintsEarlierTextOnStderr(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.newQuiet("a", "--host", host)
		w.up()
		out := w.run("send", "a", script(step{Text: "Best flight: LH 1234", Shell: "true"}, step{Text: "Noted."}))
		is.Equal(out, outcome{stdout: "Noted.\n", stderr: "Best flight: LH 1234\n"})
		is.Equal(w.ok("send", "a", "/compact keep the flight"), "The conversation is compacted.\n")
	})
}

func TestSendAndATaskWaitForASubagent(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "claude")
	w.up()
	helper := claudetest.Subagent(step{Shell: "sleep 1"}, step{Text: script(step{Text: "There are 42."})})
	delegate := script(helper, step{Text: "A helper is counting."})
	is.Equal(w.run("send", "a", delegate), outcome{stdout: "There are 42.\n", stderr: "A helper is counting.\n"})

	w.ok("cron", "add", "a", "stock", "--cron", "0 3 * * *", "--tz", "UTC", delegate)
	w.ok("cron", "run", "a", "stock")
	w.settlesOn(chat, "⏰ stock\n\nA helper is counting.\n\nThere are 42.")
}

func TestAGrantOutlastsHibernationAndEndsAtReset(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host, "--role", "restricted")
		w.up()
		write := step{Shell: "echo x >>log"}
		if host == "codex" {
			write = step{Tool: "exec_command", Input: []byte(`{"cmd":"echo x >>log","sandbox_permissions":"require_escalated","justification":"to write"}`)}
		}
		question := func(n int) (last telegramtest.Message) {
			is.NoErr(chat.WaitUntil(w.waiting(), func(all []telegramtest.Message) bool {
				all = slices.DeleteFunc(all, func(m telegramtest.Message) bool { return !strings.HasPrefix(m.Text, "Allow") })
				if len(all) == n {
					last = all[n-1]
				}
				return len(all) == n
			}))
			return last
		}

		chat.Say(script(write, step{Text: "Once."}))
		is.NoErr(chat.Tap(question(1), "for this conversation"))
		w.expect(chat, "Once.")
		w.ok("hibernate", "a")
		chat.Say(script(write, step{Text: "Twice."}))
		w.expect(chat, "Twice.")
		chat.Say("/reset")
		chat.Say(script(write, step{Text: "Refused."}))
		is.NoErr(chat.Tap(question(2), "Deny"))
		w.expect(chat, "Refused.")
		is.Equal(w.read("a/log"), "x\nx\n")
	})
}

func (w *world) exists(name string) bool {
	_, err := os.Stat(filepath.Join(w.root, name))
	return err == nil
}
