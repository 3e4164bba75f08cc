package fleet

import (
	"fmt"
	"sync"

	"github.com/hermitkit/hermitkit/hermit"
)

const defaultMaxHops = 20

// A hopCounter stops agents that keep messaging each other with no person involved.
type hopCounter struct {
	fleet *Fleet
	// stopped holds the agents whose last message was refused, so that the owner
	// hears of a loop once, however often it is tried again.
	stopped sync.Map
}

// count returns a store func that sets the Hops of an agent's message, and
// refuses one that has too many.
func (c *hopCounter) count(store func(hermit.Message) error) func(hermit.Message) error {
	return func(m hermit.Message) error { return c.pass(m, store) }
}

func (c *hopCounter) pass(m hermit.Message, store func(hermit.Message) error) error {
	from := m.From.Agent
	if from == "" {
		return store(m)
	}
	m.Hops = 1
	if b, err := c.fleet.Bridge(from); err == nil {
		cause, _ := b.Latest()
		m.Hops += cause.Hops
	}
	limit := c.fleet.maxHops()
	if limit == 0 || m.Hops <= limit {
		c.stopped.Delete(from)
		return store(m)
	}
	return fmt.Errorf("not delivered: %w", c.refuse(from, m.Chat.ID, limit))
}

func (c *hopCounter) refuse(from, to string, limit int) error {
	if _, told := c.stopped.LoadOrStore(from, true); !told {
		c.tellOwner(from, to, limit)
	}
	return fmt.Errorf("agents have reached the limit of messages in a row with no person involved (%d). The owner has been told, so do not send it again", limit)
}

// tellOwner uses the master's chat, or if there is none yet the sender's.
func (c *hopCounter) tellOwner(from, to string, limit int) {
	chatOf := c.fleet.Master()
	if _, known := c.fleet.Home(chatOf); !known {
		chatOf = from
	}
	text := fmt.Sprintf("⚠️ Agents kept messaging each other with no person involved, so message %d, from `%s` to `%s`, was not delivered. "+
		"Write to `%[2]s` if they should go on. `max_hops` in `hermit.toml` sets the limit.", limit+1, from, to)
	if err := c.fleet.tell(chatOf, hermit.Reply{Text: text}); err != nil {
		c.fleet.log().Error("cannot report a loop of agents", "from", from, "to", to, "error", err)
	}
}

func (ro *roster) maxHops() int {
	ro.mu.RLock()
	defer ro.mu.RUnlock()
	if ro.settings.MaxHops == nil {
		return defaultMaxHops
	}
	return int(*ro.settings.MaxHops)
}
