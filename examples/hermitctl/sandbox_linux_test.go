package main

import (
	"encoding/json"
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
	w.ok("send", "dev", script(step{Shell: `hermitctl status --json >status`}, step{Text: "done"}))

	var report status.Report
	is.NoErr(json.Unmarshal([]byte(w.read("dev/status")), &report))
	var states []status.State
	for _, a := range report.Agents {
		states = append(states, a.State)
	}
	is.Equal(states, []status.State{status.Running, status.Idle, status.Hibernated})
	is.Equal(report.Problems, []string{})
}
