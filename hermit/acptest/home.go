package acptest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// Gemini gives a test a server, a scratch home, and the whole environment in
// which the real Gemini CLI uses the two. It skips the test, with the reason, if
// gemini is not installed.
func Gemini(t testing.TB) (model *Server, home string, env []string) {
	t.Helper()
	hermittest.Program(t, "gemini")
	return start(t, (*Server).SetupGemini)
}

// Opencode is like [Gemini], for the real opencode.
func Opencode(t testing.TB) (model *Server, home string, env []string) {
	t.Helper()
	hermittest.Program(t, "opencode")
	return start(t, (*Server).SetupOpencode)
}

func start(t testing.TB, setup func(*Server, string) ([]string, error)) (model *Server, home string, env []string) {
	t.Helper()
	home, env = hermittest.Scratch(t)
	model = NewServer()
	t.Cleanup(model.Close)
	extra, err := setup(model, home)
	if err != nil {
		t.Fatal(err)
	}
	return model, home, append(env, extra...)
}

// SetupGemini makes home/.gemini, with one retry and no analytics or updates,
// and returns the variables that point Gemini CLI at this server. home must be
// a scratch folder and the CLI's HOME: its settings are replaced.
func (s *Server) SetupGemini(home string) (env []string, err error) {
	const settings = `{
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 2}
}
`
	env = []string{"GEMINI_API_KEY=" + madeUpKey, "GOOGLE_GEMINI_BASE_URL=" + s.URL}
	return env, writeFile(filepath.Join(home, ".gemini", "settings.json"), settings)
}

// SetupOpencode makes home/.config/opencode, in which this server provides the
// models "scripted/first", the default, and "scripted/second". It returns the
// variables that stop opencode's updates and downloads. home must be a scratch
// folder and the CLI's HOME: its settings are replaced.
func (s *Server) SetupOpencode(home string) (env []string, err error) {
	const model = `{"limit": {"context": 200000, "output": 4000}, "modalities": {"input": ["text", "image"], "output": ["text"]}}`
	settings := fmt.Sprintf(`{
  "model": "scripted/first",
  "enabled_providers": ["scripted"],
  "share": "disabled",
  "provider": {"scripted": {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": %q, "apiKey": %q},
    "models": {"first": %s, "second": %s}
  }}
}
`, s.URL+"/v1", madeUpKey, model, model)
	env = []string{"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1", "npm_config_offline=true"}
	return env, writeFile(filepath.Join(home, ".config", "opencode", "opencode.json"), settings)
}

func writeFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}
