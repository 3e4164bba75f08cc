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
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A turnError is Codex's account of a failure. Exec prints only the Message.
type turnError struct {
	Message, AdditionalDetails string
	// CodexErrorInfo is a word, or an object with an HTTP status under one word.
	// The app server writes it in camel case, and a rollout in snake case.
	CodexErrorInfo json.RawMessage
}

// code returns the word in lower case with no underscores, and the status.
// Where the fields do not tell, it reads them from the message.
func (e turnError) code() (code string, status int) {
	info := []byte(strings.ToLower(strings.ReplaceAll(string(e.CodexErrorInfo), "_", "")))
	var detailed map[string]struct{ HTTPStatusCode int }
	_ = json.Unmarshal(info, &code)
	_ = json.Unmarshal(info, &detailed)
	for _, detail := range detailed {
		status = detail.HTTPStatusCode
	}
	for _, format := range []string{"unexpected status %d", "exceeded retry limit, last status: %d"} {
		if status == 0 {
			_, _ = fmt.Sscanf(e.Message, format, &status)
		}
	}
	if code == "" || code == "other" {
		code = codeByWording(e.Message)
	}
	return code, status
}

func codeByWording(message string) string {
	message = strings.ReplaceAll(message, "’", "'")
	starts := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(message, p) })
	}
	var body struct{ Error struct{ Code string } }
	refused := json.Unmarshal([]byte(message), &body) == nil // a 400 comes as the raw body
	switch {
	case starts("Your access token could not be refreshed"):
		return "unauthorized"
	case starts("Missing environment variable"):
		return "nokey"
	case starts("You've hit your usage limit", "Quota exceeded", "Your workspace is out of credits", "You hit your spend cap", notInPlan),
		starts("Your API ") && strings.Contains(message, "spend limit"):
		return "usagelimitexceeded"
	case body.Error.Code == "billing_hard_limit_reached", body.Error.Code == "insufficient_quota":
		return "usagelimitexceeded"
	case starts("Codex ran out of room"), body.Error.Code == "context_length_exceeded":
		return "contextwindowexceeded"
	case starts("Selected model is at capacity", "rate limit exceeded", "Flex capacity", "Policy-restricted capacity"):
		return "serveroverloaded"
	case refused && strings.Contains(message, "model is not supported"):
		return "modelnotfound"
	case starts("stream disconnected", "Connection failed"):
		return "disconnected"
	case refused:
		return "refused"
	}
	return ""
}

// notInPlan starts the one refusal that has a limit's code and no end.
const notInPlan = "To use Codex with your ChatGPT plan"

// failure types e. limits are the last that the app server reported.
func (e turnError) failure(now time.Time, limits []hermit.Limit) error {
	code, status := e.code()
	said, _, _ := strings.Cut(e.Message, ", url: ")
	said = strings.TrimPrefix(strings.TrimPrefix(said, "unexpected status "), "exceeded retry limit, last status: ")
	said = cmp.Or(session.Readable(said), "Codex gave no reason")
	typed := func(kind error) error { return fmt.Errorf("%w: %s", kind, said) }
	switch code {
	case "unauthorized":
		return signedOut(said)
	case "nokey":
		return typed(hermit.ErrSignedOut)
	case "usagelimitexceeded", "apikeyspendlimitexceeded", "projectspendlimitexceeded", "organizationspendlimitexceeded":
		if strings.HasPrefix(said, notInPlan) {
			return typed(hermit.ErrAccountRefused)
		}
		return limitError(said, now, limits)
	case "contextwindowexceeded":
		return typed(hermit.ErrContextFull)
	case "modelnotfound":
		return typed(hermit.ErrUnknownModel)
	case "serveroverloaded", "ratelimitexceeded", "flexunavailable", "policycapacityunavailable":
		return typed(hermit.ErrOverloaded)
	case "disconnected":
		return typed(hermit.ErrUnreachable)
	}
	switch {
	case status == http.StatusUnauthorized:
		return signedOut(said)
	case status == http.StatusPaymentRequired, status == http.StatusForbidden:
		return typed(hermit.ErrAccountRefused)
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable, status == statusOverloaded:
		return typed(hermit.ErrOverloaded)
	case status >= http.StatusInternalServerError, code == "internalservererror":
		return fmt.Errorf("the model's service has a fault: %s", said)
	case status != 0, code == "refused":
		return fmt.Errorf("the model's service refused the request: %s", said)
	}
	return errors.New(said)
}

const statusOverloaded = 529

func limitError(said string, now time.Time, limits []hermit.Limit) error {
	limit := &hermit.LimitError{Cause: said, Reset: resetTime(said, now)}
	for _, l := range limits {
		if l.Used >= 1 && l.Reset.After(now) && l.Reset.After(limit.Reset) {
			limit.Reset = l.Reset
		}
	}
	return limit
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

func signedOut(said string) error {
	return fmt.Errorf("%w (run `codex login`): %s", hermit.ErrSignedOut, said)
}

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
	case strings.Contains(text, "no rollout found"), strings.Contains(text, "missing source rollout"): // the second, of a fork
		return fmt.Errorf("%w: %s", hermit.ErrSessionLost, said)
	case strings.Contains(text, unreadable):
		return rolloutFailure(text)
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

// unreadable is followed by the path of a rollout, and what is wrong with it.
const unreadable = "failed to read session metadata "

// rolloutFailure tells a damaged rollout from one that the system would not let
// Codex read, for which a fresh start is the wrong mend.
func rolloutFailure(text string) error {
	last := text[strings.LastIndex(text, unreadable)+len(unreadable):]
	path, why, _ := strings.Cut(last, ".jsonl: ")
	why, _, systemError := strings.Cut(why, " (os error ")
	if !systemError {
		return fmt.Errorf("%w: Codex finds its file damaged (%s.jsonl)", hermit.ErrSessionLost, path)
	}
	err := fmt.Errorf("the conversation cannot be read: %s.jsonl: %s", path, why)
	return cmp.Or(cliAt("").HoldFor(err, why), err)
}

// refusalFailure explains a request that the app server refused.
func refusalFailure(err error) error {
	said := session.Readable(err.Error())
	return cmp.Or(startFailure(err.Error(), said), fmt.Errorf("it was refused by Codex: %s", said))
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
