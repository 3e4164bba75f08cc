//go:build unix

package main

import "golang.org/x/sys/unix"

// inBackground reports whether reading the terminal would stop this process,
// as it does after `hermitctl up &`.
func inBackground() bool {
	front, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	own, _ := unix.Getpgid(0)
	return err == nil && front != own
}
