package codex_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// useProject has the agent work in a repository whose only instructions are in file.
func (r *rig) useProject(file string) {
	r.sh(`echo @MEMORY.md > hermits/asst/AGENTS.md; echo likes-tea > hermits/asst/MEMORY.md
		git init -q app; cd app; echo use-tabs > ` + file + `; git add .; ` + commit + `first`)
	r.agent.Project = filepath.Join(r.home, "app")
}

// told counts a word in all that the model was last given.
func (r *rig) told(word string) int { return strings.Count(r.lastRequest().Body, word) }

func TestAProjectKeepsThePersonaInView(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.useProject("CLAUDE.md")
		spec := hermit.Spec{Role: hermit.Impl}
		s := r.open(spec)
		first := r.play(s, step{Shell: `touch ../outside; ` + commit + `second`})
		r.Equal(first.Warnings, nil)
		r.True(!exists(r.home, "outside"))
		r.Equal(r.sh("git -C app log -1 --format=%s"), "second")
		transcript, err := r.host.Inspect(t.Context(), r.agent.Project, first.Session)
		r.NoErr(err)
		r.True(strings.HasPrefix(transcript.LastPrompt, "go "))
		r.Equal(transcript.FirstPrompt, transcript.LastPrompt)

		r.play(s, step{Shell: `echo likes-coffee > "$HERMIT_WORKSPACE/MEMORY.md"`})
		r.Equal(r.told("use-tabs"), 1)
		r.Equal(r.told("likes-tea"), 1)
		r.play(s)
		const edited = `MEMORY.md:\n\nlikes-coffee`
		r.Equal(r.told(edited), 1)
		r.NoErr(s.Close())

		spec.Resume = first.Session
		r.Equal(r.once(spec, step{Shell: `touch "$HERMIT_WORKSPACE/resumed"`}).Warnings, nil)
		r.Equal(r.told(edited), 1)
		r.True(exists(r.agent.Dir(), "resumed"))

		protocol := r.host.Protocol
		r.host.Protocol = codex.AppServer
		s = r.open(spec)
		_, err = s.Turn(t.Context(), hermit.Prompt{Compact: true})
		r.NoErr(err)
		r.NoErr(s.Close())
		r.host.Protocol = protocol
		spec.Role = hermit.Restricted
		r.once(spec, step{Shell: `touch made "$HERMIT_WORKSPACE/made"`})
		last := r.lastRequest()
		r.True(strings.Contains(last.System+last.Prompt, "likes-coffee"))
		r.True(strings.Contains(last.System, "tagged agent_instructions"))
		r.True(!exists(r.agent.Dir(), "made"))

		r.Equal(r.sh("git -C app status --porcelain --ignored; ls -A app"), ".git\nCLAUDE.md")
		r.True(!strings.Contains(r.sh("cat .codex/config.toml"), "trust_level"))
	})
}

func TestATurnWaitsForAProjectThatIsGone(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.useProject("AGENTS.md")
		s := r.open(hermit.Spec{Role: hermit.FullAccess})
		first := r.play(s)
		r.sh("rm -rf app")
		_, err := r.try(s)
		r.True(errors.As(err, new(*hermit.HoldError)))
		r.sh("mkdir app")
		r.Equal(r.play(s, step{Shell: "touch made"}).Session, first.Session)
		r.True(exists(r.agent.Project, "made"))
	})
}

func TestTheTerminalHasThePersonaInAProject(t *testing.T) {
	t.Parallel()
	for _, resumed := range []bool{false, true} {
		r := newRig(t)
		spec := hermit.Spec{Role: hermit.Impl}
		if resumed {
			spec.Resume = r.once(spec).Session // in the workspace
		}
		r.useProject("AGENTS.md")
		got := r.launch(spec, "go "+hermittest.Script(step{Shell: `touch here "$HERMIT_WORKSPACE/note"`}), 1)
		r.True(strings.Contains(got.System, "likes-tea") && strings.Contains(got.System, "use-tabs"))
		r.True(strings.Contains(got.System, "Your role in this session is impl"))
		r.True(exists(r.agent.Dir(), "note") && exists(r.agent.Project, "here"))
		ledger, err := r.agent.Ledger()
		r.NoErr(err)
		r.True(len(ledger) == 1 && ledger[0].Session == got.Session)
		r.True(!strings.Contains(r.sh("cat .codex/config.toml"), "trust_level"))
	}
}

func TestASessionInAnyRepositoryGetsItsOnlyInstructions(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.useProject("CLAUDE.md")
		dir := r.agent.Project
		r.agent.Project = ""
		r.once(hermit.Spec{Role: hermit.Reviewer, Dir: dir, Aside: true})
		r.Equal(r.told("use-tabs"), 1)
	})
}
