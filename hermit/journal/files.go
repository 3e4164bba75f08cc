package journal

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// filesExt ends the name of the folder that has the files of a day's replies.
const filesExt = ".files"

// keepFiles puts a reply's files beside the day's entries, and returns their paths
// from dir, which hold when the root is moved. One that could not be kept is still named.
func (j *Journal) keepFiles(dir, day string, files []string) (kept []string, err error) {
	for _, from := range files {
		name := filepath.Join(day+filesExt, rand.Text()[:10], filepath.Base(from))
		kept = append(kept, filepath.ToSlash(name))
		err = errors.Join(err, j.keepFile(filepath.Join(dir, name), from))
	}
	return kept, err
}

// keepFile links a file that is the fleet's own copy, and copies one that may yet change.
func (j *Journal) keepFile(to, from string) error {
	ours := strings.HasPrefix(from, j.Root.Private()+string(filepath.Separator))
	if ours && os.MkdirAll(filepath.Dir(to), 0o700) == nil && os.Link(from, to) == nil {
		return nil
	}
	return internal.CopyRegular(to, os.OpenFile, from, hermit.MaxFile)
}

// Prune removes an agent's entries of the days before that of entries, and the files
// that it sent before that of files. A zero time removes nothing. Totals stay.
func (j *Journal) Prune(agent string, entries, files time.Time) error {
	if err := checkAgent(agent); err != nil {
		return err
	}
	dir := j.dir(agent)
	all, err := os.ReadDir(dir)
	err = internal.IgnoreMissing(err)
	for _, f := range all {
		ext := filepath.Ext(f.Name())
		day := strings.TrimSuffix(f.Name(), ext)
		old := day < dayOf(entries) && (ext == dayExt || ext == filesExt) || day < dayOf(files) && ext == filesExt
		if old && isDay(day) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, f.Name())))
		}
	}
	return err
}

// withFilesIn makes the paths of a reply's files absolute.
func withFilesIn(dir string, e Entry) Entry {
	if e.Kind != Reply {
		return e
	}
	e.Files = slices.Clone(e.Files)
	for i, name := range e.Files {
		e.Files[i] = filepath.Join(dir, filepath.Clean("/"+name)) // a restored journal may hold anything
	}
	return e
}
