package gitcmd_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/gitcmd"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func ExampleRunner() {
	changes, err := gitcmd.Runner{Dir: "workspace"}.Run(context.Background(), "status", "--short")
	fmt.Println(changes, err)
}

func TestRunsNoMonitorThatTheRepositoryNames(t *testing.T) {
	is := is.New(t)
	hermittest.Program(t, "git")
	home, env := hermittest.Scratch(t)
	repo := gitcmd.Runner{Dir: home, Env: env, Config: []string{"user.name=Given"}}
	run := func(args ...string) string {
		out, err := repo.Run(t.Context(), args...)
		is.NoErr(err)
		return out
	}
	run("init")
	run("config", "core.fsmonitor", "touch ran; false")
	run("status")
	_, err := os.Stat(filepath.Join(home, "ran"))
	is.True(os.IsNotExist(err))

	is.Equal(run("config", "user.name"), "Given")
	repo.Stdin = "words  \n\n"
	is.Equal(run("stripspace"), "words")
	_, err = repo.Run(t.Context(), "show", "nowhere")
	is.True(err != nil && strings.Contains(err.Error(), "'nowhere'"))
}
