package service

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"howett.net/plist"
)

// stopSeconds is how long the fleet has to end its turns and their processes.
const stopSeconds = 60

// Text returns the unit or plist.
func (s Service) Text() ([]byte, error) {
	for _, text := range slices.AppendSeq([]string{string(s.Root), s.Program}, maps.Values(s.Env)) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return nil, fmt.Errorf("a service cannot hold %q: leave out control characters and what is not UTF-8", text)
		}
	}
	if s.Launchd {
		return s.plist()
	}
	var env strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		fmt.Fprintf(&env, "Environment=%s\n", quote(name+"="+s.Env[name]))
	}
	return fmt.Appendf(nil, `# Written by "hermitctl service install". Put changes in a drop-in: systemctl --user edit %s

[Unit]
Description=hermitkit fleet
StartLimitIntervalSec=0

[Service]
ExecStart=%s
ExecStopPost=-%s
%sRestart=on-failure
RestartSec=10
TimeoutStopSec=%d
# The fleet ends its own turns. Any other mode would also kill Chrome, which loses
# fresh logins, and a tmux server with every session on it.
KillMode=process
# One command that runs out of memory is no reason to stop every agent.
OOMPolicy=continue

[Install]
WantedBy=default.target
`, s.Name(), s.commandLine("up"), s.commandLine("service", "stopped"), &env, stopSeconds), nil
}

func (s Service) commandLine(args ...string) string {
	argument := func(text string) string { return quote(strings.ReplaceAll(text, "$", "$$")) }
	program := quote(s.Program) // no variable is expanded here
	if strings.ContainsAny(s.Program, `"'\`) {
		// systemd refuses these in a program's path, however they are escaped.
		program = `/bin/sh -c 'exec "$$0" "$$@"' ` + argument(s.Program)
	}
	return program + " " + strings.Join(args, " ") + " --root " + argument(string(s.Root))
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
}

func (s Service) plist() ([]byte, error) {
	type keepAlive struct{ SuccessfulExit bool }
	data, err := plist.MarshalIndent(struct {
		Label                              string
		ProgramArguments                   []string
		EnvironmentVariables               map[string]string
		StandardOutPath, StandardErrorPath string
		RunAtLoad, AbandonProcessGroup     bool
		KeepAlive                          keepAlive
		ExitTimeOut                        int
		ProcessType                        string
	}{
		Label: s.Name(), ProgramArguments: []string{s.Program, "up", "--root", string(s.Root)}, EnvironmentVariables: s.Env,
		StandardOutPath: s.log(), StandardErrorPath: s.log(), RunAtLoad: true, AbandonProcessGroup: true, ExitTimeOut: stopSeconds,
		ProcessType: "Interactive", // or launchd throttles the CPU and disk of every agent
	}, plist.XMLFormat, "  ")
	return append(data, '\n'), err
}
