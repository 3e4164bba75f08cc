package session_test

import (
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

func TestOnlyTrustedServersOnLoopbackBypassAProxy(t *testing.T) {
	is := is.New(t)
	others := []hermit.MCPServer{{Name: "far", URL: "https://example.org", Trusted: true}, {Name: "near", URL: "http://localhost"}}
	env := []string{"https_proxy=http://proxy", "NO_PROXY=intranet"}
	is.Equal(session.NewServers(hermit.Spec{MCP: others}, env).BypassProxy(env), env)

	servers := session.NewServers(hermit.Spec{MCP: append(others, hermit.MCPServer{Name: "kit", URL: "http://127.0.0.1:1", Trusted: true})}, env)
	is.Equal(servers.BypassProxy(env, "127.0.0.1"), []string{"https_proxy=http://proxy", "NO_PROXY=intranet,127.0.0.1", "no_proxy=intranet,127.0.0.1"})
	is.Equal(env[1], "NO_PROXY=intranet") // the caller's own
	is.Equal(servers.BypassProxy([]string{"no_proxy=*"}), []string{"NO_PROXY=*", "no_proxy=*"})
}
