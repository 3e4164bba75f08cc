package claude

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// addsToPrompt reports whether the launch has words of ours for the system prompt.
func (p *plan) addsToPrompt(rules roleRules) bool {
	return rules.wording != "" || p.spec.InProject() || p.hasOwnWording()
}

// hasOwnWording reports whether some of those words are this session's alone.
func (p *plan) hasOwnWording() bool { return p.spec.Instructions != "" || len(p.spec.Folders) > 0 }

// writePrompt stores what is added to the system prompt. In order, that is the
// persona if the CLI cannot find it from a project, the texts of the user's flags,
// the instructions, the role's wording, and the further folders.
func (p *plan) writePrompt(theirs []string, rules roleRules) (path string, err error) {
	parts := slices.Concat(theirs, []string{p.spec.Instructions, rules.wording, folderWording(p.spec.Folders)})
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	text := strings.Join(parts, "\n\n")
	var persona string
	if p.spec.InProject() {
		persona, err = p.spec.Agent.Persona(p.cli().Instructions)
		if err != nil {
			return "", err
		}
		persona += "\n"
	}
	switch {
	case p.hasOwnWording():
		return p.writeTemp([]byte(persona+text), wordingExt)
	case persona == "":
		return p.write([]byte(text), ".md")
	}
	// The persona is no part of the name, or each edit of the memory would leave a file.
	sum := sha256.Sum256([]byte(text))
	path = p.private(fmt.Sprintf("%x-persona.md", sum[:8]))
	return path, hermit.WriteFile(path, []byte(persona+text))
}

// folderWording extends a role's words about the working directory.
func folderWording(folders []string) string {
	if len(folders) == 0 {
		return ""
	}
	return fmt.Sprintf("These folders count as part of your working directory, under the same rules: %q", folders)
}
