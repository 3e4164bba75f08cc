package hermit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit/internal"
)

// The state files of a workspace, as create-hermit-agent lays them out.
const (
	pidFile    = "agent.pid"
	statusFile = ".claude/state/session-status.json"
	pausedFile = ".claude/state/paused.json"
	threadFile = "state/thread.txt"
)

// A Phase is the coarse state of an agent.
type Phase string

// The phases.
const (
	Alive      Phase = "alive"      // agent.pid names a live process that it was written for
	Hibernated Phase = "hibernated" // not alive, and paused.json exists
	Down       Phase = "down"       // neither
)

// Activity is what an agent's session is doing.
type Activity string

// The values of Status.Activity.
const (
	Running Activity = "running"
	Idle    Activity = "idle"
	Asleep  Activity = "paused"
)

// UnixTime is a time in Unix seconds. Zero means never.
type UnixTime int64

// Time returns the zero time for never.
func (u UnixTime) Time() time.Time {
	if u == 0 {
		return time.Time{}
	}
	return time.Unix(int64(u), 0)
}

// Status is the content of session-status.json.
type Status struct {
	Session    string   `json:"session_id"`
	Activity   Activity `json:"state"`
	LastPrompt UnixTime `json:"last_user_prompt_ts"`
	LastTool   UnixTime `json:"last_tool_ts"`
	LastStop   UnixTime `json:"last_stop_ts"`
	PausedAt   UnixTime `json:"paused_at"`
	LastResume UnixTime `json:"last_resume_ts"`
	// WaitingFor says what a running turn needs from a person, if anything.
	WaitingFor string `json:"waiting_for"`
	// Tools is the number of tool calls that a running turn has under way.
	Tools int `json:"live_tools"`
	// Tasks is the number of background tasks.
	Tasks int `json:"background_tasks"`
	// LastError says why the last turn failed, and SignedOut whether that was
	// for want of a login.
	LastError string `json:"last_error"`
	SignedOut bool   `json:"signed_out"`
}

// LastActive returns the time of the last prompt, tool, stop or wake.
func (s Status) LastActive() time.Time {
	return max(s.LastPrompt, s.LastTool, s.LastStop, s.LastResume).Time()
}

// Paused is the content of paused.json.
type Paused struct {
	// Session is the wake target.
	Session string   `json:"session_id"`
	Since   UnixTime `json:"hibernated_at"`
	PID     int      `json:"prev_pid"`
	// Command is a pane agent's command line as ps shows it, less --resume.
	Command string `json:"launch_cmd"`
}

// State is one reading of all of an agent's state files.
type State struct {
	Phase Phase
	// Session is the conversation to continue, or empty for a new one.
	Session string
	// Process answers for an Alive agent. It alone never justifies a signal.
	Process Process
	Status  Status
	// Paused is nil if there is no paused.json. An Alive agent has one while
	// it is between phases.
	Paused *Paused
	// Known is false if no file says which conversation is the agent's, not
	// even that it has none.
	Known bool
}

// State reads any combination of state files as one state. From [Agent.Claim] to
// [Agent.HandOver] the conversation is the one recorded in .hermit, whatever the
// workspace says. The error names the files that could not be read; the State is
// then the best reading of the rest.
func (a Agent) State() (State, error) {
	s := State{Phase: Down}
	own, errOwn := internal.ReadFile(a.Private("session"))
	s.Session, s.Known = word(own), errOwn == nil
	dir, err := os.OpenRoot(a.Dir())
	if err != nil {
		return s, err
	}
	defer dir.Close()

	errStatus := decodeIn(dir, statusFile, &s.Status)
	var paused Paused
	errPaused := decodeIn(dir, pausedFile, &paused)
	if errPaused == nil || !errors.Is(errPaused, os.ErrNotExist) && isFile(dir, pausedFile) {
		s.Phase, s.Paused = Hibernated, &paused
	}
	var errPID error
	if s.Process, errPID = a.process(dir); s.Process.PID != 0 {
		s.Phase = Alive
	}

	switch {
	case a.Sandboxed:
		paused.Session, paused.Command, s.Status.Session = s.Session, "", s.Session
	case s.Known && a.bridged():
		// The workspace has only copies, which git or a backup may have made old.
		paused.Session = s.Session
		s.Status.Session = s.Session
	case paused.Session != "" && (s.Phase == Hibernated || s.Status.Session == ""):
		s.Session, s.Known = paused.Session, true
	case s.Phase == Hibernated && errPaused == nil && s.Known && s.Session == "":
		// It sleeps with no conversation, whatever the last hook of its CLI wrote.
	case s.Status.Session != "":
		s.Session, s.Known = s.Status.Session, true
	case !s.Known:
		thread, _, err := readIn(dir, threadFile)
		s.Session, s.Known, errOwn = word(thread), err == nil, errors.Join(internal.IgnoreMissing(errOwn), internal.IgnoreMissing(err))
	}
	return s, errors.Join(internal.IgnoreMissing(errOwn), internal.IgnoreMissing(errStatus), internal.IgnoreMissing(errPaused), internal.IgnoreMissing(errPID))
}

// isFile tells a broken file, which still says that the agent sleeps, from a
// folder in its place or a path that cannot be followed, which no wake could mend.
func isFile(dir *os.Root, name string) bool {
	info, err := dir.Lstat(name)
	return err == nil && !info.IsDir()
}

// word returns the content of a file that holds one id or number.
func word(data []byte) string { return string(bytes.TrimSpace(internal.WithoutBOM(data))) }

func decodeIn[T Status | Paused](dir *os.Root, name string, v *T) error {
	data, _, err := readIn(dir, name)
	if err != nil {
		return err
	}
	if err := decodeState(data, v); err != nil {
		return fmt.Errorf("%s in %s: %w", name, dir.Name(), err)
	}
	return nil
}

// decodeState also takes values as scripts write them with jq: a number with a
// fraction or in quotes, and "" or "null" for none. After an error, v holds the
// fields that could be read.
func decodeState[T Status | Paused](data []byte, v *T) error {
	data = internal.WithoutBOM(data)
	if json.Unmarshal(data, v) == nil && !bytes.Contains(data, []byte(`"null"`)) {
		return nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	var zero T
	for name, kind := range fieldsOf(zero) {
		text := strings.Trim(string(fields[name]), `"`)
		if text == "" || text == "null" {
			delete(fields, name)
		} else if n, err := strconv.ParseFloat(text, 64); err == nil && string(kind) == "0" && math.Abs(n) < 1<<53 {
			fields[name] = strconv.AppendInt(nil, int64(n), 10)
		}
	}
	data, _ = json.Marshal(fields) // it was JSON a moment ago
	*v = zero
	return json.Unmarshal(data, v)
}

func fieldsOf[T Status | Paused](v T) (fields map[string]json.RawMessage) {
	data, _ := json.Marshal(v) // strings and numbers cannot fail
	_ = json.Unmarshal(data, &fields)
	return fields
}

// process returns the live process that agent.pid was written for, if any.
func (a Agent) process(dir *os.Root) (Process, error) {
	data, info, err := readIn(dir, pidFile)
	if err != nil {
		return Process{}, err
	}
	pid, err := strconv.Atoi(word(data))
	if err != nil || pid <= 0 {
		return Process{}, fmt.Errorf("%s in %s holds no pid", pidFile, dir.Name())
	}
	if recorded, _ := internal.ReadJSON[Process](a.Private("process.json")); recorded.PID == pid || a.Sandboxed {
		if recorded.Alive() {
			return recorded, nil
		}
		return Process{}, nil
	}
	// Another program wrote the file. A process younger than it has a reused pid.
	if p, err := FindProcess(pid); err == nil && p.started().Before(info.ModTime().Add(2*time.Second)) {
		return p, nil
	}
	return Process{}, nil
}
