package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A claimant keeps one machine's claims in step with the agents that it has.
type claimant struct {
	config fleet.Config
	dir    *directory
	// self has this machine's name, ID and Place.
	self    claim
	changed notifier

	mu     sync.Mutex
	roster *roster // nil until the fleet has read its files
}

// A roster is what a machine has. It is replaced, never changed.
type roster struct {
	// agents has every agent of the root, and for those that are served a profile.
	agents map[string]*fleet.Remote
	bot    bool
}

func idPath(root hermit.Root) string { return root.Private("cluster", "id") }

// readID returns "" for a root that has never joined.
func readID(root hermit.Root) (string, error) {
	data, err := os.ReadFile(idPath(root))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(data)), err
}

// ensureID needs the root's lock.
func ensureID(root hermit.Root) (string, error) {
	id, err := readID(root)
	if id != "" || err != nil {
		return id, err
	}
	id = rand.Text()
	return id, hermit.WriteFile(idPath(root), []byte(id+"\n"))
}

func newClaimant(config fleet.Config, s Settings, id string, dir *directory) *claimant {
	host, _ := os.Hostname() // the root alone still tells something
	return &claimant{config: config, dir: dir, self: claim{Machine: s.Machine, ID: id, Place: host + ":" + string(config.Root)}}
}

func (n *claimant) set(r *roster) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !reflect.DeepEqual(r, n.roster) {
		n.roster = r
		n.changed.notify()
	}
}

func (n *claimant) wanted() *roster {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.roster
}

// admit says why this machine may not serve an agent, as far as it knows.
func (n *claimant) admit(agent string) error { return n.refusal(agent, n.dir.get(agentKey(agent))) }

func (n *claimant) refusal(agent string, c claim) error {
	switch mine := c.ID == n.self.ID; {
	case c.holds() && !mine:
		return fmt.Errorf("the name %s: remove one of the two agents, or release the name%s", n.conflict(agent, c), n.config.Hint("cluster release "+agent))
	case c.Standing == released && mine:
		return fmt.Errorf("the name %s was released from the machine %s: remove the agent there, or take the name back there%s",
			agent, n.self.Machine, n.config.Hint("cluster claim "+agent))
	}
	return nil
}

func (n *claimant) conflict(agent string, c claim) string {
	return fmt.Sprintf("%s belongs to the machine %s, so %s (%s) cannot have it too", agent, n.dir.describe(c), n.self.Machine, n.self.Place)
}

func (n *claimant) machineRefusal(c claim) error {
	if !c.holds() || c.ID == n.self.ID {
		return nil
	}
	return fmt.Errorf("the machine name %s belongs to %s, so %s cannot have it too: set another machine under [cluster], or if that one is gone for good release it%s",
		c.Machine, c.Place, n.self.Place, n.config.Hint("cluster release --machine "+c.Machine))
}

// claimMachine takes this machine's name, or brings its record up to date.
func (n *claimant) claimMachine(ctx context.Context, names registry) error {
	has := n.wanted()
	return names.change(ctx, machineKey(n.self.Machine), func(old claim) (claim, error) {
		if err := n.machineRefusal(old); err != nil {
			return old, err
		}
		next := n.self
		next.Bot = old.holds() && old.Bot
		if has != nil {
			next.Bot = has.bot
		}
		return next, nil
	})
}

// run claims and gives up names as agents come and go, and as names fall free.
func (n *claimant) run(ctx context.Context, names registry) error {
	for {
		ours, theirs := n.changed.next(), n.dir.changed.next()
		if err := n.reconcile(ctx, names); err != nil {
			return err
		}
		select {
		case <-ours:
		case <-theirs:
		case <-ctx.Done():
			return nil
		}
		if !settle(ctx) {
			return nil
		}
	}
}

func (n *claimant) reconcile(ctx context.Context, names registry) error {
	has := n.wanted()
	if has == nil {
		return nil
	}
	if err := n.claimMachine(ctx, names); err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(writers)
	wanted := map[string]bool{machineKey(n.self.Machine): true}
	for agent, profile := range has.agents {
		key := agentKey(agent)
		wanted[key] = true
		take := func(c claim) (claim, error) {
			if n.refusal(agent, c) == nil { // the fleet hears of a refusal through admit
				c.Machine, c.ID, c.Standing = n.self.Machine, n.self.ID, held
				c.Profile = cmp.Or(profile, c.Profile)
			}
			return c, nil
		}
		known := n.dir.get(key)
		if next, _ := take(known); !next.equal(known) {
			all.Go(func() error { return names.change(ctx, key, take) })
		}
	}
	for key, c := range n.dir.claimsOf(n.self.ID) {
		if !wanted[key] {
			all.Go(func() error { return names.end(ctx, key, c, givenUp) })
		}
	}
	return all.Wait()
}

// end ends a claim, unless the name is another's by now.
func (r registry) end(ctx context.Context, key string, known claim, how standing) error {
	return r.change(ctx, key, func(c claim) (claim, error) {
		if c.ID == "" {
			c = known // the server has lost it
		}
		if c.ID == known.ID && c.Standing != givenUp {
			c.Standing = how
			c.Profile = nil
		}
		return c, nil
	})
}

// claimsOf returns the names that a root holds, or that were released from it, by key.
func (d *directory) claimsOf(id string) map[string]claim {
	d.mu.RLock()
	defer d.mu.RUnlock()
	found := map[string]claim{}
	for key, c := range d.claims {
		if c.ID == id && c.Standing != givenUp {
			found[key] = c
		}
	}
	return found
}
