package workspace_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestGitTakesThePersonaAndNoRunTimeFile(t *testing.T) {
	r, program := newRoot(t), hermittest.Program(t, "git")
	a := r.create("a", settings{}).Agent
	git := func(args ...string) string {
		cmd := exec.Command(program, args...)
		cmd.Dir, cmd.Env = a.Dir(), []string{"HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		r.is.NoErr(err)
		return string(out)
	}
	git("init")
	made := git("status", "--porcelain")
	r.is.True(strings.Contains(made, "SOUL.md"))

	release, err := a.Claim()
	r.is.NoErr(err)
	defer release()
	r.is.NoErr(a.SetSession("s"))
	r.write("a/inbox/2027-01-01/photo.jpg", "")
	r.write("a/browser/profile/Cookies", "")
	r.is.Equal(git("status", "--porcelain"), made)
}
