package hermit

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// Workspace opens the folder in which to resolve name, a path relative to the
// workspace, so that no link leads outside. That is the agent's own workspace,
// or its parent's if name starts with a link to its namesake there.
func (a Agent) Workspace(name string) (*os.Root, error) {
	first, _, _ := strings.Cut(filepath.ToSlash(filepath.Clean(name)), "/")
	if a.Parent != "" && (!a.Sandboxed || shared(first)) {
		parent := filepath.Join(string(a.Root), a.Parent)
		own, errOwn := filepath.EvalSymlinks(filepath.Join(a.Dir(), first))
		theirs, errTheirs := filepath.EvalSymlinks(filepath.Join(parent, first))
		if errOwn == nil && errTheirs == nil && own == theirs {
			return os.OpenRoot(parent)
		}
	}
	return os.OpenRoot(a.Dir())
}

// shared names what a clone is given links to. A sandboxed one could lay more,
// to have us write its state over its parent's.
func shared(name string) bool {
	return slices.Contains([]string{"SOUL.md", "USER.md", "AGENTS.md", "TOOLS.md", "MEMORY.md", "memory", "scripts", "browser"}, name)
}

// ReadFile reads a regular file of the workspace, of at most 16 MiB.
func (a Agent) ReadFile(name string) ([]byte, error) {
	dir, err := a.Workspace(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	data, _, err := readIn(dir, name)
	return data, err
}

func readIn(dir *os.Root, name string) ([]byte, os.FileInfo, error) {
	f, info, err := internal.OpenRegular(dir.OpenFile, name, os.O_RDONLY)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	if info.Size() > maxReadBytes {
		return nil, nil, fmt.Errorf("%s is over %d MiB: %w", f.Name(), maxReadBytes>>20, ErrTooLarge)
	}
	data := make([]byte, info.Size())
	n, err := io.ReadFull(f, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil // it was cut short just now
	}
	return data[:n], info, err
}

// WriteFile replaces a file of the workspace atomically and durably, making
// its folders if need be. The workspace itself must exist.
func (a Agent) WriteFile(name string, data []byte) error {
	return a.write(name, data, internal.Flushed)
}

func (a Agent) write(name string, data []byte, d internal.Durability) error {
	dir, err := a.Workspace(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return internal.Replace(dir, name, data, d, internal.Private)
}

// AppendFile adds to a log in the workspace, making it and its folders if need be.
func (a Agent) AppendFile(name string, data []byte) error {
	dir, err := a.Workspace(name)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	f, _, err := internal.OpenRegular(dir.OpenFile, name, os.O_WRONLY|os.O_APPEND|os.O_CREATE)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

func (a Agent) remove(name string) error {
	dir, err := a.Workspace(name)
	if err != nil {
		return internal.IgnoreMissing(err)
	}
	defer dir.Close()
	return internal.IgnoreMissing(internal.WhenFree(func() error { return dir.Remove(name) }))
}
