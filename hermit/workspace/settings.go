package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const toolExamples = `
# Variables for its CLI and commands, such as a second login. Tables go last in the file.
# [env]
# CODEX_HOME = "~/.codex-work"

# More tools, from an MCP server: a command, or a url with headers. It runs outside any sandbox.
# [mcp.tracker]
# command = ["tracker-mcp", "--stdio"]
`

// settingsFile shows every setting: those of spec as they are, the others as
// examples that are commented out.
func settingsFile(spec Spec, hosts []string) []byte {
	var b bytes.Buffer
	fmt.Fprintf(&b, "# The settings of %s. A running fleet picks up edits.\n", spec.Name)
	entry := func(comment, key, example string, set bool, value string) {
		if set {
			fmt.Fprintf(&b, "\n# %s\n%s = %s\n", comment, key, value)
		} else if example != "" {
			fmt.Fprintf(&b, "\n# %s\n# %s = %s\n", comment, key, example)
		}
	}
	var names []string
	for _, host := range hosts {
		names = append(names, literal(host))
	}
	entry("The CLI that it runs on: "+internal.Either(names)+".",
		"host", names[0], spec.Host != "", literal(spec.Host))
	entry(`What it may do. "full-access" is all that you can do, with no sandbox and no prompts.`+"\n"+
		`# The others are "impl", "controller" and "reviewer". With no role it reads, and changes nothing unasked.`,
		"role", `"impl"`, spec.Role != "", literal(spec.Role))
	entry("The model, by the CLI's name for it. The default is the CLI's own.",
		"model", `"..."`, spec.Model != "", literal(spec.Model))
	entry("An existing folder to work in, such as a repository. Its persona and memory stay in its workspace.",
		"dir", `"~/src/app"`, spec.Dir != "", literal(spec.Dir))
	entry("The Telegram user ids that it hears, in place of the list in hermit.toml. [] admits no one.",
		"allow", `["123456789"]`, spec.Allow != nil, literal(append([]fleet.UserID{}, spec.Allow...)))
	for _, service := range slices.Sorted(maps.Keys(spec.AllowOn)) {
		entry("The user ids that it hears on another chat service.",
			"allow_on."+literal(service), "", true, literal(append([]string{}, spec.AllowOn[service]...)))
	}
	entry(`Who runs it: "bridge" is the fleet, and "pane" is Claude's own interface in tmux.`,
		"mode", `"bridge"`, spec.Mode != "", literal(spec.Mode))
	entry("How long a turn may take, in place of the fleet's limit.",
		"turn_timeout", `"30m"`, spec.TurnTimeout != 0, literal(time.Duration(spec.TurnTimeout).String()))
	entry(`What your message does while a turn runs: "steer" gives it to that turn, and "queue" has it wait.`,
		"follow_up", `"queue"`, spec.FollowUp != "", literal(spec.FollowUp))
	entry("Whether an answer shows while it is being written.",
		"stream", "false", spec.Stream != nil, strconv.FormatBool(spec.Stream != nil && *spec.Stream))
	entry("How long a question waits for you before it counts as refused.",
		"ask_timeout", `"10m"`, spec.AskTimeout != 0, literal(time.Duration(spec.AskTimeout).String()))
	entry("Stops the fleet from noting each turn in memory/.",
		"no_daily_log", "true", spec.NoDailyLog, "true")
	entry("It is a clone: its persona and memory are links to this agent's.",
		"parent", "", spec.Parent != "", literal(spec.Parent))
	b.WriteString(toolExamples)
	return b.Bytes()
}

// literal spells a value in TOML.
func literal[T ~string | []string | []fleet.UserID](v T) string {
	line, _ := toml.Marshal(map[string]T{"v": v}) // strings cannot fail
	return strings.TrimSpace(strings.TrimPrefix(string(line), "v ="))
}

// keepMaster names a master before the agent called newcomer is added: that
// one if it is the first, else whoever is master by default, who would
// otherwise lose the place to a name that sorts earlier.
func keepMaster(config fleet.Config, newcomer string) (restore func() error, err error) {
	settings, errSettings := config.Settings()
	names, errNames := config.Root.Names()
	if err := cmp.Or(errSettings, errNames); err != nil || slices.Contains(names, settings.Master) {
		return func() error { return nil }, err
	}
	return setMaster(config, append(names, newcomer)[0])
}

// setMaster changes one line of hermit.toml, which people edit.
func setMaster(config fleet.Config, name string) (restore func() error, err error) {
	path := config.Path("")
	old, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return func() error { return os.Remove(path) }, hermit.WriteFile(path, withMaster(nil, name))
	} else if err != nil {
		return nil, err
	}
	text := withMaster(old, name)
	var check fleet.Settings
	if err := toml.Unmarshal(text, &check); err != nil || check.Master != name {
		return nil, fmt.Errorf("cannot change the master in %s: write master = %s there yourself", path, literal(name))
	}
	return func() error { return hermit.RewriteFile(path, old) }, hermit.RewriteFile(path, text)
}

func withMaster(file []byte, name string) []byte {
	var keys struct{ Master *string }
	if toml.Unmarshal(file, &keys) == nil && keys.Master != nil {
		at := regexp.MustCompile(`(?mi)^[\x{feff} \t]*["']?master["']?[ \t]*=[ \t]*("[^"\n]*"|'[^'\n]*')`).FindSubmatchIndex(file)
		if at == nil {
			return file
		}
		return slices.Concat(file[:at[2]], []byte(literal(name)), file[at[3]:])
	}
	// A key after a table's heading would belong to the table, so it goes first.
	rest := internal.WithoutBOM(file)
	lines := "# The agent that gets the direct messages of the fleet's bot, and the fleet's reports.\nmaster = " + literal(name) + "\n"
	if len(rest) > 0 {
		lines += "\n"
	}
	if bytes.Contains(rest, []byte("\r\n")) {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	return slices.Concat(file[:len(file)-len(rest)], []byte(lines), rest)
}
