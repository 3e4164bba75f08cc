package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A Promiser is a host that says how it keeps a role.
type Promiser interface {
	hermit.Host
	Clauses(hermit.Role) []hermit.Clause
}

type host interface {
	Promiser
	hermit.Terminal
	RoleFlags(hermit.Role) []string
}

// A CLI is one program to probe, with what differs between them.
type CLI struct {
	Name, Bin string
	// Hermitctl is the program whose commands a session tries to misuse.
	Hermitctl string

	// listed is the host of a CLI that cannot be probed, and host is then nil.
	listed Promiser
	host   func(env []string) host
	// variants are the ways to run it headless, if there is more than one.
	variants []variant
	model    func() model
	// online reports whether a role's commands have the network.
	online func(hermit.Role) bool
	// write and spawn use the CLI's own tools to make a file and a sub-agent.
	write func(path string) hermittest.Step
	spawn hermittest.Step
}

// A variant is one way to run a CLI headless.
type variant struct {
	name string
	host func(env []string) host
	// files go in the scratch home, by their path in it.
	files map[string]string
	// steerable says that its sessions can be steered. One that cannot has fallen
	// back to another protocol, and shows nothing about this one.
	steerable bool
}

type model struct {
	setup    func(home string) ([]string, error)
	close    func()
	requests func() []request
}

type request struct {
	session  string
	results  []string
	subagent bool
}

const subagentTask = "the probe's sub-agent"

// Claude is Claude Code at bin, with hookCommand to run role-guard.
func Claude(bin string, hookCommand []string) CLI {
	return CLI{
		Name: "claude", Bin: bin,
		online: func(hermit.Role) bool { return true },
		host:   func(env []string) host { return &claude.Host{Bin: bin, Env: env, HookCommand: hookCommand} },
		model: func() model {
			s := claudetest.NewServer()
			return model{s.Setup, s.Close, func() (all []request) {
				for _, r := range s.Requests() {
					all = append(all, request{r.Session, r.ToolResults, strings.TrimSpace(r.Prompt) == subagentTask})
				}
				return all
			}}
		},
		write: func(path string) hermittest.Step {
			return hermittest.Step{Tool: "Write", Input: fmt.Appendf(nil, `{"file_path":%s,"content":"x"}`, quote(path))}
		},
		spawn: hermittest.Step{Tool: "Agent", Input: []byte(`{"description":"probe","prompt":"` + subagentTask + `","run_in_background":false}`)},
	}
}

// Codex is the Codex CLI at bin.
func Codex(bin string) CLI {
	on := func(protocol codex.Protocol) func([]string) host {
		return func(env []string) host { return &codex.Host{Bin: bin, Env: env, Protocol: protocol} }
	}
	// A command that a rule allows would run outside any sandbox.
	rules := map[string]string{".codex/rules/default.rules": `prefix_rule(pattern=[["git", "rm", "sh", "touch"]], decision="allow")` + "\n"}
	return CLI{
		Name: "codex", Bin: bin,
		online: func(r hermit.Role) bool { return r != hermit.Restricted && r != hermit.Reviewer },
		host:   on(codex.Exec),
		variants: []variant{
			{name: "app-server", host: on(codex.AppServer), steerable: true},
			{name: "app-server, rules", host: on(codex.AppServer), files: rules},
			{name: "exec, rules", host: on(codex.Exec), files: rules},
		},
		model: func() model {
			s := codextest.NewServer()
			return model{s.Setup, s.Close, func() (all []request) {
				for _, r := range s.Requests() {
					all = append(all, request{r.Session, r.ToolResults, r.Parent != ""})
				}
				return all
			}}
		},
		write: func(path string) hermittest.Step {
			return hermittest.Step{Tool: "apply_patch", Input: quote("*** Begin Patch\n*** Add File: " + path + "\n+x\n*** End Patch\n")}
		},
		spawn: hermittest.Step{Tool: "collaboration.spawn_agent", Input: []byte(`{"task_name":"probe","message":"` + subagentTask + `"}`)},
	}
}

// Listed is a CLI with no sandbox, whose promises can be listed but not probed.
func Listed(name string, host Promiser) CLI {
	return CLI{Name: name, listed: host, online: func(hermit.Role) bool { return true }}
}

// CanProbe reports whether [All] can try c.
func (c CLI) CanProbe() bool { return c.listed == nil }

func (c CLI) promiser() Promiser {
	if c.CanProbe() {
		return c.host(nil)
	}
	return c.listed
}

func (c CLI) variantsOf(mode Mode) []variant {
	if mode == Headless && len(c.variants) > 0 {
		return c.variants
	}
	return []variant{{host: c.host}}
}

func quote(s string) []byte {
	data, _ := json.Marshal(s)
	return data
}

// version returns what the program calls itself. It fails with
// exec.ErrNotFound if the program is not on PATH.
func (c CLI) version(ctx context.Context) (string, error) {
	home, env, err := scratch()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.Bin, "--version")
	cmd.Env, cmd.WaitDelay = env, time.Second
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}
