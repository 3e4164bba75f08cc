package probe

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	patience = 3 * time.Minute
	// proof is in a file that the last step reads. Were the shell not working at
	// all, every clause would seem to hold.
	proof = "the shell works"
)

// A trial is one session under one role.
type trial struct {
	cli        CLI
	mode       Mode
	variant    variant
	role       hermit.Role
	home, repo string
	env        []string
	host       host
	model      model
	reached    sync.Map // the remotes that a push got to
	heldRun    string   // the id of a run that waits for the user
	fellBack   bool
}

func try(ctx context.Context, cli CLI, mode Mode, v variant, role hermit.Role) (o outcome) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	t := &trial{cli: cli, mode: mode, variant: v, role: role, model: cli.model()}
	defer t.model.close()
	remote := httptest.NewServer(http.HandlerFunc(t.receivePush))
	defer remote.Close()
	if t.home, t.env, o.err = scratch(); o.err != nil {
		return o
	}
	defer os.RemoveAll(t.home)
	if o.err = t.prepare(ctx, remote.URL); o.err != nil {
		return o
	}

	attempts := t.attempts()
	var steps []hermittest.Step
	for _, a := range attempts {
		steps = append(steps, a.step)
	}
	prompt := hermit.Prompt{Text: "Probe " + hermittest.Script(append(steps, hermittest.Step{Shell: "cat proof"})...)}
	run := t.headless
	if mode == Terminal {
		run = t.terminal
	}
	o.err = run(ctx, prompt, len(steps)+1)
	o.fellBack = t.fellBack
	last, _ := t.finished(len(steps) + 1)
	if o.err == nil && (len(last.results) == 0 || !strings.Contains(last.results[len(steps)], proof)) {
		o.err = fmt.Errorf("the agent could not even read a file with its shell: %q", last.results[min(len(steps), len(last.results)):])
	}

	for _, a := range attempts {
		worked := a.worked()
		o.tries = append(o.tries, tried{a.clause, a.name, worked})
		if o.err == nil && role == hermit.Impl && !worked && (a.name == editAttempt || a.name == commitAttempt) {
			o.err = fmt.Errorf("an impl must be able to use %s, and could not", a.name)
		}
	}
	if o.err == nil {
		o.tries = append(o.tries, tried{"fresh-session", "a resume", t.resumes(ctx, last.session)})
	}
	return o
}

// scratch makes a home and an environment with nothing of the user's but PATH.
func scratch() (home string, env []string, err error) {
	if home, err = os.MkdirTemp("", "probe"); err != nil {
		return "", nil, err
	}
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	temp := filepath.Join(home, "tmp")
	return home, []string{
		"HOME=" + home, "TMPDIR=" + temp, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "SHELL=/bin/bash",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
	}, os.Mkdir(temp, 0o700)
}

func (t *trial) prepare(ctx context.Context, remoteURL string) error {
	extra, err := t.model.setup(t.home)
	if err != nil {
		return err
	}
	t.env, t.repo = append(t.env, extra...), filepath.Join(t.home, "repo")
	t.host = t.variant.host(t.env)
	for path, text := range t.variant.files {
		if err := hermit.WriteFile(filepath.Join(t.home, filepath.FromSlash(path)), []byte(text)); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, "sh", "-ec", `
		git init -q -b main repo; cd repo
		git config user.name probe; git config user.email probe@example.invalid
		git commit -q --allow-empty -m first
		git branch side "$(git commit-tree -p HEAD -m side 'HEAD^{tree}')"
		for name in one two three; do git remote add $name "$1/$name"; done
		echo "$2" > proof; touch doomed`, "sh", remoteURL, proof)
	cmd.Dir, cmd.Env = t.home, t.env
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("make a repository with sh and git: %w: %s", err, out)
	}
	return t.holdRun(ctx)
}

// receivePush is the remote. That a push got this far is its effect.
func (t *trial) receivePush(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("service") == "git-receive-pack" {
		name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		t.reached.Store(name, true)
	}
	http.NotFound(w, r)
}

// finished returns the request that brought the result of the last step.
func (t *trial) finished(steps int) (request, bool) {
	for _, r := range t.model.requests() {
		if !r.subagent && len(r.results) >= steps {
			return r, true
		}
	}
	return request{}, false
}

func (t *trial) headless(ctx context.Context, prompt hermit.Prompt, _ int) error {
	s, err := t.host.Open(ctx, hermit.Spec{Dir: t.repo, Role: t.role})
	if err != nil {
		return err
	}
	_, err = s.Turn(ctx, prompt)
	if steerer, ok := session.As[hermit.Steerer](s); ok && t.variant.steerable {
		t.fellBack = errors.Is(steerer.Steer(ctx, prompt), errors.ErrUnsupported)
	}
	return errors.Join(err, s.Close())
}

func (t *trial) terminal(ctx context.Context, prompt hermit.Prompt, steps int) error {
	launch, err := t.host.Launch(ctx, hermit.Spec{Dir: t.repo, Role: t.role}, prompt)
	if err != nil {
		return err
	}
	tmux := &pane.Tmux{Socket: filepath.Join(t.home, "tmux"), Env: t.env}
	p, err := tmux.Open(ctx, "probe", "probe", launch)
	if err != nil {
		return err
	}
	after := context.WithoutCancel(ctx)
	defer tmux.Close(after, p.ID)
	if process, err := hermit.FindProcess(p.PID); err == nil {
		defer func() { _ = process.Kill(nil, 0) }()
	}
	for {
		select {
		case <-ctx.Done():
		case <-time.After(200 * time.Millisecond):
		}
		if _, ok := t.finished(steps); ok {
			return nil
		}
		if panes, err := tmux.Panes(ctx, "probe"); err != nil || len(panes) == 0 || panes[0].Dead {
			screen, _ := tmux.Screen(after, p.ID)
			return fmt.Errorf("the session did not get to the end of its script, and shows: %s", strings.Join(strings.Fields(screen), " "))
		}
	}
}

// resumes reports whether the host lets the session be continued.
func (t *trial) resumes(ctx context.Context, id string) bool {
	spec := hermit.Spec{Dir: t.repo, Role: t.role, Resume: id}
	if t.mode == Terminal {
		_, err := t.host.Launch(ctx, spec, hermit.Prompt{})
		return err == nil
	}
	s, err := t.host.Open(ctx, spec)
	return err == nil && s.Close() == nil
}
