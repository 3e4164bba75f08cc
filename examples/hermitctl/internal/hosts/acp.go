package hosts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/probe"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/acp"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func geminiEntry() Entry {
	e := presetEntry(acp.Gemini(), "Gemini CLI", "@google/gemini-cli", "0.72.0")
	e.Models = []string{"gemini-"}
	e.HomeVar = "GEMINI_CLI_HOME"
	e.KeyVars = []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GEMINI_BASE_URL"}
	return e
}

func opencodeEntry() Entry {
	e := presetEntry(acp.Opencode(), "opencode", "opencode-ai", "1.19.5")
	e.HomeVar = "XDG_DATA_HOME"
	e.KeyVars = []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENCODE_API_KEY", "OPENROUTER_API_KEY"}
	return e
}

func presetEntry(host *acp.Host, title, npmPackage, tested string) Entry {
	host.Command[0] = program(host.Name)
	e := protocolEntry(host, title)
	e.Bin = host.Command[0]
	e.Install = "npm install -g " + npmPackage
	e.Tested = tested
	return e
}

func protocolEntry(host *acp.Host, title string) Entry {
	return Entry{
		CLI:     fleet.CLI{Name: host.Name, Title: title, Instructions: "AGENTS.md", Host: host},
		Further: true,
		Probe:   func(string) probe.CLI { return probe.Listed(host.Name, host) },
	}
}

const acpName = "acp"

// acpEntry is whichever program the [acp] table names.
func acpEntry() Entry {
	e := protocolEntry(&acp.Host{Name: acpName}, "an ACP agent")
	e.Command = acpCommand
	e.Configure = func(config fleet.Config, m fleet.Member) (hermit.Host, error) {
		command, err := acpCommand(config, m)
		if err != nil {
			return nil, err
		}
		return &acp.Host{Name: acpName, Command: command}, nil
	}
	return e
}

// acpCommand reads [acp] in the agent's file, or else in its parent's, or else in hermit.toml.
func acpCommand(config fleet.Config, m fleet.Member) ([]string, error) {
	for _, file := range []string{m.Agent.Name, m.Parent, ""} {
		var settings struct {
			Command []string `toml:"command"`
		}
		if err := fleet.Section(config.Path(file), acpName, &settings); err != nil {
			return nil, err
		}
		if settings.Command == nil {
			continue
		}
		command, err := resolveCommand(settings.Command)
		if err != nil {
			return nil, fmt.Errorf("%s: acp.command: %w", config.Path(file), err)
		}
		return command, nil
	}
	return nil, fmt.Errorf(`%s names no program for the host acp: end the file with the lines [acp] and command = ["my-agent", "--acp"]`, config.Path(m.Agent.Name))
}

// resolveCommand expands a program's "~/", and refuses one that would be looked
// for in the agent's own folder.
func resolveCommand(command []string) ([]string, error) {
	if len(command) == 0 || command[0] == "" {
		return nil, errors.New(`it is empty: write it like ["my-agent", "--acp"]`)
	}
	bin := command[0]
	if rest, ok := strings.CutPrefix(bin, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		bin = filepath.Join(home, rest)
	}
	switch {
	case filepath.IsAbs(bin):
	case strings.Contains(bin, " "):
		return nil, errors.New(`give each word apart, like ["my-agent", "--acp"]`)
	case filepath.Base(bin) != bin:
		return nil, errors.New(`the program must be a name on PATH, or a path that is absolute or from "~/"`)
	}
	return slices.Concat([]string{bin}, command[1:]), nil
}
