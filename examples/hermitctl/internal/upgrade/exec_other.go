//go:build !unix

package upgrade

import (
	"os"
	"os/exec"
)

// Become runs program with the same arguments, and waits for it, since a process
// cannot be replaced here.
func Become(program string) error {
	cmd := exec.Command(program, os.Args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
