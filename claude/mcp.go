package claude

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const serversExt = ".mcp.json"

// An mcpServer is an entry of the file for --mcp-config.
type mcpServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// serverFlags gives the CLI the session's MCP servers, in a file that only the
// user can read. The role's permission mode decides whether a call needs leave.
func (p *plan) serverFlags() ([]string, error) {
	p.removeOldServerFiles()
	servers := map[string]mcpServer{}
	for _, s := range p.servers.List() {
		if s.URL != "" {
			servers[s.Name] = mcpServer{Type: "http", URL: s.URL, Headers: s.Headers}
		} else {
			servers[s.Name] = mcpServer{Type: "stdio", Command: s.Command[0], Args: s.Command[1:], Env: s.Env}
		}
	}
	if len(servers) == 0 {
		return nil, nil
	}
	data, err := json.Marshal(map[string]map[string]mcpServer{"mcpServers": servers})
	if err != nil {
		return nil, err
	}
	path := p.private(newID() + serversExt)
	// With "=", since the flag would take the words after it too.
	return []string{"--mcp-config=" + path}, hermit.WriteFile(path, data)
}

// removeOldServerFiles keeps secrets from piling up. The CLI reads its file only
// as it starts.
func (p *plan) removeOldServerFiles() {
	dir := filepath.Dir(p.private(""))
	entries, _ := os.ReadDir(dir) // there may be none yet
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), serversExt) {
			continue
		}
		if info, err := e.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(dir, e.Name())) // the next launch tries again
		}
	}
}

// noteServers passes on which servers the CLI could not connect to.
func (p *plan) noteServers(e *event) {
	for _, s := range e.Servers {
		if s.Status == "failed" || s.Status == "needs-auth" {
			p.servers.Failed(s.Name)
		}
	}
}
