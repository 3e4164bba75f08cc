package codex

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

var _ hermit.Carrier = (*Host)(nil)

// Storage implements [hermit.Carrier].
func (h *Host) Storage(env []string) (hermit.Storage, error) {
	home, err := h.home(hermit.ChildEnv(h.Env, env...))
	return hermit.Storage{Home: home, Private: []string{
		"auth.json*", ".credentials.json*", ".env", "secrets", "shell_snapshots", "thread-writer-locks", "tmp", ".tmp", "log",
		"*.sqlite*", "sessions", "archived_sessions", "generated_images",
	}}, err
}

// Pack implements [hermit.Carrier]. It takes each thread with its sub-agents, its
// images and the threads that it was forked from. Codex's databases hold absolute
// paths and stay behind: it fills them again from the rollouts.
func (h *Host) Pack(ctx context.Context, c hermit.Cargo) (files []hermit.Parcel, found []string, err error) {
	x := &index{}
	if own, _ := h.store(); own == c.Home {
		x = &h.index
	}
	x.Lock()
	defer x.Unlock()
	if err := x.update(ctx, c.Home); err != nil {
		return nil, nil, fmt.Errorf("list Codex's sessions: %w", err)
	}
	packed := map[string]bool{}
	for next := slices.Clone(c.Sessions); len(next) > 0; next = next[1:] {
		id := next[0]
		rollout := findBase(c.Home, id)
		if packed[id] || rollout == "" {
			continue
		}
		packed[id] = true
		name, err := filepath.Rel(c.Home, rollout)
		if err != nil {
			return nil, nil, err
		}
		files = append(files, hermit.Parcel{Name: filepath.ToSlash(name), Path: rollout})
		if images := imageDir(c.Home, id); images != "" {
			files = append(files, hermit.Parcel{Name: "generated_images/" + id, Path: images})
		}
		if head, _ := readHeader(rollout); head.Origin != "" {
			next = append(next, head.Origin)
		}
		for _, child := range x.byParent[id] {
			next = append(next, child.ID)
		}
	}
	return files, slices.DeleteFunc(slices.Clone(c.Sessions), func(id string) bool { return !packed[id] }), nil
}

// Unpack implements [hermit.Carrier]. A rollout keeps every byte, since a fork
// names a stretch of it.
func (h *Host) Unpack(_ context.Context, _ hermit.Cargo, files []hermit.Parcel) (hermit.Delivery, error) {
	for _, f := range files {
		live, _ := path.Match("sessions/*/*/*/rollout-*.jsonl", f.Name)
		archived, _ := path.Match("archived_sessions/rollout-*.jsonl", f.Name)
		if !live && !archived && !strings.HasPrefix(f.Name, "generated_images/") {
			return hermit.Delivery{}, fmt.Errorf("%q is no part of a conversation of Codex", f.Name)
		}
	}
	return hermit.Delivery{Files: files}, nil
}
