package claude_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A refusal is a reply of the API, and the text of the error that it must give.
type refusal struct {
	status        int
	kind, message string
	// limits are the headers of a subscription, less their prefix.
	limits map[string]string
	want   string
}

func (f *refusal) write(w http.ResponseWriter) {
	for name, value := range f.limits {
		w.Header().Set("Anthropic-Ratelimit-Unified-"+name, value)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(f.status)
	if f.kind == "" {
		fmt.Fprint(w, f.message)
		return
	}
	fmt.Fprintf(w, `{"type":"error","error":{"type":%q,"message":%q}}`, f.kind, f.message)
}

// wrapped returns how the text of an error of that type starts.
func wrapped(err error) string {
	for _, kind := range []error{hermit.ErrSignedOut, hermit.ErrAccountRefused, hermit.ErrOverloaded, hermit.ErrUnknownModel} {
		if errors.Is(err, kind) {
			return kind.Error()
		}
	}
	if errors.As(err, new(*hermit.LimitError)) {
		return "usage limit reached"
	}
	return "the model's service"
}

func TestRefusalsAreTypedAndReadable(t *testing.T) {
	const (
		invalid = "invalid_request_error"
		limit   = "usage limit reached: "
		refused = "the provider refuses this account: "
		busy    = "the provider is too busy: "
	)
	reset := time.Now().Add(2 * time.Hour).Truncate(time.Second)
	spent := refusal{429, "rate_limit_error", "Over.", map[string]string{
		"Status": "rejected", "Representative-Claim": "five_hour", "Reset": strconv.FormatInt(reset.Unix(), 10),
	}, limit + "You've hit your 5-hour limit"}
	common := []refusal{
		{429, "rate_limit_error", "Too many tokens a minute", nil, busy + "Too many tokens a minute"},
		{529, "overloaded_error", "Overloaded", nil, busy + "Overloaded"},
		{503, "", "<html><body>no upstream</body></html>", nil, busy + "Service Unavailable"},
		{500, "api_error", "Internal", nil, "the model's service has a fault (HTTP 500): Internal"},
		{400, invalid, "Your credit balance is too low to access the Anthropic API.", nil, limit + "Credit balance is too low"},
		{402, "billing_error", "A payment failed.", nil, limit + "A payment failed."},
		{400, invalid, "We've updated our Consumer Terms and Privacy Policy.", nil, refused + "We've updated"},
		{400, invalid, "This organization has been disabled.", nil, refused},
		{403, "permission_error", "OAuth authentication is currently not allowed for this organization.", nil, refused + "Claude Code can't use"},
		{403, "permission_error", "Request not allowed", nil, refused + "Request not allowed"},
		{403, "permission_error", "OAuth token has been revoked", nil, "the CLI is not signed in"},
		{404, "not_found_error", "model: gone", nil, "there is no such model"},
		{400, invalid, `upstream said {"error":{"message":"Odd."}}`, nil, "the model's service refused the request: upstream said Odd."},
		{400, "", `{"detail":"Odd."}`, nil, "the model's service refused the request: "},
	}
	subscription := append([]refusal{spent, spent, { // the CLI announces a limit only the first time
		429, "rate_limit_error", "Over.",
		map[string]string{"Status": "rejected", "Overage-Status": "rejected", "Overage-Disabled-Reason": "out_of_credits"},
		limit + "You're out of usage credits",
	}}, common...)

	t.Parallel()
	for login, refusals := range map[string][]refusal{"ANTHROPIC_API_KEY": common, "CLAUDE_CODE_OAUTH_TOKEN": subscription} {
		t.Run(login, func(t *testing.T) {
			r := newRig(t)
			var current atomic.Pointer[refusal]
			api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { current.Load().write(w) }))
			defer api.Close()
			r.host.Env = append(r.host.Env, "ANTHROPIC_BASE_URL="+api.URL, "ANTHROPIC_API_KEY=", login+"=made-up")
			current.Store(&refusals[0])
			s := r.open(r.spec())
			for _, f := range refusals {
				current.Store(&f)
				_, err := r.try(s, hermit.Prompt{Text: "hello"})
				if err == nil || !strings.HasPrefix(err.Error(), f.want) || !strings.HasPrefix(f.want, wrapped(err)) || strings.ContainsAny(err.Error(), "{<\n") {
					t.Errorf("%d %s: got %v, want %s", f.status, f.message, err, f.want)
				}
				if limit, ok := errors.AsType[*hermit.LimitError](err); ok && f.want == spent.want {
					r.is.True(limit.Reset.Equal(reset))
				}
			}
		})
	}
}

func TestATurnOnAnUnknownModel(t *testing.T) {
	r := newRig(t)
	spec := r.spec()
	spec.Model = hermittest.UnknownModel
	s := r.open(spec)
	_, err := r.try(s, hermit.Prompt{Text: "hello"})
	r.is.True(errors.Is(err, hermit.ErrUnknownModel))
	names, err := s.(hermit.ModelLister).Models(t.Context())
	r.is.NoErr(err)
	r.is.True(strings.Contains(strings.Join(names, " "), "sonnet"))
	r.is.NoErr(s.(hermit.ModelSetter).SetModel(t.Context(), names[0]))
	r.is.Equal(r.say(s, "again").Text, "ok")
}

// held checks that a turn of s ends in a hold.
func (r *rig) held(s hermit.Session, reason string) {
	r.t.Helper()
	_, err := r.try(s, hermit.Prompt{Text: "too soon"})
	hold, ok := errors.AsType[*hermit.HoldError](err)
	if !ok || !strings.Contains(hold.Reason, reason) || hold.Cause == nil || hold.Until.IsZero() {
		r.t.Fatalf("got %v, want a hold that says %q", err, reason)
	}
}

func TestAnUpgradeHoldsTheTurn(t *testing.T) {
	r := newRig(t)
	installed := claudetest.Program(t)
	r.host.Bin = filepath.Join(r.home, "claude")
	_, err := r.host.Open(t.Context(), r.spec())
	r.is.True(errors.As(err, new(*hermit.HoldError)) && errors.As(err, new(*exec.Error)) && errors.Is(err, os.ErrNotExist))

	install := func(content string) {
		r.write("next", content) // copied by another process, or a parallel fork could hold it open
		r.shell("rm -f ~/claude; cp next ~/claude; chmod +x ~/claude")
	}
	install("")
	s := r.open(r.spec())
	r.held(s, "missing or incomplete")
	r.is.NoErr(os.Remove(r.host.Bin))
	r.held(s, "npm install")
	install("#!/bin/sh\nexec /no/such/claude")
	r.held(s, "missing or incomplete")

	program, err := os.Open(installed)
	r.is.NoErr(err)
	defer program.Close()
	part, err := io.ReadAll(io.LimitReader(program, 1<<20))
	r.is.NoErr(err)
	install(string(part))
	r.held(s, "being upgraded")

	install("#!/bin/sh\nulimit -n 6; exec " + installed + ` "$@"`)
	r.held(s, "open files")

	r.is.NoErr(os.Remove(r.host.Bin))
	r.is.NoErr(os.Symlink(installed, r.host.Bin))
	r.say(s, "now")
	r.is.Equal(r.last().Prompts, []string{"now"})
}

func TestATornConfigHoldsTheTurn(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	config := filepath.Join(r.home, ".claude.json")
	whole := r.read(config)
	r.write(config, whole[:9])
	r.held(s, ".claude.json")
	r.write(config, whole)
	r.say(s, "now")
	r.is.Equal(r.last().Prompts, []string{"now"})
}

func TestReasonsNotToStartAreTyped(t *testing.T) {
	for reason, want := range map[string]error{
		"org_signin_ended":             hermit.ErrSignedOut,
		"consumer_terms_accept_on_web": hermit.ErrAccountRefused,
		"cli_version_too_old":          hermit.ErrAccountRefused,
	} {
		r := fakeRig(t, `echo '{"type":"result","is_error":true,"errors":["Its words."],"startup_failure_reason":"`+reason+`"}'; exit 1`)
		_, err := r.try(r.open(r.spec()), hermit.Prompt{Text: "hello"})
		r.is.True(errors.Is(err, want) && strings.HasSuffix(err.Error(), "Its words."))
		r.is.Equal(len(r.seen(hermit.EventTurnEnd)), 1)
	}
}

func TestACrashInATurnIsNoHold(t *testing.T) {
	r := fakeRig(t, fakeTurn+"echo EMFILE >&2; exit 127")
	_, err := r.try(r.open(r.spec()), hermit.Prompt{Text: "hello"})
	r.is.True(err != nil && !errors.As(err, new(*hermit.HoldError)))
}

func TestADamagedTranscriptIsLostAndKept(t *testing.T) {
	r := newRig(t)
	s := r.open(r.spec())
	id := r.say(s, "hello").Session
	r.is.NoErr(s.Close())
	stored, err := r.host.Inspect(t.Context(), r.agent.Dir(), id)
	r.is.NoErr(err)
	path := stored.Paths[0]

	r.is.NoErr(os.Chmod(path, 0))
	_, err = r.host.Open(t.Context(), r.resuming(id))
	r.is.True(errors.Is(err, os.ErrPermission) && !errors.Is(err, hermit.ErrSessionLost))
	r.is.NoErr(os.Chmod(path, 0o600))

	for _, damaged := range []string{"", strings.Repeat("\x00", 4096), r.read(path)[:40]} {
		r.write(path, damaged)
		_, err := r.try(r.open(r.resuming(id)), hermit.Prompt{Text: "again"})
		r.is.True(errors.Is(err, hermit.ErrSessionLost))
		r.is.True(r.exists(path) && r.read(path) == damaged)
	}
	r.say(r.open(r.spec()), "afresh")
	r.is.True(r.exists(path))
}
