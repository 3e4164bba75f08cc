package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// LinkOp is the operation on the fleet's socket that returns a one-time link.
const LinkOp = "web-link"

const maxBrowserName = 300

// logins hands out one-time links, and trades them for logins.
type logins struct {
	fleet    *fleet.Fleet
	wiring   *fleet.Wiring
	listener *listener
	guard    *guard
}

func (l logins) routes() []route {
	return []route{
		{pattern: "POST /api/login", right: public, serve: l.login},
		{pattern: "POST /api/logout", right: mayAll, serve: l.logout},
	}
}

// link puts the code in the fragment, which no browser sends or logs.
func (l logins) link(ctx context.Context) (string, error) {
	l.listener.follow(ctx)
	address, err := l.listener.address()
	if errors.Is(err, errOff) {
		return "", fmt.Errorf("%w: set listen under [web] in hermit.toml%s", err, l.fleet.Hint("web"))
	}
	if err != nil {
		return "", err
	}
	code, err := l.guard.keys.newLink()
	if err != nil {
		return "", err
	}
	l.guard.expect(code)
	return address + "#login=" + code, nil
}

func (l logins) linkOp(ctx context.Context, _ local.Call) (string, error) { return l.link(ctx) }

// linkCommand is /web. The link goes out from memory: an answer would be stored
// first, where agents can read it.
func (l logins) linkCommand(ctx context.Context, b *bridge.Bridge, m hermit.Message, _ string) (string, error) {
	channel := b.Route(m.Chat)
	switch {
	case !l.fleet.FromOwner(m):
		return "", errors.New("only the fleet's owner can log in to the page")
	case m.Group || m.From.ID == "" || m.From.ID != m.Chat.ID || channel == nil || l.wiring.Channels[m.Chat.Channel] != nil:
		return "", fmt.Errorf("a link is sent only to your direct chat with the bot, so send /web there, or get one in a terminal%s", l.fleet.Hint("web"))
	}
	link, err := l.link(ctx)
	if err != nil {
		return "", err
	}
	if _, err := channel.Send(ctx, hermit.Reply{Chat: m.Chat, Kind: hermit.Notice, Text: "<" + link + ">"}); err != nil {
		return "", fmt.Errorf("the link could not be sent, so send /web again: %w", err)
	}
	text := "That link logs one browser in to the fleet's page, within 10 minutes. Whoever uses it can act as you."
	if s := l.listener.current(); s.URL == "" && strings.HasPrefix(link, "http:") && !s.BehindProxy {
		text += " It opens only on the fleet's machine, or through a tunnel such as `ssh -L`. For a phone, set `url` under `[web]`."
	}
	return text, nil
}

func (l logins) login(w http.ResponseWriter, r *http.Request, _ Key) error {
	body, err := readJSON[struct {
		Code string `json:"code"`
	}](r)
	if err != nil {
		return err
	}
	var secret string
	k, err := l.guard.find(body.Code)
	if err == nil {
		browser := r.UserAgent()
		secret, err = l.guard.keys.redeem(k, browser[:min(len(browser), maxBrowserName)])
	}
	if errors.Is(err, errNoKey) {
		return refuse(http.StatusUnauthorized, "this link has been used, or has expired")
	}
	if err != nil {
		return err
	}
	l.guard.expect(secret)
	return writeJSON(w, struct {
		Token string `json:"token"`
	}{secret})
}

func (l logins) logout(w http.ResponseWriter, _ *http.Request, k Key) error {
	if k.Kind != Login {
		return refuse(http.StatusForbidden, "a token is not a login")
	}
	if err := l.guard.keys.Revoke(k.Name); err != nil {
		return err
	}
	return writeJSON(w, struct{}{})
}
