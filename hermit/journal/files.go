package journal

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// filesExt ends the name of the folder that has the files of a day's replies.
const filesExt = ".files"

// keepFiles puts a reply's files beside the day's entries, and returns their paths
// from dir, which hold when the root is moved. One that could not be kept is still named.
func keepFiles(dir, day string, files []string) (kept []string, err error) {
	for _, from := range files {
		name := filepath.Join(day+filesExt, rand.Text()[:10], filepath.Base(from))
		kept = append(kept, filepath.ToSlash(name))
		err = errors.Join(err, internal.CopyRegular(filepath.Join(dir, name), os.OpenFile, from, hermit.MaxFile))
	}
	return kept, err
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
