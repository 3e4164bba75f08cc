package claude

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// hostName is this CLI's name in a ledger.
const hostName = "claude"

// A Host is one installation of Claude Code. The zero value runs the claude on
// PATH as the user has set it up. A Host may be copied, and used concurrently.
type Host struct {
	// Bin is the program. The default is "claude" on PATH.
	Bin string
	// Home is where the CLI keeps its login, settings and conversations. The
	// default is CLAUDE_CONFIG_DIR of the environment, else ~/.claude.
	Home string
	// Env is the environment to start from. The default is the process's.
	Env []string
	// Args are more flags for every launch, such as --channels and its value. A
	// --settings among them is merged with ours.
	Args []string

	// HookCommand runs a hook of package hook once its name is appended, for
	// instance {"/usr/local/bin/hermitctl", "hook"}. With it, a role gets
	// role-guard, and a terminal gets block-ask, state and path-guard, and on the
	// Telegram plugin reply-check, strip-markdown and image-guard. The default
	// is to run no hooks of ours.
	HookCommand []string
	// Hooks names more hooks for every launch, such as "keep-going".
	Hooks []string
	// Attended says that a person watches the terminal and can answer a
	// question there, so block-ask is left out.
	Attended bool

	// Log gets what is no use to the caller of a turn. The default is silence.
	Log *slog.Logger
}

var (
	_ hermit.Host     = (*Host)(nil)
	_ hermit.Terminal = (*Host)(nil)
	_ hermit.Archive  = (*Host)(nil)
)

// A plan is a Host and a Spec, checked and resolved.
type plan struct {
	host  Host
	spec  hermit.Spec
	bin   string
	dir   string
	env   []string
	store store
}

func (h *Host) plan(spec hermit.Spec) (*plan, error) {
	spec, err := spec.Resolve()
	if err != nil {
		return nil, err
	}
	p := &plan{host: *h, spec: spec, dir: spec.Dir}
	bin, err := exec.LookPath(cmp.Or(h.Bin, "claude"))
	if err != nil {
		return nil, fmt.Errorf("cannot find Claude Code (install it with `npm install -g @anthropic-ai/claude-code`): %w", err)
	}
	if p.bin, err = filepath.Abs(bin); err != nil {
		return nil, err
	}
	p.env = hermit.ChildEnv(h.Env, spec.Env...)
	if p.store, err = h.storeFor(p.env); err != nil {
		return nil, err
	}
	if p.store.moved {
		p.env = setenv(p.env, "CLAUDE_CONFIG_DIR", p.store.dir)
	}
	return p, nil
}

// resume makes sure that the CLI will find the session.
func (p *plan) resume(id string) error {
	if a := p.spec.Agent; a != nil && p.store.find(p.dir, id) == "" {
		ledger, err := a.Ledger()
		if err != nil {
			return err
		}
		for _, e := range slices.Backward(ledger) {
			if e.Session != id || e.Host != hostName {
				continue
			}
			if realPath(e.Home) != realPath(p.store.dir) {
				return fmt.Errorf("the conversation is stored in %s, but Claude Code now uses %s: set CLAUDE_CONFIG_DIR as it was, or start a new conversation", e.Home, p.store.dir)
			}
			break
		}
		if err := p.store.restore(*a, p.dir, id); err != nil {
			return fmt.Errorf("put back the conversation that Claude Code cleaned up: %w", err)
		}
	}
	path := p.store.find(p.dir, id)
	if path == "" {
		return lost(id)
	}
	if a := p.spec.Agent; a != nil { // a process that was killed may have left only its last rows
		if err := rejoin(keptPath(*a, id), realPath(path)); err != nil {
			return fmt.Errorf("put back the conversation that Claude Code cleaned up: %w", err)
		}
	}
	return freshen(path)
}

func lost(id string) error {
	return fmt.Errorf("%w: Claude Code has no session %q", hermit.ErrSessionLost, id)
}

// record enters a session in the agent's ledger, unless it is there.
func (p *plan) record(id string) error {
	if p.spec.Agent == nil {
		return nil
	}
	ledger, err := p.spec.Agent.Ledger()
	if err != nil || slices.ContainsFunc(ledger, func(e hermit.LedgerEntry) bool { return e.Session == id && e.Home == p.store.dir }) {
		return err
	}
	return p.spec.Agent.Record(hermit.LedgerEntry{Session: id, Host: hostName, Home: p.store.dir, Aside: p.spec.Aside, Started: time.Now()})
}

// brief brings the agent's instructions up to date for a CLI about to start.
func (p *plan) brief() error {
	if a := p.spec.Agent; a != nil && realPath(a.Dir()) == p.dir {
		return a.Brief("CLAUDE.md")
	}
	return nil
}

// keep saves the agent's own conversation from the CLI's clean-up.
func (p *plan) keep(id string) {
	if p.spec.Agent == nil || p.spec.Aside {
		return
	}
	if err := p.store.keep(*p.spec.Agent, p.dir, id); err != nil {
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

// A store is the CLI's configuration folder.
type store struct {
	dir string
	// config is the path of .claude.json, which is inside dir only if moved.
	config string
	// moved says that the CLI must be told of dir by CLAUDE_CONFIG_DIR.
	moved bool
	// fixedKey, if set, takes the place of every project's key.
	fixedKey string
}

func (h *Host) store() (store, error) {
	if h.Env == nil {
		return h.storeFor(os.Environ())
	}
	return h.storeFor(h.Env)
}

func (h *Host) storeFor(env []string) (store, error) {
	home := hermit.Getenv(env, "HOME")
	if runtime.GOOS == "windows" {
		home = hermit.Getenv(env, "USERPROFILE")
	}
	usual, named := filepath.Join(home, ".claude"), hermit.Getenv(env, "CLAUDE_CONFIG_DIR")
	s := store{dir: usual, config: filepath.Join(home, ".claude.json"), fixedKey: hermit.Getenv(env, "CLAUDE_CODE_PROJECT_DIR_NAME")}
	if named == "" && (h.Home == "" || h.Home == usual) {
		if home == "" {
			return s, errors.New("cannot tell where Claude Code keeps its files: set HOME or CLAUDE_CONFIG_DIR")
		}
		return s, nil
	}
	dir, err := filepath.Abs(cmp.Or(h.Home, named))
	s.dir, s.config, s.moved = dir, filepath.Join(dir, ".claude.json"), true
	return s, err
}

// newID returns a random UUID, the only kind of id that the CLI takes.
func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func isID(s string) bool {
	for i, c := range s {
		if dash := i == 8 || i == 13 || i == 18 || i == 23; dash != (c == '-') || !strings.ContainsRune("-0123456789abcdefABCDEF", c) {
			return false
		}
	}
	return len(s) == 36
}
