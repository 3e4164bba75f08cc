package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// stopCap is Claude Code's own limit on blocked stops, 8 by default.
	stopCap = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"
	// stopCapBefore holds the user's value of stopCap, or "", while ours is in its place.
	stopCapBefore = "HERMIT_STOP_CAP_BEFORE"
)

// Settings is one of Claude Code's settings files, to which ready-made hooks
// are added. All else in it is kept, in its order.
type Settings struct {
	// Path names the file. It need not exist, and may be a link.
	Path string
	// Command runs a hook when its name and argument are added, as
	// {"/usr/local/bin/hermitctl", "hook"} does. No shell reads it. An entry is
	// known for ours by these words, whatever the program's folder.
	Command []string
	// Continuations is how far installing keep-going raises Claude Code's own
	// limit on blocked stops. The default is 40.
	Continuations int
}

// Install adds hooks, each given as NAME or NAME=ARGUMENT (see Named), in place
// of any that it added before under that name.
func (s Settings) Install(hooks ...string) (changed bool, err error) {
	for _, spec := range hooks {
		name, arg, _ := strings.Cut(spec, "=")
		if _, err := Named(name, arg); err != nil {
			return false, err
		}
	}
	return s.edit(hooks, true)
}

// Uninstall undoes Install for the hooks named.
func (s Settings) Uninstall(hooks ...string) (changed bool, err error) {
	for _, spec := range hooks {
		if name, _, _ := strings.Cut(spec, "="); claude.HookTriggers(name) == nil {
			return false, unknownHook(name)
		}
	}
	if !exists(s.Path) {
		return false, nil
	}
	return s.edit(hooks, false)
}

func (s Settings) edit(hooks []string, install bool) (changed bool, err error) {
	if len(s.Command) == 0 {
		return false, errors.New("hook.Settings needs a Command")
	}
	file, err := filepath.EvalSymlinks(s.Path) // a link into someone's dotfiles stays one
	if errors.Is(err, fs.ErrNotExist) && !exists(s.Path) {
		file, err = s.Path, os.MkdirAll(filepath.Dir(s.Path), 0o755)
	}
	if err != nil {
		return false, err
	}
	// The lock is on the folder, so as to leave no file behind. Windows has no such lock.
	if lock := flock.New(filepath.Dir(file), flock.SetFlag(os.O_RDONLY)); lock.Lock() == nil {
		defer lock.Close()
	}
	old, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	updated, err := s.rewrite(old, hooks, install)
	if err != nil {
		return false, fmt.Errorf("%s is left as it was; mend it and try again: %w", s.Path, err)
	}
	if bytes.Equal(updated, old) {
		return false, nil
	}
	err = hermit.RewriteFile(file, updated)
	return err == nil, err
}

// rewrite returns old itself if there is nothing to change.
func (s Settings) rewrite(old []byte, hooks []string, install bool) ([]byte, error) {
	data := bytes.TrimPrefix(old, []byte("\ufeff"))
	if string(bytes.TrimSpace(data)) == "null" {
		data = nil
	}
	doc := internal.ParseDocument(data)
	if syntax := (*json.SyntaxError)(nil); errors.As(doc.Err, &syntax) {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return nil, fmt.Errorf("line %d is not JSON in UTF-8: %w", line, doc.Err)
	}
	if doc.Err != nil {
		return nil, doc.Err
	}
	before := compact(doc.Data)
	for _, spec := range hooks {
		name, arg, _ := strings.Cut(spec, "=")
		if err := s.place(&doc, name, arg, install); err != nil {
			return nil, err
		}
		if name == "keep-going" {
			if err := s.setStopCap(&doc, install); err != nil {
				return nil, err
			}
		}
	}
	after := compact(doc.Data)
	if doc.Err != nil || bytes.Equal(after, before) {
		return old, doc.Err
	}
	var out bytes.Buffer
	indent := regexp.MustCompile(`(?m)^[ \t]+`).Find(data)
	err := json.Indent(&out, append(after, '\n'), "", cmp.Or(string(indent), "  "))
	if bytes.Contains(data, []byte("\r\n")) {
		return bytes.ReplaceAll(out.Bytes(), []byte("\n"), []byte("\r\n")), err
	}
	return out.Bytes(), err
}

type commandEntry struct {
	Type    string   `json:"type"`
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

// A hookGroup is one element of an event's list.
type hookGroup struct {
	Matcher string         `json:"matcher,omitempty"`
	Hooks   []commandEntry `json:"hooks"`
}

// place makes doc run the named hook on its events, or on none.
func (s Settings) place(doc *internal.Document, name, arg string, install bool) error {
	if !isObject(doc.Get("hooks")) {
		return errors.New(`"hooks" must be an object`)
	}
	entry := commandEntry{"command", s.Command[0], slices.Concat(s.Command[1:], []string{name}, strings.Fields(arg))}
	for _, trigger := range claude.HookTriggers(name) {
		groups, ok := list(doc.Get("hooks", trigger.Event))
		if !ok || slices.ContainsFunc(groups, func(group json.RawMessage) bool { return !isObject(group) }) {
			return fmt.Errorf(`"hooks.%s" must be a list of objects`, trigger.Event)
		}
		kept, at := s.without(groups, name)
		switch {
		case install:
			doc.Set(kept[:at], "hooks", trigger.Event)
			doc.Extend([]hookGroup{{trigger.Matcher, []commandEntry{entry}}}, "hooks", trigger.Event)
			doc.Extend(kept[at:], "hooks", trigger.Event)
		case len(kept) > 0:
			doc.Set(kept, "hooks", trigger.Event)
		case len(groups) > 0:
			remove(doc, "hooks", trigger.Event)
		}
	}
	return nil
}

// without takes our entries for the named hook out of groups. at is where the
// first of them was, or else the end.
func (s Settings) without(groups []json.RawMessage, name string) (kept []json.RawMessage, at int) {
	at = -1
	for _, raw := range groups {
		group := internal.Document{Data: raw}
		entries, _ := list(group.Get("hooks")) // what we cannot read is not ours
		others := slices.DeleteFunc(slices.Clone(entries), func(e json.RawMessage) bool { return s.runs(e, name) })
		if len(others) == len(entries) {
			kept = append(kept, raw)
			continue
		}
		if len(others) > 0 {
			group.Set(others, "hooks")
			kept = append(kept, group.Data)
		}
		if at < 0 {
			at = len(kept)
		}
	}
	if at < 0 {
		at = len(kept)
	}
	return kept, at
}

// runs reports whether an entry is ours for the named hook.
func (s Settings) runs(raw json.RawMessage, name string) bool {
	var e commandEntry
	words := append(slices.Clone(s.Command[1:]), name)
	return json.Unmarshal(raw, &e) == nil && path.Base(slashed(e.Command)) == path.Base(slashed(s.Command[0])) &&
		len(e.Args) >= len(words) && slices.Equal(e.Args[:len(words)], words)
}

// setStopCap raises Claude Code's own limit to ours, or puts the user's back.
func (s Settings) setStopCap(doc *internal.Document, install bool) error {
	if !isObject(doc.Get("env")) {
		return errors.New(`"env" must be an object`)
	}
	const unset = `""`
	saved := doc.Get("env", stopCapBefore)
	if saved != nil {
		doc.Set(saved, "env", stopCap)
	}
	if !install {
		if string(saved) == unset {
			doc.Delete(stopCap, "env")
		}
		if saved != nil {
			remove(doc, "env", stopCapBefore)
		}
		return nil
	}
	users := doc.Get("env", stopCap)
	if users == nil {
		users = json.RawMessage(unset)
	}
	want := cmp.Or(s.Continuations, 40)
	if n, err := strconv.Atoi(strings.Trim(string(users), `"`)); err != nil || n != 0 && n < want { // 0 is no limit
		doc.Set(strconv.Itoa(max(want, 8)), "env", stopCap)
		doc.Set(users, "env", stopCapBefore)
	}
	return nil
}

// remove deletes a key of a section, and the section if that leaves it empty.
func remove(doc *internal.Document, section, key string) {
	doc.Delete(key, section)
	if len(doc.Keys(section)) == 0 {
		doc.Delete(section)
	}
}

// isObject takes null and an absent value for an empty object.
func isObject(value json.RawMessage) bool {
	return value == nil || string(value) == "null" || value[0] == '{'
}

// list takes null and an absent value for an empty list.
func list(value json.RawMessage) (elements []json.RawMessage, ok bool) {
	ok = value == nil || json.Unmarshal(value, &elements) == nil
	return elements, ok
}

func compact(data []byte) []byte {
	var out bytes.Buffer
	_ = json.Compact(&out, data) // a document is valid or empty
	return out.Bytes()
}
