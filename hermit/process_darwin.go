package hermit

import (
	"encoding/binary"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const clockUnit = time.Microsecond

// clock returns the start time that a process born now would have.
func clock() uint64 {
	var now unix.Timeval
	_ = unix.Gettimeofday(&now)
	return uint64(now.Nano() / int64(clockUnit))
}

var bootID = sync.OnceValue(func() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
})

func fromKinfo(k *unix.KinfoProc) proc {
	const zombie = 5 // SZOMB
	p := proc{
		pid:    int(k.Proc.P_pid),
		parent: int(k.Eproc.Ppid),
		start:  uint64(k.Proc.P_starttime.Nano() / int64(clockUnit)),
		name:   unix.ByteSliceToString(k.Proc.P_comm[:]),
		zombie: k.Proc.P_stat == zombie,
	}
	if session, err := unix.Getsid(p.pid); err == nil {
		p.session = session
	}
	return p
}

func readProc(pid int) (proc, bool) {
	k, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid <= 0 || int(k.Proc.P_pid) != pid {
		return proc{}, false
	}
	return fromKinfo(k), true
}

func listProcs() (map[int]proc, error) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make(map[int]proc, len(all))
	for i := range all {
		if p := fromKinfo(&all[i]); p.pid > 0 {
			table[p.pid] = p
		}
	}
	return table, err
}

// procArgs reads kern.procargs2: a count, the program's path, padding, that
// many arguments, and the environment.
func procArgs(pid int) (args, env []string) {
	data, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(data) < 4 {
		return nil, nil
	}
	_, rest, _ := strings.Cut(string(data[4:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	count := min(int(binary.NativeEndian.Uint32(data)), len(words))
	return words[:count], words[count:]
}

// environ returns the environment that p was given, or nil if it is hidden.
func environ(p proc) []string {
	_, env := procArgs(p.pid)
	return env
}

// multiplexes reports whether p is a tmux or zellij server.
func multiplexes(p proc) bool {
	if p.name == "zellij" {
		args, _ := procArgs(p.pid)
		return slices.Contains(args, "--server")
	}
	return p.name == "tmux" && p.parent == 1 && p.session == p.pid // it keeps its client's name here
}

// tether does nothing: macOS tells no process of its parent's death unasked.
func tether(*exec.Cmd, os.Signal) {}

// awaitExit returns when our child has ended, and leaves it for its Wait.
func awaitExit(pid int) {
	queue, err := unix.Kqueue()
	if err != nil {
		return
	}
	defer unix.Close(queue)
	events := []unix.Kevent_t{{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}}
	for {
		if _, err := unix.Kevent(queue, events, make([]unix.Kevent_t, 1), nil); err != unix.EINTR {
			return
		}
	}
}
