package backup

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A placer puts files where they belong, over none that is there, and can take
// all of that back.
type placer struct{ undo []func() error }

func (p *placer) did(undo func() error) { p.undo = append(p.undo, undo) }

// takeBack undoes all but the first n steps.
func (p *placer) takeBack(n int) error {
	var errs []error
	for _, step := range slices.Backward(p.undo[n:]) {
		errs = append(errs, internal.IgnoreMissing(step()))
	}
	p.undo = p.undo[:n]
	return errors.Join(errs...)
}

func (p *placer) makeFolder(path string) error {
	if isFolder(path) {
		return nil
	}
	if parent := filepath.Dir(path); parent != path {
		if err := p.makeFolder(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(path, 0o700); err != nil {
		return err
	}
	p.did(func() error {
		_ = os.Remove(path) // it stays if another program has come to use it
		return nil
	})
	return nil
}

// An occupied is an fs.ErrExist in other words.
type occupied string

func (e occupied) Error() string { return string(e) }
func (occupied) Unwrap() error   { return fs.ErrExist }

func inTheWay(path string) error {
	return occupied(path + " differs from what the backup has, and a restore overwrites nothing: move it away first")
}

// merge moves a staged file or tree, if there is one, to a place that may have some
// of it already.
func (p *placer) merge(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return internal.IgnoreMissing(err)
	}
	if err := p.makeFolder(filepath.Dir(to)); err != nil {
		return err
	}
	switch there := exists(to); {
	case !there && info.Mode().IsRegular():
		return p.put(from, to)
	case !there:
		if err := os.Rename(from, to); err == nil {
			p.did(func() error { return os.RemoveAll(to) })
			return nil
		} else if !info.IsDir() {
			return err
		}
		if err := p.makeFolder(to); err != nil { // it is on another disk
			return err
		}
	case info.Mode().IsRegular():
		if how, err := compare(from, to); err != nil || how == same {
			return err
		}
		return inTheWay(to)
	case !info.IsDir() || !isFolder(to):
		return inTheWay(to)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := p.merge(filepath.Join(from, e.Name()), filepath.Join(to, e.Name())); err != nil {
			return err
		}
	}
	return nil
}

// put makes a file that does not exist. A link, unlike a rename, fails if one has
// appeared since.
func (p *placer) put(from, to string) error {
	if err := p.makeFolder(filepath.Dir(to)); err != nil {
		return err
	}
	remove := func() error { return os.Remove(to) }
	if os.Link(from, to) == nil {
		p.did(remove)
		return nil
	}
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	out, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	p.did(remove)
	return errors.Join(copyRest(out, from, 0), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// extend adds to a file what a longer one has beyond it.
func (p *placer) extend(from, to string) error {
	out, info, err := internal.OpenRegular(os.OpenFile, to, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	p.did(func() error {
		return errors.Join(os.Truncate(to, info.Size()), os.Chtimes(to, info.ModTime(), info.ModTime()))
	})
	return copyRest(out, from, info.Size())
}

// copyRest closes out.
func copyRest(out *os.File, from string, offset int64) error {
	in, err := os.Open(from)
	if err != nil {
		return errors.Join(err, out.Close())
	}
	defer in.Close()
	if _, err = in.Seek(offset, io.SeekStart); err == nil {
		_, err = io.Copy(out, in)
	}
	return errors.Join(err, out.Sync(), out.Close())
}

// A likeness is how a file that is in place compares with a staged one.
type likeness int

const (
	different likeness = iota
	same
	shorter // it is the start of the staged one
	longer  // the staged one is its start
)

func compare(staged, there string) (likeness, error) {
	if info, err := os.Lstat(there); err != nil || !info.Mode().IsRegular() {
		return different, err
	}
	a, infoA, err := internal.OpenRegular(os.OpenFile, staged, os.O_RDONLY)
	if err != nil {
		return different, err
	}
	defer a.Close()
	b, infoB, err := internal.OpenRegular(os.OpenFile, there, os.O_RDONLY)
	if err != nil {
		return different, err
	}
	defer b.Close()
	left := min(infoA.Size(), infoB.Size())
	x := make([]byte, min(left, 64<<10))
	y := make([]byte, len(x))
	for left > 0 {
		n := min(left, int64(len(x)))
		_, errA := io.ReadFull(a, x[:n])
		_, errB := io.ReadFull(b, y[:n])
		if err := errors.Join(errA, errB); err != nil || !bytes.Equal(x[:n], y[:n]) {
			return different, err
		}
		left -= n
	}
	switch {
	case infoB.Size() < infoA.Size():
		return shorter, nil
	case infoB.Size() > infoA.Size():
		return longer, nil
	}
	return same, nil
}
