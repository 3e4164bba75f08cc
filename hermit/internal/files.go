package internal

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// Unfinished names a file that is in a workspace while it is being made.
const Unfinished = ".unfinished"

// Durability says what a write must survive.
type Durability bool

const (
	Flushed Durability = true  // a power cut
	Cached  Durability = false // a crash of the program
)

// Private is the mode of a file that only its owner can read.
const Private = 0o600

// WriteFile replaces a file atomically, making its folders if need be.
func WriteFile(path string, data []byte, d Durability) error {
	return WriteFileMode(path, data, d, Private)
}

// WriteFileMode is WriteFile, for a file that has its mode from the start.
func WriteFileMode(path string, data []byte, d Durability, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return Replace(dir, filepath.Base(path), data, d, mode)
}

// Replace writes beside name and renames, so a reader sees the old or the new.
func Replace(dir *os.Root, name string, data []byte, d Durability, mode os.FileMode) error {
	temp := filepath.Join(filepath.Dir(name), ".tmp-"+rand.Text())
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, Private)
	if err == nil {
		if _, err = f.Write(data); err == nil && mode != Private {
			err = f.Chmod(mode) // OpenFile's mode would be cut by the umask
		}
		if err == nil && d == Flushed {
			err = f.Sync()
		}
		if err = errors.Join(err, f.Close()); err == nil {
			err = WhenFree(func() error { return dir.Rename(temp, name) })
		}
	}
	if err != nil {
		_ = dir.Remove(temp)
		return fmt.Errorf("write %s: %w", filepath.Join(dir.Name(), name), err)
	}
	if d != Flushed || runtime.GOOS == "windows" { // Windows cannot sync a folder
		return nil
	}
	folder, err := dir.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// ReadJSON returns the zero value for a file that does not exist.
func ReadJSON[T any](path string) (v T, err error) {
	data, err := ReadFile(path)
	if err != nil {
		return v, IgnoreMissing(err)
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, fmt.Errorf("read %s: %w", path, err)
	}
	return v, nil
}

// WriteJSON is WriteFile for one line of JSON.
func WriteJSON[T any](path string, v T, d Durability) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return WriteFile(path, append(data, '\n'), d)
}

// IgnoreMissing returns nil for an error that says that a file does not exist.
func IgnoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Lock waits for the lock at path, which dies with its holder. It is for locks
// that are held briefly, and gives up on a holder that has been frozen.
func Lock(path string) (unlock func(), err error) { return lockWithin(path, time.Minute) }

func lockWithin(path string, limit time.Duration) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	l := flock.New(path)
	unlock = func() { _ = l.Close() }
	if got, _ := l.TryLock(); got { // Lock reports the error
		return unlock, nil
	}
	locked := make(chan error, 1)
	go func() { locked <- l.Lock() }()
	// Counted in parts, since this process may be the one that is suspended.
	const parts = 10
	for range parts {
		select {
		case err := <-locked:
			if err != nil {
				return nil, fmt.Errorf("lock %s: %w", path, err)
			}
			return unlock, nil
		case <-time.After(limit / parts):
		}
	}
	go func() {
		<-locked
		_ = l.Close()
	}()
	return nil, fmt.Errorf("lock %s: another process has held it for %v, and may be suspended", path, limit)
}

// OpenRegular opens a file with open, such as os.OpenFile, and refuses any but
// a regular one. A named pipe in its place does not hang it.
func OpenRegular(open func(string, int, fs.FileMode) (*os.File, error), name string, flag int) (*os.File, fs.FileInfo, error) {
	f, err := open(name, flag|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New(f.Name() + " is not a regular file")
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

// Save writes what is left of src to a file at path and flushes it, making its
// folders if need be. It closes src.
func Save(path string, perm fs.FileMode, src io.ReadCloser) error {
	defer src.Close()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dst, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Sync(), dst.Close())
}
