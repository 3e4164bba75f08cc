package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

type step = hermittest.Step

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_SERVICE") != "" {
		main()
		return
	}
	m.Run()
}

// A running is the service on a real CLI.
type running struct {
	*is.I
	t        *testing.T
	cmd      *exec.Cmd
	stop     func()
	url, dir string
	model    interface{ Script(...step) }
}

func start(t *testing.T, host string) *running {
	r := &running{I: is.New(t), t: t, dir: t.TempDir()}
	var env []string
	switch host {
	case "claude":
		r.model, _, env = claudetest.Start(t)
	case "codex":
		r.model, _, env = codextest.Start(t)
	case "gemini":
		r.model, _, env = acptest.Gemini(t)
	case "opencode":
		r.model, _, env = acptest.Opencode(t)
	default:
		_, env = hermittest.Scratch(t)
		env = append(env, "PATH="+r.dir)
		host = "claude"
	}
	// A stand-in for make, which a machine with only Go lacks.
	bin := t.TempDir()
	r.NoErr(os.WriteFile(filepath.Join(bin, "make"), []byte("#!/bin/sh\necho \"$@\" >>made\n"), 0o700))
	self, err := os.Executable()
	r.NoErr(err)
	r.cmd = exec.Command(self, "-host", host, "-dir", r.dir, "-port", "0")
	r.cmd.Env = append(env, "RUN_SERVICE=1", "PATH="+bin+":"+hermit.Getenv(env, "PATH"))
	r.cmd.Stderr = t.Output()
	out, err := r.cmd.StdoutPipe()
	r.NoErr(err)
	r.NoErr(r.cmd.Start())
	r.stop = sync.OnceFunc(func() { r.NoErr(r.cmd.Process.Signal(os.Interrupt)) })
	t.Cleanup(func() {
		r.stop()
		r.NoErr(r.cmd.Wait())
	})
	line, err := bufio.NewReader(out).ReadString('\n')
	r.NoErr(err)
	r.url = strings.TrimSpace(line)
	return r
}

func (r *running) post(report string) *http.Response {
	response, err := http.Post(r.url, "text/plain", strings.NewReader(report))
	r.NoErr(err)
	r.t.Cleanup(func() { response.Body.Close() })
	return response
}

type line struct {
	Kind        hermit.EventKind
	Text, Error string
	Verdict     verdict
}

// read returns the lines up to the first of that kind, or else all.
func (r *running) read(response *http.Response, until hermit.EventKind) (lines []line) {
	for decoder := json.NewDecoder(response.Body); ; {
		var l line
		err := decoder.Decode(&l)
		if errors.Is(err, io.EOF) {
			return lines
		}
		r.NoErr(err)
		lines = append(lines, l)
		if l.Kind == until && until != "" {
			return lines
		}
	}
}

func TestTriageOnEachHost(t *testing.T) {
	for _, host := range []string{"claude", "codex", "gemini", "opencode"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			r := start(t, host)
			ask := step{Tool: "mcp__hermit__on_call", Input: []byte(`{"team":"web"}`)}
			shell := func(command string) step { return step{Text: "I will run the tests.", Shell: command} }
			if host == "codex" {
				shell = func(command string) step { // it asks only to leave its sandbox, where nothing can be written
					code := `text(await tools.exec_command({cmd:'` + command + `',sandbox_permissions:'require_escalated',justification:'It writes.'}))`
					return step{Text: "I will run the tests.", Tool: "exec", Input: []byte(`"` + code + `"`)}
				}
				ask = step{Tool: "exec", Input: []byte(`"text(await tools.mcp__hermit__on_call({team:'web'}))"`)}
			}
			r.model.Script(step{Text: "It is @web-day's."}, step{Text: `{"cause":"a lost cookie","urgent":true,"assignee":"@web-day"}`})
			lines := r.read(r.post(hermittest.Script(
				ask, shell("make test"), shell("make test; make install"), step{Text: "A cookie is lost."})), "")

			r.Equal(lines[len(lines)-1], line{Verdict: verdict{Cause: "a lost cookie", Urgent: true, Assignee: "@web-day"}})
			texts := map[hermit.EventKind]string{}
			for _, l := range lines {
				texts[l.Kind] += l.Text
			}
			r.True(strings.Contains(texts[hermit.EventDelta], "I will run the tests."))
			r.True(strings.Contains(texts[hermit.EventToolResult], "@web-day"))
			made, err := os.ReadFile(filepath.Join(r.dir, "made"))
			r.NoErr(err)
			r.Equal(string(made), "test\n") // the first command was allowed, and the second was not
		})
	}
}

// children counts the service's child processes.
func (r *running) children() (n int) {
	out, err := exec.Command(hermittest.Program(r.t, "ps"), "-A", "-o", "ppid=").Output()
	r.NoErr(err)
	for parent := range strings.FieldsSeq(string(out)) {
		if parent == strconv.Itoa(r.cmd.Process.Pid) {
			n++
		}
	}
	return n
}

func TestAClientThatHangsUpEndsItsAgent(t *testing.T) {
	for _, host := range []string{"claude", "codex"} {
		t.Run(host, func(t *testing.T) {
			t.Parallel()
			r := start(t, host)
			endless := hermittest.Script(step{Text: "Looking.", Shell: "true"}, step{Hang: true})
			response := r.post(endless)
			r.read(response, hermit.EventDelta)
			r.True(r.children() > 0)
			r.NoErr(response.Body.Close())
			for deadline := time.Now().Add(time.Minute); r.children() > 0; time.Sleep(20 * time.Millisecond) {
				r.True(time.Now().Before(deadline))
			}

			// It still serves, and a signal in mid-turn is reported to the client.
			response = r.post(endless)
			r.read(response, hermit.EventDelta)
			r.stop()
			rest, err := io.ReadAll(response.Body)
			r.NoErr(err)
			r.True(strings.Contains(string(rest), `{"error":`))
		})
	}
}

func TestRequestsThatStartNoAgent(t *testing.T) {
	r := start(t, "none")
	r.Equal(r.post("").StatusCode, http.StatusBadRequest)
	r.Equal(r.post(strings.Repeat("x", 65<<10)).StatusCode, http.StatusBadRequest)
	r.True(strings.Contains(r.read(r.post("a bug"), "")[0].Error, "Claude Code")) // which is not on its PATH
	for want, change := range map[int]func(*http.Request){
		http.StatusForbidden: func(req *http.Request) { req.Header.Set("Origin", "https://example.com") },
		http.StatusNotFound:  func(req *http.Request) { req.Host = "example.com" },
	} {
		request, err := http.NewRequest(http.MethodPost, r.url, strings.NewReader("a bug"))
		r.NoErr(err)
		change(request)
		response, err := http.DefaultClient.Do(request)
		r.NoErr(err)
		r.NoErr(response.Body.Close())
		r.Equal(response.StatusCode, want)
	}
}

func TestThePolicyReadsTheWholeInput(t *testing.T) {
	for _, c := range []struct {
		tool, input string
		allowed     bool
	}{
		{"Bash", `{"command":"make test"}`, true},
		{"shell", `{"command":"/bin/bash -lc 'make test'","cwd":"/shop"}`, true},
		{"shell", `{"command":"/bin/bash -lc 'make test'","cwd":"/other"}`, false},
		{"bash", `{"command":"make test","workdir":"/other"}`, false},
		{"Bash", `{"command":"make test\nmake install"}`, false},
		{"Write", `{"command":"make test"}`, false},
		{"", ``, false},
	} {
		_, err := service{dir: "/shop"}.approve(t.Context(), hermit.Question{Tool: c.tool, Input: []byte(c.input)})
		if (err == nil) != c.allowed {
			t.Errorf("%s %s: %v", c.tool, c.input, err)
		}
	}
}
