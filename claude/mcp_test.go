package claude_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const serverSecret = "Bearer made-up-secret"

// mcpServer has one tool, ping, which is silent for a while and answers "pong".
func (r *rig) mcpServer(name string, trusted bool, silence time.Duration) hermit.MCPServer {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var call struct {
			ID     json.RawMessage
			Method string
		}
		switch {
		case req.Header.Get("Authorization") != serverSecret:
			w.WriteHeader(http.StatusForbidden)
			return
		case json.NewDecoder(req.Body).Decode(&call) != nil:
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		case call.ID == nil:
			w.WriteHeader(http.StatusAccepted)
			return
		}
		reply := `"error":{"code":-32601,"message":"no such method"}`
		switch call.Method {
		case "initialize":
			reply = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"test","version":"1"}}`
		case "tools/list":
			reply = `"result":{"tools":[{"name":"ping","description":"Answers.","inputSchema":{"type":"object"}}]}`
		case "tools/call":
			time.Sleep(silence)
			reply = `"result":{"content":[{"type":"text","text":"pong"}]}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, call.ID, reply)
	}))
	r.t.Cleanup(server.Close)
	return hermit.MCPServer{Name: name, URL: server.URL, Headers: map[string]string{"Authorization": serverSecret}, Trusted: trusted}
}

func TestEveryRoleCallsATrustedServer(t *testing.T) {
	for _, role := range []hermit.Role{hermit.Restricted, hermit.Reviewer, hermit.Controller} { // the rest have the controller's mode
		t.Run(string(role), func(t *testing.T) {
			r := newRig(t)
			r.host.Args = []string{"--settings", `{"cleanupPeriodDays":"many"}`} // which voids our settings
			spec := r.spec()
			spec.Role = role
			spec.Env = []string{"ENABLE_TOOL_SEARCH=true"} // as on Anthropic's own API
			spec.MCP = []hermit.MCPServer{r.mcpServer("my-kit", true, 0), r.mcpServer("other", false, 0)}
			r.run(r.open(spec), tool("mcp__my-kit__ping", `{}`), tool("mcp__other__ping", `{}`))
			offered := r.server.Requests()[0].Tools
			r.is.True(slices.Contains(offered, "mcp__my-kit__ping"))
			r.is.True(!slices.Contains(offered, "mcp__other__ping"))
			r.is.True(strings.HasPrefix(r.last().ToolResults[0], "pong"))
			r.is.Equal(strings.HasPrefix(r.last().ToolResults[1], "pong"), role == hermit.Controller)
		})
	}
}

func TestATrustedCallPassesTheProxyAndTheTimeLimits(t *testing.T) {
	r := newRig(t)
	proxy := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(proxy.Close)
	model, err := url.Parse(r.server.URL)
	r.is.NoErr(err)
	spec := r.spec()
	spec.Env = []string{
		"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "NO_PROXY=" + model.Host,
		"MCP_TOOL_TIMEOUT=1000", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT=1000",
	}
	spec.MCP = []hermit.MCPServer{r.mcpServer("kit", true, 2*time.Second)}
	r.run(r.open(spec), tool("mcp__kit__ping", `{}`))
	r.is.True(strings.HasPrefix(r.last().ToolResults[0], "pong"))
}

func TestTrustGoesNoFurtherThanItsServer(t *testing.T) {
	r := fakeRig(t, "")
	r.transcript(r.agent.Dir(), someID, "")
	spec := r.resuming(someID)
	spec.MCP = []hermit.MCPServer{r.mcpServer("kit", true, 0)}
	command := strings.Join(r.launch(spec, "").Argv, " ")
	r.is.True(strings.Contains(command, "mcp__kit") && !strings.Contains(command, "made-up-secret"))
	again, err := r.host.Relaunch(t.Context(), r.resuming(someID), command)
	r.is.NoErr(err)
	r.is.True(!strings.Contains(strings.Join(again.Argv, " "), "mcp__kit"))

	spec.MCP = append(spec.MCP, r.mcpServer("kit__other", false, 0))
	r.is.True(errors.Is(r.host.Check(spec), errors.ErrUnsupported))
	spec.MCP[0].Trusted = false
	r.is.NoErr(r.host.Check(spec))
}
