package hermit

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// A Process names one process for good: a later one with the same pid differs.
type Process struct {
	PID int `json:"pid"`
	// Start is when it started, in the system's own unit, and Boot names the boot.
	Start uint64 `json:"start"`
	Boot  string `json:"boot"`
}

// FindProcess identifies the live process that has pid now. A zombie is not live.
func FindProcess(pid int) (Process, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return Process{}, fmt.Errorf("pid %d: %w", pid, os.ErrProcessDone)
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" {
		return Process{}, fmt.Errorf("pid %d: %w", pid, os.ErrProcessDone)
	}
	start, _ := strconv.ParseUint(fields[19], 10, 64)
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return Process{pid, start, strings.TrimSpace(string(boot))}, err
}

// Alive reports whether p itself still runs.
func (p Process) Alive() bool {
	now, err := FindProcess(p.PID)
	return err == nil && now == p
}

// started returns p's start by the wall clock.
func (p Process) started() time.Time {
	uptime, _ := os.ReadFile("/proc/uptime")
	var seconds float64
	_, _ = fmt.Sscan(string(uptime), &seconds)
	return time.Now().Add(time.Duration(p.Start)*10*time.Millisecond - time.Duration(seconds*float64(time.Second)))
}
