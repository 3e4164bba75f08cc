package backup

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// transient reports a path in the root that speaks of a live process or of this
// machine, or that is made again when it is missed. All else is carried.
func transient(name string) bool {
	first, rest, _ := strings.Cut(name, "/")
	switch {
	case first == privateDir:
		return transientRecord(rest)
	case rest == "":
		return first == ".tasks" || strings.HasPrefix(first, ".tmp-")
	}
	return transientInWorkspace(rest)
}

func transientRecord(name string) bool {
	base := path.Base(name)
	switch {
	case matches(name, "agents/*/files/*.sending"):
		return true
	case under(name, "received", "agents/*/files", "agents/*/set-aside"): // people named these
		return false
	case strings.HasPrefix(base, ".tmp-"), strings.HasSuffix(base, ".lock"):
		return true
	case matches(name, "tokens/*", "agents/*"): // named as an agent is
		return false
	}
	return matches(name, "bin", "groups", "problems", "workers", "service.pending", "usage/lock", "runs/*/groups", "runs/*/lock", "runs/*/stop") ||
		matches(name, "agents/*/process.json", "agents/*/pane.json", "agents/*/lent-to-pane", "agents/*/detach", "agents/*/held") ||
		matches(name, "agents/*/claude/hermitkit-*") ||
		matches(name, "agents/*/chrome/*") && base != "tabs.json"
}

func transientInWorkspace(name string) bool {
	if inProfile, ok := strings.CutPrefix(name, "browser/user-data/"); ok {
		return matches(inProfile, "Singleton*", "DevToolsActivePort", "lockfile", "Crashpad", "BrowserMetrics*", "*Cache", "*/*Cache", "*/LOCK", "*/*/LOCK")
	}
	if strings.HasSuffix(name, ".lock") {
		return strings.Contains("/"+name, "/.git/") || matches(name, ".claude/*", ".claude/state/*")
	}
	return name == "agent.pid" || name == "browser/chrome.json" || name == "browser/chrome.log"
}

func matches(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // the patterns are sound
		return ok
	})
}

// under reports whether name lies below a folder that matches one of the patterns.
func under(name string, patterns ...string) bool {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if matches(dir, patterns...) {
			return true
		}
	}
	return false
}

// A privacy has, by folder, patterns for the files of a CLI that are not to be
// copied. A CLI's home may well lie in a workspace.
type privacy map[string][]string

func (p privacy) add(s hermit.Storage) {
	for _, name := range s.Private {
		dir := resolved(filepath.Join(s.Home, path.Dir(name)))
		if pattern := path.Base(name); !slices.Contains(p[dir], pattern) {
			p[dir] = append(p[dir], pattern)
		}
	}
}

// hides takes a folder that is free of links.
func (p privacy) hides(dir, base string) bool { return matches(base, p[dir]...) }
