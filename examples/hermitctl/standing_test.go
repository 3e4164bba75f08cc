package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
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

func TestAHeldRunAndAMoveAreTold(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "codex")
	w.up()
	w.ok("cron", "add", "a", "job", "--cron", "@yearly", "look")
	w.ok("send", "a", "/pause")
	said, err := os.Create(filepath.Join(w.root, "said"))
	is.NoErr(err)
	defer said.Close()
	run := w.command("cron", "run", "a", "job")
	run.Stderr = said
	is.NoErr(run.Start())
	w.eventually("it says why it waits", func() bool { return strings.Contains(w.read("said"), "/resume") })
	w.ok("send", "a", "/resume")
	is.NoErr(run.Wait())
	is.Equal(strings.Count(w.read("said"), "The task waits."), 1)

	dir := t.TempDir()
	w.write("a.toml", fmt.Sprintf("dir = %q\n", dir)+w.read("a.toml"))
	w.newQuiet("b", "--host", "codex") // which has the fleet look at once
	w.hasText(w.expect(chat, "a now works in").Text, dir)
}
