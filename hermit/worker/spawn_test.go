package worker_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

func TestTenAtOnceEachGetTheirPrompt(t *testing.T) {
	eachCLI(t, func(r *rig) {
		prompts := []string{
			"doctor", "--help me", "/clear the table", "!touch ran", "\n  see @.gitignore \n\n", "<task-notification> ends with \\",
			"a\tb\r\n\"$(touch ran)\" `touch ran` #{pane_id}; 日本語", strings.Repeat("a long line\n", 20000) + "end",
			"the same", "the same",
		}
		var spawning sync.WaitGroup
		for i, prompt := range prompts {
			spawning.Go(func() {
				s := r.spec(fmt.Sprint("job ", i), prompt)
				s.Here = prompt == "the same"
				if _, err := r.crew.Spawn(r.t.Context(), s); err != nil {
					r.t.Errorf("%.30q: %v", prompt, err)
				}
			})
		}
		spawning.Wait()
		all, sessions := r.list(), map[string]bool{}
		r.Equal(len(all), 10)
		for i, s := range all {
			sessions[s.Session] = true
			r.True(s.Alive)
			if i < 8 {
				r.Equal(s.Dir, filepath.Join(r.repo+".wt", fmt.Sprint("job-", i)))
				r.Equal(r.sh(s.Dir, "git branch --show-current; ls"), fmt.Sprint("wt/job-", i))
			}
		}
		r.Equal(len(sessions), 10)
		r.eventually("the model has them all", func() bool { return len(r.prompts()) >= 10 })
		if got := r.prompts(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(prompts))) {
			r.t.Errorf("the model was given %.60q", got)
		}
		panes, err := r.tmux.Panes(r.t.Context(), "workers")
		r.NoErr(err)
		r.Equal(len(panes), 10)
		for _, p := range panes {
			r.NoErr(r.crew.Close(r.t.Context(), p.Window))
			r.True(!runs(p.PID))
		}
		r.nothingLeft()
	})
}

func TestCloseLeavesNoProcess(t *testing.T) {
	eachCLI(t, func(r *rig) {
		s := r.spec("busy", hermittest.Script(hermittest.Step{
			Shell: `(setsid sh -c 'trap "" TERM HUP; echo $$ >"$HOME/stray"; exec sleep 600' >/dev/null 2>&1 &); echo $$ >"$HOME/tool"; sleep 600`,
		}))
		s.Setup = `sleep 600 >/dev/null 2>&1 & echo $! >"$HOME/server"`
		r.spawn(s)
		pids := []int{r.pidIn("stray"), r.pidIn("tool"), r.pidIn("server")}
		r.True(!slices.ContainsFunc(pids, func(pid int) bool { return !runs(pid) }))
		r.NoErr(r.crew.Close(r.t.Context(), "busy"))
		r.True(!slices.ContainsFunc(pids, runs))
		r.nothingLeft()
	})
}

func TestPromptsThatClaudeCannotTake(t *testing.T) {
	r := newRig(t, "claude")
	_, err := r.crew.Spawn(t.Context(), r.spec("quits", "exit"))
	r.True(err != nil && strings.Contains(err.Error(), "would quit Claude Code"))
	_, err = r.crew.Spawn(t.Context(), r.spec("huge", strings.Repeat("x", 11e6)))
	r.True(errors.Is(err, hermit.ErrTooLarge))
	r.nothingLeft()

	r.spawn(r.spec("latin", "caf\xe9"))
	r.eventually("the model is asked", func() bool { return len(r.prompts()) > 0 })
	path := filepath.Join(r.crew.Records, "latin", "prompt")
	saved, _ := os.ReadFile(path)
	r.True(strings.Contains(r.prompts()[0], path) && string(saved) == "caf\xe9")

	const coloured = "\x1b[31mFAIL\x1b[0m\x00\u200b"
	r.spawn(r.spec("coloured", coloured))
	r.eventually("the model is asked again", func() bool { return len(r.prompts()) > 1 })
	shown, path, _ := strings.Cut(r.prompts()[1], "in the file ")
	saved, _ = os.ReadFile(path)
	r.True(strings.Contains(shown, "FAIL") && string(saved) == coloured)
}

func TestAFailedSpawnShowsTheScreenAndCleansUp(t *testing.T) {
	const stays = `echo $$ >"$HOME/pid"; echo Trust this folder; exec sleep 600`
	for name, c := range map[string]struct {
		prompt, setup string
		timeout       time.Duration
		want          []string
	}{
		"exit":   {prompt: `echo $$ >"$HOME/pid"; echo not signed in; exit 1`, timeout: time.Minute, want: []string{"ended before", "not signed in"}},
		"dialog": {prompt: stays, timeout: 5 * time.Second, want: []string{"after 5s", "Trust this folder"}},
		"setup":  {prompt: idles, setup: `touch litter; sleep 600 & echo $! >"$HOME/pid"; exit 7`, want: []string{"setup", "7"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "stand-in")
			s := r.spec("job", c.prompt)
			s.Setup, s.StartTimeout = c.setup, c.timeout
			_, err := r.crew.Spawn(t.Context(), s)
			for _, want := range c.want {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Fatalf("got %v, want %q", err, want)
				}
			}
			r.True(!runs(r.pidIn("pid")))
			r.nothingLeft()
		})
	}
	t.Run("interrupt", func(t *testing.T) {
		r := newRig(t, "stand-in")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		failed := make(chan error, 1)
		go func() {
			_, err := r.crew.Spawn(ctx, r.spec("job", stays))
			failed <- err
		}()
		pid := r.pidIn("pid")
		_, err := r.crew.Spawn(t.Context(), r.spec("JOB", idles))
		r.True(errors.Is(err, hermit.ErrLocked))
		cancel()
		r.True(errors.Is(<-failed, context.Canceled) && !runs(pid))
		r.nothingLeft()
	})
}

func TestSpawnTouchesNothingThatIsTaken(t *testing.T) {
	r := newRig(t, "stand-in")
	first := r.spawn(r.spec("First job!", idles))
	r.sh(r.repo, `git branch wt/branch; mkdir "../my app.wt/folder"`)
	for want, change := range map[string]func(*worker.Spec){
		"first-job exists":     func(s *worker.Spec) { s.Name = "first/job" },
		"wt/branch exists":     func(s *worker.Spec) { s.Name = "branch" },
		"folder exists":        func(s *worker.Spec) { s.Name = "folder" },
		"cannot name":          func(s *worker.Spec) { s.Name = "../.." },
		"is no commit":         func(s *worker.Spec) { s.Base = "--all" },
		"needs a git repo":     func(s *worker.Spec) { s.Repo = r.home },
		"is not a folder":      func(s *worker.Spec) { s.Repo = r.repo + "x" },
		"prompt is empty":      func(s *worker.Spec) { s.Prompt = " \n" },
		"unknown host":         func(s *worker.Spec) { s.Host = "other" },
		"unknown role":         func(s *worker.Spec) { s.Role = "boss" },
		"no way to keep going": func(s *worker.Spec) { s.KeepGoing = true },
	} {
		s := r.spec("job", idles)
		change(&s)
		if _, err := r.crew.Spawn(t.Context(), s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r.Equal(r.sh(r.repo, `git branch --format='%(refname:short)'; ls ../*.wt`), "main\nwt/branch\nwt/first-job\nfirst-job\nfolder")
	r.True(len(r.list()) == 1 && r.list()[0].Alive)

	// From a worker's own worktree, a worker is a sibling that starts at its HEAD.
	head := r.sh(first.Dir, "git commit -q --allow-empty -m more; git rev-parse HEAD")
	s := r.spec("second", idles)
	s.Repo = first.Dir
	second := r.spawn(s)
	r.True(filepath.Dir(second.Dir) == filepath.Dir(first.Dir) && second.Base == head)
	s.Name, s.Base = "third", "main"
	r.Equal(r.sh(r.spawn(s).Dir, "git log --format=%s"), "first")
}

func TestAnySlugNamesABranchAndAFolder(t *testing.T) {
	is, git := is.New(t), hermittest.Program(t, "git")
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{".", "..", "/", `\`, "-", " ", "@{", ".lock", "İ", "助手", "\xff", "\x00", "A", "_", strings.Repeat("é", 29)}
	for range 100 {
		var name string
		for range random.IntN(8) {
			name += pieces[random.IntN(len(pieces))]
		}
		if slug := worker.Slug(name); slug != "" {
			is.Equal(worker.Slug(slug), slug)
			is.True(filepath.IsLocal(slug) && filepath.Base(slug) == slug && slug[0] != '-' && slug[0] != '.')
			is.NoErr(exec.Command(git, "check-ref-format", "wt/"+slug).Run())
		}
	}
}
