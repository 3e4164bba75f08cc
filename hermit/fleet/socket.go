package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

func (f *Fleet) ops() map[string]local.Op {
	ops := map[string]local.Op{
		"notify": f.notifyOp,
		"reload": func(context.Context, local.Call) (string, error) { return "", f.Reload() },
		"remove": f.removeOp,
	}
	maps.Copy(ops, f.Ops)
	return ops
}

// notifyOp takes a text and then the absolute paths of files.
func (f *Fleet) notifyOp(_ context.Context, c local.Call) (string, error) {
	if len(c.Args) == 0 {
		return "", errors.New("there is nothing to send")
	}
	if err := f.Notify(c.Agent, hermit.Reply{Text: c.Args[0], Files: c.Args[1:]}); err != nil {
		return "", err
	}
	if _, known := f.Home(c.Agent); !known {
		return c.Agent + " has no home chat yet, so this is kept until it has one.", nil
	}
	return "", nil
}

// removeOp lets go of an agent whose files are about to be removed. If they are
// still there at the next reload, or after a minute, it is served again.
func (f *Fleet) removeOp(_ context.Context, c local.Call) (string, error) {
	f.loading.Lock()
	defer f.loading.Unlock()
	f.drop(c.Agent)
	f.files[c.Agent] = &memberFile{leaving: time.Now().Add(time.Minute)}
	f.followTokens()
	return "", nil
}

// permit lets a restricted session do no more through the socket than its role may.
func (f *Fleet) permit(c local.Call) error {
	talk := c.Op == local.OpSend || c.Op == local.OpChat
	var to *member
	if talk {
		var err error
		if to, err = f.member(c.Agent); err != nil {
			f.reload(false) // it may have been made by hand just now
			if to, err = f.member(c.Agent); err != nil {
				return err
			}
		}
	}
	if c.Caller == nil || c.Caller.Role == hermit.FullAccess {
		return nil
	}
	role := cmp.Or(string(c.Caller.Role), "restricted")
	switch {
	case c.Op == "notify" && c.Agent == c.Caller.Agent:
		return nil
	case !talk || c.Caller.Role != hermit.Controller:
		return fmt.Errorf("a %s session may not %s: it may only notify its own chat", role, strings.TrimSpace(c.Op+" "+c.Agent))
	case to.Role == hermit.FullAccess:
		return fmt.Errorf("a controller may not give work to %s, which has full access", c.Agent)
	case len(c.Args) > 0 && strings.HasPrefix(strings.TrimSpace(c.Args[0]), "/"):
		return errors.New("a controller may not give chat commands: start the message with a word")
	}
	return nil
}
