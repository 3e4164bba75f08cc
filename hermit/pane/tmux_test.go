package pane_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

var _ pane.Multiplexer = (*pane.Tmux)(nil)

// privateTmux returns a Tmux on a socket of its own, and its scratch home.
func privateTmux(t *testing.T) (*pane.Tmux, string) {
	t.Helper()
	t.Parallel()
	home, env := hermittest.Scratch(t)
	tmux := &pane.Tmux{Bin: hermittest.Program(t, "tmux"), Socket: filepath.Join(home, "s"), Env: env}
	t.Cleanup(func() { _, _ = rawTmux(tmux, "kill-server") })
	return tmux, home
}

func rawTmux(tmux *pane.Tmux, args ...string) (string, error) {
	cmd := exec.Command(tmux.Bin, append([]string{"-S", tmux.Socket}, args...)...)
	cmd.Env = tmux.Env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func tmuxEventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func untilDead(t *testing.T, tmux *pane.Tmux, p pane.Pane) {
	t.Helper()
	tmuxEventually(t, "the command ends", func() bool {
		panes, _ := tmux.Panes(t.Context(), p.Session)
		return slices.ContainsFunc(panes, func(q pane.Pane) bool { return q.ID == p.ID && q.Dead })
	})
}

func untilShown(t *testing.T, tmux *pane.Tmux, id, text string) {
	t.Helper()
	tmuxEventually(t, "the pane shows "+text, func() bool {
		screen, _ := tmux.Screen(t.Context(), id)
		return strings.Contains(screen, text)
	})
}

func TestTmuxPassesWordsAsData(t *testing.T) {
	tmux, home := privateTmux(t)
	is := is.New(t)
	words := []string{"", ";", `\;`, "a;", "{", "}", "~", "~/x", "$HOME", "${HOME}", "#{pane_id}", "#(touch ran)", "$(touch ran)",
		"'", `"`, `\`, "a\nb", "%if", "-x", "A=b", "助手 😀", "\xff\xfe", strings.Repeat("long ", 20000)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		word := make([]byte, random.IntN(12))
		for i := range word {
			word[i] = byte(1 + random.IntN(255))
		}
		words = append(words, string(word))
	}
	dir := filepath.Join(home, "a=b #(touch ran) #{pane_id} ##[x] $HOME;")
	is.NoErr(os.Mkdir(dir, 0o700))
	program := filepath.Join(dir, "dump")
	is.NoErr(os.Symlink("/bin/sh", program))
	value := strings.Join(words[:22], " ")
	const window = "#(touch ran) #S: w;"

	p, err := tmux.Open(t.Context(), "claude-助手", window, hermit.Launch{
		Argv: append([]string{program, "-c", `printf '%s\0' "$VALUE" "$@" > got`, "sh"}, words...),
		Env:  append(tmux.Env, "VALUE="+value),
		Dir:  dir,
	})
	is.NoErr(err)
	is.Equal(p.Session, "claude-助手")
	is.Equal(p.Window, window)
	untilDead(t, tmux, p)
	got, err := os.ReadFile(filepath.Join(dir, "got"))
	is.NoErr(err)
	is.True(string(got) == value+"\x00"+strings.Join(words, "\x00")+"\x00") // every word arrived unchanged
}

func TestTmuxGivesOnlyTheLaunchEnvironment(t *testing.T) {
	tmux, home := privateTmux(t)
	is := is.New(t)
	base := slices.Clip(tmux.Env)
	tmux.Env = append(base, "OF_THE_SERVER=1", "DISPLAY=:9", "TELEGRAM_BOT_TOKEN=made-up", "CLAUDECODE=1", "HERMIT_AGENT=a")
	real, log := tmux.Bin, filepath.Join(home, "argv")
	tmux.Bin = filepath.Join(home, "tmux")
	is.NoErr(os.WriteFile(tmux.Bin+".sh", fmt.Appendf(nil, "#!/bin/sh\necho \"$@\" >> %s\nexec %s \"$@\"\n", log, real), 0o600))
	is.NoErr(exec.Command("install", tmux.Bin+".sh", tmux.Bin).Run()) // a file that we wrote may be busy in a parallel fork

	path := "PATH=/only/here:" + os.Getenv("PATH")
	p, err := tmux.Open(t.Context(), "s", "w", hermit.Launch{
		Argv: []string{"sh", "-c", "env > got"},
		Env:  []string{path, "API_KEY=made-up-secret", "TMUX_PANE=%99"},
		Dir:  home,
	})
	is.NoErr(err)
	untilDead(t, tmux, p)
	got, _ := os.ReadFile(filepath.Join(home, "got"))
	env := strings.Split(string(got), "\n")
	is.True(slices.Contains(env, "API_KEY=made-up-secret"))
	is.True(slices.Contains(env, path))
	is.True(slices.Contains(env, "TMUX_PANE="+p.ID))
	is.True(!slices.Contains(env, "OF_THE_SERVER=1") && !slices.Contains(env, "DISPLAY=:9"))

	argv, _ := os.ReadFile(log)
	started, err := rawTmux(tmux, "list-panes", "-a", "-F", "#{pane_start_command}", ";", "show-environment", "-g")
	is.NoErr(err)
	is.True(strings.Contains(string(argv), "source-file"))
	is.True(!strings.Contains(string(argv)+started, "made-up")) // no secret in an argv, and no token in the server
	is.True(!strings.Contains(started, "CLAUDECODE") && !strings.Contains(started, "HERMIT_AGENT"))
}

func TestTmuxMatchesWholeNames(t *testing.T) {
	tmux, _ := privateTmux(t)
	is, ctx := is.New(t), t.Context()
	panes, err := tmux.Panes(ctx, "claude-asst")
	is.NoErr(err) // with no server
	is.Equal(len(panes), 0)

	idle := hermit.Launch{Argv: []string{"cat"}, Env: tmux.Env}
	clone, err := tmux.Open(ctx, "claude-asst-doppel-1", "w", idle)
	is.NoErr(err)
	panes, err = tmux.Panes(ctx, "claude-asst")
	is.NoErr(err)
	is.Equal(len(panes), 0)

	own, err := tmux.Open(ctx, "claude-asst", "w", idle)
	is.NoErr(err)
	is.Equal(own.Session, "claude-asst")
	is.NoErr(tmux.Close(ctx, own.ID))
	is.NoErr(tmux.Close(ctx, own.ID))
	is.True(tmux.Close(ctx, "") != nil) // would be the last pane used
	is.True(tmux.Close(ctx, "claude-asst") != nil)
	panes, err = tmux.Panes(ctx, "")
	is.NoErr(err)
	is.Equal(panes, []pane.Pane{clone})
	_, err = tmux.Screen(ctx, own.ID)
	is.True(err != nil)
}

func TestTmuxOpensManyAtOnce(t *testing.T) {
	tmux, _ := privateTmux(t)
	var wg sync.WaitGroup
	for i := range 10 {
		wg.Go(func() {
			if _, err := tmux.Open(t.Context(), "workers", strconv.Itoa(i), hermit.Launch{Argv: []string{"cat"}, Env: tmux.Env}); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	panes, err := tmux.Panes(t.Context(), "workers")
	is.New(t).NoErr(err)
	is.New(t).Equal(len(panes), 10)
}

func TestTmuxKeepsAndRespawnsAPane(t *testing.T) {
	tmux, home := privateTmux(t)
	is, ctx := is.New(t), t.Context()
	first, err := tmux.Open(ctx, "s", "w", hermit.Launch{Argv: []string{"sh", "-c", "echo last words; sleep 0.2"}, Env: tmux.Env})
	is.NoErr(err)
	untilDead(t, tmux, first)
	untilShown(t, tmux, first.ID, "last words")
	is.True(tmux.Paste(ctx, first.ID, "to no one") != nil)

	second, err := tmux.Respawn(ctx, first.ID, hermit.Launch{Argv: []string{"sh", "-c", "echo pid $$.; cat > typed"}, Env: tmux.Env, Dir: home})
	is.NoErr(err)
	is.Equal(second.ID, first.ID)
	untilShown(t, tmux, second.ID, fmt.Sprintf("pid %d.", second.PID))
	const text = "-n Enter; $(x) 助手\nsecond line"
	is.NoErr(tmux.Paste(ctx, second.ID, text))
	is.NoErr(tmux.Press(ctx, second.ID, pane.Enter))
	tmuxEventually(t, "the text arrives", func() bool {
		typed, _ := os.ReadFile(filepath.Join(home, "typed"))
		return string(typed) == text+"\n"
	})
}

func TestTmuxRefusesWhatItCannotRun(t *testing.T) {
	tmux, home := privateTmux(t)
	is, ctx := is.New(t), t.Context()
	for session, l := range map[string]hermit.Launch{
		"a.b":     {Argv: []string{"cat"}},
		"no-argv": {},
		"nul":     {Argv: []string{"echo", "a\x00b"}},
		"no-dir":  {Argv: []string{"cat"}, Dir: filepath.Join(home, "missing")},
	} {
		_, err := tmux.Open(ctx, session, "w", l)
		is.True(err != nil)
	}
	panes, err := tmux.Panes(ctx, "")
	is.NoErr(err)
	is.Equal(len(panes), 0) // nothing is left behind

	_, err = (&pane.Tmux{Bin: "no-such-tmux"}).Panes(ctx, "")
	is.True(strings.Contains(err.Error(), "install tmux"))
}

func ExampleTmux() {
	ctx := context.Background()
	tmux := &pane.Tmux{Socket: filepath.Join(os.TempDir(), "example.sock")}
	p, err := tmux.Open(ctx, "builds", "greeting", hermit.Launch{
		Argv: []string{"echo", "$HOME stays text"},
		Env:  os.Environ(),
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer tmux.Close(ctx, p.ID)
	fmt.Println(tmux.Screen(ctx, p.ID))
}
