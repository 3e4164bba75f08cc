//go:build linux

package main

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hibernate"
)

// inTheBin asks trash-list where the things in the world's bin came from.
func (w *world) inTheBin() (paths []string) {
	w.t.Helper()
	cmd := exec.Command(hermittest.Program(w.t, "trash-list"))
	cmd.Env = w.env
	out, err := cmd.Output()
	is.New(w.t).NoErr(err)
	for line := range strings.Lines(string(out)) {
		if _, path, ok := strings.Cut(strings.TrimSpace(line), w.home+"/"); ok {
			paths = append(paths, path)
		}
	}
	return slices.Sorted(slices.Values(paths))
}

func TestRmStopsAnAgentInMidTurnAndBinsIt(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		bot, chat := w.newOnBot(w.useTelegram(), "doomed", "--host", host)
		w.up()
		is.True(strings.Contains(w.ok("new", "other", "--host", host), "picked it up"))
		chat.Say(hermittest.Script(hermittest.Step{Shell: "echo $$ > work.pid; exec sleep 600"}, hermittest.Step{Hang: true}))
		work := w.processIn("doomed/work.pid")

		is.True(strings.Contains(w.ok("rm", "doomed"), "other is the master now"))
		is.True(!work.Alive())
		w.eventually("its bot is left alone", func() bool { return !bot.Polling() })
		is.Equal(w.inTheBin(), []string{"hermits/.hermit/agents/doomed", "hermits/.hermit/tokens/doomed", "hermits/doomed", "hermits/doomed.toml"})
		is.Equal(w.run("send", "doomed", "hello").code, 1)
		is.True(w.hasNo("doomed") && w.hasNo(".hermit/agents/doomed"))

		w.newQuiet("doomed", "--host", host) // the name is free at once
		is.Equal(w.ok("send", "doomed", "hello"), "ok\n")
	})
}

func TestRmRefusesToOrphanClonesOrToDelete(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.ok("new", "parent")
	w.ok("new", "twin", "--clone-of", "parent")
	is.True(strings.Contains(w.run("rm", "parent").stderr, "shared by twin"))
	is.True(strings.Contains(w.run("rm", "nobody").stderr, "no agent"))
	w.ok("rm", "twin")
	is.True(w.hasNo("twin") && w.read("parent/SOUL.md") != "")

	outside := slices.Clip(w.env)
	w.env = append(outside, "HERMIT_AGENT=parent", "HERMIT_ROOT="+w.root)
	is.True(strings.Contains(w.run("rm", "parent").stderr, "from outside"))
	w.env = append(outside, "XDG_DATA_HOME="+filepath.Join(w.root, "parent.toml"))
	is.True(strings.Contains(w.run("rm", "parent").stderr, "no usable recycle bin"))
	is.True(w.read("parent/SOUL.md") != "")
}

func TestRmStopsChromeThoughTheSettingsAreBroken(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.env = append(w.env, "CHROME_BIN="+hermittest.Program(t, "chromium"))
	w.ok("new", "rm-browser")
	w.ok("chrome", "start", "rm-browser")
	var record struct{ PID int }
	is.NoErr(json.Unmarshal([]byte(w.read("rm-browser/browser/chrome.json")), &record))
	browser, err := hermit.FindProcess(record.PID)
	is.NoErr(err)
	defer func() {
		if w.write("rm-browser.toml", `role = "full-access"`); browser.Alive() {
			w.run("chrome", "stop", "rm-browser")
		}
	}()
	w.write("rm-browser.toml", "role = ")
	w.ok("rm", "rm-browser")
	is.True(!browser.Alive() && w.hasNo("rm-browser"))
}

func TestRmEndsAPaneAgent(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useClaude()
	tmux := w.privateTmux()
	w.newQuiet("a")
	w.ok("start", "a")
	cli := w.processIn("a/agent.pid")
	w.ok("rm", "a")
	panes, _ := tmux.Panes(t.Context(), "claude-a") // the server may have gone with it
	is.True(!cli.Alive() && len(panes) == 0 && w.hasNo("a"))
}

func TestAnAttachedAgentIsNeitherRemovedNorHibernated(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.newQuiet("a", "--host", "codex")
	giveBack, err := hibernate.Borrow(t.Context(), hermit.Agent{Root: hermit.Root(w.root), Name: "a"})
	is.New(t).NoErr(err)
	w.refuses("attached", "rm", "a")
	w.refuses("attached", "hibernate", "a")
	giveBack()
	w.ok("hibernate", "a")
	w.ok("rm", "a")
}
