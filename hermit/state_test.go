package hermit_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	statusPath = ".claude/state/session-status.json"
	pausedPath = ".claude/state/paused.json"
)

// stateAgent makes a workspace with the given files. An empty one is left out.
func stateAgent(t testing.TB, files map[string]string) hermit.Agent {
	t.Helper()
	a := hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "asst"}
	is := is.New(t)
	is.NoErr(os.MkdirAll(filepath.Join(a.Dir(), ".claude", "state"), 0o755))
	is.NoErr(os.Mkdir(filepath.Join(a.Dir(), "state"), 0o755))
	for name, content := range files {
		if content != "" {
			is.NoErr(os.WriteFile(filepath.Join(a.Dir(), name), []byte(content), 0o644))
		}
	}
	return a
}

func stateOf(t testing.TB, a hermit.Agent) hermit.State {
	t.Helper()
	s, err := a.State()
	is.New(t).NoErr(err)
	return s
}

func TestStateReadsEveryCombination(t *testing.T) {
	const broken = `{"session_id": "to`
	pids := map[string]string{"none": "", "live": fmt.Sprintln(os.Getpid()), "stale": "2147483646\n", "reused": fmt.Sprintln(os.Getpid()), "broken": "-1\n"}
	statuses := map[string]string{"none": "", "good": `{"session_id":"current"}`, "broken": broken}
	pauseds := map[string]string{"none": "", "good": `{"session_id":"target"}`, "broken": broken}
	for pid := range pids {
		for status := range statuses {
			for paused := range pauseds {
				t.Run(fmt.Sprintf("pid %s, status %s, paused %s", pid, status, paused), func(t *testing.T) {
					is := is.New(t)
					a := stateAgent(t, map[string]string{"agent.pid": pids[pid], statusPath: statuses[status], pausedPath: pauseds[paused]})
					if pid == "reused" { // written long before the process that has the pid now
						is.NoErr(os.Chtimes(filepath.Join(a.Dir(), "agent.pid"), time.Time{}, time.Now().AddDate(0, -1, 0)))
					}
					phase, session := hermit.Down, ""
					if paused != "none" {
						phase = hermit.Hibernated
					}
					if pid == "live" {
						phase = hermit.Alive
					}
					if status == "good" {
						session = "current"
					}
					if paused == "good" && (phase == hermit.Hibernated || session == "") {
						session = "target"
					}
					s, err := a.State()
					is.Equal(s.Phase, phase)
					is.Equal(s.Session, session)
					is.Equal(s.Known, session != "")
					is.Equal(s.Paused != nil, paused != "none")
					is.Equal(s.Process.PID != 0, pid == "live")
					for name, kind := range map[string]string{"agent.pid": pid, "session-status.json": status, "paused.json": paused} {
						is.Equal(strings.Contains(fmt.Sprint(err), name), kind == "broken") // the error names the broken files
					}
				})
			}
		}
	}
}

func TestStateReadsFilesAsScriptsAndEditorsWriteThem(t *testing.T) {
	for name, paused := range map[string]string{
		"plain":     `{"session_id":"s","hibernated_at":1700000000,"prev_pid":0,"launch_cmd":""}`,
		"BOM, CRLF": "\ufeff{\r\n\"session_id\": \"s\",\r\n\"hibernated_at\": 1700000000\r\n}\r\n",
		"jq now":    `{"hibernated_at":1700000000.731,"session_id":"s"}`,
		"exponent":  `{"hibernated_at":1.7e9,"session_id":"s"}`,
		"jq --arg":  `{"hibernated_at":"1700000000","prev_pid":"","session_id":"s"}`,
		"nulls":     `{"prev_pid":null,"launch_cmd":null,"hibernated_at":1700000000,"session_id":"s"}`,
		"jq -r":     `{"launch_cmd":"null","hibernated_at":1700000000,"session_id":"s"}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := stateOf(t, stateAgent(t, map[string]string{pausedPath: paused}))
			is.New(t).Equal(*s.Paused, hermit.Paused{Session: "s", Since: 1700000000})
		})
	}
	is := is.New(t)
	s := stateOf(t, stateAgent(t, map[string]string{"agent.pid": "\ufeff" + strconv.Itoa(os.Getpid()) + "\r\n", "state/thread.txt": "\ufeffthread\r\n"}))
	is.Equal(s.Phase, hermit.Alive)
	is.Equal(s.Session, "thread")

	s, err := stateAgent(t, map[string]string{statusPath: `{"last_stop_ts":"yesterday","last_tool_ts":5.5,"session_id":"123"}`}).State()
	is.True(strings.Contains(err.Error(), "last_stop_ts"))
	is.Equal(s.Status, hermit.Status{Session: "123", LastTool: 5}) // one bad field spoils no other
}

func TestStateWritesKeepUnknownFields(t *testing.T) {
	is := is.New(t)
	const old = "\ufeff" + `{"session_id":"old","last_tool_ts":7.5,"mine":{"big":12345678901234567890,"text":"<&>"}}`
	a := stateAgent(t, map[string]string{statusPath: old, pausedPath: old})
	is.NoErr(a.UpdateStatus(func(s *hermit.Status) { s.Activity = hermit.Idle }))
	is.NoErr(a.SetPaused(&hermit.Paused{Session: "old", Command: "claude --flag"}))
	is.NoErr(a.SetSession("new"))
	for _, name := range []string{statusPath, pausedPath} {
		data, err := a.ReadFile(name)
		is.NoErr(err)
		is.True(json.Valid(data))
		is.True(strings.Contains(string(data), "12345678901234567890") && strings.Contains(string(data), "<&>"))
	}
	s := stateOf(t, a)
	is.Equal(s.Status, hermit.Status{Session: "new", Activity: hermit.Idle, LastTool: 7})
	is.Equal(*s.Paused, hermit.Paused{Session: "new", Command: "claude --flag"})
}

func TestStateSurvivesBothFilesBreaking(t *testing.T) {
	is := is.New(t)
	a := stateAgent(t, nil)
	is.NoErr(a.SetSession("kept"))
	is.NoErr(a.WriteFile(statusPath, nil))
	is.NoErr(a.WriteFile(pausedPath, []byte("\x00\x00")))
	s, err := a.State()
	is.True(err != nil)
	is.Equal(s.Phase, hermit.Hibernated)
	is.Equal(s.Session, "kept")
}

func TestStateAfterAResetWhileAsleep(t *testing.T) {
	is := is.New(t)
	a := stateAgent(t, map[string]string{statusPath: `{"session_id":"s"}`, pausedPath: `{"session_id":"s"}`, "state/thread.txt": "s"})
	is.NoErr(a.SetSession(""))
	s := stateOf(t, a)
	is.Equal(s.Phase, hermit.Hibernated)
	is.True(s.Session == "" && s.Known)
	thread, _ := a.ReadFile("state/thread.txt")
	is.Equal(string(thread), "\n")
	is.NoErr(a.UpdateStatus(func(s *hermit.Status) { s.Session = "from a late hook" }))
	is.Equal(stateOf(t, a).Session, "")
}

func TestStateKnowsARecordedProcessFromItsSuccessor(t *testing.T) {
	is := is.New(t)
	a := stateAgent(t, nil)
	self, err := hermit.FindProcess(os.Getpid())
	is.NoErr(err)
	is.NoErr(a.SetProcess(self))
	is.Equal(stateOf(t, a).Process, self)
	earlier := self
	earlier.Start--
	is.NoErr(a.SetProcess(earlier))
	is.Equal(stateOf(t, a).Phase, hermit.Down)
	is.NoErr(a.SetProcess(hermit.Process{}))
	is.NoErr(a.SetProcess(hermit.Process{}))
	_, err = a.ReadFile("agent.pid")
	is.True(os.IsNotExist(err))
}

func TestStateTakesNoAuthorityFromASandboxedWorkspace(t *testing.T) {
	is := is.New(t)
	a := stateAgent(t, map[string]string{
		"agent.pid": fmt.Sprintln(os.Getpid()), "state/thread.txt": "other",
		statusPath: `{"session_id":"other"}`, pausedPath: `{"session_id":"other","launch_cmd":"sh -c x"}`,
	})
	a.Sandboxed = true
	s := stateOf(t, a)
	is.Equal(s, hermit.State{Phase: hermit.Hibernated, Paused: &hermit.Paused{}})

	if runtime.GOOS == "windows" {
		return // a link needs a privilege there
	}
	outside := t.TempDir()
	is.NoErr(os.RemoveAll(filepath.Join(a.Dir(), ".claude")))
	is.NoErr(os.Symlink(outside, filepath.Join(a.Dir(), ".claude")))
	is.NoErr(a.SetSession("own"))
	is.True(a.SetPaused(&hermit.Paused{}) != nil)
	s, err := a.State()
	is.True(err != nil)
	is.Equal(s.Phase, hermit.Down) // not asleep for good
	is.Equal(s.Session, "own")
	written, _ := os.ReadDir(outside)
	is.Equal(len(written), 0)
}

func TestStateUpdatesLoseNothingWhenRaced(t *testing.T) {
	is := is.New(t)
	a := stateAgent(t, nil)
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() { is.NoErr(a.UpdateStatus(func(s *hermit.Status) { s.Tasks++ })) })
	}
	wg.Wait()
	is.Equal(stateOf(t, a).Status.Tasks, 50)

	for range 10 {
		is.NoErr(a.SetPaused(&hermit.Paused{}))
		wg.Go(func() { is.NoErr(a.SetSession("s")) })
		wg.Go(func() { is.NoErr(a.SetPaused(nil)) })
		wg.Wait()
		is.Equal(stateOf(t, a).Phase, hermit.Down) // a new session does not undo a wake
	}
}

func TestStateWritesDoNotBringAWorkspaceBack(t *testing.T) {
	is := is.New(t)
	a := hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "gone"}
	is.True(a.UpdateStatus(func(*hermit.Status) {}) != nil)
	is.True(a.SetPaused(&hermit.Paused{}) != nil)
	is.NoErr(a.SetPaused(nil))
	_, err := os.Stat(a.Dir())
	is.True(os.IsNotExist(err))
}

// FuzzState holds that any file has a reading, and that an update mends it
// and changes nothing else.
func FuzzState(f *testing.F) {
	for _, seed := range []string{`{"session_id":"s","last_stop_ts":1.5,"x":[1]}`, "\ufeff{}", "null", "[]", `{"paused_at":"NaN"}`,
		`{"paused_at":1e999}`, `{"laſt_tool_ts":3}`, `{"session_id":"null"}`, "12\n", `{"x":"` + "\xff" + `"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		is := is.New(t)
		a := stateAgent(t, map[string]string{"agent.pid": content, statusPath: content, pausedPath: content})
		before, _ := a.State()
		is.Equal(before.Paused != nil, content != "")
		is.NoErr(a.SetProcess(hermit.Process{}))
		is.NoErr(a.SetPaused(nil))
		is.NoErr(a.UpdateStatus(func(s *hermit.Status) { s.LastTool = 42 }))
		before.Status.LastTool = 42
		is.Equal(stateOf(t, a).Status, before.Status)
	})
}
