package acp

import (
	"crypto/rand"

	"github.com/hermitkit/hermitkit/hermit"
)

// Opencode returns a host for the opencode on PATH, as the user has set it up.
func Opencode() *Host {
	return &Host{Name: "opencode", Command: []string{"opencode", "acp"}, preset: preset{
		title: "opencode", install: "npm install -g opencode-ai", instructions: "AGENTS.md",
		features: []hermit.Feature{hermit.FeatureFolders, hermit.FeatureFork},
		dialect:  func() dialect { return &opencode{} },
	}}
}

type opencode struct{ plain }

func (o *opencode) prepare(l *launch) error {
	l.env = append(l.env, "OPENCODE_SERVER_PASSWORD="+rand.Text())
	return o.plain.prepare(l)
}

// identify takes the tool's name from the first title.
func (*opencode) identify(c *call) {
	if c.name == "" {
		c.name = c.title
	}
}
