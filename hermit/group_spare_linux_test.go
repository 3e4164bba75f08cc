package hermit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestBystandersAreNotSignalled(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	ours := &hermit.Group{Records: y.records, Grace: shortGrace}
	y.start(ours, `echo $$ >ours; echo $HERMIT_GROUPS >marker; `+stay)
	y.start(&hermit.Group{Records: y.records}, `echo $$ >sibling; `+stay)
	y.start(&hermit.Group{Records: filepath.Join(y.dir, "other")}, `echo $$ >other-fleet; `+stay)
	// A person's shell, in which they run one command with the group's marker.
	shell := y.sh(`echo $$ >shell
		sleep 600 & echo $! >namesake
		HERMIT_GROUPS=x$(cat marker) NOT_HERMIT_GROUPS=$(cat marker) sleep 600 & echo $! >lookalike
		HERMIT_GROUPS=$(cat marker) bash -c '` + stay + `' & exec sleep 600`)
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	is.NoErr(shell.Start())
	defer func() { _ = shell.Process.Kill(); _ = shell.Wait() }()
	y.await("ready")
	target := y.process("ours")

	is.NoErr(hermit.Sweep(y.records))
	is.True(untouched(target)) // its owner lives
	is.NoErr(ours.Kill())
	is.True(!target.Alive())
	for _, name := range []string{"sibling", "other-fleet", "shell", "namesake", "lookalike"} {
		is.True(untouched(y.process(name)))
	}
}

func TestSweepDoesNotTrustABarePID(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	g := new(hermit.Group)
	y.start(g, `echo $$ >head; echo $HERMIT_GROUPS >marker; `+stay)
	// A daemon, in a session whose first process has gone.
	ended := y.sh(`sleep 600 & echo $! >daemon`)
	is.NoErr(g.Run(t.Context(), ended))
	head, daemon := y.process("head"), y.process("daemon")
	marker, err := os.ReadFile(filepath.Join(y.dir, "marker"))
	is.NoErr(err)

	write := func(marker, boot string, pid int, start, until uint64) {
		is.NoErr(hermit.WriteFile(filepath.Join(y.records, marker+".json"), fmt.Appendf(nil,
			`{"marker":%q,"boot":%q,"since":1,"leaders":[{"pid":%d,"start":%d,"until":%d}]}`, marker, boot, pid, start, until)))
	}
	write("REUSED", head.Boot, head.PID, head.Start-1, 0)
	write("REUSEDSESSION", head.Boot, ended.Process.Pid, 1, head.Start-1)
	write("REUSEDSESSIONNOEND", head.Boot, ended.Process.Pid, 1, 0)
	write(strings.TrimSpace(string(marker)), "an earlier boot", head.PID, head.Start, 0)
	is.NoErr(hermit.WriteFile(filepath.Join(y.records, "TORN.json"), []byte(`{"mark`)))
	for _, p := range []hermit.Process{head, daemon} {
		_, traced := hermit.Trace(y.records, p.PID)
		is.True(!traced)
	}
	is.NoErr(hermit.Sweep(y.records))
	is.True(untouched(head) && untouched(daemon))
	is.Equal(y.recorded(), nil)

	// The same records, but true, do end them.
	write("HEAD", head.Boot, head.PID, head.Start, 0)
	write("SESSION", head.Boot, ended.Process.Pid, 1, daemon.Start)
	is.NoErr(hermit.Sweep(y.records))
	is.Equal(y.running(), nil)
	is.NoErr(hermit.Sweep(filepath.Join(y.dir, "missing")))
}

func TestASweeperInsideTheGroupSurvives(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	old := y.sh("exec env " + asOwner("fleet", `echo $$ >agent; until [ -e go ]; do sleep 0.02; done; `+asOwner("sweeper", stay)+" & wait"))
	is.NoErr(old.Start())
	agent := y.process("agent")
	is.NoErr(old.Process.Kill())
	_ = old.Wait()
	is.NoErr(os.WriteFile(filepath.Join(y.dir, "go"), nil, 0o600))
	is.True(untouched(y.process("sweeper.pid")))
	is.True(!agent.Alive())
}

func TestDetachedIsSpared(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	g := &hermit.Group{Records: y.records, Grace: shortGrace}
	// The launcher lives on, so the detached group is among g's descendants.
	y.start(g, asOwner("detached", `env -i sleep 600 & echo $! >child; (setsid sleep 600 & echo $! >daemon); echo $$ >head; `+stay))
	launcher, kept := y.process("detached.pid"), []hermit.Process{y.process("head"), y.process("child"), y.process("daemon")}
	intact := func() bool { return !slices.ContainsFunc(kept, func(p hermit.Process) bool { return !untouched(p) }) }

	is.NoErr(g.Kill())
	is.True(!launcher.Alive())
	is.NoErr(hermit.Sweep(y.records))
	is.NoErr((&hermit.Group{Records: y.records, Owner: hermit.Owner{Agent: "another"}, Detached: true}).Kill())
	is.True(intact())

	is.NoErr((&hermit.Group{Records: y.records, Owner: hermit.Owner{Agent: "detached"}, Detached: true}).Kill())
	is.Equal(y.running(), nil)
	is.Equal(y.recorded(), nil)
}

func TestAGroupInsideADetachedProgram(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	y.env = hermit.Detach(append(y.env, "HERMIT_GROUPS=OUTER", "TMUX=/tmp/tmux-0/default,1,0"))
	is.True(!strings.Contains(strings.Join(y.env, " "), "OUTER"))
	g := new(hermit.Group)
	y.start(g, `(setsid sleep 600 &); `+stay)
	is.NoErr(g.Kill())
	is.Equal(y.running(), nil)
}

// paneScript leaves three processes: the pane's own, an orphan and a daemon.
const paneScript = `#!/bin/bash
cd "$HOME"; (sleep 600 & echo $! >orphan); (setsid sleep 600 & echo $! >daemon)
echo $PPID >server; echo $$ >pane; echo "$HERMIT_GROUPS" >pane-markers; ` + stay

func TestMultiplexersAreSpared(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"tmux":            `tmux -f /dev/null new-session -d ./pane.sh`,
		"tmux descendant": `tmux -f /dev/null -D & until tmux -N new-session -d ./pane.sh; do sleep 0.05; done`,
		"zellij":          `SHELL=$PWD/pane.sh ZELLIJ_SOCKET_DIR=$PWD/z zellij attach -b work`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hermittest.Program(t, strings.Fields(name)[0])
			is, y := is.New(t), newYard(t)
			is.NoErr(os.WriteFile(filepath.Join(y.dir, "pane.sh"), []byte(paneScript), 0o700))
			g := &hermit.Group{Grace: shortGrace}
			y.start(g, `echo $$ >agent; `+script+`; exec sleep 600`)
			agent, server := y.process("agent"), y.process("server")
			defer func() { _ = syscall.Kill(server.PID, syscall.SIGKILL) }()
			markers, _ := os.ReadFile(filepath.Join(y.dir, "pane-markers"))
			is.True(len(markers) > 1) // the pane does carry our marker

			is.NoErr(g.Kill())
			is.True(!agent.Alive())
			for _, file := range []string{"server", "pane", "orphan", "daemon"} {
				is.True(untouched(y.process(file)))
			}
		})
	}
}

func TestAFleetInAPaneStillOwnsItsGroups(t *testing.T) {
	t.Parallel()
	hermittest.Program(t, "tmux")
	is, y := is.New(t), newYard(t)
	script := strings.Replace(asOwner("fleet", `(setsid sleep 600 & echo $! >daemon); echo $$ >agent; `+stay), `"$0"`, os.Args[0], 1)
	is.NoErr(os.WriteFile(filepath.Join(y.dir, "pane.sh"), []byte("echo $$ >pane; "+script+"; sleep 600"), 0o600))
	is.NoErr(y.sh(`tmux -f /dev/null new-session -d bash pane.sh`).Run())
	defer func() { _ = y.sh("tmux kill-server").Run() }()
	fleet, agent, daemon := y.process("fleet.pid"), y.process("agent"), y.process("daemon")
	is.NoErr(syscall.Kill(fleet.PID, syscall.SIGKILL))
	y.until("the fleet's end", func() bool { return !fleet.Alive() })
	is.NoErr(hermit.Sweep(y.records))
	is.True(!agent.Alive() && !daemon.Alive())

	// And a pane's process is ended when it is the one that is named.
	pane := y.process("pane")
	is.NoErr(pane.Kill(nil, 0))
	is.True(!pane.Alive())
}
