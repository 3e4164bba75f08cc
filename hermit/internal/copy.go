package internal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// ErrTooLarge is hermit.ErrTooLarge.
var ErrTooLarge = errors.New("too large")

// A Workspace is a hermit.Agent's folder.
type Workspace interface {
	Dir() string
	Workspace(name string) (*os.Root, error)
}

// CopyOut copies a file of an agent's workspace, following no link out of it.
// The program can read what a sandbox hides, such as the tokens.
func CopyOut(to string, from Workspace, path string, limit int64) error {
	name, err := filepath.Rel(from.Dir(), path)
	if resolved, _ := filepath.EvalSymlinks(from.Dir()); err == nil && !filepath.IsLocal(name) && resolved != "" {
		name, err = filepath.Rel(resolved, path)
	}
	if err != nil {
		return err
	}
	dir, err := from.Workspace(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return CopyRegular(to, dir.OpenFile, name, limit)
}

// CopyRegular copies a regular file of at most limit bytes, which open opens.
func CopyRegular(to string, open func(string, int, fs.FileMode) (*os.File, error), name string, limit int64) error {
	src, info, err := OpenRegular(open, name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer src.Close()
	if info.Size() > limit {
		return fmt.Errorf("%s is %w to send: the limit is %d MiB", filepath.Base(name), ErrTooLarge, limit>>20)
	}
	return Save(to, Private, io.NopCloser(io.LimitReader(src, limit)))
}
