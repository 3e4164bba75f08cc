package backup

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// A stage is the private folder into which an archive is unpacked. Nothing is
// written through a link or over a file.
type stage struct {
	// open has the stage itself, and the folders down to the last entry's.
	open   []folder
	buffer []byte
}

type folder struct {
	*os.Root
	name string
	// modified, unless zero, is the time to give it once it is filled.
	modified time.Time
}

func openStage(path string) (*stage, error) {
	top, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return &stage{open: []folder{{Root: top}}, buffer: make([]byte, 64<<10)}, nil
}

// leave closes all but the first n folders.
func (s *stage) leave(n int) {
	for i := len(s.open) - 1; i >= n; i-- {
		f := s.open[i]
		if !f.modified.IsZero() {
			_ = f.Chtimes(".", f.modified, f.modified) // a time is not worth the restore
		}
		_ = f.Close()
	}
	s.open = s.open[:n]
}

func (s *stage) enter(parts []string) (*folder, error) {
	same := 0
	for same < len(parts) && same+1 < len(s.open) && s.open[same+1].name == parts[same] {
		same++
	}
	s.leave(same + 1)
	for _, part := range parts[same:] {
		parent := s.open[len(s.open)-1]
		if err := parent.Mkdir(part, 0o700); err != nil {
			if info, errStat := parent.Lstat(part); errStat != nil || !info.IsDir() {
				return nil, err
			}
		}
		dir, err := parent.OpenRoot(part)
		if err != nil {
			return nil, err
		}
		s.open = append(s.open, folder{Root: dir, name: part})
	}
	return &s.open[len(s.open)-1], nil
}

func (s *stage) add(h *tar.Header, content io.Reader) error {
	err := s.create(h, content)
	if errors.Is(err, fs.ErrExist) {
		return damaged("%.200q is in it twice, lies below a file or a link, or differs from another name only by case", h.Name)
	}
	return err
}

func (s *stage) create(h *tar.Header, content io.Reader) error {
	parts := strings.Split(h.Name, "/")
	mode := h.FileInfo().Mode().Perm()
	if h.Typeflag == tar.TypeDir {
		dir, err := s.enter(parts)
		if err != nil {
			return err
		}
		dir.modified = h.ModTime
		return dir.Chmod(".", mode|0o700) // or it could be neither filled nor taken back
	}
	dir, err := s.enter(parts[:len(parts)-1])
	if err != nil {
		return err
	}
	base := parts[len(parts)-1]
	if h.Typeflag == tar.TypeSymlink {
		return dir.Symlink(h.Linkname, base)
	}
	f, err := dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, internal.Private)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, content, s.buffer) // the file's own ReadFrom would allocate
	if err := errors.Join(err, f.Chmod(mode|0o400), f.Close()); err != nil {
		return err
	}
	_ = dir.Chtimes(base, h.ModTime, h.ModTime)
	return nil
}
