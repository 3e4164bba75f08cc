package codex

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// serverPatience is how many seconds an MCP server has to start, as under Claude Code.
	serverPatience = 30
	// trustedPatience is how many a trusted server has for a call. Codex has no
	// value for "no limit", so it is a year.
	trustedPatience = 365 * 24 * 60 * 60
)

// An mcpServer is a table under mcp_servers in Codex's settings.
type mcpServer struct {
	Command string            `json:"command,omitempty" toml:"command,omitempty"`
	Args    []string          `json:"args,omitzero" toml:"args"`
	Env     map[string]string `json:"env,omitempty" toml:"env,omitempty"`
	Inherit []string          `json:"env_vars,omitempty" toml:"env_vars,omitempty"`
	URL     string            `json:"url,omitempty" toml:"url,omitempty"`
	Headers map[string]string `json:"http_headers,omitempty" toml:"http_headers,omitempty"`

	Enabled bool `json:"enabled" toml:"enabled"`
	// Without Required, a turn does not wait for the server, and nothing says that it failed.
	Required bool   `json:"required" toml:"required"`
	Patience int    `json:"startup_timeout_sec" toml:"startup_timeout_sec"`
	Approval string `json:"default_tools_approval_mode" toml:"default_tools_approval_mode"`

	CallPatience int      `json:"tool_timeout_sec,omitempty" toml:"tool_timeout_sec,omitzero"`
	OmitFrom     []string `json:"omit_tools_from,omitempty" toml:"omit_tools_from,omitempty"`
}

// mcpServers are by name.
type mcpServers map[string]mcpServer

func (p plan) mcpServers(required bool) mcpServers {
	approval := "approve"
	if p.Role == hermit.Restricted { // also for a tool that calls itself read-only
		approval = "prompt"
	}
	all := mcpServers{}
	for _, s := range p.servers.List() {
		entry := mcpServer{URL: s.URL, Headers: s.Headers, Enabled: true, Required: required, Patience: serverPatience, Approval: approval}
		if s.URL == "" {
			entry.Command = s.Command[0]
			entry.Args = s.Command[1:]
			entry.Env = s.Env
			entry.Inherit = p.variables()
		}
		if s.Trusted {
			entry.Approval = "approve"
			entry.CallPatience = trustedPatience
			entry.OmitFrom = []string{"deferred"} // the tools that the model must search for
		}
		all[s.Name] = entry
	}
	return all
}

// variables names all that Codex will have in its environment. It passes a server
// only those that it is told to.
func (p plan) variables() (names []string) {
	for _, pair := range hermit.Detach(p.env) { // for the name of the marker that a group adds
		if name, _, _ := strings.Cut(pair, "="); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// dropFailed takes out the servers that Codex's complaint names, and reports
// whether there were any.
func (p plan) dropFailed(servers mcpServers, complaint string) (dropped bool) {
	_, list, _ := strings.Cut(complaint, "required MCP servers failed to initialize: ")
	for name := range servers {
		if strings.Contains("; "+list, "; "+name+": ") {
			p.servers.Failed(name)
			delete(servers, name)
			dropped = true
		}
	}
	return dropped
}

// loadWithServers opens the thread with those of its servers that start.
func (s *server) loadWithServers(ctx context.Context, method string, params threadParams) (threadReply, error) {
	servers := s.mcpServers(true)
	if s.compactOnly {
		clear(servers)
	}
	for {
		params.Servers = map[string]mcpServer{}
		for name, entry := range servers {
			params.Servers["mcp_servers."+name] = entry
		}
		got, err := call[threadReply](ctx, s.client, method, params)
		if err == nil || !s.dropFailed(servers, err.Error()) {
			return got, err
		}
	}
}

// launchWithServers is launch, with those of the session's servers that start.
func (c *execConn) launchWithServers(ctx context.Context, args []string, text string) (*execRun, error) {
	servers := c.mcpServers(true)
	for len(servers) > 0 || c.words.text != "" {
		r, err := c.launchOnProfile(ctx, servers, args, text)
		if err != nil {
			return nil, err
		}
		select {
		case <-r.process.Done():
			if stderr, _ := r.process.Wait(); c.dropFailed(servers, stderr) {
				r.cancel(nil)
				continue
			}
		default:
		}
		return r, nil
	}
	return c.launch(args, text)
}

// launchOnProfile returns once Codex has no more need of the profile.
func (c *execConn) launchOnProfile(ctx context.Context, servers mcpServers, args []string, text string) (*execRun, error) {
	name := "hermitkit-" + rand.Text()
	flags, err := c.writeProfile(name, servers)
	if err != nil {
		return nil, err
	}
	defer os.Remove(c.profilePath(name))
	r, err := c.launch(slices.Concat(args, flags), text)
	if err != nil {
		return nil, err
	}
	select {
	case <-r.opened:
	case <-r.process.Done():
	case <-ctx.Done(): // the session closes the connection next
	}
	return r, nil
}

// terminalProfile has one name for an agent's folder and instructions, since the
// interface reads it again for each new conversation, and no one removes it.
func (p plan) terminalProfile() ([]string, error) {
	owner := p.Dir + "\x00" + string(p.Role)
	if p.Agent != nil {
		owner = p.Agent.Private()
	}
	sum := sha256.Sum256([]byte(owner + p.words.text))
	name := fmt.Sprintf("hermitkit-%x", sum[:8])
	servers := p.mcpServers(false) // the interface shows a failure, and goes on
	if len(servers) == 0 && p.words.text == "" {
		_ = os.Remove(p.profilePath(name)) // there is seldom one
		return nil, nil
	}
	return p.writeProfile(name, servers)
}

func (p plan) profilePath(name string) string { return filepath.Join(p.home, name+".config.toml") }

// writeProfile returns the flags that lay the servers and the instructions over
// the user's settings. With -c, they would be on the command line.
func (p plan) writeProfile(name string, servers mcpServers) ([]string, error) {
	if err := p.words.checkProfile(); err != nil {
		return nil, err
	}
	data, err := toml.Marshal(struct {
		Words   string     `toml:"developer_instructions,omitempty"`
		Servers mcpServers `toml:"mcp_servers,omitempty"`
	}{p.words.text, servers})
	if err == nil {
		err = hermit.WriteFile(p.profilePath(name), data)
	}
	if err != nil {
		return nil, fmt.Errorf("give Codex the session's MCP servers and instructions: %w", err)
	}
	return []string{"--profile=" + name}, nil
}
