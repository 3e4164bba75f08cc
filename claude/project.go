package claude

import (
	"crypto/sha256"
	"fmt"

	"github.com/hermitkit/hermitkit/hermit"
)

// addsToPrompt reports whether the launch has words of ours for the system prompt.
func (p *plan) addsToPrompt(rules roleRules) bool { return rules.wording != "" || p.spec.InProject() }

// writePrompt stores what is added to the system prompt: text, and in a project
// the persona, which the CLI cannot find from there.
func (p *plan) writePrompt(text string) (path string, err error) {
	if !p.spec.InProject() {
		return p.write([]byte(text), ".md")
	}
	persona, err := p.spec.Agent.Persona(p.cli().Instructions)
	if err != nil {
		return "", err
	}
	// The persona is no part of the name, or each edit of the memory would leave a file.
	sum := sha256.Sum256([]byte(text))
	path = p.private(fmt.Sprintf("%x-persona.md", sum[:8]))
	return path, hermit.WriteFile(path, []byte(persona+"\n"+text))
}
