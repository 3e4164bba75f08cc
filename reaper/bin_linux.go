package reaper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A trashCan is a bin of the freedesktop.org Trash specification, version 1.0.
type trashCan struct {
	dir string
	// top is the top of the filesystem that dir serves, or empty for the bin
	// in the user's home.
	top string
}

func (b Bin) freedesktopPlace(dir string) (place, error) {
	home := trashCan{dir: b.Dir}
	if home.dir == "" {
		data := os.Getenv("XDG_DATA_HOME")
		if !filepath.IsAbs(data) { // the specification says to ignore a relative one
			user, err := os.UserHomeDir()
			if err != nil {
				return nil, fmt.Errorf("%w: set it, or XDG_DATA_HOME", err)
			}
			data = filepath.Join(user, ".local", "share")
		}
		home.dir = filepath.Join(data, "Trash")
	}
	if err := home.prepare(); err != nil {
		return nil, fmt.Errorf("%w: make %s a folder that you can write", err, home.dir)
	}
	here, errHere := mountOf(dir)
	there, errThere := mountOf(home.dir)
	if err := cmp.Or(errHere, errThere); err != nil || here == there {
		return home, err
	}

	top, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	for ; top != "/"; top = filepath.Dir(top) {
		if above, err := mountOf(filepath.Dir(top)); err != nil || above != here {
			break
		}
	}
	uid := strconv.Itoa(os.Getuid())
	shared := trashCan{filepath.Join(top, ".Trash", uid), top}
	if info, err := os.Lstat(filepath.Dir(shared.dir)); err == nil && info.IsDir() && info.Mode()&fs.ModeSticky != 0 && shared.prepare() == nil {
		return shared, nil
	}
	own := trashCan{filepath.Join(top, ".Trash-"+uid), top}
	if err := own.prepare(); err != nil {
		return nil, fmt.Errorf("%w: %s is another filesystem, so make %s a folder of your own", err, top, own.dir)
	}
	return own, nil
}

// A mount is what a rename cannot leave. A bind mount has its source's device,
// and a btrfs subvolume its parent's id.
type mount struct {
	id           uint64
	major, minor uint32
}

func mountOf(path string) (mount, error) {
	var s unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MNT_ID, &s); err != nil {
		return mount{}, &fs.PathError{Op: "statx", Path: path, Err: err}
	}
	return mount{s.Mnt_id, s.Dev_major, s.Dev_minor}, nil
}

func (c trashCan) prepare() error {
	if c.top != "" { // others can write there, and might have laid a link
		_ = os.Mkdir(c.dir, 0o700)
		info, err := os.Lstat(c.dir)
		if err != nil || !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
			return errors.New(c.dir + " cannot be made, or is not yours")
		}
	}
	for _, name := range []string{"files", "info"} {
		dir := filepath.Join(c.dir, name)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
			return &fs.PathError{Op: "write", Path: dir, Err: err}
		}
	}
	return nil
}

func (c trashCan) put(path string) error {
	origin := path
	if c.top != "" {
		dir, err := filepath.EvalSymlinks(filepath.Dir(path))
		if err == nil {
			origin, err = filepath.Rel(c.top, filepath.Join(dir, filepath.Base(path)))
		}
		if err != nil {
			return err
		}
	}
	escaped := strings.ReplaceAll(strings.ReplaceAll(url.QueryEscape(origin), "+", "%20"), "%2F", "/")
	record := "[Trash Info]\nPath=" + escaped + "\nDeletionDate=" + time.Now().Format("2006-01-02T15:04:05") + "\n"

	for clash := false; ; clash = true {
		// Making the record reserves the name against other programs.
		name := nameInBin(path, clash)
		info, target := filepath.Join(c.dir, "info", name+".trashinfo"), filepath.Join(c.dir, "files", name)
		if _, err := os.Lstat(target); err == nil {
			continue
		}
		f, err := os.OpenFile(info, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return err
		}
		_, err = f.WriteString(record)
		if err = errors.Join(err, f.Close()); err == nil {
			err = syscall.Rename(path, target)
		}
		if err != nil {
			_ = os.Remove(info)
		}
		return err
	}
}
