package worker_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

func TestCloseKeepsUnsavedWork(t *testing.T) {
	const (
		commit = `echo a >a; git add a; git commit -qm "the work"; echo b >>a; git commit -qam more; `
		inRepo = `cd "$HOME/my app"; `
		merge  = `git commit -qam pointer; (` + inRepo + `git merge -q wt/job); `
		inLib  = `git -c user.name=t -c user.email=t@example.com -C lib `
		lib    = `git clone -q . "$HOME/lib"; git -c protocol.file.allow=always submodule -q add "$HOME/lib" lib; `
		libJob = lib + inLib + `commit -q --allow-empty -m "the library's work"; `
	)
	for name, c := range map[string]struct{ script, lost string }{
		"untracked":        {"git config status.showUntrackedFiles no; mkdir .claude; touch .claude/notes", ".claude/notes"},
		"modified":         {"echo more >>.gitignore", "M .gitignore"},
		"unmerged":         {commit, "the work"},
		"only pushed":      {commit + `git init -q --bare "$HOME/remote"; git remote add origin "$HOME/remote"; git push -q origin HEAD`, "the work"},
		"in another wt":    {commit + "git branch wt/other", "the work"},
		"detached":         {"git checkout -q --detach; " + commit, "the work"},
		"folder deleted":   {commit + `rm -rf "$PWD"`, "the work"},
		"half picked":      {commit + inRepo + "git commit -q --allow-empty -m other; git cherry-pick wt/job~", "more"},
		"in a submodule":   {libJob + merge, "the library's work"},
		"inner worktree":   {"git worktree add -q --detach ignored; touch ignored/notes", "ignored/notes"},
		"submodule pushed": {libJob + inLib + "push -q origin HEAD:refs/heads/job; " + merge, ""},
		"markers, ignored": {"mkdir .claude; touch ignored .claude/goal-done .claude/goal-stop", ""},
		"merged":           {commit + inRepo + "git merge -q wt/job", ""},
		"squashed":         {commit + inRepo + "git merge -q --squash wt/job; git commit -qm squashed; touch z; git add z; git commit -qm later", ""},
		"pruned":           {`rm -rf "$PWD"; ` + inRepo + "git worktree prune", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "stand-in")
			r.sh(r.spawn(r.spec("job", idles)).Dir, c.script)
			err := r.crew.Close(t.Context(), "job")
			if c.lost != "" {
				var unsaved *worker.UnsavedError
				r.True(errors.As(err, &unsaved) && strings.Contains(err.Error(), c.lost))
				r.True(r.list()[0].Alive)
				err = r.crew.Discard(t.Context(), "job")
			}
			r.NoErr(err)
			r.sh(r.repo, "git update-ref -d refs/heads/wt/other")
			r.nothingLeft()
			r.True(errors.Is(r.crew.Discard(t.Context(), "job"), worker.ErrNoWorker))
		})
	}
}

func TestCloseKeepsWhatADyingWorkerWrites(t *testing.T) {
	r := newRig(t, "stand-in")
	w := r.spawn(r.spec("job", `trap 'echo >saved; exit' TERM; echo prompt >"$SHOWN"; while :; do sleep 1; done`))
	var unsaved *worker.UnsavedError
	r.True(errors.As(r.crew.Close(t.Context(), "job"), &unsaved))
	r.True(r.sh(w.Dir, "ls") == "saved" && !r.list()[0].Alive)
}

func TestCloseLeavesTheFolderOfAWorkerHere(t *testing.T) {
	r := newRig(t, "stand-in")
	s := r.spec("job", "touch work; "+idles)
	s.Here = true
	r.Equal(r.spawn(s).Dir, r.repo)
	r.NoErr(r.crew.Close(t.Context(), "job"))
	r.Equal(r.sh(r.repo, "ls"), "work")
	r.nothingLeft()
}

func TestCloseSparesALaterPaneWithTheSameID(t *testing.T) {
	r := newRig(t, "stand-in")
	w := r.spawn(r.spec("job", idles))
	r.sh(r.home, "tmux kill-server")
	r.eventually("the worker ends", func() bool { return !r.list()[0].Alive })
	other, err := r.tmux.Open(t.Context(), "workers", "job", hermit.Launch{Argv: []string{"sleep", "600"}, Env: r.crew.Env})
	r.NoErr(err)
	r.Equal(other.ID, w.Pane)
	r.NoErr(r.crew.Close(t.Context(), "job"))
	r.True(runs(other.PID))
	r.NoErr(r.tmux.Close(t.Context(), other.ID))
}

func TestABrokenRecordIsNamedAndCanBeForcedAway(t *testing.T) {
	r := newRig(t, "stand-in")
	r.spawn(r.spec("whole", idles))
	w := r.spawn(r.spec("broken", `echo $$ >"$HOME/pid"; touch work; `+idles))
	r.NoErr(os.WriteFile(filepath.Join(r.crew.Records, "broken", "worker.json"), []byte("{"), 0o600))
	all, err := r.crew.List(t.Context())
	r.True(len(all) == 1 && err != nil && strings.Contains(err.Error(), "broken"))
	r.True(r.crew.Close(t.Context(), "broken") != nil && runs(r.pidIn("pid")))
	r.NoErr(r.crew.Discard(t.Context(), "broken"))
	r.True(!runs(r.pidIn("pid")) && r.sh(w.Dir, "ls") == "work")
	r.NoErr(r.tmux.Close(t.Context(), w.Pane))
}
