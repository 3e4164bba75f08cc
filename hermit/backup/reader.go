package backup

import (
	"archive/tar"
	"bufio"
	"compress/flate"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	maxJSON = 64 << 20
	// maxPadding is how much may follow the last entry: tar pads to a record.
	maxPadding = 1 << 20
)

// A reader yields the entries of an archive that have a name and a type which
// Write could have given them.
type reader struct {
	manifest
	// end is set once next has returned io.EOF.
	end ending

	zip     *gzip.Reader
	tar     *tar.Reader
	entries int
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// explain tells the faults of an archive from those of its source.
func explain(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return damaged("it is cut short")
	case corrupt, errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader), errors.Is(err, tar.ErrHeader), errors.Is(err, tar.ErrFieldTooLong):
		return damaged("it has been changed or damaged")
	}
	return err
}

func openArchive(in io.Reader) (*reader, error) {
	foreign := damaged("it does not begin as one does")
	zip, err := gzip.NewReader(bufio.NewReaderSize(in, 64<<10))
	switch {
	case errors.Is(err, io.EOF):
		return nil, damaged("it is empty")
	case errors.Is(err, gzip.ErrHeader):
		return nil, foreign
	case err != nil:
		return nil, explain(err)
	}
	r := &reader{zip: zip, tar: tar.NewReader(zip), entries: 1}
	h, err := r.tar.Next()
	if errors.Is(err, tar.ErrHeader) || err == nil && h.Name != manifestEntry {
		return nil, foreign
	} else if err != nil {
		return nil, explain(err)
	}
	if err := decode(r, h, &r.manifest); err != nil {
		return nil, err
	}
	if r.Format != format {
		return nil, fmt.Errorf("the backup has format %d and this program reads format %d: upgrade it", r.Format, format)
	}
	slices.Sort(r.Agents)
	r.Agents = slices.Compact(r.Agents)
	for _, name := range r.Agents {
		if err := hermit.CheckName(name); err != nil {
			return nil, damaged("%v", err)
		}
	}
	return r, nil
}

func decode[T manifest | ending](r *reader, h *tar.Header, v *T) error {
	if h.Size > maxJSON {
		return damaged("%s is too large", h.Name)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return damaged("%s: %v", h.Name, err)
	}
	return nil
}

// Read reads the content of the current entry.
func (r *reader) Read(p []byte) (int, error) {
	n, err := r.tar.Read(p)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, explain(err)
}

// next returns io.EOF only for an archive that is whole and has the right checksum.
func (r *reader) next() (*tar.Header, error) {
	h, err := r.tar.Next()
	if err != nil {
		return nil, explain(err)
	}
	if h.Name == endEntry {
		return nil, r.finish(h)
	}
	r.entries++
	if h.Typeflag == tar.TypeDir {
		h.Name = strings.TrimSuffix(h.Name, "/")
	}
	if !isSafe(h.Name) || !strings.HasPrefix(h.Name, rootPrefix) && !strings.HasPrefix(h.Name, cargoPrefix) {
		return nil, damaged("it has an entry called %.200q", h.Name)
	}
	if h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeDir && (h.Typeflag != tar.TypeSymlink || !r.mayLink(h.Name)) {
		return nil, damaged("%.200q is neither a file nor a folder", h.Name)
	}
	return h, nil
}

func isSafe(name string) bool {
	parts := strings.Split(name, "/")
	return len(parts) <= maxDepth+1 && !slices.ContainsFunc(parts, func(part string) bool {
		return part == "." || !filepath.IsLocal(part) || filepath.Base(part) != part
	})
}

// mayLink is false wherever a restore, or the fleet, would follow the link.
func (r *reader) mayLink(entry string) bool {
	name, inRoot := strings.CutPrefix(entry, rootPrefix)
	first, _, nested := strings.Cut(name, "/")
	if !inRoot || strings.EqualFold(first, privateDir) {
		return false
	}
	owner := strings.TrimSuffix(strings.ToLower(first), ".toml")
	return nested || first != "hermit.toml" && !slices.ContainsFunc(r.Agents, func(agent string) bool { return strings.EqualFold(agent, owner) })
}

func (r *reader) finish(h *tar.Header) error {
	if err := decode(r, h, &r.end); err != nil {
		return err
	}
	if r.end.Entries != r.entries {
		return damaged("it has %d entries, and should have %d", r.entries, r.end.Entries)
	}
	if _, err := r.tar.Next(); err == nil {
		return damaged("it goes on after its end")
	} else if !errors.Is(err, io.EOF) {
		return explain(err)
	}
	// The checksum comes last.
	if _, err := io.CopyN(io.Discard, r.zip, maxPadding); err == nil {
		return damaged("it goes on after its end")
	} else if !errors.Is(err, io.EOF) {
		return explain(err)
	}
	return io.EOF
}
