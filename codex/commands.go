package codex

import (
	"cmp"
	"context"

	"github.com/hermitkit/hermitkit/hermit"
)

type skillsParams struct {
	Dirs []string `json:"cwds"`
}

type skillsReply struct {
	Data []struct{ Skills []skill }
}

type skill struct {
	Name, Description, ShortDescription, Scope string
	Interface                                  struct{ ShortDescription string }
	Enabled                                    bool
}

// Commands implements hermit.CommandLister. They are Codex's skills: its slash
// commands exist only in its terminal interface.
func (d *driver) Commands(ctx context.Context) (all []hermit.Command, err error) {
	err = d.plan.withClient(ctx, nil, ignore, func(ctx context.Context, c *client) error {
		reply, err := call[skillsReply](ctx, c, "skills/list", skillsParams{Dirs: []string{d.plan.Dir}})
		for _, folder := range reply.Data {
			for _, s := range folder.Skills {
				if s.Enabled {
					help := cmp.Or(s.Interface.ShortDescription, s.ShortDescription, s.Description)
					all = append(all, hermit.Command{Name: s.Name, Help: help, Builtin: s.Scope == "system"})
				}
			}
		}
		return err
	})
	return all, err
}

// withSkill returns p's text, and after it the mention on which Codex loads the
// skill that p names.
func withSkill(p hermit.Prompt) string {
	if p.Command == "" {
		return p.Text
	}
	mention := "$" + p.Command + " " + p.Args
	if p.Text == "" {
		return mention
	}
	return p.Text + "\n\n" + mention
}
