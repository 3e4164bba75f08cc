package fleet_test

import (
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func (r *rig) ranOn(agent, host string) {
	r.NoErr(hermit.Agent{Root: r.root, Name: agent}.Record(hermit.LedgerEntry{Session: "on-" + host, Host: host}))
}

func TestAnAgentStaysOnTheThirdHostThatItLastRanOn(t *testing.T) {
	r := newRig(t, "a")
	r.ranOn("a", "claude")
	r.ranOn("a", "third")
	m, err := fleet.Config{Root: r.root, DefaultHost: "claude"}.Member("a")
	r.NoErr(err)
	r.Equal(m.Host, "third")

	// A program that lacks it says so, and does not begin anew on another.
	r.adjust = func(f *fleet.Fleet) { f.Hosts, f.CLIs = nil, fleet.CLIs{{Name: "claude", Host: r.host}} }
	r.start()
	r.True(strings.Contains(r.problems(), `unknown host "third": use claude`))

	r.adjust = func(f *fleet.Fleet) { f.Hosts["third"] = signer{r.host, "on third"} }
	r.start()
	r.Equal(r.send("a", "hi").Text, "a heard hi on third")
}

func TestAChangeToAHostsOwnSettingsIsFollowed(t *testing.T) {
	r := newRig(t, "a")
	r.set("a", "host = 'third'")
	configure := func(c fleet.Config, m fleet.Member) (hermit.Host, error) {
		settings := struct{ Word string }{"default"}
		for _, file := range []string{"", m.Agent.Name} {
			if err := fleet.Section(c.Path(file), "third", &settings); err != nil {
				return nil, err
			}
		}
		return signer{r.host, settings.Word}, nil
	}
	r.adjust = func(f *fleet.Fleet) { f.CLIs = fleet.CLIs{{Name: "third", Configure: configure}} }
	r.start()
	answers := func(word string) {
		r.fleet.Rescan()
		r.Equal(r.send("a", "hi").Text, "a heard hi "+word)
	}
	answers("default")
	r.set("hermit", "[third]\nword = 'shared'")
	answers("shared")
	r.set("a", "host = 'third'\n[third]\nword = 'own'")
	answers("own")
	r.set("a", "host = 'third'\n[third]\nwrod = 'typo'")
	answers("own")
	r.True(strings.Contains(r.problems(), `a.toml: unknown key "third.wrod"`))
}
