package codex

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/hermitkit/hermitkit/hermit"
)

// rulesFile returns a file of rules that could let a command out of the role's
// sandbox, or "". The app server cannot be told to ignore one. A project's
// counts whether or not the project is trusted, since that can change unseen.
func (p plan) rulesFile() string {
	if p.Role == hermit.FullAccess {
		return ""
	}
	folders := []string{p.home, p.systemFolder()}
	for dir := p.Dir; ; dir = filepath.Dir(dir) {
		folders = append(folders, filepath.Join(dir, ".codex"))
		if dir == filepath.Dir(dir) {
			break
		}
	}
	if git := gitDirs(p.Dir); len(git) > 1 { // a worktree's main checkout
		folders = append(folders, filepath.Join(filepath.Dir(git[0]), ".codex"))
	}
	for _, folder := range folders {
		rules := filepath.Join(folder, "rules")
		entries, err := os.ReadDir(rules)
		if errors.Is(err, fs.ErrPermission) && isFolder(rules) {
			return rules
		}
		for _, e := range entries {
			if filepath.Ext(e.Name()) == ".rules" {
				return filepath.Join(rules, e.Name())
			}
		}
	}
	return ""
}

// systemFolder has the settings for all users.
func (p plan) systemFolder() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("ProgramData"), "OpenAI", "Codex")
	}
	return "/etc/codex"
}
