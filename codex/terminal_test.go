package codex_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// launch runs Codex's interface in a tmux of its own, and returns the request
// that brings the given number of tool results.
func (r *rig) launch(spec hermit.Spec, text string, results int) (got codextest.Request) {
	r.t.Helper()
	hermittest.Program(r.t, "tmux")
	spec.Agent = &r.agent
	before := len(r.model.Requests())
	l, err := r.host.Launch(r.t.Context(), spec, hermit.Prompt{Text: text})
	r.NoErr(err)
	tmux := &pane.Tmux{Socket: filepath.Join(r.home, "tmux"), Env: r.host.Env}
	p, err := tmux.Open(r.t.Context(), "test", "codex", l)
	r.NoErr(err)
	process, err := hermit.FindProcess(p.PID)
	r.NoErr(err)
	r.t.Cleanup(func() {
		if screen, _ := tmux.Screen(context.Background(), p.ID); r.t.Failed() {
			r.t.Log(screen)
		}
		r.NoErr(errors.Join(process.Kill(nil, 0), tmux.Close(context.Background(), p.ID)))
	})
	r.eventually("the model is asked", func() bool {
		return slices.ContainsFunc(r.model.Requests()[before:], func(req codextest.Request) bool {
			got = req
			return len(req.ToolResults) == results
		})
	})
	return got
}

func TestTheTerminalTakesAnyPrompt(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"subcommand": "review",
		"flag":       "--help\n\t/quit $(x) ",
		"awkward":    "!touch ran\r\n\x00" + strings.Repeat("long ", 30000),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.sh("git init -q main; cd main; " + commit + "first; git worktree add -q ../hermits/asst; mkdir ../hermits/asst/sub")
			dir := filepath.Join(r.agent.Dir(), "sub")
			got := r.launch(hermit.Spec{Role: hermit.Reviewer, Dir: dir}, text, 0)
			r.True(got.Prompt == text)
			r.Equal(got.Sandbox, "read-only")
			r.True(strings.Contains(got.System, "Your role in this session is reviewer"))

			found, err := r.host.Transcripts(t.Context(), dir)
			r.NoErr(err)
			r.True(len(found) == 1 && found[0].ID == got.Session && found[0].InUse)
			r.eventually("the transcript shows the prompt", func() bool {
				transcript, _ := r.host.Inspect(t.Context(), dir, got.Session)
				return transcript.LastPrompt == text
			})
			r.True(!strings.Contains(r.sh("cat .codex/config.toml"), "trust_level"))
		})
	}
}

func TestTheTerminalResumesUnderItsOwnRole(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	id := r.play(r.open(hermit.Spec{Role: hermit.FullAccess})).Session
	tools := step{Tool: "exec", Input: []byte(`"text(ALL_TOOLS.map(t => t.name).join(' '))"`)}
	got := r.launch(hermit.Spec{Role: hermit.Controller, Resume: id}, hermittest.Script(tools, step{Shell: "touch made ../made"}), 2)
	r.Equal(got.Session, id)
	r.Equal(len(got.Prompts), 2)
	r.True(exists(r.agent.Dir(), "made") && !exists(r.agent.Dir(), "..", "made"))
	r.True(strings.Contains(got.ToolResults[0], "exec_command"))
	r.True(!strings.Contains(got.ToolResults[0], "create_thread") && !strings.Contains(got.ToolResults[0], "create_worktree"))
}

func TestLaunchAtItsLimits(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	_, err := r.host.Launch(t.Context(), hermit.Spec{Agent: &r.agent, Resume: "01900000-0000-7000-8000-000000000000"}, hermit.Prompt{})
	r.True(errors.Is(err, hermit.ErrSessionLost))

	huge := strings.Repeat("x", 2<<20)
	l, err := r.host.Launch(t.Context(), hermit.Spec{Agent: &r.agent}, hermit.Prompt{Text: huge})
	r.NoErr(err)
	files, _ := filepath.Glob(filepath.Join(r.home, ".codex", "hermit-prompts", "*"))
	r.True(len(files) == 1 && strings.Contains(l.Argv[len(l.Argv)-1], files[0]))
	saved, _ := os.ReadFile(files[0])
	r.True(string(saved) == huge)
}

// It shows where /etc/profile sets PATH, as on Debian, or the user's profile does.
func TestCommandsKeepTheCallersPATH(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.sh(`mkdir bin; printf '#!/bin/sh\necho found it\n' > bin/ours; chmod +x bin/ours; echo PATH=/usr/bin:/bin > .profile`)
	spec := hermit.Spec{Env: []string{"PATH=" + filepath.Join(r.home, "bin") + ":" + os.Getenv("PATH")}}
	steps := []step{{Shell: "ours"}, {Tool: "exec_command", Input: []byte(`{"cmd":"ours","workdir":"/"}`)}}
	r.play(r.open(spec), steps...)
	results := r.lastRequest().ToolResults
	results = append(results, r.launch(spec, hermittest.Script(steps...), 2).ToolResults...)
	r.Equal(strings.Count(strings.Join(results, ""), "\nfound it\n"), 4)
}
