package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// The protocol's error codes.
const (
	codeSignedOut = -32000
	codeNotFound  = -32002
	codeNoMethod  = -32601
	codeBadParams = -32602
)

// failure explains a request that failed.
func (c *conn) failure(err error) error {
	if c.life.Err() != nil {
		_ = c.launch.plan.Processes.Kill() // Close tries again, and reports what is left
		return context.Cause(c.life)
	}
	failure, ok := errors.AsType[*sdk.RequestError](err)
	if !ok {
		return fmt.Errorf("%s: %w", c.cli.Title, err)
	}
	select {
	case <-c.rpc.Done():
		if strings.Contains(string(failure.Data), "peer disconnected") {
			return c.exitFailure()
		}
	default:
	}
	var data struct{ Details, Error string }
	if json.Unmarshal(failure.Data, &data) != nil {
		_ = json.Unmarshal(failure.Data, &data.Details) // it may be anything
	}
	text := strings.TrimPrefix(failure.Message, "Internal error: ")
	if more := cmp.Or(data.Details, data.Error); more != "" {
		text = strings.TrimPrefix(text+": "+more, "Internal error: ")
	}
	return classify(c.cli.Title, failure.Code, text)
}

// exitFailure explains a program that has ended by itself.
func (c *conn) exitFailure() error {
	const shown = 400
	stderr, exit := c.process.Wait()
	if !c.spoke.Load() {
		if hold := c.cli.HoldFor(exit, stderr); hold != nil {
			return hold
		}
	}
	text := fmt.Sprintf("it ended (%v)", cmp.Or(exit, errors.New("exit status 0")))
	if stderr != "" {
		stderr = regexp.MustCompile(`\x1b\[[0-9;]*m`).ReplaceAllString(stderr, "")
		text += ": " + strings.ToValidUTF8(stderr[max(0, len(stderr)-shown):], "")
	}
	return fmt.Errorf("%s failed: %s", c.cli.Title, session.Readable(text))
}

// classify types a failure. The protocol has a code only for a missing login, so
// code may be an HTTP status, and the rest is told by the providers' words.
func classify(title string, code int, text string) error {
	cause := session.Readable(text)
	says := func(words ...string) bool { return internal.ContainsAny(strings.ToLower(text), words...) }
	for _, status := range []int{401, 402, 403, 404, 413, 429, 502, 503, 504} {
		if code < 0 && code != codeSignedOut && strings.Contains(text, fmt.Sprint(status, " ", http.StatusText(status))) {
			code = status
		}
	}
	var kind error
	switch {
	case code == codeSignedOut, code == http.StatusUnauthorized, says("api key not valid", "api_key_invalid", "invalid api key", "api key expired"):
		kind = hermit.ErrSignedOut
	case code == http.StatusRequestEntityTooLarge,
		says("exceeds the maximum number of tokens", "maximum context length", "context_length_exceeded", "prompt is too long", "exceeds the context window"):
		kind = hermit.ErrContextFull
	case code == http.StatusTooManyRequests, says("usage limit", "exceeded your current quota", "exhausted your"):
		return &hermit.LimitError{Cause: cause}
	case code == http.StatusForbidden, code == http.StatusPaymentRequired:
		kind = hermit.ErrAccountRefused
	case says("model") && (code == http.StatusNotFound || says(" is not found")):
		kind = hermit.ErrUnknownModel
	case code == http.StatusServiceUnavailable, code == 529, says("overloaded"):
		kind = hermit.ErrOverloaded
	case code == http.StatusBadGateway, code == http.StatusGatewayTimeout,
		says("fetch failed", "econnrefused", "enotfound", "econnreset", "cannot connect to api", "unable to connect"), text == "terminated":
		kind = hermit.ErrUnreachable
	default:
		return fmt.Errorf("%s failed: %s", title, cause)
	}
	return fmt.Errorf("%w: %s", kind, cause)
}
