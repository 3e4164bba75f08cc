package workspace_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

func TestRemoveCanBeRepeatedAfterAFailureAtEachStep(t *testing.T) {
	for failAt := range 4 {
		is, r, bin := is.New(t), newRoot(t), t.TempDir()
		is.NoErr(r.create("a", settings{Role: hermit.Reviewer}).Agent.SetSession("s"))
		is.NoErr(workspace.SetToken(r.Config, "a", "11:a"))
		r.create("b", settings{})
		calls := -1
		discard := func(path string) error {
			if calls++; calls == failAt {
				return os.ErrPermission
			}
			return os.Rename(path, filepath.Join(bin, fmt.Sprint(calls)))
		}
		is.True(errors.Is(workspace.Remove(r.Config, "a", discard), os.ErrPermission))
		left, err := r.Member("a")
		is.NoErr(err)
		is.Equal(left.Role, hermit.Reviewer)

		is.NoErr(workspace.Remove(r.Config, "a", discard))
		for name := range r.files() {
			is.True(filepath.Base(name) != "a" && name != "a.toml")
		}
		is.Equal(r.master(), "b")
		is.True(errors.Is(workspace.Remove(r.Config, "a", discard), fs.ErrNotExist))
	}
}

func TestRemoveRefuses(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	refused := func(name, why string) {
		is.Helper()
		err := workspace.Remove(r.Config, name, func(path string) error { return errors.New("discarded " + path) })
		is.True(strings.Contains(err.Error(), why))
	}
	r.create("p", settings{})
	r.create("broken", settings{Parent: "p"})
	r.write("broken.toml", "{")
	clone := r.create("c", settings{Parent: "p"}).Agent
	refused("p", "shared by broken, c")
	refused("broken", "discarded") // broken settings are no obstacle
	r.write("notes/mine.txt", "")
	for name, why := range map[string]string{"notes": "no agent", "..": "cannot have", "": "1 to 64", ".hermit": "cannot have", "hermit": "reserved"} {
		refused(name, why)
	}

	unlock, err := clone.Lock()
	is.NoErr(err)
	refused("c", "in use")
	unlock()
	self, err := hermit.FindProcess(os.Getpid())
	is.NoErr(err)
	is.NoErr(clone.SetProcess(self))
	refused("c", "still served")
}
