package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// An Admin changes who has which name. It needs the server, and neither this
// root's fleet nor the machine concerned.
type Admin struct{ Config fleet.Config }

func (a Admin) open(ctx context.Context) (visitor, *conn, error) {
	v, err := visit(ctx, a.Config)
	if err != nil {
		return v, nil, err
	}
	c, err := v.current()
	return v, c, err
}

// Release frees an agent's name for any other machine, and returns the one that
// had it. That stops serving the agent as soon as it hears, and keeps its files.
func (a Admin) Release(ctx context.Context, agent string) (machine string, err error) {
	if err := hermit.CheckName(agent); err != nil {
		return "", err
	}
	v, _, err := a.open(ctx)
	if err != nil {
		return "", err
	}
	defer v.close()
	c := v.dir.get(agentKey(agent))
	if !c.holds() {
		return "", fmt.Errorf("no machine has an agent called %s", agent)
	}
	return c.Machine, v.registry.end(ctx, agentKey(agent), c, released)
}

// ReleaseMachine frees the name of a machine that is gone, and those of its agents,
// which it returns. It refuses a machine that is connected.
func (a Admin) ReleaseMachine(ctx context.Context, machine string) (agents []string, err error) {
	if err := checkMachine(machine); err != nil {
		return nil, err
	}
	v, c, err := a.open(ctx)
	if err != nil {
		return nil, err
	}
	defer v.close()
	owner := v.dir.get(machineKey(machine))
	if !owner.holds() {
		return nil, fmt.Errorf("the cluster has no machine called %s: it has %s", machine, strings.Join(v.dir.machines(), ", "))
	}
	asking, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := askOn[struct{}, string](asking, c, machine, opWho, struct{}{}); err == nil {
		return nil, fmt.Errorf("the machine %s is connected: stop its fleet first, or release its agents one by one", v.dir.describe(owner))
	}
	agents = v.dir.agentsByID()[owner.ID]
	return agents, v.endAll(ctx, owner.ID, released)
}

// endAll ends a root's claims, that to its machine's name last, so that a failure
// leaves something to try again with.
func (v visitor) endAll(ctx context.Context, id string, how standing) error {
	for _, prefix := range []string{agentPrefix, machinePrefix} {
		var all errgroup.Group
		all.SetLimit(writers)
		for key, c := range v.dir.claimsOf(id) {
			if strings.HasPrefix(key, prefix) {
				all.Go(func() error { return v.registry.end(ctx, key, c, how) })
			}
		}
		if err := all.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// Claim takes back the name of one of this root's agents after a release, unless
// another machine has taken it.
func (a Admin) Claim(ctx context.Context, agent string) error {
	if _, err := a.Config.Member(agent); err != nil {
		return err
	}
	v, _, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer v.close()
	self := v.names.self
	if v.dir.get(machineKey(self.Machine)).ID != self.ID || self.ID == "" {
		return fmt.Errorf("this root has not joined as %s yet: start its fleet%s", self.Machine, a.Config.Hint("up"))
	}
	return v.registry.change(ctx, agentKey(agent), func(c claim) (claim, error) {
		if c.holds() && c.ID != self.ID {
			return c, v.names.refusal(agent, c)
		}
		return claim{Machine: self.Machine, ID: self.ID, Profile: c.Profile}, nil
	})
}

// Leave gives up every name of this root, and forgets the cluster's. Its fleet must
// be stopped, and joins again at its next start unless the cluster table is removed.
func (a Admin) Leave(ctx context.Context) error {
	v, _, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer v.close()
	unlock, err := a.Config.Root.Lock()
	if errors.Is(err, hermit.ErrLocked) {
		return fmt.Errorf("the fleet is running, and would take its names again: stop it first%s", a.Config.Hint("down"))
	}
	if err != nil {
		return err
	}
	defer unlock()
	if err := v.endAll(ctx, v.names.self.ID, givenUp); err != nil {
		return err
	}
	return internal.IgnoreMissing(os.Remove(directoryPath(a.Config.Root)))
}

// Login stores credentials as [SetCredentials] does, once the server has accepted them.
func (a Admin) Login(ctx context.Context, credentials string) error {
	settings, err := ReadSettings(a.Config)
	if err != nil {
		return err
	}
	if settings.URL == "" {
		return errAlone(a.Config)
	}
	if tidy(credentials) == "" {
		return errors.New("the credentials are empty")
	}
	option, err := parseCredentials(tidy(credentials))
	if err != nil {
		return err
	}
	c, err := dialWith(ctx, a.Config, settings, option)
	if errors.Is(err, errRefused) {
		return fmt.Errorf("%s refuses these credentials, and nothing was changed: compare them with authorization in its configuration", settings.URL)
	}
	if err != nil {
		return err
	}
	c.nc.Close()
	return SetCredentials(a.Config.Root, credentials)
}
