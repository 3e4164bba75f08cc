package worker_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// A rig is a crew with a repository and a tmux server of its own.
type rig struct {
	*is.I
	t          *testing.T
	home, repo string
	host       string
	crew       *worker.Crew
	tmux       *pane.Tmux
	// prompts returns the last prompt of each request that the model has had.
	prompts func() []string
}

// standIn runs a shell script where a CLI would run. Its transcript is whatever
// the script writes to the file $SHOWN.
type standIn struct {
	hermit.Host
	hermit.Archive
	home string
	env  []string
}

func (s standIn) Launch(_ context.Context, spec hermit.Spec, p hermit.Prompt) (hermit.Launch, error) {
	id := "session-" + filepath.Base(spec.Dir)
	env := append(slices.Clone(s.env), "SHOWN="+filepath.Join(s.home, id))
	return hermit.Launch{Argv: []string{"sh", "-c", p.Text}, Env: env, Dir: spec.Dir, Session: id}, nil
}

func (s standIn) Inspect(_ context.Context, _, id string) (hermit.Transcript, error) {
	shown, err := os.ReadFile(filepath.Join(s.home, id))
	return hermit.Transcript{LastPrompt: string(shown)}, err
}

// idles is a prompt for a standIn.
const idles = `echo prompt >"$SHOWN"; exec sleep 600`

// newRig takes "claude", "codex" or "stand-in".
func newRig(t *testing.T, host string) *rig {
	t.Helper()
	t.Parallel()
	hermittest.Program(t, "git")
	r := &rig{I: is.New(t), t: t, host: host}
	var (
		env []string
		cli worker.CLI
	)
	switch host {
	case "claude":
		var model *claudetest.Server
		model, r.home, env = claudetest.Start(t)
		cli, r.prompts = &claude.Host{Env: env}, func() (all []string) {
			for _, req := range model.Requests() {
				all = append(all, req.Prompt)
			}
			return all
		}
	case "codex":
		var model *codextest.Server
		model, r.home, env = codextest.Start(t)
		cli, r.prompts = &codex.Host{Env: env}, func() (all []string) {
			for _, req := range model.Requests() {
				all = append(all, req.Prompt)
			}
			return all
		}
	default:
		r.home, env = hermittest.Scratch(t)
		cli = standIn{home: r.home, env: env}
	}
	r.repo, r.tmux = filepath.Join(r.home, "my app"), &pane.Tmux{Bin: hermittest.Program(t, "tmux"), Env: env}
	r.crew = &worker.Crew{
		Records: filepath.Join(r.home, "workers"), Hosts: map[string]worker.Host{host: {CLI: cli}},
		Events: pane.Events(filepath.Join(r.home, "events")), Env: env, GH: filepath.Join(r.home, "gh"),
	}
	r.sh(r.home, `git config --global user.name Test; git config --global user.email test@example.invalid
		git init -qb main "my app"; cd "my app"; echo ignored >.gitignore; git add .; git commit -qm first`)
	t.Cleanup(func() {
		all, _ := r.crew.List(context.Background())
		for _, s := range all {
			r.NoErr(r.crew.Discard(context.Background(), s.Slug))
		}
	})
	return r
}

func (r *rig) sh(dir, script string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, r.crew.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r *rig) spec(name, prompt string) worker.Spec {
	return worker.Spec{Name: name, Repo: r.repo, Prompt: prompt, Host: r.host, Role: hermit.FullAccess, StartTimeout: 5 * time.Minute}
}

func (r *rig) spawn(s worker.Spec) worker.Worker {
	r.t.Helper()
	w, err := r.crew.Spawn(r.t.Context(), s)
	if err != nil {
		r.t.Fatal(err)
	}
	return w
}

func (r *rig) list() []worker.Status {
	r.t.Helper()
	all, err := r.crew.List(r.t.Context())
	r.NoErr(err)
	return all
}

func (r *rig) eventually(what string, happened func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// pidIn waits for a file in the home folder, and reads a pid from it.
func (r *rig) pidIn(name string) (pid int) {
	r.t.Helper()
	r.eventually(name+" holds a pid", func() bool {
		data, _ := os.ReadFile(filepath.Join(r.home, name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(data)))
		return pid != 0
	})
	return pid
}

func runs(pid int) bool {
	_, err := hermit.FindProcess(pid)
	return err == nil
}

// nothingLeft requires that no record, window, worktree or branch remains.
func (r *rig) nothingLeft() {
	r.t.Helper()
	r.Equal(len(r.list()), 0)
	panes, err := r.tmux.Panes(r.t.Context(), "")
	r.NoErr(err)
	r.Equal(len(panes), 0)
	r.Equal(r.sh(r.repo, `git branch --list 'wt/*'; git worktree list | sed 1d; ls -d ../*.wt 2>/dev/null || true`), "")
}

func eachCLI(t *testing.T, test func(r *rig)) {
	t.Parallel()
	for _, host := range []string{"claude", "codex"} {
		t.Run(host, func(t *testing.T) { test(newRig(t, host)) })
	}
}
