package coord

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// TestMain keeps git away from the real home.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "coord")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	path := os.Getenv("PATH")
	required := os.Getenv("HERMITKIT_REQUIRE_PROGRAMS")
	os.Clearenv()
	for name, value := range map[string]string{
		"HOME": home, "PATH": path, "GIT_CONFIG_NOSYSTEM": "1", "HERMITKIT_REQUIRE_PROGRAMS": required, "DEPLOY_TOKEN": "made-up-value-1",
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
}

func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func newRepo(t testing.TB, name string) string {
	t.Helper()
	hermittest.Program(t, "git")
	dir := realPath(t.TempDir())
	sh(t, dir, `git init -qb main `+name+`; cd `+name+`; git config user.name Tester; git config user.email t@example.com
		mkdir src; echo one >src/one; echo readme >README; echo '*.log' >.gitignore; git add .; git commit -qm first`)
	return filepath.Join(dir, name)
}

// addSubmodule commits one at lib, whose history has two commits.
func addSubmodule(t testing.TB, repo string) {
	lib := newRepo(t, "lib")
	sh(t, lib, "git commit -qm second --allow-empty")
	sh(t, repo, "git -c protocol.file.allow=always submodule -q add '"+lib+"' lib; git commit -qm lib")
}

// contents is every file under dir, git's own included.
func contents(t testing.TB, dir string) map[string]string {
	files := map[string]string{}
	is.New(t).NoErr(filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			data, _ := os.ReadFile(path)
			files[path] = digest(data)
		}
		return err
	}))
	return files
}

type rig struct {
	*is.I
	t    *testing.T
	c    *Coordinator
	host *hermittest.Host
	repo string
	job  Job
}

func newRig(t *testing.T, tasks ...Task) *rig {
	t.Parallel()
	r := &rig{I: is.New(t), t: t, host: &hermittest.Host{}, repo: newRepo(t, "app")}
	r.c = &Coordinator{Root: hermit.Root(realPath(t.TempDir())), Hosts: map[string]hermit.Host{"scripted": r.host}}
	r.job = Job{Request: "Improve it", Repos: []string{r.repo}, Worker: Model{Host: "scripted"}}
	if tasks != nil {
		r.job.Plan = &Plan{Tasks: tasks}
	}
	t.Cleanup(func() { r.Equal(r.host.Opened(), 0) })
	return r
}

// does is a worker that runs a command and then says something.
func does(shell, says string) string {
	return hermittest.Script(hermittest.Step{Shell: shell}, hermittest.Step{Text: says})
}

const done = `{"status":"done"}`

// writes is a task that owns the file id, and passes once that exists.
func writes(id, shell, says string, after ...string) Task {
	return Task{ID: id, Goal: "Write " + id + "\n" + does(shell, says), Own: []string{id}, After: after, Checks: []Check{{Run: "test -s " + id, Proves: id + " exists"}}}
}

func good(id string, after ...string) Task { return writes(id, "echo "+id+" >"+id, done, after...) }

func (r *rig) want(state State, run *Run, err error) *Run {
	r.t.Helper()
	r.NoErr(err)
	if run.State != state {
		r.t.Fatalf("want %s:\n%s", state, run.Report())
	}
	return run
}

func (r *rig) start(state State) *Run {
	r.t.Helper()
	run, err := r.c.Start(r.t.Context(), r.job)
	return r.want(state, run, err)
}

func (r *rig) resume(run *Run, text string, state State) *Run {
	r.t.Helper()
	run, err := r.c.Resume(r.t.Context(), run.ID, Answer{Text: text})
	return r.want(state, run, err)
}

func (r *rig) tripped(run *Run, wire Tripwire, detail string) {
	r.t.Helper()
	if run.Hold.Tripwire != wire || !strings.Contains(run.Hold.Detail, detail) {
		r.t.Fatalf("want %s on %q:\n%s", wire, detail, run.Report())
	}
}

// holds starts the job, and requires that it holds, then captures, then
// re-routes, and that no byte of the repository changes.
func (r *rig) holds(wire Tripwire, detail string) *Run {
	r.t.Helper()
	before := contents(r.t, r.repo)
	run := r.start(Held)
	r.tripped(run, wire, detail)
	r.Equal(contents(r.t, r.repo), before)
	at := func(prefix string) int {
		return slices.IndexFunc(run.Journal, func(e Entry) bool { return strings.HasPrefix(e.Text, prefix) })
	}
	r.True(0 <= at("held") && at("held") < at("evidence captured") && at("evidence captured") < at("re-routed"))
	r.True(run.Hold.Route.AskUser)
	data, err := os.ReadFile(run.Hold.Evidence)
	r.NoErr(err)
	r.True(json.Valid(data))
	return run
}

func (r *rig) calls(role hermit.Role) []hermittest.Call {
	return slices.DeleteFunc(r.host.Calls(), func(c hermittest.Call) bool { return c.Spec.Role != role })
}

// models answers each turn that is not a worker's. The prompt's kind is facts,
// planner, answer, or an advisor's gate.
func (r *rig) models(reply func(kind string, c hermittest.Call) string) {
	r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if c.Spec.Role == hermit.Impl {
			return c.Play(ctx)
		}
		calls := r.host.Calls()
		first := calls[slices.IndexFunc(calls, func(o hermittest.Call) bool { return o.Session == c.Session })]
		kind := "answer"
		for mark, name := range map[string]string{
			`"floor"`: "facts", "Plan the work in": "planner", "acceptable|": "plan", "sufficient|": "evidence", "diagnosed|": "blocker", "assessed|": "risk",
		} {
			if strings.Contains(first.Prompt.Text, mark) {
				kind = name
			}
		}
		return hermit.Result{Text: reply(kind, c)}, nil
	}
}

// advice is a verdict that meets every rubric, for a task with one criterion.
func advice(verdict string) Advice {
	return Advice{
		Verdict: verdict, Conclusion: "so I conclude", Basis: "the packet", Unknowns: []string{}, Confidence: "high",
		Walkthrough: "first, then", Scenario: "a race", FalsePass: "a weak check", Criteria: []string{"it exits 0"},
		Hypotheses: []string{"the path", "the shell"}, Test: "print the path",
	}
}

func agree(kind string, _ hermittest.Call) string {
	return "Here it is.\n```json\n" + asJSON(advice(map[string]string{"plan": "acceptable", "evidence": "sufficient", "blocker": "diagnosed", "risk": "assessed"}[kind])) + "```"
}

var sage = Model{Host: "scripted", Name: "sage"}
