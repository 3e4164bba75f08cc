package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestASkillAndAnEarlierConversationFromThePhone(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		bot, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		for _, folder := range []string{".claude", ".agents"} {
			w.write("a/"+folder+"/skills/ship-it/SKILL.md", "---\nname: ship-it\ndescription: Ship the release\n---\nSHIP-BODY\n")
		}
		w.up()
		w.ok("send", "a", "/ship_it january")
		w.eventually("the menu has the skill", func() bool {
			return slices.Contains(bot.Commands(), telegramtest.Command{Name: "ship_it", Help: "Ship the release"})
		})
		w.hasText(w.ok("send", "a", "/clear"), "/sessions")
		w.ok("send", "a", "june")
		w.ok("hibernate", "a")

		chat.Say("/sessions")
		list := w.expect(chat, "Tap one")
		w.hasText(list.Text, "june", "ship-it january", "3 days")
		is.NoErr(chat.Tap(list, "january"))
		w.expect(chat, "continues the earlier conversation")
		w.hasText(w.ok("send", "a", "/nonsense"), "no command /nonsense", "/ship_it: Ship the release")
		w.untilPhase("a", hermit.Hibernated)
		recalled := w.ok("send", "a", recallAll)
		is.True(strings.Contains(recalled, "january") && !strings.Contains(recalled, "june"))

		w.hasText(w.ok("sessions", "a"), "current", "january", "june", "3 days")
		w.hasText(w.ok("sessions", "a", "1"), "june")
		var all []hermit.Conversation
		is.NoErr(json.Unmarshal([]byte(w.ok("sessions", "a", "--json")), &all))
		is.Equal(len(all), 2)
		for _, c := range all {
			is.Equal(c.Current, c.FirstWords == "june")
		}
	})
}
