package doctor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"
)

func (e *exam) hooks(ctx context.Context) {
	if _, err := os.Stat(e.Self); err == nil { // until then, whatever starts an agent makes it
		out, err := run(ctx, `{"hook_event_name":"PreToolUse","tool_name":"AskUserQuestion","tool_input":{}}`, e.Self, "hook", "block-ask")
		if err != nil || !strings.Contains(out, `"deny"`) {
			e.add("hooks", Fail, e.Self+" does not answer as a hook", "remove it, and run `hermitctl up` or `hermitctl service install`")
		}
	}
	e.claudeSettings(filepath.Join(claudeDir(), "settings.json"), "")
	for _, m := range e.members {
		dir := m.Agent.Dir()
		if e.Hosts.Get(m.Host).Hooks {
			work := m.Agent.WorkDir()
			e.claudeSettings(filepath.Join(work, ".claude", "settings.json"), work)
			e.claudeSettings(filepath.Join(work, ".claude", "settings.local.json"), work)
		}
		for _, name := range []string{"boot.sh", "pre-run.sh", "post-run.sh"} {
			if script, err := m.Agent.ReadFile("scripts/hooks/" + name); err == nil && !m.Agent.Sandboxed {
				e.script(filepath.Join(dir, "scripts", "hooks", name), script)
			}
		}
	}
	if e.findings == nil {
		e.add("hooks", OK, "none is missing or broken", "")
	}
}

func (e *exam) script(path string, content []byte) {
	first, _, _ := bytes.Cut(content, []byte("\n"))
	if info, err := os.Stat(path); err == nil && info.Mode()&0o111 == 0 {
		e.add("hooks", Warn, path+" is not executable, so it is skipped", "chmod +x it, or remove it")
	} else if bytes.HasSuffix(first, []byte("\r")) || bytes.HasPrefix(first, []byte("\ufeff")) {
		e.add("hooks", Fail, path+" has a BOM or CRLF line ends, so it cannot run", "save it with LF and no BOM")
	}
}

// claudeSettings looks for the program of each hook, and runs none.
func (e *exam) claudeSettings(path, project string) {
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && (!info.Mode().IsRegular() || info.Size() == 0) {
		return
	}
	var settings struct {
		DisableAllHooks bool
		Hooks           map[string][]struct{ Hooks []hookCommand }
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &settings)
	}
	if err != nil {
		e.add("hooks", Fail, fmt.Sprintf("%s cannot be read: %v", path, err), "mend it")
		return
	}
	if settings.DisableAllHooks {
		e.add("hooks", Warn, path+" turns hooks off", "take disableAllHooks out of it")
	}
	missing := map[string]bool{}
	for _, groups := range settings.Hooks {
		for _, group := range groups {
			for _, hook := range group.Hooks {
				if program := hook.program(project); program != "" {
					_, err := exec.LookPath(program)
					missing[program] = err != nil
				}
			}
		}
	}
	for _, program := range slices.Sorted(maps.Keys(missing)) {
		if missing[program] {
			e.add("hooks", Fail, fmt.Sprintf("%s has a hook whose program %s is missing or not executable", path, program),
				"restore it or take the hook out; for one of hermitctl's, run `hermitctl hook install` again")
		}
	}
}

type hookCommand struct {
	Command string
	// With Args, even none, no shell reads Command.
	Args []string
}

// program returns the path that a hook runs, or "" if only a shell could tell.
func (h hookCommand) program(project string) string {
	known, command := true, h.Command
	if h.Args != nil && filepath.IsAbs(command) {
		return command
	}
	words, err := shell.Fields(command, func(name string) string {
		if name != "CLAUDE_PROJECT_DIR" {
			return os.Getenv(name)
		}
		known = project != ""
		return project
	})
	switch {
	case err != nil || !known || len(words) == 0 || !strings.Contains(words[0], "/") || strings.Contains(words[0], "="):
		return ""
	case filepath.IsAbs(words[0]):
		return words[0]
	case project == "":
		return ""
	}
	return filepath.Join(project, words[0])
}
