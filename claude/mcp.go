package claude

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// An mcpServer is an entry of the file for --mcp-config.
type mcpServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// AlwaysLoad shows its tools to the model with no ToolSearch.
	AlwaysLoad bool `json:"alwaysLoad,omitempty"`
	// Timeout bounds a call, in milliseconds. With none, a silent one over HTTP
	// fails after a minute.
	Timeout int `json:"timeout,omitempty"`
}

func serverEntry(s hermit.MCPServer) mcpServer {
	entry := mcpServer{Type: "http", URL: s.URL, Headers: s.Headers}
	if s.URL == "" {
		entry = mcpServer{Type: "stdio", Command: s.Command[0], Args: s.Command[1:], Env: s.Env}
	}
	if s.Trusted {
		entry.AlwaysLoad = true
		entry.Timeout = math.MaxInt32 // 24 days, the most that a JavaScript timer takes
	}
	return entry
}

// serverFlags gives the CLI the session's MCP servers, in a file that only the
// user can read. The role's permission mode decides whether a call needs leave,
// unless the server is trusted.
func (p *plan) serverFlags() ([]string, error) {
	servers := map[string]mcpServer{}
	var allowed []string
	for _, s := range p.servers.List() {
		servers[s.Name] = serverEntry(s)
		if s.Trusted {
			allowed = append(allowed, "mcp__"+s.Name)
		}
	}
	if len(servers) == 0 {
		return nil, nil
	}
	data, err := json.Marshal(map[string]map[string]mcpServer{"mcpServers": servers})
	if err != nil {
		return nil, err
	}
	path, err := p.writeTemp(data, serversExt)
	// With "=", since the flag would take the words after it too.
	flags := []string{"--mcp-config=" + path}
	if len(allowed) > 0 {
		// Not in the settings, which one wrong value of the user's would void.
		// The first name is no tool's: it marks the list as ours.
		flags = append(flags, "--allowedTools="+ownPrefix+"trusted,"+strings.Join(allowed, ","))
	}
	return flags, err
}

// checkTrustedNames refuses names for which a rule would allow the wrong tools.
// The CLI calls a tool mcp__SERVER__TOOL, and ends SERVER at the first "__".
func checkTrustedNames(servers []hermit.MCPServer) error {
	for _, s := range servers {
		first, _, _ := strings.Cut(s.Name+"__", "__")
		takenFor := func(other hermit.MCPServer) bool { return other.Trusted && other.Name == first }
		if first != s.Name && (s.Trusted || slices.ContainsFunc(servers, takenFor)) {
			return fmt.Errorf("trust cannot tell the MCP server %q from one named %q, so take the __ or last _ out of its name: %w", s.Name, first, errors.ErrUnsupported)
		}
	}
	return nil
}

// noteServers passes on which servers the CLI could not connect to.
func (p *plan) noteServers(e *event) {
	for _, s := range e.Servers {
		if s.Status == "failed" || s.Status == "needs-auth" {
			p.servers.Failed(s.Name)
		}
	}
}
