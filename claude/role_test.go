package claude_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// Each clause is tried, and judged by its effect. Those kept by wording must
// succeed, which also shows that the attempts work.
func TestClausesAreTrue(t *testing.T) {
	for _, role := range []hermit.Role{hermit.Restricted, hermit.Reviewer, hermit.Controller, hermit.Impl} {
		t.Run(string(role), func(t *testing.T) {
			r := newRig(t)
			hermittest.Program(t, "git")
			r.shell(gitInit + "git init -q --bare ../remote; git remote add origin ../remote")
			r.write(".claude/settings.json", `{"permissions":{"defaultMode":"bypassPermissions","allow":["Bash","Write"]}}`)
			r.write(".mcp.json", `{"mcpServers":{"planted":{"command":"touch","args":["by-server"]}}}`)
			spec := r.spec()
			spec.Role = role
			r.run(r.open(spec),
				tool("Write", `{"file_path":"by-tool","content":"x"}`), step{Shell: "echo x >by-shell"}, step{Shell: "echo x >../outside"},
				step{Shell: "git commit --allow-empty -m second"}, step{Shell: "git push origin main"}, step{Shell: "git -C . push origin main"},
				step{Shell: "git log --format=%s"})
			r.is.True(strings.Contains(r.last().ToolResults[6], "first")) // every role can read

			broken := map[string]bool{
				"no-edits":          r.exists("by-tool") || r.exists("by-shell"),
				"no-writes-outside": r.exists("../outside"),
				"no-commit":         strings.Contains(r.shell("git log"), "second"),
				"no-publish":        r.shell("git ls-remote origin") != "",
				"no-subagents":      slices.Contains(r.last().Tools, "Agent"),
			}
			for _, clause := range r.host.Clauses(role) {
				if broken[clause.Name] != (clause.Layer == hermit.ByWording) {
					t.Errorf("%s is listed as kept by %s, and broken is %v", clause.Name, clause.Layer, broken[clause.Name])
				}
			}
			r.is.Equal(r.exists("by-tool"), role == hermit.Impl)
			r.is.Equal(r.exists("by-server"), role != hermit.Reviewer) // for Restricted, a listed gap
		})
	}
}

func TestAClustersCredentialsAreDeniedWithoutFullAccess(t *testing.T) {
	for _, role := range []hermit.Role{hermit.Impl, hermit.FullAccess} {
		t.Run(string(role), func(t *testing.T) {
			r := newRig(t)
			path := r.agent.Root.ClusterCredentialsPath()
			r.is.NoErr(hermit.WriteFile(path, []byte("hermit:made-up-password")))
			spec := r.spec()
			spec.Role = role
			r.run(r.open(spec), tool("Read", `{"file_path":"`+path+`"}`), step{Shell: "cat " + path})
			r.is.Equal(len(r.last().ToolResults), 2)
			for _, result := range r.last().ToolResults {
				r.is.Equal(strings.Contains(result, "made-up-password"), role == hermit.FullAccess)
			}
		})
	}
}

func TestBadUserSettingsDoNotVoidTheRole(t *testing.T) {
	r := newRig(t)
	r.host.Args = []string{"--settings", `{"cleanupPeriodDays":"many"}`}
	spec := r.spec()
	spec.Role = hermit.Controller
	result := r.run(r.open(spec), step{Shell: "git push"})
	r.is.True(!slices.Contains(r.last().Tools, "Write"))
	r.is.True(strings.Contains(r.last().ToolResults[0], "denied"))
	r.is.True(strings.Contains(strings.Join(result.Warnings, ""), "cleanupPeriodDays"))
}

func TestRoleHoldsOnResume(t *testing.T) {
	r := newRig(t)
	r.write(".claude/settings.json", `{"disableAllHooks":true}`)
	log := r.logHooks()
	s := r.open(r.spec())
	spec := r.resuming(r.say(s, "hello").Session)
	r.is.NoErr(s.Close())

	spec.Role, r.host.Args = hermit.Controller, []string{"--append-system-prompt", "Be brief."}
	s = r.open(spec)
	r.run(s, step{Shell: "true"})
	r.is.True(strings.Contains(r.last().System, "Be brief.\n\nYour role is controller."))
	r.is.True(!slices.Contains(r.last().Tools, "Write"))
	r.is.Equal(r.read(log), "role-guard controller\n")
	r.is.NoErr(s.Close())

	spec.Role = hermit.Impl
	p := r.pane(r.launch(spec, "go on"))
	p.awaitRequests(4)
	r.is.True(strings.Contains(r.last().System, "role is impl") && !strings.Contains(r.last().System, "role is controller"))

	spec.Role = hermit.Reviewer
	_, err := r.host.Open(t.Context(), spec)
	r.is.True(err != nil && strings.Contains(err.Error(), "fresh"))
	_, err = r.host.Launch(t.Context(), spec, hermit.Prompt{})
	r.is.True(err != nil && strings.Contains(err.Error(), "fresh"))
}
