package claude

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/claude/internal"
)

// recordedFlags returns the flags worth repeating, each with its values, from a
// command line as ps shows it. That has lost its quotes, so where a value ends
// has to come from what each flag takes.
func recordedFlags(command string) [][]string {
	var flags [][]string
	rest := command
	for {
		at := strings.Index(rest, " -")
		if at < 0 {
			return flags
		}
		rest = rest[at+1:]
		name := rest[:strings.IndexAny(rest+" ", " =")]
		if name == "--" {
			return flags
		}
		rest = rest[len(name):]
		inline := strings.HasPrefix(rest, "=")
		end := valueEnd(name, rest)
		value := strings.TrimSpace(strings.TrimPrefix(rest[:end], "="))
		rest = rest[end:]

		if isOurs(name, value) {
			flags = append(flags, absorbedFlags(name, value)...)
			continue // made anew for each launch
		}
		values := strings.Fields(value)
		switch name {
		case "--resume", "-r", "--continue", "-c", "--session-id", "--fork-session", "--worktree", "-w", "--from-pr", "-":
			continue
		case bypassFlag, "--allow-dangerously-skip-permissions", "--verbose", "--chrome", "--no-chrome", "--ide", "--brief",
			"--strict-mcp-config", "--disable-slash-commands", "--bare", "--safe-mode", "--restricted", "--ax-screen-reader",
			"--exclude-dynamic-system-prompt-sections":
			values = nil // any words are the prompt
		case "--model", "--fallback-model", "--permission-mode", "--effort", "--agent", "--autocompact", "--setting-sources",
			"--system-prompt-snapshot":
			values = values[:min(1, len(values))]
		case "--channels", "--dangerously-load-development-channels", "--add-dir", "--betas", "--tools":
		case "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools":
			values = []string{value} // the CLI splits it, and knows about Bash(git log *)
		default:
			if value != "" && (name != "--mcp-config" || value[0] == '{' || inline) {
				values = []string{value}
			}
		}
		flags = append(flags, append([]string{name}, values...))
	}
}

func isOurs(name, value string) bool {
	if name == "--settings" || name == "--append-system-prompt-file" || name == "--mcp-config" {
		return strings.HasPrefix(filepath.Base(value), ownPrefix) || value == wordingDescriptor
	}
	return (name == "--allowedTools" || name == "--disallowedTools") && strings.HasPrefix(value, ownPrefix)
}

// absorbedFlags returns the user's flags that went into one of our files.
func absorbedFlags(name, path string) (flags [][]string) {
	if name != "--settings" {
		return nil
	}
	data, _ := os.ReadFile(path) // if it is gone, so are they
	settings := internal.ParseDocument(data)
	_ = json.Unmarshal(settings.Get(absorbedKey), &flags)
	return slices.DeleteFunc(flags, func(flag []string) bool { return len(flag) != 2 })
}

// valueEnd returns where the value of a flag ends in rest, which follows its name.
func valueEnd(name, rest string) int {
	if object := strings.TrimLeft(rest, " ="); strings.HasPrefix(object, "{") {
		var value json.RawMessage
		if json.NewDecoder(strings.NewReader(object)).Decode(&value) == nil {
			return len(rest) - len(object) + len(value)
		}
	}
	next := " -"
	if strings.HasSuffix(name, "-prompt") { // prose has dashes of its own
		next = " --"
	}
	depth := 0
	for i, c := range rest {
		switch {
		case c == '(' && strings.HasSuffix(strings.ToLower(name), "tools"):
			depth++
		case c == ')' && depth > 0:
			depth--
		case depth == 0 && strings.HasPrefix(rest[i:], next) && !strings.HasPrefix(rest[i:], " - "):
			return i
		}
	}
	return len(rest)
}
