package reaper_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/reaper"
)

// scratchUser makes home the process's HOME, and returns a function that asks
// trash-list where the things in the bins came from, of those under home.
func scratchUser(t *testing.T) (home string, listed func() []string) {
	program := hermittest.Program(t, "trash-list")
	home, env := hermittest.Scratch(t)
	t.Setenv("HOME", home)
	t.Setenv("XDG_DATA_HOME", "relative/so/ignored")
	return home, func() (paths []string) {
		cmd := exec.Command(program)
		cmd.Env = env
		out, err := cmd.Output()
		is.New(t).NoErr(err)
		for line := range strings.Lines(string(out)) {
			if i := strings.Index(line, " "+home); i >= 0 && line[0] != '?' { // ? stands for an unreadable date
				paths = append(paths, strings.TrimSuffix(line[i+1:], "\n"))
			}
		}
		return slices.Sorted(slices.Values(paths))
	}
}

func TestTrashListKnowsWhereEachCameFrom(t *testing.T) {
	is := is.New(t)
	home, listed := scratchUser(t)
	files := filepath.Join(home, ".local/share/Trash/files")
	put(t, filepath.Join(files, "same.jsonl"), "left with no record", 0)
	names := []string{"-f", "100% +a#b&c:d=e?.txt", "%41", "会话 é😀", strings.Repeat("x", 255), strings.Repeat("x", 254) + "y", strings.Repeat("語", 85)}
	for i := range 12 {
		names = append(names, fmt.Sprint(i, "/same.jsonl"))
	}
	var want []string
	var racers sync.WaitGroup
	for _, name := range names {
		path := put(t, filepath.Join(home, "store", name), name, 0)
		want = append(want, path)
		racers.Go(func() { is.NoErr(reaper.Bin{}.Put(path)) })
	}
	racers.Wait()
	slices.Sort(want)
	is.Equal(listed(), want)

	entries, err := os.ReadDir(files)
	is.NoErr(err)
	var contents []string
	for _, e := range entries {
		data, err := os.ReadFile(filepath.Join(files, e.Name()))
		is.NoErr(err)
		contents = append(contents, string(data))
	}
	names = append(names, "left with no record")
	is.Equal(slices.Sorted(slices.Values(contents)), slices.Sorted(slices.Values(names))) // none replaced another
}

func TestANameCannotSpoilItsRecord(t *testing.T) {
	is, dir := is.New(t), t.TempDir()
	t.Setenv("XDG_DATA_HOME", filepath.Join(dir, "data"))
	is.NoErr(reaper.Bin{}.Put(put(t, filepath.Join(dir, "a\nb\xff"), "", 0)))
	record, err := os.ReadFile(filepath.Join(dir, "data/Trash/info/a\nb.trashinfo"))
	is.NoErr(err)
	is.True(strings.HasPrefix(string(record), "[Trash Info]\nPath="+dir+"/a%0Ab%FF\nDeletionDate="))
}

// TestOtherFilesystems runs itself again in a user and mount namespace of its own.
func TestOtherFilesystems(t *testing.T) {
	const inside = "REAPER_TEST_IN_NAMESPACE"
	if hermittest.Program(t, "trash-list"); os.Getenv(inside) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		cmd.Env = append(os.Environ(), inside+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if cmd.Process == nil || strings.Contains(string(out), "--- SKIP") {
			t.Skipf("needs to mount in a user namespace: %v\n%s", err, out)
		}
		if err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}

	is := is.New(t)
	home, listed := scratchUser(t)
	mount := func(name, source, kind string, flags uintptr) string {
		top := filepath.Join(home, name)
		is.NoErr(os.Mkdir(top, 0o700))
		if err := syscall.Mount(source, top, kind, flags, ""); err != nil {
			t.Skip(err)
		}
		t.Cleanup(func() { _ = syscall.Unmount(top, syscall.MNT_DETACH) })
		return top
	}
	var want []string
	lands := func(top, bin string) {
		is.Helper()
		path := put(t, filepath.Join(top, "deep/er/a é.jsonl"), "", 0)
		is.NoErr(reaper.Bin{}.Put(path))
		record, err := os.ReadFile(filepath.Join(top, bin, "info/a é.jsonl.trashinfo"))
		is.NoErr(err)
		is.True(strings.Contains(string(record), "\nPath=deep/er/a%20%C3%A9.jsonl\n"))
		is.True(exists(filepath.Join(top, bin, "files/a é.jsonl")))
		want = append(want, path)
	}

	lands(mount("1-plain", "tmpfs", "tmpfs", 0), ".Trash-0")
	for i, mode := range []os.FileMode{0o777 | os.ModeSticky, 0o777} {
		top := mount(fmt.Sprint("2-shared", i), "tmpfs", "tmpfs", 0)
		is.NoErr(os.Mkdir(filepath.Join(top, ".Trash"), 0o700))
		is.NoErr(os.Chmod(filepath.Join(top, ".Trash"), mode))
		lands(top, []string{".Trash/0", ".Trash-0"}[i])
	}
	lands(mount("3-bound", t.TempDir(), "", syscall.MS_BIND), ".Trash-0")
	is.Equal(listed(), want)

	top := mount("4-linked", "tmpfs", "tmpfs", 0)
	is.NoErr(os.Mkdir(filepath.Join(top, "theirs"), 0o700))
	is.NoErr(os.Symlink("theirs", filepath.Join(top, ".Trash-0")))
	path := put(t, filepath.Join(top, "stays"), "", 0)
	is.True(errors.Is(reaper.Bin{}.Put(path), reaper.ErrNoBin) && exists(path))
}
