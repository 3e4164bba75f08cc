//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/matryer/is"
	"golang.org/x/sys/unix"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// onSmallDisk runs the test again in a user and mount namespace of its own,
// where the world's root is a small tmpfs.
func onSmallDisk(t *testing.T, test func(w *world)) {
	t.Parallel()
	is := is.New(t)
	if bin := os.Getenv("SMALL_DISK_HERMITCTL"); bin != "" {
		w := &world{t: t, bin: bin}
		w.home, w.env = hermittest.Scratch(t)
		w.root = filepath.Join(w.home, "hermits")
		is.NoErr(os.Mkdir(w.root, 0o755))
		if err := unix.Mount("small", w.root, "tmpfs", 0, "size=96m"); err != nil {
			hermittest.Skip(t, "needs to mount a tmpfs in a user namespace: "+err.Error())
		}
		t.Cleanup(func() { _ = unix.Unmount(w.root, unix.MNT_DETACH) })
		test(w)
		return
	}
	bin, err := binary(t)
	is.NoErr(err)
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), "SMALL_DISK_HERMITCTL="+bin)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Unshareflags: syscall.CLONE_NEWNS, Cloneflags: syscall.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
		// Not root, as whom Claude refuses full access.
		UidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: 1000, HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	switch {
	case err != nil && cmd.Process == nil:
		hermittest.Skip(t, "needs user namespaces: "+err.Error())
	case err != nil:
		t.Fatalf("%v\n%s", err, out)
	case strings.Contains(string(out), "--- SKIP"):
		t.Skip(string(out))
	}
}

// fillDisk leaves the root no free block, and takes any that comes free.
func fillDisk(w *world) (mend func()) {
	is := is.New(w.t)
	f, err := os.Create(filepath.Join(w.root, ".filler"))
	for block := make([]byte, 1<<20); err == nil; {
		_, err = f.Write(block)
	}
	is.True(errors.Is(err, syscall.ENOSPC))
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for block := make([]byte, 1<<20); ; {
			select {
			case <-stop:
				return
			case <-time.After(time.Millisecond):
				_, _ = f.Write(block)
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		is.NoErr(errors.Join(f.Close(), os.Remove(f.Name())))
	}
}

func freezeDisk(w *world) (mend func()) {
	// It is refused for as long as a file is open for writing.
	w.eventually("the disk is read-only", func() bool { return unix.Mount("", w.root, "", unix.MS_REMOUNT|unix.MS_RDONLY, "") == nil })
	return func() { is.New(w.t).NoErr(unix.Mount("", w.root, "", unix.MS_REMOUNT, "")) }
}

func eachBadDisk(t *testing.T, test func(w *world, spoil func(*world) func(), full bool)) {
	t.Parallel()
	for name, spoil := range map[string]func(*world) func(){"full": fillDisk, "read-only": freezeDisk} {
		t.Run(name, func(t *testing.T) { onSmallDisk(t, func(w *world) { test(w, spoil, name == "full") }) })
	}
}

func TestBadDiskUnderRunningTurns(t *testing.T) {
	eachBadDisk(t, func(w *world, spoil func(*world) func(), full bool) {
		is := is.New(w.t)
		claudeModel, codexModel, server := w.useClaude(), w.useCodex(), w.useTelegram()
		hosts := []string{"claude", "codex"}
		if full {
			slices.Reverse(hosts)
		}
		_, finishing := w.newOnBot(server, "a", "--host", hosts[0])
		bot, hanging := w.newOnBot(server, "b", "--host", hosts[1])
		_, local := w.newOnBot(server, "c", "--host", "codex")
		fleet := w.up()
		killOnceSent := func(agents string) { // a kill before a send is noted would rightly show the reply twice
			w.eventually("the queues are empty", func() bool {
				left, _ := filepath.Glob(filepath.Join(w.root, ".hermit/agents", agents, "queue/[0-9]*"))
				return len(left) == 0
			})
			fleet.kill()
		}
		work := func(name string) string { // the files are beside the root, on a good disk
			return script(step{Shell: "echo $$ >~/" + name + "; until [ -e ~/go-" + name + " ]; do sleep 0.1; done"}, step{Text: name + " has finished"})
		}
		finishing.Say(work("a"))
		hanging.Say(work("b"))
		local.Say(work("c"))
		w.processIn("../a")
		shell, localShell := w.processIn("../b"), w.processIn("../c")
		mend := spoil(w)

		hanging.Say(script(step{Text: "kept by Telegram"}))
		w.expect(hanging, "cannot write to its disk")
		before := len(bot.Calls("getUpdates"))
		polls, err := bot.WaitCalls(w.waiting(), "getUpdates", before+3)
		is.NoErr(err)
		is.True(polls[before+2].Time.Sub(polls[before].Time) >= 5*time.Second) // polling backs off
		is.Equal(bot.Pending(), 1)                                             // and has acknowledged nothing

		hanging.Say("/stop")
		w.expect(hanging, "Stopped. The conversation is kept")
		is.True(!shell.Alive())
		is.True(strings.Contains(w.ok("send", "c", "/stop"), "Stopped"))
		is.True(!localShell.Alive())
		is.Equal(w.run("send", "c", "not stored").code, 1)

		w.write("../go-a", "")
		w.expect(finishing, "a has finished")
		if full { // a read-only disk can keep no mark of the turn's end
			killOnceSent("a")
			fleet = w.up()
		}
		is.Equal(countText(hanging, "kept by Telegram"), 0)
		mend()
		w.expect(hanging, "kept by Telegram")

		killOnceSent("*")
		w.up()
		finishing.Say(script(step{Text: "and goes on"}))
		w.expect(finishing, "and goes on")
		is.Equal(countText(finishing, "a has finished"), 1)
		is.Equal(countText(hanging, "kept by Telegram"), 1)
		again := func(prompt string) bool { return strings.Contains(prompt, "was interrupted. Part of the work") }
		is.True(!slices.ContainsFunc(claudeModel.Requests(), func(r claudetest.Request) bool { return again(r.Prompt) }))
		is.True(!slices.ContainsFunc(codexModel.Requests(), func(r codextest.Request) bool { return again(r.Prompt) }))
	})
}

func TestBadDiskUnderTheFleetsOwnSteps(t *testing.T) {
	eachBadDisk(t, func(w *world, spoil func(*world) func(), _ bool) {
		is := is.New(w.t)
		w.useEcho()
		server := w.useTelegram()
		_, chat := w.newOnBot(server, "a")
		w.newQuiet("b")
		unpaired := server.NewBot("b_bot")
		is.Equal(w.pipe(unpaired.Token, "token", "b").code, 0)
		w.up().kill()
		// An upgrade, which wants a new copy of the program, and a problem to report.
		is.NoErr(os.Chtimes(filepath.Join(w.root, ".hermit/bin/hermitctl"), time.Time{}, time.Unix(1, 0)))
		w.write("c.toml", "colour = 'red'\n")
		mend := spoil(w)

		fleet := w.up()
		w.expect(chat, "colour")
		fleet.expect("b_bot?start=")
		pairing := unpaired.Direct(owner)
		pairing.Say("/start " + regexp.MustCompile(`start=(\w+)`).FindStringSubmatch(fleet.output())[1])
		fleet.expect("was not stored")
		chat.Say("/pause")
		chat.Say("behind the pause")
		chat.Say("/status")
		w.expect(chat, "The disk cannot be written")
		is.Equal(countText(chat, "paused")+countText(pairing, "Paired"), 0) // nothing is promised that is not stored

		mend()
		w.expect(pairing, "Paired")
		w.expect(chat, "Queued. The fleet is paused")
		w.eventually("the socket is open", func() bool { return w.run("send", "a", "/resume").code == 0 })
		w.expect(chat, "behind the pause")
		w.newQuiet("d") // which has the fleet look at its files
		w.eventually("the problem is on record", func() bool {
			problems, _ := filepath.Glob(filepath.Join(w.root, ".hermit/problems/*.txt"))
			return slices.ContainsFunc(problems, func(path string) bool {
				return strings.Contains(w.read(strings.TrimPrefix(path, w.root)), "colour")
			})
		})
	})
}
