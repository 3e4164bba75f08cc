package reaper

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// ErrNoBin means that there is no recycle bin that could take a file.
var ErrNoBin = errors.New("no usable recycle bin")

// A Bin is the user's recycle bin: the freedesktop.org trash on Linux, and the
// Trash on macOS. Other systems have none. Nothing here deletes a user's file.
type Bin struct {
	// Dir is the bin in the user's home. The default is $XDG_DATA_HOME/Trash,
	// else ~/.local/share/Trash; on macOS it is whichever /usr/bin/trash
	// chooses, else ~/.Trash. On Linux, a file on another filesystem goes to
	// the bin at the top of that one.
	Dir string
}

const macProgram = "/usr/bin/trash"

// Put moves a file or folder to the bin. A link goes as a link.
func (b Bin) Put(path string) error { return b.put(path, map[string]place{}) }

// put notes in places which bin serves which folder, for a sweep to reuse.
func (b Bin) put(path string, places map[string]place) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if places[dir] == nil {
		if _, err := os.Lstat(path); err != nil {
			return err
		}
		if places[dir], err = b.place(dir); err != nil {
			return err
		}
	}
	if err := places[dir].put(path); err != nil {
		return fmt.Errorf("move %s to the recycle bin: %w", path, err)
	}
	return nil
}

// Check reports whether a bin can take what is in the folder dir, and makes
// that bin if need be. The error wraps ErrNoBin.
func (b Bin) Check(dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		_, err = b.place(dir)
	}
	return err
}

// A place is one particular bin.
type place interface{ put(path string) error }

func (b Bin) place(dir string) (p place, err error) {
	if runtime.GOOS == "darwin" {
		p, err = b.macPlace(macProgram)
	} else {
		p, err = b.freedesktopPlace(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoBin, err)
	}
	return p, nil
}

func (b Bin) macPlace(program string) (place, error) {
	if _, err := exec.LookPath(program); err == nil && b.Dir == "" {
		return trashProgram(program), nil
	}
	home, err := os.UserHomeDir()
	if err != nil && b.Dir == "" {
		return nil, err
	}
	dir := cmp.Or(b.Dir, filepath.Join(home, ".Trash"))
	return trashFolder(dir), os.MkdirAll(dir, 0o700)
}

// A trashProgram is the one that macOS has had since version 15.
type trashProgram string

func (p trashProgram) put(path string) error {
	out, err := exec.Command(string(p), path).CombinedOutput()
	// Its exit status does not always show a failure.
	if _, gone := os.Lstat(path); errors.Is(gone, fs.ErrNotExist) {
		return nil
	}
	return fmt.Errorf("%s: %w: %s", p, cmp.Or(err, errors.New("left it in place")), strings.TrimSpace(string(out)))
}

// A trashFolder is a plain folder, as ~/.Trash is.
type trashFolder string

func (f trashFolder) put(path string) error {
	// Nothing can reserve a name here, so the plain one is never tried.
	return os.Rename(path, filepath.Join(string(f), nameInBin(path, true)))
}

// nameInBin leaves room in a name's 255 bytes for the suffixes.
func nameInBin(path string, unique bool) string {
	name := filepath.Base(path)
	name = cmp.Or(strings.ToValidUTF8(name[:min(len(name), 200)], ""), "file")
	if unique {
		ext := filepath.Ext(name)
		return strings.TrimSuffix(name, ext) + "." + rand.Text()[:10] + ext
	}
	return name
}
