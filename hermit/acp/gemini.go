package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
)

// Gemini returns a host for the Gemini CLI on PATH, as the user has set it up. It
// takes the roles Restricted and FullAccess, and beside MCP servers Instructions
// and Folders. The working directory is trusted, for that run only.
//
// The CLI ends a call of an MCP tool after ten minutes. It sends no tool's input,
// so an Input holds only what can be told: a command, or a file and its new content.
func Gemini() *Host {
	return &Host{Name: "gemini", Command: []string{"gemini", "--acp"}, preset: preset{
		title: "Gemini CLI", install: "npm install -g @google/gemini-cli", instructions: "GEMINI.md",
		features:     []hermit.Feature{hermit.FeatureInstructions, hermit.FeatureFolders},
		gap:          "commands that Gemini CLI knows to be safe, such as ls, run unasked; and the hooks and commands in the user's or the project's settings run",
		endsCommands: true,
		check:        checkGemini,
		dialect:      func() dialect { return gemini{subagents: &subagentLogs{}} },
		carrier:      func(*Host) hermit.Carrier { return geminiCarrier{} },
	}}
}

// geminiPolicy outranks whatever the user's and the project's settings allow. A
// sub-agent's requests would never reach us, and plan mode changes the rules.
const geminiPolicy = `[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "web_fetch", "discovered_tool_*"]
decision = "ask_user"
priority = 900

[[rule]]
toolName = "*"
mcpName = "*"
decision = "ask_user"
priority = 900

[[rule]]
toolName = ["invoke_agent", "enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 900
`

func checkGemini(spec hermit.Spec) error {
	folder := "/etc/gemini-cli/policies"
	switch runtime.GOOS {
	case "darwin":
		folder = "/Library/Application Support/GeminiCli/policies"
	case "windows":
		folder = `C:\ProgramData\gemini-cli\policies`
	}
	policies, _ := filepath.Glob(filepath.Join(folder, "*.toml")) // the pattern is sound
	if spec.Role == hermit.Restricted && len(policies) > 0 {
		return fmt.Errorf("the policies in %s keep Gemini CLI from being restricted: use the role %s (%w)", folder, hermit.FullAccess, errors.ErrUnsupported)
	}
	return checkGeminiPaths(spec.Folders...)
}

// checkGeminiPaths refuses what the CLI would split in two.
func checkGeminiPaths(paths ...string) error {
	for _, path := range paths {
		if strings.Contains(path, ",") {
			return fmt.Errorf("the path %q has a comma, so Gemini CLI cannot be given it: %w", path, errors.ErrUnsupported)
		}
	}
	return nil
}

type gemini struct {
	plain
	subagents *subagentLogs
}

// geminiHome is the folder of the CLI's settings and conversations.
func geminiHome(env []string) string {
	return filepath.Join(cmp.Or(hermit.Getenv(env, "GEMINI_CLI_HOME"), hermit.Getenv(env, "HOME"), hermit.Getenv(env, "USERPROFILE")), ".gemini")
}

func (g gemini) prepare(ctx context.Context, l *launch) error {
	l.tryServers(ctx)
	// In a folder that it does not trust, it drops its instructions and our servers.
	l.env = append(l.env, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true")
	if l.plan.Resume != "" && g.hasOnlyAKey(l.env) {
		l.env = append(l.env, "GEMINI_CLI_AUTH_OVERRIDE=gemini-api-key")
	}
	folders := l.folders()
	if text := g.instructions(l); text != "" {
		path, err := l.write("instructions/GEMINI.md", text) // it reads that of each folder
		if err != nil {
			return err
		}
		folders = append([]string{filepath.Dir(path)}, folders...)
	}
	for _, folder := range folders {
		l.argv = append(l.argv, "--include-directories="+folder)
	}
	if l.plan.Role == hermit.FullAccess {
		l.argv = append(l.argv, "--approval-mode=yolo")
		return checkGeminiPaths(folders...)
	}
	policy, err := l.write("restricted.toml", geminiPolicy)
	// No policy makes it ask for a server that its settings trust, so it gets only ours.
	names := []string{"(none)"}
	for _, server := range l.servers.List() {
		names = append(names, server.Name)
	}
	l.argv = append(l.argv, "--approval-mode=default", "--admin-policy="+policy, "--allowed-mcp-server-names="+strings.Join(names, ","))
	return cmp.Or(err, checkGeminiPaths(append(folders, policy)...))
}

// hasOnlyAKey reports a set-up with which the CLI starts a conversation but will
// not load one: an API key, and no way of signing in chosen.
func (gemini) hasOnlyAKey(env []string) bool {
	settings, _ := os.ReadFile(filepath.Join(geminiHome(env), "settings.json")) // there may be none
	return hermit.Getenv(env, "GEMINI_API_KEY") != "" && hermit.Getenv(env, "GOOGLE_GEMINI_BASE_URL") == "" &&
		!strings.Contains(string(settings), `"selectedType"`)
}

// instructions adds a project's AGENTS.md, which the CLI does not read, if it has
// no GEMINI.md.
func (gemini) instructions(l *launch) string {
	const limit = 1 << 20
	text := l.instructions
	if _, err := os.Stat(filepath.Join(l.plan.Dir, "GEMINI.md")); err != nil && l.plan.InProject() {
		path := realPath(filepath.Join(l.plan.Dir, "AGENTS.md"))
		if strings.HasPrefix(path, l.plan.Dir+string(filepath.Separator)) { // a link may lead to a secret
			if project, err := readFile(path, limit); err == nil {
				text += "\n\nThe project's instructions, from " + path + ":\n\n" + string(project)
			}
		}
	}
	if !strings.Contains(text, "@") {
		return text
	}
	// Outside a fence it takes a word such as @alice for a file, and puts an error in its place.
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "markdown\n" + text + "\n" + fence
}

// identify makes up for a program that sends neither a tool's name nor its input.
func (gemini) identify(c *call) {
	if name, _, found := strings.Cut(c.id, "__"); found {
		c.name = name
	}
	var meta struct {
		MCP struct {
			Server string `json:"server_name"`
		}
	}
	if json.Unmarshal(c.meta["gemini-cli"], &meta) == nil {
		c.server = meta.MCP.Server
	}
	var input struct {
		Command string  `json:"command,omitempty"`
		Cwd     string  `json:"cwd,omitempty"`
		Path    string  `json:"file_path,omitempty"`
		Content *string `json:"content,omitempty"`
	}
	switch {
	case c.input != nil:
		return
	case c.kind == sdk.ToolKindExecute:
		input.Command = c.title
		if where, elsewhere := strings.CutPrefix(c.words(), "[in "); elsewhere {
			input.Cwd = cmp.Or(strings.Split(where, "]")[0], where)
		}
	case len(c.content) > 0 && c.content[0].Diff != nil:
		input.Path = c.content[0].Diff.Path
		input.Content = &c.content[0].Diff.NewText
	default:
		return
	}
	c.input, _ = json.Marshal(input) // strings cannot fail
}
