//go:build unix

package hermit_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestRewriteFileNeverShowsAnotherMode(t *testing.T) {
	is, dir := is.New(t), t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	mode := func() os.FileMode {
		info, err := os.Stat(file)
		is.NoErr(err)
		return info.Mode()
	}
	is.NoErr(hermit.RewriteFile(file, []byte("old")))
	is.Equal(mode(), os.FileMode(0o600)) // a new file is private
	is.NoErr(os.Chmod(file, 0o666))      // more than the usual umask allows
	is.NoErr(os.Symlink("file", link))

	// What a reader can see at some moment is what a kill could leave.
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 20 && err == nil; i++ {
			err = hermit.RewriteFile(link, []byte("new"))
		}
		done <- err
	}()
	seen := map[os.FileMode]bool{}
	for len(done) == 0 {
		seen[mode()] = true
	}
	seen[mode()] = true
	is.NoErr(<-done)
	is.Equal(seen, map[os.FileMode]bool{0o666: true})
	data, err := os.ReadFile(file)
	is.NoErr(err)
	is.Equal(string(data), "new") // written through the link
}
