package fleet_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func TestDirGivesNoAgentMoreThanItsRole(t *testing.T) {
	is := is.New(t)
	home := t.TempDir()
	t.Setenv("HOME", home)
	config := fleet.Config{Root: hermit.Root(filepath.Join(home, "hermits"))}
	is.NoErr(config.Root.Init())
	is.NoErr(os.Symlink(home, filepath.Join(home, "link")))
	for _, c := range []struct {
		role               hermit.Role
		dir, want, refusal string
	}{
		{role: hermit.Impl, dir: "~/src/app/", want: filepath.Join(home, "src", "app")},
		{role: hermit.Impl, dir: home + "/hermits-2", want: filepath.Join(home, "hermits-2")},
		{role: hermit.Impl, dir: "~/hermits/a"},
		{role: hermit.Impl, dir: "src/app", refusal: "not a whole path"},
		{role: hermit.Impl, dir: "~other/app", refusal: "not a whole path"},
		{role: hermit.Impl, dir: "~", refusal: "holds the fleet's root"},
		{role: hermit.Restricted, dir: "~/link", refusal: "holds the fleet's root"},
		{role: hermit.Impl, dir: "~/link/hermits/.hermit/tokens", refusal: "inside the fleet's root"},
		{role: hermit.Impl, dir: "~/hermits/a/repo", refusal: "inside the fleet's root"},
		{role: hermit.FullAccess, dir: "~", want: home},
		{role: hermit.FullAccess, dir: "~/hermits/b", refusal: "agents' own folders"},
	} {
		is.NoErr(os.WriteFile(config.Path("a"), fmt.Appendf(nil, "role = '%s'\ndir = '%s'", c.role, c.dir), 0o600))
		m, err := config.Member("a")
		if m.Agent.Project != c.want || (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %q, %v", c, m.Agent.Project, err)
		}
	}
}
