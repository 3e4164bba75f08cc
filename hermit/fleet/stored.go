package fleet

import (
	"encoding/json"
	"maps"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

// stored is .hermit/fleet.json: what the fleet has learnt, as against what
// people have set.
type stored struct {
	record                     // of the bots that have tokens
	Paused   bool              `json:"paused,omitempty"`
	Services map[string]record `json:"services,omitempty"`
	// HomeOn names the service on which /home was last said.
	HomeOn string `json:"home_on,omitempty"`
}

// A record is what the fleet has learnt on one service.
type record struct {
	// Owner is no UserID, which could not be read back if it began with "@".
	Owner string `json:"owner,omitempty"`
	// PairedBy names the message that had the code, which may be delivered again.
	PairedBy string `json:"paired_by,omitempty"`
	// Group is the home chat of the shared bot, and Topics its topics by agent.
	// With Direct it is no group, but the direct chat of the person with that id.
	Group  string            `json:"group,omitempty"`
	Direct bool              `json:"direct,omitempty"`
	Topics map[string]string `json:"topics,omitempty"`
	// Plain says that the channel makes no topics, so all agents write to Group.
	Plain bool `json:"plain,omitempty"`
	// Former has the topics of each earlier home, which are still their agents'.
	Former map[string]map[string]string `json:"former_topics,omitempty"`
}

func (all stored) of(s *service) record {
	if s.Name == "" {
		return all.record
	}
	return all.Services[s.Name]
}

// change returns a change to the record of s, for remember or learn. It works on
// copies of the maps, since the disk may refuse the result.
func (s *service) change(edit func(*record)) func(*stored) {
	return func(all *stored) {
		r := all.of(s)
		r.Topics = copyOf(r.Topics)
		edit(&r)
		if s.Name == "" {
			all.record = r
			return
		}
		all.Services = copyOf(all.Services)
		all.Services[s.Name] = r
	}
}

// copyOf is maps.Clone, but never returns nil.
func copyOf[V any](m map[string]V) map[string]V {
	c := map[string]V{}
	maps.Copy(c, m)
	return c
}

func (c Config) readStored() (stored, error) {
	return internal.ReadJSON[stored](c.Root.Private("fleet.json"))
}

func writeStored(root hermit.Root, s stored) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return hermit.WriteFile(root.Private("fleet.json"), append(data, '\n'))
}

// remember changes what is stored, on disk first.
func (ro *roster) remember(change func(*stored)) error {
	ro.mu.Lock()
	defer ro.mu.Unlock()
	next := ro.stored
	change(&next)
	if err := writeStored(ro.root, next); err != nil {
		return err
	}
	ro.stored = next
	ro.unstored = false
	return nil
}

// learn is remember for what has already happened at the service. If the disk
// refuses it, it holds all the same and is written later.
func (ro *roster) learn(change func(*stored)) {
	if ro.remember(change) == nil {
		return
	}
	ro.mu.Lock()
	defer ro.mu.Unlock()
	change(&ro.stored)
	ro.unstored = true
}

// SetOwner makes id the owner, as pairing would, unless there is one already.
// Call it while no fleet runs.
func (c Config) SetOwner(id UserID) error {
	s, err := c.readStored()
	if err != nil || s.Owner != "" {
		return err
	}
	s.Owner = string(id)
	return writeStored(c.Root, s)
}

// Allowed lists who may talk to an agent, the owner first: its own list, else
// the fleet's, else the owner who paired. It is nil if none of those exists.
// It speaks of the bots that have tokens, and not of a [Service].
func (c Config) Allowed(m Member) ([]UserID, error) {
	settings, err := c.Settings()
	if err != nil {
		return nil, err
	}
	s, err := c.readStored()
	return new(service).allowed(m.AgentSettings, settings, s.Owner), err
}
