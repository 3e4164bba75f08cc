package claude

import (
	"os"

	"github.com/hermitkit/hermitkit/hermit"
)

const bypassFlag = "--dangerously-skip-permissions"

// A roleRules is how the CLI is made to keep a role.
type roleRules struct {
	// mode is the flags that set the permission mode.
	mode        []string
	allow, deny []string
	// git lists the git commands that are denied.
	git     []string
	wording string
}

func rulesFor(role hermit.Role) roleRules {
	const (
		stay   = " Change nothing outside your working directory."
		report = " If a tool call is refused, do not look for another way: say in your report what is left to do."
	)
	editsAndAgents := []string{"Edit", "Write", "NotebookEdit", "Agent", "Workflow"}
	switch role {
	case hermit.FullAccess:
		return roleRules{mode: []string{bypassFlag}}
	case hermit.Reviewer:
		return roleRules{
			// Not bypass, so that tools we cannot know of are refused. And no MCP servers:
			// headless, the CLI would run those of the project under review unasked.
			mode:  []string{"--permission-mode", "dontAsk", "--strict-mcp-config"},
			allow: []string{"Bash", "Read", "Glob", "Grep", "WebFetch", "WebSearch"},
			// The rule with a path also stops the shell's redirections and file commands.
			deny:    append(editsAndAgents, "Edit(//**)", "EnterWorktree", "Bash(rm:*)"),
			git:     []string{"commit", "push", "merge", "reset"},
			wording: "Your role is reviewer. Read, and report what you find. Change no file and no repository by any means, and start no other agent." + report,
		}
	case hermit.Controller:
		return roleRules{
			mode: []string{bypassFlag}, deny: editsAndAgents, git: []string{"push", "merge"},
			wording: "Your role is controller. Plan, and delegate the work to other sessions. Edit no file yourself, not through the shell either. " +
				"Do not push or merge, and start no sub-agent inside this session." + stay + report,
		}
	case hermit.Impl:
		return roleRules{
			// In any other mode the CLI refuses to write .claude/goal-done, whatever is allowed.
			mode: []string{bypassFlag}, git: []string{"push", "merge", "tag", "reset --hard"},
			wording: "Your role is impl. Edit files and commit, and do the work yourself: start no sub-agent. " +
				"Do not publish: no git push, merge, tag or reset --hard." + stay + report,
		}
	}
	return roleRules{mode: []string{"--permission-mode", "default"}}
}

// denied returns the deny rules. Without the guard hook they are wider, and
// so also refuse some harmless commands.
func (r roleRules) denied(guarded bool) []string {
	deny := r.deny
	for _, command := range r.git {
		deny = append(deny, "Bash(git "+command+":*)")
		if !guarded {
			deny = append(deny, "Bash(git -* "+command+")", "Bash(git -* "+command+" *)")
		}
	}
	return deny
}

// secretRules keep a session that lacks full access from the credentials of its
// fleet's cluster, with which it could give orders on every machine.
func (p *plan) secretRules() []string {
	root := hermit.Root(hermit.Getenv(p.env, "HERMIT_ROOT"))
	if p.spec.Agent != nil {
		root = p.spec.Agent.Root
	}
	if _, err := os.Stat(root.ClusterCredentialsPath()); err != nil || root == "" || p.spec.Role == hermit.FullAccess {
		return nil
	}
	// The root's own path may have characters that mean something in a pattern.
	return []string{"Read(//**/.hermit/cluster/credentials)"}
}

// RoleFlags returns what holds a session to a role, for display. The rules are
// written as flags here; a launch puts them in a settings file.
func (h *Host) RoleFlags(role hermit.Role) []string {
	rules := rulesFor(role)
	flags := rules.mode
	if len(rules.allow) > 0 {
		flags = append(append(flags, "--allowedTools"), rules.allow...)
	}
	if deny := rules.denied(len(h.HookCommand) > 0); len(deny) > 0 {
		flags = append(append(flags, "--disallowedTools"), deny...)
	}
	return flags
}

// Clauses says what a role rules out on this host, by which layer, and what
// gets past it. Claude Code has no clause that the OS keeps.
func (h *Host) Clauses(role hermit.Role) []hermit.Clause {
	gitGap := "a script or program that runs git itself, and other tools that reach the remote, such as gh"
	if len(h.HookCommand) == 0 {
		gitGap = "with no role-guard hook only the command's text is matched, so `sh -c 'git …'` and git aliases pass; so does " + gitGap
	}
	var (
		noPublish   = hermit.Clause{Name: "no-publish", Layer: hermit.ByHarness, Gap: gitGap}
		noSubagents = hermit.Clause{Name: "no-subagents", Layer: hermit.ByHarness, Gap: "Claude keeps Bash, which can start another CLI"}
		staysInside = hermit.Clause{Name: "no-writes-outside", Layer: hermit.ByWording, Gap: "there is no sandbox: it can write wherever the user can"}
	)
	switch role {
	case hermit.Restricted:
		const gap = "what the user's settings, or a trusted project's, already allow; and the project's own hooks run, as do, headless, its MCP servers"
		return []hermit.Clause{
			{Name: "no-edits", Layer: hermit.ByHarness, Gap: gap},
			{Name: "no-commit", Layer: hermit.ByHarness, Gap: gap},
			{Name: "no-publish", Layer: hermit.ByHarness, Gap: gap},
			{Name: "no-writes-outside", Layer: hermit.ByHarness, Gap: gap},
		}
	case hermit.Reviewer:
		const gap = "Claude keeps Bash: redirections and the common file commands are refused, but a script or program can write; and the project's own hooks run"
		return []hermit.Clause{
			{Name: "no-edits", Layer: hermit.ByHarness, Gap: gap},
			{Name: "no-commit", Layer: hermit.ByHarness, Gap: gitGap},
			noPublish, noSubagents,
			{Name: "no-writes-outside", Layer: hermit.ByHarness, Gap: gap},
			{Name: "fresh-session", Layer: hermit.ByHarness},
		}
	case hermit.Controller:
		return []hermit.Clause{
			{Name: "no-edits", Layer: hermit.ByWording, Gap: "the edit tools are removed, but Claude keeps Bash, which can write"},
			noPublish, noSubagents, staysInside,
		}
	case hermit.Impl:
		return []hermit.Clause{
			noPublish,
			{Name: "no-subagents", Layer: hermit.ByWording, Gap: "the Agent tool stays; sub-agents are bound by the same rules"},
			staysInside,
		}
	}
	return nil
}
