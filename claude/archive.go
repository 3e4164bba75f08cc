package claude

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

const transcriptExt = ".jsonl"

// Transcripts lists the sessions that began in dir. A transcript that cannot be
// read, or records no working directory, is no one's and is left out.
func (h *Host) Transcripts(ctx context.Context, dir string) ([]hermit.Transcript, error) {
	s, err := h.store()
	if err != nil {
		return nil, err
	}
	folder := s.folder(dir)
	info, err := os.Lstat(folder)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	live, err := s.instances()
	if err != nil {
		return nil, err
	}
	var found []hermit.Transcript
	dir = realPath(dir)
	for _, e := range entries {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if id, ok := strings.CutSuffix(e.Name(), transcriptExt); !ok || !isID(id) || !e.Type().IsRegular() {
			continue
		}
		t, err := describe(filepath.Join(folder, e.Name()), live, false)
		if err == nil && t.Dir != "" && (t.Dir == dir || realPath(t.Dir) == dir) {
			found = append(found, t)
		}
	}
	return found, nil
}

// Inspect describes one session. It reads the transcript from its end, and a
// bounded part of it: a prompt further back than that is given as the CLI
// abridged it.
func (h *Host) Inspect(ctx context.Context, dir, id string) (hermit.Transcript, error) {
	s, err := h.store()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return hermit.Transcript{}, err
	}
	path := s.find(dir, id)
	if path == "" {
		return hermit.Transcript{}, lost(id)
	}
	if info, err := os.Lstat(filepath.Dir(path)); err != nil || !info.IsDir() || !isRegular(path) {
		return hermit.Transcript{}, lost(id) // it is behind a link
	}
	live, err := s.instances()
	if err != nil {
		return hermit.Transcript{}, err
	}
	return describe(path, live, true)
}

// InUse implements [hermit.Occupancy].
func (h *Host) InUse(_ context.Context, id string) (bool, error) {
	live, err := h.Instances()
	return slices.ContainsFunc(live, func(in Instance) bool { return in.Session == id }), err
}

// Location implements [hermit.Locator].
func (h *Host) Location() (string, error) {
	s, err := h.store()
	return s.dir, err
}

func describe(path string, live []Instance, withEnd bool) (hermit.Transcript, error) {
	f, err := os.Open(path)
	if err != nil {
		return hermit.Transcript{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return hermit.Transcript{}, err
	}
	t := hermit.Transcript{ID: filepath.Base(sidecar(path)), Dir: firstDir(f), Paths: []string{path}, Modified: info.ModTime()}
	t.InUse = slices.ContainsFunc(live, func(in Instance) bool { return in.Session == t.ID })
	if side, err := os.Lstat(sidecar(path)); err == nil && side.IsDir() {
		t.Paths = append(t.Paths, sidecar(path))
	}
	if withEnd {
		t.FirstPrompt = firstPrompt(io.NewSectionReader(f, 0, reach))
		t.Context, t.LastPrompt, err = readEnd(f, info.Size())
	}
	return t, err
}

// sidecar returns the folder of a transcript's sub-agents and large tool results.
func sidecar(transcript string) string { return strings.TrimSuffix(transcript, transcriptExt) }

func isRegular(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular()
}

func (s store) folder(dir string) string {
	return filepath.Join(s.dir, "projects", cmp.Or(s.fixedKey, ProjectKey(dir)))
}

// find returns the path at which the CLI would find a session, or "".
func (s store) find(dir, id string) string {
	if !isID(id) {
		return ""
	}
	in := func(folder string) string {
		path := filepath.Join(folder, id+transcriptExt)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			return path
		}
		return ""
	}
	if path := in(s.folder(dir)); path != "" {
		return path
	}
	projects, _ := os.ReadDir(filepath.Join(s.dir, "projects"))
	for _, project := range projects {
		if path := in(filepath.Join(s.dir, "projects", project.Name())); path != "" {
			return path
		}
	}
	return ""
}

// Relocate implements [hermit.Relocator].
func (h *Host) Relocate(env []string) hermit.Archive { return h.WithEnv(env) }

// WithEnv returns a copy of h with these KEY=value pairs added to its
// environment, to look at the sessions that had them as Spec.Env.
func (h *Host) WithEnv(env []string) *Host {
	other := *h
	if len(env) > 0 {
		other.Env = hermit.ChildEnv(h.Env, env...)
	}
	return &other
}
