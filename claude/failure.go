package claude

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const statusOverloaded = 529

// An apiFailure is what an assistant event says of a request that failed.
type apiFailure struct {
	// Class is coarse, and is also that of an api_retry. Code is finer, and often missing.
	Class string `json:"error"`
	Code  string `json:"api_error"`
	// Kind and HTTP are the API's own type of error, and its status.
	Kind   string `json:"api_error_type"`
	HTTP   int    `json:"api_error_status"`
	Params struct {
		Message string    `json:"server_message"`
		Limit   rateLimit `json:"rate_limit_info"`
	} `json:"api_error_params"`
}

// failure returns the error for a result that has is_error.
func failure(e *event, t *turn) error {
	text := cmp.Or(e.Result, strings.Join(e.Errors, "; "), strings.ReplaceAll(cmp.Or(e.Reason, e.Subtype), "_", " "))
	switch {
	case strings.HasPrefix(text, "No conversation found"):
		return fmt.Errorf("%w: %s", hermit.ErrSessionLost, session.Readable(text))
	case strings.HasPrefix(e.Reason, "aborted_"):
		return hermit.ErrInterrupted
	case e.Reason == "prompt_too_long" || strings.HasPrefix(text, "Prompt is too long"):
		return fmt.Errorf("%w: %s", hermit.ErrContextFull, session.Readable(text))
	}
	f := t.failed
	if rest, raw := strings.CutPrefix(text, "API Error: "); raw { // or the CLI has put it in words of its own
		text = cmp.Or(f.Params.Message, rest)
	}
	said := cmp.Or(session.Readable(text), "no reason was given")
	return cmp.Or(f.byFields(said, t.reset), f.byWording(said), f.byStatus(said))
}

// byFields returns nil if the CLI has no name for the failure. reset is that of
// the turn's rate_limit_event, which comes only when its details change.
func (f apiFailure) byFields(said string, reset time.Time) error {
	switch {
	case f.Code == "usage_limit_reached", f.Class == "rate_limit" && !reset.IsZero():
		return &hermit.LimitError{Cause: said, Reset: cmp.Or(f.Params.Limit.reset(), reset)}
	case f.Class == "billing_error", f.Kind == "billing_error", f.HTTP == http.StatusPaymentRequired:
		return &hermit.LimitError{Cause: said, Reset: regainTime(said)}
	case slices.Contains([]string{"oauth_org_not_allowed", "account_on_hold", "verification_required"}, f.Class),
		f.Code == "org_disabled_credential", f.Code == "request_forbidden":
		return fmt.Errorf("%w: %s", hermit.ErrAccountRefused, said)
	case f.Class == "authentication_failed":
		return signedOut(said)
	case f.Class == "cloud_credential_error":
		return fmt.Errorf("%w: %s", hermit.ErrSignedOut, said)
	case f.Class == "model_not_found":
		return fmt.Errorf("%w: %s", hermit.ErrUnknownModel, said)
	}
	return nil
}

// byWording knows the refusals that come as an ordinary 400 or 429.
func (f apiFailure) byWording(said string) error {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(said, w) })
	}
	switch {
	case f.Class == "":
		return nil
	case has("regain access on ", "You've hit your", "You've reached your", "out of usage", "out of extra usage", "requires usage credits",
		"Your seat type doesn't include", "Your usage allocation has been disabled", "Your group's usage limit"):
		return &hermit.LimitError{Cause: said, Reset: regainTime(said)}
	case has("updated our Consumer Terms", "organization has been disabled", "service is disabled for your org"):
		return fmt.Errorf("%w: %s", hermit.ErrAccountRefused, said)
	}
	return nil
}

func (f apiFailure) byStatus(said string) error {
	switch {
	case f.Class == "rate_limit", f.Class == "overloaded", f.Kind == "overloaded_error",
		f.HTTP == statusOverloaded, f.HTTP == http.StatusServiceUnavailable:
		return fmt.Errorf("%w: %s", hermit.ErrOverloaded, said)
	case f.HTTP >= http.StatusInternalServerError:
		return fmt.Errorf("the model's service has a fault (HTTP %d): %s", f.HTTP, said)
	case f.HTTP != 0:
		return fmt.Errorf("the model's service refused the request: %s", said)
	case f.Class == "server_error":
		return fmt.Errorf("%w: %s", hermit.ErrUnreachable, said)
	}
	return errors.New(said)
}

// regainTime reads when a key's spending limit ends, or returns zero.
func regainTime(said string) time.Time {
	const layout = "2006-01-02 at 15:04 UTC"
	_, when, _ := strings.Cut(said, "regain access on ")
	reset, _ := time.Parse(layout, when[:min(len(when), len(layout))])
	return reset
}

func signedOut(cause string) error {
	return fmt.Errorf("%w (run `claude auth login`, or check ANTHROPIC_API_KEY): %s", hermit.ErrSignedOut, cause)
}

var errRoot = errors.New("as root, Claude Code refuses to run without permission prompts: run this as an ordinary user, or give the agent the restricted or reviewer role")

// startFailure returns the error for a result that gives the CLI's reason not to start.
func startFailure(e *event) error {
	said := cmp.Or(session.Readable(strings.Join(e.Errors, "; ")), strings.ReplaceAll(e.StartFailure, "_", " "))
	switch e.StartFailure {
	case "resume_target_not_found":
		return fmt.Errorf("%w: %s", hermit.ErrSessionLost, said)
	case "bypass_root":
		return errRoot
	case "gateway_signin_required", "org_signin_ended", "org_pin_mismatch", "org_pin_api_key_conflict", "org_config_refused":
		return signedOut(said)
	case "consumer_terms_review_in_terminal", "consumer_terms_accept_on_web", "gateway_access_denied", "provider_not_allowed", "cli_version_too_old":
		return fmt.Errorf("%w: %s", hermit.ErrAccountRefused, said)
	case "org_verify_failed", "org_config_required_unavailable", "remote_settings_required_unavailable", "managed_settings_invalid",
		"config_file_invalid", "proxy_invalid", "temp_dir_unusable", "shell_tool_missing", "sandbox_required_unavailable",
		"session_held_by_background", "worktree_unverified":
		return &hermit.HoldError{Reason: "Claude Code will not start: " + said, Until: time.Now().Add(30 * time.Second), Cause: errors.New(said)}
	}
	return fmt.Errorf("the Claude Code process would not start: %s", said)
}

// exitFailure returns the error for a process that ended by itself. spoke says
// that it had printed an event.
func exitFailure(exit error, stderr string, spoke bool) error {
	if hold := cliAt("").HoldFor(exit, stderr); hold != nil && !spoke {
		return hold
	}
	switch {
	case strings.Contains(stderr, "root/sudo privileges"):
		return errRoot
	case strings.Contains(stderr, "No conversation found"):
		return fmt.Errorf("%w: %s", hermit.ErrSessionLost, session.Readable(stderr))
	case stderr != "":
		stderr = ": " + lastWords(stderr)
	}
	return fmt.Errorf("the Claude Code process ended without an answer (%w)%s", cmp.Or(exit, errors.New("exit status 0")), stderr)
}

// lastWords is as much of the end of stderr as a chat has room for.
func lastWords(stderr string) string {
	const limit = 600
	if all := []rune(stderr); len(all) > limit {
		return "…" + string(all[len(all)-limit:])
	}
	return stderr
}
