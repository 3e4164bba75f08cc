package acp

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
)

// Gemini returns a host for the Gemini CLI on PATH, as the user has set it up.
func Gemini() *Host {
	return &Host{Name: "gemini", Command: []string{"gemini", "--acp"}, preset: preset{
		title: "Gemini CLI", install: "npm install -g @google/gemini-cli", instructions: "GEMINI.md",
		features: []hermit.Feature{hermit.FeatureInstructions, hermit.FeatureFolders},
		dialect:  func() dialect { return gemini{} },
	}}
}

type gemini struct{ plain }

func (gemini) prepare(l *launch) error {
	// In a folder that it does not trust, it drops its instructions and our servers.
	l.env = append(l.env, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true")
	folders := l.folders()
	if l.instructions != "" {
		path, err := l.write("instructions/GEMINI.md", l.instructions)
		if err != nil {
			return err
		}
		folders = append([]string{filepath.Dir(path)}, folders...)
	}
	for _, folder := range folders {
		if strings.Contains(folder, ",") {
			return fmt.Errorf("the folder %q has a comma, which Gemini CLI cannot be given: %w", folder, errors.ErrUnsupported)
		}
		l.argv = append(l.argv, "--include-directories="+folder)
	}
	l.argv = append(l.argv, "--approval-mode=yolo")
	return nil
}

// identify makes up for a program that sends neither a tool's name nor its input.
func (gemini) identify(c *call) {
	if name, _, found := strings.Cut(c.id, "__"); found {
		c.name = name
	}
	if c.kind == sdk.ToolKindExecute && c.input == nil {
		c.input, _ = json.Marshal(map[string]string{"command": c.title}) // strings cannot fail
	}
}
