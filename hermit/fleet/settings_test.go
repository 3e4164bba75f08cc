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

	for content, want := range map[string]string{
		"role = 'root'":       `unknown role "root"`,
		"mode = 'tmux'":       `unknown mode "tmux"`,
		"allow = [-100123]":   "not a group's",
		"allow = ['@me']":     "@username",
		"allow = ['12, 34']":  "list several",
		"# a\n# b\nrole = x":  "line 3",
		"# a\rrole = 'impl'":  "0x0d",
		"role = '''\n#x\n'''": `"#x\n"`,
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
