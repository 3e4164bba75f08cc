package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// realHost returns a real CLI on a scripted model, and the last request that
// the model got.
func realHost(t *testing.T, name string) (host hermit.Host, shown func() string) {
	if name == "claude" {
		model, _, env := claudetest.Start(t)
		return &claude.Host{Env: env}, func() string { all := model.Requests(); return all[len(all)-1].Body }
	}
	hermittest.Program(t, "codex")
	home, env := hermittest.Scratch(t)
	model := codextest.NewServer()
	t.Cleanup(model.Close)
	more, err := model.Setup(home)
	is.New(t).NoErr(err)
	return &codex.Host{Env: append(env, more...)}, func() string { all := model.Requests(); return all[len(all)-1].Body }
}

func TestThePersonaReachesTheModel(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, r := is.New(t), newRoot(t)
			host, shown := realHost(t, name)
			parent := r.create("elder", settings{Host: name}).Agent
			clone := r.create("younger", settings{Parent: "elder"}).Agent
			files := strings.Fields("SOUL USER TOOLS MEMORY AGENTS")
			for _, file := range files {
				r.write("elder/"+file+".md", r.read("elder/"+file+".md")+"\nmark-of-"+file+"\n")
			}
			// Codex cuts its instructions at 32 KiB unless told otherwise.
			r.write("elder/MEMORY.md", strings.Repeat("- a lesson\n", 4000)+r.read("elder/MEMORY.md"))

			for _, agent := range []hermit.Agent{parent, clone} {
				turn := func(resume string) string {
					session, err := host.Open(t.Context(), hermit.Spec{Agent: &agent, Role: hermit.FullAccess, Resume: resume})
					is.NoErr(err)
					defer session.Close()
					result, err := session.Turn(t.Context(), hermit.Prompt{Text: "hello"})
					is.NoErr(err)
					return result.Session
				}
				id := turn("")
				for _, file := range files {
					if n := strings.Count(shown(), "mark-of-"+file); n != 1 {
						t.Errorf("%s was shown %s.md %d times", agent.Name, file, n)
					}
				}
				is.Equal(strings.Count(shown(), "Your name is "+agent.Name), 1)
				is.Equal(strings.Contains(shown(), "Your name is elder"), agent == parent)

				edit := "edited-for-" + agent.Name
				r.write("elder/SOUL.md", r.read("elder/SOUL.md")+edit+"\n")
				is.Equal(turn(id), id)
				is.True(strings.Contains(shown(), edit))
			}
		})
	}
}

func TestACloneEditsSharedMemoryAsItIsTold(t *testing.T) {
	for _, name := range []string{"claude", "codex"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, r := is.New(t), newRoot(t)
			host, _ := realHost(t, name)
			r.create("elder", settings{Host: name})
			clone := r.create("younger", settings{Parent: "elder"}).Agent
			is.True(strings.Contains(r.read("younger/IDENTITY.md"), "edit it in `../elder/`"))
			steps := []hermittest.Step{{Tool: "apply_patch", Input: []byte(`"*** Begin Patch\n*** Update File: ../elder/MEMORY.md\n@@\n-# Memory\n+# Learnt\n*** End Patch\n"`)}}
			if path := fmt.Sprintf(`{"file_path":%q`, r.path("elder/MEMORY.md")); name == "claude" {
				steps = []hermittest.Step{
					{Tool: "Read", Input: []byte(path + "}")},
					{Tool: "Edit", Input: []byte(path + `,"old_string":"# Memory","new_string":"# Learnt"}`)},
				}
			}
			session, err := host.Open(t.Context(), hermit.Spec{Agent: &clone, Role: hermit.FullAccess})
			is.NoErr(err)
			defer session.Close()
			_, err = session.Turn(t.Context(), hermit.Prompt{Text: hermittest.Script(append(steps, hermittest.Step{Text: "noted"})...)})
			is.NoErr(err)
			is.True(strings.HasPrefix(r.read("younger/MEMORY.md"), "# Learnt"))
		})
	}
}
