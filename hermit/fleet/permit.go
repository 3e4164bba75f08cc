package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// A right says which sessions, beside those with full access, may use an
// operation on the socket.
type right int

const (
	noneRestricted right = iota
	anyOnItself          // any role, on its own agent
	controllers          // a controller, on any agent that lacks full access
)

// rightTo has a row for each of the fleet's own operations. One that a part
// brings has none, and is closed to restricted sessions unless in Wiring.SelfOps
// or ControllerOps.
func rightTo(op string) (r right, listed bool) {
	r, listed = map[string]right{
		local.OpSend:    controllers,
		local.OpChat:    controllers,
		detachedChannel: controllers,
		"notify":        anyOnItself,
		"notify-home":   anyOnItself,
		"reload":        controllers,
		"remove":        noneRestricted,
	}[op]
	return r, listed
}

// permit lets a restricted session do no more through the socket than its role may.
func (o operations) permit(c local.Call) error {
	f := o.fleet
	talk := c.Op == local.OpSend || c.Op == local.OpChat || c.Op == detachedChannel
	var to hermit.Role
	if talk {
		var err error
		if to, err = (Gateway{f}).roleOf(c); err != nil {
			return err
		}
	}
	if c.Caller == nil || c.Caller.Role == hermit.FullAccess {
		return nil
	}
	switch r, _ := rightTo(c.Op); {
	case (r == anyOnItself || slices.Contains(f.wiring.SelfOps, c.Op)) && c.Agent != "" && c.Agent == c.Caller.Agent:
		return nil
	case c.Caller.Role == hermit.Controller && slices.Contains(f.wiring.ControllerOps, c.Op):
		return nil
	case r != controllers || c.Caller.Role != hermit.Controller:
		role := cmp.Or(string(c.Caller.Role), "restricted")
		return fmt.Errorf("a %s session may not %s", role, strings.TrimSpace(c.Op+" "+c.Agent))
	case !talk:
		return nil
	case len(c.Args) == 0:
		return checkWork(c.Agent, to, "")
	}
	return checkWork(c.Agent, to, c.Args[0])
}
