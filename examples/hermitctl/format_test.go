package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// The first release's root, as it was left by a kill, with all of today's parts
// and both real CLIs. Only the bots' tokens are replaced.
func TestARootOfFormat1IsServed(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w := newWorld(t)
	w.useClaude()
	w.useCodex()
	data, err := os.ReadFile("../../hermit/fleet/testdata/format1.json")
	is.NoErr(err)
	var files []struct{ Path, Text, Link string }
	is.NoErr(json.Unmarshal(data, &files))
	for _, f := range files {
		path := filepath.Join(w.root, f.Path)
		is.NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
		if f.Link != "" {
			is.NoErr(os.Symlink(f.Link, path))
		} else {
			is.NoErr(os.WriteFile(path, []byte(strings.ReplaceAll(f.Text, "@ROOT@", w.root)), 0o600))
		}
	}
	server := w.useTelegram()
	shared, own := server.NewBot("fleet_bot"), server.NewBot("coder_bot")
	w.write(".hermit/tokens/hermit", shared.Token)
	w.write(".hermit/tokens/coder", own.Token)
	chat, coder := shared.Direct(telegramtest.User{ID: 1, Name: "Owner"}), own.Direct(telegramtest.User{ID: 2, Name: "Guest"})
	w.hasText(w.ok("status"), "hibernated", "brief", "1 set aside")

	w.up()
	w.expect(chat, "with a picture") // the reply that was never sent
	chat.Say("/resume")
	w.eventually("both of coder's messages have run", func() bool {
		return strings.Count(w.ok("log", "coder", "--json"), `"answered"`) == 2
	})
	w.hasText(w.ok("log", "coder"), "cut short", "waiting")
	w.expect(coder, "ok")

	w.hasText(w.ok("send", "asst-2", script(step{Text: "Awake."})), "Awake.")
	is.Equal(w.read("asst-2/.claude/state/paused.json"), "")
	w.ok("cron", "run", "asst", "brief")
	w.hasText(w.ok("log", "asst"), "brief me")
	is.Equal(w.read(".hermit/format"), "1\n")
}
