//go:build unix

package hermit

import (
	"os"
	"os/exec"
	"syscall"
)

const (
	sigStop = syscall.SIGSTOP
	sigCont = syscall.SIGCONT
)

// send signals p, and never a later process with its pid: on Linux,
// os.FindProcess holds a pidfd from before the check until the signal.
func send(p proc, signals ...os.Signal) error {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	if !p.alive() {
		return os.ErrProcessDone
	}
	for _, signal := range signals {
		if err := handle.Signal(signal); err != nil {
			return err
		}
	}
	return nil
}

// A job is what the system offers to hold a group together: here, sessions.
type job struct{}

func (*job) start(cmd *exec.Cmd, _ bool) error {
	var attr syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attr = *cmd.SysProcAttr
	}
	attr.Setsid, attr.Setpgid = true, false // a session leader cannot change its process group
	cmd.SysProcAttr = &attr
	return cmd.Start()
}

// end reports whether the system ended the whole group by itself.
func (*job) end() (bool, error) { return false, nil }
