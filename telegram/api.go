package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	tg "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	callTimeout     = 30 * time.Second
	transferTimeout = 10 * time.Minute
)

var errAPIURL = errors.New("the Bot API address must look like http://127.0.0.1:8081")

// call makes one request, and decodes its result unless result is nil.
func (b *Bot) call(ctx context.Context, method string, params tg.Params, result any, files ...tg.RequestFile) error {
	timeout := callTimeout
	if len(files) > 0 {
		timeout = transferTimeout
	}
	return b.callWithin(ctx, timeout, method, params, result, files...)
}

func (b *Bot) callWithin(ctx context.Context, timeout time.Duration, method string, params tg.Params, result any, files ...tg.RequestFile) error {
	return b.exchange(ctx, method, timeout, func(c boundClient) (err error) {
		// tgbotapi takes no context, so each call gets a BotAPI of its own.
		api := &tg.BotAPI{Token: b.Token, Client: c}
		api.SetAPIEndpoint(strings.ReplaceAll(b.baseURL(), "%", "%%") + "/bot%s/%s")
		var answer *tg.APIResponse
		if len(files) > 0 {
			answer, err = api.UploadFiles(method, params, files)
		} else {
			answer, err = api.MakeRequest(method, params)
		}
		if refused, ok := errors.AsType[*tg.Error](err); ok {
			// Not refused.Code, which an upload leaves 0.
			return newAPIError(answer.ErrorCode, b.redact(refused.Message), refused.ResponseParameters)
		}
		if err == nil && result != nil {
			err = json.Unmarshal(answer.Result, result)
		}
		if err != nil && answer != nil {
			return fmt.Errorf("unreadable answer: %w", err)
		}
		return err
	})
}

// exchange runs one request under a deadline, and makes its error fit to show.
func (b *Bot) exchange(ctx context.Context, name string, timeout time.Duration, do func(boundClient) error) error {
	if err := b.ready(ctx); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := do(boundClient{bounded, b.client})
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case bounded.Err() != nil:
		b.client.CloseIdleConnections() // whatever killed this one took the others too
		err = fmt.Errorf("no answer in %v", timeout)
	case b.redact(err.Error()) != err.Error():
		err = errors.New(b.redact(err.Error()))
	}
	return fmt.Errorf("telegram: %s: %w", name, err)
}

// ready checks the settings, since an address that does not parse would come
// back whole in an error, and waits for the bot's turn to start.
func (b *Bot) ready(ctx context.Context) error {
	if err := CheckToken(b.Token); err != nil {
		return fmt.Errorf("telegram: %w", err)
	}
	u, err := url.Parse(b.baseURL())
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(b.APIURL, "?#") {
		return fmt.Errorf("telegram: %w", errAPIURL)
	}
	b.prepare.Do(func() {
		client := *cmp.Or(b.Client, &http.Client{Transport: newTransport()})
		// A redirect would pass the token on, as the referrer.
		client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		b.client = &client
		if b.Stagger != nil && !b.Unpaced {
			b.startAt = b.Stagger.reserve()
		}
	})
	return sleep(ctx, time.Until(b.startAt))
}

// newTransport speaks only HTTP/1, where giving up on a request closes its
// connection. HTTP/2 would send the next poll down the same dead one.
func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 15 * time.Second}).DialContext,
		TLSHandshakeTimeout: 15 * time.Second,
		IdleConnTimeout:     45 * time.Second,
		MaxIdleConnsPerHost: 8,
	}
}

func (b *Bot) baseURL() string {
	return strings.TrimRight(cmp.Or(b.APIURL, "https://api.telegram.org"), "/")
}

func (b *Bot) redact(s string) string {
	_, secret, _ := strings.Cut(b.Token, ":")
	if len(secret) < 8 {
		secret = b.Token // so short a secret would match ordinary words
	}
	return strings.ReplaceAll(s, secret, "<token>")
}

// A boundClient gives tgbotapi a context, and the check of the HTTP status that
// it lacks.
type boundClient struct {
	ctx    context.Context
	client *http.Client
}

func (c boundClient) Do(r *http.Request) (*http.Response, error) {
	resp, err := c.client.Do(r.WithContext(c.ctx))
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return nil, wrapper.Err // the wrapper holds the address, and so the token
	}
	if err != nil || resp.StatusCode == http.StatusOK || strings.Contains(resp.Header.Get("Content-Type"), "json") {
		return resp, err
	}
	resp.Body.Close()
	// This is a proxy or gateway speaking: its 401 or 403 says nothing of the
	// token or the chat.
	switch code := resp.StatusCode; code {
	case http.StatusTooManyRequests, http.StatusRequestEntityTooLarge:
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		return nil, newAPIError(code, http.StatusText(code), tg.ResponseParameters{RetryAfter: seconds})
	default:
		return nil, fmt.Errorf("HTTP %d %s in place of the Bot API's answer", code, http.StatusText(code))
	}
}

// An apiError is a refusal by the Bot API.
type apiError struct {
	code       int
	text       string
	retryAfter time.Duration
	causes     []error // what callers test for
}

func newAPIError(code int, text string, p tg.ResponseParameters) *apiError {
	e := &apiError{code: code, text: cmp.Or(text, "no reason given")}
	switch {
	case p.MigrateToChatID != 0:
		e.causes = []error{&hermit.MovedError{To: strconv.FormatInt(p.MigrateToChatID, 10)}}
	case code == http.StatusTooManyRequests:
		e.retryAfter = time.Duration(min(max(p.RetryAfter, 1), 24*60*60)) * time.Second
	case code == http.StatusUnauthorized:
		e.text = hermit.ErrBadToken.Error() + "; get the current one from @BotFather"
		e.causes = []error{hermit.ErrBadToken}
	case code == http.StatusConflict && e.says("webhook"):
		e.text, e.causes = ErrWebhook.Error(), []error{ErrWebhook}
	case code == http.StatusConflict:
		e.text, e.causes = ErrConflict.Error(), []error{ErrConflict}
	case e.says("message thread not found"), e.says("topic_deleted"):
		e.causes = []error{hermit.ErrTopicGone}
	case code == http.StatusRequestEntityTooLarge, e.says("file is too big"):
		e.causes = []error{hermit.ErrTooLarge, hermit.ErrUndeliverable}
	case code == http.StatusBadRequest, code == http.StatusForbidden:
		e.causes = []error{hermit.ErrUndeliverable}
	}
	return e
}

func (e *apiError) Error() string      { return fmt.Sprintf("%s (%d)", e.text, e.code) }
func (e *apiError) Unwrap() []error    { return e.causes }
func (e *apiError) says(s string) bool { return strings.Contains(strings.ToLower(e.text), s) }

// refusal returns the apiError in err, or the zero one.
func refusal(err error) *apiError {
	if e, ok := errors.AsType[*apiError](err); ok {
		return e
	}
	return &apiError{}
}

// rejected reports whether the content of a request may be at fault, so that
// another form of it is worth a try.
func rejected(err error) bool {
	return refusal(err).code == http.StatusBadRequest && errors.Is(err, hermit.ErrUndeliverable)
}

func chatParams(chat hermit.Chat) tg.Params {
	params := tg.Params{"chat_id": chat.ID}
	params.AddNonEmpty("message_thread_id", chat.Topic)
	return params
}

func isGroup(chatID string) bool { return strings.HasPrefix(chatID, "-") }
