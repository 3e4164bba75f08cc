package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// taskShell runs a script in the world's home.
func (w *world) taskShell(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.home, w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// taskRepo makes the repository app in the world's home.
func (w *world) taskRepo() {
	hermittest.Program(w.t, "git")
	w.taskShell("git init -q app; cd app; git config user.name t; git config user.email t@example.com; echo r >README; git add .; git commit -qm first")
}

// taskFiles is all that app holds, git's own files included.
func (w *world) taskFiles() map[string]string {
	files := map[string]string{}
	is.New(w.t).NoErr(filepath.WalkDir(filepath.Join(w.home, "app"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func taskSays(text string) string { return hermittest.Script(hermittest.Step{Text: text}) }

func taskDoes(shell string) string {
	return hermittest.Script(hermittest.Step{Shell: shell}, hermittest.Step{Text: `{"status":"done"}`})
}

// taskWrites is a plan's entry for a task that owns the file id, and must fill it.
func taskWrites(id, script, more string) string {
	return fmt.Sprintf("[[task]]\nid = %[1]q\ngoal = \"Write %[1]s\\n%[2]s\"\nown = [%[1]q]\ncheck = [{run = \"test -s %[1]s\"}]\n%[3]s\n", id, script, more)
}

func (w *world) taskPlan(host, plan string) []string {
	is.New(w.t).NoErr(os.WriteFile(filepath.Join(w.home, "plan.toml"), []byte(plan), 0o600))
	return []string{"task", "run", "--repo", "app", "--plan", "plan.toml", "--host", host}
}

func (w *world) taskEnds(state coord.State, args ...string) (run coord.Run) {
	w.t.Helper()
	out := w.run(append(args, "--json")...)
	if err := json.Unmarshal([]byte(out.stdout), &run); err != nil || run.State != state || (out.code == 0) != (state == coord.Accepted || state == coord.Answered) {
		w.t.Fatalf("want %s, got exit %d\n%s%s", state, out.code, run.Report(), out.stderr)
	}
	return run
}

func TestTaskPlanIsAccepted(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.taskRepo()
		// An advisor's script is the last in its packet: the request's at the plan gate, the check's at the evidence gate.
		const common = `"conclusion":"c","basis":"b","unknowns":[],"confidence":"high"`
		plan := taskWrites("a", taskDoes("echo a >a && git add a && git commit -qm wip"), "") +
			taskWrites("b", taskDoes("echo b >b"), "") + taskWrites("c", taskDoes("cat a b >c"), `after = ["a", "b"]`)
		plan = strings.ReplaceAll(plan, `"}]`, `", proves = "`+taskSays(`{"verdict":"sufficient","false_pass":"f","criteria":["met"],`+common+`}`)+`"}]`)
		run := w.taskEnds(coord.Accepted, append(w.taskPlan(host, plan), "--advisor", host,
			taskSays(`{"verdict":"acceptable","walkthrough":"w","failure_scenario":"f",`+common+`}`))...)
		is.Equal(w.taskShell("cd app; cat c; git status --short; git rev-list --count HEAD"), "a\nb\n4")
		is.Equal(len(run.Advice), 4)
		is.Equal(run.Tasks[2].Receipt.Changed, []string{"c"})
		is.True(strings.Contains(w.ok("task", "status"), run.ID+"  accepted"))
		is.True(strings.Contains(w.ok("task", "status", run.ID), "Delivered to HEAD"))
		is.Equal(w.run("task", "resume", run.ID).code, 1)
	})
}

func TestTaskFromARequestAlone(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.taskRepo()
		run := w.taskEnds(coord.Answered, "task", "run", "--repo", "app", "--host", host, taskSays(`{"writers":0}`))
		is.Equal(run.Route.Mode, coord.Direct)
		is.Equal(w.ok("task", "status", "--json"), "[]\n")

		both := `{"writers":1,"floor":"a file changes","tasks":[{"id":"a","goal":"` + taskDoes("echo a >a") + `","own":["a"],"checks":[{"run":"test -s a"}]}]}`
		run = w.taskEnds(coord.Accepted, "task", "run", "--repo", "app", "--host", host, taskSays(both))
		is.Equal(run.Route.Mode, coord.Single)
		is.Equal(w.taskShell("cat app/a"), "a")
	})
}

func TestTaskTripwiresHold(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		w.taskRepo()
		before := w.taskFiles()
		for wire, script := range map[coord.Tripwire]string{
			coord.Ownership: taskDoes("echo a >a; echo x >README"),
			coord.Overlap:   taskDoes("echo a >a; echo x >b"),
			coord.Failure:   taskSays("Well."),
			coord.Claim:     taskDoes("touch a"),
			coord.Stale:     taskDoes("echo a >a; git commit -q --amend -m other"),
			coord.Authority: taskDoes("echo a >a\ngit push"),
			coord.GitConfig: taskDoes("echo a >a; git config core.fsmonitor 'touch " + w.home + "/app/planted'"),
			coord.Malformed: taskDoes("echo a >a"), // which the advisor replays, and so gives no verdict
		} {
			args := w.taskPlan(host, taskWrites("a", script, "")+taskWrites("b", "", `after = ["a"]`))
			if wire == coord.Malformed {
				args = append(args, "--evidence-advisor", host)
			}
			if run := w.taskEnds(coord.Held, args...); run.Hold.Tripwire != wire || run.Tasks[1].State != coord.Waiting {
				t.Errorf("want %s:\n%s", wire, run.Report())
			}
			is.New(t).Equal(w.taskFiles(), before)
		}
	})
}

func TestTaskResumesAfterACrash(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.taskRepo()
		// The first turn of b leaves its mark and hangs; the second finds the mark.
		second := hermittest.Script(hermittest.Step{Shell: "if [ -e b ]; then echo again >>b; else echo begun >b; sleep 600; fi"},
			hermittest.Step{Shell: "grep -q again b || sleep 600"}, hermittest.Step{Text: "Finished."})
		cmd := w.command(w.taskPlan(host, taskWrites("a", taskDoes("echo a >>a"), "")+taskWrites("b", second, `after = ["a"]`))...)
		is.NoErr(cmd.Start())
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		w.eventually("b has begun", func() bool {
			marks, _ := filepath.Glob(filepath.Join(w.root, ".tasks/*/b-*/app/b"))
			return len(marks) > 0
		})
		is.NoErr(cmd.Process.Kill())
		_ = cmd.Wait()
		is.True(strings.Contains(w.ok("task", "status"), "interrupted"))
		is.Equal(w.taskShell("ls app"), "README")

		w.taskEnds(coord.Accepted, "task", "resume")
		is.Equal(w.taskShell("cat app/a app/b"), "a\nbegun\nagain")
		left, _ := filepath.Glob(filepath.Join(w.root, ".hermit/groups/*.json"))
		is.Equal(len(left), 0) // the orphaned worker was swept
	})
}

func TestTaskAsksInTheMastersChat(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.taskRepo()
	_, chat := w.newOnBot(w.useTelegram(), "boss", "--host", "codex")
	w.up()
	run := w.taskEnds(coord.Held, w.taskPlan("codex", "ask = ['cost']\n"+taskWrites("a", taskDoes("echo a >a"), ""))...)
	is.True(strings.Contains(w.expect(chat, "yours to decide: cost").Text, run.ID))
	is.Equal(w.run("task", "resume", run.ID).code, 1)
	w.taskEnds(coord.Accepted, "task", "resume", run.ID, "yes")
}

func TestTaskAsksOnTheTerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hermittest.Program(t, "tmux")
	w.taskRepo()
	args := w.taskPlan("codex", "ask = ['cost']\n"+taskWrites("a", "", ""))
	w.taskShell("tmux -S sock new-session -d -x 200 " + strconv.Quote(w.bin+" "+strings.Join(args, " ")+"; read line"))
	defer w.taskShell("tmux -S sock kill-server")
	shows := func(text string) {
		w.eventually("it shows "+text, func() bool { return strings.Contains(w.taskShell("tmux -S sock capture-pane -p"), text) })
	}
	shows("Your answer")
	w.taskShell("tmux -S sock send-keys stop Enter")
	shows("is stopped")
}

func TestReceiptCommand(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.taskRepo()
	w.taskShell("echo x >app/a,b")
	take := []string{"receipt", "--repo", "app", "--base", "HEAD", "--out", "app/receipt.json"}
	is.Equal(w.run(append(take, "--own", "README")...).code, 1)
	is.Equal(w.run("receipt", "verify", "app/receipt.json").code, 1)
	is.Equal(w.run(append(take, "--check", "false")...).code, 1)
	w.ok(append(take, "--own", "a,b", "--check", "test -s a,b")...)
	w.ok("receipt", "verify", "app/receipt.json")
	w.taskShell("echo y >app/a,b")
	out := w.run("receipt", "verify", "app/receipt.json")
	is.True(out.code == 1 && strings.Contains(out.stderr, "stale"))
	is.Equal(w.run("receipt", "--repo", "app").code, 2)
	is.True(strings.Contains(w.run("receipt", "--repo", "app", "--base", "nope").stderr, `"nope" names no commit`))
}

func TestSkillReachesTheModel(t *testing.T) {
	t.Parallel()
	for _, scope := range [][]string{nil, {"--project", "app"}} {
		is, w := is.New(t), newWorld(t)
		claude, codex := w.useClaude(), w.useCodex()
		w.taskRepo()
		w.ok(append([]string{"skill", "install"}, scope...)...)
		w.taskShell("cd app; claude -p hi </dev/null; codex exec hi </dev/null")
		is.True(strings.Contains(claude.Requests()[0].Body, "hermit-coordinator"))
		is.True(strings.Contains(codex.Requests()[0].Body, "hermit-coordinator"))
		w.ok(append([]string{"skill", "uninstall"}, scope...)...)
		is.Equal(strings.Count(w.ok(append([]string{"skill", "status"}, scope...)...), "not installed"), 2)
	}
}
