package claude

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

const memoryDir = "memory"

var _ hermit.Carrier = (*Host)(nil)

// Storage implements [hermit.Carrier].
func (h *Host) Storage(env []string) (hermit.Storage, error) {
	home, err := h.WithEnv(env).Location()
	return hermit.Storage{Home: home, Private: []string{
		".credentials.json*", ".claude.json*", "../.claude.json*", "backups",
		"projects", "sessions", "session-env", "shell-snapshots", "ide", "debug",
	}}, err
}

// Pack implements [hermit.Carrier]. It takes each transcript with the files of its
// sub-agents and tools, and what Claude Code has memorised about the folder.
func (h *Host) Pack(ctx context.Context, c hermit.Cargo) (files []hermit.Parcel, found []string, err error) {
	s := h.storeAt(c.Home)
	for _, id := range c.Sessions {
		if transcript := s.find(c.Dir, id); transcript != "" {
			found = append(found, id)
			files = append(files, hermit.Parcel{Name: id + transcriptExt, Path: transcript}, hermit.Parcel{Name: id, Path: sidecar(transcript)})
		}
	}
	memory := filepath.Join(s.folder(memoryOwner(c.Dir)), memoryDir)
	return append(files, hermit.Parcel{Name: memoryDir, Path: memory}), found, ctx.Err()
}

// Unpack implements [hermit.Carrier].
func (h *Host) Unpack(_ context.Context, c hermit.Cargo, files []hermit.Parcel) (hermit.Delivery, error) {
	s := h.storeAt(c.Home)
	sessions := filepath.Base(s.folder(c.Dir))
	memory := filepath.Base(s.folder(memoryOwner(c.Dir)))
	var d hermit.Delivery
	for _, f := range files {
		switch first, _, nested := strings.Cut(f.Name, "/"); {
		case first == memoryDir && nested:
			f.Name = path.Join("projects", memory, f.Name)
		case isID(sidecar(first)):
			f.Name = path.Join("projects", sessions, f.Name)
		default:
			return d, fmt.Errorf("%q is no part of a conversation of Claude Code", f.Name)
		}
		d.Files = append(d.Files, f)
	}
	return d, nil
}

func (h *Host) storeAt(home string) store {
	return store{dir: home, fixedKey: hermit.Getenv(h.Env, "CLAUDE_CODE_PROJECT_DIR_NAME")}
}

// memoryOwner returns the folder under whose key the CLI keeps its memory of dir:
// the top of its repository, if it is in one.
func memoryOwner(dir string) string {
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}
