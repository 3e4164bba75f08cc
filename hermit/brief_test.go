package hermit_test

import (
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// briefed returns the words of a file that Brief wrote, less its first line.
func briefed(root hermit.Root, name string) string {
	_, text, _ := strings.Cut(fileIn(root, name), "\n")
	return strings.Join(strings.Fields(text), " ")
}

func TestBriefInlinesImportsFromTheWorkspaceOnce(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, map[string]string{
		"a/AGENTS.md":  "\ufeff@SOUL.md \r\n@docs/a.md\r\n@SOUL.md\n```\n@USER.md\n```\n@missing.md\n@../secret\n@link.md\n@/USER.md\n@AGENTS.override.md",
		"a/SOUL.md":    "\ufeffsoul\r\n@AGENTS.md",
		"a/docs/a.md":  "@b.md",
		"a/docs/b.md":  "nested",
		"a/USER.md":    "user",
		"a/link.md":    "-> ../secret",
		"secret":       "leaked",
		"a/CLAUDE.md":  "@AGENTS.md",
		"a/unnamed.md": "unnamed",
	})
	a := hermit.Agent{Root: root, Name: "a"}
	for range 2 {
		is.NoErr(a.Brief("AGENTS.md"))
		is.Equal(briefed(root, "a/AGENTS.override.md"),
			"Contents of SOUL.md: soul Contents of docs/a.md: Contents of docs/b.md: nested ``` @USER.md ``` @missing.md @../secret @link.md @/USER.md")
	}
	is.NoErr(a.Brief("CLAUDE.md"))
	is.Equal(fileIn(root, "a/CLAUDE.md"), "@AGENTS.md")

	is.NoErr(a.WriteFile("AGENTS.md", []byte("no imports")))
	is.NoErr(a.Brief("AGENTS.md"))
	is.Equal(fileIn(root, "a/AGENTS.override.md"), "") // it would hide AGENTS.md
}

func TestBriefGivesACloneItsParentsTextWithItsOwnFiles(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, map[string]string{
		"p/CLAUDE.md": "rules\n@SOUL.md\n@IDENTITY.md", "p/SOUL.md": "shared", "p/IDENTITY.md": "parent",
		"c/SOUL.md": "-> ../p/SOUL.md", "c/IDENTITY.md": "clone",
	})
	is.NoErr(hermit.Agent{Root: root, Name: "c", Parent: "p"}.Brief("CLAUDE.md"))
	is.Equal(briefed(root, "c/CLAUDE.md"), "rules Contents of SOUL.md: shared Contents of IDENTITY.md: clone")
}

func TestBriefLeavesAPersonsFileAlone(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, map[string]string{
		"p/CLAUDE.md": "@SOUL.md", "c/AGENTS.md": "@SOUL.md", "c/SOUL.md": "soul", "c/CLAUDE.md": "mine", "c/AGENTS.override.md": "mine",
	})
	c := hermit.Agent{Root: root, Name: "c", Parent: "p"}
	is.NoErr(c.Brief("CLAUDE.md"))
	is.NoErr(c.Brief("AGENTS.md"))
	is.Equal(fileIn(root, "c/CLAUDE.md")+fileIn(root, "c/AGENTS.override.md"), "minemine")
}
