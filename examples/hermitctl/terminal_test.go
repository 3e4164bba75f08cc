package main

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

// A seat is a terminal in which a shell command runs, with hermitctl as $0.
type seat struct {
	w    *world
	tmux *pane.Tmux
	id   string
}

func (w *world) seat(tmux *pane.Tmux, command string) seat {
	w.t.Helper()
	argv := []string{"/bin/sh", "-c", "trap : INT; " + command + `; echo "exit $?"; read -r _`, w.bin}
	p, err := tmux.Open(w.t.Context(), "seat", "w", hermit.Launch{Argv: argv, Dir: w.home, Env: append(w.env, "TERM=tmux-256color")})
	is.New(w.t).NoErr(err)
	return seat{w, tmux, p.ID}
}

func (s seat) see(text string) string {
	s.w.t.Helper()
	return s.w.untilScreen(s.tmux, s.id, text)
}

func (s seat) paste(text string) { is.New(s.w.t).NoErr(s.tmux.Paste(s.w.t.Context(), s.id, text)) }

func (s seat) press(key pane.Key) { is.New(s.w.t).NoErr(s.tmux.Press(s.w.t.Context(), s.id, key)) }

func (s seat) say(text string) {
	s.paste(text)
	s.press(pane.Enter)
}

func TestUpChatsInATerminal(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.newQuiet("a", "--host", host)
		s := w.seat(w.privateTmux(), `"$0" up`)
		is.True(!strings.Contains(s.see("you>"), "level="))

		s.say("first\n/reset\n第三 " + script(step{Text: "**Plan** made.", Shell: "echo >began; " + waitForGo}, step{Text: "Unsteered."}))
		w.eventually("the tool runs", func() bool { return w.read("a/began") != "" })
		s.see("a> Plan made.")
		s.say("turn left " + script(step{Text: "Steered `left`."}))
		s.paste("half typed")
		s.see("you> half typed")
		s.see("↪")
		w.write("a/go", "")
		s.see("a> Steered left.")

		w.write("broken.toml", "hots = 1")
		w.newQuiet("b", "--host", host) // so that it reads the settings now
		screen := s.see("hots")
		is.True(!strings.Contains(screen, "level=") && strings.HasSuffix(strings.TrimSpace(screen), "\n\nyou> half typed"))
		is.True(strings.Contains(w.read(".hermit/up.log"), "the fleet is up"))

		s.press("C-c")
		s.press("C-c")
		s.see("exit 0")
	})
}

func TestAPairingCodeComesBetweenMessages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bot := w.useTelegram().NewBot("a_bot")
	s := w.seat(w.privateTmux(), `PATH= "$0" up`)
	s.see("you>")
	s.paste("half typed")
	is.New(t).Equal(w.pipe(bot.Token, "token").code, 0)
	screen := s.see("\nOr open ")
	is.New(t).True(strings.HasSuffix(strings.TrimSpace(screen), "\n\nyou> half typed"))
	s.press("C-c")
	s.press("C-d")
	s.see("the fleet runs on")
	s.press("C-c")
	s.see("exit 0")
}

func TestAPermissionIsAnsweredAtThePrompt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useClaude()
	w.newQuiet("a")
	w.write("a.toml", "host = 'claude'\n") // restricted, so it asks
	w.up()
	s := w.seat(w.privateTmux(), `"$0" chat a`)
	s.see("you>")
	s.say(script(step{Shell: "echo 3*4*5 >made"}, step{Text: "It is made."}))
	s.see("echo 3*4*5 >made")
	s.say("1")
	s.see("a> It is made.")
	is.New(t).Equal(w.read("a/made"), "3*4*5\n")
	s.press("C-d")
	s.see("exit 0")
}

func TestProgressShowsOnATerminalAndLeavesNothing(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.newQuiet("a", "--host", "codex")
	w.up()
	w.write("prompt", script(step{Shell: waitForGo}, step{Text: "**done**"}))
	s := w.seat(w.privateTmux(), `"$0" send a - <hermits/prompt >hermits/answer`)
	s.see("s  Waiting for a")
	w.write("a/go", "")
	is.Equal(strings.TrimSpace(s.see("exit")), "exit 0")
	is.Equal(w.read("answer"), "**done**\n")
}
