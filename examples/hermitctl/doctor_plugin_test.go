package main

import (
	"strings"
	"testing"

	"github.com/matryer/is"
)

func TestDoctorFindsAPluginThatHasOneOfOurBots(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	server := w.useTelegram()
	bridged, _ := w.newOnBot(server, "a", "--host", "claude")
	inPane, _ := w.newOnBot(server, "b", "--host", "claude")
	w.write("b.toml", "mode = 'pane'\n"+w.read("b.toml"))
	w.write("b/.claude/settings.local.json", `{"env":{"TELEGRAM_BOT_TOKEN":"`+inPane.Token+`"}}`)
	w.atHome(".claude/settings.json", `{"enabledPlugins":{"telegram@claude-plugins-official":true}}`)
	w.atHome(".claude/channels/telegram/.env", "TELEGRAM_BOT_TOKEN="+madeUpToken(9)+"\n")
	warnings := func(want ...string) int {
		report := w.examine(want...).String()
		is.True(!strings.Contains(report, bridged.Token))
		return strings.Count(report, "takes its messages")
	}
	is.Equal(warnings(), 0)

	w.atHome(".claude/channels/telegram/.env", "TELEGRAM_BOT_TOKEN="+bridged.Token+"\n")
	is.Equal(warnings("plugin warn: the bot of a,", "plugin warn: telegram/.env"), 1)
}
