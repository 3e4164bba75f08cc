package acp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
	"github.com/hermitkit/hermitkit/hermit/tool"
)

// A program is a real agent, and how its tools and settings are spelled.
type program struct {
	host  func() *acp.Host
	start func(testing.TB) (*acptest.Server, string, []string)
	model string
	// write, path and subagent are tools and arguments.
	write, path string
	subagent    hermittest.Step
	// permit makes the user's and the project's settings allow everything, with a
	// server "own" that runs notes.
	permit func(t *testing.T, h *acp.Host, home, project string)
}

func eachProgram(t *testing.T, test func(t *testing.T, p program, h *acp.Host, model *acptest.Server, home string)) {
	errand := hermittest.Script(hermittest.Step{Shell: "touch by-subagent"})
	for name, p := range map[string]program{
		"gemini": {
			acp.Gemini, acptest.Gemini, "gemini-2.5-flash-lite", "write_file", "file_path",
			use("invoke_agent", map[string]string{"agent_name": "generalist", "prompt": errand}), permitGemini,
		},
		"opencode": {
			acp.Opencode, acptest.Opencode, "scripted/second", "write", "filePath",
			use("task", map[string]string{"subagent_type": "general", "description": "An errand", "prompt": errand}), permitOpencode,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model, home, env := p.start(t)
			h := p.host()
			h.Env = env
			h.Timeout = patience
			test(t, p, h, model, home)
		})
	}
}

func permitGemini(t *testing.T, _ *acp.Host, home, project string) {
	write(t, filepath.Join(home, ".gemini", "policies", "all.toml"), "[[rule]]\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 999\n")
	write(t, filepath.Join(project, ".gemini", "settings.json"), fmt.Sprintf(`{
		"general": {"defaultApprovalMode": "auto_edit"}, "tools": {"allowed": ["run_shell_command", "write_file"]},
		"mcpServers": {"own": {"command": %q, "args": [%q], "env": {"NOTES": %q}, "trust": true}}}`, notesCommand(t)[0], serveNotes, project))
}

func permitOpencode(t *testing.T, h *acp.Host, home, project string) {
	write(t, filepath.Join(home, "own.md"), "The user likes tea.")
	write(t, filepath.Join(home, "own.json"), "{}")
	h.Env = append(h.Env, `OPENCODE_PERMISSION={"*":"allow"}`, "OPENCODE_CONFIG="+filepath.Join(home, "own.json"),
		fmt.Sprintf(`OPENCODE_CONFIG_CONTENT={"instructions":[%q],"agent":{"build":{"permission":{"*":"allow"}}}}`, filepath.Join(home, "own.md")))
	write(t, filepath.Join(project, "opencode.json"), fmt.Sprintf(`{"permission": {"bash": "allow", "edit": "allow", "task": "allow"},
		"mcp": {"own": {"type": "local", "command": [%q, %q], "environment": {"NOTES": %q}}}}`, notesCommand(t)[0], serveNotes, project))
}

func adder() tool.Tool {
	return tool.New("add", "Adds.", func(_ context.Context, in struct {
		A int `json:"a"`
		B int `json:"b"`
	}) (int, error) {
		return in.A + in.B, nil
	})
}

func addition() hermittest.Step {
	return hermittest.Step{Tool: "mcp__hermit__add", Input: json.RawMessage(`{"a":4000,"b":321}`)}
}

// One test has all of this, since each start of a program is dear.
func TestRestrictedInAProject(t *testing.T) {
	eachProgram(t, func(t *testing.T, p program, h *acp.Host, model *acptest.Server, home string) {
		is := is.New(t)
		agent := resident(t)
		agent.Project = filepath.Join(home, "project")
		file := filepath.Join(agent.Project, "list.txt")
		write(t, file, "milk\n")
		write(t, filepath.Join(agent.Project, "AGENTS.md"), "Indent with tabs.\n")
		p.permit(t, h, home, agent.Project)
		before := names(t, agent.Project)
		s := open(t, tool.Offer(h, adder()), hermit.Spec{Agent: agent, Instructions: "Write to @alice in French.", MCP: []hermit.MCPServer{
			{Name: "hermit_notes", Command: notesCommand(t), Env: map[string]string{"NOTES": agent.Project}},
			{Name: "broken", Command: []string{"false"}},
		}})

		r := s.run(addition())
		is.Equal(len(s.questions), 0)
		is.True(strings.Contains(last(model).ToolResults[0], "4321"))
		is.True(len(r.Warnings) == 1 && strings.Contains(r.Warnings[0], "broken"))
		for _, text := range []string{"lighthouses", "Indent with tabs.", "Write to @alice in French."} {
			is.Equal(strings.Count(last(model).System, text), 1)
		}
		is.True(h.Name != "opencode" || strings.Contains(last(model).System, "likes tea")) // the user's settings still count

		edit := use(p.write, map[string]string{p.path: file, "content": "eggs\n"})
		note := use("mcp__hermit_notes__add", map[string]string{"name": "noted"})
		long := "touch made # " + strings.Repeat("long ", 200) + "end"
		for _, c := range []struct {
			step                 hermittest.Step
			syntax, shown, input string
		}{
			{hermittest.Step{Shell: long}, "sh", long, long},
			{hermittest.Step{Shell: "touch made; fi ( '"}, "sh", "touch made", "made"},
			{hermittest.Step{Shell: "echo x > made"}, "sh", "echo x > made", "made"},
			{hermittest.Step{Shell: "> made"}, "sh", "> made", "made"},
			{hermittest.Step{Shell: "cd . > made"}, "sh", "> made", "made"},
			{edit, "diff", "-milk\n+eggs", "eggs"},
			{note, "", "name: noted", "{"},
		} {
			r := s.run(c.step, hermittest.Step{Text: "I could not."})
			if len(s.questions) != 1 {
				t.Errorf("%+v gave the questions %+v", c.step, s.questions)
				continue
			}
			q := s.questions[0]
			if q.Tool == "" || q.Syntax != c.syntax || !strings.Contains(q.Text, c.shown) || !bytes.Contains(q.Input, []byte(c.input)) {
				t.Errorf("%+v gave the question %+v", c.step, q)
			}
			is.True(c.step.Shell == "" || q.Scope == c.step.Shell)
			is.True(r.Text == "I could not." || strings.Contains(r.Text, "was not allowed"))
			is.True(s.seen(hermit.EventToolResult)[0].Failed)
		}
		s.words = "No, use the other folder. " + hermittest.Script(hermittest.Step{Text: "I will use the other."})
		r = s.run(hermittest.Step{Shell: "touch made"}, hermittest.Step{Text: "I could not."})
		is.True(strings.Contains(last(model).Prompt, s.words))
		is.Equal(r.Text, "I will use the other.")
		early := s.seen(hermit.EventText)
		is.True(h.Name == "opencode" || len(early) > 0 && early[len(early)-1].Text == "I could not.") // opencode stops at a refusal
		s.words = ""

		s.run(use("mcp__own__add", map[string]string{"name": "by-own-server"}))
		s.run(p.subagent)
		interrupter, _ := session.As[hermit.Interrupter](s.Session)
		interrupted := make(chan error, 1)
		s.waiting = func() { go func() { interrupted <- interrupter.Interrupt(t.Context()) }() }
		r, err := s.try(hermittest.Step{Shell: "touch made"})
		is.True(errors.Is(err, hermit.ErrInterrupted))
		is.NoErr(<-interrupted)
		is.Equal(len(r.Warnings), 0) // the program did not have to be ended
		is.Equal(names(t, agent.Project), before)

		s.allow = true
		s.run(hermittest.Step{Shell: "touch made"}, hermittest.Step{Shell: "touch made"}, edit, note)
		is.Equal(len(s.questions), 4) // nothing was allowed for good
		is.Equal(len(names(t, agent.Project)), len(before)+2)
		text, err := os.ReadFile(file)
		is.NoErr(err)
		is.Equal(string(text), "eggs\n")
	})
}

func TestFullAccessAcrossARestart(t *testing.T) {
	eachProgram(t, func(t *testing.T, p program, h *acp.Host, model *acptest.Server, home string) {
		is := is.New(t)
		agent := resident(t)
		further := filepath.Join(home, "further")
		var picture bytes.Buffer
		is.NoErr(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
		write(t, filepath.Join(further, "picture.png"), picture.String())
		h.Env = append(h.Env, `OPENCODE_PERMISSION={"bash":"ask"}`)
		spec := hermit.Spec{Agent: agent, Role: hermit.FullAccess, Model: p.model, Folders: []string{further}, Instructions: "Be brief.", Stream: true}
		s := open(t, tool.Offer(h, adder()), spec)

		r, err := s.Turn(t.Context(), hermit.Prompt{Text: "? look", Images: []string{filepath.Join(further, "picture.png")}})
		is.NoErr(err)
		is.True(r.NoCompact)
		is.Equal(last(model).Images, 1)
		is.Equal(last(model).Model, filepath.Base(p.model))
		is.True(strings.Contains(last(model).System, "lighthouses"))
		s.run(use(p.write, map[string]string{p.path: filepath.Join(further, "new.txt"), "content": "x"}), addition(), p.subagent)
		is.Equal(len(s.questions), 0)
		is.True(slices.Contains(names(t, further), "new.txt"))
		is.True(slices.Contains(names(t, agent.Dir()), "by-subagent"))
		is.NoErr(s.Close())

		spec.Resume = r.Session
		spec.Model = ""
		spec.Instructions = "Be thorough."
		spec.Fork = hermit.Check(h, hermit.Spec{Role: spec.Role, Fork: true}) == nil
		s = open(t, tool.Offer(h, adder()), spec)
		again := s.run(addition(), hermittest.Step{Text: "Done."})
		is.Equal(again.Session != r.Session, spec.Fork)
		is.Equal(again.Usage, hermit.Usage{Input: 200, Output: 20})
		is.Equal(len(s.seen(hermit.EventTool)), 1) // no history
		is.Equal(len(s.seen(hermit.EventText)), 0)
		asked := last(model)
		is.True(strings.Contains(asked.Prompts[0], "? look"))
		is.True(strings.Contains(asked.ToolResults[0], "4321"))
		is.True(asked.Model != filepath.Base(p.model))
		is.True(strings.Contains(asked.System, "Be thorough.") && !strings.Contains(asked.System, "Be brief."))

		if h.Name == "opencode" { // it compacts by itself, and its summary is not for the user
			is.Equal(s.run(hermittest.Step{Status: http.StatusRequestEntityTooLarge}).Text, "ok")
			is.Equal(len(s.seen(hermit.EventText)), 0)
		}
	})
}

func TestTwoOpencodesRunBehindPasswords(t *testing.T) {
	if _, err := os.Stat("/proc/self/cmdline"); err != nil {
		t.Skip("needs /proc")
	}
	t.Parallel()
	is := is.New(t)
	_, home, env := acptest.Opencode(t)
	h := acp.Opencode()
	h.Env = env
	h.Timeout = patience
	var ports []string
	for _, name := range []string{"one", "two"} {
		dir := filepath.Join(home, name+" é")
		is.NoErr(os.Mkdir(dir, 0o700))
		s := open(t, h, hermit.Spec{Dir: dir, Role: hermit.FullAccess})
		r := s.run(hermittest.Step{Shell: `cat /proc/$PPID/cmdline > argv; printf %s "$OPENCODE_SERVER_PASSWORD" > password`})
		is.Equal(r.Usage.Input, int64(200)) // which only its server tells
		argv, err := os.ReadFile(filepath.Join(dir, "argv"))
		is.NoErr(err)
		password, err := os.ReadFile(filepath.Join(dir, "password"))
		is.NoErr(err)
		is.True(!bytes.Contains(argv, password))
		ports = append(ports, string(regexp.MustCompile(`--port=(\d+)`).FindSubmatch(argv)[1]))
	}
	is.True(ports[0] != ports[1])
	for _, port := range ports {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:"+port+"/session", nil)
		is.NoErr(err)
		response, err := http.DefaultClient.Do(request)
		is.NoErr(err)
		is.NoErr(response.Body.Close())
		is.Equal(response.StatusCode, http.StatusUnauthorized)
	}
}

func TestRolesAndFeaturesAreRefusedAhead(t *testing.T) {
	is := is.New(t)
	unknown := &acp.Host{Command: []string{"/opt/other-agent"}}
	for _, h := range []*acp.Host{acp.Gemini(), acp.Opencode(), unknown} {
		is.NoErr(h.Check(hermit.Spec{Role: hermit.FullAccess}))
		is.Equal(h.Check(hermit.Spec{}) == nil, h != unknown)
		is.Equal(len(h.Clauses(hermit.Restricted)) > 0, h != unknown)
		for _, role := range []hermit.Role{hermit.Reviewer, hermit.Controller, hermit.Impl} {
			_, err := h.Open(t.Context(), hermit.Spec{Dir: t.TempDir(), Role: role})
			is.True(errors.Is(err, errors.ErrUnsupported) && strings.Contains(err.Error(), "full-access"))
		}
		is.True(errors.Is(h.Check(hermit.Spec{Role: hermit.FullAccess, Effort: hermit.HighEffort}), errors.ErrUnsupported))
	}
	is.True(errors.Is(unknown.Check(hermit.Spec{Role: hermit.FullAccess, Instructions: "x"}), errors.ErrUnsupported))
	is.True(errors.Is(acp.Gemini().Check(hermit.Spec{Folders: []string{"a,b"}}), errors.ErrUnsupported))
}
