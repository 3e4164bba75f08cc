package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func (w *world) settingsOf(name string) fleet.AgentSettings {
	w.t.Helper()
	m, err := fleet.Config{Root: hermit.Root(w.root)}.Member(name)
	is.New(w.t).NoErr(err)
	return m.AgentSettings
}

func (w *world) hasNo(name string) bool {
	_, err := os.Lstat(filepath.Join(w.root, name))
	return err != nil
}

func TestNewWritesWhatTheFlagsSay(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	bot := w.useTelegram().NewBot("coder_bot")
	is.True(strings.Contains(w.ok("new", "asst"), "full access: it runs commands as you"))
	is.Equal(w.settingsOf("asst"), fleet.AgentSettings{Host: "claude", Role: hermit.FullAccess, Mode: fleet.Bridged})

	out := w.ok("new", "coder", "--host", "codex", "--role", "reviewer", "--model", "m", "--persona", "--You `review`.",
		"--bot-token", bot.Token+"\n", "--user-id", "7", "--user-id", "8")
	is.True(strings.Contains(out, "t.me/coder_bot") && !strings.Contains(out, bot.Token) && !strings.Contains(out, "full access"))
	want := fleet.AgentSettings{Host: "codex", Role: hermit.Reviewer, Model: "m", Mode: fleet.Bridged, Allow: []fleet.UserID{"7", "8"}}
	is.Equal(w.settingsOf("coder"), want)
	is.Equal(w.read(".hermit/tokens/coder"), bot.Token+"\n")
	is.True(strings.Contains(w.read("coder/SOUL.md"), "--You `review`."))

	w.ok("new", "twin", "--clone-of", "coder")
	want.Parent = "coder"
	is.Equal(w.settingsOf("twin"), want) // a clone gains no rights unasked
	w.ok("new", "quiet", "--clone-of", "asst", "--role", "")
	is.Equal(w.settingsOf("quiet").Role, hermit.Restricted)
}

func TestNewRefusesWithTheCauseAndLeavesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	server := w.useTelegram()
	taken, revoked, unreachable := server.NewBot("taken_bot"), server.NewBot("revoked_bot"), server.NewBot("down_bot")
	revoked.Revoke()
	unreachable.Inject(telegramtest.Fault{Kind: telegramtest.HTMLPage, Times: -1})
	w.ok("new", "asst", "--bot-token", taken.Token)
	for _, c := range []struct {
		code  int
		cause string
		args  []string
	}{
		{2, "name is missing", nil},
		{2, "cannot have", []string{"a/b"}},
		{2, "unknown host", []string{"x", "--host", "other"}},
		{2, "unknown role", []string{"x", "--role", "admin"}},
		{2, "not a user id", []string{"x", "--user-id=-100"}},
		{1, "already exists", []string{"asst"}},
		{1, `no agent "nobody"`, []string{"x", "--clone-of", "nobody"}},
		{1, "token", []string{"x", "--bot-token", "nonsense"}},
		{1, "in use by asst", []string{"x", "--bot-token", taken.Token}},
		{1, "token was refused", []string{"x", "--bot-token", revoked.Token}},
		{1, "502", []string{"x", "--bot-token", unreachable.Token}},
	} {
		out := w.run(append([]string{"new"}, c.args...)...)
		leaks := strings.Contains(out.stderr, taken.Token) || strings.Contains(out.stderr, revoked.Token) || strings.Contains(out.stderr, unreachable.Token)
		if out.code != c.code || !strings.Contains(out.stderr, c.cause) || leaks || !w.hasNo("x") || !w.hasNo("x.toml") {
			t.Errorf("new %q: exit %d: %s", c.args, out.code, out.stderr)
		}
	}
}

func TestNewRacedFromManyProcessesMakesOne(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	var racers sync.WaitGroup
	winners := make(chan string, 6)
	for _, persona := range strings.Fields("p-one p-two p-three p-four p-five p-six") {
		racers.Go(func() {
			if w.run("new", "same", "--persona", persona).code == 0 {
				winners <- persona
			}
		})
	}
	racers.Wait()
	is.Equal(len(winners), 1)
	is.True(strings.Contains(w.read("same/SOUL.md"), <-winners))
}

func TestNewAsksOnATerminal(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	bot := w.useTelegram().NewBot("asked_bot")
	program := hermittest.Program(t, "tmux")
	tmux := func(args ...string) string {
		cmd := exec.Command(program, append([]string{"-f", os.DevNull, "-S", filepath.Join(w.home, "tmux")}, args...)...)
		cmd.Env = w.env
		out, _ := cmd.Output()
		return string(out)
	}
	screen := func() string { return tmux("capture-pane", "-p", "-J") }
	answer := func(question string, keys ...string) {
		w.eventually("it asks "+question, func() bool { return strings.Contains(screen(), question) })
		tmux(append([]string{"send-keys"}, keys...)...)
	}
	tmux("new-session", "-d", "-x", "200", "-y", "50", "sh", "-c", `"$0" new dropped; "$0" new; "$0" new unasked --yes; cat`, w.bin)
	defer tmux("kill-server")

	answer("claude, codex, gemini, opencode or acp", "C-c")
	answer("Name:", "no good", "Enter")
	answer("cannot have", "asked", "Enter", "Codex", "Enter", "Bees.", "Enter")
	answer("Token", bot.Token, "Enter")
	answer("user id", "7", "Enter")
	w.eventually("both are made", func() bool { return strings.Contains(screen(), "Created unasked") })
	is.Equal(w.settingsOf("asked"), fleet.AgentSettings{Host: "codex", Role: hermit.FullAccess, Mode: fleet.Bridged, Allow: []fleet.UserID{"7"}})
	is.Equal(w.read(".hermit/tokens/asked"), bot.Token+"\n")
	is.True(strings.Contains(w.read("asked/SOUL.md"), "Bees.") && !strings.Contains(screen(), bot.Token) && w.hasNo("dropped"))
}

func TestTokenIsCheckedAndReachesARunningFleet(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	server := w.useTelegram()
	own, shared := server.NewBot("own_bot"), server.NewBot("fleet_bot")
	w.newQuiet("asst", "--user-id", "1001")
	w.up()
	is.True(strings.Contains(w.pipe("\ufeff"+own.Token+" \r\n", "token", "asst").stdout, "@own_bot"))
	is.NoErr(own.WaitPolling(w.waiting()))
	is.Equal(w.pipe(shared.Token, "token").code, 0)

	for _, out := range []outcome{
		w.pipe(shared.Token, "token", "asst"), w.pipe("", "token", "asst"), w.pipe("junk", "token", "asst"),
		w.pipe(own.Token, "token", "nobody"), w.run("token", own.Token),
	} {
		is.True(out.code != 0 && !strings.Contains(out.stderr, own.Token))
	}
	is.Equal(w.read(".hermit/tokens/asst")+w.read(".hermit/tokens/hermit"), own.Token+"\n"+shared.Token+"\n")
	w.ok("token", "asst", "--remove")
	is.True(w.hasNo(".hermit/tokens/asst"))
}
