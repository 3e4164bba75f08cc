package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestServiceIsInstalledAndRemovedIdempotently(t *testing.T) {
	t.Parallel()
	for manager, name := range map[string]string{"systemd": "hermitkit.service", "launchd": "com.hermitkit.fleet"} {
		t.Run(manager, func(t *testing.T) {
			is, w := is.New(t), newWorld(t)
			w.useManagers()
			w.env = append(w.env, "TELEGRAM_BOT_TOKEN="+madeUpToken(1), "ANTHROPIC_API_KEY=madeup", "CODEX_HOME=codex-home")
			file := map[string]string{"systemd": ".config/systemd/user/" + name, "launchd": "Library/LaunchAgents/" + name + ".plist"}[manager]
			do := func(verb string) string { return w.ok("service", verb, "--manager", manager) }
			restarts := func() int {
				return strings.Count(w.fromHome("managers/calls"), " restart ") + strings.Count(w.fromHome("managers/calls"), " bootstrap ")
			}

			printed := do("print")
			is.Equal(w.fromHome("managers/calls")+w.read(".hermit/format"), "")
			for _, failing := range []string{"enable", "restart\nbootstrap"} {
				w.atHome("managers/refuse", failing)
				w.refuses("Failed to connect", "service", "install", "--manager", manager)
				is.Equal(w.fromHome(file), "")
				_, err := os.Stat(filepath.Join(w.home, "managers", name+".enabled"))
				is.True(os.IsNotExist(err)) // a unit that is gone is not left enabled
			}
			w.atHome("managers/refuse", "")
			w.atHome("managers/calls", "")

			out := do("install")
			w.hasText(out, "ANTHROPIC_API_KEY")
			is.Equal(strings.Contains(out, "enable-linger"), manager == "systemd")
			is.Equal(w.fromHome(file), printed)
			w.hasText(printed, filepath.Join(w.home, "managers", "bin"), filepath.Join(w.home, "codex-home"))
			is.True(w.isLoaded(name) && !strings.Contains(printed+out, "madeup"))
			is.Equal(w.read(".hermit/tokens/hermit"), madeUpToken(1)+"\n")

			w.atHome("managers/linger", "")
			is.True(!strings.Contains(do("install"), "enable-linger"))
			is.Equal(restarts(), 1)
			w.env = append(w.env, "CLAUDE_CONFIG_DIR=/elsewhere")
			do("install")
			is.Equal(restarts(), 2)
			w.hasText(w.fromHome("managers/"+name+".loaded"), "/elsewhere")

			// A fleet takes a while to stop, and launchd lists it until then.
			w.atHome("managers/"+name+".slow", "4")
			w.env = append(w.env, "CLAUDE_CONFIG_DIR=/a/third")
			do("install")
			w.hasText(w.fromHome("managers/"+name+".loaded"), "/a/third")

			do("uninstall")
			do("install") // at once, as someone who starts afresh
			is.True(w.isLoaded(name) && w.fromHome("managers/"+name+".ending") == "")
			is.NoErr(os.Remove(filepath.Join(w.home, "managers", name+".slow")))

			do("uninstall")
			is.True(!w.isLoaded(name) && w.fromHome(file) == "")
			w.hasText(do("uninstall"), "not installed")
		})
	}
}

func TestServicePassesOnOrNamesWhatTheShellHas(t *testing.T) {
	t.Parallel()
	for manager, mend := range map[string]string{
		"systemd": "import-environment SSH_AUTH_SOCK DISPLAY &&",
		"launchd": `  launchctl setenv DISPLAY "$DISPLAY" && launchctl kickstart`,
	} {
		is, w := is.New(t), newWorld(t)
		w.useManagers()
		w.env = append(w.env, "CLAUDE_CONFIG_DIR=/my//claude/", "NODE_EXTRA_CA_CERTS=ca.pem", "CLAUDE_CODE_USE_BEDROCK=1", "AWS_REGION=eu-west-1",
			"AWS_SECRET_ACCESS_KEY=madeup", "SSH_AUTH_SOCK=/made/up/com.apple.launchd.x/Listeners", "DISPLAY=:77")
		out, unit := w.ok("service", "install", "--manager", manager), w.ok("service", "print", "--manager", manager)
		w.hasText(unit, "/my//claude/", filepath.Join(w.home, "ca.pem"), "CLAUDE_CODE_USE_BEDROCK", "eu-west-1")
		w.hasText(out, "does not get AWS_SECRET_ACCESS_KEY", mend)
		is.True(!strings.Contains(unit+out, "madeup") && !strings.Contains(unit, "SSH_AUTH_SOCK") && !strings.Contains(unit, "DISPLAY"))
	}
}

func TestAnInstallThatWasKilledIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useManagers()
	install := []string{"service", "install", "--manager", "systemd"}
	unit := filepath.Join(w.home, ".config/systemd/user/hermitkit.service")
	mode := func() os.FileMode {
		info, err := os.Stat(unit)
		is.NoErr(err)
		return info.Mode()
	}
	w.ok(install...)
	w.env = append(w.env, "CODEX_HOME=/changed")
	w.atHome("managers/bin/systemctl", "#!/bin/sh\nkill -KILL $PPID\n")
	is.True(w.run(install...).code != 0)
	is.Equal(mode(), os.FileMode(0o644))

	w.useManagers()
	w.hasText(w.ok(install...), "Installed and started")
	w.hasText(w.fromHome("managers/hermitkit.service.loaded"), "/changed")

	is.NoErr(os.Chmod(unit, 0o600))
	w.hasText(w.ok(install...), "installed already")
	is.Equal(mode(), os.FileMode(0o644))
}

func TestServiceRefusesARootThatIsNotAdopted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.useManagers()
	w.oldCodex("a", madeUpToken(1))
	w.refuses("hermitctl adopt", "service", "install", "--manager", "systemd")
	is.New(t).Equal(w.fromHome("managers/calls"), "")
}

func TestServiceFilesKeepAwkwardPaths(t *testing.T) {
	t.Parallel()
	analyze, python := hermittest.Program(t, "systemd-analyze"), hermittest.Program(t, "python3")
	for _, folder := range []string{"my 100%h $HOME ${x} & <助手>;", `O'Brien's "$1" \n %`} {
		is, w := is.New(t), newWorld(t)
		w.useManagers()
		w.root = filepath.Join(w.home, folder)
		w.env = append(w.env, "HERMIT_ROOT="+w.root, "CODEX_HOME="+w.root)
		program := filepath.Join(w.root, ".hermit", "bin", "hermitctl")

		w.ok("service", "install", "--manager", "systemd")
		units, _ := filepath.Glob(filepath.Join(w.home, ".config/systemd/user/hermitkit-*.service"))
		is.Equal(len(units), 1)
		verify := exec.Command(analyze, "--user", "verify", "--recursive-errors=no", units[0])
		verify.Env = append(slices.Clone(w.env), "XDG_RUNTIME_DIR="+w.home)
		out, err := verify.CombinedOutput()
		is.Equal(string(out), "")
		is.NoErr(err)
		// At this level it prints the unit as it has understood it.
		verify = exec.Command(analyze, verify.Args[1:]...)
		verify.Env = append(slices.Clone(w.env), "XDG_RUNTIME_DIR="+w.home, "SYSTEMD_LOG_LEVEL=debug")
		out, err = verify.Output()
		is.NoErr(err)
		asShown := strings.NewReplacer("$", `\$\$`, `"`, `\"`, `\`, `\\`).Replace(w.root) // $$ becomes $ when it runs
		w.hasText(string(out), "Environment: CODEX_HOME="+w.root+"\n", `up --root "`+asShown+`"`, "KillMode: process")

		parse := exec.Command(python, "-c", "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))")
		parse.Stdin = strings.NewReader(w.ok("service", "print", "--manager", "launchd"))
		out, err = parse.Output()
		is.NoErr(err)
		var plist struct {
			ProgramArguments     []string
			EnvironmentVariables map[string]string
			AbandonProcessGroup  bool
			ProcessType          string
		}
		is.NoErr(json.Unmarshal(out, &plist))
		is.Equal(plist.ProgramArguments, []string{program, "up", "--root", w.root})
		is.True(plist.EnvironmentVariables["CODEX_HOME"] == w.root && plist.AbandonProcessGroup)
		is.Equal(plist.ProcessType, "Interactive")
		_, err = os.Stat(program)
		is.NoErr(err)
	}
}
