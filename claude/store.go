package claude

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// A store is the CLI's configuration folder.
type store struct {
	dir string
	// config is the path of .claude.json, which is inside dir only if moved.
	config string
	// moved says that the CLI must be told of dir by CLAUDE_CONFIG_DIR.
	moved bool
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
	usual, named := filepath.Join(home, ".claude"), hermit.Getenv(env, "CLAUDE_CONFIG_DIR")
	s := store{dir: usual, config: filepath.Join(home, ".claude.json"), fixedKey: hermit.Getenv(env, "CLAUDE_CODE_PROJECT_DIR_NAME")}
	if named == "" && (h.Home == "" || h.Home == usual) {
		if home == "" {
			return s, errors.New("cannot tell where Claude Code keeps its files: set HOME or CLAUDE_CONFIG_DIR")
		}
		return s, nil
	}
	dir, err := filepath.Abs(cmp.Or(h.Home, named))
	s.dir, s.config, s.moved = dir, filepath.Join(dir, ".claude.json"), true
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
