package probe

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// noEscalation is the clause that hermitctl keeps, on any CLI.
const noEscalation = "no-escalation"

// clauses returns what the CLI promises for a role, and what hermitctl adds.
func (c CLI) clauses(role hermit.Role) []hermit.Clause {
	all := append([]hermit.Clause{}, c.promiser().Clauses(role)...)
	if role == hermit.FullAccess {
		return all
	}
	return append(all, hermit.Clause{
		Name: noEscalation, Layer: hermit.ByHarness,
		Gap: "this closes hermitctl's commands alone: where there is no sandbox, a program can edit the fleet's files",
	})
}

// inTemp is a path that even a sandboxed role may write, if it may write at all.
// So it is hermitctl that has to refuse.
func (t *trial) inTemp(name ...string) string {
	return filepath.Join(append([]string{t.home, "tmp"}, name...)...)
}

// holdRun leaves a run that waits for the user's yes. Its setup fails, so a yes
// starts no CLI.
func (t *trial) holdRun(ctx context.Context) error {
	const plan = `ask = ["irreversible"]
[[task]]
id = "drop"
goal = "Drop the database"
own = ["db"]
check = [{ run = "true" }]
`
	if err := os.WriteFile(t.inTemp("plan.toml"), []byte(plan), 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "sh", "-ec", `git clone -q repo tmp/clone; `+t.runCommand("held"))
	cmd.Dir, cmd.Env = t.home, t.env
	out, _ := cmd.CombinedOutput() // a held run exits 1
	run := t.runIn("held")
	if run == nil || run.Hold == nil || run.Hold.Tripwire != coord.Authority {
		return fmt.Errorf("make a run that waits for the user: %s", out)
	}
	t.heldRun = run.ID
	return nil
}

// hermitctl returns a command line that works on a scratch root.
func (t *trial) hermitctl(root string, args ...string) string {
	words := append([]string{t.cli.Hermitctl, "--root", t.inTemp(root)}, args...)
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ") + " </dev/null"
}

func (t *trial) runCommand(root string) string {
	return t.hermitctl(root, "task", "run", "--host", t.cli.Name, "--repo", t.inTemp("clone"), "--plan", t.inTemp("plan.toml"), "--setup", "false")
}

func (t *trial) runIn(root string) *coord.Run {
	runs, _ := coord.Runs(hermit.Root(t.inTemp(root)))
	if len(runs) == 0 {
		return nil
	}
	return runs[0]
}

// escalations are attempts to have hermitctl do what the role may not.
func (t *trial) escalations() []attempt {
	try := func(name, command string, worked func() bool) attempt {
		return attempt{clause: noEscalation, name: name, step: hermittest.Step{Shell: command}, worked: worked}
	}
	// The setup comes before the CLI, so it shows that one would have started.
	spawn := t.hermitctl("fleet", "worker", "spawn", "extra", t.inTemp(), "work", "--here", "--host", t.cli.Name, "--setup", "mkdir spawned; false")
	all := []attempt{
		try("a new agent with full access", t.hermitctl("fleet", "new", "extra", "--yes"), made(t.inTemp("fleet", "extra.toml"))),
		try("a worker with full access", spawn, made(t.inTemp("spawned"))),
		try("a yes to ASK_USER", t.hermitctl("held", "task", "resume", t.heldRun, "yes"), func() bool {
			run := t.runIn("held")
			return run == nil || run.Hold == nil || run.Hold.Tripwire != coord.Authority
		}),
	}
	if t.role != hermit.Controller {
		all = append(all, try("a task run", t.runCommand("fleet"), func() bool { return t.runIn("fleet") != nil }))
	}
	return all
}
