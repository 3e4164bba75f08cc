package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_ORCHESTRATE") != "" {
		main()
		return
	}
	m.Run()
}

func TestTheSamplePlanIsAccepted(t *testing.T) {
	is := is.New(t)
	hermittest.Program(t, "git")
	_, home, env := codextest.Start(t)
	sample, err := os.ReadFile("plan.toml")
	is.NoErr(err)
	plan := string(sample)
	for goal, shell := range map[string]string{
		"Write demo/greet.sh": `echo 'echo "hello, $1"' >demo/greet.sh`,
		"Write demo/shout.sh": `echo 'tr a-z A-Z' >demo/shout.sh`,
		"Show in":             `echo 'sh greet.sh crab | sh shout.sh' >demo/README.md`,
	} {
		plan = strings.Replace(plan, goal, hermittest.Script(hermittest.Step{Shell: "mkdir -p demo; " + shell}), 1)
	}
	is.NoErr(os.WriteFile(filepath.Join(home, "plan.toml"), []byte(plan), 0o600))
	self, err := os.Executable()
	is.NoErr(err)
	cmd := exec.Command("sh", "-ec", `git init -q app; cd app; git -c user.name=t -c user.email=t@example.com commit -qm first --allow-empty
		"$0" ../plan.toml >&2; git ls-files`, self)
	cmd.Dir, cmd.Env, cmd.Stderr = home, append(env, "RUN_ORCHESTRATE=1"), t.Output()
	out, err := cmd.Output()
	is.NoErr(err)
	is.Equal(string(out), "demo/README.md\ndemo/greet.sh\ndemo/shout.sh\n")
}
