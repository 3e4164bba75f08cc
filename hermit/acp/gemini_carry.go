package acp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// geminiMarker is the file that says which working directory a folder under
// .gemini/tmp is for. The CLI finds a folder by it that projects.json lacks.
const geminiMarker = ".project_root"

type geminiCarrier struct{}

func (geminiCarrier) Storage(env []string) (hermit.Storage, error) {
	home := cmp.Or(hermit.Getenv(env, "GEMINI_CLI_HOME"), userHome(env))
	if home == "" {
		return hermit.Storage{}, errors.New("cannot tell where Gemini CLI keeps its files: set HOME or GEMINI_CLI_HOME")
	}
	return hermit.Storage{Home: filepath.Join(home, ".gemini"), Private: []string{
		"oauth_creds.json*", "google_accounts.json", "*-tokens*.json", "*credentials.json", ".env", "projects.json*", "tmp", "history",
	}}, nil
}

func (geminiCarrier) Pack(ctx context.Context, c hermit.Cargo) (files []hermit.Parcel, found []string, err error) {
	projects := filepath.Join(c.Home, "tmp")
	add := func(project string, names ...string) {
		for _, name := range names {
			files = append(files, hermit.Parcel{Name: name, Path: filepath.Join(projects, project, filepath.FromSlash(name))})
		}
	}
	own := geminiProject(c.Home, c.Dir)
	add(own, "memory")
	// The working directory's own come first, since an earlier one may have a stale copy.
	chats, _ := fs.Glob(os.DirFS(projects), own+"/chats/session-*") // the patterns are sound
	if !c.FindOnly {
		others, _ := fs.Glob(os.DirFS(projects), "*/chats/session-*")
		chats = append(chats, slices.DeleteFunc(others, func(chat string) bool { return strings.HasPrefix(chat, own+"/") })...)
	}
	for _, id := range c.Sessions {
		if len(id) < 8 || strings.ContainsAny(id, `./\`) {
			continue
		}
		holder := ""
		for _, chat := range chats {
			project, name, _ := strings.Cut(chat, "/")
			if (holder == "" || holder == project) && strings.Contains(name, id[:8]) && geminiSession(filepath.Join(projects, chat)) == id {
				holder = project
				add(project, name)
			}
		}
		if holder != "" {
			found = append(found, id)
			add(holder, "chats/"+id, "tool-outputs/session-"+id, id)
		}
	}
	return files, found, ctx.Err()
}

func (geminiCarrier) Unpack(_ context.Context, c hermit.Cargo, files []hermit.Parcel) (hermit.Delivery, error) {
	project := path.Join("tmp", geminiProject(c.Home, c.Dir))
	marker := hermit.Parcel{Name: path.Join(project, geminiMarker), Path: filepath.Join(c.Scratch, geminiMarker)}
	d := hermit.Delivery{Files: []hermit.Parcel{marker}}
	for _, f := range files {
		first, _, nested := strings.Cut(f.Name, "/")
		if !nested || !slices.Contains([]string{"chats", "tool-outputs", "memory"}, first) && !slices.Contains(c.Sessions, first) {
			return d, fmt.Errorf("%q is no part of a conversation of Gemini CLI", f.Name)
		}
		d.Files = append(d.Files, hermit.Parcel{Name: path.Join(project, f.Name), Path: f.Path})
	}
	return d, os.WriteFile(marker.Path, []byte(geminiSpelling(c.Dir)), 0o600)
}

// geminiProject names the folder that the CLI has for dir, or else a new one.
func geminiProject(home, dir string) string {
	dir = geminiSpelling(dir)
	projects, _ := os.ReadDir(filepath.Join(home, "tmp")) // there may be none
	for _, p := range projects {
		if owner, _ := os.ReadFile(filepath.Join(home, "tmp", p.Name(), geminiMarker)); strings.TrimSpace(string(owner)) == dir {
			return p.Name()
		}
	}
	sum := sha256.Sum256([]byte(dir))
	return fmt.Sprintf("agent-%x", sum[:6])
}

func geminiSpelling(dir string) string {
	if runtime.GOOS == "windows" {
		return strings.ToLower(dir)
	}
	return dir
}

// geminiSession returns the id in a chat's first record, or "".
func geminiSession(chat string) string {
	f, err := os.Open(chat)
	if err != nil {
		return ""
	}
	defer f.Close()
	var first struct{ SessionID string }
	_ = json.NewDecoder(io.LimitReader(f, 64<<20)).Decode(&first) // a damaged one is no one's
	return first.SessionID
}
