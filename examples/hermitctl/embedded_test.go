package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// upEmbedded builds examples/fleet and runs it on the world's root.
func (w *world) upEmbedded(token string) {
	is := is.New(w.t)
	program := filepath.Join(w.t.TempDir(), "fleet")
	if out, err := exec.Command("go", "build", "-o", program, "../fleet").CombinedOutput(); err != nil {
		w.t.Fatalf("go build: %v\n%s", err, out)
	}
	cmd := exec.Command(program, w.root)
	cmd.Env = append(w.env, "TELEGRAM_BOT_TOKEN="+token)
	cmd.Stderr = w.t.Output()
	is.NoErr(cmd.Start())
	w.t.Cleanup(func() {
		is.NoErr(cmd.Process.Signal(os.Interrupt))
		is.NoErr(cmd.Wait())
	})
	w.eventually("the fleet listens", func() bool {
		_, err := os.Stat(hermit.Root(w.root).Private("fleet.sock"))
		return err == nil
	})
}

// untilWelcomeBegins waits for a turn that comes by the clock, and would wake an
// agent that a test has just hibernated.
func (w *world) untilWelcomeBegins(name string) {
	agent := hermit.Agent{Root: hermit.Root(w.root), Name: name}
	w.eventually(name+" has its welcome", func() bool {
		state, _ := agent.State()
		return state.Session != ""
	})
}

func TestTheCommandsWorkAgainstAnEmbeddedFleet(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	w.useCodex()
	w.write("hermit.toml", "allow = ["+strconv.FormatInt(owner.ID, 10)+"]\n")
	bot := w.useTelegram().NewBot("fleet_bot")
	w.upEmbedded(bot.Token)
	chat := bot.Direct(owner)

	for _, name := range []string{"reader", "coder"} {
		w.untilWelcomeBegins(name)
		w.ok("send", name, "the word is swordfish")
		w.hibernateSoon(name)
		w.untilPhase(name, hermit.Hibernated)
		is.True(strings.Contains(w.ok("wake", name), "is awake"))
		w.untilPhase(name, hermit.Alive)
		is.True(strings.Contains(w.ok("send", name, recallAll), "swordfish"))

		w.ok("cron", "add", name, "report", "--cron", "@yearly", script(step{Text: name + " reports"}))
		is.True(strings.Contains(w.ok("cron", "run", name, "report"), name+" reports"))
		w.expect(chat, name+" reports")
	}
	is.True(strings.Contains(w.ok("cron", "list"), "reap-dead-sessions"))
	is.True(strings.Contains(w.ok("send", "reader", "/fleet"), "coder"))
}
