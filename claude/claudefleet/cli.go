// Package claudefleet is Claude Code's entry in a fleet's table of hosts. In a
// pane, Claude's Telegram plugin holds the agent's bot, as create-hermit-agent
// has it. It is apart from package claude so that a program with only the host
// does not link the fleet.
package claudefleet

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

const pluginName = "plugin:telegram@claude-plugins-official"

// CLI returns the entry for an installation of Claude Code.
func CLI(host *claude.Host) fleet.CLI {
	attended := *host
	attended.Attended = true
	p := &panes{host: host}
	return fleet.CLI{
		Name: "claude", Title: "Claude Code", Instructions: "CLAUDE.md",
		HomeVar: "CLAUDE_CONFIG_DIR",
		KeyVars: []string{
			"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_BASE_URL",
			"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY",
		},
		Host: host, Attended: &attended, Keep: host.Keep,
		Pane: &fleet.PaneCLI{
			Launch:      p.launch,
			Instances:   p.instances,
			ReadScreen:  claude.ReadScreen,
			Token:       func(c fleet.Config, m fleet.Member) (string, error) { return agent{c, m}.token() },
			MadeForPane: func(m fleet.Member) bool { return agent{Member: m}.madeForPlugin() },
			Correct:     p.correct,
		},
	}
}

// panes runs Claude's own interface for a fleet's agents.
type panes struct {
	host      *claude.Host
	processes processTable
}

func (p *panes) launch(ctx context.Context, c fleet.Config, m fleet.Member, spec hermit.Spec, lastCommand string) (hermit.Launch, error) {
	a := agent{c, m}
	// Set even with no bot, or an installed plugin would take the user's own.
	spec.Env = append(slices.Clip(spec.Env), "TELEGRAM_STATE_DIR="+string(a.plugin()))
	hasBot, err := a.preparePlugin()
	if err != nil {
		return hermit.Launch{}, err
	}
	host := *p.host
	if hasBot {
		host.Args = slices.Concat(host.Args, []string{"--channels", pluginName})
	}
	return host.Relaunch(ctx, spec, lastCommand)
}

func (p *panes) instances(ctx context.Context, m fleet.Member) ([]fleet.PaneInstance, error) {
	dir, err := filepath.EvalSymlinks(m.Agent.WorkDir())
	if err != nil { // a pane can outlast its project
		dir, err = filepath.EvalSymlinks(m.Agent.Dir())
	}
	if err != nil {
		return nil, err
	}
	state, _ := m.Agent.State() // its process may have started before dir was changed
	dir = norm.NFC.String(dir)  // as Claude records it on macOS
	host := p.host.WithEnv(m.Env)
	all, err := host.Instances()
	var own []fleet.PaneInstance
	for _, in := range all {
		if at := norm.NFC.String(in.Dir); at != dir && !strings.HasPrefix(at, dir+string(os.PathSeparator)) && in.Process != state.Process {
			continue
		}
		found := fleet.PaneInstance{Process: in.Process, Session: in.Session}
		if _, err := host.Inspect(ctx, dir, in.Session); errors.Is(err, hermit.ErrSessionLost) {
			// Unless it is Claude's clean-up that took it, from under the live process.
			found.Blank = !p.host.Kept(m.Agent, in.Session)
		}
		switch {
		case in.WaitingFor != "":
			found.Busy = "it waits for an answer (" + in.WaitingFor + ")"
		case in.Busy:
			found.Busy = "it is in a turn"
		case in.Background:
			found.Busy = "it has a background task"
		}
		own = append(own, found)
	}
	return own, err
}
