package main

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// BenchmarkWakeToAnswer times a message to a hibernated Claude agent, from the
// chat to the chat. Its baseline is a bare `claude -p --resume` in a twin
// workspace, on a conversation of the same length. The two take turns.
func BenchmarkWakeToAnswer(b *testing.B) {
	is, w := is.New(b), newWorld(b)
	w.useClaude()
	_, chat := w.newOnBot(w.useTelegram(), "a")
	w.newQuiet("twin")
	w.up()
	for _, name := range []string{"a", "twin"} {
		w.ok("send", name, "hello")
		w.ok("hibernate", name)
	}
	twin, fleet := w.stateOf("twin").Session, local.Client{Root: hermit.Root(w.root)}
	var woken, bare time.Duration
	for b.Loop() {
		began := time.Now()
		chat.Say("hello")
		answer, err := chat.Next(b.Context())
		for err == nil && answer.Text != "ok" { // a line about progress, on a slow machine
			answer, err = chat.Next(b.Context())
		}
		woken += time.Since(began)
		is.NoErr(err)
		_, err = fleet.Call(b.Context(), "hibernate", "a")
		is.NoErr(err)

		cmd := exec.Command(hermittest.Program(b, "claude"), "-p", "--resume", twin, "--dangerously-skip-permissions", "hello")
		cmd.Dir, cmd.Env = filepath.Join(w.root, "twin"), w.env
		began = time.Now()
		out, err := cmd.Output()
		bare += time.Since(began)
		is.NoErr(err)
		is.Equal(string(out), "ok\n")
	}
	b.ReportMetric(float64(woken)/float64(b.N), "ns/op")
	b.ReportMetric(float64(bare)/float64(b.N), "baseline-ns/op")
	b.ReportMetric(float64(woken)/float64(bare), "x-baseline")
}
