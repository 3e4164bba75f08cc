package hermit

import (
	"cmp"
	"maps"
	"math"
	"os"
	"slices"
)

// A scan is one reading of the process table. It is indexed by each kind of
// evidence, so that finding a group's members costs only as much as the group.
type scan struct {
	table     map[int]proc
	self      int
	byParent  map[int][]proc
	bySession map[int][]proc
	byMarker  map[string][]proc
	byStamp   map[stamp][]proc
	labels    map[int]label
}

// A label is what a process's environment says of where it belongs.
type label struct {
	markers          []string
	detachment, pane string
}

func newScan(table map[int]proc, targets []*target) *scan {
	s := &scan{
		table: table, self: os.Getpid(), labels: map[int]label{},
		byParent: map[int][]proc{}, bySession: map[int][]proc{},
		byMarker: map[string][]proc{}, byStamp: map[stamp][]proc{},
	}
	since := uint64(math.MaxUint64)
	for _, t := range targets {
		if t.Marker != "" {
			since = min(since, t.Since)
		}
	}
	for _, p := range table {
		s.byParent[p.parent] = append(s.byParent[p.parent], p)
		s.bySession[p.session] = append(s.bySession[p.session], p)
		if p.start < since || p.zombie {
			continue
		}
		for _, marker := range s.label(p).markers {
			s.byMarker[marker] = append(s.byMarker[marker], p)
		}
		for _, st := range readStamps(p.pid) {
			s.byStamp[st] = append(s.byStamp[st], p)
		}
	}
	return s
}

func (s *scan) label(p proc) label {
	l, read := s.labels[p.pid]
	if !read && !p.zombie {
		env := environ(p)
		l = label{markers: markers(env), detachment: detachment(env), pane: pane(env)}
		s.labels[p.pid] = l
	}
	return l
}

// update sets t.left to the live members in s that can be signalled.
func (t *target) update(s *scan) {
	// The number of a session that has emptied is free for anyone's use.
	maps.DeleteFunc(t.sessions, func(session int, _ bool) bool { return s.bySession[session] == nil })

	l := look{target: t, scan: s, stamped: map[int]bool{}}
	members := l.members()
	clear(t.known)
	for _, p := range members {
		t.known[p.pid] = p.start
	}
	t.left = slices.DeleteFunc(members, func(p proc) bool {
		r, refused := t.refused[p.pid]
		return p.zombie || refused && r.start == p.start
	})
	slices.SortFunc(t.left, func(a, b proc) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.pid, b.pid)) })
}

type verdict int

const (
	stranger verdict = iota
	member
	spared // and so are its descendants, whatever they carry
)

// A look judges the processes of one scan for one target.
type look struct {
	*target
	*scan
	stamped  map[int]bool // the pids whose stamp counts as evidence
	verdicts map[int]verdict
}

// members judges the suspects, and again while that proves more sessions ours.
func (l *look) members() (members []proc) {
	l.readStamp()
	for before := -1; len(l.sessions) > before; {
		before = len(l.sessions)
		members = nil
		l.verdicts = map[int]verdict{}
		seen := map[int]bool{}
		for queue := l.suspects(); len(queue) > 0; queue = queue[1:] {
			p := queue[0]
			if !seen[p.pid] && l.judge(p) == member {
				members = append(members, p)
				queue = append(queue, l.byParent[p.pid]...)
			}
			seen[p.pid] = true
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

// readStamp fills l.stamped. A spared process hands the stamp down as a member
// does: a tmux server would to a daemon that a person starts in one of its
// panes. So the stamp proves nothing of a process born since such a one.
func (l *look) readStamp() {
	if l.Marker == "" {
		return
	}
	l.verdicts = map[int]verdict{}
	bearers := l.byStamp[stampOf(l.Marker)]
	for _, p := range bearers {
		v := l.judge(p)
		if v == spared || v == stranger && (p.pid == l.self || l.foreign(l.label(p).pane)) {
			l.stampUntil = min(l.stampUntil, p.start)
		}
	}
	for _, p := range bearers {
		l.stamped[p.pid] = p.start < l.stampUntil
	}
}

// suspects lists each process that could be a member other than by descent.
func (l *look) suspects() []proc {
	suspects := slices.Concat(l.byMarker[l.Marker], l.byStamp[stampOf(l.Marker)])
	add := func(pid int) {
		if p, ok := l.table[pid]; ok {
			suspects = append(suspects, p)
		}
	}
	for _, lead := range l.Leaders {
		add(lead.PID)
		suspects = append(suspects, l.bySession[lead.PID]...)
	}
	for pid := range l.known {
		add(pid)
	}
	for session := range l.sessions {
		suspects = append(suspects, l.bySession[session]...)
	}
	return suspects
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
	if inherited == spared || l.foreign(l.label(p).detachment) {
		return spared
	}
	start, known := l.known[p.pid]
	if inherited == member || known && start == p.start || l.sessions[p.session] || l.stamped[p.pid] ||
		slices.ContainsFunc(l.Leaders, func(lead leader) bool { return lead.begot(p) }) ||
		l.marked(p) && !l.foreign(l.label(p).pane) {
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
	return l.Marker != "" && slices.Contains(l.label(p).markers, l.Marker)
}
