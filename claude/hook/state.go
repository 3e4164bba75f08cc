package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/pane"
)

const (
	stateDir = ".claude/state"
	// holderFile names the CLI process whose session session-status.json describes.
	holderFile = stateDir + "/session-holder.json"
)

func keepState(_ context.Context, in *Input) (Output, error) {
	if in.Session == "" || in.Project() == "" {
		return Output{}, errors.New("the payload names no session or no folder")
	}
	dir, err := filepath.Abs(in.Project())
	if err != nil {
		return Output{}, err
	}
	now := time.Now()
	home := stateHome(in, dir)
	return Output{}, errors.Join(recordCleared(in, dir), updateStatus(in, home, now), updatePane(in, dir, now), betweenTurns(in, agentAt(home)))
}

// stateHome returns the folder for our files: dir, unless that is an agent's
// project, which is to have none.
func stateHome(in *Input, dir string) string { return cmp.Or(in.Getenv(hermit.WorkspaceVar), dir) }

// recordCleared enters in the ledger the session that /clear begins in a project.
// There, nothing else tells it from the user's own.
func recordCleared(in *Input, dir string) error {
	workspace := in.Getenv(hermit.WorkspaceVar)
	if workspace == "" || in.Event != SessionStart || in.Source != "clear" {
		return nil
	}
	store, err := (&claude.Host{Env: in.Env}).Location()
	if err != nil {
		return err
	}
	return agentAt(workspace).Record(hermit.LedgerEntry{Session: in.Session, Host: "claude", Home: store, Project: dir, Started: time.Now()})
}

func agentAt(dir string) hermit.Agent {
	return hermit.Agent{Root: hermit.Root(filepath.Dir(dir)), Name: filepath.Base(dir)}
}

// ignoreState keeps our files from looking like uncommitted work.
func ignoreState(a hermit.Agent) error {
	const ignore = stateDir + "/.gitignore"
	if exists(filepath.Join(a.Dir(), ignore)) {
		return nil
	}
	return a.WriteFile(ignore, []byte("*\n"))
}

func updateStatus(in *Input, dir string, now time.Time) error {
	agent := agentAt(dir)
	if err := ignoreState(agent); err != nil {
		return err
	}
	return agent.UpdateStatus(func(s *hermit.Status) {
		if in.Subagent != "" && s.Session != "" {
			if s.Session == in.Session {
				applySubagent(s, in, hermit.UnixTime(now.Unix()))
			}
			return
		}
		if s.Session != in.Session || in.Event == SessionStart {
			if !claim(agent, in, s.Session) {
				return
			}
			s.Session = in.Session
		}
		apply(s, in, hermit.UnixTime(now.Unix()))
	})
}

// claim reports whether the status, which describes the session current, is the
// caller's to write, and if so notes the caller as its holder. A scheduled run
// or the user's own claude in the same folder must not become the wake target.
func claim(agent hermit.Agent, in *Input, current string) bool {
	pid, err := strconv.Atoi(in.Getenv("CLAUDE_PID"))
	named := err == nil
	if !named {
		pid = os.Getppid()
	}
	caller, _ := hermit.FindProcess(pid)
	var holder hermit.Process
	data, _ := agent.ReadFile(holderFile)
	held := json.Unmarshal(data, &holder) == nil && holder.Alive()

	state, _ := agent.State()
	switch {
	case state.Phase == hermit.Alive && state.Process.PID == pid:
	case held && holder == caller: // after /clear
		return true
	case current == in.Session:
		if held {
			return true // a second window on the conversation
		}
	case held, state.Phase == hermit.Hibernated:
		return false
	case state.Phase == hermit.Alive && (named || current != ""):
		return false
	case named && current != "" && isAgent(agent):
		return false // a stopped agent is resumed from this id
	}
	if named && caller.PID != 0 {
		data, _ = json.Marshal(caller)
		_ = agent.WriteFile(holderFile, data) // without it, the status is merely easier to claim
	}
	return true
}

func isAgent(a hermit.Agent) bool {
	return exists(filepath.Join(a.Dir(), "SOUL.md")) || exists(a.Private())
}

func apply(s *hermit.Status, in *Input, now hermit.UnixTime) {
	rest := func() {
		if s.WaitingFor = ""; s.Activity != hermit.Asleep { // hibernation itself ends the session
			s.Activity = hermit.Idle
		}
	}
	countTools(s, in)
	switch in.Event {
	case SessionStart:
		if in.Source != "compact" { // which can come in the middle of a turn
			s.Activity, s.WaitingFor, s.Tasks = hermit.Idle, "", 0
		}
	case UserPromptSubmit:
		s.Activity, s.LastPrompt, s.WaitingFor = hermit.Running, now, ""
	case PreToolUse, PostToolUse, PostToolUseFailure:
		s.Activity, s.LastTool, s.WaitingFor = hermit.Running, now, ""
	case PermissionRequest:
		s.Activity, s.WaitingFor = hermit.Running, waitingFor(in)
	case Notification:
		if in.Notification == "idle_prompt" { // the only sign that a turn was interrupted
			rest()
		}
	case Stop:
		rest()
		s.LastStop, s.Tasks, s.LastError, s.SignedOut = now, len(in.BackgroundTasks), "", false
	case StopFailure:
		rest()
		s.LastStop, s.SignedOut = now, in.Error == "authentication_failed"
		s.LastError = cmp.Or(strings.Trim(in.Error+": "+in.LastMessage, ": "), "API error")
	case SessionEnd:
		rest()
		s.Tasks = 0
	}
}

// countTools keeps the number of calls under way. No hook tells of one that was
// refused, so that counts until the turn ends.
func countTools(s *hermit.Status, in *Input) {
	switch in.Event {
	case PreToolUse:
		s.Tools++
	case PostToolUse, PostToolUseFailure:
		s.Tools = max(0, s.Tools-1)
	case UserPromptSubmit, Stop, StopFailure, SessionEnd:
		s.Tools = 0
	}
}

// applySubagent notes signs of life. Whether the parent runs is not a subagent's to say.
func applySubagent(s *hermit.Status, in *Input, now hermit.UnixTime) {
	countTools(s, in)
	switch in.Event {
	case PreToolUse:
		s.LastTool = now
	case PostToolUse, PostToolUseFailure:
		s.LastTool, s.WaitingFor = now, ""
	case PermissionRequest:
		s.WaitingFor = waitingFor(in)
	}
}

// waitingFor uses the words of Claude Code's own session registry.
func waitingFor(in *Input) string {
	if in.Tool == "AskUserQuestion" {
		return "input needed"
	}
	return "permission prompt"
}

// headless reports a run of claude -p.
func headless(in *Input) bool { return strings.HasPrefix(in.Getenv("CLAUDE_CODE_ENTRYPOINT"), "sdk") }

// betweenTurns does for a fleet's agent in the CLI's own interface what a bridge
// does after a turn: it counts the tokens, and saves the conversation from the
// clean-up. Rows that are written late count the next time.
func betweenTurns(in *Input, agent hermit.Agent) error {
	between := in.Event == Stop || in.Event == StopFailure || in.Event == SessionEnd || in.Notification == "idle_prompt"
	if !between || in.Transcript == "" || headless(in) || !exists(agent.Private()) {
		return nil
	}
	err := claude.Tally(agent, in.Transcript)
	if state, _ := agent.State(); state.Session == in.Session { // or it would displace the one that is kept
		err = errors.Join(err, (&claude.Host{Env: in.Env}).Keep(agent, in.Session))
	}
	return err
}

func updatePane(in *Input, dir string, now time.Time) error {
	e := pane.Here(in.Env)
	// The reminder after a minute's rest would reset the pane's idle time.
	reminder := in.Event == Notification && in.Notification == "idle_prompt"
	// A headless run inherits the pane of whoever started it.
	if e.Pane == "" || headless(in) || reminder || in.Subagent != "" && in.Tool == "" {
		return nil
	}
	events, err := pane.UserEvents(in.Env)
	if err != nil {
		return err
	}
	e.Dir, e.Session, e.Name, e.Tool, e.Time = dir, in.Session, string(in.Event), in.Tool, now
	return events.Put(e)
}
