package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// leaving starts `down` or `restart`, and returns once it waits for a turn.
func (w *world) leaving(args ...string) *running {
	w.t.Helper()
	r := w.background(args...)
	r.expect("Waiting for the turns of")
	return r
}

func (w *world) background(args ...string) *running {
	w.t.Helper()
	out, err := os.CreateTemp(w.home, "leave-*.log")
	is.New(w.t).NoErr(err)
	defer out.Close()
	r := &running{w: w, cmd: w.command(args...), path: out.Name(), done: make(chan struct{})}
	r.cmd.Stdout, r.cmd.Stderr = out, out
	is.New(w.t).NoErr(r.cmd.Start())
	go func() {
		_ = r.cmd.Wait()
		close(r.done)
	}()
	w.t.Cleanup(r.kill)
	return r
}

func (r *running) exitCode() int {
	r.w.t.Helper()
	select {
	case <-r.done:
	case <-time.After(patience):
		r.w.t.Fatalf("%v does not end:\n%s", r.cmd.Args, r.output())
	}
	return r.cmd.ProcessState.ExitCode()
}

// upgrade makes the world's hermitctl a later build: the same, with a tail.
func (w *world) upgrade() {
	program, err := os.ReadFile(w.bin)
	is.New(w.t).NoErr(err)
	w.write("../bin/hermitctl", "#!")
	w.bin = filepath.Join(w.home, "bin", "hermitctl")
	// By another process: a fork of this one could inherit the open file, which then cannot be run.
	cp := w.command()
	cp.Path, cp.Args = "/bin/sh", []string{"sh", "-c", `cat >"$0"`, w.bin}
	cp.Stdin = bytes.NewReader(append(program, "later"...))
	is.New(w.t).NoErr(cp.Run())
}

func TestRestartLetsATurnEndAndComesBackUpgraded(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		server := w.useTelegram()
		_, chat := w.newOnBot(server, "a", "--host", host)
		_, other := w.newOnBot(server, "b", "--host", host)
		fleet := w.up()
		is.True(!strings.Contains(w.ok("status"), "older"))
		chat.Say(script(step{Shell: waitForGo}, step{Text: "Not corrected."}))
		w.processIn("a/busy.pid")
		w.upgrade()
		w.hasText(w.ok("status"), "older than this one", "hermitctl restart")
		w.hasText(w.run("doctor").stdout, "older than this one")

		restart := w.leaving("restart")
		other.Say(script(step{Text: "After the restart."}))
		w.expect(other, "about to restart")
		// A correction reaches the turn, and so does the answer of an agent that it asks.
		ask := "hermitctl send b " + script(step{Text: "From b."}) + " >asked"
		chat.Say("And ask b. " + script(step{Shell: ask}, step{Text: "Built."}))
		w.expect(chat, "↪")
		is.Equal(countText(other, "After the restart."), 0)
		w.write("a/go", "")

		is.Equal(restart.exitCode(), 0)
		w.hasText(restart.output(), "The fleet is back")
		is.True(!strings.Contains(restart.output(), "cut short"))
		w.expect(chat, "Built.")
		is.Equal(w.read("a/asked"), "From b.\n")
		w.expect(other, "After the restart.")
		is.Equal(strings.Count(fleet.output(), "the fleet is up"), 2) // in the process that a service manager watches
		is.True(!strings.Contains(w.ok("status"), "older"))
		if program, err := os.Readlink("/proc/" + strconv.Itoa(fleet.cmd.Process.Pid) + "/exe"); err == nil {
			is.Equal(program, filepath.Join(w.root, ".hermit", "bin", "hermitctl"))
		}

		// An agent that restarts its own fleet is not waited for by its own command.
		chat.Say(script(step{Shell: "hermitctl restart >said"}, step{Text: "Restarting."}))
		w.expect(chat, "Restarting.")
		w.hasText(w.read("a/said"), "end yours")
		w.eventually("it is back", func() bool { return strings.Count(fleet.output(), "the fleet is up") == 3 })
		is.Equal(w.ok("down"), "The fleet has stopped.\n")
		is.Equal(fleet.exitCode(), 0)
	})
}

func TestDownCanBeTakenBackOrCutATurnShort(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w := newWorld(t)
	w.useCodex()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "codex")
	w.hasText(w.ok("down"), "No fleet is running")
	is.Equal(w.run("restart").code, 1)
	fleet := w.up()
	chat.Say(script(step{Shell: waitForGo}, step{Text: "First."}))
	w.processIn("a/busy.pid")

	down := w.leaving("down")
	is.NoErr(down.cmd.Process.Signal(os.Interrupt))
	is.Equal(down.exitCode(), 1)
	w.hasText(down.output(), "the fleet runs on")
	w.write("a/go", "")
	w.expect(chat, "First.")

	chat.Say(script(step{Shell: "echo $$ >second.pid; sleep 600"}))
	command := w.processIn("a/second.pid")
	w.hasText(w.ok("down", "--timeout", "300ms"), "has stopped", "cut short", ": a.")
	is.True(!command.Alive())
	is.Equal(fleet.exitCode(), 0)
	w.hasText(w.ok("log", "a"), "cut short by hermitctl down")
}

// A part that reads a table only in Join would end the fleet for good.
func TestRestartIsRefusedWhileTheFleetCouldNotStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useEcho()
	w.newQuiet("a")
	w.up()
	good := w.read("hermit.toml")
	w.write("hermit.toml", good+"\nbroken = [")
	w.saysNo("the fleet runs on", "restart")
	for _, table := range fleet.Sections(upOptions{}.parts()...) {
		w.write("hermit.toml", good+"\n["+table+"]\nmisspelt = 1\n")
		if out := w.run("restart"); out.code != 0 {
			w.hasText(out.stderr, "the fleet runs on", table+".misspelt")
		}
		w.write("hermit.toml", good)
		w.ok("send", "a", "still there?")
	}
	w.write("hermit.toml", good+"\n[journal]\nkeep_days = -1\n")
	w.examine("settings fail: keep_days")
}

func TestAWaitForTurnsSaysWhatHoldsItUp(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	_, chat := w.newOnBot(w.useTelegram(), "a", "--host", "claude")
	w.up()
	const colours = `{"questions":[{"question":"Which colour?","header":"Colour","multiSelect":false,
		"options":[{"label":"Red","description":"warm"},{"label":"Blue","description":"cold"}]}]}`
	chat.Say(script(step{Tool: "AskUserQuestion", Input: []byte(colours)}, step{Text: "Chosen."}))
	question := w.expect(chat, "Which colour?")
	restart := w.leaving("restart")
	restart.expect("a (which has asked a question")
	w.hasText(w.ok("status"), "the fleet restarts once the running turns have ended")

	send := w.background("send", "a", script(step{Text: "After the restart."}))
	send.expect("about to restart")
	is.NoErr(chat.Tap(question, "Red"))
	is.Equal(restart.exitCode(), 0)
	is.Equal(send.exitCode(), 1)
	w.hasText(send.output(), "but had taken the message")
	w.expect(chat, "Chosen.")
	w.expect(chat, "After the restart.")
}

func TestStatusNamesAnUntestedCLIAndAsksItOnce(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w := newWorld(t)
	w.write("../claude", "#!/bin/sh\necho >>\"$HOME/asked\"\necho '9.9.9 (Claude Code)'\n")
	w.env = append(w.env, "CLAUDE_BIN="+filepath.Join(w.home, "claude"))
	w.newQuiet("a", "--host", "claude")
	_ = os.Remove(filepath.Join(w.home, "asked"))
	w.hasText(w.ok("status"), "Claude Code is version 9.9.9", "tested with")
	w.hasText(w.ok("status", "--json"), `"notes"`, "9.9.9")
	is.Equal(w.read("../asked"), "\n")
	w.write("../claude", "#!/bin/sh\necho '9.9.10 (Claude Code)'\n")
	w.hasText(w.ok("status"), "version 9.9.10")
}
