package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
)

const installAdvice = `Install one, sign in to it, and start again:
  npm install -g @anthropic-ai/claude-code
  npm install -g @openai/codex`

// A cli is all that hermitctl asks of Claude Code or Codex.
type cli interface {
	hermit.Host
	hermit.Terminal
	hermit.Archive
}

// program returns what to run for the host called name.
func program(name string) string { return cmp.Or(os.Getenv(strings.ToUpper(name)+"_BIN"), name) }

// installedHost names the CLI to prefer, or is "" if neither is installed.
func installedHost() string {
	for _, name := range []string{"claude", "codex"} {
		if _, err := exec.LookPath(program(name)); err == nil {
			return name
		}
	}
	return ""
}

// checkPrograms refuses a CLAUDE_BIN or CODEX_BIN that names no program.
func checkPrograms() error {
	for _, variable := range []string{"CLAUDE_BIN", "CODEX_BIN"} {
		if path := os.Getenv(variable); path != "" {
			if _, err := exec.LookPath(path); err != nil {
				return fmt.Errorf("%s names no program: %w", variable, err)
			}
		}
	}
	return nil
}

// claude returns the Claude host, whose hooks are the copy of this program in root.
func (a *app) claude(root hermit.Root) *claude.Host {
	return &claude.Host{Bin: program("claude"), HookCommand: []string{selfPath(root), "hook"}}
}

// codex returns the one Codex host, which keeps an index of the rollouts.
func (a *app) codex() *codex.Host {
	a.codexOnce.Do(func() { a.codexHost.Bin = program("codex") })
	return &a.codexHost
}

// hosts returns the CLIs by the names that settings give them.
func (a *app) hosts(root hermit.Root) map[string]cli {
	return map[string]cli{"claude": a.claude(root), "codex": a.codex()}
}

// agentEnv puts the copy of this program on the PATH of agents.
func agentEnv(root hermit.Root) []string {
	return []string{"PATH=" + filepath.Dir(selfPath(root)) + string(os.PathListSeparator) + os.Getenv("PATH")}
}
