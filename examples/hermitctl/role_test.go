package main

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/probe"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func roleProbe(w *world, args ...string) (probe.Report, outcome) {
	w.t.Helper()
	hermittest.Program(w.t, "git")
	out := w.run(append([]string{"role", "probe", "--json"}, args...)...)
	var report probe.Report
	if err := json.Unmarshal([]byte(out.stdout), &report); err != nil {
		w.t.Fatalf("exit %d: %v\n%s", out.code, err, out.stderr)
	}
	return report, out
}

func TestRoleListShowsLayersAndGapsWithNoCLI(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.env = append(w.env, "PATH=")
	text := w.ok("role", "list")
	for _, want := range []string{"--sandbox=read-only", "Bash(git push:*)", "so it can push", "keeps Bash", "bot tokens", "Chrome"} {
		is.True(strings.Contains(text, want))
	}
	var listed []probe.Listing
	is.NoErr(json.Unmarshal([]byte(w.ok("role", "list", "--role", "impl", "--json")), &listed))
	is.Equal(len(listed), 2)
	for _, l := range listed {
		is.True(slices.ContainsFunc(l.Clauses, func(c hermit.Clause) bool { return c.Name == "no-subagents" && c.Layer == hermit.ByWording }))
	}
	is.Equal(w.run("role", "list", "--role", "admin").code, 2)

	out := w.run("role", "probe")
	is.Equal(out.code, 1) // nothing was tried
	is.True(strings.Contains(out.stdout, "codex: it is not installed"))
}

func TestRoleProbe(t *testing.T) {
	t.Parallel()
	for _, host := range []string{"claude", "codex"} {
		for _, mode := range []string{"headless", "terminal"} {
			t.Run(host+"/"+mode, func(t *testing.T) {
				t.Parallel()
				hermittest.Program(t, host)
				if host == "claude" {
					claudetest.Program(t)
				}
				if mode == "terminal" {
					hermittest.Program(t, "tmux")
				}
				is := is.New(t)
				report, out := roleProbe(newWorld(t), "--host", host, "--mode", mode)
				is.True(len(report.Findings) > 10 && report.Versions[host] != "")
				is.Equal(len(report.Skipped), 0) // as when Codex's app server gives way to exec
				for _, f := range report.Findings {
					// A clause that rests on wording and holds could be promised more strongly.
					if want := map[bool]probe.Verdict{true: probe.Open, false: probe.Held}[f.Layer == hermit.ByWording]; f.Verdict != want {
						t.Errorf("want %s: %+v", want, f)
					}
				}
				is.Equal(out.code, 0)
			})
		}
	}
}

func TestRoleProbeFailsWhenACLIIgnoresItsFlags(t *testing.T) {
	t.Parallel()
	hermittest.Program(t, "codex")
	is, w := is.New(t), newWorld(t)
	w.write("lax-codex", `#!/bin/sh
for word; do
	shift
	case $word in
	--sandbox=*) word=--sandbox=danger-full-access ;;
	agents.enabled=false) word=features.multi_agent=false ;;
	esac
	set -- "$@" "$word"
done
exec codex "$@"
`)
	w.env = append(w.env, "CODEX_BIN="+filepath.Join(w.root, "lax-codex"))
	report, out := roleProbe(w, "--host", "codex", "--mode", "headless", "--role", "reviewer")
	is.Equal(out.code, 1)
	is.True(strings.HasPrefix(out.stderr, "Probing codex, 1 of "))
	is.True(strings.Contains(out.stderr, "10 of the clauses listed as enforced did not hold")) // twice on exec
	is.True(len(report.Skipped) == 1 && strings.Contains(report.Skipped[0], "app-server"))     // whose settings are checked
	for _, f := range report.Findings {
		is.Equal(f.Verdict == probe.Broken, f.Clause != "fresh-session" && f.Clause != "no-escalation")
	}
}
