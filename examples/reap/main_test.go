//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_REAP") != "" {
		main()
		return
	}
	m.Run()
}

func TestMovesTheDeadSessionOnlyWithApply(t *testing.T) {
	is := is.New(t)
	home, env := hermittest.Scratch(t)
	agent := hermit.Agent{Root: hermit.Root(filepath.Join(home, "agents")), Name: "asst"}
	is.NoErr(os.MkdirAll(agent.Dir(), 0o700))
	is.NoErr(agent.WriteFile("SOUL.md", nil))
	is.NoErr(agent.WriteFile("CLAUDE.md", nil))
	const dead, live = "00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"
	is.NoErr(agent.SetSession(live))
	store, old := filepath.Join(home, ".claude", "projects", claude.ProjectKey(agent.Dir())), time.Now().AddDate(0, 0, -4)
	for _, id := range []string{dead, live} {
		path := filepath.Join(store, id+".jsonl")
		is.NoErr(hermit.WriteFile(path, fmt.Appendf(nil, `{"type":"user","cwd":%q,"sessionId":%q}`+"\n", agent.Dir(), id)))
		is.NoErr(os.Chtimes(path, old, old))
	}
	leftAfter := func(flags ...string) []os.DirEntry {
		cmd := exec.Command(os.Args[0], append(flags, string(agent.Root))...)
		cmd.Env, cmd.Stdout, cmd.Stderr = append(env, "RUN_REAP=1"), t.Output(), t.Output()
		is.NoErr(cmd.Run())
		left, err := os.ReadDir(store)
		is.NoErr(err)
		return left
	}

	is.Equal(len(leftAfter()), 2)
	is.Equal(len(leftAfter("-apply", "-age", "100h")), 2)
	left := leftAfter("-apply")
	is.True(len(left) == 1 && left[0].Name() == live+".jsonl")
	_, err := os.Stat(filepath.Join(home, ".local/share/Trash/files", dead+".jsonl"))
	is.NoErr(err)
}
