package claude

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// maxDiffed is the size of the largest file that is read to show an edit.
const maxDiffed = 16 << 20

// A toolCall is a call that needs permission.
type toolCall struct {
	tool  string
	input json.RawMessage
	// home is the session's working directory. cwd is the shell's, which follows
	// the agent's cd, or empty if the CLI did not say.
	home, cwd string
}

// question shows all that the call would do.
func (c toolCall) question() hermit.Question {
	q := hermit.Question{Permission: true, Options: []hermit.Option{{Label: "Allow"}, {Label: "Deny"}}, Tool: c.tool, Input: c.input}
	title := c.tool
	var detail string
	switch c.tool {
	case "Bash":
		detail = c.field("command")
		conditions := c.conditions()
		if len(conditions) > 0 {
			title += " (" + strings.Join(conditions, ", ") + ")"
		}
		q.Syntax = "sh"
		if c.cwd != "" {
			q.Scope = commandScope(detail, conditions)
		}
	case "Edit", "Write", "NotebookEdit":
		path := c.path()
		detail = c.diff(path)
		q.Syntax = "diff"
		q.Scope = path
	case "ExitPlanMode":
		detail = c.field("plan")
		q.Syntax = "markdown"
	default:
		detail = c.fields()
		var compact bytes.Buffer
		_ = json.Compact(&compact, c.input) // it was JSON when it came
		q.Scope = compact.String()
		if c.tool == "Monitor" && c.cwd != c.home { // it runs a command too
			q.Scope = ""
		}
	}
	q.Text = "Allow " + title + "?"
	if detail != "" {
		q.Text += "\n\n" + detail
	}
	return q
}

// field returns a member of the input, and a string without its quotes.
func (c toolCall) field(name string) string {
	input := internal.ParseDocument(c.input)
	value := string(input.Get(name))
	_ = json.Unmarshal([]byte(value), &value)
	return value
}

func (c toolCall) names() []string {
	input := internal.ParseDocument(c.input)
	return input.Keys()
}

func (c toolCall) fields() string {
	var lines []string
	for _, name := range c.names() {
		lines = append(lines, name+": "+c.field(name))
	}
	return strings.Join(lines, "\n")
}

// conditions lists what, beside its text, decides what a command can do.
func (c toolCall) conditions() []string {
	var all []string
	if c.cwd != "" && c.cwd != c.home {
		all = append(all, "in "+strconv.Quote(c.cwd))
	}
	for _, name := range slices.Sorted(slices.Values(c.names())) {
		switch value := c.field(name); {
		case name == "command" || name == "description" || name == "timeout" || value == "false":
		case name == "run_in_background":
			all = append(all, "in the background")
		case name == "dangerouslyDisableSandbox":
			all = append(all, "outside the sandbox")
		default:
			all = append(all, fmt.Sprintf("%s %q", name, value))
		}
	}
	return all
}

// commandScope is the command itself if it has no conditions, and else a JSON
// list. No command may pass for such a list.
func commandScope(command string, conditions []string) string {
	if len(conditions) == 0 && !strings.HasPrefix(command, `["`) {
		return command
	}
	list, _ := json.Marshal(append([]string{command}, conditions...)) // strings cannot fail
	return string(list)
}

// path returns the file that an edit would change, with links followed, so that
// a grant does not go wherever a link is later made to point.
func (c toolCall) path() string {
	path := cmp.Or(c.field("file_path"), c.field("notebook_path"))
	if !filepath.IsAbs(path) {
		path = filepath.Join(cmp.Or(c.cwd, c.home), path)
	}
	const maxLinks = 40
	return resolveLinks(path, maxLinks)
}

// resolveLinks is filepath.EvalSymlinks for a path whose end may not exist yet.
func resolveLinks(path string, links int) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir := filepath.Dir(path)
	if dir == path {
		return path
	}
	dir = resolveLinks(dir, links)
	target, err := os.Readlink(path)
	if err != nil || links == 0 {
		return filepath.Join(dir, filepath.Base(path))
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(dir, target)
	}
	return resolveLinks(target, links-1)
}

func (c toolCall) diff(path string) string {
	before, err := readText(path)
	from := path
	switch {
	case os.IsNotExist(err):
		from = "/dev/null"
	case err != nil:
		from += " (its present content cannot be shown)"
	}
	switch c.tool {
	case "Write":
		return session.Diff(from, path, before, c.field("content"))
	case "NotebookEdit":
		return c.cellDiff(path, before)
	}
	old, replacement := c.field("old_string"), c.field("new_string")
	all := c.field("replace_all") == "true"
	switch {
	case old == "" || !strings.Contains(before, old): // the CLI also matches other quotes and line ends
		if all {
			from += " (every occurrence)"
		}
		return session.Diff(from, path, old, replacement)
	case all:
		return session.Diff(from, path, before, strings.ReplaceAll(before, old, replacement))
	}
	return session.Diff(from, path, before, strings.Replace(before, old, replacement, 1))
}

func (c toolCall) cellDiff(path, notebook string) string {
	var book struct {
		Cells []struct {
			ID     string
			Source json.RawMessage
		}
	}
	_ = json.Unmarshal([]byte(notebook), &book) // the CLI refuses a broken one
	id := c.field("cell_id")
	var before string
	for i, cell := range book.Cells {
		if cell.ID != id && "cell-"+strconv.Itoa(i) != id {
			continue
		}
		var lines []string
		if json.Unmarshal(cell.Source, &before) != nil && json.Unmarshal(cell.Source, &lines) == nil {
			before = strings.Join(lines, "")
		}
		if cell.ID == id {
			break
		}
	}
	name := path + " (cell " + id + ")"
	switch c.field("edit_mode") {
	case "insert":
		return session.Diff("/dev/null", path+" (a new cell after "+cmp.Or(id, "the start")+")", "", c.field("new_source"))
	case "delete":
		return session.Diff(name, "/dev/null", before, "")
	}
	return session.Diff(name, name, before, c.field("new_source"))
}

func readText(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxDiffed { // opening a pipe would wait for ever
		return "", fmt.Errorf("%s is not a file of a size to show", path)
	}
	data, err := os.ReadFile(path)
	return string(data), err
}
