package codex_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
)

func TestASessionsOwnKeyOutranksTheStoredLogin(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	_, dir, env := codextest.Start(t)
	home := hermit.Getenv(env, "CODEX_HOME")
	config, err := os.ReadFile(filepath.Join(home, "config.toml"))
	is.NoErr(err)
	signedIn := strings.Replace(string(config), `env_key = "CODEXTEST_API_KEY"`, "requires_openai_auth = true", 1)
	is.NoErr(hermit.WriteFile(filepath.Join(home, "config.toml"), []byte(signedIn)))
	const stored = `{"OPENAI_API_KEY":"usual"}` // which the model refuses
	is.NoErr(hermit.WriteFile(filepath.Join(home, "auth.json"), []byte(stored)))

	key := hermit.Getenv(env, "CODEXTEST_API_KEY")
	spec := hermit.Spec{Dir: dir, Env: []string{"CODEX_API_KEY=" + key}}
	for _, protocol := range []codex.Protocol{codex.AppServer, codex.Exec} {
		s, err := (&codex.Host{Env: env, Protocol: protocol}).Open(t.Context(), spec)
		is.NoErr(err)
		result, err := s.Turn(t.Context(), hermit.Prompt{Text: "hello"})
		is.NoErr(s.Close())
		is.NoErr(err)
		is.Equal(len(result.Warnings), 0) // so it did not fall back to exec
	}
	after, err := os.ReadFile(filepath.Join(home, "auth.json"))
	is.NoErr(err)
	is.Equal(string(after), stored)

	_, err = (&codex.Host{Env: env}).Launch(t.Context(), spec, hermit.Prompt{})
	is.True(err != nil && strings.Contains(err.Error(), "codex login --with-api-key"))
}
