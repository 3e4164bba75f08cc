package hermit

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// WriteFile replaces a file atomically and durably, making its folders if need
// be. Only the owner can read what it makes.
func WriteFile(path string, data []byte) error { return writePath(path, data, true) }

func writePath(path string, data []byte, durable bool) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return replace(dir, filepath.Base(path), data, durable)
}

// replace writes beside name and renames, so a reader sees the old or the new.
func replace(dir *os.Root, name string, data []byte, durable bool) error {
	temp := filepath.Join(filepath.Dir(name), ".tmp-"+rand.Text())
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		if _, err = f.Write(data); err == nil && durable {
			err = f.Sync()
		}
		if err = errors.Join(err, f.Close()); err == nil {
			err = dir.Rename(temp, name)
		}
	}
	if err != nil {
		_ = dir.Remove(temp)
		return fmt.Errorf("write %s: %w", filepath.Join(dir.Name(), name), err)
	}
	if !durable || runtime.GOOS == "windows" { // Windows cannot sync a folder
		return nil
	}
	folder, err := dir.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// readJSON returns the zero value for a file that does not exist.
func readJSON[T any](path string) (v T, err error) {
	data, err := internal.ReadFile(path)
	if err != nil {
		return v, ignoreMissing(err)
	}
	if err := json.Unmarshal(data, &v); err != nil {
		return v, fmt.Errorf("read %s: %w", path, err)
	}
	return v, nil
}

func writeJSON[T any](path string, v T, durable bool) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return writePath(path, append(data, '\n'), durable)
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// ErrLocked means that another holder has the lock.
var ErrLocked = errors.New("in use by another process")

// lock takes the lock at path; if wait is false it fails with ErrLocked instead of waiting.
func lock(path string, wait bool) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	l, got := flock.New(path), true
	if wait {
		err = l.Lock()
	} else {
		got, err = l.TryLock()
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	if !got {
		return nil, ErrLocked
	}
	return func() { _ = l.Close() }, nil
}
