package telegram

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A Bot is one bot's token as a hermit.Channel, with every optional interface
// of a channel. Set its fields before first use. It is then safe for concurrent
// use, with one Receive at a time. The sending limits are kept per Bot, so make
// one for each token.
//
// The token appears in no error or log of a Bot, nor when one is printed or
// encoded.
type Bot struct {
	// Token is the token from @BotFather. Required.
	Token string `json:"-"`
	// APIURL is the address of a Bot API server. Default https://api.telegram.org.
	APIURL string
	// Client makes all requests, downloads too. It needs no Timeout, and one
	// under a minute would cut polls short. The default obeys HTTPS_PROXY,
	// HTTP_PROXY and NO_PROXY.
	Client *http.Client `json:"-"`

	// After is the id of the last update that an earlier program has handled.
	// Default: Receive begins with the oldest that is not acknowledged.
	After int64
	// PollTimeout is how long one poll waits for updates, from 1 s to 50 s. A
	// poll that is silent for half as long again, and at least 5 s, is taken
	// for dead. Default 30 s.
	PollTimeout time.Duration
	// OnProblem hears of a fault that Receive is riding out and that someone
	// should know of: [ErrConflict], [ErrWebhook], or three failed polls in a
	// row. It is called once for each, and with nil when it is over.
	OnProblem func(error) `json:"-"`

	// Stagger, if shared by many Bots, spaces out their first requests.
	Stagger *Stagger `json:"-"`
	// Unpaced lifts the sending limits and Stagger, for tests. A 429 is still
	// obeyed.
	Unpaced bool

	// Log gets a line for each fault. Default: none.
	Log *slog.Logger `json:"-"`

	prepare  sync.Once
	client   *http.Client
	startAt  time.Time
	identity atomic.Pointer[Identity]
	pacer    pacer
	cursor   cursor
	drafts   drafts
}

var _ interface {
	hermit.Channel
	hermit.Typer
	hermit.Fetcher
	hermit.Editor
	hermit.Drafter
	hermit.Forum
	hermit.Menu
	hermit.Introducer
	hermit.Peeker
} = (*Bot)(nil)

// Problems that keep a Bot from receiving until someone acts.
var (
	ErrConflict = errors.New("another program is polling this bot and takes some of its messages; stop it, or give each program its own token")
	ErrWebhook  = errors.New("a webhook is set for this bot, so it cannot be polled; remove it with the Bot API's deleteWebhook, or use another token")
)

// CheckToken reports whether token has the form of a bot token. It makes no
// request. The error wraps hermit.ErrBadToken and does not repeat the token.
func CheckToken(token string) error {
	id, secret, _ := strings.Cut(token, ":")
	var cause string
	switch {
	case token == "":
		cause = "it is empty"
	case strings.ContainsAny(token, " \t\r\n"):
		cause = "it has a space or a line break in it"
	case id == "" || strings.Trim(id, digits) != "":
		cause = "it does not start with the bot's number and a colon"
	case secret == "":
		cause = "the part after the bot's number is missing"
	case strings.Trim(secret, wordChars+"-") != "":
		cause = "it has a character that no token has"
	default:
		return nil
	}
	return fmt.Errorf("%w: %s; copy it again from @BotFather, in the form 123456789:AA…", hermit.ErrBadToken, cause)
}

const (
	digits    = "0123456789"
	wordChars = digits + "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
)

// An Identity is what Telegram says of a bot.
type Identity struct {
	ID int64 `json:"id"`
	// Username has no "@".
	Username string `json:"username"`
	Name     string `json:"first_name"`
	// ReadsGroups is false in privacy mode. The bot then gets only commands and
	// replies from a group, unless it is an administrator there.
	ReadsGroups bool `json:"can_read_all_group_messages"`
}

// Me asks Telegram who the bot is, and so whether the token is good.
func (b *Bot) Me(ctx context.Context) (Identity, error) {
	var me Identity
	if err := b.call(ctx, "getMe", nil, &me); err != nil {
		return Identity{}, err
	}
	if me.ID == 0 || me.Username == "" {
		return Identity{}, errors.New("telegram: getMe: the answer names no bot")
	}
	b.identity.Store(&me)
	return me, nil
}

// Webhook returns the host of the bot's webhook, or "" if it has none. The rest
// of the address is left out, because it often holds the token.
func (b *Bot) Webhook(ctx context.Context) (host string, err error) {
	var info struct {
		URL string `json:"url"`
	}
	if err := b.call(ctx, "getWebhookInfo", nil, &info); err != nil || info.URL == "" {
		return "", err
	}
	if u, err := url.Parse(info.URL); err == nil && u.Host != "" {
		return u.Host, nil
	}
	return "an unknown host", nil
}

// Link implements hermit.Introducer. The code is at most 64 of A-Z, a-z, 0-9, _
// and -.
func (b *Bot) Link(ctx context.Context, code string) (string, error) {
	if len(code) > 64 || strings.Trim(code, wordChars+"-") != "" {
		return "", fmt.Errorf("telegram: a link's code is at most 64 letters, digits, _ and -: %w", hermit.ErrUndeliverable)
	}
	me := b.identity.Load()
	if me == nil {
		asked, err := b.Me(ctx)
		if err != nil {
			return "", err
		}
		me = &asked
	}
	link := "https://t.me/" + me.Username
	if code != "" {
		link += "?start=" + code
	}
	return link, nil
}

// Format prints the bot's number for any verb, so that no verb shows the token.
func (b *Bot) Format(f fmt.State, _ rune) { fmt.Fprint(f, "telegram bot ", b.number()) }

// number is the bot's id: the part of the token that is public.
func (b *Bot) number() string {
	if CheckToken(b.Token) != nil {
		return "?"
	}
	id, _, _ := strings.Cut(b.Token, ":")
	return id
}

func (b *Bot) warn(msg string, err error) {
	if b.Log != nil {
		b.Log.Warn(msg, "bot", b.number(), "error", err)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
