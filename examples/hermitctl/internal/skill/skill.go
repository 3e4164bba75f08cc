// Package skill installs the SKILL.md that teaches a CLI to act as coordinator.
// A copy that someone has edited is never replaced or removed.
package skill

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
)

//go:embed SKILL.md
var text string

// A Place is the path of a SKILL.md.
type Place string

// In returns the place in a folder of skills.
func In(dir string) Place { return Place(filepath.Join(dir, "hermit-coordinator", "SKILL.md")) }

// Places returns where host looks, or with "" where each does, in a project or
// with "" for the user.
func Places(project, host string) ([]Place, error) {
	if project != "" {
		if _, err := os.ReadDir(project); err != nil {
			return nil, err
		}
	}
	var places []Place
	for _, entry := range hosts.Known() {
		if entry.Skills == nil || host != "" && host != entry.Name {
			continue
		}
		dir, err := entry.Skills(project)
		if err != nil {
			return nil, err
		}
		places = append(places, In(dir))
	}
	return places, nil
}

// A State is what a Place holds.
type State string

// The states.
const (
	Absent    State = "not installed"
	Installed State = "installed"
	Outdated  State = "outdated" // as another release wrote it
	Edited    State = "edited"   // or not ours at all
)

const sealStart = "\n<!-- installed by hermitctl "

// sealed ends body with its own hash, by which a later release knows it to be unedited.
func sealed(body string) string {
	sum := sha256.Sum256([]byte(body))
	return fmt.Sprintf("%s%s%x -->\n", body, sealStart, sum[:8])
}

// unix undoes what git does to a text file on Windows.
func unix(s string) string { return strings.ReplaceAll(s, "\r\n", "\n") }

// State reads the place.
func (p Place) State() State {
	data, err := os.ReadFile(string(p))
	found := unix(string(data))
	body, _, _ := strings.Cut(found, sealStart)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Absent
	case found != sealed(body):
		return Edited
	case body != unix(text):
		return Outdated
	}
	return Installed
}

func (p Place) edited() error {
	return fmt.Errorf("%s is not as hermitctl wrote it, so it stays: move it away first", p)
}

// Install writes the skill, or brings it up to date.
func (p Place) Install() error {
	switch p.State() {
	case Installed:
		return nil
	case Edited:
		return p.edited()
	}
	return hermit.WriteFile(string(p), []byte(sealed(unix(text))))
}

// Uninstall removes the skill, and its folder if that holds nothing else.
func (p Place) Uninstall() error {
	switch p.State() {
	case Absent:
		return nil
	case Edited:
		return p.edited()
	}
	err := os.Remove(string(p))
	_ = os.Remove(filepath.Dir(string(p)))
	return err
}
