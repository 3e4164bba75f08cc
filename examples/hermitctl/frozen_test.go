//go:build linux

package main

import (
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// waitOn starts a cron run whose turn never ends, and a send that queues behind
// it, and returns their outcomes.
func (w *world) waitOn(agent string) <-chan outcome {
	w.ok("cron", "add", agent, "slow", "--every", "24h", hermittest.Script(step{Shell: "touch began"}, step{Hang: true}))
	ended := make(chan outcome, 2)
	go func() { ended <- w.run("cron", "run", agent, "slow") }()
	w.eventually("the task runs", func() bool { return !w.hasNo(agent + "/began") })
	go func() { ended <- w.run("send", agent, "hello") }()
	w.eventually("the message is stored", func() bool {
		stored, _ := filepath.Glob(filepath.Join(w.root, ".hermit", "agents", agent, "queue", "[0-9]*"))
		return len(stored) == 2
	})
	return ended
}

func TestRmAnswersWhoeverWaits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useCodex()
	w.newQuiet("ada", "--host", "codex")
	w.up()
	ended := w.waitOn("ada")
	w.ok("rm", "ada")
	for range 2 {
		if out := <-ended; out.code != 1 || !strings.Contains(out.stderr, "ada has been removed") {
			t.Errorf("got %+v", out)
		}
	}
}

func TestNoCommandWaitsForEverOnAFrozenFleet(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.useClaude()
	w.privateTmux()
	w.newQuiet("ada", "--host", "codex")
	w.newQuiet("bob", "--host", "claude")
	fleet := w.up()
	ended := w.waitOn("ada")
	is.NoErr(fleet.cmd.Process.Signal(syscall.SIGSTOP))
	thaw := func() { _ = fleet.cmd.Process.Signal(syscall.SIGCONT) }
	defer thaw()

	check := func(line string, out outcome, code int) {
		if out.code != code || !strings.Contains(out.stderr, "the fleet does not respond") {
			t.Errorf("%s: got %+v", line, out)
		}
	}
	var all sync.WaitGroup
	for line, code := range map[string]int{
		"send ada hi": 1, "chat ada": 1, "notify ada hi": 1, "cron run ada slow": 1,
		"hibernate ada": 1, "wake ada": 1, "rm ada": 1, "start bob": 1,
		"new cy --yes": 0, "token ada --remove": 0, // the fleet is only told of these
	} {
		all.Go(func() { check(line, w.run(strings.Fields(line)...), code) })
	}
	all.Go(func() {
		if out := w.run("doctor"); out.code != 1 || !strings.Contains(out.stdout, "the fleet does not respond") {
			t.Errorf("doctor: got %+v", out)
		}
	})
	w.hasText(w.ok("status"), "the fleet does not respond")
	all.Wait()
	check("a wait that had begun", <-ended, 1)
	check("a wait that had begun", <-ended, 1)

	thaw()
	is.True(strings.Contains(w.ok("send", "ada", "/status"), "ada")) // what failed is not done late
	is.Equal(w.ok("send", "bob", "hi"), "ok\n")
}
