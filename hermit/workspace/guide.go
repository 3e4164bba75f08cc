package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const (
	// guideFile teaches an agent the commands. It is ours, and toolsFile imports it.
	guideFile = "HERMITCTL.md"
	toolsFile = "TOOLS.md"
	// guidedFile, under Agent.Private, says that toolsFile has been given the import.
	// Whoever takes it out again is left alone.
	guidedFile = "guided"
	// firstTools is the SHA-256 of a toolsFile that held the guide itself, unedited.
	firstTools = "6d7a40cc92826ce230f5c75498f9e3a53362a4a5b9150fced863833b041daeb6"
)

// A Part keeps each agent's guide to the commands, HERMITCTL.md, up to date. An
// older workspace gets it by one line at the end of its TOOLS.md.
type Part struct{}

// Sections implements fleet.Part. It has no settings.
func (Part) Sections() []string { return nil }

// Join implements fleet.Part.
func (Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	// Middleware is chosen before an agent's first turn, which Beside is not.
	w.Middleware = append(w.Middleware, func(m fleet.Member) session.Middleware {
		if err := guide(m.Agent); err != nil && f.Log != nil {
			f.Log.Warn("could not update "+guideFile, "agent", m.Agent.Name, "error", err)
		}
		return nil
	})
	return nil
}

// guide leaves alone a workspace that does not load toolsFile, and a guideFile
// that a person wrote.
func guide(a hermit.Agent) error {
	want, _ := templates.ReadFile("templates/" + guideFile) // it is embedded
	heading, _, _ := bytes.Cut(want, []byte("\n"))
	have, err := a.ReadFile(guideFile)
	switch {
	case bytes.Equal(have, want), err == nil && !bytes.Contains(have, heading):
		return nil
	case !errors.Is(err, fs.ErrNotExist) && err != nil:
		return err
	}
	if rules, _ := a.ReadFile("AGENTS.md"); !bytes.Contains(rules, []byte("@"+toolsFile)) {
		return nil
	}
	if err := importGuide(a); err != nil {
		return err
	}
	return a.WriteFile(guideFile, want)
}

func importGuide(a hermit.Agent) error {
	if _, err := os.Lstat(a.Private(guidedFile)); err == nil || a.Parent != "" { // a clone has its parent's
		return nil
	}
	tools, err := a.ReadFile(toolsFile)
	switch {
	case internal.IgnoreMissing(err) != nil, bytes.Contains(tools, []byte("@"+guideFile)):
	case fmt.Sprintf("%x", sha256.Sum256(tools)) == firstTools:
		tools, _ = templates.ReadFile("templates/" + toolsFile)
		err = a.WriteFile(toolsFile, tools)
	default:
		err = a.AppendFile(toolsFile, []byte("\n\n@"+guideFile+"\n"))
	}
	if err != nil {
		return err
	}
	return hermit.WriteFile(a.Private(guidedFile), nil)
}
