package hosts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudefleet"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/probe"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/worker"
)

// New returns the table. self is the copy of this program that hooks run.
func New(self string) Table {
	return Table{claudeEntry(self), codexEntry(), geminiEntry(), opencodeEntry(), acpEntry()}
}

func claudeEntry(self string) Entry {
	bin := program("claude")
	return Entry{
		CLI:     claudefleet.CLI(&claude.Host{Bin: bin, HookCommand: []string{self, "hook"}}),
		Install: "npm install -g @anthropic-ai/claude-code",
		Tested:  "2.1.358",
		Models:  []string{"claude-", "opus", "sonnet", "haiku", "fable"},
		Bin:     bin,
		Login:   claudeLogin,
		Skills: func(project string) (string, error) {
			if dir := os.Getenv("CLAUDE_CONFIG_DIR"); dir != "" && project == "" {
				return filepath.Join(dir, "skills"), nil
			}
			return skillsUnder(project, ".claude")
		},
		Probe: func(self string) probe.CLI { return probe.Claude(bin, []string{self, "hook"}) },
		Worker: func(w WorkerSetup) worker.Host {
			plain := claude.Host{Bin: bin, HookCommand: []string{w.Self, "hook"}, CostLine: true}
			hooked := plain
			hooked.Hooks = []string{"keep-going"}
			return worker.Host{CLI: &plain, Hooked: &hooked, HomeVar: "CLAUDE_CONFIG_DIR"}
		},
		Override: claudeOverride,
		Hooks:    true,
	}
}

func codexEntry() Entry {
	const name = "codex"
	bin := program(name)
	// One host for each protocol, since a host keeps an index of the rollouts.
	byProtocol := map[codex.Protocol]*codex.Host{
		codex.Exec:      {Bin: bin, Protocol: codex.Exec},
		codex.AppServer: {Bin: bin, Protocol: codex.AppServer},
	}
	return Entry{
		CLI: fleet.CLI{
			Name: name, Title: "Codex", Instructions: "AGENTS.md", Host: byProtocol[codex.Exec],
			HomeVar: "CODEX_HOME", KeyVars: []string{"CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL"},
			Configure: func(config fleet.Config, m fleet.Member) (hermit.Host, error) {
				protocol, err := codexProtocol(config, m)
				if err != nil {
					return nil, err
				}
				return byProtocol[protocol], nil
			},
		},
		Install: "npm install -g @openai/codex",
		Tested:  "0.177.3",
		Models:  []string{"gpt-"},
		Bin:     bin,
		Login:   codexLogin,
		Skills:  func(project string) (string, error) { return skillsUnder(project, ".agents") },
		Probe:   func(string) probe.CLI { return probe.Codex(bin) },
		Worker: func(w WorkerSetup) worker.Host {
			return worker.Host{CLI: &codex.Host{Bin: bin, Timeout: w.TurnTimeout}, Pursuer: w.Pursuer, HomeVar: "CODEX_HOME"}
		},
		Override:  codexOverride,
		OldBridge: true,
	}
}

// codexSettings is the [codex] table.
type codexSettings struct {
	Protocol protocolSetting `toml:"protocol"`
}

type protocolSetting codex.Protocol

func (p *protocolSetting) UnmarshalText(text []byte) error {
	if choice := codex.Protocol(text); choice != codex.AppServer && choice != codex.Exec {
		return fmt.Errorf("unknown protocol %q: use %q or %q", choice, codex.AppServer, codex.Exec)
	}
	*p = protocolSetting(text)
	return nil
}

// codexProtocol reads [codex] in hermit.toml, and over it in the agent's file.
func codexProtocol(config fleet.Config, m fleet.Member) (codex.Protocol, error) {
	settings := codexSettings{Protocol: protocolSetting(codex.AppServer)}
	for _, file := range []string{"", m.Agent.Name} {
		if err := fleet.Section(config.Path(file), "codex", &settings); err != nil {
			return "", err
		}
	}
	return codex.Protocol(settings.Protocol), nil
}

func skillsUnder(project, folder string) (string, error) {
	if project != "" {
		return filepath.Join(project, folder, "skills"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, folder, "skills"), err
}

func claudeLogin(_ []string, run func(args ...string) (string, error)) Login {
	out, _ := run("auth", "status") // it fails when signed out
	var status struct {
		LoggedIn   bool
		AuthMethod string
	}
	if err := json.Unmarshal([]byte(out), &status); err != nil {
		return Login{Detail: "`claude auth status` does not say whether it is signed in", Mend: "upgrade it, or run `claude` and see", Unsure: true}
	}
	if !status.LoggedIn {
		return Login{Detail: "claude is not signed in", Mend: "run `claude auth login`"}
	}
	return Login{Detail: "claude has credentials (" + status.AuthMethod + ")"}
}

func codexLogin(env []string, run func(args ...string) (string, error)) Login {
	// `codex login status` knows nothing of other providers, or of a key in the environment.
	var config struct {
		Provider  string `toml:"model_provider"`
		Providers map[string]struct {
			Key    string `toml:"env_key"`
			OpenAI bool   `toml:"requires_openai_auth"`
		} `toml:"model_providers"`
	}
	home, _ := os.UserHomeDir()
	_, _ = toml.DecodeFile(filepath.Join(cmp.Or(hermit.Getenv(env, "CODEX_HOME"), filepath.Join(home, ".codex")), "config.toml"), &config) // it need not exist
	switch provider := config.Providers[config.Provider]; {
	case provider.Key != "" && hermit.Getenv(env, provider.Key) == "":
		return Login{Detail: "codex's provider " + config.Provider + " has no key", Mend: "export " + provider.Key}
	case config.Provider != "" && config.Provider != "openai" && !provider.OpenAI:
		return Login{Detail: "codex uses the provider " + config.Provider}
	case hermit.Getenv(env, "CODEX_API_KEY") != "":
		return Login{Detail: "codex has credentials (CODEX_API_KEY)"}
	}
	if _, err := run("login", "status"); err != nil {
		return Login{Detail: "codex is not signed in", Mend: "run `codex login`"}
	}
	return Login{Detail: "codex has credentials"}
}
