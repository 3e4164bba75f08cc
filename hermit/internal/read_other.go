//go:build !unix

package internal

import "os"

// ReadFile is os.ReadFile, which waits for a file that is being replaced.
func ReadFile(path string) (data []byte, err error) {
	err = WhenFree(func() error {
		data, err = os.ReadFile(path)
		return err
	})
	return data, err
}
