package hermit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// generated starts each file that Brief owns.
const generated = "hermitkit writes this file afresh, and edits to it are lost."

// Brief makes sure that a CLI which is about to start in the workspace gets all
// of its instructions. file is the one that the CLI reads, "AGENTS.md" or
// "CLAUDE.md", in which a line such as "@SOUL.md" stands for that file.
//
// Codex knows no such lines, so the whole text goes in AGENTS.override.md,
// which it prefers. Claude Code follows them, but not through a clone's links,
// so a clone's CLAUDE.md is the whole text of its parent's. A file of either
// name that a person wrote is left alone.
func (a Agent) Brief(file string) error {
	target, from := a.briefFor(file)
	if target == file && from == a {
		return nil
	}
	old, err := a.ReadFile(target)
	if ours := errors.Is(err, fs.ErrNotExist) || bytes.HasPrefix(old, []byte(generated)); !ours {
		return nil
	}
	file, text, err := a.instructions(from, file)
	if internal.IgnoreMissing(err) != nil {
		return fmt.Errorf("read the instructions of %s: %w", a.Name, err)
	}
	whole := bytes.NewBufferString(fmt.Sprintf("%s Edit %s and the files named below.\n\n", generated, filepath.Join(from.Dir(), file)))
	seen := map[string]bool{file: true, target: true}
	switch inlined := a.inline(whole, ".", text, seen); {
	case inlined == 0 && from == a, len(text) == 0:
		return a.remove(target)
	case bytes.Equal(whole.Bytes(), old):
		return nil
	}
	return a.write(target, whole.Bytes(), internal.Cached)
}

// briefFor returns the file that a CLI prefers, and the agent that has its source.
func (a Agent) briefFor(file string) (target string, from Agent) {
	switch {
	case file != "CLAUDE.md":
		return "AGENTS.override.md", a
	case a.Parent == "":
		return file, a
	}
	return file, Agent{Root: a.Root, Name: a.Parent}
}

// instructions reads a file of from's, or else AGENTS.md, as Claude Code would.
func (a Agent) instructions(from Agent, file string) (name string, text []byte, err error) {
	text, err = from.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		file = "AGENTS.md"
		text, err = a.ReadFile(file)
	}
	return file, text, err
}

// inline copies text, which is a file in dir, with each import replaced once by
// its content, and counts those. One that cannot be read from the workspace
// stays as it is.
func (a Agent) inline(out *bytes.Buffer, dir string, text []byte, seen map[string]bool) (count int) {
	fenced := false
	for line := range strings.Lines(strings.ToValidUTF8(string(internal.WithoutBOM(text)), "\ufffd")) {
		bare := strings.TrimSpace(line)
		fenced = fenced != (strings.HasPrefix(bare, "```") || strings.HasPrefix(bare, "~~~"))
		if name, ok := strings.CutPrefix(bare, "@"); ok && !fenced && !path.IsAbs(name) && out.Len() < maxReadBytes {
			if name = path.Join(dir, name); seen[name] {
				continue
			}
			if content, err := a.ReadFile(name); err == nil {
				seen[name] = true
				fmt.Fprintf(out, "\nContents of %s:\n\n", name)
				count += 1 + a.inline(out, path.Dir(name), content, seen)
				continue
			}
		}
		out.WriteString(strings.TrimRight(line, "\r\n") + "\n")
	}
	return count
}
