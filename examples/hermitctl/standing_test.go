package main

import (
	"testing"

	"github.com/matryer/is"
)

func TestQuietRunsTellOfABrokenServerOnce(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.write("a.toml", w.read("a.toml")+"\n[mcp.bad]\ncommand = ['nope']\n")
		w.up()
		w.ok("cron", "add", "a", "quiet", "--cron", "@yearly", script(step{Text: "NOTHING_TO_SAY"}))
		w.ok("cron", "run", "a", "quiet")
		w.ok("cron", "run", "a", "quiet")
		w.ok("notify", "a", "that was all")
		w.expect(chat, "that was all")
		is.New(t).Equal(countText(chat, "MCP server bad are missing"), 1)
	})
}
