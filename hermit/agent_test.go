package hermit_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// rootWith makes a root that holds files. Content such as "-> x" makes a link.
func rootWith(t *testing.T, files map[string]string) hermit.Root {
	is := is.New(t)
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		is.NoErr(os.MkdirAll(filepath.Dir(path), 0o755))
		if target, link := strings.CutPrefix(content, "-> "); link {
			is.NoErr(os.Symlink(target, path))
		} else {
			is.NoErr(os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return hermit.Root(dir)
}

func fileIn(root hermit.Root, name string) string {
	data, _ := os.ReadFile(filepath.Join(string(root), name))
	return string(data)
}

func TestCheckName(t *testing.T) {
	for _, name := range []string{"a", "7", "asst-doppel-1", "a_b", "助手", "cafe\u0301", strings.Repeat("x", 64)} {
		if err := hermit.CheckName(name); err != nil {
			t.Error(err)
		}
	}
	for _, name := range []string{"", "hermit", "Hermit", "-a", "_a", ".a", "..", "a.b", "a/b", `a\b`, "a b", "a:b", "a\n", "$(a)", "a\xff", strings.Repeat("x", 65)} {
		if hermit.CheckName(name) == nil {
			t.Errorf("%q passes", name)
		}
	}
}

func TestNoLinkLeadsOutOfAWorkspace(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, map[string]string{
		"other/notes.md": "theirs", "a/own.md": "ours", "a/alias.md": "-> own.md",
		"a/notes.md": "-> ../other/notes.md", "a/out": "-> ../other",
	})
	a := hermit.Agent{Root: root, Name: "a"}
	data, err := a.ReadFile("alias.md")
	is.NoErr(err)
	is.Equal(string(data), "ours")
	for _, name := range []string{"notes.md", "out/notes.md", "../other/notes.md", filepath.Join(string(root), "other/notes.md")} {
		_, err := a.ReadFile(name)
		is.True(err != nil)
		_ = a.WriteFile(name, []byte("changed")) // may replace the link itself
		is.Equal(fileIn(root, "other/notes.md"), "theirs")
	}
}

func TestACloneReachesOnlyItsParentsNamesakes(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, map[string]string{
		"p/MEMORY.md": "old", "p/memory/day.md": "log", "p/.env": "secret", "other/SOUL.md": "theirs",
		"c/MEMORY.md": "-> ../p/MEMORY.md", "c/memory": "-> ../p/memory", "c/USER.md": "-> ../p/.env", "c/SOUL.md": "-> ../other/SOUL.md",
	})
	c := hermit.Agent{Root: root, Name: "c", Parent: "p"}
	is.NoErr(c.WriteFile("MEMORY.md", []byte("new")))
	is.NoErr(c.WriteFile("memory/next.md", []byte("more")))
	is.Equal(fileIn(root, "p/MEMORY.md")+fileIn(root, "p/memory/next.md"), "newmore")
	for _, name := range []string{"USER.md", "SOUL.md", "memory/../.env"} {
		_, err := c.ReadFile(name)
		is.True(err != nil)
	}

	is.NoErr(os.Symlink("../p/.env", filepath.Join(c.Dir(), ".env")))
	_, err := c.ReadFile(".env")
	is.NoErr(err)
	c.Sandboxed = true // it may have laid that link itself
	_, err = c.ReadFile(".env")
	is.True(err != nil)
	_, err = c.ReadFile("memory/day.md")
	is.NoErr(err)
}

func TestReadFileRefusesWhatWouldHangOrExhaustUs(t *testing.T) {
	is := is.New(t)
	a := hermit.Agent{Root: rootWith(t, map[string]string{"a/huge": ""}), Name: "a"}
	is.NoErr(os.Truncate(filepath.Join(a.Dir(), "huge"), 17<<20))
	_, err := a.ReadFile("huge")
	is.True(errors.Is(err, hermit.ErrTooLarge))
	is.NoErr(exec.Command(hermittest.Program(t, "mkfifo"), filepath.Join(a.Dir(), "pipe")).Run())
	_, err = a.ReadFile("pipe")
	is.True(strings.Contains(err.Error(), "not a regular file"))
}

func TestWritingDoesNotMakeAWorkspace(t *testing.T) {
	a := hermit.Agent{Root: rootWith(t, nil), Name: "gone"}
	is.New(t).True(errors.Is(a.WriteFile("memory/day.md", nil), fs.ErrNotExist))
}

func TestALockHasOneHolder(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, nil)
	for _, lock := range []func() (func(), error){root.Lock, hermit.Agent{Root: root, Name: "a"}.Lock, hermit.Agent{Root: root, Name: "b"}.Lock} {
		unlock, err := lock()
		is.NoErr(err)
		_, err = lock()
		is.True(errors.Is(err, hermit.ErrLocked))
		unlock()
		unlock, err = lock()
		is.NoErr(err)
		defer unlock() // the next lock is another
	}
}
