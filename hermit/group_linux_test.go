package hermit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

const shortGrace = 50 * time.Millisecond

// A yard is a scratch folder that a test's processes run in. They are counted
// by their working directory, which the code under test knows nothing of.
type yard struct {
	testing.TB
	dir, records string
	env          []string
}

func newYard(t testing.TB) *yard {
	y := &yard{TB: t}
	y.dir, y.env = hermittest.Scratch(t)
	y.records = filepath.Join(y.dir, "groups")
	t.Cleanup(func() {
		for _, pid := range y.running() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	})
	return y
}

func (y *yard) sh(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", script, os.Args[0])
	cmd.Dir, cmd.Env = y.dir, y.env
	return cmd
}

// start runs a script in g, and waits until it has made the file "ready". The
// script can call this binary as "$0".
func (y *yard) start(g *hermit.Group, script string) *exec.Cmd {
	y.Helper()
	cmd := y.sh(script)
	is.New(y).NoErr(g.Start(cmd))
	y.Cleanup(func() { _ = g.Kill(); _ = cmd.Wait() })
	y.await("ready")
	is.New(y).NoErr(os.Remove(filepath.Join(y.dir, "ready")))
	return cmd
}

func (y *yard) running() (pids []int) {
	links, _ := filepath.Glob("/proc/[0-9]*")
	for _, link := range links {
		if dir, _ := os.Readlink(link + "/cwd"); dir == y.dir {
			pid, _ := strconv.Atoi(filepath.Base(link))
			pids = append(pids, pid)
		}
	}
	return pids
}

func (y *yard) until(what string, happened func() bool) {
	y.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			y.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (y *yard) has(file string) bool {
	_, err := os.Stat(filepath.Join(y.dir, file))
	return err == nil
}

func (y *yard) await(file string) {
	y.Helper()
	y.until(file, func() bool { return y.has(file) })
}

// process returns the process whose pid a script writes to file.
func (y *yard) process(file string) hermit.Process {
	y.Helper()
	var pid int
	y.until(file, func() bool {
		data, _ := os.ReadFile(filepath.Join(y.dir, file))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return pid > 0
	})
	p, err := hermit.FindProcess(pid)
	is.New(y).NoErr(err)
	return p
}

func (y *yard) recorded() []string {
	files, _ := filepath.Glob(filepath.Join(y.records, "*"))
	return files
}

// untouched reports whether p runs on: neither ended nor left stopped.
func untouched(p hermit.Process) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID))
	return p.Alive() && !bytes.Contains(stat, []byte(") T "))
}

// asOwner is shell for a process that runs script in a recorded group, and stays.
func asOwner(kind, script string) string {
	return fmt.Sprintf(`GROUP_TEST_OWNER=%s GROUP_TEST_SCRIPT='%s' "$0" -test.run='^TestGroupOwnerProcess$'`,
		kind, strings.ReplaceAll(script, "'", `'\''`))
}

func TestGroupOwnerProcess(t *testing.T) {
	kind := os.Getenv("GROUP_TEST_OWNER")
	if kind == "" {
		return // it is a process for the other tests
	}
	is := is.New(t)
	if kind == "sweeper" {
		is.NoErr(hermit.Sweep("groups"))
	}
	g := hermit.Group{Records: "groups", Owner: hermit.Owner{Agent: kind}, Detached: kind == "detached"}
	g.Tethered = kind == "tethered" || kind == "detached"
	cmd := exec.Command("bash", "-c", os.Getenv("GROUP_TEST_SCRIPT"), os.Args[0])
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	is.NoErr(g.Start(cmd))
	is.NoErr(os.WriteFile(kind+".pid", []byte(strconv.Itoa(os.Getpid())), 0o600))
	time.Sleep(time.Hour)
}

// stamped is shell that waits until its group's Start has stamped it.
const stamped = `until [ "$(grep -cE ' [0-9]{19} ' /proc/$$/limits)" -gt "$(grep -cE ' [0-9]{19} ' /proc/$PPID/limits)" ]; do sleep 0.01; done; `

const stay = `touch ready; exec sleep 600`

var escapeAttempts = map[string]string{
	"ignores SIGTERM":             `trap "" TERM; sleep 600 & ` + stay,
	"setsid":                      `setsid bash -c 'trap "" TERM; ` + stay + `' & wait`,
	"double fork":                 `(setsid bash -c 'trap "" TERM; sleep 600 & ` + stay + `' &); sleep 600`,
	"leader gone":                 `setsid bash -c 'sleep 0.1; ` + stay + `' &`,
	"no environment":              `env -i setsid bash -c 'trap "" TERM; ` + stay + `' & wait`,
	"no environment, orphan":      `(env -i bash -c 'sleep 0.1; ` + stay + `' &); sleep 600`,
	"no environment, own session": `setsid bash -c '(env -i sleep 600 &); ` + stay + `' &`,
	"keeps starting children":     `trap "" TERM; for i in {1..1000}; do env -i setsid sleep 600 & touch ready; done; wait`,
	"starts a child as it dies":   `trap 'setsid sleep 600 & exit' TERM; touch ready; sleep 600 & wait`,
	"stopped":                     `sleep 600 & kill -STOP $!; ` + stay,
	"odd name":                    `cp "$(command -v sleep)" ') Z 1 (x'; setsid './) Z 1 (x' 600 & ` + stay,
	"daemon with no environment":  stamped + `setsid -f env -i bash -c '` + stay + `'`,
	"daemon of a group inside":    asOwner("inner", stamped+`setsid -f env -i bash -c '`+stay+`'`),
	"a group inside":              asOwner("inner", `(setsid sleep 600 &); `+stay),
}

func TestKillLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, script := range escapeAttempts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, y := is.New(t), newYard(t)
			g := &hermit.Group{Records: y.records, Grace: shortGrace}
			y.start(g, script)
			is.True(len(y.running()) > 0)
			is.NoErr(g.Kill())
			is.Equal(y.running(), nil)
			is.NoErr(g.Kill())
		})
	}
}

func TestSweepAfterTheOwnerIsKilled(t *testing.T) {
	t.Parallel()
	for name, script := range escapeAttempts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, y := is.New(t), newYard(t)
			owner := y.sh("exec env " + asOwner("fleet", strings.Replace(script, "1000", "40", 1)))
			is.NoErr(owner.Start())
			y.await("ready")
			y.await("fleet.pid")
			is.NoErr(owner.Process.Kill())
			_ = owner.Wait()
			is.True(len(y.running()) > 0)
			is.NoErr(hermit.Sweep(y.records))
			is.Equal(y.running(), nil)
			is.NoErr(hermit.Sweep(y.records)) // the first may have killed an inner group's owner
			is.Equal(y.recorded(), nil)
		})
	}
}

func TestSweepWaitsForAnotherSweep(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	owner := y.sh("exec env " + asOwner("fleet", `trap "touch asked" TERM; touch ready; for i in {1..600}; do sleep 0.1; done`))
	is.NoErr(owner.Start())
	y.await("ready")
	y.await("fleet.pid")
	is.NoErr(owner.Process.Kill())
	_ = owner.Wait()
	first := make(chan error)
	go func() { first <- hermit.Sweep(y.records) }()
	y.await("asked") // the first is in its grace period
	is.NoErr(hermit.Sweep(y.records))
	is.Equal(y.running(), nil)
	is.NoErr(<-first)
}

func TestKillFindsTheSessionOfAnEndedCommand(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	var g hermit.Group
	is.NoErr(g.Run(t.Context(), y.sh(`env -i bash -c '`+stay+`' &`)))
	y.await("ready")
	is.NoErr(g.Kill())
	is.Equal(y.running(), nil)
}

// Random trees of every way to wander off that a group promises to follow.
func TestKillRandomTrees(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		is, y, r := is.New(t), newYard(t), rand.New(rand.NewPCG(seed, 1))
		nodes := 0
		var grow func(depth int) string
		grow = func(depth int) string {
			nodes++
			name, script := "n"+strconv.Itoa(nodes), []string{"", "trap '' TERM\n"}[r.IntN(2)]
			for range min(depth, 1+r.IntN(3)) {
				ways := []string{"%s &", "setsid %s &", "(%s &)", "env -i %s &", "env -i setsid %s &", "(setsid %s &)", "(env -i setsid %s &)"}
				way := ways[r.IntN(len(ways))]
				script += fmt.Sprintf(way+"\n", "bash "+grow(depth-1))
			}
			is.NoErr(os.WriteFile(filepath.Join(y.dir, name), []byte(script+": >"+name+".up; exec sleep 600\n"), 0o600))
			return name
		}
		g := &hermit.Group{Grace: shortGrace}
		y.start(g, stamped+"touch ready; exec bash "+grow(3))
		for i := range nodes {
			y.await(fmt.Sprintf("n%d.up", i+1))
		}
		is.NoErr(g.Kill())
		if left := y.running(); left != nil {
			t.Fatalf("seed %d left %v", seed, left)
		}
	}
}

func TestKillAsksFirstAndWaitsNoLongerThanNeeded(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	g := &hermit.Group{Signal: syscall.SIGUSR1, Grace: time.Hour}
	cmd := y.start(g, `trap 'sleep 0.3 && touch saved; exit 7' USR1; sleep 600 & touch ready; wait`)
	began := time.Now()
	is.NoErr(g.Kill())
	is.True(time.Since(began) < 8*time.Second)
	is.True(y.has("saved")) // the child that did the cleaning up was left to it
	_ = cmd.Wait()
	is.Equal(cmd.ProcessState.ExitCode(), 7)
}

func TestKillIsBoundedWhateverTheGrace(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	g := &hermit.Group{Grace: time.Hour}
	y.start(g, `trap "" TERM; `+stay)
	is.NoErr(g.Kill()) // it would report a survivor at 10 s
	is.Equal(y.running(), nil)
}

func TestRun(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	g := &hermit.Group{Records: y.records}

	var out bytes.Buffer
	cmd := y.sh(`setsid sleep 600 & echo $! >job; echo done`)
	cmd.Stdout = &out
	is.NoErr(g.Run(t.Context(), cmd)) // though the job holds stdout
	is.Equal(out.String(), "done\n")
	job := y.process("job") // it survives a normal end

	var exit *exec.ExitError
	is.True(errors.As(g.Run(t.Context(), y.sh("exit 3")), &exit))
	is.True(errors.Is(g.Run(t.Context(), exec.Command("/no/such/program")), os.ErrNotExist))
	is.True(job.Alive())

	ctx, cancel := context.WithCancelCause(t.Context())
	ran := make(chan error)
	go func() { ran <- g.Run(ctx, y.sh(stay)) }()
	y.await("ready")
	cancel(hermit.ErrTimeout)
	is.Equal(<-ran, hermit.ErrTimeout)
	is.Equal(y.running(), nil) // the earlier job too
	is.Equal(y.recorded(), nil)

	is.Equal(g.Run(ctx, y.sh("touch late")), hermit.ErrTimeout)
	is.True(g.Start(exec.Command("/no/such/program")) != nil)
	is.True(!y.has("late"))
	is.Equal(y.recorded(), nil)
}

func TestACommandsOwnContextKillsTheGroup(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", `setsid sleep 600 & `+stay)
	cmd.Dir, cmd.SysProcAttr = y.dir, &syscall.SysProcAttr{Setpgid: true}
	is.NoErr(new(hermit.Group).Start(cmd))
	y.await("ready")
	cancel()
	is.True(cmd.Wait() != nil)
	is.Equal(y.running(), nil)
}

func TestStartAndKillAtOnce(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	g := &hermit.Group{Records: y.records, Grace: -1}
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() {
			cmd := y.sh(`setsid sleep 600 & exec sleep 600`)
			if err := errors.Join(g.Start(cmd), hermit.Sweep(y.records), g.Kill()); err != nil {
				t.Error(err)
			}
			_ = cmd.Wait()
		})
	}
	wg.Wait()
	is.Equal(y.running(), nil)
	is.Equal(y.recorded(), nil)
}

func TestNoRecordNoProcess(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	is.NoErr(os.WriteFile(y.records, nil, 0o600))
	cmd := y.sh(stay)
	is.True((&hermit.Group{Records: y.records}).Start(cmd) != nil)
	is.Equal(cmd.Process, nil)
}

func TestProcessKill(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	// The target shares a session and a marker with its parent, and is not to take it along.
	g := &hermit.Group{Detached: true}
	y.start(g, `echo $$ >parent; bash -c 'trap "" TERM; echo $$ >target; env -i setsid sleep 600 & `+stay+`' & exec sleep 600`)
	parent, target := y.process("parent"), y.process("target")

	for _, other := range []hermit.Process{{}, {PID: target.PID, Start: target.Start - 1, Boot: target.Boot}, {PID: target.PID, Start: target.Start, Boot: "another"}} {
		is.True(!other.Alive())
		is.NoErr(other.Kill(nil, -1))
	}
	is.True(untouched(target))

	is.NoErr(target.Kill(nil, shortGrace))
	is.Equal(y.running(), []int{parent.PID})
	is.True(untouched(parent))
	_, err := hermit.FindProcess(target.PID) // a zombie, since sleep reaps nothing
	is.True(errors.Is(err, os.ErrProcessDone))
}

func TestTrace(t *testing.T) {
	t.Parallel()
	is, y := is.New(t), newYard(t)
	root := hermit.Root(y.dir)
	g := hermit.Spec{Agent: &hermit.Agent{Root: root, Name: "outer"}, Role: hermit.Impl, Aside: true}.Group()
	is.Equal(g.Records, root.Groups())
	g.Records, g.Grace = y.records, shortGrace
	outer, inner := hermit.Owner{Agent: "outer", Role: hermit.Impl, Aside: true}, hermit.Owner{Agent: "inner"}

	kinds := func(who string) string {
		return strings.ReplaceAll(`echo $$ >WHO-leader
			(setsid bash -c 'echo $$ >WHO-marker; exec sleep 600' &)
			(env -i bash -c 'echo $$ >WHO-session; exec sleep 600' &)
			(setsid bash -c 'env -i bash -c "echo \$\$ >WHO-ancestors-marker; exec sleep 600" & wait' &)
			env -i setsid bash -c 'echo $$ >WHO-ancestry; exec sleep 600' &
			`, "WHO", who)
	}
	y.start(g, kinds("outer")+asOwner("inner", kinds("inner")+stay)+` &
		until [ -e inner.pid ]; do sleep 0.02; done
		HERMIT_GROUPS=$(basename "$(grep -l '"inner"' groups/*.json)" .json) bash -c 'echo $$ >outer-with-wrong-marker; exec sleep 600'`)
	for _, want := range []hermit.Owner{outer, inner} {
		for _, kind := range []string{"leader", "marker", "session", "ancestors-marker", "ancestry"} {
			if got, ok := hermit.Trace(y.records, y.process(want.Agent+"-"+kind).PID); !ok || got != want {
				t.Errorf("by %s: got %v, want %v", kind, got, want)
			}
		}
	}
	got, _ := hermit.Trace(y.records, y.process("outer-with-wrong-marker").PID)
	is.Equal(got, outer)
	for _, pid := range []int{os.Getpid(), 1, 0, -1, 1 << 30} {
		_, ok := hermit.Trace(y.records, pid)
		is.True(!ok)
	}
}
