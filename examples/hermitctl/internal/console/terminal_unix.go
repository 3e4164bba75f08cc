//go:build unix

package console

import (
	"os"

	"golang.org/x/sys/unix"
)

// InBackground reports whether f is a terminal that another job has, as it is
// after `hermitctl up &`. Reading it would stop this process.
func InBackground(f *os.File) bool {
	front, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && front != own
}
