package main

import (
	"strconv"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestTheOwnerEndsAForgottenAttach(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is, tmux := is.New(t), w.privateTmux()
		guest := telegramtest.User{ID: owner.ID + 1, Name: "Guest"}
		w.write("hermit.toml", "allow = ["+strconv.FormatInt(owner.ID, 10)+"]\n")
		bot, chat := w.newOnBot(w.useTelegram(), "a", "--host", host, "--user-id", strconv.FormatInt(guest.ID, 10))
		w.up()
		chat.Say("/detach")
		w.expect(chat, "No terminal has")

		shell := `before=$(stty -g); "$0" attach a; code=$?; [ "$(stty -g)" = "$before" ] && echo "restored, exit $code"; read line`
		terminal, err := tmux.Open(t.Context(), "user", "attach", hermit.Launch{Argv: []string{"/bin/sh", "-c", shell, w.bin}, Env: w.env})
		is.NoErr(err)
		w.typeInto(tmux, terminal.ID, "in the terminal")
		chat.Say(recallAll)
		w.expect(chat, "/detach.")
		bot.Direct(guest).Say("/detach")
		w.expect(bot.Direct(guest), "only the fleet's owner")

		chat.Say("/detach")
		w.expect(chat, "The terminal is closed")
		is.True(strings.Contains(w.expect(chat, "I recall:").Text, "in the terminal"))
		w.untilScreen(tmux, terminal.ID, "restored, exit 0")
		w.untilScreen(tmux, terminal.ID, "The owner has closed this")
	})
}
