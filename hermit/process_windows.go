package hermit

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const clockUnit = 100 * time.Nanosecond

// Windows has no such signals, and send ignores them.
const sigStop, sigCont = syscall.Signal(-1), syscall.Signal(-2)

// clock returns the start time that a process born now would have.
func clock() uint64 {
	var now windows.Filetime
	windows.GetSystemTimeAsFileTime(&now)
	return uint64(now.Nanoseconds() / int64(clockUnit))
}

// bootID is constant: start times are dates, so no two boots share one.
func bootID() string { return "windows" }

// open returns a handle, which keeps pid from being reused until it is closed.
func open(pid int, access uint32) (windows.Handle, proc, error) {
	h, err := windows.OpenProcess(access|windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return 0, proc{}, err
	}
	var created, other windows.Filetime
	if err := windows.GetProcessTimes(h, &created, &other, &other, &other); err != nil {
		return 0, proc{}, errors.Join(err, windows.CloseHandle(h))
	}
	var info windows.PROCESS_BASIC_INFORMATION
	_ = windows.NtQueryInformationProcess(h, windows.ProcessBasicInformation, unsafe.Pointer(&info), uint32(unsafe.Sizeof(info)), nil)
	event, _ := windows.WaitForSingleObject(h, 0)
	return h, proc{
		pid: pid, parent: int(info.InheritedFromUniqueProcessId),
		start: uint64(created.Nanoseconds() / int64(clockUnit)), zombie: event == windows.WAIT_OBJECT_0,
	}, nil
}

func readProc(pid int) (proc, bool) {
	h, p, err := open(pid, 0)
	if err == nil {
		_ = windows.CloseHandle(h)
	}
	return p, err == nil
}

func listProcs() (map[int]proc, error) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(snapshot)
	table := map[int]proc{}
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		if p, ok := readProc(int(entry.ProcessID)); ok {
			table[p.pid] = p
		}
	}
	return table, nil
}

func environ(proc) []string { return nil }
func multiplexes(proc) bool { return false }
func awaitExit(int)         {} // only sessions need the time of a leader's end

// tether does nothing, since a job object ends with its owner anyway.
func tether(*exec.Cmd, os.Signal) {}

// send ends p on any signal that asks for its end: Windows has no polite one.
func send(p proc, signals ...os.Signal) error {
	if s, ok := signals[0].(syscall.Signal); ok && s <= 0 {
		return nil
	}
	h, now, err := open(p.pid, windows.PROCESS_TERMINATE)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(h)
	if now.start != p.start || now.zombie {
		return os.ErrProcessDone
	}
	_ = windows.TerminateProcess(h, 1) // refused only if it is ending already
	return nil
}

// A job is what the system offers to hold a group together: a job object.
type job struct{ handle windows.Handle }

// start has the child join the job before it runs, so that no grandchild is missed.
func (j *job) start(cmd *exec.Cmd, detached bool) error {
	var attr syscall.SysProcAttr
	if cmd.SysProcAttr != nil {
		attr = *cmd.SysProcAttr
	}
	cmd.SysProcAttr = &attr
	attr.CreationFlags |= windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	size := uint32(unsafe.Sizeof(limits))
	if detached {
		attr.CreationFlags |= windows.DETACHED_PROCESS
		// Asking to leave a job that forbids it would fail the start.
		err := windows.QueryInformationJobObject(0, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), size, nil)
		if err == nil && limits.BasicLimitInformation.LimitFlags&windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK != 0 {
			attr.CreationFlags |= windows.CREATE_BREAKAWAY_FROM_JOB
		}
	}
	if j.handle == 0 {
		limits = windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION{}
		limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
		if !detached {
			limits.BasicLimitInformation.LimitFlags |= windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
		}
		h, err := windows.CreateJobObject(nil, nil)
		if err != nil {
			return fmt.Errorf("make a job object: %w", err)
		}
		if _, err := windows.SetInformationJobObject(h, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), size); err != nil {
			return fmt.Errorf("make a job object: %w", errors.Join(err, windows.CloseHandle(h)))
		}
		j.handle = h
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := j.admit(cmd.Process.Pid); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return fmt.Errorf("put %s in a job object: %w", cmd.Path, err)
	}
	return nil
}

// admit puts a suspended process in the job, and lets it run.
func (j *job) admit(pid int) error {
	h, _, err := open(pid, windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(h)
	if err := windows.AssignProcessToJobObject(j.handle, h); err != nil {
		return err
	}
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(snapshot)
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(snapshot, &entry); err == nil; err = windows.Thread32Next(snapshot, &entry) {
		if int(entry.OwnerProcessID) == pid {
			thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
			if err != nil {
				return err
			}
			_, err = windows.ResumeThread(thread)
			return errors.Join(err, windows.CloseHandle(thread))
		}
	}
	return err
}

// end reports whether the system ended the whole group by itself.
func (j *job) end() (bool, error) {
	if j.handle == 0 {
		return false, nil
	}
	if err := windows.TerminateJobObject(j.handle, 1); err != nil {
		return true, fmt.Errorf("end a job object: %w", err)
	}
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_               [4]int64
		_, _, active, _ uint32
	}
	for deadline := time.Now().Add(killLimit); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		err := windows.QueryInformationJobObject(j.handle, windows.JobObjectBasicAccountingInformation,
			uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
		if err != nil || accounting.active == 0 {
			err, j.handle = errors.Join(err, windows.CloseHandle(j.handle)), 0
			return true, err
		}
	}
	return true, fmt.Errorf("%d processes still run after %v", accounting.active, killLimit)
}
