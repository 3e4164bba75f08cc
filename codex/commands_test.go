package codex_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestASkillAddedLaterRuns(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{Role: hermit.Impl})
		res, err := s.Turn(t.Context(), hermit.Prompt{Text: "hello"})
		r.NoErr(err)
		r.NoErr(r.agent.WriteFile(filepath.Join(".agents", "skills", "ship", "SKILL.md"), []byte("---\nname: ship\ndescription: Ship it\n---\nSHIP-BODY\n")))
		_, err = s.Turn(t.Context(), hermit.Prompt{Text: "A note.", Command: "ship", Args: "now"})
		r.NoErr(err)
		body := r.lastRequest().Body
		r.True(strings.Contains(body, "SHIP-BODY") && strings.Contains(body, `A note.\n\n$ship now`))

		stored, err := r.host.Inspect(t.Context(), "", res.Session)
		r.NoErr(err)
		r.Equal(stored.FirstPrompt, "hello")
	})
}
