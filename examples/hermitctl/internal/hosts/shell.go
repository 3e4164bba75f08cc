package hosts

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/hermit"
)

// An Override is a setting by which a CLI changes a variable for the commands
// that it runs.
type Override struct {
	// Value is what the commands get. It is empty if the variable is withheld.
	Value string
	// Key names the setting, and File where it is.
	Key, File string
}

func claudeOverride(env []string, workspace, name string) (Override, bool) {
	home, _ := os.UserHomeDir()
	for _, file := range []string{ // the first that has it counts
		filepath.Join(workspace, ".claude", "settings.local.json"),
		filepath.Join(workspace, ".claude", "settings.json"),
		filepath.Join(cmp.Or(hermit.Getenv(env, "CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")), "settings.json"),
	} {
		if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
			continue
		}
		var settings struct{ Env map[string]string }
		data, _ := os.ReadFile(file)
		_ = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &settings) // Claude Code skips a broken file too
		if value, ok := settings.Env[name]; ok {
			return Override{Value: value, Key: "env." + name, File: file}, true
		}
	}
	return Override{}, false
}

func codexOverride(env []string, _, name string) (Override, bool) {
	var config struct {
		Policy struct {
			Inherit     string
			Exclude     []string
			Set         map[string]string
			IncludeOnly []string `toml:"include_only"`
		} `toml:"shell_environment_policy"`
	}
	home, _ := os.UserHomeDir()
	file := filepath.Join(cmp.Or(hermit.Getenv(env, "CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml")
	_, _ = toml.DecodeFile(file, &config) // it need not exist
	matches := func(pattern string) bool {
		ok, _ := path.Match(strings.ToUpper(pattern), name)
		return ok
	}
	policy := config.Policy
	value, set := policy.Set[name]
	o := Override{Key: "shell_environment_policy.", File: file}
	switch { // a later step of Codex's outranks an earlier one
	case len(policy.IncludeOnly) > 0 && !slices.ContainsFunc(policy.IncludeOnly, matches):
		o.Key += "include_only"
	case set:
		o.Key += "set." + name
		o.Value = value
	case slices.ContainsFunc(policy.Exclude, matches):
		o.Key += "exclude"
	case policy.Inherit == "none", policy.Inherit == "core" && name != "PATH":
		o.Key += "inherit"
	default:
		return Override{}, false
	}
	return o, true
}
