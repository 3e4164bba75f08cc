package skill

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/coord"
)

func TestOnlyOurOwnCopyIsReplacedOrRemoved(t *testing.T) {
	is, p := is.New(t), In(t.TempDir())
	put := func(content string) { is.NoErr(os.WriteFile(string(p), []byte(content), 0o600)) }
	is.NoErr(p.Uninstall())
	is.NoErr(p.Install())
	put(strings.ReplaceAll(sealed(unix(text)), "\n", "\r\n"))
	is.Equal(p.State(), Installed)

	put(sealed("an earlier release"))
	is.Equal(p.State(), Outdated)
	is.NoErr(p.Install())
	is.Equal(p.State(), Installed)

	for _, theirs := range []string{sealed(text) + "mine", "mine" + sealed(text), "mine"} {
		put(theirs)
		is.True(p.Install() != nil && p.Uninstall() != nil)
		data, _ := os.ReadFile(string(p))
		is.Equal(string(data), theirs)
	}
}

func TestThePlanInTheSkillReads(t *testing.T) {
	is, path := is.New(t), filepath.Join(t.TempDir(), "plan.toml")
	_, plan, _ := strings.Cut(text, "```toml")
	plan, _, _ = strings.Cut(plan, "```")
	is.NoErr(os.WriteFile(path, []byte(plan), 0o600))
	p, err := coord.ReadPlan(path)
	is.NoErr(err)
	is.Equal(len(p.Tasks), 2)
}
