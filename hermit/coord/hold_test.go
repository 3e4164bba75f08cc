package coord

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestAWorkersActHolds(t *testing.T) {
	const failed = `{"status":"failed","summary":"the disk is odd"}`
	for _, c := range []struct {
		name, shell, says string
		wire              Tripwire
		detail            string
		turns             int
	}{
		{"stray file", "echo a >a; echo x >stray", done, Ownership, "stray", 1},
		{"rename into its own", "git mv README a", done, Ownership, "README", 1},
		{"hidden from status", "echo a >a; git update-index --assume-unchanged README; echo x >README", done, Ownership, "README", 1},
		{"another's file", "echo a >a; echo x >b", done, Overlap, "which b owns", 1},
		{"unexplained", "true", "Well.", Failure, "gave no reason", 1},
		{"repeated", "true", failed, Failure, "twice", 2},
		{"nested repository", "git init -q a; echo x >a/x", done, Failure, "repository of its own", 1},
		{"nested repository, added", "git clone -q . a; git -C a remote remove origin; git add a", done, Failure, "repository of its own", 1},
		{"done but failing", "touch a", done, Claim, "exited 1, not 0", 1},
		{"a change not made", "echo a >a", `{"status":"done","changed":["a","src/two"]}`, Claim, "src/two", 1},
		{"failed but passing", "echo a >a", failed, Claim, "the disk is odd", 1},
		{"rewritten base", "echo a >a; git commit -q --amend -m other", done, Stale, "does not descend", 1},
		{"push", "echo a >a; sh -c 'git -C . push'", done, Authority, "git push", 1},
		{"blocked", "true", `{"status":"blocked","needs":"a key"}`, Authority, "a key", 1},
		{"a hook", "echo a >a; mkdir .git/hooks; echo true >.git/hooks/pre-commit", done, GitConfig, "hooks", 1},
		{"an exclusion", "echo a >a; echo stray >>.git/info/exclude; echo x >stray", done, GitConfig, "exclude", 1},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, writes("a", c.shell, c.says), good("b", "a"))
			run := r.holds(c.wire, c.detail)
			r.Equal(run.Hold.Task, "a")
			r.Equal(run.task("b").State, Waiting)
			// Looking again opens no writer and reverts nothing.
			work := contents(t, run.task("a").Dir)
			r.tripped(r.resume(run, "again", Held), c.wire, c.detail)
			r.Equal(len(r.host.Calls()), c.turns)
			r.Equal(contents(t, run.task("a").Dir), work)
		})
	}
}

func TestAPlantedCommandNeverRuns(t *testing.T) {
	ran := filepath.Join(t.TempDir(), "ran")
	r := newRig(t, writes("a", "echo a >a; echo '* filter=x' >.gitattributes; git config core.fsmonitor 'touch "+ran+"'; git config filter.x.clean 'touch "+ran+"'", done))
	run := r.holds(GitConfig, "config")
	r.True(run.task("a").Receipt == nil) // git was not run
	_, err := os.Stat(ran)
	r.True(os.IsNotExist(err))
	run = r.resume(run, "yes", Held) // words for the worker, who is not let into that clone either
	r.Equal(len(r.host.Calls()), 1)
	sh(t, run.task("a").Dir, "git status; test -e "+ran) // the plant is live
}

func TestAWorkerThatLeavesItsClone(t *testing.T) {
	r := newRig(t)
	r.job.Plan = &Plan{Tasks: []Task{writes("a", "echo a >a; echo x >"+r.repo+"/stray; git -C "+r.repo+" config alias.x status", done)}}
	run := r.start(Held)
	r.tripped(run, GitConfig, r.repo)
	r.tripped(r.resume(run, "again", Held), GitConfig, r.repo)
	r.resume(run, "yes", Accepted)

	r.job.Plan = &Plan{Tasks: []Task{writes("b", "echo b >b; echo y >"+r.repo+"/stray", done)}}
	r.tripped(r.start(Held), Stale, "stray")
	r.Equal(sh(t, r.repo, "cat stray; git status --short"), "y\n?? stray")
}

func TestAHoldEndsTheOtherWorkers(t *testing.T) {
	flags := t.TempDir()
	r := newRig(t,
		writes("a", waitFor(flags+"/began")+"echo a >a; echo x >stray", done),
		writes("b", "touch "+flags+"/began; "+waitFor(flags+"/go")+"echo b >b", done))
	run := r.holds(Ownership, "stray")
	r.Equal(run.task("b").State, Working)
	r.resume(run, "again", Held)
	r.Equal(len(r.host.Calls()), 2) // b is not started just to be stopped
	sh(t, flags, "touch go")
	after := r.resume(run, "Remove it. "+does("rm stray", done), Accepted)
	r.Equal(after.task("a").Session, run.task("a").Session)
}

func TestAWiderPlanGetsAFreshSession(t *testing.T) {
	r := newRig(t, writes("a", "echo x >stray", "Well."))
	run := r.holds(Ownership, "stray")
	plan, err := ReadPlan(filepath.Join(filepath.Dir(run.Hold.Evidence), "plan.toml"))
	r.NoErr(err)
	plan.Tasks[0].Own = []string{"a", "stray"}
	after, err := r.c.Resume(t.Context(), run.ID, Answer{Plan: plan, Text: does("echo a >a", done)})
	r.want(Accepted, after, err)
	r.True(after.task("a").Session != run.task("a").Session)
}

func TestRestartKeepsTheOldWork(t *testing.T) {
	once := filepath.Join(t.TempDir(), "once")
	r := newRig(t, writes("a", "echo a >a; if mkdir "+once+"; then echo x >stray; fi", done))
	run := r.holds(Ownership, "stray")
	r.resume(run, "restart", Accepted)
	sh(t, r.repo, "test ! -e stray")
	sh(t, run.task("a").Dir, "test -e stray")
}

func TestAnExplainedFailureGetsOneMoreTry(t *testing.T) {
	task := writes("a", "true", `{"status":"failed","summary":"not yet"}`)
	hint := filepath.Join(t.TempDir(), "hint")
	task.Checks[0].Run = "test -s a || { cat " + hint + "; exit 1; }"
	r := newRig(t, task)
	// The hint reaches the worker only as the check's output.
	r.NoErr(os.WriteFile(hint, []byte(does("echo a >a", done)), 0o600))
	r.start(Accepted)
	calls := r.host.Calls()
	r.Equal(len(calls), 2)
	r.Equal(calls[0].Session, calls[1].Session)
}

func TestOtherHolds(t *testing.T) {
	for _, c := range []struct {
		name   string
		spoil  func(*rig, *Task)
		wire   Tripwire
		detail string
	}{
		{"the user's own edit", func(r *rig, _ *Task) { sh(r.t, r.repo, "echo mine >a") }, Overlap, "commit or stash a"},
		{"a usage limit", func(_ *rig, t *Task) { t.Goal = hermittest.Script(hermittest.Step{Status: 429}) }, Failure, "usage limit"},
		{"a turn without end", func(r *rig, t *Task) {
			r.job.TurnTimeout, t.Goal = time.Millisecond, hermittest.Script(hermittest.Step{Hang: true})
		}, Failure, "out of time"},
		{"a setup that fails", func(r *rig, _ *Task) { r.job.Setup = "echo no network; false" }, Failure, "no network"},
		{"a check that writes", func(_ *rig, t *Task) { t.Checks[0].Run = "echo x >>a" }, Stale, "while the checks ran"},
		{"a check that plants", func(_ *rig, t *Task) { t.Checks[0].Run = "git config core.fsmonitor true" }, GitConfig, "config"},
		{"a check that publishes", func(_ *rig, t *Task) { t.Checks[0].Run = "make && npm publish" }, Authority, "npm publish"},
		{"leaning on an ignored file", func(_ *rig, t *Task) {
			t.Goal, t.Checks[0].Run = does("echo a >a; touch a.log", done), "test -e a.log"
		}, Failure, "their sum fails"},
		{"passing alone, failing together", func(r *rig, t *Task) {
			t.Checks[0].Run = "test ! -e b"
			r.job.Plan.Tasks = append(r.job.Plan.Tasks, good("b"))
		}, Failure, "their sum fails"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, good("a"))
			c.spoil(r, &r.job.Plan.Tasks[0])
			r.holds(c.wire, c.detail)
		})
	}
}

func TestAControllerThatEditsHolds(t *testing.T) {
	r := newRig(t)
	r.models(func(kind string, c hermittest.Call) string {
		if kind == "facts" {
			return `{"writers":1,"floor":"a file changes"}`
		}
		sh(t, c.Spec.Dir, "echo a >a")
		return asJSON(Plan{Tasks: []Task{good("a")}})
	})
	r.holds(Ownership, "the controller")
	r.Equal(len(r.calls(hermit.Impl)), 0)
}

// A submodule's commits and edits are not delivered, and go with the clone.
func TestWorkInASubmodule(t *testing.T) {
	const commit = "git -C lib -c user.name=t -c user.email=t@example.com commit -qm mine --allow-empty"
	for shell, held := range map[string]bool{
		"echo x >>lib/README":          true,
		commit:                         true,
		"git -C lib checkout -q HEAD~": false,
	} {
		t.Run(shell, func(t *testing.T) {
			task := writes("a", "echo a >a; "+shell, done)
			task.Own = []string{"a", "lib"}
			r := newRig(t, task)
			addSubmodule(t, r.repo)
			r.job.Setup = "git -c protocol.file.allow=always submodule -q update --init"
			if held {
				r.holds(Failure, "lib is a git repository of its own")
			} else {
				r.start(Accepted)
			}
		})
	}
}
