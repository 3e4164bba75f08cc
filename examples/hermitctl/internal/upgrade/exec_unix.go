//go:build unix

package upgrade

import (
	"os"
	"syscall"
)

// Become replaces this process with program, given the same arguments. The process
// stays the one that a terminal or a service manager started.
func Become(program string) error {
	return &os.PathError{Op: "restart as", Path: program, Err: syscall.Exec(program, append([]string{program}, os.Args[1:]...), os.Environ())}
}
