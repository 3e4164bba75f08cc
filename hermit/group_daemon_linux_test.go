package hermit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// daemon is shell that leaves a process with no parent, session or environment
// of its starter's. Its pid is in file.
func daemon(file string) string {
	return `setsid -f env -i bash -c 'echo $$ >` + file + `; exec sleep 600'; until [ -s ` + file + ` ]; do sleep 0.01; done; `
}

func TestRealDaemonsEndWithTheirOwnGroupOnly(t *testing.T) {
	t.Parallel()
	for program, script := range map[string]string{
		"ssh-agent": `eval "$(ssh-agent -s -a WHO.sock)"; echo $SSH_AGENT_PID >WHO`, // hides its environment
		"perl":      `setsid -f perl -e '$0 = "server " x 2000; open F, ">WHO"; print F $$; close F; sleep 600'`,
		"env":       daemon("WHO") + "true",
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			hermittest.Program(t, program)
			is, y := is.New(t), newYard(t)
			of := func(who string) string { return strings.ReplaceAll(script, "WHO", who) }
			var ours, other hermit.Group
			is.NoErr(ours.Run(t.Context(), y.sh(stamped+of("ours"))))
			is.NoErr(other.Run(t.Context(), y.sh(stamped+of("other"))))
			is.NoErr(y.sh(of("persons")).Run())
			mine, others, persons := y.process("ours"), y.process("other"), y.process("persons")
			defer func() { _, _ = other.Kill(), persons.Kill(nil, -1) }()

			is.NoErr(ours.Kill())
			is.True(!mine.Alive())
			is.True(untouched(others) && untouched(persons))
		})
	}
}

func TestAStampLeavesALimitThatWasSet(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	owner := y.sh("ulimit -S -x 500; exec env " + asOwner("fleet", stamped+`ulimit -S -x >limit; `+daemon("daemon")+"touch ready"))
	is.NoErr(owner.Start())
	y.await("ready")
	y.await("fleet.pid")
	is.NoErr(owner.Process.Kill())
	_ = owner.Wait()
	limit, _ := os.ReadFile(filepath.Join(y.dir, "limit"))
	is.Equal(string(limit), "500\n")
	left := y.process("daemon")
	is.NoErr(hermit.Sweep(y.records))
	is.True(!left.Alive())
}

func TestDaemonsOfTheSparedAreSpared(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]string{
		"tmux":           `tmux -f /dev/null new-session -d bash spared.sh`,
		"Detach":         `HERMIT_GROUPS=detached-X setsid -f bash spared.sh`,
		"detached group": asOwner("detached", `until [ -e detached.pid ]; do sleep 0.01; done; exec bash spared.sh`) + " & true",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hermittest.Program(t, "tmux")
			is, y := is.New(t), newYard(t)
			is.NoErr(os.WriteFile(filepath.Join(y.dir, "spared.sh"), []byte(daemon("theirs")+stay), 0o600))
			g := &hermit.Group{Grace: shortGrace}
			y.start(g, stamped+daemon("ours")+"sleep 0.05; "+start+"; exec sleep 600")
			ours, theirs := y.process("ours"), y.process("theirs")
			is.NoErr(g.Kill())
			is.True(!ours.Alive())
			is.True(untouched(theirs))
		})
	}
}

// An agent spawns a worker, and so starts the tmux server. The pane has forked
// by the time that it is stamped.
func TestAnAdoptedPaneAndItsStarterEachKeepTheirDaemons(t *testing.T) {
	t.Parallel()
	hermittest.Program(t, "tmux")
	is, y := is.New(t), newYard(t)
	const adopted = `until [ -e adopted ]; do sleep 0.01; done; `
	is.NoErr(os.WriteFile(filepath.Join(y.dir, "pane.sh"), []byte(`(`+adopted+daemon("workers")+`) & echo $$ >pane; exec sleep 600`), 0o600))
	agent := &hermit.Group{Grace: shortGrace}
	y.start(agent, stamped+`HERMIT_GROUPS=detached-SERVER tmux -f /dev/null new-session -d -e HERMIT_GROUPS=detached-PANE bash pane.sh
		touch ready; `+adopted+daemon("agents")+"exec sleep 600")
	worker := &hermit.Group{Records: y.records, Detached: true, Grace: shortGrace}
	is.NoErr(worker.Adopt(y.process("pane")))
	is.NoErr(os.WriteFile(filepath.Join(y.dir, "adopted"), nil, 0o600))
	agents, workers := y.process("agents"), y.process("workers")

	is.NoErr(agent.Kill())
	is.True(!agents.Alive() && untouched(workers) && untouched(y.process("pane")))
	is.NoErr(worker.Kill())
	is.True(!workers.Alive())
}

func TestOnlyATetheredCommandEndsWithItsOwner(t *testing.T) {
	t.Parallel()
	for kind, ends := range map[string]bool{"tethered": true, "fleet": false, "detached": false} {
		is, y := is.New(t), newYard(t)
		owner := y.sh("exec env " + asOwner(kind, `trap "touch asked; exit" TERM; echo $$ >command
			until [ -e go ]; do sleep 0.02; done; touch went-on`))
		is.NoErr(owner.Start())
		command := y.process("command")
		is.NoErr(owner.Process.Kill())
		_ = owner.Wait()
		is.NoErr(os.WriteFile(filepath.Join(y.dir, "go"), nil, 0o600))
		y.until("the command's end", func() bool { return !command.Alive() })
		is.Equal(y.has("asked"), ends)
		is.Equal(y.has("went-on"), !ends)
	}
}

func TestATetheredCommandOutlivesTheThreadThatAskedForIt(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	g := hermit.Spec{}.Group()
	is.True(g.Tethered)
	cmd := y.sh(`until [ -e go ]; do sleep 0.02; done`)
	thread := make(chan int)
	var start func()
	start = func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		if syscall.Gettid() == os.Getpid() {
			defer runtime.UnlockOSThread() // Go never ends the main thread
			done := make(chan struct{})
			go func() { start(); close(done) }()
			<-done
			return
		}
		if err := g.Start(cmd); err != nil {
			t.Error(err)
		}
		thread <- syscall.Gettid()
	}
	go start()
	task := fmt.Sprintf("/proc/self/task/%d", <-thread)
	y.until("the thread's end", func() bool {
		_, err := os.Stat(task)
		return err != nil
	})
	is.NoErr(os.WriteFile(filepath.Join(y.dir, "go"), nil, 0o600))
	is.NoErr(cmd.Wait())
}
