//go:build unix

package internal

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"
)

// ReadFile is os.ReadFile in four system calls where that makes ten, since it
// offers each file to the poller. A status report reads thousands of small ones.
func ReadFile(path string) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if errors.Is(err, syscall.EINTR) {
		return ReadFile(path)
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer syscall.Close(fd)
	for data := make([]byte, 0, 1024); ; data = slices.Grow(data, 1) {
		switch n, err := syscall.Read(fd, data[len(data):cap(data)]); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return nil, &fs.PathError{Op: "read", Path: path, Err: err}
		case n == 0:
			return data, nil
		default:
			data = data[:len(data)+n]
		}
	}
}
