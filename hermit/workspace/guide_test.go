package workspace_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

// serve does to agents what a fleet with the part does as it starts.
func (r root) serve(members ...fleet.Member) {
	var w fleet.Wiring
	r.is.NoErr(workspace.Part{}.Join(context.Background(), new(fleet.Fleet), &w))
	for _, m := range members {
		w.Middleware[0](m)
	}
}

// age makes a workspace as the first release did.
func (r root) age(name, tools string) {
	r.write(name+"/TOOLS.md", tools)
	r.is.NoErr(errors.Join(os.Remove(r.path(name+"/HERMITCTL.md")), os.RemoveAll(hermit.Agent{Root: r.Root, Name: name}.Private("guided"))))
}

func TestAnOlderWorkspaceGetsTheGuideAndKeepsItsEdits(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	first, err := os.ReadFile("testdata/first-TOOLS.md")
	is.NoErr(err)
	plain, edited := r.create("plain", settings{}), r.create("edited", settings{})
	tools, guide, own := r.read("plain/TOOLS.md"), r.read("plain/HERMITCTL.md"), string(first)+"The printer is upstairs."
	r.age("plain", string(first))
	r.age("edited", own)
	for range 2 {
		r.serve(plain, edited)
		is.Equal(r.read("plain/TOOLS.md"), tools)
		is.Equal(r.read("edited/TOOLS.md"), own+"\n\n@HERMITCTL.md\n")
		is.Equal(r.read("edited/HERMITCTL.md"), guide)
	}

	r.write("edited/TOOLS.md", "No guide for me.")
	r.write("edited/HERMITCTL.md", guide[:300])
	r.write("plain/HERMITCTL.md", "My own notes.")
	r.serve(plain, edited)
	is.Equal(r.read("edited/TOOLS.md"), "No guide for me.")
	is.Equal(r.read("edited/HERMITCTL.md"), guide)
	is.Equal(r.read("plain/HERMITCTL.md"), "My own notes.")
}

func TestTheGuideReachesTheModelOfAnOlderAgent(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, r := is.New(t), newRoot(t)
			host, shown := realHost(t, name)
			parent, clone := r.create("elder", settings{Host: name}), r.create("younger", settings{Parent: "elder"})
			r.age("elder", "The printer is upstairs.")
			is.NoErr(os.Remove(r.path("younger/HERMITCTL.md")))
			r.serve(clone, parent)
			for _, m := range []fleet.Member{parent, clone} {
				session, err := host.Open(t.Context(), hermit.Spec{Agent: &m.Agent, Role: hermit.FullAccess})
				is.NoErr(err)
				_, err = session.Turn(t.Context(), hermit.Prompt{Text: "hello"})
				is.NoErr(errors.Join(err, session.Close()))
				is.True(strings.Contains(shown(), "hermitctl remind") && strings.Contains(shown(), "The printer is upstairs."))
			}
		})
	}
}
