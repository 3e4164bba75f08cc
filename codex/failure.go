package codex

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// turnFailure types the message of a turn.failed event, which has no code.
func turnFailure(message string, now time.Time) error {
	var body struct {
		Error  struct{ Message, Code string }
		Detail string
	}
	refused := json.Unmarshal([]byte(message), &body) == nil // a 400 comes as the raw body
	said := oneLine(cmp.Or(body.Error.Message, body.Detail, message, "it gave no reason"), 600)
	starts := func(prefixes ...string) bool {
		return !refused && slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(strings.ReplaceAll(said, "’", "'"), p) })
	}
	switch {
	case starts("unexpected status 401", "Your access token could not be refreshed"):
		return signedOut(said)
	case starts("Missing environment variable"):
		return fmt.Errorf("%w: %s", hermit.ErrSignedOut, said)
	case starts("You've hit your usage limit", "Quota exceeded"):
		return &hermit.LimitError{Cause: said, Reset: resetTime(said, now)}
	case starts("Codex ran out of room"), body.Error.Code == "context_length_exceeded":
		return fmt.Errorf("%w: %s", hermit.ErrContextFull, said)
	case starts("exceeded retry limit, last status: 429"):
		return fmt.Errorf("the model's service is limiting the rate of requests, so try again shortly: %s", said)
	case starts("stream disconnected", "Connection failed"):
		return fmt.Errorf("the connection to the model's service failed: %s", said)
	case refused:
		return fmt.Errorf("the model's service refused the request: %s", said)
	}
	return fmt.Errorf("the turn failed, and Codex says: %s", said)
}

// resetTime reads "try again at 6:03 PM." or "at Jan 3rd, 2027 6:13 PM.", which
// are in now's zone. Codex drops the seconds, so the minute is rounded up.
func resetTime(message string, now time.Time) time.Time {
	_, when, ok := strings.Cut(message, "again at ")
	if !ok {
		return time.Time{}
	}
	when, _, _ = strings.Cut(when, ".")
	if !strings.Contains(when, ",") {
		when = now.Format("Jan 2, 2006 ") + when
	}
	when = strings.NewReplacer("st,", ",", "nd,", ",", "rd,", ",", "th,", ",").Replace(when)
	reset, err := time.ParseInLocation("Jan 2, 2006 3:04 PM", when, now.Location())
	if err != nil {
		return time.Time{}
	}
	if reset.Before(now) {
		reset = now
	}
	return reset.Add(time.Minute)
}

// zone returns the time zone of a process with the given environment.
func zone(env []string) *time.Location {
	if name := hermit.Getenv(env, "TZ"); name != "" {
		if loc, err := time.LoadLocation(name); err == nil {
			return loc
		}
	}
	return time.Local
}

// A turnError is the app server's account of a failure.
type turnError struct {
	Message, AdditionalDetails string
	// CodexErrorInfo is a word, or an object whose one key is a word.
	CodexErrorInfo json.RawMessage
}

// failure types e by its code, and if that is not enough by its wording.
func (e turnError) failure(now time.Time, limits []hermit.Limit) error {
	var code string
	var detailed map[string]struct{ HTTPStatusCode int }
	_ = json.Unmarshal(e.CodexErrorInfo, &code)
	_ = json.Unmarshal(e.CodexErrorInfo, &detailed)
	for _, detail := range detailed {
		if detail.HTTPStatusCode == http.StatusUnauthorized {
			code = "unauthorized"
		}
	}
	said := oneLine(e.Message, 600)
	switch code {
	case "unauthorized":
		return signedOut(said)
	case "modelNotFound":
		return fmt.Errorf("%w: %s", hermit.ErrUnknownModel, said)
	case "contextWindowExceeded":
		return fmt.Errorf("%w: %s", hermit.ErrContextFull, said)
	case "usageLimitExceeded", "apiKeySpendLimitExceeded", "projectSpendLimitExceeded", "organizationSpendLimitExceeded":
		limit := &hermit.LimitError{Cause: said, Reset: resetTime(said, now)}
		for _, l := range limits {
			if l.Used >= 1 && l.Reset.After(now) && l.Reset.After(limit.Reset) {
				limit.Reset = l.Reset
			}
		}
		return limit
	}
	return turnFailure(e.Message, now)
}

func signedOut(said string) error {
	return fmt.Errorf("%w (run `codex login`): %s", hermit.ErrSignedOut, said)
}

// holdFor makes a turn wait for a program that is missing, as in an upgrade.
func holdFor(missing error) error {
	hold := &hermit.HoldError{Reason: "Codex cannot be found: " + missing.Error() + ".", Until: time.Now().Add(5 * time.Second)}
	return missingError{hold, missing}
}

type missingError struct {
	*hermit.HoldError
	cause error
}

func (e missingError) Unwrap() []error { return []error{e.HoldError, e.cause} }

// withTrouble adds what Codex was last retrying, if anything, to the cause of a cancel.
func withTrouble(cause error, trouble string) error {
	if trouble == "" {
		return cause
	}
	return fmt.Errorf("%w; Codex last said: %s", cause, trouble)
}

// startFailure types Codex's reasons not to begin a turn, which it gives only in
// words. It returns nil for any other text.
func startFailure(text, said string) error {
	switch {
	case strings.Contains(text, "no rollout found"):
		return fmt.Errorf("%w: %s", hermit.ErrSessionLost, said)
	case strings.Contains(text, "already has an active writer"):
		return &hermit.HoldError{
			Reason: "Another Codex process has this conversation open, and must end before it can go on here.",
			Until:  time.Now().Add(15 * time.Second),
		}
	case strings.Contains(text, "input_too_large"), strings.Contains(text, "exceeds the maximum length"):
		return fmt.Errorf("the prompt is %w for Codex, so put it in a file: %s", hermit.ErrTooLarge, said)
	}
	return nil
}

// refusalFailure explains a request that the app server refused.
func refusalFailure(err error) error {
	said := oneLine(err.Error(), 600)
	return cmp.Or(startFailure(said, said), fmt.Errorf("the turn could not begin, and Codex says: %s", said))
}

// exitFailure explains a run that ended without saying how its turn went.
func exitFailure(exit error, stderr, trouble string) error {
	said := cmp.Or(oneLine(trouble, 600), lastError(stderr))
	if err := startFailure(stderr, said); err != nil {
		return err
	}
	if said == "" {
		return fmt.Errorf("the Codex process ended before the turn did (%w), and gave no reason", exitStatus(exit))
	}
	return fmt.Errorf("the Codex process ended before the turn did (%w): %s", exitStatus(exit), said)
}

func exitStatus(exit error) error { return cmp.Or(exit, errors.New("exit status 0")) }

// lastError drops the warnings that come before an error.
func lastError(stderr string) string {
	at := max(0, strings.LastIndex(stderr, "\nError"), strings.LastIndex(stderr, "\nerror"))
	return oneLine(stderr[at:], 600)
}
