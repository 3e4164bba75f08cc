package codex

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
)

// A history reads as one rollout with all of a thread's records. Codex does not
// copy those that a fork inherits: it names a stretch of the original's file.
type history struct {
	// parts are oldest first, and the last is the thread's own rollout.
	parts []*io.SectionReader
	files []*os.File
	// missing is set if the oldest records are in a rollout that cannot be read.
	missing error
}

// A base is the stretch of another rollout with which a fork begins.
type base struct {
	ID  string `json:"thread_id"`
	End int64  `json:"end_byte_offset"`
}

func openHistory(path string) (*history, error) {
	h := &history{}
	from, err := h.prepend(path, -1)
	if err != nil {
		return nil, err
	}
	home := filepath.Join(path, "..", "..", "..", "..", "..")
	for seen := map[string]bool{}; from.ID != "" && !seen[from.ID]; {
		id := from.ID
		seen[id] = true
		from, err = h.prepend(findBase(home, id), from.End)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w: it is a fork of Codex session %s, which is gone", hermit.ErrSessionLost, id)
		}
		h.missing = err
	}
	return h, nil
}

// findBase also looks among the threads that the user has archived.
func findBase(home, id string) string {
	if path := findRollout(home, id); path != "" || !isUUID(id) {
		return path
	}
	archive := filepath.Join(home, "archived_sessions")
	if found, _ := fs.Glob(os.DirFS(archive), "rollout-*-"+id+".jsonl"); len(found) > 0 {
		return filepath.Join(archive, found[0])
	}
	return ""
}

// prepend adds a rollout, up to end unless that is negative, and returns its base.
func (h *history) prepend(path string, end int64) (base, error) {
	f, err := os.Open(path)
	if err != nil {
		return base{}, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return base{}, errors.Join(err, f.Close())
	}
	if end >= 0 {
		size = min(size, end)
	}
	h.files = append(h.files, f)
	h.parts = slices.Insert(h.parts, 0, io.NewSectionReader(f, 0, size))
	return readBase(f), nil
}

func readBase(f io.ReaderAt) base {
	start := make([]byte, 2<<10)
	n, _ := f.ReadAt(start, 0)
	if !bytes.Contains(start[:n], []byte(`"forked_from_id"`)) { // spares reading the system prompt
		return base{}
	}
	var first struct {
		Payload struct {
			Base base `json:"history_base"`
		}
	}
	_ = json.NewDecoder(io.NewSectionReader(f, 0, 16<<20)).Decode(&first) // a damaged record names none
	return first.Payload.Base
}

func (h *history) close() {
	for _, f := range h.files {
		_ = f.Close() // it was only read
	}
}

func (h *history) size() (size int64) {
	for _, part := range h.parts {
		size += part.Size()
	}
	return size
}

// inherited is where the thread's own rollout starts.
func (h *history) inherited() int64 { return h.size() - h.parts[len(h.parts)-1].Size() }

// from returns a reader of all that lies beyond offset.
func (h *history) from(offset int64) io.Reader {
	var rest []io.Reader
	for _, part := range h.parts {
		skip := min(offset, part.Size())
		offset -= skip
		rest = append(rest, io.NewSectionReader(part, skip, part.Size()-skip))
	}
	return io.MultiReader(rest...)
}

// tail returns all that lies beyond offset.
func (h *history) tail(offset int64) ([]byte, error) {
	data := make([]byte, h.size()-offset)
	n, err := io.ReadFull(h.from(offset), data)
	return data[:n], err
}
