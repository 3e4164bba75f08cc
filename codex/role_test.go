package codex_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// The clauses themselves are tried by `hermitctl role probe`, and by its test.

const commit = "git -c user.name=a -c user.email=a@example.invalid commit -q --allow-empty -m "

// sh runs a script in the scratch home, and returns what it printed.
func (r *rig) sh(script string) string {
	r.t.Helper()
	hermittest.Program(r.t, "git")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = r.home, r.host.Env
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestAResumeHasOnlyItsOwnRole(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.sh("git init -q hermits/asst")
		id := ""
		for _, c := range []struct {
			role                 hermit.Role
			outside, inside, git bool
			told                 string
		}{
			{hermit.Impl, false, true, true, "go "},
			{hermit.Impl, false, true, true, "go "},
			{hermit.Controller, false, true, false, "Your role in this session is controller"},
			{hermit.FullAccess, true, true, true, "Your role in this session is no longer"},
			{hermit.Restricted, false, false, false, "go "},
			{hermit.Controller, false, true, false, "Your role in this session is controller"},
		} {
			result := r.once(hermit.Spec{Role: c.role, Resume: id}, step{Shell: "touch ../made made .git/made"})
			r.Equal(result.Warnings, nil) // and so no falling back
			id = result.Session
			r.Equal(os.Remove(filepath.Join(r.agent.Dir(), "..", "made")) == nil, c.outside)
			r.Equal(os.Remove(filepath.Join(r.agent.Dir(), "made")) == nil, c.inside)
			r.Equal(os.Remove(filepath.Join(r.agent.Dir(), ".git", "made")) == nil, c.git)
			r.True(strings.HasPrefix(r.lastRequest().Prompt, c.told))
		}
		r.True(strings.Contains(r.model.Requests()[0].System, "Your role in this session is impl"))
		r.True(!strings.Contains(r.sh("cat .codex/config.toml"), "trust_level"))
	})
}

func TestAnImplCommitsInAWorktree(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.sh(`git init -q 'ma"in'; cd ma*; ` + commit + `first; git worktree add -q -b work '../wörk tree'`)
		r.play(r.open(hermit.Spec{Role: hermit.Impl, Dir: filepath.Join(r.home, "wörk tree")}), step{Shell: "touch new; git add new; " + commit + "second"})
		r.Equal(r.sh("cd ma*; git log -1 --format=%s work"), "second")
	})
}

func TestARulesFileDoesNotLiftTheSandbox(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.NoErr(hermit.WriteFile(filepath.Join(r.home, ".codex", "rules", "default.rules"), []byte(`prefix_rule(pattern=["touch"], decision="allow")`+"\n")))
		r.play(r.open(hermit.Spec{Role: hermit.Reviewer}), step{Shell: "touch made"})
		r.True(strings.Contains(r.lastRequest().ToolResults[0], "touch: "))
		r.True(!exists(r.agent.Dir(), "made"))
	})
}

func TestACutSandboxLeavesNoLitter(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.NoErr(os.Mkdir(filepath.Join(r.agent.Dir(), ".aws"), 0o700))
		// The turn ends while its command still runs.
		start := step{Tool: "exec", Input: []byte(`"await tools.exec_command({cmd: 'touch started; sleep 600', yield_time_ms: 250})"`)}
		r.once(hermit.Spec{Role: hermit.Controller}, start, step{Shell: "until [ -e started ]; do sleep 0.05; done"})
		r.Equal(r.sh("ls -A hermits/asst"), ".aws\nstarted")
		r.True(!exists(r.home, "tmp", ".git"))
	})
}
