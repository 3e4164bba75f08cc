package claude

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
)

// A listedCommand is a command as the reply to initialize has it.
type listedCommand struct {
	Name, Description string
	Aliases           []string
	Builtin           bool
	// Menu is a short description. Of the built-in commands only skills have one.
	Menu string `json:"menuDescription"`
	// Ending is the end of Description, which says where it is defined.
	Ending string `json:"descriptionEnding"`
}

// Commands implements hermit.CommandLister.
func (d *driver) Commands(ctx context.Context) ([]hermit.Command, error) {
	got, err := d.plan.query(ctx, control{Subtype: "initialize"})
	var all []hermit.Command
	for _, c := range got.Response.Commands {
		help := cmp.Or(c.Menu, strings.TrimSuffix(c.Description, c.Ending))
		all = append(all, hermit.Command{Name: c.Name, Aliases: c.Aliases, Help: help, Builtin: c.Builtin, Refusal: c.refusal()})
	}
	return all, err
}

// refusal admits what is a prompt or only reports. A built-in command that a
// later version adds is refused.
func (c listedCommand) refusal() string {
	if !c.Builtin || c.Menu != "" {
		return ""
	}
	switch c.Name {
	case "context", "deep-research", "init", "recap", "security-review":
		return ""
	case "clear":
		return "it would change the conversation without the agent's records knowing"
	}
	return "it acts on Claude Code's own session, settings or terminal, which the agent would lose track of"
}

// commandLine returns p's command as a person would type it.
func commandLine(p hermit.Prompt) string {
	return strings.TrimSpace("/" + p.Command + " " + p.Args)
}

// escapeMentions keeps the CLI from attaching the files that args name with @,
// which it does without asking for permission.
func escapeMentions(args string) string {
	return regexp.MustCompile(`(^|[^\w\\])@`).ReplaceAllString(args, `$1\@`)
}

// reloadCommands has the process read its commands again, which it otherwise
// does only at its start. If that fails, it goes on with those that it has.
func (c *conn) reloadCommands(ctx context.Context) {
	id := newID()
	reply := make(chan error, 1)
	c.mu.Lock()
	c.replies[id] = reply
	c.mu.Unlock()
	c.proc.Send(control{Subtype: "reload_skills"}.line(id))
	select {
	case <-reply:
	case <-c.done:
	case <-ctx.Done():
	}
}
