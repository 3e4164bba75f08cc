package workspace

import (
	"cmp"
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

//go:embed templates
var templates embed.FS

const defaultPersona = "You are a personal assistant with a computer of your own: you research, write, code and keep track of things."

// gitignore keeps git from bringing back old state, and from publishing the
// browser's logins or what people have sent.
const gitignore = `# Written while the agent runs.
/agent.pid
/.claude/state/
/state/thread.txt
/inbox/
/browser
/HERMITCTL.md
.tmp-*
`

// furnish fills a new workspace, and briefs it so that the CLI works there
// with no fleet too.
func furnish(agent hermit.Agent, spec Spec, table fleet.CLIs) error {
	persona := strings.TrimSpace(spec.Persona)
	identity := "Note here what sets you apart from the other agents of this fleet."
	own := []string{"IDENTITY.md", "HEARTBEAT.md", "FIRST_RUN.md", guideFile}
	common := []string{"SOUL.md", "USER.md", "AGENTS.md", "TOOLS.md", "MEMORY.md"}
	cli, err := table.Find(spec.Host)
	if err != nil { // the host is left to the default, or is one of Fleet.Hosts
		cli, _ = table.Find(table.Names()[0])
	}
	instructions := cmp.Or(cli.Instructions, "AGENTS.md")

	if spec.Parent == "" {
		own = append(own, common...)
		if _, err := templates.ReadFile("templates/" + instructions); err == nil && !slices.Contains(own, instructions) {
			own = append(own, instructions)
		}
		if err := os.Mkdir(filepath.Join(agent.Dir(), "memory"), 0o700); err != nil {
			return err
		}
	} else {
		// Claude Code's tools refuse to write through a link.
		identity = strings.TrimSpace(fmt.Sprintf("You are a clone of %[1]s, with your own conversation, chat, schedule and browser.\n"+
			"You share its %[2]s and memory/. To change one, edit it in `../%[1]s/`, beside your workspace.\n\n%[3]s", spec.Parent, strings.Join(common, ", "), persona))
		if err := share(agent, common); err != nil {
			return err
		}
	}

	fill := strings.NewReplacer("{{name}}", spec.Name, "{{persona}}", cmp.Or(persona, defaultPersona), "{{identity}}", identity)
	for _, name := range own {
		text, err := templates.ReadFile("templates/" + name)
		if err == nil {
			err = agent.WriteFile(name, []byte(fill.Replace(string(text))))
		}
		if err != nil {
			return err
		}
	}
	if err := agent.WriteFile(".gitignore", []byte(gitignore)); err != nil {
		return err
	}
	return agent.Brief(instructions)
}

// share links a clone to its parent's files. The links are relative, so the
// root can be moved.
func share(clone hermit.Agent, files []string) error {
	parent := hermit.Agent{Root: clone.Root, Name: clone.Parent}
	for _, name := range append(files, "memory", "scripts") {
		path := filepath.Join(parent.Dir(), name)
		if _, err := os.Lstat(path); err != nil && name == "memory" {
			if err := os.Mkdir(path, 0o700); err != nil {
				return err
			}
		} else if err != nil {
			continue
		}
		if err := os.Symlink(filepath.Join("..", parent.Name, name), filepath.Join(clone.Dir(), name)); err != nil {
			return fmt.Errorf("a clone needs symbolic links (on Windows, turn on Developer Mode): %w", err)
		}
	}
	return nil
}
