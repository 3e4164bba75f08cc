package hermit

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
)

// Adopt puts on record, in a Detached group, a process that a multiplexer
// started for us. Its environment must have come from a call of [Detach] for it
// alone: whatever carries that marker joins the group.
func (g *Group) Adopt(p Process) error {
	if !g.Detached || g.Records == "" {
		return errors.New("only a detached group with records can adopt a process")
	}
	found, _ := readProc(p.PID)
	env := environ(found)
	if !p.Alive() {
		return fmt.Errorf("pid %d: %w", p.PID, os.ErrProcessDone)
	}
	r := record{
		Marker: cmp.Or(detachment(env), detachedPrefix+rand.Text()), // macOS may hide it
		Boot:   p.Boot, Since: p.Start, Owner: g.Owner, Detached: true,
		Leaders: []leader{{PID: p.PID, Start: p.Start}},
	}
	r.note(env)
	inherited := readStamps(p.PID)
	r.restamp(inherited, inherited.inside(&r), listProcs)
	unstampServer(p.PID)
	return r.save(g.Records)
}

// unstampServer takes the stamps off the multiplexer above pid, if we started
// it. While it has one, that group cannot tell its own daemons from the panes'.
func unstampServer(pid int) {
	line := lineage(pid)
	i := slices.IndexFunc(line, multiplexes)
	if i < 1 || detachment(environ(line[i])) == "" {
		return
	}
	for _, p := range line[1 : i+1] { // zellij has a process of ours in between
		inherited := readStamps(p.pid)
		writeStamps(p.pid, inherited, inherited.cleared())
	}
}

// Under reports whether p is the process with that pid, or descends from it.
func (p Process) Under(pid int) bool {
	return p.Alive() && slices.ContainsFunc(lineage(p.PID), func(q proc) bool { return q.pid == pid })
}
