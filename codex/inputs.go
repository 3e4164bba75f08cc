package codex

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// inputs are the files that Codex reads only when it starts, each with a stamp
// that changes when it does. Under exec every turn sees them afresh.
type inputs map[string]stamp

type stamp struct{ size, modified int64 }

// instructionNames are in order of preference.
func instructionNames() []string { return []string{"AGENTS.override.md", "AGENTS.md"} }

func (p plan) inputs() inputs {
	all := inputs{}
	add := func(dir string, names ...string) {
		for _, name := range names {
			path := filepath.Join(dir, name)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				all[path] = stamp{info.Size(), info.ModTime().UnixNano()}
			}
		}
	}
	add("", p.bin)
	add(p.systemFolder(), "config.toml", "requirements.toml")
	add(p.home, "config.toml", "auth.json", "hooks.json", ".env")
	for _, dir := range p.instructionFolders() {
		add(dir, instructionNames()...)
		if p.awayFromWorkspace() && dir != p.home {
			add(dir, otherInstructions)
		}
		add(filepath.Join(dir, ".codex"), "config.toml", "hooks.json")
	}
	return all
}

// instructionFolders lists Codex's home, and each folder from the top of the
// repository down to the working directory.
func (p plan) instructionFolders() []string {
	var project []string
	for dir := p.Dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		project = slices.Insert(project, 0, dir)
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return append([]string{p.home}, project...)
		}
	}
	return []string{p.home, p.Dir}
}

// instructions returns the file that Codex reads in dir, or "".
func (in inputs) instructions(dir string) string {
	for _, name := range append(instructionNames(), otherInstructions) {
		if path := filepath.Join(dir, name); in[path] != (stamp{}) {
			return path
		}
	}
	return ""
}

// changedInstructions returns a message that takes the model from the
// instructions of before to those of now, or "" if they are the same.
func (p plan) changedInstructions(before, now inputs) string {
	var message strings.Builder
	for _, dir := range p.instructionFolders() {
		path := now.instructions(dir)
		if path == before.instructions(dir) && now[path] == before[path] {
			continue
		}
		text, _ := os.ReadFile(path) // one that is gone says nothing
		fmt.Fprintf(&message, "# AGENTS.md instructions for %s\n\n<INSTRUCTIONS>\nThese replace the earlier instructions for this folder.\n\n%s\n</INSTRUCTIONS>\n",
			dir, text[:min(len(text), maxPrompt)])
	}
	return message.String()
}
