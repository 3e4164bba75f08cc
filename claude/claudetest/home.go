package claudetest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// key is made up. The CLI remembers a key by its last 20 characters.
const key = "claudetest-made-up-key"

// Setup prepares home, a scratch folder that is to be the CLI's HOME, so that
// the CLI asks nothing about onboarding or the key. It returns what to add to
// the environment: the server, a made-up key, no retries, and no other traffic.
func (s *Server) Setup(home string) ([]string, error) {
	config := filepath.Join(home, ".claude.json")
	_, err := os.Stat(config)
	if errors.Is(err, fs.ErrNotExist) {
		answers := `{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["` + key[len(key)-20:] + `"],"rejected":[]}}`
		err = hermit.WriteFile(config, []byte(answers+"\n"))
	}
	return []string{
		"ANTHROPIC_BASE_URL=" + s.URL, "ANTHROPIC_API_KEY=" + key, "CLAUDE_CODE_MAX_RETRIES=0",
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1",
	}, err
}

// Program returns the path of the real claude. It skips the test, with the
// reason, if that is not installed or the user is root.
func Program(t testing.TB) string {
	t.Helper()
	bin := hermittest.Program(t, "claude")
	if os.Geteuid() == 0 {
		hermittest.Skip(t, "needs a user other than root, to whom Claude Code refuses full access")
	}
	return bin
}

// Start gives a test a server, a scratch home, and the whole environment in
// which the real claude uses the two. It skips as Program does.
func Start(t testing.TB) (s *Server, home string, env []string) {
	t.Helper()
	Program(t)
	home, env = hermittest.Scratch(t)
	s = NewServer()
	t.Cleanup(s.Close)
	extra, err := s.Setup(home)
	if err != nil {
		t.Fatal(err)
	}
	return s, home, append(env, extra...)
}
