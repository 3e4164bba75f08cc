package hermit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// WriteFile replaces a file atomically and durably, making its folders if need
// be. Only the owner can read what it makes.
func WriteFile(path string, data []byte) error {
	return internal.WriteFile(path, data, internal.Flushed)
}

// WriteFileMode is [WriteFile] for a file that is never seen without that mode,
// whatever the umask.
func WriteFileMode(path string, data []byte, mode os.FileMode) error {
	return internal.WriteFileMode(path, data, internal.Flushed, mode)
}

// RewriteFile is [WriteFile] for a file that belongs to the user. It keeps the
// file's mode, even if the program is killed, and a link to the file stays a link.
func RewriteFile(path string, data []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, os.ErrNotExist) {
		return WriteFile(path, data)
	} else if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	return internal.WriteFileMode(target, data, internal.Flushed, info.Mode())
}

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("in use by another process")

// tryLock takes the lock at path, or fails with ErrLocked.
func tryLock(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	l := flock.New(path)
	got, err := l.TryLock()
	// isLocked takes the lock for an instant, which must turn no one away.
	for tries := 0; err == nil && !got && tries < 200 && !isLocked(path); tries++ {
		time.Sleep(5 * time.Millisecond)
		got, err = l.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	} else if !got {
		return nil, ErrLocked
	}
	return func() { _ = l.Close() }, nil
}

// isLocked reports whether a tryLock holds path. It needs no right to write.
func isLocked(path string) bool {
	l := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer l.Close()
	free, err := l.TryRLock()
	return err == nil && !free
}
