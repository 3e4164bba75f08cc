package claude

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/hermitkit/hermitkit/hermit"
)

// A store is the CLI's configuration folder.
type store struct {
	dir string
	// config is the path of .claude.json, which is inside the folder only if that is named.
	config string
	// named is the value for CLAUDE_CONFIG_DIR, or "" if the CLI needs none.
	named string
	// fixedKey, if set, takes the place of every project's key.
	fixedKey string
}

func (h *Host) store() (store, error) {
	if h.Env == nil {
		return h.storeFor(os.Environ())
	}
	return h.storeFor(h.Env)
}

func (h *Host) storeFor(env []string) (store, error) {
	home := hermit.Getenv(env, "HOME")
	if runtime.GOOS == "windows" {
		home = hermit.Getenv(env, "USERPROFILE")
	}
	usual := filepath.Join(home, ".claude")
	s := store{
		dir: norm.NFC.String(usual), config: filepath.Join(home, ".claude.json"),
		named: hermit.Getenv(env, "CLAUDE_CONFIG_DIR"), fixedKey: hermit.Getenv(env, "CLAUDE_CODE_PROJECT_DIR_NAME"),
	}
	if s.named == "" && (h.Home == "" || filepath.Clean(h.Home) == usual) {
		if home == "" {
			return s, errors.New("cannot tell where Claude Code keeps its files: set HOME or CLAUDE_CONFIG_DIR")
		}
		return s, nil
	}
	// The user's spelling stands. On macOS the login is filed under its hash, so
	// that a trailing slash less would sign the agent out.
	if h.Home != "" && (s.named == "" || filepath.Clean(h.Home) != filepath.Clean(s.named)) {
		s.named = h.Home
	}
	dir, err := filepath.Abs(s.named)
	if !filepath.IsAbs(s.named) { // the CLI starts in another folder
		s.named = dir
	}
	// On every system the CLI composes the folder's name, except for this one file.
	s.dir = norm.NFC.String(dir)
	s.config = filepath.Join(dir, ".claude.json")
	return s, err
}

// newID returns a random UUID, the only kind of id that the CLI takes.
func newID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func isID(s string) bool {
	for i, c := range s {
		if dash := i == 8 || i == 13 || i == 18 || i == 23; dash != (c == '-') || !strings.ContainsRune("-0123456789abcdefABCDEF", c) {
			return false
		}
	}
	return len(s) == 36
}
