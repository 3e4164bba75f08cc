package main

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/schedule"
)

func TestAnAgentSchedulesItsOwnTask(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.up()
		task := script(step{Text: "the task recalls:", Recall: true})
		chat.Say("in the main conversation " + script(
			step{Shell: `hermitctl cron add "$HERMIT_AGENT" soon --at "$(date -u -d '+8 seconds' '+%F %T')" --tz UTC ` + task},
			step{Text: "scheduled"}))
		w.expect(chat, "scheduled")
		result := w.expect(chat, "the task recalls:").Text
		is.True(strings.HasPrefix(result, "⏰ soon"))
		is.True(!strings.Contains(result, "in the main conversation"))
		w.eventually("it is logged", func() bool { return strings.Contains(w.read("a/.claude/state/soon.log"), "the task recalls:") })

		chat.Say(script(step{Text: "the agent recalls:", Recall: true}))
		recalled := w.expect(chat, "the agent recalls:").Text
		ownPart, _, toldResult := strings.Cut(recalled, "the task recalls:")
		is.True(toldResult && strings.Contains(ownPart, "in the main conversation") && !strings.Contains(ownPart, "scheduled task"))

		w.ok("cron", "add", "a", "broken", "--cron", "@yearly", script(step{Status: 400, Text: "no good"}))
		failed := w.run("cron", "run", "a", "broken")
		is.Equal(failed.code, 1)
		is.True(strings.Contains(failed.stderr, "no good"))
		var entries []schedule.Entry
		is.NoErr(json.Unmarshal([]byte(w.ok("cron", "list", "--json")), &entries))
		is.Equal(len(entries), 2) // the empty heartbeat and the spent task are left out
		is.Equal(entries[0].Name, "reap-dead-sessions")
		is.Equal(entries[0].Next.Format(time.TimeOnly), "04:10:00")
		is.True(strings.Contains(w.ok("cron", "list", "a"), "failed: "))
		w.ok("cron", "rm", "a", "broken")
		is.Equal(w.run("cron", "rm", "a", "broken").code, 1)
		is.Equal(w.run("cron", "add", "a", "x", "--every", "soon", "hi").code, 2)
	})
}
