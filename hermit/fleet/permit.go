package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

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
	case (c.Op == "notify" || c.Op == "notify-home") && c.Agent == c.Caller.Agent:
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
