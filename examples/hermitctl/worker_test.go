package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// workerRepo makes the repository app in the home folder, and sees to it that
// the test's workers are closed.
func (w *world) workerRepo() {
	w.t.Helper()
	hermittest.Program(w.t, "git")
	w.workerShell("git init -qb main app; git -C app -c user.name=Test -c user.email=test@example.invalid commit -q --allow-empty -m first")
	w.t.Cleanup(func() {
		for _, s := range w.workers() {
			w.ok("worker", "close", "--force", s.Slug)
		}
	})
}

func (w *world) workerShell(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = w.home, w.env
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (w *world) workers() (all []worker.Status) {
	w.t.Helper()
	is.New(w.t).NoErr(json.Unmarshal([]byte(w.ok("worker", "list", "--json")), &all))
	return all
}

// untilGoal waits for the only worker to come to rest in a state.
func (w *world) untilGoal(want worker.GoalState) (s worker.Status) {
	w.t.Helper()
	w.eventually("the goal is "+string(want), func() bool {
		s = w.workers()[0]
		return s.Goal == want && s.Event == "Stop"
	})
	return s
}

// workerModel scripts the model of a host, for prompts that carry no script, and
// returns a way to see the first prompt of each request.
func (w *world) workerModel(host string, steps ...step) (prompts func() []string) {
	if host == "claude" {
		model := w.useClaude()
		model.Script(steps...)
		return func() (all []string) {
			for _, r := range model.Requests() {
				all = append(all, r.Prompts[0])
			}
			return all
		}
	}
	model := w.useCodex()
	model.Script(steps...)
	return func() (all []string) {
		for _, r := range model.Requests() {
			all = append(all, r.Prompts[0])
		}
		return all
	}
}

func TestWorkerKeepsGoingUntilItsGoalIsDone(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"claude", "codex"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			is, w := is.New(t), newWorld(t)
			prompts := w.workerModel(host,
				step{Shell: `until [ -e "$HOME/returned" ]; do sleep 0.1; done`}, step{Text: "one"}, step{Text: "two"},
				step{Shell: "echo work >work; echo done >" + worker.DoneFile}, step{Text: "all finished"})
			tmux := w.privateTmux()
			w.workerRepo()
			const text = "/do it\r\n\t$(now)"
			file := filepath.Join(w.home, "job.md")
			is.NoErr(os.WriteFile(file, []byte("\ufeff"+text), 0o400))

			out := w.ok("worker", "spawn", "My job", "app", "@job.md", "--host", host, "--keep-going", "--setup", "mkdir .claude; touch "+worker.DoneFile)
			is.True(strings.Contains(out, "app.wt/my-job, on wt/my-job") && strings.Contains(out, "full access: it runs commands as you"))
			is.Equal(w.workers()[0].Goal, worker.GoalOpen) // an earlier marker does not count
			w.workerShell("touch returned")
			s := w.untilGoal(worker.GoalDone)
			is.Equal(s.Continuations, 2)
			is.Equal(slices.Compact(prompts()), []string{text}) // one conversation throughout
			saved, _ := os.ReadFile(file)
			is.Equal(string(saved), "\ufeff"+text)
			w.typeInto(tmux, s.Pane, "a person takes over")

			row := strings.Fields(strings.Split(w.ok("worker", "list"), "\n")[1])
			is.Equal(slices.Concat(row[:3], row[len(row)-2:]), []string{s.Pane, "my-job", host, "done", "(2)"})

			refused := w.run("worker", "close", "my-job")
			is.True(refused.code == 1 && strings.Contains(refused.stderr, "?? work") && strings.Contains(refused.stderr, "--force"))
			w.workerShell("rm app.wt/my-job/work")
			w.ok("worker", "close", "My job")
			is.Equal(w.ok("worker", "list", "--json"), "[]\n")
			is.Equal(w.workerShell("git -C app branch; ls -d app*"), "* main\napp")
		})
	}
}

func TestWorkerInZellij(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		hermittest.Program(t, "zellij")
		config, _ := filepath.Abs("../../hermit/pane/testdata/zellij.kdl")
		w.env = append(w.env, "ZELLIJ_SOCKET_DIR="+filepath.Join(w.home, "z"), "ZELLIJ_CONFIG_FILE="+config, "KEEP_GOING_MAX=3")
		t.Cleanup(func() { w.workerShell("zellij kill-session workers || true") })
		w.workerRepo()

		out := w.pipe("never finish", "worker", "spawn", "job", "app", "@-", "--host", host, "--mux", "zellij", "--keep-going", "--role", "impl")
		is.Equal(out.stderr, "")
		is.True(strings.Contains(out.stdout, "zellij attach workers") && !strings.Contains(out.stdout, "full access"))
		is.Equal(w.untilGoal(worker.GoalExhausted).Continuations, 3)
		is.True(strings.Contains(w.run("worker", "wait", "job").stdout, "continuations are spent"))
		w.ok("worker", "send", "job", "Finish "+script(step{Shell: "echo done >" + worker.DoneFile}, step{Text: "Finished."})) // with no one attached
		is.Equal(w.ok("worker", "wait", "job"), "job is done.\n\nFinished.\n")
		zellij := &pane.Zellij{Env: w.env}
		panes, err := zellij.Panes(t.Context(), "workers")
		is.True(err == nil && len(panes) == 1 && panes[0].Window == "job")
		process, err := hermit.FindProcess(panes[0].PID)
		is.NoErr(err)
		w.ok("worker", "close", "job")
		panes, err = zellij.Panes(t.Context(), "workers")
		is.True(err == nil && len(panes) == 0 && !process.Alive())

		w.write("broken", "#!/bin/sh\necho cannot start; exit 1\n")
		w.env = append(w.env, strings.ToUpper(host)+"_BIN="+filepath.Join(w.root, "broken"))
		out = w.run("worker", "spawn", "job", "app", "go", "--host", host, "--mux", "zellij")
		is.True(out.code == 1 && strings.Contains(out.stderr, pane.ErrDetached.Error()))
		is.Equal(len(w.workers()), 0)
	})
}

func TestWorkerOnCodexTakesAPromptOverItsLimit(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	prompts := w.workerModel("codex")
	w.privateTmux()
	w.workerRepo()
	w.env = append(w.env, "KEEP_GOING_MAX=0")
	huge := strings.Repeat("word ", 300000)
	for i, flag := range []string{"--keep-going", "--here"} {
		is.Equal(w.pipe(huge, "worker", "spawn", flag[2:], "app", "@-", "--host", "codex", flag).stderr, "")
		w.eventually("the model is asked", func() bool { return len(prompts()) > i })
		_, rest, _ := strings.Cut(prompts()[i], "the file ")
		path, _, _ := strings.Cut(rest, ". Read")
		saved, _ := os.ReadFile(path)
		is.True(string(saved) == huge)
	}
}

func TestWorkerWrongCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for call, code := range map[string]int{
		"spawn a b": 2, "spawn ... app go": 2, "spawn a app go --host other": 2, "spawn a app go --role boss": 2,
		"spawn a app go --mux screen": 2, "spawn a app go --here --base main": 2, "close": 2,
		"spawn a app @missing --host codex": 1, "spawn a . go --host codex --keep-going --role reviewer": 1, "close a": 1,
	} {
		if out := w.run(append([]string{"worker"}, strings.Fields(call)...)...); out.code != code || out.stderr == "" {
			t.Errorf("worker %s: exit %d, want %d\n%s", call, out.code, code, out.stderr)
		}
	}
	is.New(t).Equal(w.ok("worker", "list"), "No workers.\n")
}
