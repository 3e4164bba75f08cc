package codex_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermitkit/hermitkit/hermit"
)

// serveTool starts an MCP server whose one tool, ping, answers pong after work.
func (r *rig) serveTool(name, secret string, work func()) hermit.MCPServer {
	server := mcp.NewServer(&mcp.Implementation{Name: name}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "ping", Description: "Pings " + name}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		work()
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "pong"}}}, nil, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer "+secret {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, req)
	}))
	r.t.Cleanup(web.Close)
	return hermit.MCPServer{Name: name, URL: web.URL, Headers: map[string]string{"Authorization": "Bearer " + secret}}
}

func TestEveryRoleCallsATrustedServer(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		secret := rand.Text()
		trusted := r.serveTool("kit", secret, func() {})
		trusted.Trusted = true
		other := r.serveTool("other", secret, func() { t.Error("an untrusted tool ran") })
		for _, role := range []hermit.Role{hermit.Reviewer, hermit.Restricted} {
			r.once(hermit.Spec{Role: role, MCP: []hermit.MCPServer{trusted, other}},
				javaScript("mcp__kit__ping({})"), javaScript("mcp__other__ping({})"),
				step{Shell: `env; grep -rh Bearer "$CODEX_HOME"/*.toml "$CODEX_HOME"/shell_snapshots`})
			got := r.lastRequest()
			r.True(strings.Contains(got.ToolResults[0], "pong"))
			r.True(strings.Contains(got.Body, "Pings kit")) // with no search
			r.True(!strings.Contains(got.Body, "Pings other"))
			r.True(strings.Contains(got.ToolResults[2], "CODEX_HOME=") && !strings.Contains(got.Body, secret))
		}
	})
}

func TestATrustedServerOnLoopbackBypassesTheProxy(t *testing.T) {
	onBoth(t, func(t *testing.T, r *rig) {
		proxy := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(proxy.Close)
		server := r.serveTool("kit", "made-up", func() {})
		server.URL = strings.Replace(server.URL, "127.0.0.1", "localhost", 1) // the model is exempt by its address
		server.Trusted = true
		env := []string{"HTTP_PROXY=" + proxy.URL, "https_proxy=" + proxy.URL, "no_proxy=127.0.0.1"}
		result := r.once(hermit.Spec{Env: env, MCP: []hermit.MCPServer{server}}, javaScript("mcp__kit__ping({})"))
		r.Equal(result.Warnings, nil)
		r.Equal(r.texts(hermit.EventToolResult), []string{"pong"})
	})
}
