package fleet_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

func TestSettingsAsPeopleSaveThem(t *testing.T) {
	r := newRig(t)
	config := fleet.Config{Root: r.root, Sections: []string{"mine"}}
	r.set("a", "\ufeffrole = 'full-access'  \r\nallow = [12, \"34\"] # us\r\nturn_timeout = \"90s\"\r\n[mine]\r\nsize = 3\r\n")
	m, err := config.Member("a")
	r.NoErr(err)
	r.Equal(m.Allow, []fleet.UserID{"12", "34"})
	r.Equal(time.Duration(m.TurnTimeout), 90*time.Second)
	r.True(!m.Agent.Sandboxed)
	var mine struct{ Size int }
	r.NoErr(fleet.Section(config.Path("a"), "mine", &mine))
	r.Equal(mine.Size, 3)
	r.True(strings.Contains(fleet.Section(config.Path("a"), "mine", &struct{ Other int }{}).Error(), "mine.size"))
	r.set("a", "role = 'restricted'")
	m, err = config.Member("a")
	r.NoErr(err)
	r.Equal(m.Role, hermit.Restricted)

	for content, want := range map[string]string{
		"role = 'root'":       `unknown role "root"`,
		"mode = 'tmux'":       `unknown mode "tmux"`,
		"allow = [-100123]":   "not a group's",
		"allow = ['@me']":     "@username",
		"allow = ['12, 34']":  "list several",
		"# a\n# b\nrole = x":  "line 3",
		"# a\rrole = 'impl'":  "0x0d",
		"role = '''\n#x\n'''": `"#x\n"`,
		"follow_up = 'wait'":  `follow_up "wait": use "steer" or "queue"`,
		"follow_up = ''":      `use "steer" or "queue"`,
		"follow_up = true":    `use "steer" or "queue"`,
		"stream = 'yes'":      "write true or false",
		"ask_timeout = 5":     `"ask_timeout"`,
		"allow = 12":          "allow",
		"turn_timeout = 30":   `"30m"`,
		"parent = '../../x'":  "parent",
		"[theirs]\nx = 1":     `unknown key "theirs"`,
		"\nmodel = big":       "line 2",
	} {
		r.set("a", content)
		m, err := config.Member("a")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "a.toml") {
			t.Errorf("%q: got %v", content, err)
		}
		r.True(m.Agent.Sandboxed)
	}
}

func TestARunningFleetFollowsHowTurnsAreToBeShownAndSteered(t *testing.T) {
	r := newRig(t, "a")
	r.start()
	await := func(steer, stream bool, wait time.Duration) {
		r.fleet.Rescan()
		r.until("the bridge has the settings", func() bool {
			b, err := r.fleet.Bridge("a")
			return err == nil && b.Steer == steer && b.Stream == stream && b.AskTimeout == wait
		})
	}
	await(false, false, 0)
	r.set("hermit", "follow_up = 'steer'\nstream = true\nask_timeout = '2m'")
	await(true, true, 2*time.Minute)
	r.set("a", "follow_up = 'queue'\nstream = false\nask_timeout = '1h'")
	await(false, false, time.Hour)

	r.set("hermit", "")
	r.set("a", "")
	r.adjust = func(f *fleet.Fleet) { f.DefaultFollowUp, f.DefaultStream = fleet.Steer, true }
	r.start()
	await(true, true, 0)
}

func TestDefaults(t *testing.T) {
	r := newRig(t, "a")
	config := fleet.Config{Root: r.root, DefaultHost: "codex"}
	m, err := config.Member("a")
	r.NoErr(err)
	r.Equal(m.AgentSettings, fleet.AgentSettings{Host: "codex", Mode: fleet.Bridged})
	r.NoErr(m.Agent.Record(hermit.LedgerEntry{Session: "s", Host: "claude"}))
	m, _ = config.Member("a")
	r.Equal(m.Host, "claude") // where its conversation is

	_, err = config.Member("old-doppel-2")
	r.True(errors.Is(err, fs.ErrNotExist))
	for _, file := range []string{"SOUL.md", "AGENTS.md"} {
		r.NoErr(hermit.WriteFile(r.root.Private("..", "old-doppel-2", file), nil))
	}
	m, err = config.Member("old-doppel-2")
	r.NoErr(err)
	r.True(m.Bare && m.Agent.Sandboxed)
	r.Equal(m.AgentSettings, fleet.AgentSettings{Host: "codex", Mode: fleet.Bridged, Parent: "old"})
}
