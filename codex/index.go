package codex

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// clockSlack is how coarse a file system's times may be.
const clockSlack = 2 * time.Second

// An index knows the header of every rollout. Codex files them by day and not
// by working directory, so without it each agent would open every file. Headers
// never change, and a day's folder is read again only when it has.
type index struct {
	sync.Mutex
	days     map[string]day
	updated  time.Time
	byID     map[string]header
	byDir    map[string][]header // without the sub-agents, which go with their parent
	byParent map[string][]header
	// forked has the threads whose rollout holds the start of another's history.
	forked map[string]bool
}

type day struct {
	// settled is the folder's time, if a later change is sure to alter that.
	settled time.Time
	headers map[string]header // by file name
}

func (x *index) update(ctx context.Context, home string) error {
	now := time.Now()
	folders, err := dayFolders(home)
	if err != nil {
		return err
	}
	days, changed := map[string]day{}, len(folders) != len(x.days)
	for _, folder := range folders {
		if err := ctx.Err(); err != nil {
			return err
		}
		info, err := os.Lstat(folder)
		if err != nil {
			return err
		}
		d := x.days[folder]
		if !d.settled.Equal(info.ModTime()) {
			var whole bool
			if d, whole, err = readDay(folder, d); err != nil {
				return err
			}
			if changed = true; whole && now.Sub(info.ModTime()) > clockSlack {
				d.settled = info.ModTime()
			}
		}
		days[folder] = d
	}
	x.days, x.updated = days, now
	if changed {
		x.link()
	}
	return nil
}

// dayFolders lists sessions/*/*/* and follows no link in it.
func dayFolders(home string) ([]string, error) {
	folders := []string{realPath(filepath.Join(home, "sessions"))}
	for range 3 {
		var inner []string
		for _, folder := range folders {
			entries, err := os.ReadDir(folder)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			for _, e := range entries {
				if e.IsDir() {
					inner = append(inner, filepath.Join(folder, e.Name()))
				}
			}
		}
		folders = inner
	}
	return folders, nil
}

// readDay reads the headers that old lacks. whole is false if one could not be
// read, as happens while Codex is still writing it.
func readDay(folder string, old day) (d day, whole bool, err error) {
	entries, err := os.ReadDir(folder)
	d.headers, whole = make(map[string]header, len(entries)), true
	for _, e := range entries {
		name := e.Name()
		if !e.Type().IsRegular() || !strings.HasPrefix(name, "rollout-") || !strings.HasSuffix(name, ".jsonl") {
			continue
		}
		h, ok := old.headers[name]
		if !ok {
			h, ok = readHeader(filepath.Join(folder, name))
		}
		if ok {
			d.headers[name] = h
		}
		whole = whole && ok
	}
	return d, whole, err
}

func (x *index) link() {
	x.byID, x.byDir, x.byParent = map[string]header{}, map[string][]header{}, map[string][]header{}
	x.forked = map[string]bool{}
	for _, d := range x.days {
		for _, h := range d.headers {
			x.byID[h.ID] = h
			if h.Origin != "" && h.Parent == "" {
				x.forked[h.Origin] = true
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(x.byID)) {
		h := x.byID[id]
		if _, ok := x.byID[h.Parent]; ok {
			x.byParent[h.Parent] = append(x.byParent[h.Parent], h)
		} else {
			x.byDir[h.Dir] = append(x.byDir[h.Dir], h)
		}
	}
}

// family returns a thread and then its sub-agents, at any depth.
func (x *index) family(root header) []header {
	family := []header{root}
	for i := 0; i < len(family); i++ {
		for _, child := range x.byParent[family[i].ID] {
			if child.ID != root.ID { // headers that name each other
				family = append(family, child)
			}
		}
	}
	return family
}
