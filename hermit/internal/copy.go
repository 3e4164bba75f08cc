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
	WorkDir() string
	Workspace(name string) (*os.Root, error)
}

// CopyOut copies a file of an agent's workspace or project, following no link out
// of it. The program can read what a sandbox hides, such as the tokens.
func CopyOut(to string, from Workspace, path string, limit int64) error {
	open := from.Workspace
	name, err := nameIn(from.Dir(), path)
	if !filepath.IsLocal(name) && from.WorkDir() != from.Dir() {
		open = func(string) (*os.Root, error) { return os.OpenRoot(from.WorkDir()) }
		name, err = nameIn(from.WorkDir(), path)
	}
	if err != nil {
		return err
	}
	dir, err := open(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	return CopyRegular(to, dir.OpenFile, name, limit)
}

// nameIn makes path relative to dir, whether or not it has dir's links resolved.
func nameIn(dir, path string) (string, error) {
	name, err := filepath.Rel(dir, path)
	if resolved, _ := filepath.EvalSymlinks(dir); err == nil && !filepath.IsLocal(name) && resolved != "" {
		return filepath.Rel(resolved, path)
	}
	return name, err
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
