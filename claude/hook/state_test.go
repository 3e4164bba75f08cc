package hook

import (
	"encoding/json"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/pane"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

func (r *rig) status() hermit.Status {
	state, err := agentAt(r.dir).State()
	is.New(r.t).NoErr(err)
	return state.Status
}

// cli returns the rig as seen by the hooks of a new process, and a way to end that.
func (r *rig) cli() (hooks *rig, p hermit.Process, exit func()) {
	cmd := exec.Command(hermittest.Program(r.t, "sleep"), "600")
	is.New(r.t).NoErr(cmd.Start())
	exit = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	r.t.Cleanup(exit)
	p, err := hermit.FindProcess(cmd.Process.Pid)
	is.New(r.t).NoErr(err)
	return r.with("CLAUDE_PID=" + strconv.Itoa(p.PID)), p, exit
}

func TestStateCountsTheToolCallsUnderWay(t *testing.T) {
	is, r := is.New(t), newRig(t)
	var counts []int
	for _, event := range []Event{UserPromptSubmit, PreToolUse, PreToolUse, PostToolUseFailure, PostToolUse, PostToolUse, PreToolUse, Stop} {
		r.fire("state", Input{Event: event, Session: "s", Tool: "Bash"})
		counts = append(counts, r.status().Tools)
	}
	is.Equal(counts, []int{0, 1, 2, 1, 0, 0, 1, 0})
}

func TestStateFollowsCapturedSessions(t *testing.T) {
	for _, name := range []string{"hooks-interactive.jsonl", "hooks-headless.jsonl", "hooks-api-error.jsonl"} {
		is, r := is.New(t), newRig(t)
		for _, line := range captured(t, name) {
			var in Input
			is.NoErr(json.Unmarshal(line, &in))
			is.Equal(r.fire("state", in), Output{})
			s := r.status()
			is.Equal(s.Session, in.Session)
			resting := strings.Contains(" SessionStart Stop StopFailure SessionEnd ", " "+string(in.Event)+" ") || in.Notification == "idle_prompt"
			is.Equal(s.Activity == hermit.Idle, resting)
			is.Equal(s.WaitingFor != "", in.Event == PermissionRequest || in.Notification == "permission_prompt" && s.WaitingFor != "")
		}
		s := r.status()
		is.True(s.LastPrompt != 0 && s.LastStop != 0)
		is.Equal(s.SignedOut, name == "hooks-api-error.jsonl")
		is.Equal(strings.Contains(s.LastError, "401"), s.SignedOut)
	}
}

func TestStateKeepsWhatOtherEventsMustNotChange(t *testing.T) {
	is, r := is.New(t), newRig(t)
	r.gitInit()
	r.fire("state", Input{Event: UserPromptSubmit})
	for _, in := range []Input{{Event: Stop, Subagent: "a"}, {Event: StopFailure, Subagent: "a"}, {Event: SubagentStop}, {Event: SessionStart, Source: "compact"}} {
		r.fire("state", in)
		is.Equal(r.status().Activity, hermit.Running)
	}
	r.fire("state", Input{Event: Stop, BackgroundTasks: []json.RawMessage{[]byte("{}")}})
	r.fire("state", Input{Event: PreToolUse, Subagent: "a"})
	is.True(r.status().Activity == hermit.Idle && r.status().Tasks == 1 && r.status().LastTool != 0)

	is.NoErr(agentAt(r.dir).UpdateStatus(func(s *hermit.Status) { s.Activity = hermit.Asleep }))
	r.fire("state", Input{Event: SessionEnd})
	is.Equal(r.status().Activity, hermit.Asleep)
	is.Equal(r.sh("git status --porcelain"), "")
}

func TestStateLetsNoOtherSessionStealAnAgents(t *testing.T) {
	is, r := is.New(t), newRig(t)
	r.write("SOUL.md", "")
	agent := agentAt(r.dir)
	own, process, exit := r.cli()
	other, _, _ := r.cli()
	intrude := func(want string) {
		is.Helper()
		before := r.status()
		for _, event := range []Event{SessionStart, UserPromptSubmit, Stop, SessionEnd} {
			other.fire("state", Input{Event: event, Session: "aside"})
		}
		is.Equal(r.status(), before)
		is.Equal(before.Session, want)
	}
	own.fire("state", Input{Event: SessionStart, Session: "first"})
	intrude("first") // before agent.pid is written
	is.NoErr(agent.SetProcess(process))
	intrude("first")
	own.fire("state", Input{Event: SessionStart, Source: "clear", Session: "second"})
	intrude("second")
	exit()
	intrude("second") // stopped
	is.NoErr(agent.SetPaused(&hermit.Paused{Session: "second"}))
	intrude("second")

	woken, process, _ := r.cli()
	is.NoErr(agent.SetProcess(process))
	woken.fire("state", Input{Event: UserPromptSubmit, Session: "third"})
	intrude("third")
}

func TestStateInAPlainProjectFollowsTheNextSession(t *testing.T) {
	is, r := is.New(t), newRig(t)
	first, _, exit := r.cli()
	second, _, _ := r.cli()
	first.fire("state", Input{Event: SessionStart, Session: "a"})
	second.fire("state", Input{Event: SessionStart, Session: "b"})
	is.Equal(r.status().Session, "a")
	exit()
	second.fire("state", Input{Event: UserPromptSubmit, Session: "b"})
	is.Equal(r.status().Session, "b")
}

func TestStateMapsPanes(t *testing.T) {
	is, r := is.New(t), newRig(t)
	tmux := r.with("TMUX=/s,1,0", "TMUX_PANE=%1")
	tmux.fire("state", call("Bash", Args{}))
	tmux.fire("state", Input{Event: Notification, Notification: "idle_prompt"})
	tmux.with("CLAUDE_CODE_ENTRYPOINT=sdk-cli").fire("state", Input{Event: Stop, Session: "nested"})
	r.with("ZELLIJ_SESSION_NAME=z", "ZELLIJ_PANE_ID=1").fire("state", Input{Event: Stop, Session: "s2"})
	r.fire("state", Input{Event: Stop})

	events, _ := pane.UserEvents(r.env)
	list, err := events.List()
	is.NoErr(err)
	is.Equal(len(list), 2)
	is.True(list[0].Server == "z" && list[0].Session == "s2")
	is.Equal(list[1], pane.Event{Pane: "%1", Server: "/s,1,0", Dir: r.dir, Session: "s1", Name: "PreToolUse", Tool: "Bash", Time: list[1].Time})
}

func TestKeepGoing(t *testing.T) {
	is, r := is.New(t), newRig(t).with("KEEP_GOING_MAX=2")
	stop := func(r *rig, session string) Output {
		return r.fire("keep-going", Input{Event: Stop, Session: session, Continued: true})
	}
	is.True(strings.Contains(stop(r, "a").Block, "1 of 2"))
	is.True(strings.Contains(stop(r, "a").Block, "2 of 2"))
	is.True(strings.Contains(stop(r, "a").Warning, "after 2"))
	is.Equal(stop(r, "a"), Output{})
	is.True(stop(r, "b").Block != "") // the count is per session

	done, earlier := r.write(worker.DoneFile, ""), time.Now().Add(-time.Minute)
	is.NoErr(os.Chtimes(done, earlier, earlier))
	is.Equal(stop(r, "b"), Output{})
	is.Equal(r.fire("keep-going", Input{Event: SessionStart, Source: "startup", Session: "c"}), Output{})
	is.True(stop(r, "c").Block != "") // that marker was b's

	spawned := r.with(worker.GoalEnv+"=w", "KEEP_GOING_MAX=many")
	is.NoErr(worker.Goal{Dir: r.dir, ID: "w"}.Begin())
	out := stop(spawned, "d")
	is.True(strings.Contains(out.Block, "1 of 40") && strings.Contains(out.Warning, "KEEP_GOING_MAX"))
	is.Equal(stop(spawned, "after-clear").Block, "")
}
