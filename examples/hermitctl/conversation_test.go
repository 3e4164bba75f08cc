package main

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

func TestAnOldStatusFileMisleadsNoBridgeAndAPanesClearStillCounts(t *testing.T) {
	t.Parallel()
	const statusFile = "a/.claude/state/session-status.json"
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	w.newQuiet("a")
	tmux := w.privateTmux()
	fleet := w.up()
	w.ok("send", "a", "january")
	old := w.read(statusFile)
	w.ok("send", "a", "/reset")
	w.ok("send", "a", "june")
	fleet.stop()
	w.write(statusFile, old)
	fleet = w.up()
	recalled := w.ok("send", "a", recallAll)
	is.True(strings.Contains(recalled, "june") && !strings.Contains(recalled, "january"))
	fleet.stop()

	w.ok("start", "a")
	before, terminal := w.untilPhase("a", hermit.Alive), w.onlyPane(tmux, "a").ID
	is.NoErr(tmux.Paste(t.Context(), terminal, "/clear"))
	w.eventually("the pane has a new conversation", func() bool {
		_ = tmux.Press(t.Context(), terminal, pane.Enter)
		return !strings.Contains(w.read(statusFile), before.Session)
	})
	w.typeInto(tmux, terminal, "july")
	is.NoErr(before.Process.Kill(nil, 0)) // so that only the workspace knows of it
	w.ok("stop", "a")
	w.up()
	recalled = w.ok("send", "a", recallAll)
	is.True(strings.Contains(recalled, "july") && !strings.Contains(recalled, "june"))
}
