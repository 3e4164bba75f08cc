package hermit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	defaultGrace = 2 * time.Second
	maxGrace     = 8 * time.Second
	killLimit    = 10 * time.Second
	// lookEvery is how often the grace period looks for new processes.
	lookEvery = 100 * time.Millisecond
)

// A hunt finds the processes of one group and ends them. It remembers what it
// has found, because killing a parent destroys the evidence against its children.
type hunt struct {
	record
	// shared is a session that members are in but that is not theirs.
	shared   int
	known    map[int]uint64 // the start time of each member, by pid
	sessions map[int]bool   // sessions that hold only members, and the spared
	refused  map[int]proc   // members that we have no right to signal
}

func newHunt(r record) *hunt {
	return &hunt{record: r, known: map[int]uint64{}, sessions: map[int]bool{}, refused: map[int]proc{}}
}

func (h *hunt) end(signal os.Signal, grace time.Duration) error {
	began := time.Now()
	if signal == nil {
		signal = syscall.SIGTERM
	}
	left, err := h.find()
	if grace >= 0 && err == nil {
		left, err = h.ask(left, signal, began.Add(min(cmp.Or(grace, defaultGrace), maxGrace)))
	}
	for deadline := began.Add(killLimit); err == nil && len(left) > 0 && time.Now().Before(deadline); {
		left, err = h.freeze(left, deadline)
		// Children go first: the system wakes stopped ones that lose their parent.
		for _, p := range slices.Backward(left) {
			h.send(p, os.Kill)
		}
		if err == nil {
			h.await(left, earlier(deadline, time.Now().Add(lookEvery)))
			left, err = h.find()
		}
	}
	if err != nil {
		return fmt.Errorf("list the processes: %w", err)
	}
	for _, p := range left {
		err = errors.Join(err, fmt.Errorf("pid %d (%s) still runs after %v and SIGKILL", p.pid, p.name, killLimit))
	}
	for _, p := range h.refused {
		if p.alive() {
			err = errors.Join(err, fmt.Errorf("pid %d (%s) runs as another user, who has to end it: %w", p.pid, p.name, os.ErrPermission))
		}
	}
	return err
}

// ask sends the polite signal, and returns who was left at its last look. A
// process born meanwhile may be doing another's cleaning up, so it is asked
// only when all who were asked before have gone.
func (h *hunt) ask(left []proc, signal os.Signal, deadline time.Time) (_ []proc, err error) {
	var asked []proc
	for err == nil && len(left) > 0 && time.Now().Before(deadline) {
		if len(asked) == 0 {
			asked = left
			for _, p := range asked {
				h.send(p, signal, sigCont)
			}
		}
		asked = h.await(asked, earlier(deadline, time.Now().Add(lookEvery)))
		if time.Now().Before(deadline) { // else freeze is about to look
			left, err = h.find()
		}
	}
	return left, err
}

// freeze stops the members until a look finds no new one, so that none can
// leave a child behind as it is killed.
func (h *hunt) freeze(members []proc, deadline time.Time) ([]proc, error) {
	stopped := map[int]bool{}
	for {
		before := len(stopped)
		for _, p := range members {
			if !stopped[p.pid] {
				stopped[p.pid] = true
				h.send(p, sigStop)
			}
		}
		if len(stopped) == before || time.Until(deadline) < time.Second {
			return members, nil
		}
		found, err := h.find()
		if err != nil {
			return members, err
		}
		// One that became a tmux server, say, just as it was stopped is let go.
		for _, p := range members {
			if _, still := h.known[p.pid]; !still {
				h.send(p, sigCont)
			}
		}
		members = found
	}
}

func (h *hunt) send(p proc, signals ...os.Signal) {
	if errors.Is(send(p, signals...), os.ErrPermission) {
		h.refused[p.pid] = p
	}
}

// await waits for processes to end, and returns nothing if all have.
func (h *hunt) await(procs []proc, deadline time.Time) []proc {
	for pause := 200 * time.Microsecond; len(procs) > 0 && time.Now().Before(deadline); {
		if _, refused := h.refused[procs[0].pid]; refused || !procs[0].alive() {
			procs = procs[1:]
			continue
		}
		time.Sleep(min(pause, time.Until(deadline)))
		pause = min(2*pause, 5*time.Millisecond)
	}
	return procs
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// find returns the live members that can be signalled, oldest first.
func (h *hunt) find() ([]proc, error) {
	table, err := listProcs()
	if err != nil {
		return nil, err
	}
	// The number of a session that has emptied is free for anyone's use.
	inUse := map[int]bool{}
	for _, p := range table {
		inUse[p.session] = true
	}
	maps.DeleteFunc(h.sessions, func(session int, _ bool) bool { return !inUse[session] })

	l := look{hunt: h, table: table, self: os.Getpid(), envs: map[int][]string{}}
	members := l.members()
	clear(h.known)
	for _, p := range members {
		h.known[p.pid] = p.start
	}
	members = slices.DeleteFunc(members, func(p proc) bool {
		r, refused := h.refused[p.pid]
		return p.zombie || refused && r.start == p.start
	})
	slices.SortFunc(members, func(a, b proc) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.pid, b.pid)) })
	return members, nil
}

type verdict int

const (
	stranger verdict = iota
	member
	spared // and so are its descendants, whatever they carry
)

// A look judges one reading of the process table.
type look struct {
	*hunt
	table    map[int]proc
	self     int
	envs     map[int][]string
	verdicts map[int]verdict
}

// members judges every process, and again while that proves more sessions ours.
func (l *look) members() (members []proc) {
	for before := -1; len(l.sessions) > before; {
		before, members, l.verdicts = len(l.sessions), nil, make(map[int]verdict, len(l.table))
		for _, p := range l.table {
			if l.judge(p) == member {
				members = append(members, p)
			}
		}
		// A session is entered only by birth, so a member's was begun by a member.
		// The checks are for a marker that was copied into someone else's.
		for _, p := range members {
			head, led := l.table[p.session]
			if p.session > 0 && p.session != l.shared && p.session != l.table[l.self].session &&
				(!led || head.zombie || l.judge(head) == member) {
				l.sessions[p.session] = true
			}
		}
	}
	return members
}

func (l *look) judge(p proc) verdict {
	v, done := l.verdicts[p.pid]
	if !done {
		l.verdicts[p.pid] = stranger // a table read piecemeal can hold a loop
		v = l.weigh(p)
		l.verdicts[p.pid] = v
	}
	return v
}

func (l *look) weigh(p proc) verdict {
	switch {
	case p.pid == l.self:
		// A fleet that one of its agents restarted sweeps a group that it is in.
		if l.marked(p) || l.inherited(p) == member {
			return spared
		}
		return stranger
	case slices.ContainsFunc(l.Leaders, func(lead leader) bool { return lead.is(p) }):
		return member
	case multiplexes(p):
		return spared
	case p.start < l.Since:
		return stranger
	}
	inherited := l.inherited(p)
	if inherited == spared || l.foreign(detachment(l.environ(p))) {
		return spared
	}
	start, known := l.known[p.pid]
	if inherited == member || known && start == p.start || l.sessions[p.session] ||
		slices.ContainsFunc(l.Leaders, func(lead leader) bool { return lead.begot(p) }) ||
		l.marked(p) && !l.foreign(pane(l.environ(p))) {
		return member
	}
	return stranger
}

func (l *look) inherited(p proc) verdict {
	if parent, ok := l.table[p.parent]; ok && parent.start <= p.start {
		return l.judge(parent)
	}
	return stranger
}

func (l *look) marked(p proc) bool {
	return l.Marker != "" && slices.Contains(markers(l.environ(p)), l.Marker)
}

func (l *look) environ(p proc) []string {
	env, read := l.envs[p.pid]
	if !read && !p.zombie {
		env = environ(p)
		l.envs[p.pid] = env
	}
	return env
}
