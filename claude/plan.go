package claude

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A plan is a Host and a Spec, checked and resolved.
type plan struct {
	host  Host
	spec  hermit.Spec
	bin   string
	dir   string
	env   []string
	store store
	// servers are shared by the copies of a plan.
	servers *session.Servers
	// original is the conversation that the session is a fork of, if any.
	original string
	// temps are the files that were written for this copy's process.
	temps []string
}

func (h *Host) plan(spec hermit.Spec) (*plan, error) {
	if err := h.Check(spec); err != nil {
		return nil, err
	}
	spec, err := spec.Resolve()
	if err != nil {
		return nil, err
	}
	p := &plan{host: *h, spec: spec, dir: composed(runtime.GOOS, spec.Dir)}
	if spec.Fork {
		p.original = spec.Resume
	}
	bin, err := exec.LookPath(cmp.Or(h.Bin, "claude"))
	if err != nil {
		return nil, cliAt("").HoldFor(err, "")
	}
	if p.bin, err = filepath.Abs(bin); err != nil {
		return nil, err
	}
	p.env = spec.Environ(h.Env)
	if p.store, err = h.storeFor(p.env); err != nil {
		return nil, err
	}
	if p.store.named != "" {
		p.env = setenv(p.env, "CLAUDE_CONFIG_DIR", p.store.named)
	}
	if spec.Effort != "" {
		p.env = setenv(p.env, effortVariable, "")
	}
	p.servers = session.NewServers(spec, p.env)
	p.env = p.servers.BypassProxy(p.env)
	return p, nil
}

func (p *plan) cli() session.CLI { return cliAt(p.store.dir) }

func cliAt(home string) session.CLI {
	return session.CLI{
		Name: hostName, Title: "Claude Code", Install: "npm install -g @anthropic-ai/claude-code",
		Home: home, Instructions: "CLAUDE.md",
	}
}

// resume makes sure that the CLI will find the session.
func (p *plan) resume(id string) error {
	if a := p.spec.Agent; a != nil && p.store.find(p.dir, id) == "" {
		last, found, err := p.cli().Recorded(p.spec, id)
		if err != nil {
			return err
		}
		if found && realPath(last.Home) != realPath(p.store.dir) {
			return fmt.Errorf("the conversation is stored in %s, but Claude Code now uses %s: set CLAUDE_CONFIG_DIR as it was, or start a new conversation", last.Home, p.store.dir)
		}
		if err := p.store.restore(*a, p.dir, id); err != nil {
			return fmt.Errorf("put back the conversation that Claude Code cleaned up: %w", err)
		}
	}
	path := p.store.find(p.dir, id)
	if path == "" {
		return lost(id)
	}
	// The CLI would call it lost, and the agent would start afresh for nothing.
	f, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("the conversation cannot be read: %w", err)
	}
	f.Close()
	if a := p.spec.Agent; a != nil { // a process that was killed may have left only its last rows
		if err := rejoin(keptPath(*a, id), realPath(path)); err != nil {
			return fmt.Errorf("put back the conversation that Claude Code cleaned up: %w", err)
		}
	}
	return freshen(path)
}

// beginFlags returns the flags that make id a new conversation, or a new fork.
func (p *plan) beginFlags(id string) ([]string, error) {
	if p.original == "" {
		return []string{"--session-id", id}, nil
	}
	return []string{"--resume", p.original, "--fork-session", "--session-id", id}, p.resume(p.original)
}

func lost(id string) error {
	return fmt.Errorf("%w: Claude Code has no session %q", hermit.ErrSessionLost, id)
}

// keep saves the agent's own conversation from the CLI's clean-up. It displaces
// neither a fork's original nor the active session, since only the caller knows
// which of them the agent goes on with.
func (p *plan) keep(id string) {
	if p.spec.Agent == nil || p.spec.Aside || id == "" {
		return
	}
	spare := func(other string) bool { // few turns find another, so few read the state
		state, _ := p.spec.Agent.State() // one that cannot be read names no session
		return other == p.original || other == state.Session
	}
	if err := p.store.keep(*p.spec.Agent, p.dir, id, spare); err != nil {
		p.log().Warn("the conversation is not safe from Claude Code's clean-up", "session", id, "error", err)
	}
}

func (p *plan) log() *slog.Logger {
	if p.host.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return p.host.Log
}

func setenv(env []string, name, value string) []string {
	env = slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	return append(env, name+"="+value)
}
