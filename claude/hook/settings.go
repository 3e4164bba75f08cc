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
	var doc object
	data := bytes.TrimPrefix(old, []byte("\ufeff"))
	if len(bytes.TrimSpace(data)) > 0 {
		err := json.Unmarshal(data, &doc)
		if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
			line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
			return nil, fmt.Errorf("line %d is not JSON in UTF-8: %w", line, err)
		} else if err != nil {
			return nil, err
		}
	}
	before := encode(doc)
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
	after := encode(doc)
	if bytes.Equal(after, before) {
		return old, nil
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

// place makes doc run the named hook on its events, or on none.
func (s Settings) place(doc *object, name, arg string, install bool) error {
	events, err := get[object](*doc, "hooks")
	if err != nil {
		return errors.New(`"hooks" must be an object`)
	}
	entry := commandEntry{"command", s.Command[0], slices.Concat(s.Command[1:], []string{name}, strings.Fields(arg))}
	touched := false
	for _, trigger := range claude.HookTriggers(name) {
		groups, err := get[[]object](events, trigger.Event)
		if err != nil {
			return fmt.Errorf(`"hooks.%s" must be a list of objects`, trigger.Event)
		}
		var want object
		if trigger.Matcher != "" {
			want.setRaw("matcher", encode(trigger.Matcher))
		}
		want.setRaw("hooks", encode([]commandEntry{entry}))

		var kept []object
		placed := !install
		for _, group := range groups {
			entries, _ := get[[]json.RawMessage](group, "hooks") // what we cannot read is not ours
			others := slices.DeleteFunc(slices.Clone(entries), func(e json.RawMessage) bool { return s.runs(e, name) })
			if len(others) == len(entries) {
				kept = append(kept, group)
				continue
			}
			if len(others) > 0 {
				set(&group, "hooks", others)
				kept = append(kept, group)
			}
			if !placed {
				kept, placed = append(kept, want), true
			}
		}
		if !placed {
			kept = append(kept, want)
		}
		if len(kept)+len(groups) > 0 {
			set(&events, trigger.Event, kept)
			touched = true
		}
	}
	if touched {
		set(doc, "hooks", events)
	}
	return nil
}

// runs reports whether an entry is ours for the named hook.
func (s Settings) runs(raw json.RawMessage, name string) bool {
	var e commandEntry
	words := append(slices.Clone(s.Command[1:]), name)
	return json.Unmarshal(raw, &e) == nil && path.Base(slashed(e.Command)) == path.Base(slashed(s.Command[0])) &&
		len(e.Args) >= len(words) && slices.Equal(e.Args[:len(words)], words)
}

// setStopCap raises Claude Code's own limit to ours, or puts the user's back.
func (s Settings) setStopCap(doc *object, install bool) error {
	env, err := get[object](*doc, "env")
	if err != nil {
		return errors.New(`"env" must be an object`)
	}
	if i := env.index(stopCapBefore); i >= 0 {
		if env.setRaw(stopCap, env[i].value); string(env[i].value) == `""` && !install {
			env.delete(stopCap)
		}
		if !install {
			env.delete(stopCapBefore)
			set(doc, "env", env)
		}
	}
	if !install {
		return nil
	}
	users := encode("")
	if i := env.index(stopCap); i >= 0 {
		users = env[i].value
	}
	want := cmp.Or(s.Continuations, 40)
	if n, err := strconv.Atoi(strings.Trim(string(users), `"`)); err != nil || n != 0 && n < want { // 0 is no limit
		env.setRaw(stopCap, encode(strconv.Itoa(max(want, 8))))
		env.setRaw(stopCapBefore, users)
	}
	set(doc, "env", env)
	return nil
}
