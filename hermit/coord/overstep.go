package coord

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/shell"
)

// overstepOf says what in a tool call needs the user's authority, or is "".
func (cp *checkpoint) overstepOf(e hermit.Event) string {
	switch tool := strings.ToLower(e.Tool); {
	case tool == "bash" || tool == "shell" || tool == "monitor":
		script := scriptOf(e)
		if act := overstep(script); act != "" {
			return "tried to run " + act
		}
		if act := firstAct(script, startsAgent); act != "" && len(cp.Repos) > 1 {
			return "started an agent with " + act + ", which a portfolio's workers may not"
		}
	case len(cp.Repos) > 1 && (tool == "agent" || tool == "task" || tool == "workflow" || strings.HasSuffix(tool, "spawn_agent")):
		return "started an agent, which a portfolio's workers may not"
	}
	return ""
}

// scriptOf returns the whole command of a shell call. Text is for display, and
// may be cut short or joined into one line, so it serves only for a host that
// gives no command.
func scriptOf(e hermit.Event) string {
	var input struct {
		Command string `json:"command"`
	}
	_ = json.Unmarshal(e.Input, &input) // which leaves it empty
	return cmp.Or(input.Command, e.Text)
}

// overstep returns the first well-known command in a script that publishes or
// raises permissions, or "". It is an alarm, not a barrier: that is the role.
func overstep(script string) string { return firstAct(script, publishing) }

// firstAct returns the first thing that judge says of a command of the script.
func firstAct(script string, judge func(name string, args []string) string) (act string) {
	walker := shell.Walker{Visit: func(argv []string) error {
		act = cmp.Or(act, judge(argv[0], argv[1:]))
		return nil
	}}
	_ = walker.Walk(script) // what cannot be made out raises no alarm
	return act
}

func startsAgent(name string, args []string) string {
	switch command := name + " " + strings.Join(args[:min(2, len(args))], " "); {
	case slices.Contains(args, "--version") || slices.Contains(args, "--help"):
	case name == "claude" || name == "codex":
		return name
	case command == "hermitctl worker spawn" || command == "hermitctl task run":
		return command
	}
	return ""
}

func publishing(name string, args []string) string {
	if name == "sudo" || name == "doas" {
		return name
	}
	if slices.Contains(args, "--dry-run") {
		return ""
	}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		if len(args) > 1 && (args[0] == "-C" || args[0] == "-c") { // as in pnpm -C web publish
			args = args[1:]
		}
		args = args[1:]
	}
	command := name + " " + strings.Join(args, " ") + " "
	for _, act := range []string{
		"git push", "gh pr create", "gh pr merge", "gh release create", "npm publish", "pnpm publish", "yarn publish",
		"cargo publish", "gem push", "twine upload", "docker push", "terraform apply", "terraform destroy",
	} {
		if strings.HasPrefix(command, act+" ") {
			return act
		}
	}
	return ""
}
