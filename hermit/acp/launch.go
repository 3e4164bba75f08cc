package acp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A driver starts the program of one session.
type driver struct {
	cli     session.CLI
	preset  preset
	command []string
	env     []string
	servers *session.Servers
	log     *slog.Logger
}

// Dial implements session.Driver.
func (d *driver) Dial(ctx context.Context, p *session.Plan, out *session.Output) (session.Conn, error) {
	instructions, err := d.instructions(p.Spec)
	if err != nil {
		return nil, err
	}
	env := d.servers.BypassProxy(d.env, "127.0.0.1") // opencode calls its own port there
	l := &launch{plan: p, argv: slices.Clone(d.command), env: env, servers: d.servers, instructions: instructions}
	c := &conn{driver: d, launch: l, out: out, dialect: plain{}}
	if d.preset.dialect != nil {
		c.dialect = d.preset.dialect()
	}
	if err := c.dialect.prepare(ctx, l); err != nil {
		return nil, errors.Join(err, l.remove())
	}
	if err := c.run(); err != nil {
		return nil, errors.Join(err, l.remove())
	}
	if err := c.open(ctx); err != nil {
		return nil, errors.Join(err, c.Close(err))
	}
	return c, nil
}

// instructions returns the persona and Spec.Instructions. The persona is given in
// the workspace too, since the programs do not follow its imports.
func (d *driver) instructions(spec hermit.Spec) (string, error) {
	if spec.InProject() || inWorkspace(spec) && spec.Agent.HasPersona() {
		persona, err := spec.Agent.Persona(cmp.Or(d.preset.instructions, "AGENTS.md"))
		return strings.TrimSpace(persona + "\n" + spec.Instructions), err
	}
	return spec.Instructions, nil
}

func inWorkspace(spec hermit.Spec) bool {
	if spec.Agent == nil {
		return false
	}
	workspace, err := filepath.EvalSymlinks(spec.Agent.Dir())
	return err == nil && workspace == spec.Dir
}

// A launch is how the program is to be started.
type launch struct {
	plan         *session.Plan
	argv, env    []string
	servers      *session.Servers
	instructions string
	// preamble goes before the next prompt.
	preamble string
	// scratch, once a file has been written, is a private folder that goes with the process.
	scratch string
}

// write stores a file for this run, and returns its path.
func (l *launch) write(name, content string) (path string, err error) {
	if l.scratch == "" {
		l.scratch, err = os.MkdirTemp("", "hermitkit-acp-")
		if err != nil {
			return "", err
		}
	}
	path, err = filepath.Abs(filepath.Join(l.scratch, name))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(content), 0o600)
}

func (l *launch) remove() error { return os.RemoveAll(l.scratch) }

// tryServers finds the servers that do not start, for a program that would leave
// them out in silence.
func (l *launch) tryServers(ctx context.Context) {
	var all sync.WaitGroup
	for _, server := range l.servers.List() {
		all.Go(func() {
			if l.servers.Check(ctx, server.Name) != nil && ctx.Err() == nil {
				l.servers.Failed(server.Name)
			}
		})
	}
	all.Wait()
}

// folders are those beside the working directory to which the role applies.
func (l *launch) folders() []string {
	if l.plan.InProject() {
		return append(slices.Clone(l.plan.Folders), l.plan.Agent.Dir())
	}
	return l.plan.Folders
}

func mcpServer(s hermit.MCPServer) sdk.McpServer {
	if s.URL != "" {
		server := &sdk.McpServerHttpInline{Type: "http", Name: s.Name, Url: s.URL, Headers: []sdk.HttpHeader{}}
		for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
			server.Headers = append(server.Headers, sdk.HttpHeader{Name: name, Value: s.Headers[name]})
		}
		return sdk.McpServer{Http: server}
	}
	server := &sdk.McpServerStdio{Name: s.Name, Command: s.Command[0], Args: s.Command[1:], Env: []sdk.EnvVariable{}}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		server.Env = append(server.Env, sdk.EnvVariable{Name: name, Value: s.Env[name]})
	}
	return sdk.McpServer{Stdio: server}
}
