package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestRemindersReachTheChatThatAskedAndTheAgentLearnsOfThem(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		guest := telegramtest.User{ID: owner.ID + 1, Name: "Guest"}
		bot, home := w.newOnBot(w.useTelegram(), "a", "--host", host, "--user-id", strconv.FormatInt(guest.ID, 10))
		w.write("a.toml", fmt.Sprintf("host = %q\nrole = 'impl'\nallow = [%d, %d]\n", host, owner.ID, guest.ID))
		chat := bot.Direct(guest)
		is.True(strings.Contains(w.run("remind", "a", "1s", "set with no fleet").stderr, "only while"))
		w.up()
		w.expect(home, "⏰ set with no fleet")

		// The turn is still running when both are due.
		chat.Say(script(
			step{Shell: `hermitctl remind "$HERMIT_AGENT" 1s "from the $((6*7))"`},
			step{Shell: "until [ -e go-on ]; do sleep 0.2; done"},
			step{Text: "the turn is over"}))
		w.expect(chat, "⏰ from the 42")
		chat.Say("/remind 1s the oven")
		w.expect(chat, "⏰ the oven")
		w.write("a/go-on", "")
		w.expect(chat, "the turn is over")
		is.Equal(countText(home, "⏰"), 1)

		w.ok("send", "a", "--detach", "--from", "CI", script(step{Text: "it recalls:", Recall: true}))
		w.hasText(w.expect(home, "it recalls:").Text, "📨 From the script CI", "not from the user", "from the 42", "the oven")
	})
}

func TestTasksAndRemindersAreListedAndRemoved(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	guest := telegramtest.User{ID: owner.ID + 1, Name: "Guest"}
	bot, chat := w.newOnBot(w.useTelegram(), "a", "--user-id", strconv.FormatInt(guest.ID, 10))
	w.write("a.toml", fmt.Sprintf("role = 'full-access'\nallow = [%d, %d]\n", owner.ID, guest.ID))
	w.write("a/cron/once.md", "---\nat: 2020-01-01 08:00\ntz: UTC\n---\nlong ago")
	is.True(strings.Contains(w.run("cron", "add", "a", "fast", "--every", "30s", "--check", "false", "watch it").stderr, "2880 runs a day"))
	w.as(hermit.Impl, "a").refuses("give --check", "cron", "add", "a", "t", "--every", "1h", "--check", "true", "look")
	inside := *w
	inside.env = append(w.env[:len(w.env):len(w.env)], "HERMIT_AGENT=a")
	inside.refuses("once a minute", "cron", "add", "a", "t", "--every", "59s", "look")
	is.Equal(w.run("remind", "a", "soon", "oven").code, 2)
	w.up()
	w.expect(chat, "long ago")
	w.eventually("it leaves the list", func() bool { return !strings.Contains(w.ok("cron", "list", "a"), "once ") })
	w.hasText(w.ok("cron", "list", "a", "--all"), "once ")
	is.True(!strings.Contains(w.ok("status", "--json"), `"once"`))

	words := strings.Fields(w.ok("remind", "a", "tomorrow", "9am", "bins"))
	w.hasText(w.ok("cron", "list"), `"bins"`)
	w.ok("cron", "rm", "a", words[len(words)-1])
	bot.Direct(guest).Say("/remind 2h a secret")
	w.expect(bot.Direct(guest), ", in 2h.")
	chat.Say("/remind 3h the dog")
	set := w.expect(chat, ", in 3h.")
	chat.Say("/cron")
	list := w.expect(chat, "Reminders in other chats: 1.")
	is.True(!strings.Contains(list.Text, "secret") && !strings.Contains(list.Text, "bins") && !strings.Contains(list.Text, "once"))
	is.NoErr(chat.Tap(list, "Cancel the dog"))
	w.expect(chat, "The reminder is cancelled.")
	is.NoErr(chat.Tap(set, "Cancel it"))
	w.expect(chat, "sent or cancelled already")
	is.NoErr(chat.Tap(list, "Show fast"))
	is.NoErr(chat.Tap(w.expect(chat, "watch it"), "Remove it"))
	w.hasText(w.expect(chat, "fast is removed").Text, "check: false", "watch it")
	is.True(w.hasNo("a/cron/fast.md"))

	chat.Say("/pause")
	w.expect(chat, "The fleet is paused")
	chat.Say("/remind 1s tea")
	w.expect(chat, "⏰ tea")
}
