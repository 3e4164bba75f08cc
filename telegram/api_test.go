package telegram_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// refusing gives one method a fixed answer, in which URL is the request's.
func refusing(client *http.Client, method string, code int, contentType, body string) *http.Client {
	return &http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
		if !strings.HasSuffix(r.URL.Path, method) {
			return client.Transport.RoundTrip(r)
		}
		r.Body.Close()
		if code == 0 {
			return nil, fmt.Errorf("cannot get %s", r.URL)
		}
		return &http.Response{
			StatusCode: code, Header: http.Header{"Content-Type": {contentType}, "Location": {"/elsewhere"}},
			Body: io.NopCloser(strings.NewReader(strings.ReplaceAll(body, "URL", r.URL.String()))),
		}, nil
	})}
}

func TestTokenIsNeverShown(t *testing.T) {
	withRig(t, func(r *rig) {
		var out bytes.Buffer
		log := slog.New(slog.NewTextHandler(&out, nil))
		file := writeFile(t, "a.txt", []byte("a"))
		for _, spoil := range []func(*telegram.Bot){
			func(b *telegram.Bot) { b.Token += "\n" },
			func(b *telegram.Bot) { b.APIURL = "http://bad host" },
			func(b *telegram.Bot) { b.APIURL += "/%zz" },
			func(b *telegram.Bot) { b.APIURL += "/a%20b" },
			func(b *telegram.Bot) { b.Client = refusing(b.Client, "", 0, "", "") },
			func(b *telegram.Bot) { b.Client = refusing(b.Client, "", 502, "text/html", "URL") },
			func(b *telegram.Bot) {
				b.Client = refusing(b.Client, "", 400, "application/json", `{"ok":false,"error_code":400,"description":"URL"}`)
			},
		} {
			b := r.botFor(r.fake)
			b.Log = log
			spoil(b)
			_, sendErr := b.Send(r.ctx, hermit.Reply{Chat: hermit.Chat{ID: "42"}, Files: []string{file}})
			_, meErr := b.Me(r.ctx)
			stop := r.receive(b)
			r.take(time.Minute)
			for _, err := range []error{sendErr, meErr, b.Fetch(r.ctx, hermit.Attachment{}, io.Discard), stop()} {
				r.True(err != nil)
				for ; err != nil; err = errors.Unwrap(err) {
					fmt.Fprintf(&out, "%v %#v\n", err, err)
				}
			}
			fmt.Fprintf(&out, "%v %+v %#v %s %q %v\n", b, b, b, b, b, struct{ Bot *telegram.Bot }{b})
			r.NoErr(json.NewEncoder(&out).Encode(b))
			log.Info("text", "bot", b)
		}
		fmt.Fprint(&out, r.heard())
		_, secret, _ := strings.Cut(r.fake.Token, ":")
		r.True(!strings.Contains(out.String(), secret))
		r.True(strings.Contains(out.String(), "<token>"))
	})
}

func TestAGatewayDoesNotSpeakForTelegram(t *testing.T) {
	for _, code := range []int{302, 400, 401, 403} {
		withRig(t, func(r *rig) {
			r.bot.Client = refusing(r.bot.Client, "sendMessage", code, "text/html", "<html>")
			_, err := r.bot.Send(r.ctx, r.reply("x"))
			r.True(strings.Contains(err.Error(), fmt.Sprint("HTTP ", code)))
			r.True(!errors.Is(err, hermit.ErrUndeliverable) && !errors.Is(err, hermit.ErrBadToken))
		})
	}
}

func TestCheckToken(t *testing.T) {
	is := is.New(t)
	is.NoErr(telegram.CheckToken("123456:AAb-c_9"))
	for token, cause := range map[string]string{
		"": "empty", "1:secret\r\n": "line break", "bot1:secret": "number", "secret": "number",
		"123:": "missing", "1:secret/../x": "character", `1:secret"`: "character",
	} {
		err := telegram.CheckToken(token)
		is.True(errors.Is(err, hermit.ErrBadToken))
		is.True(strings.Contains(err.Error(), cause) && !strings.Contains(err.Error(), "secret"))
	}
}

// net/http reads the proxy variables once, so the Bot runs in a child. The
// server is its proxy, and the API's own address is one that cannot exist.
func TestProxyCarriesEveryCall(t *testing.T) {
	is := is.New(t)
	if token := os.Getenv("PROXIED_TOKEN"); token != "" {
		bot := &telegram.Bot{Token: token, APIURL: "http://bot-api.invalid"}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		_ = bot.Receive(ctx, func(m hermit.Message) error {
			defer stop()
			var data bytes.Buffer
			is.NoErr(bot.Fetch(ctx, m.Files[0], &data))
			_, err := bot.Send(ctx, hermit.Reply{Chat: m.Chat, Files: []string{writeFile(t, "back", data.Bytes())}})
			is.NoErr(err)
			return nil
		})
		return
	}
	server := telegramtest.NewServer()
	defer server.Close()
	fake := server.NewBot("our_bot")
	chat := fake.Direct(ann)
	chat.Send(telegramtest.Post{File: &telegramtest.File{Data: []byte("there and back")}})
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestProxyCarriesEveryCall$", "-test.timeout=2m")
	child.Env = []string{"PROXIED_TOKEN=" + fake.Token, "HTTP_PROXY=" + server.URL, "TMPDIR=" + t.TempDir()}
	if out, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	is.Equal(string(chat.Messages()[0].File.Data), "there and back")
}
