package claude

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
)

const bom = "\ufeff"

const (
	// ownPrefix starts the name of each file that we make for the CLI to read.
	ownPrefix = "hermitkit-"
	// absorbedKey lists, in our settings, the user's flags that our files took
	// the place of, for Relaunch to find. The CLI ignores it.
	absorbedKey = "hermitkitFlags"

	effortVariable = "CLAUDE_CODE_EFFORT_LEVEL"
)

// flags returns what a headless launch and a terminal's share. The CLI heeds
// only its last --settings, so base, the role, the hooks and the user's own go
// into one. It is a file because argv is no place for what the user's may hold.
func (p *plan) flags(base internal.Document, hooks []string, setMode bool) ([]string, error) {
	rules := rulesFor(p.spec.Role)
	if p.spec.Role != hermit.FullAccess && slices.ContainsFunc(p.host.Args, isModeFlag) {
		return nil, fmt.Errorf("the role sets the permission mode: take it out of the flags, or use the role %s", hermit.FullAccess)
	}
	settings, err := p.settings(rules, base, hooks)
	if err != nil {
		return nil, err
	}
	args, _ := cutFlag(p.host.Args, "--settings")
	if setMode && !slices.ContainsFunc(args, isModeFlag) {
		args = append(args, rules.mode...)
	}
	if p.spec.Model != "" {
		args, _ = cutFlag(args, "--model")
		args = append(args, "--model="+p.spec.Model)
	}
	if p.spec.Effort != "" {
		args, _ = cutFlag(args, "--effort")
		args = append(args, "--effort="+string(p.spec.Effort))
	}
	if len(settings) > 0 {
		path, err := p.write(settings, ".json")
		if err != nil {
			return nil, err
		}
		args = append(args, "--settings", path)
	}
	if !p.addsToPrompt(rules) {
		return args, nil
	}
	if _, theirs := cutFlag(p.host.Args, "--settings"); len(theirs) > 0 && rules.wording != "" {
		// One wrong value of the user's would void the merged file, and the role with it.
		// The first name is no tool's: it marks the list as ours.
		args = append(args, "--disallowedTools="+ownPrefix+"role,"+strings.Join(rules.denied(false), ","))
	}
	args, theirs, err := p.cutWording(args)
	if err != nil {
		return nil, err
	}
	path, err := p.writePrompt(theirs, rules)
	// With a snapshot, a resume would replay the system prompt of the first launch.
	args, _ = cutFlag(args, "--system-prompt-snapshot")
	return append(args, "--append-system-prompt-file", path, "--system-prompt-snapshot", "off"), err
}

func (p *plan) settings(rules roleRules, base internal.Document, hooks []string) ([]byte, error) {
	_, sources := cutFlag(p.host.Args, "--settings")
	settings, err := p.userSettings(sources)
	if err != nil {
		return nil, err
	}
	settings.Merge(base)
	p.switchPluginOff(&settings)
	settings.Extend(rules.denied(len(p.host.HookCommand) > 0), "permissions", "deny")
	settings.Extend(p.secretRules(), "permissions", "deny")
	settings.Extend(rules.allow, "permissions", "allow")
	if p.spec.InProject() { // for its memory, and the files that it is sent
		settings.Extend([]string{realPath(p.spec.Agent.Dir())}, "permissions", "additionalDirectories")
	}
	settings.Extend(p.spec.Folders, "permissions", "additionalDirectories")
	if p.spec.Effort != "" { // the variable outranks the flag, and the user's settings may set it
		settings.Set("", "env", effortVariable)
	}
	if err := p.addHooks(&settings, hooks, len(rules.git) > 0); err != nil {
		return nil, err
	}
	absorbed := []string{"--settings"}
	if p.addsToPrompt(rules) {
		absorbed = append(absorbed, "--append-system-prompt", "--append-system-prompt-file")
	}
	for _, name := range absorbed {
		_, values := cutFlag(p.host.Args, name)
		for _, value := range values {
			settings.Extend([][]string{{name, value}}, absorbedKey)
		}
	}
	if settings.Err != nil {
		return nil, fmt.Errorf("the --settings given cannot be merged: %w", settings.Err)
	}
	return settings.Data, nil
}

func isModeFlag(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return name == bypassFlag || name == "--permission-mode"
}

// cutFlag takes a flag that has one value out of args, and returns its values.
func cutFlag(args []string, name string) (rest, values []string) {
	for i := 0; i < len(args); i++ {
		if value, ok := strings.CutPrefix(args[i], name+"="); ok {
			values = append(values, value)
		} else if args[i] == name && i+1 < len(args) {
			i++
			values = append(values, args[i])
		} else {
			rest = append(rest, args[i])
		}
	}
	return rest, values
}

// cutWording takes the user's additions to the system prompt out of args.
func (p *plan) cutWording(args []string) (rest, texts []string, err error) {
	args, texts = cutFlag(args, "--append-system-prompt")
	args, files := cutFlag(args, "--append-system-prompt-file")
	for _, file := range files {
		data, err := p.read(file)
		if err != nil {
			return nil, nil, err
		}
		texts = append(texts, string(data))
	}
	return args, texts, nil
}

// read reads a file that is named as the CLI would be given it.
func (p *plan) read(path string) ([]byte, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	data, err := os.ReadFile(path)
	return bytes.TrimPrefix(data, []byte(bom)), err
}

func (p *plan) userSettings(sources []string) (internal.Document, error) {
	var all internal.Document
	for _, source := range sources {
		data, name := []byte(source), "given inline"
		if !strings.HasPrefix(strings.TrimSpace(source), "{") {
			var err error
			if data, err = p.read(source); err != nil {
				return all, fmt.Errorf("--settings: %w", err)
			}
			name = source
		}
		if all.Merge(internal.ParseDocument(data)); all.Err != nil {
			return all, fmt.Errorf("--settings %s: %w", name, all.Err)
		}
	}
	return all, nil
}

// A hookEntry is one hook in the settings.
type hookEntry struct {
	Matcher string        `json:"matcher,omitempty"`
	Hooks   []hookHandler `json:"hooks"`
}

type hookHandler struct {
	Type    string   `json:"type"`
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

func (p *plan) addHooks(settings *internal.Document, names []string, guard bool) error {
	command := p.host.HookCommand
	if len(command) == 0 {
		if len(p.host.Hooks) > 0 {
			return errors.New("hooks are named in Host.Hooks, but there is no HookCommand to run them")
		}
		return nil
	}
	names = slices.Concat(names, p.host.Hooks)
	if guard {
		names = append(names, "role-guard")
	}
	for i, name := range names {
		triggers := HookTriggers(name)
		if triggers == nil {
			return fmt.Errorf("there is no hook %q: use one of %s", name, strings.Join(HookNames(), ", "))
		}
		if slices.Index(names, name) < i {
			continue
		}
		args := slices.Concat(command[1:], []string{name})
		if name == "role-guard" {
			args = append(args, string(p.spec.Role))
		}
		for _, t := range triggers {
			settings.Extend([]hookEntry{{t.Matcher, []hookHandler{{"command", command[0], args}}}}, "hooks", t.Event)
		}
		if name == "keep-going" {
			settings.Set(strconv.Itoa(stopCap(p.env)), "env", "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP")
		}
	}
	if len(names) > 0 {
		settings.Set(false, "disableAllHooks") // or the project's could silence ours
	}
	return nil
}

// stopCap is how often in a row the CLI is to heed a Stop hook: as often as
// keep-going asks, on top of the usual number for other hooks.
func stopCap(env []string) int {
	const usual = 8
	if n, err := strconv.Atoi(strings.TrimSpace(hermit.Getenv(env, "KEEP_GOING_MAX"))); err == nil && n > 0 {
		return n + usual
	}
	return 40 + usual
}

// private returns the path of a file of ours that the CLI is to read.
func (p *plan) private(name string) string {
	if p.spec.Agent != nil {
		return p.spec.Agent.Private(hostName, ownPrefix+name)
	}
	return filepath.Join(p.store.dir, "hermitkit", ownPrefix+name)
}

// write stores data under a name made from it, so that launches at the same
// moment cannot change each other's files.
func (p *plan) write(data []byte, ext string) (string, error) {
	sum := sha256.Sum256(data)
	path := p.private(fmt.Sprintf("%x%s", sum[:8], ext))
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return path, nil
	}
	return path, hermit.WriteFile(path, data)
}
