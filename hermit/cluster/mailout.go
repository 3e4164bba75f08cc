package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// What may wait for one agent is the same as in its own queue.
	maxWaiting      = 1000
	maxWaitingBytes = 64 << 20

	seriesFile = "series"
	// runLength is more letters than one run of the program sends.
	runLength = 1 << 32
)

// An outbox is the messages that no other machine has confirmed yet: a file for
// each, named SEQ-AGENT.json, and a courier for each agent that has any.
type outbox struct {
	relay *relay
	dir   string
	name  string // of its series

	// adding lets one message in at a time, so that they wait in the order of Seq.
	adding sync.Mutex
	last   int64 // the last Seq given out
	begun  bool  // whether seriesFile has been written in this run

	mu       sync.Mutex
	couriers map[string]*courier
}

// A series is the content of seriesFile.
type series struct {
	Name string `json:"name"`
	// Start is where the last run began to count.
	Start int64 `json:"start"`
}

// A waiting is what is kept in memory of a message in the outbox.
type waiting struct {
	seq, size int64
	chat      hermit.Chat
	id        string
	since     time.Time
	// edit may be no more than a reaction, which is worth no notice.
	edit bool
}

func waitingOf(seq int64, m hermit.Message, size int) waiting {
	return waiting{seq: seq, size: int64(size), chat: m.Chat, id: m.ID, since: time.Now(), edit: m.Edited}
}

func (o *outbox) path(agent string, seq int64) string {
	return filepath.Join(o.dir, fmt.Sprintf("%019d-%s.json", seq, agent))
}

func (o *outbox) load(r *relay) error {
	o.relay = r
	o.dir = r.link.config.Root.Private("cluster", "outbox")
	entries, err := os.ReadDir(o.dir)
	if internal.IgnoreMissing(err) != nil {
		return err
	}
	s, _ := internal.ReadJSON[series](filepath.Join(o.dir, seriesFile)) // a new one does as well
	if s.Name == "" {
		s.Name = rand.Text()
	}
	o.name = s.Name
	// A Seq that went back would pass for a redelivery. The file guards against a
	// clock that was set back, and the clock against a file from an old backup.
	o.last = max(s.Start+runLength, time.Now().UnixNano())
	for _, e := range entries {
		number, agent, _ := strings.Cut(strings.TrimSuffix(e.Name(), ".json"), "-")
		seq, err := strconv.ParseInt(number, 10, 64)
		if err != nil || seq <= 0 || hermit.CheckName(agent) != nil || filepath.Base(o.path(agent, seq)) != e.Name() {
			continue
		}
		if err := o.loadOne(agent, seq); err != nil {
			return err
		}
		o.last = max(o.last, seq)
	}
	return nil
}

func (o *outbox) loadOne(agent string, seq int64) error {
	path := o.path(agent, seq)
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var m hermit.Message
	if err := json.Unmarshal(data, &m); err != nil {
		o.relay.spawn(func(ctx context.Context) {
			if o.relay.awaitStart(ctx) {
				text := fmt.Sprintf("A stored message could not be read (%v). It is set aside as `%s.damaged`.", err, path)
				_ = o.relay.gateway.Tell(ctx, agent, hermit.Reply{Kind: hermit.Failure, Text: text}) // the file remains
			}
		})
		return os.Rename(path, path+".damaged")
	}
	o.enqueue(agent, waitingOf(seq, m, len(data)), true)
	return nil
}

// add returns once a message is on disk.
func (o *outbox) add(agent string, m hermit.Message) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	size := int64(len(data))
	if size > maxLetter {
		return &fleet.Refusal{Reason: fmt.Sprintf("it is over the limit of %d MiB. Put the text in a file, and send that", hermit.MaxText>>20)}
	}
	o.adding.Lock()
	defer o.adding.Unlock()
	if c := o.courier(agent); c != nil && !c.hasRoom(size) {
		return &fleet.Refusal{Reason: fmt.Sprintf("too many messages already wait for the machine of %s (the limit is %d, or %d MiB)", agent, maxWaiting, maxWaitingBytes>>20)}
	}
	if !o.begun {
		if err := internal.WriteJSON(filepath.Join(o.dir, seriesFile), series{o.name, o.last}, internal.Flushed); err != nil {
			return err
		}
		o.begun = true
	}
	o.last++
	if err := hermit.WriteFile(o.path(agent, o.last), data); err != nil {
		_ = os.Remove(o.path(agent, o.last)) // if only the flush failed
		return err
	}
	if !m.Edited && m.Button == "" {
		o.relay.watch.begin(agent, m)
	}
	o.enqueue(agent, waitingOf(o.last, m, len(data)), false)
	return nil
}

// enqueue gives a message to its agent's courier. old says that an earlier run may have sent it.
func (o *outbox) enqueue(agent string, w waiting, old bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	c := o.couriers[agent]
	if c == nil {
		c = &courier{relay: o.relay, agent: agent, wake: make(chan struct{}, 1), onServer: old}
		o.couriers = with(o.couriers, agent, c)
		defer o.relay.spawn(c.run)
	}
	c.add(w)
}

// courier returns nil if nothing waits for the agent.
func (o *outbox) courier(agent string) *courier {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.couriers[agent]
}

// retire lets a courier go, unless it has been given more.
func (o *outbox) retire(c *courier) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(c.snapshot().letters) > 0 {
		return false
	}
	delete(o.couriers, c.agent)
	return true
}

// confirm takes a receipt.
func (o *outbox) confirm(m *nats.Msg) {
	from, err := sender(m.Header)
	if err != nil { // all that can be read of it is that its machine cannot read ours
		o.mu.Lock()
		couriers := slices.Collect(maps.Values(o.couriers))
		o.mu.Unlock()
		for _, c := range couriers {
			c.confirm(from, receipt{Problem: err.Error()})
		}
		return
	}
	var r receipt
	if json.Unmarshal(m.Data, &r) != nil || r.Series != o.name {
		return
	}
	if c := o.courier(r.Agent); c != nil {
		c.confirm(from, r)
	}
}
