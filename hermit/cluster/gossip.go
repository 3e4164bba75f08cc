package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// gossipGap is the least time between two rounds of news.
const gossipGap = 100 * time.Millisecond

// news is all that one machine has to tell another, beside the names.
type news struct {
	// Agents are the sender's, by name.
	Agents []fleet.Remote `json:"agents,omitempty"`
	// Homes are the chats that the sender has for the receiver's agents. One that is
	// zero is a topic yet to be made.
	Homes map[string]hermit.Chat `json:"homes,omitempty"`
	// Uneditable names the sender's channels that cannot edit.
	Uneditable []string `json:"uneditable,omitempty"`
	// First asks for the receiver's news, which the sender may have missed.
	First bool `json:"first,omitempty"`
}

// A gossip tells each machine its news when that changes, and keeps theirs in a
// file each, so that a restart without the server admits the same people.
type gossip struct {
	relay *relay
	dir   string
	wake  chan struct{}

	// hearing keeps the files in step with heard.
	hearing sync.Mutex

	mu    sync.RWMutex
	heard map[string]news
	// stale has the machines whose news may have changed, or "" for all. asked has
	// those that want theirs whether it has or not.
	stale, asked map[string]bool
}

func (g *gossip) load(r *relay) {
	g.relay = r
	g.dir = r.link.config.Root.Private("cluster", "news")
	g.wake = make(chan struct{}, 1)
	entries, _ := os.ReadDir(g.dir) // whatever is missing comes again
	for _, e := range entries {
		machine, ok := strings.CutSuffix(e.Name(), ".json")
		if !ok || r.hasLeft(machine) {
			_ = os.Remove(filepath.Join(g.dir, e.Name()))
		} else if n, err := internal.ReadJSON[news](filepath.Join(g.dir, e.Name())); err == nil {
			g.heard = with(g.heard, machine, n)
		}
	}
}

func byName(a fleet.Remote, name string) int { return cmp.Compare(a.Name, name) }

func (g *gossip) hear(from string, n news) {
	g.hearing.Lock()
	defer g.hearing.Unlock()
	slices.SortFunc(n.Agents, func(a, b fleet.Remote) int { return byName(a, b.Name) })
	g.mu.Lock()
	if n.First {
		g.asked = with(g.asked, from, true)
		nudge(g.wake)
	}
	n.First = false
	old := g.heard[from]
	g.heard = with(g.heard, from, n)
	g.mu.Unlock()
	if reflect.DeepEqual(old, n) {
		return
	}
	g.outdate(from) // an agent's lists decide its home
	g.relay.gateway.NamesChanged()
	for agent, home := range n.Homes {
		if home != old.Homes[agent] {
			g.relay.gateway.Reachable(agent)
		}
	}
	if err := internal.WriteJSON(filepath.Join(g.dir, from+".json"), n, internal.Cached); err != nil {
		g.relay.link.log.Warn("could not store what a machine has told", "machine", from, "error", err)
	}
}

// profile has only the name and the machine of an agent that has not been described.
func (g *gossip) profile(machine, agent string) fleet.Remote {
	g.mu.RLock()
	defer g.mu.RUnlock()
	found := fleet.Remote{Name: agent}
	agents := g.heard[machine].Agents
	if i, ok := slices.BinarySearchFunc(agents, agent, byName); ok {
		found = agents[i]
	}
	found.Machine = machine
	return found
}

func (g *gossip) snapshot() map[string]news {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return maps.Clone(g.heard)
}

func (g *gossip) described() (names []string) {
	for machine, n := range g.snapshot() {
		for _, a := range n.Agents {
			if owner, _ := g.relay.link.dir.owner(a.Name); owner == machine {
				names = append(names, a.Name)
			}
		}
	}
	return names
}

func (g *gossip) canEdit(chat hermit.Chat) bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return !slices.Contains(g.heard[chat.Machine].Uneditable, chat.Channel)
}

// home prefers the machine with the fleet's bot, and a chat service to a terminal.
func (g *gossip) home(agent string) (home hermit.Chat, found bool) {
	heard := g.snapshot()
	machines := slices.Sorted(maps.Keys(heard))
	for _, terminal := range []bool{false, true} {
		var offers []string
		for _, machine := range machines {
			chat, ok := heard[machine].Homes[agent]
			if ok && (chat.Channel == "local") == terminal && !g.relay.hasLeft(machine) && (!terminal || g.relay.Reach(machine) == nil) {
				offers = append(offers, machine)
			}
		}
		if len(offers) == 0 {
			continue
		}
		machine := offers[0]
		if len(offers) > 1 { // the search is not cheap
			if withBot, _ := g.relay.link.dir.botMachine(); slices.Contains(offers, withBot) {
				machine = withBot
			}
		}
		if home = heard[machine].Homes[agent]; home != (hermit.Chat{}) {
			home.Machine = machine
		}
		return home, true
	}
	return home, false
}

// outdate has the news for a machine, or with "" for all, looked at again.
func (g *gossip) outdate(machine string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stale = with(g.stale, machine, true)
	nudge(g.wake)
}

// A digest stands for the news that a machine has been told.
type digest [sha256.Size]byte

func (g *gossip) run(ctx context.Context) {
	var connection *depot
	var told map[string]digest // on this connection
	for {
		changed := g.relay.changed.next()
		if d := g.relay.depot.Load(); d != connection {
			connection = d
			told = map[string]digest{}
		}
		var retry <-chan time.Time
		if connection != nil && !g.spread(ctx, told) {
			retry = time.After(time.Second)
		}
		if !internal.Sleep(ctx, gossipGap, nil) {
			return
		}
		select {
		case <-g.wake:
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}

// spread tells the machines that are here what they do not know, and reports
// whether all have heard.
func (g *gossip) spread(ctx context.Context, told map[string]digest) (complete bool) {
	g.mu.Lock()
	stale, asked := g.stale, g.asked
	g.stale, g.asked = nil, nil
	g.mu.Unlock()

	type outcome struct {
		machine string
		sum     digest
		err     error
	}
	outcomes, calls := make(chan outcome), 0
	common := sync.OnceValue(func() news {
		return news{Agents: g.relay.gateway.Agents(), Uneditable: slices.Sorted(slices.Values(g.relay.gateway.Uneditable()))}
	})
	for _, machine := range g.relay.link.presence.present() {
		last, greeted := told[machine]
		if greeted && !stale[""] && !stale[machine] && !asked[machine] {
			continue
		}
		n := common()
		n.Homes = g.homesFor(machine)
		data, _ := json.Marshal(n) // it has only strings
		sum := digest(sha256.Sum256(data))
		if sum == last && !asked[machine] {
			continue
		}
		n.First = !greeted
		calls++
		go func() {
			_, err := g.relay.caller.call(ctx, machine, call{Do: doNews, News: &n})
			outcomes <- outcome{machine, sum, err}
		}()
	}
	complete = true
	for range calls {
		o := <-outcomes
		told[o.machine] = o.sum
		if o.err != nil {
			delete(told, o.machine)
			complete = false
		}
	}
	for machine := range told {
		if g.relay.Reach(machine) != nil {
			delete(told, machine) // it may miss a change
		}
	}
	return complete
}

// homesFor covers the agents that a machine has both claimed and described.
func (g *gossip) homesFor(machine string) (homes map[string]hermit.Chat) {
	g.mu.RLock()
	agents := g.heard[machine].Agents
	g.mu.RUnlock()
	for _, a := range agents {
		if owner, _ := g.relay.link.dir.owner(a.Name); owner != machine {
			continue
		}
		if home, found := g.relay.gateway.Home(a.Name); found {
			homes = with(homes, a.Name, home)
		}
	}
	return homes
}

// present lists the other machines that are here.
func (p *presence) present() (machines []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for machine, s := range p.machines {
		if s.here {
			machines = append(machines, machine)
		}
	}
	return machines
}
