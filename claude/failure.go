package claude

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// failure returns the error for a result that has is_error.
func failure(e *event, t *turn) error {
	text := clip(cmp.Or(e.Result, strings.Join(e.Errors, "; "), e.Reason, e.Subtype), 1000)
	// The API says so of a key's spending limit, in a 400.
	_, until, capped := strings.Cut(text, "regain access on ")
	switch {
	case strings.Contains(text, "No conversation found"):
		return fmt.Errorf("%w: %s", hermit.ErrSessionLost, text)
	case strings.HasPrefix(e.Reason, "aborted_"):
		return hermit.ErrInterrupted
	case t.class == "authentication_failed":
		return signedOut(text)
	case t.class == "model_not_found":
		return fmt.Errorf("%w: %s", hermit.ErrUnknownModel, text)
	case e.Reason == "prompt_too_long" || strings.HasPrefix(text, "Prompt is too long"):
		return fmt.Errorf("%w: %s", hermit.ErrContextFull, text)
	case t.class == "rate_limit" && t.reset.IsZero() && !capped:
		// As a LimitError, a busy minute would hold every queue until someone came.
		return fmt.Errorf("the model's service is limiting the rate of requests, so try again shortly: %s", text)
	case t.class == "rate_limit" || t.class == "billing_error" || capped:
		const layout = "2006-01-02 at 15:04 UTC"
		if t.reset.IsZero() && len(until) >= len(layout) {
			t.reset, _ = time.Parse(layout, until[:len(layout)])
		}
		return &hermit.LimitError{Cause: text, Reset: t.reset}
	}
	return fmt.Errorf("the turn failed in Claude Code: %s", text)
}

func signedOut(cause string) error {
	return fmt.Errorf("%w: %s; run `claude auth login`, or check ANTHROPIC_API_KEY", hermit.ErrSignedOut, cause)
}

// exitFailure returns the error for a process that ended by itself.
func exitFailure(exit error, stderr string) error {
	switch {
	case strings.Contains(stderr, "root/sudo privileges"):
		return errors.New("as root, Claude Code refuses to run without permission prompts: run this as an ordinary user, or give the agent the restricted or reviewer role")
	case strings.Contains(stderr, "No conversation found"):
		return fmt.Errorf("%w: %s", hermit.ErrSessionLost, stderr)
	case stderr != "":
		stderr = ": " + stderr
	}
	return fmt.Errorf("the Claude Code process ended without an answer (%w)%s", cmp.Or(exit, errors.New("exit status 0")), stderr)
}
