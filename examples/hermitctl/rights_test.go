package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
	"github.com/spf13/cobra"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/probe"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/upgrade"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/coord"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// runnable returns every command that has code of its own, by its row's name.
func runnable() map[string]*cobra.Command {
	all := map[string]*cobra.Command{}
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if cmd.Runnable() {
			all[rowName(cmd)] = cmd
		}
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(new(app).commands())
	return all
}

// manualTable maps each name in the first column of a page's table to the second.
func manualTable(t *testing.T, page, header string) map[string]string {
	_, table, found := strings.Cut(manual(t)["../../docs/"+page], header)
	is.New(t).True(found)
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]string{}
	for _, line := range strings.Split(table, "\n")[2:] {
		cells := strings.Split(line, "|")
		for _, name := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(cells[1], -1) {
			rows[name[1]] = strings.TrimSpace(cells[2])
		}
	}
	return rows
}

// as returns the world as a session of that role and agent sees it.
func (w *world) as(role hermit.Role, agent string) *world {
	spec, inside := hermit.Spec{Role: role}, *w
	if agent != "" {
		spec.Agent = &hermit.Agent{Root: hermit.Root(w.root), Name: agent}
	}
	inside.env = spec.Environ(w.env)
	return &inside
}

func TestEveryCommandHasARow(t *testing.T) {
	commands, table := runnable(), rights()
	for name, cmd := range commands {
		if _, ok := table[name]; !ok {
			t.Errorf("say in rights, and in docs/roles.md, who may run %q", name)
		}
		if cmd.Run != nil || cmd.PreRun != nil || cmd.PreRunE != nil || cmd.PersistentPreRun != nil || cmd.PersistentPreRunE != nil {
			t.Errorf("%q has code outside RunE, which no role is checked for", name)
		}
	}
	for name := range table {
		if commands[name] == nil {
			t.Errorf("rights has a row for %q, which is no command", name)
		}
	}
}

func TestEveryCommandHonoursTheManualsTable(t *testing.T) {
	t.Parallel()
	w, listed := newWorld(t), manualTable(t, "roles.md", "| Commands | Roles |")
	w.useEcho()
	for _, name := range claude.HookNames() {
		listed["hook "+name] = listed["hook NAME"]
	}
	for name, cmd := range runnable() {
		if listed[name] == "" {
			t.Errorf("docs/roles.md does not say who may run %q", name)
			continue
		}
		var args []string
		for cmd.ValidateArgs(args) != nil {
			args = append(args, "nobody")
		}
		for _, role := range probe.Roles() {
			allowed := listed[name] == "all" || strings.Contains(listed[name], probe.Name(role))
			if role == hermit.FullAccess {
				continue
			}
			root := fmt.Sprint("--root=allowed-", allowed)
			out := w.as(role, "me").run(slices.Concat([]string{root}, strings.Fields(name), args)...)
			if refused := out.code == 1 && strings.Contains(out.stderr, "may not run this command"); refused == allowed {
				t.Errorf("%s as %s, listed for %s: exit %d, %s", name, probe.Name(role), listed[name], out.code, out.stderr)
			}
		}
	}
	is.New(t).True(w.hasNo("../allowed-false")) // a refused command makes not even a root
}

func TestEveryOperationOnTheSocketIsListed(t *testing.T) {
	t.Parallel()
	home, _ := hermittest.Scratch(t)
	config, err := (&app{rootFlag: home}).config()
	is.New(t).NoErr(err)
	var ops, selfOps, controllerOps []string
	seen := errors.New("seen")
	f := fleet.Fleet{Config: config, Parts: append(upOptions{leave: &upgrade.Part{}}.parts(), fleet.PartFunc(func(_ context.Context, _ *fleet.Fleet, w *fleet.Wiring) error {
		ops = slices.Collect(maps.Keys(w.Ops))
		selfOps = w.SelfOps
		controllerOps = w.ControllerOps
		return seen
	}))}
	is.New(t).True(errors.Is(f.Run(t.Context()), seen) && len(ops) > 0)
	listed := manualTable(t, "security.md", "| Operations |")
	for _, op := range ops {
		if slices.Contains(selfOps, op) {
			is.New(t).True(strings.Contains(listed[op], "for their own agent")) // in docs/security.md
		} else if slices.Contains(controllerOps, op) {
			is.New(t).True(strings.Contains(listed[op], "`controller`"))
		} else if listed[op] != "None" {
			t.Errorf("%q is closed to restricted sessions, as a part's operations are: say so in docs/security.md", op)
		}
	}
}

func TestWhatARoleMayRunHasLimits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.taskRepo()
	w.newQuiet("boss")
	w.newQuiet("lead", "--role", "controller")
	w.newQuiet("dev", "--role", "impl")
	lead, dev, rev := w.as(hermit.Controller, "lead"), w.as(hermit.Impl, "dev"), w.as(hermit.Reviewer, "")

	lead.refuses("--role impl", "new", "x")
	lead.refuses("--role impl", "new", "x", "--role", "full-access")
	lead.refuses("--role impl", "--root", filepath.Join(w.home, "other"), "new", "x")
	lead.refuses("--clone-of", "new", "x", "--role", "impl", "--clone-of", "boss")
	lead.refuses("--user-id", "new", "x", "--role", "impl", "--user-id", "7")
	lead.refuses("--role impl", "worker", "spawn", "x", "app", "work")
	lead.refuses("git push", "worker", "spawn", "x", "app", "work", "--role", "impl", "--setup", "git push")
	lead.refuses("full access", "send", "boss", "hi")
	lead.refuses("git push", w.taskPlan("codex", strings.Replace(taskWrites("a", "", ""), "test -s a", "git push", 1))...)
	lead.ok("new", "x", "--role", "reviewer")

	w.write(".hermit/workers/mine/worker.json", `{"slug":"mine","role":"full-access","dir":"/nowhere"}`)
	lead.refuses("full access", "worker", "close", "Mine")
	lead.refuses("--force", "worker", "close", "--force", "other")

	dev.ok("cron", "add", "dev", "t", "--every", "1h", "look")
	dev.ok("cron", "rm", "dev", "t")
	dev.refuses("not its own agent", "cron", "add", "boss", "t", "--every", "1h", "look")
	dev.refuses("not its own agent", "chrome", "stop", "boss")
	dev.refuses("not its own agent", "notify", "boss", "hi")
	w.as(hermit.Impl, "boss").refuses("whose role is full-access", "cron", "add", "boss", "t", "--every", "1h", "look")

	receipt := []string{"receipt", "--repo", "app", "--base", "HEAD"}
	rev.ok(receipt...)
	rev.refuses("--check", append(receipt, "--check", "true")...)
	rev.refuses("--out", append(receipt, "--out", "r.json")...)
	rev.refuses("may not run", "timeout", "60", w.bin, "rm", "x")
	dev.ok(append(receipt, "--check", "true")...)
	dev.refuses("git push", append(receipt, "--check", "sh -c 'git push'")...)

	w.as(hermit.FullAccess, "boss").ok("new", "y")
}

func TestAControllersHeldRunGoesToTheUser(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	w.taskRepo()
	server := w.useTelegram()
	w.newQuiet("boss", "--host", "codex")
	_, chat := w.newOnBot(server, "lead", "--host", "codex", "--role", "controller")
	w.up()
	lead := w.as(hermit.Controller, "lead")
	run := lead.taskEnds(coord.Held, w.taskPlan("codex", "ask = ['irreversible']\n"+taskWrites("a", taskDoes("echo a >a"), ""))...)
	w.expect(chat, "irreversible")
	lead.refuses("only the user", "task", "resume", run.ID, "yes")
	lead.refuses("--plan", "task", "resume", run.ID, "--plan", "plan.toml")
	w.as(hermit.FullAccess, "boss").taskEnds(coord.Accepted, "task", "resume", run.ID, "yes")

	lead.taskEnds(coord.Accepted, w.taskPlan("codex", taskWrites("b", taskDoes("echo b >b"), ""))...)
	is.Equal(w.taskShell("cat app/a app/b"), "a\nb")
}

// The worker is in no group of the fleet's, and on Codex in a pid namespace.
func TestAControllersWorkerKeepsItsOwnRole(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		w.privateTmux()
		w.workerRepo()
		try := fmt.Sprintf(`%s --root "$PWD/fleet" new extra --role impl`, w.bin)
		script := hermittest.Script(step{Shell: "{ " + try + "; env -i " + try + "; } >.tried 2>&1; mv .tried tried"}, step{Text: "done"})
		lead := w.as(hermit.Controller, "")
		lead.ok("worker", "spawn", "job", "app", "Try "+script, "--host", host, "--role", "impl", "--keep-going")
		var tried []byte
		w.eventually("the worker has tried", func() bool {
			tried, _ = os.ReadFile(filepath.Join(w.home, "app.wt", "job", "tried"))
			return tried != nil
		})
		is.Equal(strings.Count(string(tried), "the impl role may not"), 2)
		// The tmux server, which the controller's command started, is still the user's.
		w.workerShell(fmt.Sprintf("tmux new-session -d '%s new mine --yes'", w.bin))
		w.eventually("the user's command has run", func() bool { return !w.hasNo("mine.toml") })
	})
}
