package claude_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// patience bounds a wait for something that should happen.
const patience = 2 * time.Minute

type step = hermittest.Step

// A rig is an agent in a scratch home, with a host and a record of its events.
type rig struct {
	t      *testing.T
	is     *is.I
	server *claudetest.Server
	home   string
	host   *claude.Host
	agent  hermit.Agent

	mu     sync.Mutex
	events []hermit.Event
}

// newRig uses the real CLI on a scripted model.
func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	server, home, env := claudetest.Start(t)
	r := rigAt(t, home, env)
	r.server = server
	return r
}

// fakeRig uses a shell script in the CLI's place.
func fakeRig(t *testing.T, script string) *rig {
	t.Helper()
	hermittest.Program(t, "sh")
	home, env := hermittest.Scratch(t)
	r := rigAt(t, home, env)
	r.host.Bin = filepath.Join(home, "fake-claude")
	r.is.NoErr(os.WriteFile(r.host.Bin, []byte("#!/bin/sh\n"+script), 0o700))
	return r
}

func rigAt(t *testing.T, home string, env []string) *rig {
	r := &rig{t: t, is: is.New(t), home: home, host: &claude.Host{Env: env}}
	r.agent = hermit.Agent{Root: hermit.Root(filepath.Join(home, "fleet")), Name: "asst"}
	r.is.NoErr(os.MkdirAll(r.agent.Dir(), 0o700))
	return r
}

func (r *rig) spec() hermit.Spec {
	return hermit.Spec{Agent: &r.agent, Role: hermit.FullAccess, OnEvent: func(e hermit.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}}
}

func (r *rig) resuming(id string) hermit.Spec {
	spec := r.spec()
	spec.Resume = id
	return spec
}

func (r *rig) open(spec hermit.Spec) hermit.Session {
	r.is.Helper()
	s, err := r.host.Open(r.t.Context(), spec)
	r.is.NoErr(err)
	r.t.Cleanup(func() { _ = s.Close() })
	return s
}

func (r *rig) try(s hermit.Session, p hermit.Prompt) (hermit.Result, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return s.Turn(ctx, p)
}

func (r *rig) say(s hermit.Session, text string) hermit.Result {
	r.is.Helper()
	result, err := r.try(s, hermit.Prompt{Text: text})
	r.is.NoErr(err)
	return result
}

func (r *rig) run(s hermit.Session, steps ...step) hermit.Result {
	r.is.Helper()
	return r.say(s, hermittest.Script(steps...))
}

func (r *rig) last() claudetest.Request {
	requests := r.server.Requests()
	return requests[len(requests)-1]
}

func (r *rig) seen(kind hermit.EventKind) []hermit.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e hermit.Event) bool { return e.Kind != kind })
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("gave up waiting for " + what)
		}
	}
}

// path resolves a name in the workspace.
func (r *rig) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(r.agent.Dir(), name)
}

func (r *rig) write(name, text string) string {
	r.is.Helper()
	r.is.NoErr(os.MkdirAll(filepath.Dir(r.path(name)), 0o700))
	r.is.NoErr(os.WriteFile(r.path(name), []byte(text), 0o600))
	return r.path(name)
}

func (r *rig) read(name string) string {
	data, _ := os.ReadFile(r.path(name))
	return string(data)
}

func (r *rig) exists(name string) bool {
	_, err := os.Lstat(r.path(name))
	return err == nil
}

func (r *rig) shell(script string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = r.agent.Dir(), r.host.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

const gitInit = "git config --global user.name test; git config --global user.email test@example.com; git init -qb main; git commit -qm first --allow-empty; "

// logHooks makes a HookCommand that notes its arguments in the returned file.
func (r *rig) logHooks() string {
	log := filepath.Join(r.home, "hook log")
	r.host.HookCommand = []string{"/bin/sh", "-c", `cat >/dev/null; echo "$*" >>"$0"`, log}
	return log
}

func tool(name, input string) step { return step{Tool: name, Input: json.RawMessage(input)} }
