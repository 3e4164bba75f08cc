package cluster

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// The keys of the names' bucket.
const (
	machinePrefix = "machine."
	agentPrefix   = "agent."
)

// token spells an agent's name, which may have any letters, for a key or a subject.
func token(agent string) string { return strings.ReplaceAll(url.QueryEscape(agent), "%", "=") }

// fromToken undoes token. It returns "" for what token did not make.
func fromToken(text string) string {
	name, _ := url.QueryUnescape(strings.ReplaceAll(text, "=", "%"))
	return name
}

func agentKey(name string) string   { return agentPrefix + token(name) }
func machineKey(name string) string { return machinePrefix + name }

// A standing says whether a claim still holds.
type standing string

const (
	held     standing = ""
	givenUp  standing = "given up" // by its machine
	released standing = "released" // by the owner; its machine may not take it again unasked
)

// A claim says whose a name is, or last was.
type claim struct {
	Machine string `json:"machine"`
	// ID tells one root from another that calls itself the same.
	ID       string    `json:"id"`
	Standing standing  `json:"standing,omitempty"`
	Since    time.Time `json:"since"`
	// Version counts the changes of this name. Unlike the bucket's revisions it
	// outlasts the server's store.
	Version int `json:"version"`
	// Place, the host and root, and Bot are set only for a machine's name.
	Place string `json:"place,omitempty"`
	Bot   bool   `json:"bot,omitempty"`
	// Profile is set only for an agent's name, once the agent has been served.
	Profile *fleet.Remote `json:"profile,omitempty"`
}

func (c claim) equal(other claim) bool { return reflect.DeepEqual(c, other) }

func (c claim) holds() bool { return c.ID != "" && c.Standing == held }

// outranks orders two accounts of a name. Versions are equal only if a store was
// lost between two claims, and then the first stands.
func (c claim) outranks(other claim) bool {
	return c.Version > other.Version || c.Version == other.Version && c.Since.Before(other.Since)
}

// A directory is this machine's copy of the names. It answers while the server is
// away, and after a restart, with what was last known.
type directory struct {
	changed notifier

	mu     sync.RWMutex
	claims map[string]claim // by key
}

func (d *directory) get(key string) claim {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.claims[key]
}

func (d *directory) all() map[string]claim {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return maps.Clone(d.claims)
}

func (d *directory) size() int {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return len(d.claims)
}

// learn takes in a claim unless a later one is known.
func (d *directory) learn(key string, c claim) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !c.outranks(d.claims[key]) {
		return
	}
	if d.claims == nil {
		d.claims = map[string]claim{}
	}
	d.claims[key] = c
	d.changed.notify()
}

func (d *directory) forget(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.claims, key)
	d.changed.notify()
}

// holding returns the claims that hold, by what follows prefix in their keys.
func (d *directory) holding(prefix string) map[string]claim {
	d.mu.RLock()
	defer d.mu.RUnlock()
	found := map[string]claim{}
	for key, c := range d.claims {
		if rest, ok := strings.CutPrefix(key, prefix); ok && c.holds() {
			found[rest] = c
		}
	}
	return found
}

// owner returns the machine that has an agent, which may be this one.
func (d *directory) owner(agent string) (machine string, ok bool) {
	if c := d.get(agentKey(agent)); c.holds() {
		return c.Machine, true
	}
	return "", false
}

// find returns what the cluster knows of an agent, which may be this machine's.
func (d *directory) find(agent string) (r fleet.Remote, ok bool) {
	c := d.get(agentKey(agent))
	if !c.holds() {
		return r, false
	}
	if c.Profile != nil {
		r = *c.Profile
	}
	r.Name = agent
	r.Machine = c.Machine
	return r, true
}

// agentsByID returns the agents of each root, sorted.
func (d *directory) agentsByID() map[string][]string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	found := map[string][]string{}
	for key, c := range d.claims {
		if name, ok := strings.CutPrefix(key, agentPrefix); ok && c.holds() {
			found[c.ID] = append(found[c.ID], fromToken(name))
		}
	}
	for _, names := range found {
		slices.Sort(names)
	}
	return found
}

// machines lists every machine, this one included, by name.
func (d *directory) machines() []string { return slices.Sorted(maps.Keys(d.holding(machinePrefix))) }

// botMachine returns the machine that has the fleet's bot, or a chat service. Of
// several, it is the one that has had it longest.
func (d *directory) botMachine() (machine string, ok bool) {
	var first claim
	for _, c := range d.holding(machinePrefix) {
		earlier := c.Since.Before(first.Since) || c.Since.Equal(first.Since) && c.Machine < first.Machine
		if c.Bot && (!first.Bot || earlier) {
			first = c
		}
	}
	return first.Machine, first.Bot
}

// describe names a claim's machine, and where that is if it is known.
func (d *directory) describe(c claim) string {
	if m := d.get(machineKey(c.Machine)); m.ID == c.ID {
		return fmt.Sprintf("%s (%s)", c.Machine, m.Place)
	}
	return c.Machine
}

// A notifier wakes all who wait for a change.
type notifier struct {
	mu   sync.Mutex
	wake chan struct{}
}

// next returns a channel that is closed at the next change. Call it before
// reading what may change.
func (n *notifier) next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.wake == nil {
		n.wake = make(chan struct{})
	}
	return n.wake
}

func (n *notifier) notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.wake != nil {
		close(n.wake)
		n.wake = nil
	}
}
