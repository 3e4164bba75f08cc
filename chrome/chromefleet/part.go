// Package chromefleet gives the agents of a fleet their browsers. It is apart from
// package chrome so that a program with only a browser does not link the fleet.
package chromefleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// A Part stops an agent's browser when it hibernates, reports the ports that two
// agents claim, and gives the fleet's page each browser to show.
type Part struct{}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{"chrome"} }

// Join implements fleet.Part.
func (Part) Join(ctx context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	viewers := &viewers{ctx: ctx, config: f.Config, count: map[string]int{}}
	w.OnSleep = append(w.OnSleep, viewers.onSleep)
	w.Screen = viewers.screenOf
	w.Checks = append(w.Checks, Collisions)
	return nil
}

// settings is the [chrome] table of hermit.toml, and over it of <name>.toml.
type settings struct {
	Bin       string   `toml:"bin"`
	Args      []string `toml:"args"`
	Headless  bool     `toml:"headless"`
	FirstPort int      `toml:"first_port"`
	Ports     int      `toml:"ports"`
}

// Browser returns the browser that an agent uses, which for a clone may be its
// parent's. It is set up by the chrome table of hermit.toml and of its owner's file.
func Browser(config fleet.Config, agent string) (*chrome.Browser, error) {
	m, err := config.Member(agent)
	if err != nil {
		return nil, err
	}
	owner := Owner(config, m)
	var s settings
	for _, file := range []string{"", owner.Name} {
		if err := fleet.Section(config.Path(file), "chrome", &s); err != nil {
			return nil, err
		}
	}
	b := &chrome.Browser{
		Agent: owner, Ports: chrome.Ports{First: s.FirstPort, Count: s.Ports},
		Bin: s.Bin, Args: s.Args, Headless: s.Headless,
	}
	if err := b.Ports.Check(); err != nil {
		return nil, fmt.Errorf("%w: correct first_port or ports under [chrome] in the settings", err)
	}
	return b, nil
}

// Owner returns the agent whose browser m uses.
func Owner(config fleet.Config, m fleet.Member) hermit.Agent {
	name := chrome.ProfileOwner(m.Agent)
	if name == m.Agent.Name {
		return m.Agent
	}
	owner, err := config.Member(name)
	if err != nil {
		return m.Agent // whose link package chrome follows without trusting it
	}
	owner.Agent.Sandboxed = owner.Agent.Sandboxed || m.Agent.Sandboxed
	return owner.Agent
}

// Release stops the browser of an agent that is going to sleep or away, unless
// another agent that is awake shares it.
func Release(ctx context.Context, config fleet.Config, m fleet.Member) error {
	b := &chrome.Browser{Agent: Owner(config, m)}
	if _, err := b.Endpoint(ctx); errors.Is(err, chrome.ErrNotRunning) {
		return b.Stop(ctx) // only clears up, and spares reading the whole fleet
	}
	names, err := config.Root.Names()
	if err != nil {
		return err
	}
	shared := chrome.ProfileOwner(m.Agent)
	for _, name := range names {
		other, _ := config.Member(name) // with broken settings, Agent is still set
		if name == m.Agent.Name || chrome.ProfileOwner(other.Agent) != shared {
			continue
		}
		if state, _ := other.Agent.State(); state.Phase == hermit.Alive && state.Paused == nil {
			return nil
		}
	}
	return b.Stop(ctx)
}

// Collisions returns a line for each port that two live agents claim.
func Collisions(members []fleet.Member) (lines []string) {
	agents := make([]hermit.Agent, len(members))
	for i, m := range members {
		agents[i] = m.Agent
	}
	for _, collision := range chrome.Collisions(agents) {
		lines = append(lines, collision.String())
	}
	return lines
}
