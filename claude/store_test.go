package claude_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestTheConfigFolderKeepsItsSpelling(t *testing.T) {
	r := fakeRig(t, "")
	clean := filepath.Join(r.home, "config")
	here, err := os.Getwd()
	r.is.NoErr(err)
	relative, err := filepath.Rel(here, clean)
	r.is.NoErr(err)
	for _, c := range []struct{ variable, home, want string }{
		{clean + "/", "", clean + "/"},
		{clean + "/", clean, clean + "/"},
		{"", clean + "/", clean + "/"},
		{"/elsewhere", clean, clean},
		{relative, "", clean},
		{"", filepath.Join(r.home, ".claude") + "/", ""},
	} {
		r.host.Home = c.home
		r.host.Env = append(r.host.Env, "CLAUDE_CONFIG_DIR="+c.variable)
		r.is.Equal(hermit.Getenv(r.launch(r.spec(), "").Env, "CLAUDE_CONFIG_DIR"), c.want)
	}
}

func TestAConversationResumesUnderDecomposedNames(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{"CLAUDE_CONFIG_DIR", "HOME"} {
		t.Run(variable, func(t *testing.T) {
			r := newRig(t)
			folder := filepath.Join(r.home, "cafe\u0301")
			r.agent.Root = hermit.Root(filepath.Join(folder, "fleet"))
			r.is.NoErr(os.MkdirAll(r.agent.Dir(), 0o700))
			r.host.Env = append(r.host.Env, variable+"="+folder+"/")
			s := r.open(r.spec())
			id := r.say(s, "hello").Session
			r.is.NoErr(s.Close())
			stored, err := r.host.Transcripts(t.Context(), r.agent.Dir())
			r.is.NoErr(err)
			r.is.Equal(len(stored), 1)
			r.say(r.open(r.resuming(id)), "again")
			r.is.Equal(r.last().Prompts, []string{"hello", "again"})
		})
	}
}
