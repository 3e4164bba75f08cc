package hook

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/pane"
)

const scratchMaxAge = 7 * 24 * time.Hour

// userScratch returns the folder, beside the panes' events, in which hooks
// keep notes from one call to the next.
func userScratch(in *Input) (string, error) {
	events, err := pane.UserEvents(in.Env)
	return filepath.Join(filepath.Dir(string(events)), "hooks"), err
}

// note returns the path in userScratch for a key.
func note(in *Input, key ...string) (string, error) {
	dir, err := userScratch(in)
	if err != nil {
		return "", err
	}
	return scratchPath(dir, key...)
}

// scratchPath returns the path in dir for a key, and clears dir of old files.
func scratchPath(dir string, key ...string) (string, error) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > scratchMaxAge {
			_ = os.Remove(filepath.Join(dir, e.Name()))
		}
	}
	sum := sha256.Sum256([]byte(strings.Join(key, "\x00")))
	return filepath.Join(dir, hex.EncodeToString(sum[:12])), os.MkdirAll(dir, 0o700)
}
