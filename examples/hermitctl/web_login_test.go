package main

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/matryer/is"
)

// redeemLink trades a link for a login, and returns "" if that is refused.
func (w *world) redeemLink(link string) string {
	address, code, _ := strings.Cut(link, "#login=")
	response, err := http.Post(address+"api/login", "application/json", strings.NewReader(`{"code": "`+code+`"}`))
	is.New(w.t).NoErr(err)
	defer response.Body.Close()
	var answer struct{ Token string }
	is.New(w.t).NoErr(json.NewDecoder(response.Body).Decode(&answer))
	return answer.Token
}

func TestWebOffersToTurnThePageOn(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w := newWorld(t)
	w.write("hermit.toml", "# mine\r\n")
	w.hasText(w.run("web").stderr, "the page is off", "--yes")
	is.Equal(w.read("hermit.toml"), "# mine\r\n")
	w.hasText(w.run("web", "--yes").stderr, "The page is on now", "hermitctl up")
	is.Equal(w.read("hermit.toml"), "# mine\r\n\r\n[web]\r\nlisten = \"127.0.0.1:19800\"\r\n")

	token := w.ok("web", "token", "add", "ci", "--read")
	is.True(regexp.MustCompile(`^hk_\w{26}\n$`).MatchString(token))
	is.Equal(w.run("web", "token", "add", "ci").code, 1)
	is.Equal(w.run("web", "token", "add", "hook", "--send", "").code, 1)
	w.hasText(w.ok("web", "token", "list"), "ci", "reading")
	w.ok("web", "token", "rm", "ci")
	is.Equal(w.ok("web", "token", "list"), "There are no tokens.\n")

	w.env = append(w.env, "HERMIT_AGENT=a")
	w.run("web", "token", "add", "all").says(t, 1, "no agent gets one")
	w.ok("web", "token", "add", "reader", "--read")
}

func TestOnlyTheOwnerGetsALink(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	w := newWorld(t)
	w.useEcho()
	server := w.useTelegram()
	bot := server.NewBot("fleet_bot")
	w.write("hermit.toml", "allow = [1001, 2002]\n"+w.read("hermit.toml"))
	w.env = append(w.env, "TELEGRAM_BOT_TOKEN="+bot.Token)
	w.newQuiet("a")
	fleet := w.up()
	chat, guest := bot.Direct(owner), bot.Direct(stranger)
	chat.Say("/web")
	w.expect(chat, "he page is off")

	w.write("hermit.toml", w.read("hermit.toml")+"[web]\nlisten = '127.0.0.1:0'\n") // while it runs
	guest.Say("/web")
	w.expect(guest, "nly the fleet's owner")
	is.True(!strings.Contains(w.run("send", "a", "/web").stdout, "#login="))
	chat.Say("/web")
	link := w.expect(chat, "#login=").Text
	w.expect(chat, "Whoever uses it")
	_, code, _ := strings.Cut(link, "#login=")
	is.NoErr(filepath.WalkDir(w.home, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), code) {
			t.Errorf("%s has the link", path)
		}
		return nil
	}))
	login := w.redeemLink(link)
	is.True(login != "" && w.redeemLink(link) == "")

	words := strings.Fields(w.ok("web"))
	is.True(w.redeemLink(words[len(words)-1]) != "")
	is.Equal(strings.Count(w.ok("web", "login", "list"), "Go-http-client"), 2)
	w.ok("web", "login", "rm", "--all")
	is.Equal(w.ok("web", "login", "list"), "There are no logins.\n")
	is.True(!strings.Contains(fleet.output(), "hk_"))
}
