package hermit_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

func TestNamesListsSettingsAndPersonas(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, map[string]string{
		"hermit.toml": "", "only-settings.toml": "", "both.toml": "", "both/SOUL.md": "", "both/CLAUDE.md": "",
		"claude/SOUL.md": "", "claude/CLAUDE.md": "", "codex/SOUL.md": "", "codex/AGENTS.md": "", "linked": "-> codex",
		"repo/CLAUDE.md": "", "soul/SOUL.md": "", "bad name.toml": "", ".#both.toml": "", "folder.toml/x": "", "notes": "",
		"half/SOUL.md": "", "half/CLAUDE.md": "", "half/" + internal.Unfinished: "",
	})
	names, err := root.Names()
	is.NoErr(err)
	is.Equal(names, []string{"both", "claude", "codex", "linked", "only-settings"})
	names, err = (root + "/missing").Names()
	is.NoErr(err)
	is.Equal(len(names), 0)
}

func TestInitMakesAPrivateFolderAndRefusesALaterFormat(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, nil) + "/new"
	is.NoErr(root.Init())
	is.NoErr(root.Init())
	info, err := os.Stat(root.Private())
	is.NoErr(err)
	is.Equal(info.Mode().Perm(), os.FileMode(0o700))
	is.NoErr(hermit.WriteFile(root.Private("format"), []byte("2\n")))
	is.True(strings.Contains(root.Init().Error(), "upgrade"))
	is.NoErr(hermit.WriteFile(root.Private("format"), []byte("\x00\x00")))
	is.True(strings.Contains(root.Init().Error(), "format is damaged"))
}

func TestTokensAreKeptApartAndPrivate(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, nil)
	token := func(agent string) string {
		token, err := root.Token(agent)
		is.NoErr(err)
		return token
	}
	is.NoErr(root.SetToken("", "1:fleet"))
	is.NoErr(root.SetToken("a", "2:own"))
	is.Equal([]string{token(""), token("a"), token("b")}, []string{"1:fleet", "2:own", ""})
	info, err := os.Stat(root.TokenPath("a"))
	is.NoErr(err)
	is.Equal(info.Mode().Perm(), os.FileMode(0o600))
	is.NoErr(root.SetToken("a", ""))
	is.NoErr(root.SetToken("a", ""))
	is.Equal(token("a"), "")

	is.NoErr(hermit.WriteFile(root.TokenPath("b"), []byte("\ufeff3:edited \r\n")))
	is.Equal(token("b"), "3:edited")
}

func TestProblemsStandUntilTheyAreOver(t *testing.T) {
	is := is.New(t)
	root := rootWith(t, nil)
	for _, p := range [][2]string{{"never", ""}, {"../odd/key", "b"}, {"k", "old"}, {"k", "a"}, {"over", "c"}, {"over", ""}} {
		is.NoErr(root.SetProblem(p[0], p[1]))
	}
	problems, err := root.Problems()
	is.NoErr(err)
	is.Equal(problems, []string{"a", "b"})
}

func TestAReaderSeesAWholeFile(t *testing.T) {
	is := is.New(t)
	path := filepath.Join(t.TempDir(), "new", "file")
	const size = 1 << 16
	is.NoErr(hermit.WriteFile(path, make([]byte, size)))
	var writers sync.WaitGroup
	for fill := range byte(4) {
		writers.Go(func() {
			for range 10 {
				errWrite := hermit.WriteFile(path, bytes.Repeat([]byte{fill}, size))
				data, errRead := os.ReadFile(path)
				if errWrite != nil || errRead != nil || len(data) != size || bytes.Count(data, data[:1]) != size {
					t.Errorf("read %d mixed bytes: %v, %v", len(data), errWrite, errRead)
				}
			}
		})
	}
	writers.Wait()

	is.True(hermit.WriteFile(filepath.Dir(path), nil) != nil) // a folder is in the way
	for _, dir := range []string{filepath.Dir(path), filepath.Dir(filepath.Dir(path))} {
		entries, err := os.ReadDir(dir)
		is.NoErr(err)
		is.Equal(len(entries), 1) // no temporary file is left
	}
}
