package internal

import (
	"errors"
	"runtime"
	"syscall"
	"time"
)

// busyPatience is how long another program may keep a file open.
const busyPatience = 2 * time.Second

// WhenFree runs an operation on a file. Windows refuses to rename, replace or
// remove one that anyone has open, if only to read it, so there it tries again
// for a while.
func WhenFree(operation func() error) error {
	if runtime.GOOS != "windows" {
		return operation()
	}
	return retryBusy(operation)
}

func retryBusy(operation func() error) error {
	const accessDenied, sharingViolation = syscall.Errno(5), syscall.Errno(32) // on Windows
	deadline := time.Now().Add(busyPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := operation()
		if !errors.Is(err, accessDenied) && !errors.Is(err, sharingViolation) || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
