package codex

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Litter is the empty folders that Linux's workspace-write sandbox mounts over,
// and leaves behind when a command is cut. A stray .git is not harmless: it
// makes all below it look like a repository.

func litterNames() []string { return []string{".agents", ".aws", ".codex", ".git"} }

// watchLitter notes what the writable folders lack, and returns the function
// that tidies them once the sandbox has no command left.
func (p plan) watchLitter() (tidy func()) {
	var all []func()
	if p.writes() && runtime.GOOS == "linux" {
		for _, root := range append([]string{p.Dir, p.temp}, p.writable()...) {
			all = append(all, watchRoot(filepath.Join(p.home, "tmp", "hermit-litter"), root))
		}
	}
	return func() {
		for _, tidy := range all {
			tidy()
		}
	}
}

// watchRoot keeps its note in a file that each watcher has locked, whichever
// Host or process it is in. The last to leave tidies, since removing a mount
// point would lift the protection of a sandbox that still runs.
func watchRoot(notes, root string) (tidy func()) {
	note := filepath.Join(notes, fmt.Sprintf("%x", sha256.Sum256([]byte(realPath(root)))))
	lock := flock.New(note)
	if os.MkdirAll(notes, 0o700) != nil || lock.RLock() != nil {
		return func() {} // Codex cannot work in such a home either
	}
	noted := readNote(note)
	for _, name := range litterNames() {
		if _, err := os.Lstat(filepath.Join(root, name)); os.IsNotExist(err) && !slices.Contains(noted, name) {
			addNote(note, name)
		}
	}
	return func() {
		defer lock.Close()
		_ = lock.Unlock()
		if last, _ := lock.TryLock(); !last {
			return
		}
		absent := readNote(note)
		for _, name := range litterNames() {
			if path := filepath.Join(root, name); slices.Contains(absent, name) && isFolder(path) {
				_ = os.Remove(path) // fails unless it is empty
			}
		}
		_ = os.Truncate(note, 0)
	}
}

func readNote(path string) []string {
	data, _ := os.ReadFile(path)
	return strings.Fields(string(data))
}

func addNote(path, name string) {
	if f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		fmt.Fprintln(f, name)
		f.Close()
	}
}

// isFolder is false of a link to one.
func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
