package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
)

// watchModel points a real CLI at a scripted model, and returns what gives the
// prompts of the last request that ended in some words.
func (w *world) watchModel(host string) func(last string) string {
	var all func() [][]string
	switch host {
	case "claude":
		model := w.useClaude()
		all = func() (prompts [][]string) {
			for _, r := range model.Requests() {
				prompts = append(prompts, r.Prompts)
			}
			return prompts
		}
	case "codex":
		model := w.useCodex()
		all = func() (prompts [][]string) {
			for _, r := range model.Requests() {
				prompts = append(prompts, r.Prompts)
			}
			return prompts
		}
	default:
		model := w.useACP(host)
		all = func() (prompts [][]string) {
			for _, r := range model.Requests() {
				prompts = append(prompts, r.Prompts)
			}
			return prompts
		}
	}
	return func(last string) string {
		for _, prompts := range slices.Backward(all()) {
			if len(prompts) > 0 && strings.Contains(prompts[len(prompts)-1], last) {
				return strings.Join(prompts, "\n")
			}
		}
		return ""
	}
}

func (w *world) tellWord(agent, word string) {
	w.t.Helper()
	if out := w.ok("send", agent, word+" "+script(step{Text: "noted"})); !strings.Contains(out, "noted") {
		w.t.Fatalf("%s answered %q\n", agent, out)
	}
}

func requireWords(t *testing.T, prompts string, words ...string) {
	t.Helper()
	for _, word := range words {
		if n := strings.Count(prompts, word); n != 1 {
			t.Fatalf("the model saw %q %d times in:\n%s", word, n, prompts)
		}
	}
}

// An agent leaves a running fleet for a new machine, and comes back with more to remember.
func TestAConversationGoesOnAfterARestore(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"claude", "codex", "gemini", "opencode"} {
		t.Run(host, func(t *testing.T) {
			is, old, now := is.New(t), newWorld(t), newWorld(t)
			oldSaw, nowSaw := old.watchModel(host), now.watchModel(host)
			now.root = filepath.Join(now.home, "other place", "fleet")
			now.env = append(now.env, "HERMIT_ROOT="+now.root)
			old.newQuiet("a", "--host", host, "--role", "full-access")
			old.up()
			old.tellWord("a", "kumquat")
			if host == "claude" || host == "gemini" {
				old.ok("hibernate", "a")
			}
			archive := filepath.Join(old.home, "fleet.tar.gz")
			said := old.ok("backup", archive)
			t.Log(said)
			is.True(strings.Contains(said, "1 conversation,"))

			copied := filepath.Join(now.home, "copied")
			copyRegularFiles(t, old.root, copied)
			lost := *now
			lost.env = append(slices.Clone(now.env), "HERMIT_ROOT="+copied)
			lost.examine("transcripts fail: copied without its conversations")

			t.Log(now.ok("restore", archive))
			now.examine("transcripts ok: (1)")
			fleet := now.up()
			now.tellWord("a", "rambutan")
			requireWords(t, nowSaw("rambutan"), "kumquat", "rambutan")
			is.Equal(oldSaw("rambutan"), "")
			back := now.ok("backup", "-", "a")
			fleet.stop()

			old.newQuiet("b", "--host", host)
			old.ok("rm", "a")
			out := old.pipe(back, "restore", "-")
			t.Log(out.stdout, out.stderr)
			is.True(strings.Contains(out.stdout, "The running fleet has taken that in"))
			old.tellWord("a", "salak")
			requireWords(t, oldSaw("salak"), "kumquat", "rambutan", "salak")
			is.True(strings.Contains(old.read("hermit.toml"), `master = "b"`))
		})
	}
}

func copyRegularFiles(t *testing.T, from, to string) {
	is.New(t).NoErr(filepath.WalkDir(from, func(path string, e fs.DirEntry, err error) error {
		target := to + strings.TrimPrefix(path, from)
		if err != nil || e.IsDir() {
			return os.MkdirAll(target, 0o700)
		}
		if !e.Type().IsRegular() || e.Name() == "hermitctl" {
			return nil
		}
		data, _ := os.ReadFile(path) // it may have gone
		return os.WriteFile(target, data, 0o600)
	}))
}

// The agent has a project and a second login, and joins a Codex that has its databases already.
func TestAnAgentWithItsOwnCodexHomeJoinsARunningFleet(t *testing.T) {
	t.Parallel()
	is, old, now := is.New(t), newWorld(t), newWorld(t)
	old.watchModel("codex")
	saw := now.watchModel("codex")
	equip := func(w *world, name string) {
		w.write("../src/app/main.go", "package main\n")
		w.write("../.codex-work/config.toml", w.read("../.codex/config.toml"))
		w.newQuiet(name, "--host", "codex", "--role", "impl", "--dir", filepath.Join(w.home, "src", "app"))
		w.write(name+".toml", w.read(name+".toml")+fmt.Sprintf("[env]\nCODEX_HOME = %q\n", filepath.Join(w.home, ".codex-work")))
		w.up()
	}
	equip(old, "a")
	equip(now, "z")
	old.tellWord("a", "kumquat")
	now.tellWord("z", "durian")

	out := now.pipe(old.ok("backup", "-"), "restore", "-", "a")
	t.Log(out.stdout, out.stderr)
	is.Equal(out.code, 0)
	is.True(!strings.Contains(now.read("a.toml"), old.home))
	now.tellWord("a", "rambutan")
	requireWords(t, saw("rambutan"), "kumquat", "rambutan")
	is.True(strings.Contains(now.read("hermit.toml"), `master = "z"`))
	rollouts, _ := filepath.Glob(filepath.Join(now.home, ".codex-work", "sessions", "*", "*", "*", "*.jsonl"))
	is.Equal(len(rollouts), 2)
}

func TestARestoredFleetAnswersWhatWaited(t *testing.T) {
	t.Parallel()
	is, old, now := is.New(t), newWorld(t), newWorld(t)
	old.useEcho()
	now.useEcho()
	server := old.useTelegram()
	now.env = append(now.env, "TELEGRAM_API_URL="+server.URL)
	_, chat := old.newOnBot(server, "a")
	fleet := old.up()
	chat.Say("/pause")
	old.eventually("the fleet is paused", func() bool { return strings.Contains(old.read(".hermit/fleet.json"), `"paused": true`) })
	chat.Say("kumquat")
	old.eventually("the message is stored", func() bool {
		records, _ := filepath.Glob(filepath.Join(old.root, ".hermit", "agents", "a", "queue", "*.json"))
		return slices.ContainsFunc(records, func(path string) bool {
			data, _ := os.ReadFile(path)
			return bytes.Contains(data, []byte("kumquat"))
		})
	})
	archive := filepath.Join(old.root, "fleet.tar.gz")
	old.ok("backup", archive)
	fleet.stop()
	info, err := os.Stat(archive)
	is.NoErr(err)
	is.Equal(info.Mode(), fs.FileMode(0o600))

	now.ok("restore", archive)
	now.up()
	chat.Say("/resume")
	now.expect(chat, "kumquat")

	now.saysNo("already has agents", "restore", archive)
	now.saysNo("overwrites nothing", "restore", archive, "a")
	now.saysNo(`no agent "b" in the backup, which has: a`, "restore", archive, "b")
	now.saysNo("the file comes first", "backup", "a")
	now.saysNo("is not a backup", "backup", filepath.Join(now.root, "a.toml"))
}

func TestAnInterruptedRestoreLeavesNothing(t *testing.T) {
	t.Parallel()
	is, old, now := is.New(t), newWorld(t), newWorld(t)
	old.useEcho()
	old.newQuiet("a")
	archive := old.ok("backup", "-")
	cmd := now.command("restore", "-")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	in, err := cmd.StdinPipe()
	is.NoErr(err)
	is.NoErr(cmd.Start())
	_, err = io.WriteString(in, archive[:len(archive)-4])
	is.NoErr(err)
	now.eventually("it has begun to unpack", func() bool {
		staged, _ := filepath.Glob(filepath.Join(now.root, ".hermit", ".tmp-*", "root", "a"))
		return len(staged) > 0
	})
	is.NoErr(cmd.Process.Signal(os.Interrupt))
	is.True(cmd.Wait() != nil)
	is.Equal(stderr.String()[strings.Index(stderr.String(), "hermitctl"):], "hermitctl restore: interrupted. Nothing was restored\n")
	_, err = os.Stat(now.root)
	is.True(os.IsNotExist(err))
}

// The fleet answers as fast as it can meanwhile. Each message that had been stored
// must be in the restored queue, or among those that are dealt with.
func TestABusyFleetLosesNoMessageToABackup(t *testing.T) {
	t.Parallel()
	is, old := is.New(t), newWorld(t)
	old.useEcho()
	server := old.useTelegram()
	_, chat := old.newOnBot(server, "a")
	old.up()
	keys := func(w *world) map[string]bool {
		all := map[string]bool{}
		for _, folder := range []string{"queue", "seen"} {
			entries, _ := os.ReadDir(filepath.Join(w.root, ".hermit", "agents", "a", folder))
			for _, e := range entries {
				_, key, _ := strings.Cut(strings.TrimSuffix(e.Name(), ".json"), "-")
				if folder == "seen" {
					all[e.Name()] = true
				} else if !strings.HasPrefix(e.Name(), ".") && strings.Contains(w.read(".hermit/agents/a/queue/"+e.Name()), `"text":"kumquat`) {
					all[key] = true
				}
			}
		}
		return all
	}
	for round := range 5 {
		for i := range 30 {
			chat.Say(fmt.Sprint("kumquat ", round, i))
		}
		var stored map[string]bool
		old.eventually("some are stored", func() bool {
			stored = keys(old)
			return len(stored) > 30*round+5
		})
		now := newWorld(t)
		is.Equal(now.pipe(old.ok("backup", "-"), "restore", "-").code, 0)
		restored := keys(now)
		for key := range stored {
			is.True(restored[key])
		}
	}
}

// opencode ties a session to its folder, and has one database for the whole home.
func TestAnOpencodeAgentIsRestoredBesideItsOriginal(t *testing.T) {
	t.Parallel()
	is, old := is.New(t), newWorld(t)
	saw := old.watchModel("opencode")
	old.newQuiet("a", "--host", "opencode", "--role", "full-access")
	old.up()
	old.tellWord("a", "kumquat")
	now := *old
	now.root = filepath.Join(old.home, "restored")
	now.env = append(slices.Clone(old.env), "HERMIT_ROOT="+now.root)
	is.Equal(now.pipe(old.ok("backup", "-"), "restore", "-").code, 0)
	now.up()
	for word, w := range map[string]*world{"salak": &now, "durian": old} {
		w.ok("send", "a", word+" "+script(step{Shell: "echo " + word + " >> here"}, step{Text: "done"}))
		is.Equal(w.read("a/here"), word+"\n")
		requireWords(t, saw(word), "kumquat")
		is.Equal(strings.Count(saw(word), "SCRIPT"), 2) // it has heard nothing of the other's
	}
}
