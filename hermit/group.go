package hermit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// markerVar lists the markers of the groups that a process is in, outermost
	// first, with colons between.
	markerVar = "HERMIT_GROUPS"
	// detachedPrefix starts a marker that cuts off the groups around it.
	detachedPrefix = "detached-"
	// pipeDelay is how long Wait lets a stray process hold the pipes open.
	pipeDelay = time.Second
)

// StopsDaemons says whether [Group.Kill] on this system also ends a daemon that
// has lost its parent, its session and its environment. It is false on macOS,
// where nothing then ties such a process to its group.
const StopsDaemons = runtime.GOOS == "linux" || runtime.GOOS == "windows"

// An Owner says on whose behalf a group runs.
type Owner struct {
	Agent string `json:"agent,omitempty"`
	Role  Role   `json:"role,omitempty"`
	Aside bool   `json:"aside,omitempty"`
}

// A Group is a set of commands, with all that they start, that can be ended
// whole. It follows a process that ignores signals, calls setsid, forks twice
// or clears its environment. The zero value is ready, and the methods may be
// called concurrently.
//
// Each command starts in a new session, with a random marker in HERMIT_GROUPS. A
// process is a member if it descends from one, is in a session that one began,
// or carries the marker. On Linux the marker is also stamped, as a number too
// large to limit anything, on the first of ulimit -x, -m and -R that is
// unlimited, which finds a daemon that has hidden its environment. A name or a
// bare pid is never evidence: pid, start time and boot are checked before each
// signal. On Windows a group is a job object, with no signal and no grace.
//
// It is no sandbox. These escape:
//   - A daemon with no parent, session, environment or stamp. The stamp does not
//     count for one born after a process that Kill spares, while that runs, and
//     a command is stamped some milliseconds after it starts.
//   - A process that keeps changing its pid, or poses as tmux or zellij.
//   - Another user's process, which Kill names in its error.
//   - Work handed to a service, such as systemd, Docker, cron or ssh.
type Group struct {
	// Records is a folder in which to keep a record, so that [Sweep] can end
	// the group if this process dies, and [Trace] can name it. The default is
	// to keep none.
	Records string
	// Owner is what Trace returns for the group's processes.
	Owner Owner
	// Signal asks the processes to end. The default is SIGTERM. Signal 0 only
	// waits, for processes that have been asked in another way.
	Signal os.Signal
	// Grace is how long they have before SIGKILL: 2 s by default, 8 s at most,
	// and no time if negative.
	Grace time.Duration
	// Detached makes the group outlive this process, the groups that this
	// process is in, and Sweep. A later process can end it with the Kill of a
	// Detached group that has the same Records and Owner.
	Detached bool
	// Tethered has the system send Signal to each command if this process dies,
	// so that it does no more work before a Sweep. Only Linux can; on Windows
	// every group ends with this process. A Detached group is never tethered.
	Tethered bool

	mu     sync.Mutex
	record *record // nil until the first Start, and after Kill
	unlock func()
	job    job
}

// Group returns a group for the processes of the session, which is Tethered,
// and on record if the session has an Agent.
func (s Spec) Group() *Group {
	g := &Group{Owner: Owner{Role: s.Role, Aside: s.Aside}, Tethered: true}
	if s.Agent != nil {
		g.Records, g.Owner.Agent = s.Agent.Root.Groups(), s.Agent.Name
	}
	return g
}

// Start starts cmd in the group, in a new session and so with no controlling
// terminal. The caller calls cmd.Wait. Unless cmd.WaitDelay is set, that returns
// exec.ErrWaitDelay if a stray process still holds cmd's pipes a second after
// cmd has ended. If cmd was made with a context, its end kills the whole group.
func (g *Group) Start(cmd *exec.Cmd) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	first := g.record == nil
	if first {
		if err := g.open(); err != nil {
			return err
		}
	}
	cmd.Env = g.mark(cmd.Environ())
	if cmd.WaitDelay == 0 {
		cmd.WaitDelay = pipeDelay
	}
	if cmd.Cancel != nil {
		cmd.Cancel = g.Kill
	}
	g.record.note(cmd.Env)
	// The record comes first, so that no crash can leave a process without one.
	err := g.record.save(g.Records)
	if err == nil {
		err = g.launch(cmd)
	}
	if err != nil && first {
		_, _ = g.job.end()
		_ = g.close()
	}
	return err
}

// launch starts cmd, and leaves a goroutine to watch it.
func (g *Group) launch(cmd *exec.Cmd) error {
	r := g.record
	if !g.Tethered || g.Detached {
		p, err := g.spawn(cmd)
		if err == nil {
			go g.watch(r, p)
		}
		return err
	}
	tether(cmd, g.Signal)
	started := make(chan error)
	go func() {
		// The signal comes when the starting thread ends, so that has to outlast cmd.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		p, err := g.spawn(cmd)
		started <- err
		if err == nil {
			g.watch(r, p)
		}
	}()
	return <-started
}

// spawn starts cmd, stamps it and records it as a leader.
func (g *Group) spawn(cmd *exec.Cmd) (proc, error) {
	ours := readStamps(os.Getpid())
	its := ours.inside(g.record)
	if err := g.job.start(cmd, g.Detached); err != nil {
		return proc{}, err
	}
	// Go cannot set a limit between fork and exec, so cmd is stamped as it
	// starts to run, and then whatever it was quick enough to fork.
	pid := cmd.Process.Pid
	writeStamps(pid, ours, its)
	p, ok := readProc(pid)
	if !ok {
		return proc{pid: pid}, nil
	}
	g.record.add(leader{PID: p.pid, Start: p.start})
	if its != ours {
		r := g.record.clone()
		catchUp := func() { r.restamp(ours, its, func() (map[int]proc, error) { return listProcsFrom(pid) }) }
		catchUp()
		time.AfterFunc(lookEvery, catchUp) // a fork that is under way shows in no listing
	}
	_ = g.record.save(g.Records) // without it, a sweep still has the marker
	return p, nil
}

// Run starts cmd and waits for it. If ctx ends first, Run kills the whole group
// and its error wraps context.Cause(ctx). Otherwise whatever cmd left running
// lives on until Kill.
func (g *Group) Run(ctx context.Context, cmd *exec.Cmd) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := g.Start(cmd); err != nil {
		return err
	}
	waited := make(chan error, 1)
	go func() { waited <- cmd.Wait() }()
	select {
	case err := <-waited:
		if errors.Is(err, exec.ErrWaitDelay) {
			return nil
		}
		return err
	case <-ctx.Done():
	}
	if err := g.Kill(); err != nil {
		return errors.Join(context.Cause(ctx), err) // cmd may be what cannot be killed
	}
	<-waited
	return context.Cause(ctx)
}

// Kill sends Signal to every process of the group, waits for Grace at most, and
// then kills until none is left. It returns within 10 s, with an error that
// names any survivor. It spares tmux and zellij servers with their panes, and
// what was started detached. Kill may be repeated, and the group used again.
func (g *Group) Kill() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.record != nil {
		ended, err := g.job.end()
		if !ended {
			g.record.markLeadersAlive()
			err = newTarget(*g.record).end(g.Signal, g.Grace)
		}
		if err != nil {
			return err
		}
		if err := g.close(); err != nil {
			return err
		}
	}
	if !g.Detached || g.Records == "" {
		return nil
	}
	return endRecords(g.Records, g.Signal, g.Grace, func(r record) bool { return r.Detached && r.Owner == g.Owner })
}

func (g *Group) open() (err error) {
	r := &record{Marker: rand.Text(), Boot: bootID(), Since: clock(), Owner: g.Owner, Detached: g.Detached}
	if g.Detached {
		r.Marker = detachedPrefix + r.Marker
	} else if g.Records != "" {
		if g.unlock, err = tryLock(r.path(g.Records, lockExt)); err != nil {
			return fmt.Errorf("record a process group: %w", err)
		}
	}
	g.record = r
	return nil
}

func (g *Group) close() error {
	err := g.record.remove(g.Records, g.unlock)
	g.record, g.unlock = nil, nil
	return err
}

// watch notes when a leader ends, for from then on its pid may be reused.
func (g *Group) watch(r *record, p proc) {
	awaitExit(p.pid)
	now := clock()
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.IndexFunc(r.Leaders, func(l leader) bool { return l.is(p) })
	if g.record == r && i >= 0 {
		r.Leaders[i].Until = now
		if !r.Detached { // another process may have removed that record
			_ = r.save(g.Records)
		}
	}
}

// mark adds the group's marker to env, after those of the groups around it.
func (g *Group) mark(env []string) []string {
	if g.Detached {
		return withMarkers(env, g.record.Marker)
	}
	outer := markers(env)
	if outer == nil { // a command with an environment of its own is still inside
		outer = markers(os.Environ())
	}
	outer = slices.DeleteFunc(outer, func(m string) bool { return m == g.record.Marker })
	return withMarkers(env, append(outer, g.record.Marker)...)
}

// Detach returns env (the process's environment if nil) for a program that is
// to outlive the groups that this process is in. Their markers are replaced by
// one that tells them to spare it, so it must not hide its environment.
func Detach(env []string) []string {
	if env == nil {
		env = os.Environ()
	}
	return withMarkers(env, detachedPrefix+rand.Text())
}

func withMarkers(env []string, markers ...string) []string {
	env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return strings.HasPrefix(pair, markerVar+"=") })
	return append(env, markerVar+"="+strings.Join(markers, ":"))
}

func markers(env []string) []string {
	if list := lookup(env, markerVar); list != "" {
		return strings.Split(list, ":")
	}
	return nil
}
