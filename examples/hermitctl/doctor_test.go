package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/doctor"
)

// examine requires that each "check level: text" is among the findings.
func (w *world) examine(want ...string) doctor.Report {
	w.t.Helper()
	is, out := is.New(w.t), w.run("doctor", "--json")
	var report doctor.Report
	is.NoErr(json.Unmarshal([]byte(out.stdout), &report))
	is.Equal(out.code == 0, report.OK)
	for _, f := range report.Findings {
		is.Equal(f.Mend == "", f.Level == doctor.OK)
	}
	for _, one := range want {
		kind, text, _ := strings.Cut(one, ": ")
		if !slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool {
			return f.Check+" "+string(f.Level) == kind && strings.Contains(f.Detail+f.Mend, text)
		}) {
			w.t.Errorf("no %q in:\n%s", one, report)
		}
	}
	return report
}

func TestDoctorPassesAHealthyFleetAndNamesEachFault(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useManagers()
	claude, codex, server := w.useClaude(), w.useCodex(), w.useTelegram()
	a, chat := w.newOnBot(server, "a", "--host", "claude")
	b, _ := w.newOnBot(server, "b", "--host", "codex", "--role", "full-access")
	w.up().stop()
	w.atHome("My $Tools/hook", "#!/bin/sh\n")
	w.write("a/.claude/settings.local.json", `{"hooks":{"Stop":[{"hooks":[{"command":"`+w.home+`/My $Tools/hook","args":[]}]}]}}`)
	chat.Say("waiting")
	healthy := w.examine("claude ok", "codex ok", "login ok: claude", "login ok: codex", "token ok: @a_bot", "webhook ok: @b_bot",
		"hooks ok", "permissions ok", "recycle bin ok", "old kit ok")
	if !healthy.OK {
		t.Fatal(healthy)
	}
	is.True(len(claude.Requests())+len(codex.Requests()) == 0 && a.Pending() == 1)

	secrets := []string{a.Token, b.Token}
	a.SetWebhook("https://hooks.example/" + a.Token)
	b.Revoke()
	w.env = append(w.env, "ANTHROPIC_API_KEY=", "CHROME_BIN=/no/chrome", "XDG_DATA_HOME=/dev/null/data")
	w.atHome(".codex/config.toml", "check_for_update_on_startup = false\n[analytics]\nenabled = false\n")
	is.NoErr(os.Chmod(filepath.Join(w.root, ".hermit", "tokens", "a"), 0o644))
	w.write(".hermit/bin/hermitctl", "#!/bin/sh\n")
	w.write("a/.claude/settings.json", `{"hooks":{"Stop":[{"hooks":[{"command":"\"$CLAUDE_PROJECT_DIR\"/gone.sh now"},{"command":"cd x && true"}]}]}}`)
	w.write("b/scripts/hooks/pre-run.sh", "#!/bin/sh\r\n")
	w.write("b/cron/news.md", "---\nevery: 1h\n---\nRead the news.\n")
	w.write("c.toml", "colour = '"+a.Token+"'\nturn_timeout = '"+a.Token+"'\n")
	w.oldCodex("old", madeUpToken(1))
	w.oldTimer("a", "idle-hibernator", "OnUnitActiveSec=10min", "./scripts/idle-hibernator.sh")
	w.oldTimer("b", "news", "OnCalendar=hourly", "./scripts/run-cron.sh news")
	sick := w.examine("settings fail: c.toml", "login fail: claude auth login", "login fail: codex login",
		"webhook fail: hooks.example", "token fail: hermitctl token b", "permissions fail: tokens/a", "permissions warn: old/.env",
		"hooks fail: does not answer", "hooks fail: a/gone.sh", "hooks fail: CRLF", "chrome fail: CHROME_BIN",
		"old kit fail: hermitctl adopt", "old kit fail: disable --now hermit-a-idle-hibernator.timer", "old kit fail: runs twice")
	for _, token := range secrets {
		is.True(!strings.Contains(sick.String(), token))
	}
}

func TestDoctorKnowsMissingAndOldCLIs(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useEcho()
	is.True(!w.examine("claude fail: npm install", "codex fail: npm install", "settings warn", "token warn").OK)
	_, err := os.Stat(w.root)
	is.True(os.IsNotExist(err))

	w.atHome("nothing/codex", "#!/bin/sh\necho codex-cli 0.99.0\n")
	is.True(w.examine("claude ok: no agent needs it", "codex warn: 0.99.0").OK)
	w.hasText(w.ok("doctor"), "→ upgrade it")
}
