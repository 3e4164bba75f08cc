package pane_test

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

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

var _ pane.Multiplexer = (*pane.Zellij)(nil)

const zellijSession = "work"

// privateZellij returns a Zellij with sockets of its own, and its scratch home.
func privateZellij(t *testing.T) (*pane.Zellij, string) {
	t.Helper()
	t.Parallel()
	home, env := hermittest.Scratch(t)
	config, _ := filepath.Abs("testdata/zellij.kdl")
	z := &pane.Zellij{
		Bin: hermittest.Program(t, "zellij"), Records: filepath.Join(home, `it's "é" $HOME`),
		Env: append(env, "ZELLIJ_SOCKET_DIR="+filepath.Join(home, "z"), "ZELLIJ_CONFIG_FILE="+config, "SERVERS_OWN=1"),
	}
	t.Cleanup(func() { rawZellij(z, "kill-session", zellijSession) })
	return z, home
}

func rawZellij(z *pane.Zellij, args ...string) string {
	cmd := exec.Command(z.Bin, args...)
	cmd.Env = z.Env
	out, _ := cmd.Output()
	return string(out)
}

func tabNames(t *testing.T, z *pane.Zellij) (names string) {
	t.Helper()
	tmuxEventually(t, "zellij names its tabs", func() bool {
		names = rawZellij(z, "-s", zellijSession, "action", "query-tab-names")
		return names != ""
	})
	return names
}

// attachClient gives the session a client, on a terminal that a tmux provides.
func attachClient(t *testing.T, z *pane.Zellij, home string) {
	t.Helper()
	tmux := &pane.Tmux{Bin: hermittest.Program(t, "tmux"), Socket: filepath.Join(home, "s"), Env: z.Env}
	client, err := tmux.Open(t.Context(), "client", "client", hermit.Launch{Argv: []string{z.Bin, "attach", zellijSession}, Env: z.Env})
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = tmux.Close(context.Background(), client.ID) })
	tmuxEventually(t, "a client is attached", func() bool {
		return strings.Count(rawZellij(z, "-s", zellijSession, "action", "list-clients"), "\n") > 1
	})
}

func untilZellijDead(t *testing.T, z *pane.Zellij, p pane.Pane) {
	t.Helper()
	tmuxEventually(t, "the command ends", func() bool {
		panes, _ := z.Panes(t.Context(), p.Session)
		return slices.ContainsFunc(panes, func(q pane.Pane) bool { return q.ID == p.ID && q.Dead })
	})
}

func TestZellijPassesWordsAsData(t *testing.T) {
	z, home := privateZellij(t)
	is := is.New(t)
	random, pieces := rand.New(rand.NewPCG(7, 7)), []string{"'", `"`, `\`, "$(touch ran)", "`touch ran`", "\n", "\r", " ", "~", "*", "é", "\xff", "-", "{", ";"}
	words := []string{""}
	for range 50 {
		var word string
		for range random.IntN(8) {
			word += pieces[random.IntN(len(pieces))]
		}
		words = append(words, word)
	}
	dir, value := filepath.Join(home, "a 'b' $c"), strings.Join(words, "")
	is.NoErr(os.Mkdir(dir, 0o700))
	p, err := z.Open(t.Context(), zellijSession, `-助手 "x"`, hermit.Launch{
		Argv: append([]string{"sh", "-c", `printf '%s\0' "$SECRET" "$SERVERS_OWN$TMUX_PANE" "$ZELLIJ_SESSION_NAME:$ZELLIJ_PANE_ID" "$@" >got`, "sh"}, words...),
		Env:  []string{"PATH=" + os.Getenv("PATH"), "SECRET=" + value, "TMUX_PANE=%9", "odd-name=1"}, Dir: dir,
	})
	is.NoErr(err)
	untilZellijDead(t, z, p)
	got, err := os.ReadFile(filepath.Join(dir, "got"))
	is.NoErr(err)
	is.Equal(strings.Split(string(got), "\x00"), slices.Concat([]string{value, "", p.ID}, words, []string{""}))
	is.True(strings.Contains(tabNames(t, z), `-助手 "x"`))
	entries, _ := os.ReadDir(dir)
	is.Equal(len(entries), 1)
}

func TestZellijOpensAndClosesDetached(t *testing.T) {
	z, home := privateZellij(t)
	is, ctx := is.New(t), t.Context()
	// A bar that fails to load keeps its tab open, so this one needs a real plugin.
	config := filepath.Join(home, "config.kdl")
	is.NoErr(os.WriteFile(config, []byte("show_release_notes false\nshow_startup_tips false\nplugins { status-bar location=\"zellij:tab-bar\"; }\n"), 0o600))
	z.Env = append(z.Env, "ZELLIJ_CONFIG_FILE="+config)
	var opening sync.WaitGroup
	for i := range 10 {
		opening.Go(func() {
			if _, err := z.Open(ctx, zellijSession, fmt.Sprint("job", i), hermit.Launch{Argv: []string{"sleep", "600"}, Env: z.Env}); err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	panes, err := z.Panes(ctx, zellijSession)
	is.NoErr(err)
	is.Equal(len(panes), 10)
	is.Equal(strings.Count(tabNames(t, z), "job"), 10)
	none, err := z.Panes(ctx, "wor")
	is.True(err == nil && len(none) == 0)

	_, err = z.Screen(ctx, panes[0].ID)
	is.True(errors.Is(err, pane.ErrDetached) && strings.Contains(err.Error(), "zellij attach work"))
	is.True(errors.Is(z.Paste(ctx, panes[0].ID, "lost"), pane.ErrDetached))
	is.True(errors.Is(z.Press(ctx, panes[0].ID, pane.Enter), pane.ErrDetached))

	for _, p := range panes[1:] {
		process, err := hermit.FindProcess(p.PID)
		is.NoErr(err)
		is.NoErr(z.Close(ctx, p.ID))
		is.NoErr(z.Close(ctx, p.ID))
		is.True(!process.Alive())
	}
	tmuxEventually(t, "the tabs close", func() bool { return strings.Count(tabNames(t, z), "job") == 1 })
	left, _ := z.Panes(ctx, "")
	is.Equal(left, panes[:1])
}

func TestZellijReadsAndTypesWithAClient(t *testing.T) {
	z, home := privateZellij(t)
	is, ctx := is.New(t), t.Context()
	text := "-n " + strings.Repeat("é", 20000) + "\tend"
	want := "\x1b[200~" + text + "\x1b[201~\r"
	reader, err := z.Open(ctx, zellijSession, "reader", hermit.Launch{
		Argv: []string{"sh", "-c", fmt.Sprintf(`stty raw -echo; printf '\033[?2004hready'; head -c %d >got`, len(want))}, Env: z.Env, Dir: home,
	})
	is.NoErr(err)
	ended, err := z.Open(ctx, zellijSession, "ended", hermit.Launch{Argv: []string{"sh", "-c", "echo last words; exit 3"}, Env: z.Env})
	is.NoErr(err)
	attachClient(t, z, home)
	shows := func(p pane.Pane, text string) {
		tmuxEventually(t, "the pane shows "+text, func() bool {
			screen, err := z.Screen(ctx, p.ID)
			is.NoErr(err)
			return strings.Contains(screen, text)
		})
	}
	shows(reader, "ready")
	shows(ended, "last words\n[exit status 3")
	is.True(z.Press(ctx, ended.ID, pane.Enter) != nil)
	is.NoErr(z.Paste(ctx, reader.ID, text))
	is.NoErr(z.Press(ctx, reader.ID, pane.Enter))
	untilZellijDead(t, z, reader)
	got, _ := os.ReadFile(filepath.Join(home, "got"))
	is.True(string(got) == want)
}
