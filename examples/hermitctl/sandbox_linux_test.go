package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/status"
)

func TestCommandsTellTheTruthInCodexsSandbox(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.newQuiet("dev", "--host", "codex", "--role", "impl")
	w.newQuiet("other", "--host", "codex")
	w.newQuiet("sleeper", "--host", "codex")
	w.up()
	w.ok("hibernate", "sleeper")
	w.ok("send", "dev", script(step{Shell: `hermitctl status --json >status
		for call in "open dev about:blank" "snapshot dev" "start dev"; do hermitctl chrome $call; done >chrome 2>&1`}, step{Text: "done"}))

	var report status.Report
	is.NoErr(json.Unmarshal([]byte(w.read("dev/status")), &report))
	var states []status.State
	for _, a := range report.Agents {
		states = append(states, a.State)
	}
	is.Equal(states, []status.State{status.Running, status.Idle, status.Hibernated})
	is.Equal(report.Problems, []string{})

	refusals := w.read("dev/chrome")
	w.hasText(refusals, "keeps it in a sandbox", `role = "full-access" in dev.toml`)
	is.Equal(strings.Count(refusals, "dev has no browser"), 3)
}
