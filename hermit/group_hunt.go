package hermit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	defaultGrace = 2 * time.Second
	maxGrace     = 8 * time.Second
	killLimit    = 10 * time.Second
	// limitPerGroup is added to killLimit for each further group of a hunt, since
	// a busy system needs seconds to tear thousands of processes down.
	limitPerGroup = 20 * time.Millisecond
	// lookEvery is how often the grace period looks for new processes.
	lookEvery = 100 * time.Millisecond
)

// A target is a group that is being ended. It remembers what has been found,
// because killing a parent destroys the evidence against its children.
type target struct {
	record
	// shared is a session that members are in but that is not theirs.
	shared   int
	known    map[int]uint64 // the start time of each member, by pid
	sessions map[int]bool   // sessions that hold only members, and the spared
	refused  map[int]proc   // members that we have no right to signal
	// stampUntil is the start of the oldest spared process seen with the stamp.
	stampUntil uint64

	left  []proc // the members that the last scan found, oldest first
	asked []proc // those that have had the polite signal, and may still run
	err   error  // why the group has not ended, once the hunt is over
}

func newTarget(r record) *target {
	return &target{
		record: r, known: map[int]uint64{}, sessions: map[int]bool{}, refused: map[int]proc{},
		stampUntil: math.MaxUint64,
	}
}

// end ends this group alone.
func (t *target) end(signal os.Signal, grace time.Duration) error {
	endAll([]*target{t}, signal, grace)
	return t.err
}

func (t *target) send(p proc, signals ...os.Signal) {
	if errors.Is(send(p, signals...), os.ErrPermission) {
		t.refused[p.pid] = p
	}
}

// await waits for processes to end, and returns nothing if all have.
func (t *target) await(procs []proc, deadline time.Time) []proc {
	for pause := 200 * time.Microsecond; len(procs) > 0; {
		if _, refused := t.refused[procs[0].pid]; refused || !procs[0].alive() {
			procs = procs[1:]
			continue
		}
		if !time.Now().Before(deadline) {
			break
		}
		time.Sleep(min(pause, time.Until(deadline)))
		pause = min(2*pause, 5*time.Millisecond)
	}
	return procs
}

func (t *target) survivors(limit time.Duration) (err error) {
	for _, p := range t.left {
		err = errors.Join(err, fmt.Errorf("pid %d (%s) still runs after %v and SIGKILL", p.pid, p.name, limit))
	}
	for _, p := range t.refused {
		if p.alive() {
			err = errors.Join(err, fmt.Errorf("pid %d (%s) runs as another user, who has to end it: %w", p.pid, p.name, os.ErrPermission))
		}
	}
	return err
}

// A hunt ends groups in step, so that they share each scan of the process table
// and one grace period.
type hunt struct {
	targets  []*target // those that have members left
	deadline time.Time
	scanTime time.Duration // how long the last scan took
}

// endAll ends the targets, and sets the err of each that did not end.
func endAll(targets []*target, signal os.Signal, grace time.Duration) {
	if len(targets) == 0 {
		return
	}
	limit := killLimit + time.Duration(len(targets)-1)*limitPerGroup
	h := hunt{targets: slices.Clone(targets), deadline: time.Now().Add(limit)}
	err := h.run(signal, grace)
	for _, t := range targets {
		t.err = t.survivors(limit)
	}
	if err != nil {
		for _, t := range h.targets {
			t.err = fmt.Errorf("list the processes: %w", err)
		}
	}
}

// run sends each signal at least once, however slow the machine is.
func (h *hunt) run(signal os.Signal, grace time.Duration) error {
	if signal == nil {
		signal = syscall.SIGTERM
	}
	latest := time.Now().Add(maxGrace)
	err := h.find()
	if grace >= 0 && err == nil {
		until := time.Now().Add(cmp.Or(grace, defaultGrace))
		err = h.ask(signal, earlier(until, latest))
	}
	for err == nil && len(h.targets) > 0 {
		err = h.kill()
		if time.Now().After(h.deadline) {
			break
		}
	}
	return err
}

// ask sends the polite signal, and waits. A process born meanwhile may be doing
// another's cleaning up, so it is asked only when all of its group who were
// asked before have gone.
func (h *hunt) ask(signal os.Signal, until time.Time) error {
	for len(h.targets) > 0 {
		for _, t := range h.targets {
			if len(t.asked) == 0 {
				t.asked = t.left
				for _, p := range t.asked {
					t.send(p, signal, sigCont)
				}
			}
		}
		// A large scan gets as long a rest, and must not run past the grace period.
		next := time.Now().Add(max(lookEvery, h.scanTime))
		if next.Add(h.scanTime).After(until) {
			next = until
		}
		for _, t := range h.targets {
			t.asked = t.await(t.asked, next)
		}
		if !time.Now().Before(until) {
			return nil // freeze is about to look
		}
		if err := h.find(); err != nil || !time.Now().Before(until) {
			return err
		}
	}
	return nil
}

// kill is one round of SIGKILL.
func (h *hunt) kill() error {
	err := h.freeze()
	for _, t := range h.targets {
		// Children go first: the system wakes stopped ones that lose their parent.
		for _, p := range slices.Backward(t.left) {
			t.send(p, os.Kill)
		}
	}
	if err != nil {
		return err
	}
	next := time.Now().Add(max(lookEvery, h.scanTime))
	for _, t := range h.targets {
		t.await(t.left, next)
	}
	return h.find()
}

// freeze stops the members until a scan finds no new one, so that none can
// leave a child behind as it is killed.
func (h *hunt) freeze() error {
	stopped := map[*target]map[int]proc{}
	for _, t := range h.targets {
		stopped[t] = map[int]proc{}
	}
	for {
		settled := true
		for _, t := range h.targets {
			for _, p := range t.left {
				if _, done := stopped[t][p.pid]; !done {
					stopped[t][p.pid] = p
					settled = false
					t.send(p, sigStop)
				}
			}
		}
		if settled || time.Until(h.deadline) < time.Second {
			return nil
		}
		if err := h.find(); err != nil {
			return err
		}
		// One that became a tmux server, say, just as it was stopped is let go.
		for t, procs := range stopped {
			for pid, p := range procs {
				if _, still := t.known[pid]; !still {
					t.send(p, sigCont)
					delete(procs, pid)
				}
			}
		}
	}
}

// find scans once for all targets, and drops those that have no member left.
func (h *hunt) find() error {
	began := time.Now()
	table, err := listProcs()
	if err != nil {
		return err
	}
	s := newScan(table, h.targets)
	for _, t := range h.targets {
		t.update(s)
	}
	h.targets = slices.DeleteFunc(h.targets, func(t *target) bool { return len(t.left) == 0 })
	h.scanTime = time.Since(began)
	return nil
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
