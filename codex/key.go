package codex

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/hermit"
)

// keyVariable signs "codex exec" in. The app server and the interface ignore it,
// and would spend the allowance of whoever is signed in to Codex's home.
const keyVariable = "CODEX_API_KEY"

// ownKey returns the key that this session was given for itself, if any.
func (p plan) ownKey() string {
	if len(p.Env) == 0 {
		return ""
	}
	return hermit.Getenv(p.Env, keyVariable)
}

// keySettings keep a login with the key in the server's memory, and so leave the
// stored one alone.
func (p plan) keySettings() []string {
	if p.ownKey() == "" {
		return nil
	}
	return []string{"-c", `cli_auth_credentials_store="ephemeral"`}
}

func (c *client) signIn(ctx context.Context) error {
	if c.key == "" {
		return nil
	}
	type login struct {
		Type string `json:"type"`
		Key  string `json:"apiKey"`
	}
	if _, err := call[struct{}](ctx, c, "account/login/start", login{"apiKey", c.key}); err != nil {
		return fmt.Errorf("sign in with %s: %w", keyVariable, err)
	}
	return nil
}

// checkTerminalLogin refuses an interface that would run on the wrong account.
func (p plan) checkTerminalLogin() error {
	if p.ownKey() == "" {
		return nil
	}
	var config struct {
		Provider  string `toml:"model_provider"`
		Providers map[string]struct {
			OpenAI bool `toml:"requires_openai_auth"`
		} `toml:"model_providers"`
	}
	_, _ = toml.DecodeFile(filepath.Join(p.home, "config.toml"), &config) // it need not exist
	if provider, own := config.Providers[config.Provider]; own && !provider.OpenAI {
		return nil
	}
	return errors.New("the interface of Codex ignores " + keyVariable + ", and would use another account: " +
		"give the agent a CODEX_HOME instead, and store the key there with `codex login --with-api-key`")
}
