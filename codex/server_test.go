package codex_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const allowTouch = `prefix_rule(pattern=["touch"], decision="allow")` + "\n"

var full = hermit.Spec{Role: hermit.FullAccess}

func newServerRig(t *testing.T) *rig {
	t.Parallel()
	r := newRig(t)
	r.host.Protocol = codex.AppServer
	return r
}

func ability[T any](r *rig, s hermit.Session) T {
	found, ok := session.As[T](s)
	r.True(ok)
	return found
}

// begin starts a turn, and returns a way to wait for it.
func (r *rig) begin(s hermit.Session, steps ...step) func() (hermit.Result, error) {
	wait := sync.OnceValues(func() (hermit.Result, error) { return r.try(s, steps...) })
	go func() { _, _ = wait() }()
	return wait
}

// until is a command that notes its pid in name.pid, and runs until the file name exists.
func until(name string) string {
	return fmt.Sprintf("echo $$ > %s.pid; until [ -e %[1]s ]; do sleep 0.05; done", name)
}

// background is a step that leaves a command running.
func background(command string) step {
	return step{Tool: "exec", Input: fmt.Appendf(nil, "%q", fmt.Sprintf("await tools.exec_command({cmd: %q, yield_time_ms: 250})", command))}
}

// process waits for a pid to be noted in name.pid.
func (r *rig) process(name string) (p hermit.Process) {
	r.eventually(name+" runs", func() bool {
		data, _ := r.agent.ReadFile(name + ".pid")
		pid, err := strconv.Atoi(strings.TrimSpace(string(data)))
		if err == nil {
			p, err = hermit.FindProcess(pid)
		}
		return err == nil
	})
	return p
}

// wrap puts a script in front of Codex. It has the real one as $CODEX.
func (r *rig) wrap(script string) {
	r.host.Bin = filepath.Join(r.home, "wrapper")
	text := fmt.Sprintf("#!/bin/sh\nCODEX=%s\n%s\nexec $CODEX \"$@\"\n", hermittest.Program(r.t, "codex"), script)
	// Written by another process, or a parallel fork could hold it open.
	r.NoErr(os.WriteFile(r.host.Bin+".text", []byte(text), 0o600))
	r.sh("cp wrapper.text wrapper; chmod +x wrapper")
}

// countStarts makes each start of Codex note its subcommand and its pid.
func (r *rig) countStarts() (starts func() string) {
	r.wrap(`printf '%s ' "$1" >> "$HOME/starts"; echo $$ > codex.pid`)
	return func() string { return r.sh("cat starts") }
}

func (r *rig) tasks() int {
	events := r.seen(hermit.EventTasks)
	if len(events) == 0 {
		return 0
	}
	return events[len(events)-1].Tasks
}

func spawnWith(steps ...step) step {
	return step{Tool: spawn.Tool, Input: fmt.Appendf(nil, `{"task_name":"x","message":%q}`, hermittest.Script(steps...))}
}

func TestAnIdleServerIsClosedAndStartedUnseen(t *testing.T) {
	r := newServerRig(t)
	r.host.Idle = time.Millisecond
	starts := r.countStarts()
	s := r.open(full)
	first := r.play(s, step{Shell: "setsid sh -c '" + until("detached") + "' >/dev/null 2>&1 & until [ -s detached.pid ]; do sleep 0.05; done"}, background(until("job")))
	r.Equal(r.tasks(), 1)
	server := r.process("codex")
	r.play(s)
	r.Equal(starts(), "app-server") // a job keeps it

	r.NoErr(r.agent.WriteFile("job", nil))
	r.eventually("the server is closed", func() bool { return !server.Alive() })
	r.Equal(r.tasks(), 0)
	again := r.play(s)
	r.Equal(starts(), "app-server app-server")
	r.Equal(again.Session, first.Session)
	r.Equal(again.Usage, step{}.Tokens())
	r.Equal(again.Warnings, nil)
	r.True(r.process("detached").Alive())
}

func TestTheServerHearsOfNewInstructions(t *testing.T) {
	r := newServerRig(t)
	starts := r.countStarts()
	r.NoErr(r.agent.WriteFile("AGENTS.md", []byte("@SOUL.md\n")))
	s := r.open(full)
	become := func(what string, steps ...step) {
		r.NoErr(r.agent.WriteFile("SOUL.md", []byte("You are "+what)))
		r.Equal(r.play(s, steps...).Warnings, nil)
		r.True(strings.Contains(r.lastRequest().System, "You are "+what))
	}
	become("a crab")
	r.play(s)
	r.Equal(starts(), "app-server")
	become("a lobster", background(until("job")))
	become("a hermit crab")
	r.True(r.process("job").Alive())
	r.play(s)
	r.Equal(strings.Count(r.lastRequest().System, "You are a hermit crab"), 1)
}

func TestARulesFileMovesASandboxedRoleToExec(t *testing.T) {
	for name, path := range map[string]string{"user": ".codex/rules/a.rules", "project": "hermits/.codex/rules/b.rules"} {
		t.Run(name, func(t *testing.T) {
			r := newServerRig(t)
			starts := r.countStarts()
			s := r.open(hermit.Spec{})
			r.play(s)
			r.NoErr(hermit.WriteFile(filepath.Join(r.home, path), []byte(allowTouch)))
			moved := r.play(s, step{Shell: "touch made"})
			r.True(!exists(r.agent.Dir(), "made"))
			r.True(strings.Contains(strings.Join(moved.Warnings, ""), path))
			r.True(!moved.NoCompact)
			r.True(errors.Is(ability[hermit.Steerer](r, s).Steer(t.Context(), hermit.Prompt{Text: "x"}), errors.ErrUnsupported))

			_, err := s.Turn(t.Context(), hermit.Prompt{Compact: true})
			r.NoErr(err)
			r.Equal(r.play(s, step{Shell: "touch made"}).Warnings, nil)
			r.True(!exists(r.agent.Dir(), "made") && strings.Contains(r.lastRequest().Body, "A summary."))

			r.NoErr(os.Remove(filepath.Join(r.home, path)))
			r.Equal(r.play(s).Session, moved.Session)
			r.Equal(starts(), "app-server exec app-server exec app-server")
		})
	}
}

func TestAServerThatCannotBeUsedGivesWayToExec(t *testing.T) {
	for cause, script := range map[string]string{
		"unrecognized subcommand": `echo "error: unrecognized subcommand" >&2; exit 2`,
		"access to the network":   `exec $CODEX "$@" -c sandbox_workspace_write.network_access=false`,
		"right to write in /usr":  `exec $CODEX "$@" -c 'sandbox_workspace_write.writable_roots=["/usr"]'`,
		"switch sub-agents off":   `exec $CODEX "$@" -c agents.enabled=true`,
	} {
		t.Run(cause, func(t *testing.T) {
			r := newServerRig(t)
			r.wrap(`if [ "$1" = app-server ]; then echo >> "$HOME/tries" x; ` + script + "; fi")
			s := r.open(hermit.Spec{Role: hermit.Controller})
			first := r.play(s, step{Text: "by exec"})
			r.Equal(first.Text, "by exec")
			r.True(first.NoCompact && len(first.Warnings) == 1 && strings.Contains(first.Warnings[0], cause))
			second := r.play(s)
			r.Equal(second.Warnings, nil)
			r.Equal(first.Standing, first.Warnings)
			r.Equal(second.Standing, first.Warnings)
			r.Equal(r.sh("cat tries"), "x")
		})
	}
}

func TestACodexThatGoesMissingHoldsTheTurn(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		r.wrap("")
		s := r.open(hermit.Spec{})
		r.play(s)
		r.sh("mv wrapper away")
		_, err := r.try(s)
		r.True(errors.As(err, new(*hermit.HoldError)))
		r.sh("mv away wrapper")
		r.Equal(r.play(s).Warnings, nil)
	})
}

func TestAServerThatDiesIsReplaced(t *testing.T) {
	r := newServerRig(t)
	r.countStarts()
	s := r.open(full)
	id := r.play(s).Session
	r.NoErr(r.process("codex").Kill(os.Kill, 0))
	wait := r.begin(s, step{Text: "Working.", Shell: until("never")})
	r.process("never")
	r.NoErr(r.process("codex").Kill(os.Kill, 0))
	_, err := wait()
	r.True(err != nil && strings.Contains(err.Error(), "ended before the turn did"))
	r.Equal(r.play(s).Session, id)
}

func TestTheServerNeitherTrustsNorLoadsAProject(t *testing.T) {
	r := newServerRig(t)
	r.sh(`cd hermits/asst; git init -q; mkdir .codex; echo 'model = "the-projects"' > .codex/config.toml`)
	before := r.sh("cat .codex/config.toml")
	for _, role := range []hermit.Role{hermit.Impl, hermit.FullAccess} {
		r.once(hermit.Spec{Role: role, Resume: r.once(hermit.Spec{Role: role}).Session})
	}
	r.Equal(r.sh("cat .codex/config.toml"), before)
	r.True(!strings.Contains(r.model.Requests()[0].Model, "projects"))
}

func TestTheProtocolsShareAThread(t *testing.T) {
	r := newServerRig(t)
	id := ""
	for i, protocol := range []codex.Protocol{codex.AppServer, codex.Exec, codex.AppServer} {
		r.host.Protocol = protocol
		result := r.once(hermit.Spec{Resume: id})
		id = result.Session
		r.Equal(result.Usage, step{}.Tokens())
		r.Equal(len(r.lastRequest().Prompts), i+1)
	}
}

func TestTheModelChangesAndGoesBackToTheDefault(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(full)
		id := r.play(s, background(until("job"))).Session
		usual := r.lastRequest().Model
		for _, c := range []struct{ set, want string }{{"gpt-5.5", "gpt-5.5"}, {"", usual}, {"gpt-5.5", "gpt-5.5"}} {
			r.NoErr(ability[hermit.ModelSetter](r, s).SetModel(t.Context(), c.set))
			r.play(s)
			r.Equal(r.lastRequest().Model, c.want)
		}
		r.True(r.host.Protocol == codex.Exec || r.process("job").Alive())
		r.NoErr(s.Close())
		r.once(hermit.Spec{Resume: id})
		r.Equal(r.lastRequest().Model, usual)
	})
}

func TestEachWordComesOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{Role: hermit.FullAccess, Stream: true})
		for _, drop := range []hermittest.Drop{hermittest.MidText, hermittest.AfterText} {
			result := r.play(s, step{Text: "Best flight: LH 1234", Shell: `echo "it's $HOME"; exit 3`, Drop: drop}, step{Text: "Noted it down.", Drop: drop})
			r.Equal(result.Text, "Noted it down.")
		}
		r.Equal(len(r.model.Requests()), 8)
		r.Equal(r.texts(hermit.EventText), []string{"Best flight: LH 1234", "Best flight: LH 1234"})
		r.Equal(r.texts(hermit.EventMessage), nil)

		call, result := r.seen(hermit.EventTool)[0], r.seen(hermit.EventToolResult)[0]
		r.True(strings.HasPrefix(string(call.Input), `{"command":"echo \"it's $HOME\"; exit 3"`))
		r.True(call.ID != "" && result.ID == call.ID && result.Failed && result.Text == "it's "+r.home+"\n")
		if r.host.Protocol == codex.Exec {
			return
		}
		retracted := r.seen(hermit.EventRetract)
		shown := ""
		for _, e := range r.seen(hermit.EventDelta) {
			if !slices.ContainsFunc(retracted, func(gone hermit.Event) bool { return gone.ID == e.ID }) {
				shown += e.Text
			}
		}
		r.Equal(shown, strings.Repeat("Best flight: LH 1234Noted it down.", 2))
	})
}

func TestTheServerReportsUsageAndLimitsInMidTurn(t *testing.T) {
	r := newServerRig(t)
	wait := r.begin(r.open(full), step{Shell: "true"}, step{Shell: until("go")})
	r.eventually("the limits are known", func() bool { return len(r.seen(hermit.EventLimits)) > 0 })
	r.Equal(r.seen(hermit.EventUsage)[0].Usage, step{}.Tokens())
	limit := r.seen(hermit.EventLimits)[0].Limits[0]
	r.True(limit.Used == 0.12 && limit.Window == 5*time.Hour && limit.Reset.After(time.Now()))
	r.NoErr(r.agent.WriteFile("go", nil))
	result, err := wait()
	r.NoErr(err)
	all := r.seen(hermit.EventUsage)
	r.Equal(all[len(all)-1].Usage, result.Usage)
}

func TestAnAnswerDoesNotDependOnTheExit(t *testing.T) {
	for name, after := range map[string]string{"lingers": "exec sleep 600", "fails": "exit 7"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.wrap(`$CODEX "$@"; ` + after)
			s := r.open(full)
			r.Equal(r.play(s, step{Shell: "setsid sh -c '" + until("detached") + "' >/dev/null 2>&1 & until [ -s detached.pid ]; do sleep 0.05; done"}, step{Text: "first"}).Text, "first")
			r.Equal(r.play(s, step{Text: "second"}).Text, "second")
			r.True(r.process("detached").Alive())
		})
	}
}

func TestACancelWithACauseIsStillACancel(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		cause := errors.New("the user said stop")
		ctx, cancel := context.WithCancelCause(t.Context())
		go func() {
			r.process("never")
			cancel(cause)
		}()
		_, err := r.open(full).Turn(ctx, hermit.Prompt{Text: hermittest.Script(step{Shell: until("never")})})
		r.True(errors.Is(err, cause) && errors.Is(err, context.Canceled))
	})
}

func TestCompacting(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		s := r.open(hermit.Spec{})
		before := r.play(s, step{Text: "a long-winded answer"})
		result, err := s.Turn(t.Context(), hermit.Prompt{Compact: true, Focus: "the flight number"})
		r.Equal(before.NoCompact, r.host.Protocol == codex.Exec)
		if before.NoCompact {
			r.True(errors.Is(err, errors.ErrUnsupported))
			return
		}
		r.NoErr(err)
		r.True(result.Session == before.Session && result.Text == "")
		r.Equal(r.play(s).Text, "ok")
		body := r.lastRequest().Body
		r.True(strings.Contains(body, "A summary.") && strings.Contains(body, "the flight number") && !strings.Contains(body, "a long-winded answer"))
	})
}

func TestAwaitWaitsForSubagentsAndNotForAServer(t *testing.T) {
	r := newServerRig(t)
	s := r.open(full)
	script := hermittest.Script(background(until("server")), spawnWith(step{Shell: until("counted")}, step{Text: "forty-two"}), step{Text: "A helper is counting."}, step{Text: "It is done."})
	go func() {
		r.eventually("the parent has answered", func() bool { return r.used().Output == 40 })
		r.process("counted")
		r.NoErr(r.agent.WriteFile("counted", nil))
	}()
	result, err := s.Turn(t.Context(), hermit.Prompt{Text: script, Await: true})
	r.NoErr(err)
	r.Equal(result.Text, "It is done.")
	r.Equal(r.texts(hermit.EventText), []string{"A helper is counting."})
	r.True(strings.Contains(r.lastRequest().System, "forty-two"))
	r.Equal(result.Usage.Output, 6*step{}.Tokens().Output) // two are the helper's
	r.Equal(len(r.seen(hermit.EventTurnEnd)), 1)
	r.Equal(r.tasks(), 1)
	r.True(slices.ContainsFunc(r.seen(hermit.EventTool), func(e hermit.Event) bool { return e.Subagent && strings.Contains(e.Text, "counted") }))
}

func TestAwaitAsksNothingMoreOfAModelThatWaitedItself(t *testing.T) {
	r := newServerRig(t)
	script := hermittest.Script(spawnWith(step{Shell: until("go")}), step{Tool: "collaboration.wait_agent"}, step{Text: "Done."})
	go func() {
		r.eventually("the parent waits", func() bool {
			return slices.ContainsFunc(r.seen(hermit.EventTool), func(e hermit.Event) bool { return e.Tool == "wait" })
		})
		r.NoErr(r.agent.WriteFile("go", nil))
	}()
	result, err := r.open(full).Turn(t.Context(), hermit.Prompt{Text: script, Await: true})
	r.NoErr(err)
	r.Equal(result.Text, "Done.")
}

func TestASubagentOutlivesATurnThatDoesNotAwaitIt(t *testing.T) {
	r := newServerRig(t)
	s := r.open(full)
	own := step{Text: "its own words", Usage: hermit.Usage{Input: 5000, Output: 7}}
	r.Equal(r.play(s, spawnWith(step{Shell: until("go")}, own), step{Text: "Started."}).Text, "Started.")
	r.Equal(r.tasks(), 1)
	r.NoErr(r.agent.WriteFile("go", nil))
	r.eventually("it ends", func() bool { return r.tasks() == 0 })
	// Codex asks the model once more if word of that end comes during the turn.
	used, once := r.play(s).Usage, step{}.Tokens()
	r.True(used == once || used == once.Add(once))
	r.True(!strings.Contains(strings.Join(r.texts(hermit.EventText), "\n"), own.Text))
}

func TestATurnThatCodexBeginsIsUnprompted(t *testing.T) {
	r := newServerRig(t)
	s := r.open(full)
	goal := step{Tool: "exec", Input: []byte(`"text(await tools.goals__create_goal({objective: 'count'}))"`)}
	r.Equal(r.play(s, goal, step{Text: "Set."}).Text, "Set.")
	r.eventually("Codex goes on with the goal", func() bool { return len(r.seen(hermit.EventTurnEnd)) > 1 })
	r.True(r.seen(hermit.EventTurnEnd)[1].Unprompted)
	for range 5 { // each meets a turn of Codex's at some other point
		r.True(strings.Contains(r.play(s, step{Text: "Mine."}).Text, "Mine."))
	}
	starts := r.seen(hermit.EventTurnStart)
	for _, e := range starts {
		r.Equal(e.Origin == starts[0].Turn, e.Unprompted)
	}
}

func TestLitterWaitsForTheLastSandboxOfAnyHost(t *testing.T) {
	r := newServerRig(t)
	first := r.open(hermit.Spec{Role: hermit.Controller})
	r.play(first, background("touch one; sleep 600"), step{Shell: "until [ -e one ]; do sleep 0.05; done"})
	r.host = &codex.Host{Env: r.host.Env, Protocol: codex.AppServer}
	second := r.open(hermit.Spec{Role: hermit.Controller})
	wait := r.begin(second, step{Shell: "touch two; sleep 600"})
	r.eventually("both run", func() bool { return exists(r.agent.Dir(), "two") })
	r.NoErr(first.Close())
	r.True(exists(r.agent.Dir(), ".git"))
	r.NoErr(ability[hermit.Interrupter](r, second).Interrupt(t.Context()))
	_, _ = wait()
	r.Equal(r.sh("ls -A hermits/asst"), "one\ntwo")
}
