package coord

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func waitFor(path string) string {
	return fmt.Sprintf("until [ -e '%s' ]; do sleep 0.05; done; ", path)
}

func TestIndependentTasksRunSideBySideAndTheirSumIsDelivered(t *testing.T) {
	meet := t.TempDir() // each waits for the other, so they cannot take turns
	r := newRig(t,
		writes("a", "touch "+meet+"/a; "+waitFor(meet+"/b")+"echo a >a; git add a; git commit -qm wip", `{"status":"done","changed":["./a"],"questions":["Tabs or spaces?"]}`),
		writes("b", "touch "+meet+"/b; "+waitFor(meet+"/a")+"echo b >b; chmod +x b; echo x >junk.log", "Done.\nShould b be longer?"),
		writes("c", "cat a b >c", done, "a", "b"))
	r.job.TurnTimeout = time.Minute
	sh(t, r.repo, "echo mine >>README; echo mine >notes")
	run := r.start(Accepted)

	r.Equal(run.Route.Mode, Orchestrate)
	for _, task := range run.Tasks {
		r.Equal(task.Receipt.Changed, []string{task.ID})
	}
	r.Equal(run.Repos[0].Receipt.Changed, []string{"a", "b", "c"})
	r.Equal(sh(t, r.repo, "test -x b; test ! -e junk.log; cat c; git log -1 --format='%an %s'; git rev-list --count HEAD; git branch; git status --short"),
		"a\nb\nTester Write c\n4\n* main\n M README\n?? notes")
	r.True(strings.Contains(run.Report(), "a: Tabs or spaces?") && strings.Contains(run.Report(), "b: Should b be longer?"))
	_, err := os.Stat(workDir(r.c.Root, run.ID))
	r.True(os.IsNotExist(err))
	sh(t, r.repo, "git fsck --strict") // nothing is borrowed from the store, which is gone
}

func TestOverlappingTasksTakeTurns(t *testing.T) {
	first, second := writes("x", "echo x >>src/one", done), writes("y", "echo y >>src/one", done)
	first.Own, first.Checks = []string{"src"}, []Check{{Run: "grep x src/one"}}
	second.Own, second.Checks = []string{"**/one"}, []Check{{Run: "grep y src/one"}}
	r := newRig(t, first, second)
	r.start(Accepted)
	r.Equal(sh(t, r.repo, "cat src/one"), "one\nx\ny")
}

func TestOnABranchTheCheckoutIsLeftAlone(t *testing.T) {
	r := newRig(t, writes("a", "cp ready.log a", done))
	r.job.Branch, r.job.Setup = "work/a", "echo ready >ready.log"
	r.start(Accepted)
	r.Equal(sh(t, r.repo, "test ! -e a; git rev-list --count HEAD; git show work/a:a"), "1\nready")
	_, err := r.c.Start(t.Context(), r.job)
	r.True(strings.Contains(err.Error(), "has a branch work/a already"))
}

func TestOtherKindsOfCheckout(t *testing.T) {
	for name, script := range map[string]string{
		"linked":  "git worktree add -q ../other",
		"shallow": "git commit -qm second --allow-empty; git clone -q --depth 1 \"file://$PWD\" ../other",
		"sparse":  "git clone -q --sparse . ../other",
		"sha256":  "git init -q --object-format=sha256 ../other; git -C ../other -c user.name=t -c user.email=t@example.com commit -qm first --allow-empty",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, good("a"))
			sh(t, r.repo, script)
			r.job.Repos = []string{filepath.Join(r.repo, "../other")}
			r.start(Accepted)
			r.Equal(sh(t, r.job.Repos[0], "cat a; git status --short"), "a")
		})
	}
}

func TestAQuestionLeavesNoRun(t *testing.T) {
	r := newRig(t)
	r.models(func(kind string, _ hermittest.Call) string {
		return map[string]string{"facts": `{"writers":0}`, "answer": "It prints one."}[kind]
	})
	run := r.start(Answered)
	r.Equal(run.Report(), "It prints one.\n")
	r.Equal(len(r.calls(hermit.Reviewer)), len(r.host.Calls()))
	runs, err := Runs(r.c.Root)
	r.NoErr(err)
	r.Equal(len(runs), 0)
}

func TestUnclearScopeIsAskedAndRoutedAnew(t *testing.T) {
	r := newRig(t)
	r.models(func(kind string, c hermittest.Call) string {
		if kind == "planner" {
			return asJSON(Plan{Tasks: []Task{good("a")}})
		}
		if strings.Contains(c.Prompt.Text, "only the file a") {
			return `{"writers":1,"floor":"a file changes"}`
		}
		return `{"writers":1,"floor":"a file changes","ask":["unclear-scope"],"uncertainty":["which file"]}`
	})
	run := r.holds(Authority, "which file")
	r.Equal(len(r.host.Calls()), 1)
	_, err := r.c.Resume(t.Context(), run.ID, Answer{})
	r.True(errors.Is(err, ErrNoAnswer)) // silence is not consent
	run = r.resume(run, "only the file a", Accepted)
	r.Equal(run.Route.Mode, Single)
	r.Equal(run.Floor, "a file changes")
}

func TestTheUserIsAskedUntilTheyAnswer(t *testing.T) {
	r := newRig(t, good("a"))
	r.job.Plan.Ask = []string{"cost"}
	r.resume(r.holds(Authority, "cost"), "no", Stopped)
	r.Equal(len(r.host.Calls()), 0)
	answers := []string{"perhaps", "Yes."}
	r.c.Ask = func(context.Context, *Run) (answer string, _ error) {
		answer, answers = answers[0], answers[1:]
		return answer, nil
	}
	r.start(Accepted)
	r.Equal(len(answers), 0)
}

func TestPortfolio(t *testing.T) {
	r := newRig(t)
	web := newRepo(t, "web")
	r.job.Repos = append(r.job.Repos, web)
	client := writes("client", "true", done, "api")
	r.models(func(kind string, c hermittest.Call) string {
		switch {
		case kind == "facts":
			return `{"writers":1,"floor":"both change"}`
		case filepath.Base(c.Spec.Dir) == "app":
			return asJSON(Plan{Tasks: []Task{good("api")}})
		}
		r.True(strings.Contains(c.Prompt.Text, `id = "api"`))
		client.Goal = hermittest.Script(hermittest.Step{Tool: "Agent"}, hermittest.Step{Hang: true})
		return asJSON(Plan{Tasks: []Task{client}})
	})
	run := r.holds(Authority, "started an agent") // and api, though accepted, is not delivered alone
	r.Equal(run.Route.Mode, Orchestrate)
	r.Equal(len(r.calls(hermit.Controller)), 2)
	r.tripped(r.resume(run, does("false && timeout 9 claude -p help", done), Held), Authority, "started an agent with claude")
	r.resume(run, "Do it yourself. "+does("echo client >client", done), Accepted)
	r.Equal(sh(t, r.repo, "cat api")+sh(t, web, "cat client"), "apiclient")
}

func TestAnInterruptedRunGoesOnFromAMovedBase(t *testing.T) {
	flags := t.TempDir()
	edit := writes("edit", "echo edit >>src/one", done)
	edit.Own, edit.Checks = []string{"src"}, []Check{{Run: "grep edit src/one"}}
	r := newRig(t, good("a"), edit, writes("b", "touch "+flags+"/began; "+waitFor(flags+"/go")+"echo b >b", done, "a", "edit"))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		sh(t, flags, waitFor("began"))
		runs, _ := Runs(r.c.Root)
		if _, err := r.c.Resume(ctx, runs[0].ID, Answer{}); runs[0].State != Running || !errors.Is(err, hermit.ErrLocked) {
			t.Errorf("a live run is %s, and resuming it gives %v", runs[0].State, err)
		}
		if other, err := r.c.Start(ctx, r.job); err != nil || other.Hold == nil || other.Hold.Tripwire != Overlap {
			t.Errorf("a second run on the same files: %+v, %v", other, err)
		}
	}()
	run, err := r.c.Start(ctx, r.job)
	r.True(errors.Is(err, context.Canceled))
	runs, _ := Runs(r.c.Root)
	r.Equal(runs[0].State, Interrupted)

	sh(t, r.repo, "echo mine >>src/one; git commit -qam mine; touch "+flags+"/go")
	after := r.resume(run, "", Accepted)
	r.Equal(sh(t, r.repo, "cat a b src/one"), "a\nb\none\nmine\nedit")
	r.Equal(len(r.host.Calls()), 5) // a once, edit again on the new base, and b resumed
	r.Equal(after.task("b").Session, run.task("b").Session)
}

func TestACrashJustAfterDeliveryDeliversOnce(t *testing.T) {
	r := newRig(t, good("a"))
	run := r.start(Accepted)
	c, err := load(r.c.Root, run.ID)
	r.NoErr(err)
	c.State, c.Repos[0].Delivered = Running, false
	c.Seen["app"].Pins, err = pinAll(t.Context(), git{dir: r.repo})
	r.NoErr(err)
	r.NoErr(hermit.WriteFile(filepath.Join(runDir(r.c.Root, run.ID), "run.json"), []byte(asJSON(c))))
	r.resume(run, "", Accepted)
	r.Equal(sh(t, r.repo, "git rev-list --count HEAD"), "2")
	r.Equal(len(r.host.Calls()), 1)
}

func TestASumThatFailedIsNotAcceptedForBeingPulledByHand(t *testing.T) {
	task := writes("a", "echo a >a; touch a.log", done)
	task.Checks[0].Run = "test -e a.log"
	r := newRig(t, task)
	run := r.holds(Failure, "their sum fails")
	sh(t, r.repo, "git pull -q --ff-only "+run.Repos[0].Receipt.Repo+" work")
	r.resume(run, "again", Held)
}

func TestADeliveredRepositoryTakesNoNewTask(t *testing.T) {
	api, client, late := good("api"), good("client"), good("late")
	api.Repo, client.Repo, late.Repo = "app", "web", "app"
	r := newRig(t, api, client)
	web := newRepo(t, "web")
	r.job.Repos = append(r.job.Repos, web)
	sh(t, web, "touch .git/index.lock")
	run := r.start(Held)
	r.True(run.Repos[0].Delivered)
	sh(t, web, "rm .git/index.lock")
	_, err := r.c.Resume(t.Context(), run.ID, Answer{Plan: &Plan{Tasks: []Task{api, client, late}}})
	r.True(err != nil && strings.Contains(err.Error(), "delivered")) // it would be accepted, and never arrive
	r.resume(run, "", Accepted)
}

func TestBadJobs(t *testing.T) {
	r := newRig(t, good("a"))
	for want, spoil := range map[string]func(*Coordinator, *Job){
		"outside the checkout": func(c *Coordinator, _ *Job) { c.Root = hermit.Root(filepath.Join(r.repo, "state")) },
		"not a git repository": func(_ *Coordinator, j *Job) { j.Repos = []string{t.TempDir()} },
		"two of the":           func(_ *Coordinator, j *Job) { j.Repos = []string{r.repo, r.repo + "/src"} },
		"unknown host":         func(_ *Coordinator, j *Job) { j.Advisor = Model{Name: "sage"} },
		"cannot name a branch": func(_ *Coordinator, j *Job) { j.Branch = "a..b" },
		"nothing to do":        func(_ *Coordinator, j *Job) { j.Plan, j.Request = nil, " " },
	} {
		c, job := *r.c, r.job
		spoil(&c, &job)
		if _, err := c.Start(t.Context(), job); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
