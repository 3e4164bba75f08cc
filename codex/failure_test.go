package codex_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// A refusal is a reply of the API, and how the error that it must give starts.
type refusal struct {
	status int
	body   string
	// reached is the header that says which limit it is.
	reached string
	want    string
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
		spent   = `{"error":{"type":"usage_limit_reached","plan_type":"team"}}`
		limit   = "usage limit reached: "
		refused = "the provider refuses this account: "
		busy    = "the provider is too busy: "
	)
	coded := func(code string) string { return `{"error":{"message":"Its words.","code":"` + code + `"}}` }
	refusals := []refusal{
		{429, spent, "workspace_member_credits_depleted", limit + "Your workspace is out of credits"},
		{429, spent, "workspace_owner_usage_limit_reached", limit + "You hit your spend cap"},
		{429, coded("project_spend_limit_exceeded"), "", limit + "Your API project"},
		{429, coded("credit_balance_exhausted"), "", limit + "Quota exceeded"},
		{429, `{"error":{"type":"usage_not_included"}}`, "", refused + "To use Codex"},
		{402, `{"detail":{"code":"deactivated_workspace"}}`, "", refused + "402 Payment Required: deactivated_workspace"},
		{403, "<html><body>Blocked</body></html>", "", refused + "403 Forbidden"},
		{401, coded("invalid_api_key"), "", "the CLI is not signed in"},
		{429, coded("rate_limit_exceeded"), "", busy + "429 Too Many Requests"},
		{503, coded("server_is_overloaded"), "", busy + "Selected model is at capacity"},
		{502, coded("bad"), "", "the model's service has a fault: 502 Bad Gateway: Its words."},
		{404, coded("model_not_found"), "", "there is no such model: Its words."},
		{400, `{"detail":"The 'x' model is not supported when using Codex with a ChatGPT account."}`, "", "there is no such model: The 'x'"},
		{400, coded("odd"), "", "the model's service refused the request: Its words."},
	}
	onBoth(t, func(t *testing.T, r *rig) {
		var current atomic.Pointer[refusal]
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			f := current.Load()
			w.Header().Set("X-Codex-Rate-Limit-Reached-Type", f.reached)
			w.WriteHeader(f.status)
			fmt.Fprint(w, f.body)
		}))
		defer api.Close()
		path := filepath.Join(r.home, ".codex", "config.toml")
		config, err := os.ReadFile(path)
		r.NoErr(err)
		r.NoErr(hermit.WriteFile(path, []byte(strings.NewReplacer(r.model.URL, api.URL, "retries = 1", "retries = 0").Replace(string(config)))))
		s := r.open(hermit.Spec{})
		for _, f := range refusals {
			current.Store(&f)
			_, err := r.try(s)
			if err == nil || !strings.HasPrefix(err.Error(), f.want) || !strings.HasPrefix(f.want, wrapped(err)) ||
				strings.ContainsAny(err.Error(), "{<\n") || strings.Contains(err.Error(), api.URL) {
				t.Errorf("%d %s: got %v, want %s", f.status, f.body, err, f.want)
			}
		}
	})
}

func TestAModelThatIsNotListedIsTried(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{Model: hermittest.UnknownModel})
		lister := ability[hermit.ModelLister](r, s)
		names, err := lister.Models(t.Context())
		r.NoErr(err)
		r.True(len(names) > 1 && !strings.Contains(strings.Join(names, " "), "auto-review"))
		r.NoErr(lister.CheckModel(t.Context(), "the-providers-own"))
		r.True(!exists(r.home, ".codex", "sessions"))

		_, err = r.try(s)
		r.True(errors.Is(err, hermit.ErrUnknownModel))
		r.NoErr(ability[hermit.ModelSetter](r, s).SetModel(t.Context(), "the-providers-own"))
		r.play(s)
		r.Equal(r.lastRequest().Model, "the-providers-own")

		r.model.Close()
		err = lister.CheckModel(t.Context(), hermittest.UnknownModel)
		r.True(err != nil && !errors.Is(err, hermit.ErrUnknownModel))
	})
}

func TestAnUpgradeHoldsTheTurn(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.host.Bin = "no-such-codex"
		_, err := r.host.Open(t.Context(), hermit.Spec{Agent: &r.agent})
		hold, ok := errors.AsType[*hermit.HoldError](err)
		r.True(ok && errors.Is(hold.Cause, exec.ErrNotFound))

		r.host.Bin = ""
		r.wrap(`. "$HOME/state"`)
		s := r.open(hermit.Spec{})
		for state, reason := range map[string]string{
			`exec /no/such/codex`:                         "missing or incomplete",
			`exec node /no/such/codex.js`:                 "missing or incomplete",
			`cp "$CODEX" ~/c.mjs; exec node ~/c.mjs "$@"`: "missing or incomplete", // the launcher without its program
			`ulimit -c 0; ulimit -n 6`:                    "Codex c",
		} {
			r.NoErr(hermit.WriteFile(filepath.Join(r.home, "state"), []byte(state)))
			_, err := r.try(s)
			if hold, ok := errors.AsType[*hermit.HoldError](err); !ok || !strings.Contains(hold.Reason, reason) || hold.Cause == nil {
				t.Errorf("%s: got %v, want a hold that says %q", state, err, reason)
			}
		}
		r.sh(": > state")
		r.Equal(r.play(s).Warnings, nil) // it has not given up on the app server
		r.Equal(len(r.lastRequest().Prompts), 1)
	})
}

func TestADamagedRolloutIsLostAndKept(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		id := r.once(hermit.Spec{}).Session
		stored, err := r.host.Inspect(t.Context(), r.agent.Dir(), id)
		r.NoErr(err)
		path := stored.Paths[0]
		whole, err := os.ReadFile(path)
		r.NoErr(err)
		resume := func() error {
			s := r.open(hermit.Spec{Resume: id})
			_, err := r.try(s)
			r.NoErr(s.Close())
			r.True(err != nil && strings.Count(err.Error(), filepath.Base(path)) == 1)
			return err
		}

		r.NoErr(os.Chmod(path, 0))
		if os.Geteuid() != 0 {
			r.True(!errors.Is(resume(), hermit.ErrSessionLost))
		}
		r.NoErr(os.Chmod(path, 0o600))

		_, headless, _ := strings.Cut(string(whole), "\n")
		for _, damaged := range []string{"", strings.Repeat("\x00", len(whole)), headless, "\xff\xfe\n"} {
			r.NoErr(os.WriteFile(path, []byte(damaged), 0o600))
			r.True(errors.Is(resume(), hermit.ErrSessionLost))
			kept, err := os.ReadFile(path)
			r.NoErr(err)
			r.True(string(kept) == damaged)
		}
	})
}
