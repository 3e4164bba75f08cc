package adopt

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/timers"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

type stage string

const (
	adopting stage = "adopting"
	adopted  stage = "adopted"
	undoing  stage = "undoing"
)

// A record is all that adoption does to one agent. It is on disk before any of
// it is done, and each step can be repeated, forwards and backwards.
type record struct {
	Stage stage          `json:"stage"`
	Host  string         `json:"host"`
	Allow []fleet.UserID `json:"allow"`
	// Token is the fingerprint of the token to copy, if any.
	Token string `json:"token,omitempty"`
	// Access is the plugin's file, in which a launch replaces Listed by Allow.
	Access   string          `json:"access,omitempty"`
	Listed   json.RawMessage `json:"listed,omitempty"`
	Bridge   bool            `json:"bridge,omitempty"`
	Timers   []timer         `json:"timers,omitempty"`
	Edits    []edit          `json:"edits,omitempty"`
	Settings string          `json:"settings"`
	Notes    []string        `json:"notes,omitempty"`
}

type timer struct {
	timers.Unit
	Was timers.Switch `json:"was"`
	// Replaced says that the fleet does its work, so that it must stay off.
	Replaced bool `json:"replaced,omitempty"`
}

func recordPath(a hermit.Agent) string { return a.Private("adoption.json") }

// load returns nil for an agent that has no record.
func load(a hermit.Agent) (r *record, err error) {
	_, err = readJSON(recordPath(a), &r)
	return r, err
}

func (r *record) save(a hermit.Agent, s stage) error {
	r.Stage = s
	return writeJSON(recordPath(a), r)
}

func writeJSON[T any](path string, v T) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return hermit.WriteFile(path, append(data, '\n'))
}

func fingerprint(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// An edit puts a header on top of a file that people write.
type edit struct {
	// File is relative to the root. From, if set, is its name before.
	File   string `json:"file"`
	From   string `json:"from,omitempty"`
	Header string `json:"header"`
	// Before is nil if there was no file.
	Before []byte `json:"before"`
	// What says what the header means.
	What string `json:"what"`
}

func (e edit) apply(root hermit.Root) error {
	path := filepath.Join(string(root), e.File)
	if e.From != "" {
		if err := move(filepath.Join(string(root), e.From), path); err != nil {
			return err
		}
	}
	text, err := readText(path)
	if err != nil || bytes.HasPrefix(text, []byte(e.Header)) {
		return err
	}
	return hermit.RewriteFile(path, append([]byte(e.Header), text...))
}

// revert keeps what was written under the header since. It reports false if the
// header itself has been changed, and so is still there.
func (e edit) revert(root hermit.Root) (clean bool, err error) {
	path := filepath.Join(string(root), e.File)
	text, err := readText(path)
	rest, ours := bytes.CutPrefix(text, []byte(e.Header))
	untouched := bytes.Equal(rest, toText(e.Before))
	switch {
	case err != nil || !ours:
	case !untouched:
		err = hermit.RewriteFile(path, rest)
	case e.Before == nil:
		err = os.Remove(path)
	default:
		err = hermit.RewriteFile(path, e.Before)
	}
	if err == nil && e.From != "" {
		err = move(path, filepath.Join(string(root), e.From))
	}
	return ours || untouched || text == nil, err
}

// move does nothing if from is gone, or to is taken.
func move(from, to string) error {
	if _, err := os.Lstat(to); err == nil {
		return nil
	}
	return ignoreMissing(os.Rename(from, to))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
