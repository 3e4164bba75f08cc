package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// hookWorld makes a world whose project is the folder app under the root.
func hookWorld(t testing.TB) (w *world, project string) {
	w = newWorld(t)
	w.write("app/a.txt", "alpha\n")
	project = filepath.Join(w.root, "app")
	w.env = append(w.env, "CLAUDE_PROJECT_DIR="+project)
	return w, project
}

func hookStatus(w *world) hermit.Status {
	state, _ := hermit.Agent{Root: hermit.Root(w.root), Name: "app"}.State()
	return state.Status
}

func hookPanes(w *world) []pane.Event {
	events, err := pane.Events(filepath.Join(w.home, ".local/state/hermitkit/panes")).List()
	is.New(w.t).NoErr(err)
	return events
}

func TestHookCommandsFailOpen(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w, _ := hookWorld(t)
	help := w.ok("hook", "--help")
	for _, name := range claude.HookNames() {
		is.True(strings.Contains(help, "  "+name+" "))
		for _, args := range [][]string{{"hook", name}, {"--root", w.root, "hook", name, "reviewer"}} {
			out := w.pipe("{broken", args...)
			is.True(out.code == 0 && out.stderr != "")
			is.Equal(strings.Contains(out.stdout, `"deny"`), name == "role-guard")
			is.Equal(out.stdout == "", name != "role-guard")
		}
	}
	is.True(strings.Contains(w.ok("hook", "notify", "--help"), "unfocused"))
}

func TestHookInstall(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w, _ := hookWorld(t)
	for flag, file := range map[string]string{"--user=false": "app/.claude/settings.json", "--local": "app/.claude/settings.local.json", "--user": "../.claude/settings.json"} {
		is.True(strings.HasPrefix(w.ok("hook", "uninstall", "state", flag), "nothing to change"))
		is.True(strings.HasPrefix(w.ok("hook", "install", "state", "notify=never", flag), "installed"))
		is.True(strings.HasPrefix(w.ok("hook", "install", "state", flag), "nothing to change"))
		is.True(strings.Contains(w.read(file), w.bin))
		w.ok("hook", "uninstall", "state", "notify", flag)
		is.Equal(w.read(file), "{}\n")
	}
	for _, args := range []string{"", "bogus", "role-guard", "notify=loud", "state --user --local"} {
		is.Equal(w.run(strings.Fields("hook install "+args)...).code, 2)
	}
}

func TestHookStateFiftyAtOnce(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w, _ := hookWorld(t)
	w.write("app/.claude/state/session-status.json", `{"mine":1}`)
	var wg sync.WaitGroup
	for i := range 70 {
		cmd := w.command("hook", "state")
		cmd.Env = append(cmd.Environ(), "TMUX=/s,1,0", fmt.Sprint("TMUX_PANE=%", i))
		event := map[int]string{10: "UserPromptSubmit", 20: "PreToolUse", 30: "Stop"}[i] // each field has one writer
		if event == "" {
			event = "SessionEnd"
		}
		cmd.Stdin = strings.NewReader(`{"session_id":"s","hook_event_name":"` + event + `"}`)
		is.NoErr(cmd.Start())
		if i >= 50 { // these are killed at whatever point they have reached
			time.AfterFunc(time.Duration(i-50)*time.Millisecond, func() { _ = cmd.Process.Kill() })
		}
		wg.Go(func() { _ = cmd.Wait() })
	}
	wg.Wait()
	s := hookStatus(w)
	is.True(s.LastPrompt != 0 && s.LastTool != 0 && s.LastStop != 0)
	is.True(strings.Contains(w.read("app/.claude/state/session-status.json"), `"mine"`))
	seen := map[string]bool{}
	for _, e := range hookPanes(w) {
		seen[e.Pane] = true
	}
	for i := range 50 {
		is.True(seen[fmt.Sprint("%", i)])
	}
}

// BenchmarkHookProcess times whole processes, each run beside an empty Go program.
func BenchmarkHookProcess(b *testing.B) {
	w, project := hookWorld(b)
	w.env = append(w.env, "TMUX=/s,1,0", "TMUX_PANE=%1")
	empty := w.emptyProgram()
	file, _ := json.Marshal(filepath.Join(w.home, ".claude/projects", claude.ProjectKey(project), "a.txt"))
	w.write("payload", `{"session_id":"s","hook_event_name":"PreToolUse","tool_name":"Read","tool_input":{"file_path":`+string(file)+`}}`)
	run := func(b *testing.B, program string, args ...string) (time.Duration, []byte) {
		payload, err := os.Open(filepath.Join(w.root, "payload"))
		is.New(b).NoErr(err)
		defer payload.Close()
		cmd := exec.Command(program, args...)
		cmd.Env, cmd.Stdin = w.env, payload
		start := time.Now()
		out, err := cmd.CombinedOutput()
		took := time.Since(start)
		is.New(b).NoErr(err)
		return took, out
	}
	for _, name := range []string{"state", "path-guard"} {
		b.Run(name, func(b *testing.B) {
			var ours, baseline time.Duration
			for b.Loop() {
				took, out := run(b, w.bin, "hook", name)
				if name == "state" && len(out) > 0 || name == "path-guard" && !strings.Contains(string(out), `"deny"`) {
					b.Fatalf("the hook did not do its work: %s", out)
				}
				ours += took
				took, _ = run(b, empty)
				baseline += took
			}
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(baseline)/float64(b.N), "baseline-ns/op")
			b.ReportMetric(float64(ours)/float64(baseline), "x-baseline")
		})
	}
}

func TestAMisspeltHookBlocksNothing(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	is.Equal(w.pipe("{}", "hook", "path-gate").code, 2)
	w.env = append(w.env, "CLAUDE_PROJECT_DIR="+w.home)
	out := w.pipe("{}", "hook", "path-gate")
	is.True(out.code == 0 && out.stdout == "" && strings.Contains(out.stderr, `no hook "path-gate"`))
}
