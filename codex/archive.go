package codex

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/hermitkit/hermitkit/hermit"
)

// Transcripts lists the threads that began in dir, oldest first. Each includes
// the rollouts of its sub-agents and the images that any of them generated.
// Threads that the user has archived are left out. The first call reads the
// start of every rollout, and later ones only of new rollouts.
func (h *Host) Transcripts(ctx context.Context, dir string) ([]hermit.Transcript, error) {
	home, err := h.store()
	if err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	h.index.Lock()
	defer h.index.Unlock()
	if err := h.index.update(ctx, home); err != nil {
		return nil, fmt.Errorf("list Codex's sessions: %w", err)
	}
	var all []hermit.Transcript
	for _, name := range slices.Compact([]string{dir, realPath(dir)}) {
		for _, root := range h.index.byDir[name] {
			if t, ok := describe(home, h.index.family(root)); ok {
				all = append(all, t)
			}
		}
	}
	return all, nil
}

// Inspect describes a thread. Codex does not file threads by folder, so the
// folder is not used.
func (h *Host) Inspect(ctx context.Context, _, id string) (hermit.Transcript, error) {
	t, err := h.lookUp(ctx, id)
	if err == nil {
		t.Context, t.LastPrompt = readTokens(t.Paths[0]).Last.Total, lastPrompt(t.Paths[0], 0)
		t.FirstPrompt = firstPrompt(t.Paths[0])
	}
	return t, err
}

// InUse implements [hermit.Occupancy]. A thread is also in use while a fork of it
// is stored, since Codex reads the fork's earlier history from its rollout.
func (h *Host) InUse(ctx context.Context, id string) (bool, error) {
	t, err := h.lookUp(ctx, id)
	h.index.Lock()
	defer h.index.Unlock()
	return t.InUse || h.index.forked[t.ID], err
}

// Location implements [hermit.Locator].
func (h *Host) Location() (string, error) { return h.store() }

// Relocate implements [hermit.Relocator].
func (h *Host) Relocate(env []string) hermit.Archive {
	home, err := h.home(hermit.ChildEnv(h.Env, env...))
	if own, _ := h.store(); err != nil || home == own { // h reports the error when it is used
		return h
	}
	stored, _ := h.elsewhere.LoadOrStore(home, &Host{Home: home}) // kept for its index
	other, _ := stored.(*Host)
	return other
}

func (h *Host) lookUp(ctx context.Context, id string) (hermit.Transcript, error) {
	home, err := h.store()
	if err != nil {
		return hermit.Transcript{}, err
	}
	x := &h.index
	x.Lock()
	defer x.Unlock()
	// A thread that has not been written since the last update has no new
	// sub-agents, so that a sweep need not list a folder for each of its moves.
	if root, ok := x.byID[id]; ok {
		if t, ok := describe(home, x.family(root)); ok && x.updated.Sub(t.Modified) > clockSlack {
			return t, nil
		}
	}
	if err := x.update(ctx, home); err != nil {
		return hermit.Transcript{}, fmt.Errorf("list Codex's sessions: %w", err)
	}
	if root, ok := x.byID[id]; ok {
		if t, ok := describe(home, x.family(root)); ok {
			return t, nil
		}
	}
	return hermit.Transcript{}, fmt.Errorf("%w: %s has no Codex session %q", hermit.ErrSessionLost, home, id)
}

// store is the home of sessions that were given no environment of their own.
func (h *Host) store() (string, error) {
	if h.Env == nil {
		return h.home(os.Environ())
	}
	return h.home(h.Env)
}

// describe is false if the first rollout of the family has gone.
func describe(home string, family []header) (hermit.Transcript, bool) {
	t := hermit.Transcript{ID: family[0].ID, Dir: family[0].Dir}
	for i, member := range family {
		info, err := os.Lstat(member.path)
		if err != nil || !info.Mode().IsRegular() {
			if i == 0 {
				return t, false
			}
			continue
		}
		t.Paths = append(t.Paths, member.path)
		if images := imageDir(home, member.ID); images != "" {
			t.Paths = append(t.Paths, images)
		}
		if info.ModTime().After(t.Modified) {
			t.Modified = info.ModTime()
		}
		t.InUse = t.InUse || hasWriter(home, member.ID)
	}
	return t, true
}

// hasWriter tries the lock that Codex holds on an open thread. The file alone
// says nothing, as it stays after a kill. In doubt, the thread is in use.
func hasWriter(home, id string) bool {
	lock := flock.New(filepath.Join(home, "thread-writer-locks", id+".lock"), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}
