package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// offerGap is the least time between two rounds of offers.
	offerGap = 100 * time.Millisecond
	// A round that fails is repeated after a pause that doubles between these.
	firstOfferPause = time.Second
	lastOfferPause  = time.Minute
)

// An offer is the home chats that one machine has for another's agents.
type offer struct {
	// Homes is by agent. One that is zero is a topic yet to be made.
	Homes map[string]hermit.Chat `json:"homes,omitempty"`
	// Uneditable names the sender's channels that cannot edit.
	Uneditable []string `json:"uneditable,omitempty"`
	// First asks for the receiver's offer, which the sender may have missed.
	First bool `json:"first,omitempty"`
}

// homes tells each machine its offer when that changes, and keeps theirs.
type homes struct {
	relay *relay
	wake  chan struct{}

	mu     sync.Mutex
	offers map[string]offer // by machine
	// stale has the machines whose offer may have changed, or "" for all. asked has
	// those that want theirs whether it has or not.
	stale, asked map[string]bool
}

// repeat has a machine told its offer, whether that has changed or not.
func (h *homes) repeat(machine string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asked = with(h.asked, machine, true)
	nudge(h.wake)
}

func (h *homes) hear(from string, o offer) {
	if o.First {
		h.repeat(from)
	}
	h.mu.Lock()
	old := h.offers[from]
	h.offers = with(h.offers, from, o)
	h.mu.Unlock()
	for agent, home := range o.Homes {
		if home != old.Homes[agent] {
			h.relay.gateway.Reachable(agent)
		}
	}
}

func (h *homes) canEdit(chat hermit.Chat) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !slices.Contains(h.offers[chat.Machine].Uneditable, chat.Channel)
}

// of prefers a chat service to a terminal, and otherwise goes by the machines' names.
func (h *homes) of(agent string) (home hermit.Chat, found bool) {
	h.mu.Lock()
	offers := maps.Clone(h.offers)
	h.mu.Unlock()
	for _, machine := range slices.Sorted(maps.Keys(offers)) {
		chat, ok := offers[machine].Homes[agent]
		chat.Machine = machine
		switch {
		case !ok || h.relay.hasLeft(machine):
		case chat.ID == "":
			return hermit.Chat{}, true
		case chat.Channel != terminals:
			return chat, true
		case !found && h.relay.Reach(machine) == nil:
			home, found = chat, true
		}
	}
	return home, found
}

// outdate has the offer for a machine, or with "" for all, looked at again.
func (h *homes) outdate(machine string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stale = with(h.stale, machine, true)
	nudge(h.wake)
}

// A digest stands for the offer that a machine has been told.
type digest [sha256.Size]byte

func (h *homes) run(ctx context.Context) {
	var connection *depot
	var told map[string]digest // on this connection
	pause := firstOfferPause
	for {
		changed := h.relay.changed.next()
		if d := h.relay.depot.Load(); d != connection {
			connection = d
			told = map[string]digest{}
		}
		var retry <-chan time.Time
		if connection != nil && !h.spread(ctx, told) {
			retry = time.After(pause)
		} else {
			pause = firstOfferPause
		}
		if !internal.Sleep(ctx, offerGap, nil) {
			return
		}
		select {
		case <-h.wake:
		case <-changed:
		case <-retry:
			pause = min(2*pause, lastOfferPause)
		case <-ctx.Done():
		}
	}
}

// spread tells the machines that are here what they do not know, and reports
// whether all have heard.
func (h *homes) spread(ctx context.Context, told map[string]digest) (complete bool) {
	h.mu.Lock()
	stale, asked := h.stale, h.asked
	h.stale, h.asked = nil, nil
	h.mu.Unlock()

	type outcome struct {
		machine string
		sum     digest
		err     error
	}
	outcomes, calls := make(chan outcome), 0
	served := sync.OnceValue(h.relay.link.dir.served)
	for _, machine := range h.relay.link.presence.present() {
		last, greeted := told[machine]
		if greeted && !stale[""] && !stale[machine] && !asked[machine] {
			continue
		}
		o := h.offerFor(served()[machine])
		data, _ := json.Marshal(o) // it has only strings
		sum := digest(sha256.Sum256(data))
		if sum == last && !asked[machine] {
			continue
		}
		o.First = !greeted
		calls++
		go func() {
			_, err := h.relay.caller.call(ctx, machine, call{Do: doOffer, Offer: &o})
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
	// One that is away may miss a change.
	maps.DeleteFunc(told, func(machine string, _ digest) bool { return h.relay.Reach(machine) != nil })
	return complete
}

func (h *homes) offerFor(agents []string) offer {
	o := offer{Uneditable: h.relay.gateway.Uneditable()}
	slices.Sort(o.Uneditable)
	for _, agent := range agents {
		if home, found := h.relay.gateway.Home(agent); found {
			o.Homes = with(o.Homes, agent, home)
		}
	}
	return o
}

// served lists, by machine, the agents whose profiles are known.
func (d *directory) served() map[string][]string {
	d.mu.RLock()
	defer d.mu.RUnlock()
	agents := map[string][]string{}
	for key, c := range d.claims {
		if name, ok := strings.CutPrefix(key, agentPrefix); ok && c.Profile != nil && c.holds() {
			agents[c.Machine] = append(agents[c.Machine], fromToken(name))
		}
	}
	return agents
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
