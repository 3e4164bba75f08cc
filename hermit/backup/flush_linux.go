package backup

import (
	"os"

	"golang.org/x/sys/unix"
)

// flush waits until the disk that holds dir has all that was written. That takes
// far less time than flushing each file.
func flush(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return unix.Syncfs(int(f.Fd()))
}
