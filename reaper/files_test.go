package reaper_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
)

func TestReceivedFilesGoToTheBinOnlyWithAnAge(t *testing.T) {
	is, f := is.New(t), newFarm(t)
	a, linked := f.agent("a"), f.agent("linked")
	old := func(elem ...string) string {
		path, then := put(t, filepath.Join(elem...), "12345", 9*day), time.Now().Add(-9*day)
		is.NoErr(os.Chtimes(filepath.Dir(path), then, then))
		return path
	}
	put(t, filepath.Join(a.Dir(), "inbox/mixed/new"), "", day)
	stays := map[string]bool{
		old(a.Dir(), "inbox/day/photo"): false, old(a.Root.Private("received"), "then/report"): false,
		old(a.Dir(), "inbox/mixed/old"): true, old(a.Dir(), "notes/old"): true, old(f.home, "outside/folder/file"): true,
	}
	is.NoErr(os.Symlink(filepath.Join(f.home, "outside"), filepath.Join(linked.Dir(), "inbox")))

	for _, c := range []struct {
		age time.Duration
		dry bool
	}{{0, false}, {7 * day, true}, {7 * day, false}} {
		f.FileAge, f.DryRun = c.age, c.dry
		report, err := f.Reap(t.Context())
		is.NoErr(err)
		is.Equal(strings.Contains(report.String(), "10 B of received files"), c.age > 0)
		for path, stay := range stays {
			is.Equal(exists(path), stay || c.dry || c.age == 0)
		}
	}
	is.True(exists(filepath.Join(f.Reaper.Bin.Dir, "files/day/photo")))
}
