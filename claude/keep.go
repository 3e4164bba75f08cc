package claude

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// Keep saves the agent's conversation from Claude Code's clean-up, which deletes
// any transcript left alone for 30 days. It links the files into the agent's
// private folder, or copies them if it must, in place of the conversation kept
// before; Open and Launch put them back when they are missed.
//
// A headless session keeps itself. For an agent in a terminal the state hook calls
// Keep after each turn; call it too when that agent hibernates.
// It does nothing for a session with no transcript yet.
func (h *Host) Keep(a hermit.Agent, session string) error {
	s, err := h.store()
	if err != nil {
		return err
	}
	// The agent may have a login of its own. Without a ledger, ours is the best guess.
	if entry, _, _ := cliAt("").Recorded(hermit.Spec{Agent: &a}, session); entry.Home != "" && s.find(a.WorkDir(), session) == "" {
		s.dir = entry.Home
	}
	return s.keep(a, a.WorkDir(), session, func(string) bool { return false })
}

// Kept reports whether Keep has saved that session of the agent.
func (h *Host) Kept(a hermit.Agent, session string) bool {
	return isID(session) && isRegular(keptPath(a, session))
}

func keptDir(a hermit.Agent) string { return a.Private(hostName, "kept") }

func keptPath(a hermit.Agent, id string) string { return filepath.Join(keptDir(a), id+transcriptExt) }

// keep saves one session, and drops every other that is not to be spared.
func (s store) keep(a hermit.Agent, dir, id string, spare func(id string) bool) error {
	path := s.find(dir, id)
	if path == "" {
		return nil
	}
	if err := rejoin(keptPath(a, id), realPath(path)); err != nil {
		return err
	}
	if err := mirrorSession(realPath(path), keptPath(a, id)); err != nil {
		return err
	}
	entries, err := os.ReadDir(keptDir(a))
	for _, e := range entries {
		if other := sidecar(e.Name()); other != id && isID(other) && !spare(other) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(keptDir(a), e.Name())))
		}
	}
	return err
}

func (s store) restore(a hermit.Agent, dir, id string) error {
	kept := keptPath(a, id)
	if !isID(id) || !isRegular(kept) {
		return nil
	}
	return mirrorSession(kept, filepath.Join(s.folder(dir), id+transcriptExt))
}

// rejoin mends a transcript that was cleaned up under a live process, which then
// began the file again with its later rows alone. It puts the kept ones before them.
func rejoin(kept, path string) error {
	old, errOld := os.Stat(kept)
	if now, err := os.Stat(path); errOld != nil || err != nil || os.SameFile(old, now) {
		return nil
	}
	whole, err := os.OpenFile(kept, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer whole.Close()
	later, err := os.Open(path)
	if err != nil {
		return err
	}
	defer later.Close()
	if first := firstRow(whole); first == "" || first == firstRow(io.NewSectionReader(later, 0, reach)) {
		return nil
	}
	_, err = io.Copy(whole, io.MultiReader(strings.NewReader("\n"), later))
	if err = cmp.Or(err, whole.Sync()); err == nil {
		err = mirrorSession(kept, path)
	}
	if err == nil {
		_, err = io.Copy(whole, later) // what the CLI wrote meanwhile
	}
	return err
}

// firstRow returns the id of a transcript's first message.
func firstRow(r io.Reader) string {
	for line := range hermit.Lines(io.LimitReader(r, reach)) {
		var first struct{ UUID string }
		if json.Unmarshal(line, &first) == nil && first.UUID != "" {
			return first.UUID
		}
	}
	return ""
}

// mirrorSession does the transcript last, so that where it is, all is.
func mirrorSession(from, to string) error {
	err := eachFile(sidecar(from), func(path string) error {
		return mirror(path, sidecar(to)+path[len(sidecar(from)):])
	})
	return errors.Join(err, mirror(from, to))
}

// eachFile visits the regular files at and under root, if there is one.
func eachFile(root string, visit func(path string) error) error {
	return filepath.WalkDir(root, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			err = visit(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// mirror makes to the same file as from, which then needs no upkeep as the CLI
// appends to it, or failing that a copy.
func mirror(from, to string) error {
	source, err := os.Stat(from)
	if err != nil {
		return err
	}
	if old, err := os.Stat(to); err == nil && (os.SameFile(source, old) || old.Size() == source.Size() && old.ModTime().Equal(source.ModTime())) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	temp := filepath.Join(filepath.Dir(to), ".tmp-"+rand.Text())
	defer os.Remove(temp)
	if os.Link(from, temp) != nil {
		if err := copyFile(from, temp, source.ModTime()); err != nil {
			return err
		}
	}
	return os.Rename(temp, to)
}

func copyFile(from, to string, modified time.Time) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close(), os.Chtimes(to, modified, modified))
}

// freshen dates a session's files today, unless they are recent. The clean-up
// goes by that date, and the very process that resumes them runs it.
func freshen(transcript string) error {
	now := time.Now()
	touch := func(path string) error {
		info, err := os.Stat(path)
		if err != nil || now.Sub(info.ModTime()) < 12*time.Hour {
			return err
		}
		return os.Chtimes(path, now, now)
	}
	return errors.Join(touch(transcript), eachFile(sidecar(transcript), touch))
}
