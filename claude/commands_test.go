package claude_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestACommandAddedLaterRunsAndAttachesNoFileUnasked(t *testing.T) {
	r := newRig(t)
	spec := r.spec()
	spec.Role = hermit.Restricted
	s := r.open(spec)
	before := r.say(s, "hello").Session
	private := filepath.Join(r.home, "private.txt")
	r.is.NoErr(os.WriteFile(private, []byte("PRIVATE-WORDS"), 0o600))
	r.write(".claude/skills/ship/SKILL.md", "---\ndescription: Ship it\ndisable-model-invocation: true\n---\nSHIP-BODY $ARGUMENTS\n")

	_, err := r.try(s, hermit.Prompt{Text: "/clear NOTE @" + private, Command: "ship", Args: "to me@example.com @" + private})
	r.is.NoErr(err)
	body := r.last().Body
	r.is.True(strings.Contains(body, "SHIP-BODY to me@example.com") && strings.Contains(body, "/clear NOTE"))
	r.is.True(!strings.Contains(body, "PRIVATE-WORDS"))

	_, err = r.try(s, hermit.Prompt{Command: "clear"})
	r.is.True(errors.Is(err, errors.ErrUnsupported))
	res, err := r.try(s, hermit.Prompt{Command: "context"})
	r.is.NoErr(err)
	r.is.True(strings.Contains(res.Text, "Context Usage"))
	r.is.Equal(res.Session, before)
}
