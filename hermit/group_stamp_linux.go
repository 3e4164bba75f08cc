package hermit

import (
	"bytes"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// stampLimits are the limits behind [stamps], with their rows in /proc. Linux
// ignores the first two, and the third for all but real-time threads.
var stampLimits = [len(stamps{})]struct {
	resource int
	row      string
}{
	{unix.RLIMIT_LOCKS, "\nMax file locks"},
	{unix.RLIMIT_RSS, "\nMax resident set"},
	{unix.RLIMIT_RTTIME, "\nMax realtime timeout"},
}

// readStamps reads /proc, because prlimit refuses to tell of a process that has
// changed its user or group, as ssh-agent and nginx do.
func readStamps(pid int) (s stamps) {
	var buf [2048]byte
	table, _ := readPart(pid, "limits", buf[:])
	for i, limit := range stampLimits {
		_, row, _ := bytes.Cut(table, []byte(limit.row))
		soft, _, _ := bytes.Cut(bytes.TrimLeft(row, " "), []byte(" "))
		if string(soft) == "unlimited" {
			s[i] = unlimited
		} else if n, err := strconv.ParseUint(string(soft), 10, 64); err == nil {
			s[i] = stamp(n)
		}
	}
	return s
}

// writeStamps sets the limits in which to differs from from, and reports
// whether it could.
func writeStamps(pid int, from, to stamps) bool {
	for i, limit := range stampLimits {
		if from[i] != to[i] && unix.Prlimit(pid, limit.resource, &unix.Rlimit{Cur: uint64(to[i]), Max: unix.RLIM_INFINITY}, nil) != nil {
			return false
		}
	}
	return true
}

// listProcsFrom returns at least the process pid and those born since. Pids are
// given out in order, so that is seldom more than a few.
func listProcsFrom(pid int) (map[int]proc, error) {
	load, _ := os.ReadFile("/proc/loadavg")
	last, _ := strconv.Atoi(string(bytes.TrimSpace(load[bytes.LastIndexByte(load, ' ')+1:])))
	if last < pid || last > pid+1000 {
		return listProcs()
	}
	table := map[int]proc{}
	for ; pid <= last; pid++ {
		if p, ok := readProc(pid); ok {
			table[pid] = p
		}
	}
	return table, nil
}
