package hermit_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/matryer/is"
)

func TestOnlyOurOldTemporaryFilesAreRemoved(t *testing.T) {
	is, temp := is.New(t), ".tmp-"+rand.Text()
	fresh := "a/.tmp-" + rand.Text()
	stays := map[string]bool{
		temp: false, ".hermit/agents/a/queue/" + temp: false, "a/" + temp: false, "a/.claude/state/" + temp: false, ".hermit/.tmp-123/0/file": false,
		"a.toml": true, fresh: true, "a/.tmp-notes": true, "a/.tmp-123/file": true, "other/" + temp: true,
	}
	files := map[string]string{}
	for name := range stays {
		files[name] = ""
	}
	root, old := rootWith(t, files), time.Now().Add(-2*time.Hour)
	for name := range stays {
		for path := name; path != "." && name != fresh; path = filepath.Dir(path) {
			is.NoErr(os.Chtimes(filepath.Join(string(root), path), old, old))
		}
	}
	is.NoErr(os.Symlink("../other", filepath.Join(string(root), "a", "state")))

	is.NoErr(root.RemoveStrays(t.Context()))
	for name, stay := range stays {
		if _, err := os.Stat(filepath.Join(string(root), name)); stay != (err == nil) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
