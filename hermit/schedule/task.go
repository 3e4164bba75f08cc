package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	taskDir       = "cron"
	heartbeat     = "heartbeat"
	heartbeatFile = "HEARTBEAT.md"
)

// A Task is a prompt that runs on a schedule: the file cron/<name>.md of a
// workspace, or for the name "heartbeat", HEARTBEAT.md.
type Task struct {
	Name string
	When When
	// Main runs it in the agent's conversation. The default is a fresh session.
	Main   bool
	Prompt string
	// Check is a command for sh. If there is one, the model is run only when it
	// ends with status 0, and gets what it printed. It needs full access.
	Check string
}

func taskFile(name string) string {
	if name == heartbeat {
		return heartbeatFile
	}
	return taskDir + "/" + name + ".md"
}

func checkName(name string) error {
	if name == "" || len(name) > 100 || name[0] == '.' || strings.ContainsAny(name, `/\:`) || strings.ContainsFunc(name, func(c rune) bool { return c < ' ' }) {
		return fmt.Errorf("%q cannot name a task: use a word that can name a file", name)
	}
	return nil
}

// Add writes a new task. It replaces a one-time task that is spent. If the name
// is taken by any other, the error wraps fs.ErrExist.
func Add(a hermit.Agent, t Task) error {
	next, err := t.When.Next(time.Now())
	switch err = cmp.Or(checkName(t.Name), err); {
	case err != nil:
		return err
	case next.IsZero():
		return fmt.Errorf("%s is in the past", t.When.At)
	case strings.TrimSpace(t.Prompt) == "":
		return errors.New("the prompt is empty")
	case t.Check != "" && a.Sandboxed:
		return fmt.Errorf("a check is run only for an agent with full access, which %s lacks", a.Name)
	}
	if _, err := a.ReadFile(taskFile(t.Name)); !errors.Is(err, fs.ErrNotExist) && !isSpent(a, t.Name) {
		return fmt.Errorf("%s of %s: %w: edit or remove it", taskFile(t.Name), a.Name, cmp.Or(err, fs.ErrExist))
	}
	return a.WriteFile(taskFile(t.Name), t.Bytes())
}

func isSpent(a hermit.Agent, name string) bool {
	entries, _ := List(a) // good on error too
	return slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == name && e.Spent })
}

// Remove deletes a task's file. Its log stays.
func Remove(a hermit.Agent, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	dir, err := a.Workspace(taskDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err = dir.Remove(taskFile(name)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s has no task %q: %w", a.Name, name, fs.ErrNotExist)
	}
	return err
}

// Bytes returns the content of the task's file.
func (t Task) Bytes() []byte {
	text := "---\n"
	for _, f := range t.fields(new(string)) {
		if *f.value != "" {
			text += fmt.Sprintf("%s: \"%s\"\n", f.key, strings.Join(strings.Fields(*f.value), " "))
		}
	}
	if strings.TrimSpace(t.Check) != "" {
		text += "check: " + quoteCheck(t.Check) + "\n"
	}
	if t.Main {
		text += "session: main\n"
	}
	return []byte(text + "---\n" + strings.TrimSpace(t.Prompt) + "\n")
}

type field struct {
	key   string
	value *string
}

func (t *Task) fields(session *string) []field {
	return []field{{"cron", &t.When.Cron}, {"every", &t.When.Every}, {"at", &t.When.At}, {"tz", &t.When.Zone}, {"session", session}}
}

func decode(data []byte) string {
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return strings.TrimSpace(strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n"))
}

// parse reads a task's file. The front matter is "key: value" lines rather
// than YAML, in which an unquoted "*/5 * * * *" would be an error.
func parse(name string, data []byte) (Task, error) {
	text := decode(data)
	t := Task{Name: name, Prompt: text}
	lines := strings.Split(text, "\n")
	if strings.TrimSpace(lines[0]) != "---" {
		return t, nil
	}
	var session string
	for i, line := range lines[1:] {
		switch line = strings.TrimSpace(line); {
		case line == "---":
			t.Prompt, t.Main = strings.TrimSpace(strings.Join(lines[i+2:], "\n")), session == "main"
			if !t.Main && session != "" && session != "fresh" {
				return t, fmt.Errorf("session is %q: use main or fresh", session)
			}
			return t, nil
		case line == "" || line[0] == '#':
		default:
			if err := t.set(&session, line); err != nil {
				return t, err
			}
		}
	}
	return t, errors.New("the front matter has no closing ---")
}

func (t *Task) set(session *string, line string) error {
	key, value, _ := strings.Cut(line, ":")
	for _, f := range append(t.fields(session), field{"check", &t.Check}) {
		if !strings.EqualFold(strings.TrimSpace(key), f.key) {
			continue
		}
		if *f.value != "" {
			return fmt.Errorf("the front matter gives %s twice", f.key)
		}
		if f.key == "check" {
			t.Check = unquoteCheck(value)
			return nil
		}
		value, _, _ = strings.Cut(value, " #")
		*f.value = strings.Trim(strings.TrimSpace(value), `"'“”‘’`)
		return nil
	}
	return fmt.Errorf("the front matter has %q: its keys are cron, every, at, tz, check and session", line)
}

// blank reports whether a prompt has only headings, comments and empty bullets.
func blank(prompt string) bool {
	for {
		before, rest, opened := strings.Cut(prompt, "<!--")
		if !opened {
			break
		}
		_, after, _ := strings.Cut(rest, "-->")
		prompt = before + after
	}
	for line := range strings.Lines(prompt) {
		words := strings.Fields(line)
		heading := len(words) > 0 && strings.Trim(words[0], "#") == "" // "#ops: any alerts?" is none
		if !heading && strings.Trim(strings.Join(words, ""), "-*+[]") != "" {
			return false
		}
	}
	return true
}

// taskNames lists the tasks that an agent may have. The heartbeat comes first.
func taskNames(a hermit.Agent) ([]string, error) {
	names := []string{heartbeat}
	if _, err := os.Lstat(a.Dir() + "/" + taskDir); err != nil {
		return names, nil // most agents have none, and this is the cheapest way to know
	}
	dir, err := a.Workspace(taskDir)
	if err != nil {
		return names, err
	}
	defer dir.Close()
	if info, err := dir.Stat(taskDir); err != nil || !info.IsDir() {
		return names, fmt.Errorf("%s in %s is not a folder of the workspace", taskDir, a.Dir())
	}
	entries, err := fs.ReadDir(dir.FS(), taskDir)
	for _, e := range entries {
		if name, ok := strings.CutSuffix(e.Name(), ".md"); ok && checkName(name) == nil {
			if name == heartbeat {
				err = fmt.Errorf("%s/%s in %s does not run, because that name is %s's: rename it", taskDir, e.Name(), a.Dir(), heartbeatFile)
			} else {
				names = append(names, name)
			}
		}
	}
	return names, err
}

// A reading is a task's file as it was read. next is nil if it cannot run.
type reading struct {
	Task
	next     nextFunc
	problem  error
	modified time.Time
	size     int64
	// unread is set after a failure that can pass with the file unchanged.
	unread bool
}

// read reads a task. An empty heartbeat counts as one that does not exist.
// It trusts old, if given, while the file's time and size are the same.
func read(a hermit.Agent, name string, old *reading) (r *reading, exists bool) {
	info, err := os.Stat(a.Dir() + "/" + taskFile(name))
	if err != nil {
		return nil, false
	}
	r = old
	if r == nil || r.unread || !r.modified.Equal(info.ModTime()) || r.size != info.Size() {
		r = &reading{Task: Task{Name: name}, modified: info.ModTime(), size: info.Size()}
		var data []byte
		data, r.problem = a.ReadFile(taskFile(name))
		if r.unread = r.problem != nil; !r.unread {
			r.Task, r.problem = parse(name, data)
		}
		switch {
		case r.problem != nil:
		case r.Prompt == "" || name == heartbeat && blank(r.Prompt):
			r.Prompt, r.problem = "", errEmpty
		default:
			r.next, r.problem = r.When.compile()
		}
	}
	if r.Check != "" && a.Sandboxed && (r.problem == nil || errors.Is(r.problem, errNoSchedule)) {
		// Not kept as read, since the role can change and the file stay the same.
		r = &reading{Task: r.Task, problem: errCheckRole, modified: r.modified, unread: true}
	}
	return r, name != heartbeat || !errors.Is(r.problem, errEmpty)
}

var errEmpty = errors.New("it has no prompt")
