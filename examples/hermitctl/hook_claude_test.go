package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// A hookClaude is a project with hooks installed, in which the real Claude Code runs.
type hookClaude struct {
	*world
	program, project string
	model            *claudetest.Server
}

func newHookClaude(t *testing.T, hooks ...string) *hookClaude {
	c := &hookClaude{program: claudetest.Program(t), model: claudetest.NewServer()}
	t.Cleanup(c.model.Close)
	c.world, c.project = hookWorld(t)
	c.ok(append([]string{"hook", "install"}, hooks...)...)
	env, err := c.model.Setup(c.home)
	is.New(t).NoErr(err)
	c.env = slices.Concat(c.env[:len(c.env)-1], env) // CLAUDE_PROJECT_DIR is now for the CLI to set
	return c
}

func (c *hookClaude) exec(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = c.project, c.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (c *hookClaude) must(program string, args ...string) string {
	c.t.Helper()
	out, err := c.exec(program, args...)
	if err != nil {
		c.t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return out
}

// turn runs one headless turn, and returns the last thing that the model was shown.
func (c *hookClaude) turn(prompt string, flags ...string) claudetest.Request {
	c.t.Helper()
	c.must(c.program, slices.Concat([]string{"-p", "--dangerously-skip-permissions"}, flags, []string{"--", prompt})...)
	requests := c.model.Requests()
	return requests[len(requests)-1]
}

func hookTool(name string, input map[string]string) hermittest.Step {
	data, _ := json.Marshal(input)
	return hermittest.Step{Tool: name, Input: data}
}

func TestHookGuardsOnRealClaude(t *testing.T) {
	t.Parallel()
	is, c := is.New(t), newHookClaude(t, "path-guard", "role-guard=impl", "comment-guard", "image-guard")
	c.must(hermittest.Program(t, "git"), "init", "-q")
	c.must("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "first", "--allow-empty")
	var wide bytes.Buffer
	is.NoErr(png.Encode(&wide, image.NewGray(image.Rect(0, 0, 3600, 200))))
	c.write("app/wide.png", wide.String())
	store := filepath.Join(c.home, ".claude/projects", claude.ProjectKey(c.project))

	shown := c.turn(hermittest.Script(
		hookTool("Read", map[string]string{"file_path": store + "/a.txt"}),
		hookTool("Write", map[string]string{"file_path": store + "/memory/note.md", "content": "kept"}),
		hermittest.Step{Shell: `sh -c 'git -C . tag v1'`},
		hookTool("Write", map[string]string{"file_path": c.project + "/a.js", "content": "f()\n// why\n"}),
		hermittest.Step{Shell: `echo '# because' >b.py`},
		hermittest.Step{Shell: `echo '# although' >c.py; false`},
		hookTool("Read", map[string]string{"file_path": c.project + "/wide.png"}),
	))
	is.True(strings.Contains(shown.ToolResults[0], "You probably mean: "+c.project+"/a.txt"))
	note, _ := os.ReadFile(store + "/memory/note.md")
	is.True(strings.Contains(string(note), "kept"))
	is.True(strings.Contains(shown.ToolResults[2], "may not use git tag") && c.must("git", "tag") == "")
	is.True(strings.Contains(shown.ToolResults[3], "a.js line 2: why") && c.read("app/a.js") == "")
	is.True(strings.Contains(shown.Body, "b.py line 1: because"))
	is.True(strings.Contains(shown.Body, "c.py line 1: although"))

	_, encoded, _ := strings.Cut(shown.Body, `"data":"iVBOR`)
	var header []byte
	is.NoErr(json.Unmarshal([]byte(`"iVBOR`+encoded[:75]+`"`), &header))
	size, err := png.DecodeConfig(bytes.NewReader(header))
	is.NoErr(err)
	is.Equal(size.Width, 1800)
}

func TestHookKeepGoingOnRealClaude(t *testing.T) {
	t.Parallel()
	is, c := is.New(t), newHookClaude(t, "keep-going")
	c.write("app/"+worker.DoneFile, "an earlier goal's")
	is.True(strings.Contains(c.turn("never finish").Body, "continuation 40 of 40"))
	is.Equal(len(c.model.Requests()), 41)

	c.turn(hermittest.Script(hermittest.Step{Text: "a pause"}, hermittest.Step{Shell: "echo done >" + worker.DoneFile}))
	is.Equal(len(c.model.Requests()), 41+3)
}

func TestHookStateRecordsAnAPIErrorOnRealClaude(t *testing.T) {
	t.Parallel()
	is, c := is.New(t), newHookClaude(t, "state")
	// The session stays open, as an agent's does: a CLI that exits ends this hook within about 20 ms.
	cmd := exec.Command(c.program, "-p", "--verbose", "--input-format=stream-json", "--output-format=stream-json")
	cmd.Dir, cmd.Env = c.project, c.env
	input, err := cmd.StdinPipe()
	is.NoErr(err)
	is.NoErr(cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait() // it exits with the failure
	})
	prompt, _ := json.Marshal(hermittest.Script(hermittest.Step{Status: 401}))
	_, err = fmt.Fprintf(input, `{"type":"user","message":{"role":"user","content":%s}}`+"\n", prompt)
	is.NoErr(err)
	c.eventually("the failure is on record", func() bool { return hookStatus(c.world).SignedOut })
	is.Equal(hookStatus(c.world).Session, c.model.Requests()[0].Session)
	is.Equal(hookStatus(c.world).Activity, hermit.Idle)
}

// hookPlugin stands in for the Telegram plugin's reply tool, and returns the flag that loads it.
func hookPlugin(t *testing.T, sent chan<- string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments struct{ Text string } }
		}
		if json.NewDecoder(r.Body).Decode(&call) != nil {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		} else if call.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch call.Method {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"telegram","version":"1"}}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"reply","inputSchema":{"type":"object"}}]}`
		case "tools/call":
			sent <- call.Params.Arguments.Text
			answer = `"result":{"content":[{"type":"text","text":"sent"}]}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, call.ID, answer)
	}))
	t.Cleanup(server.Close)
	return `--mcp-config={"mcpServers":{"plugin_telegram_telegram":{"type":"http","url":"` + server.URL + `"}}}`
}

func TestHookRepliesOnRealClaude(t *testing.T) {
	t.Parallel()
	is, c := is.New(t), newHookClaude(t, "reply-check", "strip-markdown")
	sent := make(chan string, 10)
	plugin := hookPlugin(t, sent)
	direct := func(steps ...hermittest.Step) string {
		return `<channel source="plugin:telegram:telegram" chat_id="42" user="u">` + hermittest.Script(steps...) + `</channel>`
	}
	const reminder = "no reply was sent"
	is.True(strings.Contains(c.turn(direct(hermittest.Step{Text: "to the terminal"}), plugin).Body, reminder))
	is.Equal(len(c.model.Requests()), 2) // blocked once

	reply := hookTool("mcp__plugin_telegram_telegram__reply", map[string]string{"chat_id": "42", "text": "**Yes**, `go`"})
	is.True(!strings.Contains(c.turn(direct(reply), plugin).Body, reminder))
	is.True(len(sent) == 1 && <-sent == "Yes, go")
}

// The agent's tmux server runs inside another, which stands for the user's terminal.
func TestHookInRealTmux(t *testing.T) {
	t.Parallel()
	is, c := is.New(t), newHookClaude(t, "notify=unfocused", "block-ask", "state")
	program := hermittest.Program(t, "tmux")
	tmux := func(server string, args ...string) string {
		t.Helper()
		return c.must(program, append([]string{"-u", "-L", server, "-f", os.DevNull}, args...)...)
	}
	t.Cleanup(func() {
		for _, server := range []string{"outer", "inner"} {
			_, _ = c.exec(program, "-L", server, "kill-server")
		}
	})
	config := map[string]json.RawMessage{}
	is.NoErr(json.Unmarshal([]byte(c.read("../.claude.json")), &config))
	config["projects"] = fmt.Appendf(nil, `{%q:{"hasTrustDialogAccepted":true}}`, c.project)
	data, _ := json.Marshal(config)
	c.write("../.claude.json", string(data))

	tmux("inner", "new", "-d", "-s", "a", "sleep 600", ";", "set", "-g", "allow-passthrough", "on", ";", "set", "-g", "focus-events", "on")
	tmux("outer", "new", "-d", "-x", "150", "-y", "50", "TMUX= tmux -u -L inner attach", ";", "pipe-pane", "cat >"+c.root+"/terminal")
	c.eventually("a client is attached", func() bool { return tmux("inner", "list-clients") != "" })
	here := strings.Fields(tmux("inner", "display", "-p", "#{socket_path},#{pid},0 #{pane_id}"))
	notify := c.command("hook", "notify", "unfocused")
	notify.Env, notify.Stdin = append(notify.Environ(), "TMUX="+here[0], "TMUX_PANE="+here[1]), strings.NewReader(`{}`)
	out, err := notify.CombinedOutput()
	is.True(err == nil && len(out) == 0) // the pane has the focus

	tmux("outer", "send-keys", "-H", "1b", "5b", "4f") // the terminal loses it
	c.eventually("tmux knows", func() bool { return !strings.Contains(tmux("inner", "list-clients"), "focused") })
	ask := hermittest.Step{Tool: "AskUserQuestion", Input: []byte(`{"questions":[{"question":"Tea?","header":"Drink","multiSelect":false,
		"options":[{"label":"Yes","description":"y"},{"label":"No","description":"n"}]}]}`)}
	id := tmux("inner", "new-window", "-P", "-F", "#{pane_id}", "-c", c.project, c.program, "--permission-mode", "manual", "--allowedTools", "Bash", "--",
		hermittest.Script(ask, hermittest.Step{Shell: "claude -p aside"}, hookTool("Write", map[string]string{"file_path": c.project + "/b.txt", "content": "b"})))
	c.eventually("the toast reaches the terminal", func() bool {
		return strings.Contains(c.read("terminal"), "\x1b]9;Claude Code — Permission requested: Write in app\a")
	})
	c.eventually("the bell does", func() bool { return tmux("outer", "display", "-p", "#{window_bell_flag}") == "1\n" })
	c.eventually("the wait is on record", func() bool { return hookStatus(c.world).WaitingFor == "permission prompt" })

	requests := c.model.Requests()
	own := requests[len(requests)-1]
	is.True(strings.Contains(own.ToolResults[0], "numbered lines"))
	is.True(slices.ContainsFunc(requests, func(r claudetest.Request) bool { return r.Prompt == "aside" && r.Session != own.Session }))
	is.Equal(hookStatus(c.world).Session, own.Session)
	is.Equal(hookStatus(c.world).LastStop, hermit.UnixTime(0)) // the aside's end is not the agent's
	panes := hookPanes(c.world)
	is.True(len(panes) == 1 && panes[0].Pane == strings.TrimSpace(id) && panes[0].Session == own.Session)
}
