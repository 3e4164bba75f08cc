package hermit

import "hash/fnv"

// A stamp is a group's marker as a number. On Linux it is kept in a soft
// resource limit, which every descendant inherits and anyone can read, whatever
// the process does to its environment. It is far too large to limit anything.
type stamp uint64

const (
	stampPrefix stamp = 0x68 << 56 // tells a stamp from a limit that someone set
	stampBits   stamp = 1<<56 - 1
	unlimited   stamp = 1<<64 - 1
)

func stampOf(marker string) stamp {
	h := fnv.New64a()
	h.Write([]byte(marker))
	return stampPrefix | stamp(h.Sum64())&stampBits
}

// stamps holds the limits that a process can carry stamps in: one for each
// group that it is in, outermost first.
type stamps [3]stamp

// cleared returns s as it is outside of all groups.
func (s stamps) cleared() stamps {
	for i, value := range s {
		if value&^stampBits == stampPrefix {
			s[i] = unlimited
		}
	}
	return s
}

// inside returns s with r's stamp in the first limit that is free, if one is.
func (s stamps) inside(r *record) stamps {
	if r.Detached {
		s = s.cleared()
	}
	for i, value := range s {
		if value == unlimited {
			s[i] = stampOf(r.Marker)
			break
		}
	}
	return s
}

// restamp changes the stamps of those of r's members that still have from. list
// returns the processes to consider.
func (r *record) restamp(from, to stamps, list func() (map[int]proc, error)) {
	t := newTarget(*r)
	// A member can fork between the listing and its turn, so go round again.
	for round, changed := 0, from != to; changed && round < 8; round++ {
		table, _ := list() // a process that is missed still has the other evidence
		t.update(newScan(table, []*target{t}))
		changed = false
		for _, p := range t.left {
			if readStamps(p.pid) == from && writeStamps(p.pid, from, to) {
				changed = true
			}
		}
	}
}
