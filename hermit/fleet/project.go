package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// Project returns the [hermit.Agent.Project] of an agent with these settings: Dir
// as an absolute path, or "" if it works in its workspace. It refuses a folder
// that would give the agent more than its role does. The folder need not exist,
// since a disk may come and go.
func (c Config) Project(name string, s AgentSettings) (string, error) {
	if s.Dir == "" {
		return "", nil
	}
	dir := s.Dir
	if rest, ok := strings.CutPrefix(dir, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("dir %q: %w", s.Dir, err)
		}
		dir = home + rest
	}
	if !filepath.IsAbs(dir) {
		return "", fmt.Errorf("dir %q is not a whole path: write it from / or from ~/", s.Dir)
	}
	dir = filepath.Clean(dir)
	at, root := resolved(dir), resolved(string(c.Root))
	switch {
	case at == resolved(hermit.Agent{Root: c.Root, Name: name}.Dir()):
		return "", nil
	case filepath.Dir(at) == root:
		return "", fmt.Errorf("dir %s is directly in the fleet's root, which is for the agents' own folders: choose another", dir)
	case s.Role == hermit.FullAccess:
	case contains(at, root):
		return "", fmt.Errorf("dir %s holds the fleet's root, with its tokens and roles: choose a narrower folder, or the role %s", dir, hermit.FullAccess)
	case contains(root, at), contains(string(c.Root), dir): // an agent could swap it for a link
		return "", fmt.Errorf("dir %s is inside the fleet's root: choose a folder outside, or the role %s", dir, hermit.FullAccess)
	}
	return dir, nil
}

// resolved follows the links in as much of a path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

func contains(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// tellMove tells an agent's chat if it no longer works where it did.
func (l *loader) tellMove(before hermit.Agent) {
	f := l.fleet
	_ = f.withBridge(before.Name, func(m *member) error { // one that is not served has been reported
		if now := m.plan.agent; now.WorkDir() != before.WorkDir() && m.plan.mode != Pane {
			m.bridge.Tell(hermit.Reply{Text: now.Name + " now works in:\n\n    " + now.WorkDir(), Quiet: true})
		}
		return nil
	})
}
