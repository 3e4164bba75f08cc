package acptest_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/acptest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestMain(m *testing.M) {
	if !acptest.ServeStandIn() {
		m.Run()
	}
}

// A wire is one run of the stand-in, with no host between it and the test.
type wire struct {
	*is.I
	in  io.Writer
	out *bufio.Scanner
}

func dial(t *testing.T, env, command []string) wire {
	is := is.New(t)
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Env = env
	in, err := cmd.StdinPipe()
	is.NoErr(err)
	out, err := cmd.StdoutPipe()
	is.NoErr(err)
	is.NoErr(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return wire{is, in, bufio.NewScanner(out)}
}

// call returns all that the stand-in says up to its reply, and allows what it asks.
func (w wire) call(method, params string) (said, session string) {
	fmt.Fprintf(w.in, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
	for w.out.Scan() {
		said += w.out.Text() + "\n"
		var m struct {
			ID     json.RawMessage
			Method string
			Result struct{ SessionID string }
		}
		w.NoErr(json.Unmarshal(w.out.Bytes(), &m))
		switch m.Method {
		case "":
			return said, m.Result.SessionID
		case "session/request_permission":
			fmt.Fprintf(w.in, `{"jsonrpc":"2.0","id":%s,"result":{"outcome":{"outcome":"selected","optionId":"c"}}}`+"\n", m.ID)
		}
	}
	w.Fail() // it has ended
	return said, ""
}

// calc is an MCP server that answers in events, and only to a client that keeps its session.
func calc(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     json.RawMessage
		Method string
	}
	_ = json.NewDecoder(r.Body).Decode(&m)
	results := map[string]string{"initialize": `{}`, "tools/list": `{"tools":[{"name":"add"}]}`, "tools/call": `{"content":[{"text":"42"}]}`}
	w.Header().Set("Mcp-Session-Id", "s")
	switch {
	case m.Method != "initialize" && r.Header.Get("Mcp-Session-Id") != "s":
		w.WriteHeader(http.StatusBadRequest)
	case m.ID != nil:
		fmt.Fprintf(w, "event: message\ndata: {\"id\":%s,\"result\":%s}\n\n", m.ID, results[m.Method])
	}
}

func TestTheStandInHasTheRealAgentsHabits(t *testing.T) {
	is := is.New(t)
	model, home, env, command := acptest.StandIn(t)
	server := httptest.NewServer(http.HandlerFunc(calc))
	defer server.Close()
	place := fmt.Sprintf(`"cwd":%q,"mcpServers":[{"type":"http","name":"calc","url":%q,"headers":[]}]`, home, server.URL)

	first := dial(t, env, command)
	_, id := first.call("session/new", "{"+place+"}")
	model.Script(hermittest.Step{Tool: "mcp__calc__add"}, hermittest.Step{Text: "Forty two."}, hermittest.Step{Text: "Half said.", Drop: hermittest.MidText})
	prompt := fmt.Sprintf(`{"sessionId":%q,"prompt":[{"type":"text","text":"Add them."}]}`, id)
	said, _ := first.call("session/prompt", prompt)
	is.True(strings.Contains(said, "session/request_permission"))
	is.Equal(model.Requests()[1].ToolResults, []string{"42"})
	said, _ = first.call("session/prompt", prompt)
	is.True(strings.Contains(said, "Half ") && strings.Contains(said, "terminated"))

	second := dial(t, env, command)
	said, _ = second.call("session/load", fmt.Sprintf(`{"sessionId":%q,%s}`, id, place))
	is.True(strings.Contains(said, "Add them."))
	is.Equal(strings.Count(said, "Forty two."), 1)
	said, _ = second.call("session/load", `{"sessionId":"gone",`+place+"}")
	is.True(strings.Contains(said, "-32603") && strings.Contains(said, "Invalid session identifier"))
}
