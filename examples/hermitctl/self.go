package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// selfPath is where agents, hooks and the service find this program, since
// `go run` deletes the original.
func selfPath(root hermit.Root) string {
	if runtime.GOOS == "windows" {
		return root.Private("bin", "hermitctl.exe")
	}
	return root.Private("bin", "hermitctl")
}

// keepSelf copies this program to selfPath, unless that is the same already.
func keepSelf(root hermit.Root) error {
	from, err := os.Executable()
	if err == nil {
		err = copyProgram(selfPath(root), from)
	}
	if err != nil {
		return fmt.Errorf("keep a copy of hermitctl in %s: %w", filepath.Dir(selfPath(root)), err)
	}
	return nil
}

func copyProgram(to, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	if old, err := os.Stat(to); err == nil && old.Size() == info.Size() && old.ModTime().Equal(info.ModTime()) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	// Beside it and then renamed, because a hook may be running the old copy.
	temp := to + "." + rand.Text()
	out, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	_, err = io.Copy(out, in)
	if err := errors.Join(err, out.Sync(), out.Close(), os.Chtimes(temp, info.ModTime(), info.ModTime())); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		return replaceRunning(temp, to)
	}
	return os.Rename(temp, to)
}

// replaceRunning is os.Rename for Windows, where a program that runs can be
// moved but not replaced or removed.
func replaceRunning(from, to string) error {
	aside := to + ".old-" + rand.Text()
	_ = os.Rename(to, aside) // there may be none yet
	if err := os.Rename(from, to); err != nil {
		_ = os.Rename(aside, to)
		return err
	}
	entries, _ := os.ReadDir(filepath.Dir(to))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), filepath.Base(to)+".old-") {
			_ = os.Remove(filepath.Join(filepath.Dir(to), e.Name())) // one that runs goes next time
		}
	}
	return nil
}

// agentEnv puts the copy of this program on the PATH of agents.
func agentEnv(root hermit.Root) []string {
	return []string{"PATH=" + filepath.Dir(selfPath(root)) + string(os.PathListSeparator) + os.Getenv("PATH")}
}
