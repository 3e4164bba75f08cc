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
	Owner UserID `json:"owner,omitempty"`
	// Group is the home chat of the fleet's bot, and Topics its topics by agent.
	// With Direct it is no group, but the direct chat of the person with that id.
	Group  string            `json:"group,omitempty"`
	Direct bool              `json:"direct,omitempty"`
	Topics map[string]string `json:"topics,omitempty"`
	// Former has the topics of each earlier home, which are still their agents'.
	Former map[string]map[string]string `json:"former_topics,omitempty"`
	Paused bool                         `json:"paused,omitempty"`
}

func (c Config) readStored() (stored, error) {
	return internal.ReadJSON[stored](c.Root.Private("fleet.json"))
}

func (c Config) writeStored(s stored) error {
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return hermit.WriteFile(c.Root.Private("fleet.json"), append(data, '\n'))
}

// remember changes what is stored, on disk first.
func (f *Fleet) remember(change func(*stored)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := f.stored
	next.Topics = map[string]string{}
	maps.Copy(next.Topics, f.stored.Topics)
	change(&next)
	if err := f.writeStored(next); err != nil {
		return err
	}
	f.stored, f.unstored = next, false
	return nil
}

// learn is remember for what has already happened at the service. If the disk
// refuses it, it holds all the same and is written later.
func (f *Fleet) learn(change func(*stored)) {
	if f.remember(change) == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stored.Topics == nil {
		f.stored.Topics = map[string]string{}
	}
	change(&f.stored)
	f.unstored = true
}

// SetOwner makes id the owner, as pairing would, unless there is one already.
// Call it while no fleet runs.
func (c Config) SetOwner(id UserID) error {
	s, err := c.readStored()
	if err != nil || s.Owner != "" {
		return err
	}
	s.Owner = id
	return c.writeStored(s)
}

// Allowed lists who may talk to an agent, the owner first: its own list, else
// the fleet's, else the owner who paired. It is nil if none of those exists.
func (c Config) Allowed(m Member) ([]UserID, error) {
	settings, err := c.Settings()
	if err != nil {
		return nil, err
	}
	s, err := c.readStored()
	return allowed(m.Allow, settings, s), err
}

func allowed(own []UserID, settings Settings, s stored) []UserID {
	switch {
	case own != nil:
		return own
	case settings.Allow != nil || s.Owner == "":
		return settings.Allow
	}
	return []UserID{s.Owner}
}
