package acptest_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestRealProgramsPlayAScript(t *testing.T) {
	for _, c := range []struct {
		start        func(testing.TB) (*acptest.Server, string, []string)
		guide, shell string
		command      []string
	}{
		{acptest.Gemini, "GEMINI.md", "run_shell_command", []string{"gemini", "--skip-trust", "--yolo", "--prompt"}},
		{acptest.Opencode, "AGENTS.md", "bash", []string{"opencode", "run"}},
	} {
		t.Run(c.command[0], func(t *testing.T) {
			t.Parallel()
			is := is.New(t)
			model, _, env := c.start(t)
			model.Script(hermittest.Step{Text: "Let me see.", Shell: "echo $((6*7))x"}, hermittest.Step{Text: "It is done."})
			cmd := exec.CommandContext(t.Context(), c.command[0], append(c.command[1:], "count")...)
			cmd.Dir = t.TempDir()
			cmd.Env = append(env, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true")
			is.NoErr(os.WriteFile(filepath.Join(cmd.Dir, c.guide), []byte("You are a walrus."), 0o600))
			out, err := cmd.CombinedOutput()
			t.Logf("%s", out)
			is.NoErr(err)
			is.True(strings.Contains(string(out), "It is done."))

			requests := model.Requests()
			is.Equal(len(requests), 2) // a title or the choice of a model takes no step
			last := requests[1]
			is.Equal(last.Prompts, []string{"count"})
			is.True(strings.Contains(last.System, "You are a walrus."))
			is.True(slices.Contains(last.Tools, c.shell))
			is.Equal(len(last.ToolResults), 1)
			is.True(strings.Contains(last.ToolResults[0], "42x"))
		})
	}
}
