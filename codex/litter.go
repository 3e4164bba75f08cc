package codex

import (
	"os"
	"path/filepath"
	"sync"
)

// litter removes the empty folders that the workspace-write sandbox mounts over
// and leaves behind when Codex ends during a command. A stray .git is not
// harmless: it makes all below it look like a repository.
type litter struct {
	mu    sync.Mutex
	roots map[string]*watched
}

type watched struct {
	turns  int
	absent []string
}

// watch notes what the roots lack, and returns the function that tidies them.
// A root is tidied by the last turn to leave it, since removing a mount point
// would lift the protection of a sandbox that still runs.
func (l *litter) watch(roots ...string) (tidy func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.roots == nil {
		l.roots = map[string]*watched{}
	}
	for _, root := range roots {
		if l.roots[root] == nil {
			l.roots[root] = &watched{absent: absent(root)}
		}
		l.roots[root].turns++
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, root := range roots {
			w := l.roots[root]
			if w.turns--; w.turns > 0 {
				continue
			}
			delete(l.roots, root)
			for _, path := range w.absent {
				if isFolder(path) {
					_ = os.Remove(path) // fails unless it is empty
				}
			}
		}
	}
}

func absent(root string) (paths []string) {
	for _, name := range []string{".agents", ".aws", ".codex", ".git"} {
		path := filepath.Join(root, name)
		if _, err := os.Lstat(path); os.IsNotExist(err) {
			paths = append(paths, path)
		}
	}
	return paths
}

// isFolder is false of a link to one.
func isFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}
