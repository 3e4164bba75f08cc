package reaper

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-multierror"

	"github.com/hermitkit/hermitkit/hermit"
)

// A File is an entry of an agent's inbox/ or of .hermit/received, usually a folder.
type File struct {
	// Agent is empty for one in .hermit/received.
	Agent string `json:"agent"`
	Path  string `json:"path"`
	Bytes int64  `json:"bytes"`
}

// reapFiles moves the entries in which nothing has changed for FileAge.
func (f *Fleet) reapFiles(ctx context.Context, agents []string) ([]File, error) {
	if f.FileAge == 0 {
		return nil, nil
	}
	entries, err := entriesOf("", f.Config.Root.Private("received"))
	all := multierror.Append(nil, err)
	for _, name := range agents {
		inbox, err := entriesOf(name, filepath.Join(hermit.Agent{Root: f.Config.Root, Name: name}.Dir(), "inbox"))
		entries = append(entries, inbox...)
		all = multierror.Append(all, err)
	}
	r := Reaper{Age: f.FileAge, Bin: f.Reaper.Bin}
	plan, err := r.Plan(ctx, entries)
	if all = multierror.Append(all, err); !f.DryRun {
		plan, err = r.Apply(ctx, plan)
		all = multierror.Append(all, err)
	}
	var files []File
	for _, v := range plan.Reap {
		files = append(files, File{v.Agent, v.Paths[0], v.Bytes})
		if log := f.Reaper.Log; log != nil && !f.DryRun {
			log.Info("moved to the recycle bin", "agent", v.Agent, "path", v.Paths[0])
		}
	}
	return files, all.ErrorOrNil()
}

// entriesOf describes each entry of a folder as a Reaper takes it, dated by the
// newest thing in it. It follows no link, not even one in the folder's place.
func entriesOf(agent, folder string) ([]Session, error) {
	var entries []Session
	err := filepath.WalkDir(folder, func(path string, e fs.DirEntry, err error) error {
		if err != nil || path == folder {
			return err
		}
		info, err := e.Info()
		if err != nil {
			return err
		}
		if filepath.Dir(path) == folder {
			entries = append(entries, Session{agent, hermit.Transcript{ID: e.Name(), Paths: []string{path}}})
		}
		if entry := &entries[len(entries)-1]; info.ModTime().After(entry.Modified) {
			entry.Modified = info.ModTime()
		}
		return nil
	})
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil // there is none, or it is being changed just now
	}
	if err != nil {
		return nil, err
	}
	return entries, nil
}
