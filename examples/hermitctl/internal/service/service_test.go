//go:build unix

package service

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
	"howett.net/plist"

	"github.com/hermitkit/hermitkit/hermit"
)

// scratch gives the test a home, and a systemctl that notes its calls and fails
// the one that the file "fail" names.
func scratch(t *testing.T) (s Service, home string) {
	home = t.TempDir()
	for _, name := range slices.Concat(plainVariables, pathVariables, programVariables, secretVariables, loginVariables) {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	t.Setenv("PATH", home)
	const systemctl = "#!/bin/sh\necho \"$2\" >>\"$HOME/calls\"\n[ ! -e \"$HOME/fail-$2\" ]\n"
	is.New(t).NoErr(os.WriteFile(filepath.Join(home, "systemctl"), []byte(systemctl), 0o700))
	return Service{Root: hermit.Root(filepath.Join(home, "hermits")), Program: "/bin/hermitctl"}, home
}

func TestInstallRestartsOnlyForAChangeAndUndoesAFailure(t *testing.T) {
	is := is.New(t)
	s, home := scratch(t)
	install := func() (calls string, err error) {
		_, err = s.Install(t.Context(), false)
		text, _ := os.ReadFile(filepath.Join(home, "calls"))
		is.NoErr(os.Remove(filepath.Join(home, "calls")))
		return strings.Join(strings.Fields(string(text)), " "), err
	}
	for _, want := range []string{"daemon-reload enable restart", "daemon-reload enable start"} {
		calls, err := install()
		is.NoErr(err)
		is.Equal(calls, want)
	}

	working, _ := s.Text()
	s.Env = map[string]string{"TZ": "UTC"}
	is.NoErr(os.WriteFile(filepath.Join(home, "fail-restart"), nil, 0o600))
	_, err := install()
	is.True(err != nil)
	unit, err := os.ReadFile(filepath.Join(home, ".config/systemd/user/hermitkit.service"))
	is.NoErr(err)
	is.Equal(string(unit), string(working))
}

func TestAUnitGetsNoSecret(t *testing.T) {
	is := is.New(t)
	s, home := scratch(t)
	t.Chdir(home)
	t.Setenv("ANTHROPIC_API_KEY", "made-up")
	t.Setenv("CODEX_HOME", "work")
	t.Setenv("CLAUDE_CONFIG_DIR", "/as/spelt/")
	t.Setenv("CLAUDE_BIN", "claude-beta")
	env, err := Environment()
	is.NoErr(err)
	is.Equal(env, map[string]string{"PATH": home, "CODEX_HOME": filepath.Join(home, "work"), "CLAUDE_CONFIG_DIR": "/as/spelt/", "CLAUDE_BIN": "claude-beta"})
	is.True(strings.Contains(s.leftOut()[0], "ANTHROPIC_API_KEY"))

	t.Setenv("TELEGRAM_API_URL", "https://me:made-up@example.org")
	_, err = Environment()
	is.True(err != nil && !strings.Contains(err.Error(), "made-up"))
}

func TestAPathStaysText(t *testing.T) {
	is := is.New(t)
	s, _ := scratch(t)
	s.Root = `/50% "$HOME" <&>`
	unit, err := s.Text()
	is.NoErr(err)
	is.True(strings.Contains(string(unit), `up --root "/50%% \"$$HOME\" <&>"`+"\n"))

	s.Launchd = true
	text, err := s.Text()
	is.NoErr(err)
	var job struct{ ProgramArguments []string }
	_, err = plist.Unmarshal(text, &job)
	is.NoErr(err)
	is.Equal(job.ProgramArguments, []string{s.Program, "up", "--root", string(s.Root)})

	s.Root = "/a\nExecStart=/bin/false"
	_, err = s.Text()
	is.True(err != nil)
}
