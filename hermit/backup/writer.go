package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// smallFile is the size up to which a file is read whole before it is written, so
// that it does no harm by changing.
const smallFile = 256 << 10

// A writer adds files that may change, or go, to an archive. Its methods fail only
// if the archive does. What they cannot read is reported as missing.
type writer struct {
	ctx context.Context
	tar *tar.Writer
	*tally
	entries int
	private privacy
	// own are the archive's files, which may lie in the root.
	own []fs.FileInfo
}

// A walk says how to take the files of one tree.
type walk struct {
	// skip, if set, is given an entry's name in the archive.
	skip func(name string) bool
	// follow takes what a link leads to. It is for folders that no agent can write.
	follow bool
	// cargo marks a CLI's files, of which only regular ones and whole lines count.
	cargo bool
}

func (w *writer) miss(path string, err error) {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if internal.IgnoreMissing(err) != nil {
		w.Missing = append(w.Missing, fmt.Sprintf("%s: %v", path, err))
	}
}

func (w *writer) header(h *tar.Header) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	w.entries++
	h.ModTime = h.ModTime.Truncate(time.Second)
	return w.tar.WriteHeader(h)
}

func addJSON[T manifest | ending](w *writer, name string, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	if err := w.header(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data)), ModTime: time.Now()}); err != nil {
		return err
	}
	_, err = w.tar.Write(data)
	return err
}

// add takes the file or tree at path, which may itself be a link.
func (w *writer) add(name, path string, how walk) error {
	if how.skip != nil && how.skip(name) {
		return nil
	}
	return w.addTarget(name, path, how)
}

func (w *writer) addTarget(name, path string, how walk) error {
	target := resolved(path)
	info, err := os.Stat(target)
	switch {
	case err != nil:
		w.miss(path, err)
	case !how.cargo && w.private.hides(filepath.Dir(target), filepath.Base(target)):
	case info.IsDir():
		return w.addFolder(name, target, info, how, func() (*os.Root, error) { return os.OpenRoot(target) })
	case info.Mode().IsRegular():
		return w.addFile(name, target, how, func() (*os.File, fs.FileInfo, error) {
			return internal.OpenRegular(os.OpenFile, target, os.O_RDONLY)
		})
	}
	return nil
}

func (w *writer) addFolder(name, path string, info fs.FileInfo, how walk, open func() (*os.Root, error)) error {
	if strings.Count(name, "/") >= maxDepth {
		w.miss(path, fmt.Errorf("it lies more than %d folders deep", maxDepth))
		return nil
	}
	dir, err := open()
	if err != nil {
		w.miss(path, err)
		return nil
	}
	defer dir.Close()
	names, err := namesIn(dir)
	w.miss(path, err)
	if err := w.header(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}); err != nil {
		return err
	}
	for _, base := range names {
		if err := w.addChild(name+"/"+base, dir, path, base, how); err != nil {
			return err
		}
	}
	return nil
}

// namesIn lists a folder. A repository's objects come last, so that each ref that
// was read names one that is there.
func namesIn(dir *os.Root) ([]string, error) {
	f, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	if i := slices.Index(names, "objects"); i >= 0 {
		names = append(slices.Delete(names, i, i+1), "objects")
	}
	return names, err
}

// addChild opens all through dir, so that an agent which swaps a file for a link
// just now gets nothing from outside into its part of the archive.
func (w *writer) addChild(name string, dir *os.Root, dirPath, base string, how walk) error {
	if how.skip != nil && how.skip(name) || !how.cargo && w.private.hides(dirPath, base) {
		return nil
	}
	path := filepath.Join(dirPath, base)
	info, err := dir.Lstat(base)
	switch {
	case err != nil:
		w.miss(path, err)
	case info.IsDir():
		return w.addFolder(name, path, info, how, func() (*os.Root, error) { return dir.OpenRoot(base) })
	case info.Mode().IsRegular():
		return w.addFile(name, path, how, func() (*os.File, fs.FileInfo, error) {
			return internal.OpenRegular(dir.OpenFile, base, os.O_RDONLY)
		})
	case info.Mode()&fs.ModeSymlink == 0, how.cargo:
	case how.follow:
		return w.addTarget(name, path, how)
	default:
		target, err := dir.Readlink(base)
		if err != nil {
			w.miss(path, err)
			return nil
		}
		w.count(1, 0)
		return w.header(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777, ModTime: info.ModTime()})
	}
	return nil
}

func (w *writer) addFile(name, path string, how walk, open func() (*os.File, fs.FileInfo, error)) error {
	s, err := snap(open())
	if err != nil {
		w.miss(path, err)
		return nil
	}
	defer s.close()
	if slices.ContainsFunc(w.own, func(own fs.FileInfo) bool { return os.SameFile(own, s.info) }) {
		return nil
	}
	if how.cargo && strings.HasSuffix(name, ".jsonl") {
		s.size = wholeLines(s.content, s.size)
	}
	return w.addSnapshot(name, path, s)
}

func (w *writer) addSnapshot(name, path string, s snapshot) error {
	if err := w.header(&tar.Header{Name: name, Size: s.size, Mode: int64(s.info.Mode().Perm()), ModTime: s.info.ModTime()}); err != nil {
		return err
	}
	w.count(1, 0)
	if s.size == 0 {
		return nil
	}
	src := &padded{r: io.NewSectionReader(s.content, 0, s.size)}
	if _, err := io.CopyN(io.MultiWriter(w.tar, w.tally), src, s.size); err != nil {
		return err
	}
	switch {
	case src.err == nil && s.rewritten():
		w.note("%s changed while it was read, so its copy may be part old and part new.", path)
	case errors.Is(src.err, io.EOF):
		w.note("%s shrank while it was read, so its copy ends in zeros.", path)
	case src.err != nil:
		w.miss(path, src.err)
	}
	return nil
}

// padded yields zeros once r has failed, since the entry's size is already written.
type padded struct {
	r   io.Reader
	err error
}

func (p *padded) Read(b []byte) (int, error) {
	if p.err == nil {
		n, err := p.r.Read(b)
		if n > 0 {
			return n, nil
		}
		p.err = err
	}
	clear(b)
	return len(b), nil
}

// A snapshot is a file as long as it was when it was opened. It outlasts the file's
// removal or replacement.
type snapshot struct {
	info    fs.FileInfo
	size    int64
	content io.ReaderAt
	// file is nil if the content is in memory.
	file *os.File
}

func snap(f *os.File, info fs.FileInfo, err error) (snapshot, error) {
	if err != nil {
		return snapshot{}, err
	}
	if info.Size() > smallFile {
		return snapshot{info: info, size: info.Size(), content: f, file: f}, nil
	}
	defer f.Close()
	data := make([]byte, info.Size())
	n, err := f.ReadAt(data, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return snapshot{info: info, size: int64(n), content: bytes.NewReader(data[:n])}, err
}

func (s snapshot) close() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
}

// rewritten reports a change that was no mere growth.
func (s snapshot) rewritten() bool {
	if s.file == nil {
		return false
	}
	now, err := s.file.Stat()
	return err == nil && now.Size() <= s.info.Size() && !now.ModTime().Equal(s.info.ModTime())
}

// wholeLines returns the size of a transcript without a record that is half written.
func wholeLines(r io.ReaderAt, size int64) int64 {
	buffer := make([]byte, min(size, 64<<10))
	for end := size; end > 0; {
		start := max(0, end-int64(len(buffer)))
		chunk := buffer[:end-start]
		if _, err := r.ReadAt(chunk, start); err != nil {
			return size // the copy meets the same error
		}
		i := bytes.LastIndexByte(chunk, '\n')
		if end == size && (i >= 0 || start == 0) && json.Valid(chunk[i+1:]) {
			return size
		}
		if i >= 0 {
			return start + int64(i) + 1
		}
		end = start
	}
	return 0
}
