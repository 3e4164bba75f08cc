package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

const (
	// checkPatience is how long the CLIs wait for a server.
	checkPatience = 30 * time.Second
	// diagnosisPatience is how long an answer waits for the reason of a failure.
	diagnosisPatience = 5 * time.Second
)

// Servers are the MCP servers of one session. The CLIs say little of why one
// fails, and what they say may hold its secrets, so a driver only names it, and
// Servers tries it again to learn the cause.
type Servers struct {
	spec hermit.Spec
	env  []string
	list []hermit.MCPServer
	// unusable has, by name, why a server is not in the list.
	unusable map[string]error

	mu sync.Mutex
	// told has each server that has failed, and whether a turn has said so.
	told map[string]bool
}

// NewServers returns those of spec.MCP that its role gets, for a CLI whose whole
// environment is env. The spec must be resolved.
func NewServers(spec hermit.Spec, env []string) *Servers {
	s := &Servers{spec: spec, env: env, unusable: map[string]error{}, told: map[string]bool{}}
	for _, server := range spec.MCP {
		if spec.Role == hermit.Reviewer && !server.Trusted {
			continue
		}
		expanded, err := expand(server, env)
		if err != nil {
			s.unusable[server.Name] = err
			s.told[server.Name] = false
			continue
		}
		s.list = append(s.list, expanded)
	}
	return s
}

// List returns the servers to give the CLI, with their variables filled in.
func (s *Servers) List() []hermit.MCPServer { return s.list }

// Failed notes that the CLI could not start a server. One that is not in the
// list, such as the user's own, is ignored.
func (s *Servers) Failed(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.told[name]; !known && s.index(name) >= 0 {
		s.told[name] = false
	}
}

func (s *Servers) index(name string) int {
	return slices.IndexFunc(s.list, func(server hermit.MCPServer) bool { return server.Name == name })
}

// Check starts or calls the server of that name, greets it, and ends what it has
// started. The error holds none of the settings' secrets.
func (s *Servers) Check(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, checkPatience, errSilent)
	defer cancel()
	i := s.index(name)
	if i < 0 {
		return cmp.Or(s.unusable[name], errors.New("this session does not have it"))
	}
	if server := s.list[i]; server.URL != "" {
		return greetURL(ctx, server)
	}
	return s.greetProgram(ctx, s.list[i])
}

// warnings has a sentence for each failure that is news.
func (s *Servers) warnings(ctx context.Context) []string {
	var names []string
	s.mu.Lock()
	for _, name := range slices.Sorted(maps.Keys(s.told)) {
		if !s.told[name] {
			s.told[name] = true
			names = append(names, name)
		}
	}
	s.mu.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, diagnosisPatience, errSilent)
	defer cancel()
	warnings := make([]string, len(names))
	var all sync.WaitGroup
	for i, name := range names {
		all.Go(func() {
			cause := cmp.Or(s.Check(ctx, name), errors.New("the CLI could not connect to it, though it answers now"))
			warnings[i] = fmt.Sprintf("The tools of the MCP server %s are missing: %s.", name, strings.TrimSuffix(cause.Error(), "."))
		})
	}
	all.Wait()
	return warnings
}

// expand fills in a server's variables.
func expand(server hermit.MCPServer, env []string) (hermit.MCPServer, error) {
	reference := regexp.MustCompile(`\$\{(\w+)(:-[^}]*)?\}`)
	var unset error
	fill := func(text string) string {
		return reference.ReplaceAllStringFunc(text, func(match string) string {
			name, fallback, hasFallback := strings.Cut(match[2:len(match)-1], ":-")
			value := hermit.Getenv(env, name)
			if value == "" && !hasFallback {
				unset = fmt.Errorf("it needs the variable %s, which is not set", name)
			}
			return cmp.Or(value, fallback)
		})
	}
	fillAll := func(values map[string]string) map[string]string {
		filled := maps.Clone(values)
		for name, value := range values {
			filled[name] = fill(value)
		}
		return filled
	}
	server.Command = slices.Clone(server.Command)
	for i, word := range server.Command {
		server.Command[i] = fill(word)
	}
	server.URL = fill(server.URL)
	server.Env = fillAll(server.Env)
	server.Headers = fillAll(server.Headers)
	return server, cmp.Or(unset, server.Check())
}
