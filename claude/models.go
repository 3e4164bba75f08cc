package claude

import (
	"context"
	"errors"
	"os/exec"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/claude/internal"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

const queryPatience = time.Minute

// Models implements hermit.ModelLister.
func (d *driver) Models(ctx context.Context) ([]string, error) {
	got, err := d.plan.query(ctx, control{Subtype: "initialize"})
	var names []string
	for _, m := range got.Response.Models {
		if m.Value != "default" { // which is to name none
			names = append(names, m.Value)
		}
	}
	return names, err
}

// CheckModel implements hermit.ModelLister. For a name that is not one of its
// own, the CLI asks the API for one token.
func (d *driver) CheckModel(ctx context.Context, name string) error {
	_, err := d.plan.query(ctx, control{Subtype: "set_model", Model: name})
	return err
}

// query puts one request to a process of its own, which is given no prompt, runs
// no hook or MCP server, and stores nothing.
func (p plan) query(ctx context.Context, c control) (reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, queryPatience, errors.New("there is no answer from Claude Code"))
	defer cancel()
	p.spec.Model = ""
	p.spec.Instructions = ""
	p.spec.Folders = nil
	p.spec.Aside = true
	p.spec.Role = hermit.FullAccess // for no rules: without a mode flag this grants nothing
	p.host.HookCommand = nil
	p.host.Hooks = nil
	var quiet internal.Document
	quiet.Set(true, "disableAllHooks")
	flags, err := p.flags(quiet, nil, false)
	if err != nil {
		return reply{}, err
	}
	cmd := exec.Command(p.bin, slices.Concat(headlessFlags(), []string{"--no-session-persistence", "--strict-mcp-config"}, flags)...)
	cmd.Dir = p.dir
	cmd.Env = p.env

	id := newID()
	replied := make(chan reply, 1)
	group := p.spec.Group()
	proc, err := session.Start(group, cmd, func(line []byte, _ error) {
		if e, ok := parseEvent(line); ok && e.Reply.ID == id && len(replied) == 0 {
			replied <- e.Reply
		}
	})
	if err != nil {
		return reply{}, err
	}
	proc.Send(c.line(id))
	var got reply
	select {
	case got = <-replied:
		err = got.err()
	case <-proc.Done():
		stderr, exit := proc.Wait()
		err = exitFailure(exit, stderr, false)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	return got, errors.Join(err, group.Kill())
}
