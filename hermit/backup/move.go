package backup

import (
	"bytes"
	"encoding/json"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// maxRewrite is the size of the largest file in which paths are changed.
const maxRewrite = 16 << 20

// A move turns paths of the place where an archive was made into those of this one.
// It is applied only to files in which programs, and not people's words, name them.
type move struct {
	from       manifest
	root, home string
	clis       fleet.CLIs
}

// rewriter returns what changes the paths in this file of the root, or nil.
func (m move) rewriter(name string) func([]byte) []byte {
	switch {
	case matches(name, "*.toml"):
		return m.settings
	case matches(name, privateDir+"/agents/*/queue/*"):
		return m.record
	case matches(name, "*/.claude/settings*.json", "*/.mcp.json", "*/.claude/state/paused.json"):
		return func(data []byte) []byte { return m.text(data, escaped) }
	case path.Base(name) == ".git", strings.HasSuffix(name, "/.git/objects/info/alternates"),
		path.Base(name) == "gitdir" && strings.Contains(name, "/.git/worktrees/"):
		// A worktree would otherwise go on changing the original's repository.
		return func(data []byte) []byte { return m.text(data, filepath.ToSlash) }
	}
	return nil
}

// rebase moves a path that lies in one of the old folders.
func rebase(path string, old []string, now string) (string, bool) {
	for _, dir := range old {
		rest, ok := strings.CutPrefix(path, dir)
		if ok && len(dir) > 1 && now != "" && (rest == "" || rest[0] == '/' || rest[0] == '\\') {
			return now + rest, true
		}
	}
	return path, false
}

func (m move) inRoot(path string) string {
	path, _ = rebase(path, m.from.Roots, m.root)
	return path
}

// escaped spells text for the inside of a string of JSON or TOML.
func escaped(text string) string {
	var b bytes.Buffer
	out := json.NewEncoder(&b)
	out.SetEscapeHTML(false)
	_ = out.Encode(text) // a string cannot fail
	return b.String()[1 : b.Len()-2]
}

// text changes each path in the old root, wherever a word begins with it.
func (m move) text(data []byte, spell func(string) string) []byte {
	var roots []string
	for _, root := range m.from.Roots {
		if len(root) > 1 {
			roots = append(roots, regexp.QuoteMeta(spell(root)))
		}
	}
	word, err := regexp.Compile(`(^|[\s"'=:(])(?:` + strings.Join(roots, "|") + `)([/\\"'\s]|$)`)
	if err != nil || roots == nil {
		return data
	}
	return word.ReplaceAll(data, []byte("${1}"+strings.ReplaceAll(spell(m.root), "$", "$$")+"${2}"))
}

// settings changes each string that is a path in the old root or home. One in the
// home stays if only the old place exists, as when a project has not moved.
func (m move) settings(data []byte) []byte {
	quoted := regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#.*`)
	var out []byte
	for line := range bytes.Lines(data) {
		isCLIHome := slices.ContainsFunc(m.clis, func(cli fleet.CLI) bool {
			return cli.HomeVar != "" && bytes.Contains(line, []byte(cli.HomeVar))
		})
		out = append(out, quoted.ReplaceAllFunc(line, func(literal []byte) []byte {
			old := strings.Trim(string(literal), "'")
			if literal[0] == '"' && json.Unmarshal(literal, &old) != nil {
				return literal
			}
			now, moved := rebase(old, m.from.Roots, m.root)
			if !moved {
				now, moved = rebase(old, m.from.Homes, m.home)
				moved = moved && (isCLIHome || exists(now) || !exists(old))
			}
			if !moved || now == old {
				return literal
			}
			return []byte(`"` + escaped(now) + `"`)
		})...)
	}
	return out
}

// record changes the paths of the files that go with a queued message or reply.
// Fields that it does not know stay as they are.
func (m move) record(data []byte) []byte { return m.field("", data) }

func (m move) field(key string, value json.RawMessage) json.RawMessage {
	var (
		object  map[string]json.RawMessage
		list    []json.RawMessage
		text    string
		changed bool
	)
	visit := func(key string, old json.RawMessage) json.RawMessage {
		now := m.field(key, old)
		changed = changed || !bytes.Equal(old, now)
		return now
	}
	switch {
	case json.Unmarshal(value, &object) == nil:
		for key, old := range object {
			object[key] = visit(key, old)
		}
		if changed {
			value, _ = json.Marshal(object) // it was JSON a moment ago
		}
	case json.Unmarshal(value, &list) == nil:
		for i, old := range list {
			list[i] = visit(key, old)
		}
		if changed {
			value, _ = json.Marshal(list)
		}
	case (key == "files" || key == "ref") && json.Unmarshal(value, &text) == nil && m.inRoot(text) != text:
		value, _ = json.Marshal(m.inRoot(text))
	}
	return value
}
