package claude_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// A terminal is a Launch on a tmux server of its own.
type terminal struct {
	*rig
	socket string
	cli    hermit.Process
}

func (r *rig) launch(spec hermit.Spec, text string) hermit.Launch {
	r.is.Helper()
	l, err := r.host.Launch(r.t.Context(), spec, hermit.Prompt{Text: text})
	r.is.NoErr(err)
	return l
}

func (r *rig) pane(l hermit.Launch) *terminal {
	r.t.Helper()
	hermittest.Program(r.t, "tmux")
	dir, err := os.MkdirTemp(r.home, "")
	r.is.NoErr(err)
	p := &terminal{rig: r, socket: filepath.Join(dir, "tmux")}
	cmd := exec.Command("tmux", append([]string{"-S", p.socket, "-f", "/dev/null", "new", "-dP", "-F#{pane_pid}", "-x120", "-y40"}, l.Argv...)...)
	cmd.Dir, cmd.Env = l.Dir, l.Env
	out, err := cmd.Output()
	r.is.NoErr(err)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(out)))
	p.cli, err = hermit.FindProcess(pid)
	r.is.NoErr(err)
	r.t.Cleanup(p.end)
	return p
}

func (p *terminal) tmux(args ...string) string {
	out, _ := exec.Command("tmux", append([]string{"-u", "-S", p.socket}, args...)...).Output()
	return string(out)
}

func (p *terminal) end() {
	_ = p.cli.Kill(nil, 0)
	p.tmux("kill-server")
}

func (p *terminal) awaitScreen(want pane.ScreenState) {
	p.t.Helper()
	p.await("a screen that is "+string(want), func() bool {
		text := p.tmux("capture-pane", "-p")
		state := claude.ReadScreen(text).State
		if state == pane.ScreenDialog || !p.cli.Alive() {
			p.t.Fatalf("a dialog shows, or the CLI has quit:\n%s", text)
		}
		return state == want
	})
}

// awaitRequests waits until the model has had n requests in all.
func (p *terminal) awaitRequests(n int) {
	p.t.Helper()
	p.await("a request", func() bool {
		if text := p.tmux("capture-pane", "-p"); claude.ReadScreen(text).State == pane.ScreenDialog || !p.cli.Alive() {
			p.t.Fatalf("a dialog shows, or the CLI has quit:\n%s", text)
		}
		return len(p.server.Requests()) >= n
	})
}

func TestTerminalGetsPastEveryDialog(t *testing.T) {
	r := newRig(t)
	r.write(filepath.Join(r.home, ".claude.json"), "{}") // not even onboarding or the key is answered
	r.write("../parent/SOUL.md", "the parent's soul")
	r.write("CLAUDE.md", "@SOUL.md\n")
	r.write(".mcp.json", `{"mcpServers":{"demo":{"command":"true"}}}`)
	r.write(".claude/settings.json", `{"disableAllHooks":true}`)
	r.shell("ln -s ../parent/SOUL.md .")
	log := r.logHooks()
	r.host.Args = []string{"--channels", "plugin:telegram@claude-plugins-official", "--settings", `{"env":{"MINE":"my setting"}}`}

	question := tool("AskUserQuestion", `{"questions":[{"question":"Tea?","header":"Tea","multiSelect":false,"options":[{"label":"Yes","description":"y"},{"label":"No","description":"n"}]}]}`)
	l := r.launch(r.spec(), hermittest.Script(step{Shell: "echo $MINE"}, tool("Read", `{"file_path":"CLAUDE.md"}`), question, step{Hang: true}))
	p := r.pane(l)
	p.awaitScreen(pane.ScreenQuestion)
	r.is.True(strings.Contains(r.last().Body, "the parent's soul"))
	r.is.Equal(r.last().ToolResults[0], "my setting")
	for _, hook := range []string{"state", "path-guard", "block-ask", "image-guard"} {
		r.is.True(strings.Contains(r.read(log), hook+"\n"))
	}
	r.await("the registry", func() bool {
		in, _ := r.host.Instance(p.cli.PID)
		return in.Session == l.Session && in.Busy && in.WaitingFor != ""
	})
	r.await("the answer by keyboard", func() bool { // a key pressed as the dialog opens is dropped
		p.tmux("send-keys", "Enter")
		return len(r.server.Requests()) == 4
	})
	p.awaitScreen(pane.ScreenBusy)
	p.end()

	again, err := r.host.Relaunch(t.Context(), r.resuming(l.Session), "claude --dangerously-skip-permissions --model sonnet")
	r.is.NoErr(err)
	p = r.pane(again)
	p.awaitScreen(pane.ScreenIdle)
	r.await("the same session", func() bool {
		in, _ := r.host.Instance(p.cli.PID)
		return in.Session == l.Session
	})
}

func TestFirstPromptArrivesUnchanged(t *testing.T) {
	r := newRig(t)
	hermittest.Program(t, "git")
	r.write("secret.txt", "the file's content")
	r.write("CLAUDE.md", "@"+r.write("../outside.md", "from outside")+"\n")
	r.write(".mcp.json", `{"mcpServers":{"demo":{"command":"true"}}}`)
	r.shell(gitInit + "git add .; git commit -qm files; git worktree add -q ../tree")
	spec := hermit.Spec{Dir: r.path("../tree"), Role: hermit.Impl}
	for i, text := range []string{"doctor", "/clear @secret.txt", "- " + strings.Repeat("$(a) 'b'\t助手\n", 12_000)} {
		l := r.launch(spec, text)
		p := r.pane(l)
		p.awaitRequests(i + 1)
		r.is.True(r.last().Prompt == text)
		r.is.True(!strings.Contains(r.last().Body, "the file's content"))
		r.is.True(!strings.Contains(r.last().Body, "from outside")) // not an agent's workspace
		r.await("the prompt in the transcript", func() bool {
			stored, _ := r.host.Inspect(t.Context(), spec.Dir, l.Session)
			return stored.LastPrompt == text && stored.InUse
		})
		p.end()
	}
	left, _ := filepath.Glob(filepath.Join(r.home, ".claude/hermitkit/*prompt*"))
	r.is.Equal(len(left), 0)
	_, err := r.host.Launch(t.Context(), spec, hermit.Prompt{Text: "exit\n"})
	r.is.True(err != nil)
}

func TestTenLaunchesChangeNothingElse(t *testing.T) {
	r := fakeRig(t, "")
	const before, after = "\ufeff{\r\n  \"z\": 12345678901234567890, \"s\": \"<\\u00e9>\",\r\n  \"projects\": {\"/mine\": {\"a\": [1,  2]}", "},\r\n  \"a\": 1.50\r\n}\r\n"
	target, link := r.write("../dotfiles/claude.json", before+after), filepath.Join(r.home, ".claude.json")
	r.is.NoErr(os.Symlink(target, link))
	r.is.NoErr(os.Chmod(target, 0o640))
	r.is.NoErr(os.Mkdir(link+".lock", 0o700)) // as a killed CLI leaves it
	r.is.NoErr(os.Chtimes(link+".lock", time.Time{}, time.Now().Add(-time.Minute)))
	r.launch(r.spec(), "")

	var launches sync.WaitGroup
	for i := range 10 {
		dir := filepath.Dir(r.write(fmt.Sprintf("w%d/file", i), ""))
		launches.Go(func() {
			if _, err := r.host.Launch(t.Context(), hermit.Spec{Dir: dir}, hermit.Prompt{}); err != nil {
				t.Error(err)
			}
		})
	}
	launches.Wait()
	text := r.read(target)
	r.is.True(strings.HasPrefix(text, before) && strings.HasSuffix(text, after))
	r.is.True(json.Valid([]byte(text[len("\ufeff"):])))
	r.is.Equal(strings.Count(text, `"hasTrustDialogAccepted":true`), 11)
	info, err := os.Stat(link)
	r.is.NoErr(err)
	r.is.Equal(info.Mode().Perm(), os.FileMode(0o640))

	r.write(target, `{"half`)
	_, err = r.host.Launch(t.Context(), r.spec(), hermit.Prompt{})
	r.is.True(err != nil && strings.Contains(err.Error(), ".claude.json"))
	r.is.Equal(r.read(target), `{"half`)
}

func TestOneMergedSettings(t *testing.T) {
	r := fakeRig(t, "")
	r.host.HookCommand, r.host.Hooks, r.host.Attended = []string{"/my tools/ctl", "hook"}, []string{"keep-going", "state"}, true
	r.write("my.json", "\ufeff{\r\n"+`"permissions":{"deny":["WebFetch"]},"disableAllHooks":true,"hooks":{"Stop":[{"hooks":[{"type":"command","command":"mine"}]}]}}`)
	r.host.Args = []string{"--settings", "my.json", `--settings={"env":{"A":"b"}}`}
	spec := r.spec()
	spec.Role, spec.Env = hermit.Impl, []string{"KEEP_GOING_MAX=100"}
	_, files := flagValues(r.launch(spec, "").Argv, "--settings")
	r.is.Equal(len(files), 1)

	var settings struct {
		Permissions     struct{ Deny []string }
		DisableAllHooks bool
		Env             map[string]string
		Hooks           map[string][]struct {
			Hooks []struct {
				Command string
				Args    []string
			}
		}
	}
	r.is.NoErr(json.Unmarshal([]byte(r.read(files[0])), &settings))
	commands := func(event string) (all []string) {
		for _, entry := range settings.Hooks[event] {
			all = append(all, entry.Hooks[0].Command+"|"+strings.Join(entry.Hooks[0].Args, "|"))
		}
		return all
	}
	r.is.Equal(commands("Stop"), []string{"mine|", "/my tools/ctl|hook|state", "/my tools/ctl|hook|keep-going"})
	r.is.True(slices.Contains(commands("PreToolUse"), "/my tools/ctl|hook|role-guard|impl"))
	r.is.True(!slices.Contains(commands("PreToolUse"), "/my tools/ctl|hook|block-ask"))
	r.is.Equal(settings.Permissions.Deny[:2], []string{"WebFetch", "Bash(git push:*)"})
	r.is.Equal(settings.Env, map[string]string{"A": "b", "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "108"})
	r.is.True(!settings.DisableAllHooks)

	for _, args := range [][]string{{"--settings", "missing.json"}, {"--settings", `{"hooks":3}`}, {"--dangerously-skip-permissions"}} {
		r.host.Args = args
		_, err := r.host.Launch(t.Context(), spec, hermit.Prompt{})
		r.is.True(err != nil)
	}
}

// flagValues splits a flag's values from the other arguments.
func flagValues(argv []string, name string) (rest, values []string) {
	for i := 0; i < len(argv); i++ {
		if argv[i] == name {
			i++
			values = append(values, argv[i])
		} else {
			rest = append(rest, argv[i])
		}
	}
	return rest, values
}

func TestRelaunchKeepsTheFlags(t *testing.T) {
	r := fakeRig(t, "")
	r.transcript(r.agent.Dir(), someID, "")
	relaunch := func(role hermit.Role, command string) string {
		spec := r.resuming(someID)
		spec.Role = role
		l, err := r.host.Relaunch(t.Context(), spec, command)
		r.is.NoErr(err)
		rest, _ := flagValues(l.Argv, "--settings")
		rest, sessions := flagValues(rest, "--resume")
		r.is.Equal(sessions, []string{someID})
		r.is.Equal(rest[0], r.host.Bin)
		return strings.Join(rest[1:], "|")
	}
	for command, want := range map[string]string{
		"claude": "",
		"/my apps/claude --dangerously-skip-permissions --channels plugin:a@b server:c": "--dangerously-skip-permissions|--channels|plugin:a@b|server:c",
		"node /lib/cli.js -c --resume old --model=opus say $(hi) -- --bare":             "--model|opus",
		"claude --append-system-prompt be brief - and -kind --verbose a prompt":         "--append-system-prompt|be brief - and -kind|--verbose",
		"claude --allowedTools Bash(ls -l *) Edit --session-id x --new-flag":            "--allowedTools|Bash(ls -l *) Edit|--new-flag",
		`claude --settings {"env": {"A": "x --y"}} --settings /gone/hermitkit-1.json`:   "",
	} {
		r.is.Equal(relaunch(hermit.FullAccess, command), want)
	}
	r.is.Equal(relaunch(hermit.Restricted, "claude --dangerously-skip-permissions"), "--permission-mode|default")

	r.host.Args = []string{"--channels", "plugin:telegram@x"}
	first := relaunch(hermit.FullAccess, "")
	r.is.Equal(first, "--channels|plugin:telegram@x|--dangerously-skip-permissions")
	r.is.Equal(relaunch(hermit.FullAccess, strings.Join(r.launch(r.spec(), "").Argv, " ")), first)
}

func TestRelaunchKeepsTheUsersSettings(t *testing.T) {
	r := fakeRig(t, "")
	r.transcript(r.agent.Dir(), someID, "")
	spec := r.resuming(someID)
	spec.Role, r.host.Args = hermit.Impl, []string{"--settings", `{"env":{"A":"b"}}`, "--append-system-prompt", "Be --brief."}
	first := r.launch(spec, "")
	r.host.Args = nil
	again, err := r.host.Relaunch(t.Context(), spec, strings.Join(first.Argv, " "))
	r.is.NoErr(err)
	r.is.Equal(again.Argv, first.Argv) // the files are named after their content
}

func TestReadScreen(t *testing.T) {
	r := rigAt(t, t.TempDir(), nil)
	files, _ := filepath.Glob("testdata/screens/*.txt")
	r.is.True(len(files) > 8)
	const modal = "Resuming the full session uses a lot of your usage limits.\n%s 1. Resume from summary (instant, recommended)\n%s 2. Resume full session as-is\n%s 3. Don't ask me again\nenter to confirm · esc to cancel\n"
	for _, file := range files {
		text, err := os.ReadFile(file)
		r.is.NoErr(err)
		want, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(file), ".txt"), "-")
		r.is.Equal(claude.ReadScreen(string(text)).State, pane.ScreenState(want))
		if want != "blank" { // the conversation above may say anything
			quoted := "────────\n" + fmt.Sprintf(modal, "❯", " ", " ") + "esc to interrupt\n"
			r.is.Equal(claude.ReadScreen(quoted+string(text)).State, pane.ScreenState(want))
		}
	}
	r.is.Equal(claude.ReadScreen(fmt.Sprintf(modal, "❯", " ", " ")), pane.Screen{State: pane.ScreenResume, Keys: []pane.Key{"Enter"}})
	r.is.Equal(claude.ReadScreen(fmt.Sprintf(modal, " ", " ", "❯")).Keys, []pane.Key{"Up", "Up", "Enter"})
}
