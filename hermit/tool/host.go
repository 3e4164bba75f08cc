package tool

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// Offer returns a host whose sessions are those of inner, with the tools. If inner
// cannot honour Spec.MCP, Open and [hermit.Check] give errors.ErrUnsupported. If its
// CLI does not fetch the tools, the turn's Result has a warning.
//
// A tool's name has its CLI's prefix for the MCP server "hermit". In events, lookup
// is mcp__hermit__lookup on Claude Code, hermit.lookup on Codex, mcp_hermit_lookup
// on Gemini CLI and hermit_lookup on opencode. If Spec.MCP or an outer Offer has
// taken that name, the server is "hermit2", and so on.
//
// The host and its sessions have an Unwrap method, which returns the one inside.
// [hermit.HostAs] thus finds a [hermit.History], or a [hermit.Terminal], which
// launches without the tools.
func Offer(inner hermit.Host, tools ...Tool) hermit.Host {
	if len(tools) == 0 {
		return inner
	}
	return &host{inner: inner, tools: slices.Clone(tools)}
}

type host struct {
	inner hermit.Host
	tools []Tool
}

func (h *host) Unwrap() hermit.Host { return h.inner }

// Check implements hermit.Checker.
func (h *host) Check(spec hermit.Spec) error {
	if err := checkTools(h.tools); err != nil {
		return err
	}
	if err := hermit.Check(h.inner, spec); err != nil {
		return err
	}
	spec.MCP = append(slices.Clip(spec.MCP), hermit.MCPServer{Name: freeName(spec.MCP), URL: "http://127.0.0.1/mcp", Trusted: true})
	if err := hermit.Check(h.inner, spec); err != nil {
		return fmt.Errorf("tools in Go need an MCP server: %w", err)
	}
	return nil
}

func (h *host) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	if err := h.Check(spec); err != nil {
		return nil, err
	}
	turns := newTurns(spec)
	server, err := serve(h.tools, turns)
	if err != nil {
		return nil, err
	}
	name := freeName(spec.MCP)
	spec.MCP = append(slices.Clip(spec.MCP), server.entry(name))
	onEvent := spec.OnEvent
	spec.OnEvent = func(e hermit.Event) {
		turns.observe(e)
		if onEvent != nil {
			onEvent(e)
		}
	}
	inner, err := h.inner.Open(ctx, spec)
	if err != nil {
		server.close()
		return nil, err
	}
	return &session{inner: inner, turns: turns, server: server, name: name}, nil
}

// freeName is the same for each session of a conversation, whose history names the tools.
func freeName(taken []hermit.MCPServer) string {
	name := "hermit"
	for n := 2; slices.ContainsFunc(taken, func(s hermit.MCPServer) bool { return s.Name == name }); n++ {
		name = "hermit" + strconv.Itoa(n)
	}
	return name
}

type session struct {
	inner  hermit.Session
	turns  *turns
	server *server
	// name is the server's.
	name   string
	warned bool
}

func (s *session) Unwrap() hermit.Session { return s.inner }

func (s *session) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	end := s.turns.begin(ctx)
	result, err := s.inner.Turn(ctx, p)
	end(err)
	if err == nil && !p.Compact && p.Command == "" && !s.server.listed.Load() {
		s.warnOfMissingTools(&result)
	}
	return result, err
}

// warnOfMissingTools covers a CLI that drops a server and says nothing.
func (s *session) warnOfMissingTools(result *hermit.Result) {
	missing := "The tools of the MCP server " + s.name + " are missing: "
	if slices.ContainsFunc(result.Standing, func(w string) bool { return strings.HasPrefix(w, missing) }) {
		return
	}
	warning := missing + "the CLI did not ask for them."
	result.Standing = append(slices.Clip(result.Standing), warning)
	if !s.warned {
		result.Warnings = append(slices.Clip(result.Warnings), warning)
	}
	s.warned = true
}

func (s *session) Close() error {
	// The CLI goes first, or its model would be told of a failed call and go on.
	defer s.server.close()
	return s.inner.Close()
}
