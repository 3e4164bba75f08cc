package doctor

import (
	"context"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// environ is the whole environment of an agent's CLI.
func environ(m fleet.Member) []string { return hermit.ChildEnv(nil, m.Environ(nil)...) }

// logins checks each environment in which agents run a host, or else the user's.
func (e *exam) logins(ctx context.Context, entry hosts.Entry, stakes Level) {
	var groups [][]fleet.Member
	for _, m := range e.members {
		if m.Host != entry.Name {
			continue
		}
		if i := slices.IndexFunc(groups, func(g []fleet.Member) bool { return slices.Equal(g[0].Env, m.Env) }); i >= 0 {
			groups[i] = append(groups[i], m)
		} else {
			groups = append(groups, []fleet.Member{m})
		}
	}
	if groups == nil {
		groups = [][]fleet.Member{{{}}}
	}
	for _, group := range groups {
		e.login(ctx, entry, group, stakes)
	}
}

func (e *exam) login(ctx context.Context, entry hosts.Entry, group []fleet.Member, stakes Level) {
	own := group[0].Env
	env := environ(group[0])
	login := entry.Login(env, func(args ...string) (string, error) {
		return runIn(ctx, env, "", entry.Bin, args...)
	})
	switch {
	case login.Mend == "":
		stakes = OK
	case login.Unsure:
		stakes = Warn
	}
	if len(own) > 0 {
		var names []string
		for _, m := range group {
			names = append(names, m.Agent.Name)
		}
		login.Detail = "for " + strings.Join(names, ", ") + ": " + login.Detail
		if home := hermit.Getenv(own, entry.HomeVar); home != "" && login.Mend != "" {
			login.Mend += " with " + entry.HomeVar + "=" + home + ", a folder that must exist"
		}
	}
	e.add("login", stakes, login.Detail, login.Mend)
}

// servers greets each MCP server that an agent gets.
func (e *exam) servers(ctx context.Context) {
	for _, m := range e.members {
		name, path := m.Agent.Name, e.Config.Path(m.Agent.Name)
		if info, err := os.Stat(path); err == nil && len(m.Env)+len(m.MCP) > 0 && info.Mode()&0o044 != 0 && runtime.GOOS != "windows" {
			e.add("settings", Warn, "other users can read "+path+", whose [env] or [mcp] may hold secrets", "run `chmod 600` on it")
		}
		if len(m.MCP) > 0 && m.Role == hermit.Reviewer {
			e.add("mcp", Warn, name+" is a reviewer, and so gets no MCP server", "take them out of the settings, or give it another role")
			continue
		}
		spec := hermit.Spec{Dir: m.Agent.WorkDir(), Role: m.Role, Env: m.Environ(nil), MCP: m.MCP}
		servers := session.NewServers(spec, spec.Environ(nil))
		failures := make([]error, len(m.MCP))
		var all sync.WaitGroup
		for i, server := range m.MCP {
			all.Go(func() { failures[i] = servers.Check(ctx, server.Name) })
		}
		all.Wait()
		for i, server := range m.MCP {
			if what := name + "'s server " + server.Name; failures[i] != nil {
				e.add("mcp", Fail, what+": "+failures[i].Error(), "correct [mcp."+server.Name+"] in the settings")
			} else {
				e.add("mcp", OK, what+" answers", "")
			}
		}
	}
}
