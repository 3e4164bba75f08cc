package backup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// deliver gives an agent's conversations to their CLIs.
func (r *restorer) deliver(m fleet.Member) error {
	for n, l := range r.archive.end.Loads[m.Agent.Name] {
		carrier, err := carrierOf(r.config, l.Host)
		if err != nil {
			return err
		}
		storage, err := carrier.Storage(m.Env)
		if err != nil {
			return err
		}
		parcels, err := parcelsIn(filepath.Join(r.stage, cargoDir(m.Agent.Name, n)))
		if err != nil {
			return err
		}
		if len(parcels) > 0 {
			if err := r.checkHome(carrier, storage.Home); err != nil {
				return err
			}
			if err := r.unload(m.Agent, carrier, l, storage.Home, parcels); err != nil {
				return err
			}
		}
		if err := r.rehome(m.Agent.Name, l, storage.Home); err != nil {
			return err
		}
		r.Conversations += len(l.Sessions)
	}
	return nil
}

func parcelsIn(dir string) (parcels []hermit.Parcel, err error) {
	err = filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && path != dir && e.Type().IsRegular() {
			parcels = append(parcels, hermit.Parcel{Name: filepath.ToSlash(path[len(dir)+1:]), Path: path})
		}
		return internal.IgnoreMissing(err)
	})
	return parcels, err
}

// checkHome keeps an archive's settings from having folders made just anywhere.
func (r *restorer) checkHome(carrier hermit.Carrier, home string) error {
	usual, _ := carrier.Storage(nil) // without one, the other rules apply
	if home == usual.Home || contains(r.move.home, home) || contains(r.move.root, home) || isFolder(home) {
		return r.checkLinks(home)
	}
	return fmt.Errorf("its [env] puts them in %s, which is outside your home and the root: if that is right, make the folder first", home)
}

// checkLinks refuses a path that a link from the archive leads out of the root.
// The user's own links, as from ~/.claude to another disk, are followed.
func (r *restorer) checkLinks(path string) error {
	root := resolved(r.move.root)
	for at := path; at != filepath.Dir(at); at = filepath.Dir(at) {
		if resolved(filepath.Dir(at)) == root && r.brought[filepath.Base(at)] && !contains(root, resolved(path)) {
			return fmt.Errorf("%s leads out of the root through a link", path)
		}
	}
	return nil
}

func (r *restorer) unload(a hermit.Agent, carrier hermit.Carrier, l load, home string, parcels []hermit.Parcel) (err error) {
	c := hermit.Cargo{Home: home, Dir: resolved(a.WorkDir()), Sessions: l.Sessions}
	if c.Scratch, err = os.MkdirTemp(r.stage, "scratch-"); err != nil {
		return err
	}
	d, err := carrier.Unpack(r.ctx, c, parcels)
	if d.Undo != nil {
		r.did(d.Undo)
	}
	if err != nil {
		return err
	}
	for _, f := range d.Files {
		if !isSafe(f.Name) {
			return damaged("it has a file called %.200q", f.Name)
		}
		to := filepath.Join(c.Home, filepath.FromSlash(f.Name))
		if err := errors.Join(r.checkLinks(to), r.ctx.Err()); err != nil {
			return err
		}
		shared, err := r.placeParcel(a, f.Path, to)
		if err != nil {
			return err
		}
		d.Shared = d.Shared || shared
	}
	if err := r.rename(a.Name, d.Renamed); err != nil {
		return err
	}
	if !d.Shared || d.Renamed != nil || resolved(l.Home) != resolved(home) {
		return nil
	}
	for _, root := range r.archive.Roots {
		original := resolved(filepath.Join(root, a.Name))
		if exists(original) && original != resolved(a.Dir()) {
			r.note("%s shares a conversation in %s with the original in %s. Remove one of the two, or /reset it.", a.Name, c.Home, original)
		}
	}
	return nil
}

// placeParcel reports whether it found that transcript already there. That is so
// when an agent comes back to a machine, or its root is restored beside the old CLI.
func (r *restorer) placeParcel(a hermit.Agent, from, to string) (shared bool, err error) {
	if !exists(to) {
		return false, r.put(from, to)
	}
	how, err := compare(from, to)
	isTranscript := strings.HasSuffix(to, ".jsonl")
	switch {
	case err != nil, how == same:
		return isTranscript, err
	case !isTranscript:
		beside := to + ".restored-" + r.archive.Created.UTC().Format("20060102-150405")
		r.note("%s differs from the backup's and stays as it is. The backup's is beside it, as %s.", to, filepath.Base(beside))
		return false, r.merge(from, beside)
	case how == shorter:
		return true, r.extend(from, to)
	case how == longer:
		r.note("A conversation of %s has gone on since the backup, and keeps its later turns.", a.Name)
		return true, nil
	}
	return true, inTheWay(to)
}

// rename changes the staged records that say which conversations are the agent's.
// The workspace has only copies, which the fleet corrects.
func (r *restorer) rename(agent string, renamed map[string]string) error {
	if len(renamed) == 0 {
		return nil
	}
	for _, name := range []string{"session", "ledger.jsonl"} {
		path := hermit.Agent{Root: hermit.Root(r.staged()), Name: agent}.Private(name)
		data, err := os.ReadFile(path)
		if err == nil {
			for old, now := range renamed {
				data = bytes.ReplaceAll(data, []byte(old), []byte(now))
			}
			err = internal.WriteFile(path, data, internal.Cached)
		}
		if internal.IgnoreMissing(err) != nil {
			return err
		}
	}
	return nil
}

// rehome has the staged ledger name the CLI's home here. Each entry keeps the root
// in which it began, so that no copy of a fleet reaps what the original may use.
func (r *restorer) rehome(agent string, l load, home string) error {
	path := hermit.Agent{Root: hermit.Root(r.staged()), Name: agent}.Private("ledger.jsonl")
	old, err := os.ReadFile(path)
	if err != nil {
		return internal.IgnoreMissing(err)
	}
	lines := bytes.Split(old, []byte("\n"))
	for i, line := range lines {
		var e hermit.LedgerEntry
		var fields map[string]json.RawMessage
		if json.Unmarshal(line, &e) != nil || json.Unmarshal(line, &fields) != nil || e.Host != l.Host || e.Home == "" {
			continue
		}
		if e.Home == l.Home || slices.Contains(l.Sessions, e.Session) {
			fields["home"], _ = json.Marshal(home) // a string cannot fail
			lines[i], _ = json.Marshal(fields)
		}
	}
	return internal.WriteFile(path, bytes.Join(lines, []byte("\n")), internal.Cached)
}
