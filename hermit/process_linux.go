package hermit

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// clockUnit is USER_HZ, the same on every architecture that Go supports.
const clockUnit = 10 * time.Millisecond

// clock returns the start time that a process born now would have.
func clock() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return uint64(now.Nano() / int64(clockUnit))
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

// readPart reads a file of /proc/PID into buf, or a larger one if need be. A
// scan does so twice for each process, and os.ReadFile takes three times the
// system calls.
func readPart(pid int, file string, buf []byte) ([]byte, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	for {
		n, err := unix.Pread(fd, buf, 0)
		if err != nil || n < len(buf) {
			return buf[:max(n, 0)], err
		}
		buf = make([]byte, 4*len(buf))
	}
}

func readProc(pid int) (proc, bool) {
	p, _, ok := readStat(pid)
	return p, ok
}

func readStat(pid int) (p proc, loading, ok bool) {
	var buf [1024]byte
	stat, _ := readPart(pid, "stat", buf[:])
	return parseStat(stat)
}

// parseStat reads /proc/PID/stat. loading says that the process is in the
// middle of execve, where it seems to have no environment.
func parseStat(stat []byte) (p proc, loading, ok bool) {
	const exitingOrKernel = 0x4 | 0x200000
	open, shut := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 1 || shut < open {
		return proc{}, false, false
	}
	fields := strings.Fields(string(stat[shut+1:]))
	if len(fields) < 24 {
		return proc{}, false, false
	}
	field := func(n int) uint64 { // numbered as in proc(5)
		v, _ := strconv.ParseUint(fields[n-3], 10, 64)
		return v
	}
	p = proc{parent: int(field(4)), session: int(field(6)), start: field(22), name: string(stat[open+1 : shut])}
	p.pid, _ = strconv.Atoi(string(stat[:open-1]))
	// A process whose first thread has ended shows as Z while the others run.
	p.zombie = fields[0] == "X" || fields[0] == "Z" && field(20) <= 1
	return p, field(26) == 0 && field(9)&exitingOrKernel == 0, p.pid > 0
}

func listProcs() (map[int]proc, error) {
	table, tried := map[int]proc{}, map[string]bool{}
	// A process can fork and exit between the listing and the reading, so list
	// again until nothing is new. On a busy machine that may be never.
	for round, before := 0, -1; round < 4 && len(tried) > before; round++ {
		before = len(tried)
		dir, err := os.Open("/proc")
		if err != nil {
			return nil, err
		}
		names, err := dir.Readdirnames(-1)
		_ = dir.Close()
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if name[0] > '9' || tried[name] {
				continue
			}
			tried[name] = true
			pid, _ := strconv.Atoi(name)
			if p, ok := readProc(pid); ok {
				table[pid] = p
			}
		}
	}
	return table, nil
}

// environ returns the environment that p was given, or nil if it is hidden.
func environ(p proc) []string {
	var buf [16 << 10]byte
	data, err := readPart(p.pid, "environ", buf[:])
	for try, loading := 0, true; err == nil && len(data) == 0 && loading && try < 200; try++ {
		if _, loading, _ = readStat(p.pid); loading {
			time.Sleep(time.Millisecond)
		}
		data, err = readPart(p.pid, "environ", buf[:])
	}
	return strings.Split(string(data), "\x00")
}

// multiplexes reports whether p is a tmux or zellij server.
func multiplexes(p proc) bool {
	if p.name == "zellij" {
		args, _ := readPart(p.pid, "cmdline", make([]byte, 1024))
		return slices.Contains(strings.Split(string(args), "\x00"), "--server")
	}
	return p.name == "tmux: server"
}

// tether has signal, by default SIGTERM, sent to cmd when the thread that starts it ends.
func tether(cmd *exec.Cmd, signal os.Signal) {
	var attr syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attr = *cmd.SysProcAttr
	}
	attr.Pdeathsig = syscall.SIGTERM
	if s, ok := signal.(syscall.Signal); ok && s != 0 {
		attr.Pdeathsig = s
	}
	cmd.SysProcAttr = &attr
}

// awaitExit returns when our child has ended, and leaves it for its Wait.
func awaitExit(pid int) {
	var info unix.Siginfo
	for unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
	}
}
