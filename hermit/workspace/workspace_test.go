package workspace_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

type settings = fleet.AgentSettings

// A root is a scratch fleet.
type root struct {
	fleet.Config
	is *is.I
}

func newRoot(t *testing.T) root {
	config := fleet.Config{Root: hermit.Root(filepath.Join(t.TempDir(), "fleet")), Sections: []string{"chrome"}, BareRole: hermit.FullAccess}
	return root{config, is.New(t)}
}

func (r root) path(name string) string { return filepath.Join(string(r.Root), name) }

func (r root) write(name, text string) { r.is.NoErr(hermit.WriteFile(r.path(name), []byte(text))) }

func (r root) read(name string) string {
	data, _ := os.ReadFile(r.path(name))
	return string(data)
}

func (r root) create(name string, s settings) fleet.Member {
	r.is.Helper()
	m, err := workspace.Create(r.Config, workspace.Spec{Name: name, AgentSettings: s})
	r.is.NoErr(err)
	return m
}

func (r root) master() string {
	s, err := r.Settings()
	r.is.NoErr(err)
	return s.Master
}

// files maps each path under the root, but for locks, to its content.
func (r root) files() map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(string(r.Root)), ".", func(name string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(name) != ".lock" {
			files[name] = r.read(name)
		}
		return nil
	})
	return files
}

func TestCreateFurnishesAWorkspace(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	const persona = `You quote {{name}}, $(id) and "a" & <b> as they are.`
	_, err := workspace.Create(r.Config, workspace.Spec{Name: "助手", Persona: persona, Token: "11:secret"})
	is.NoErr(err)
	for _, name := range strings.Fields("SOUL IDENTITY USER AGENTS TOOLS MEMORY CLAUDE FIRST_RUN HEARTBEAT") {
		text := r.read("助手/" + name + ".md")
		is.True(text != "" && (name == "SOUL" || !strings.Contains(text, "{{")))
	}
	is.True(strings.Contains(r.read("助手/SOUL.md"), persona))
	is.True(strings.Contains(r.read("助手/IDENTITY.md"), "助手"))
	for name, text := range r.files() {
		is.Equal(strings.Contains(text, "11:secret"), r.path(name) == r.Root.TokenPath("助手"))
		is.True(filepath.Base(name) != internal.Unfinished)
	}

	r.create("coder", settings{Host: "codex"})
	is.Equal(r.read("coder/CLAUDE.md"), "")
}

func TestSettingsReadBackAsGiven(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	for i, s := range []settings{
		{Host: "claude", Mode: fleet.Bridged},
		{Host: "codex", Mode: fleet.Bridged, Allow: []fleet.UserID{}},
		{
			Host: "claude", Role: hermit.Reviewer, Model: "a\"\\\nrole = \"full-access\"\x1b", Mode: fleet.Pane,
			Allow: []fleet.UserID{"1", "2"}, TurnTimeout: fleet.Duration(90 * time.Second), NoDailyLog: true,
		},
	} {
		is.Equal(r.create(fmt.Sprint("a", i), s).AgentSettings, s)
	}
}

func TestTheCommentedExamplesAreValid(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	is.Equal(r.create("a", settings{}).Role, hermit.Restricted)
	var edited string
	for line := range strings.Lines(r.read("a.toml")) {
		if strings.Contains(line, " = ") || strings.HasPrefix(line, "# [") {
			edited += strings.TrimPrefix(line, "# ")
		}
	}
	r.write("a.toml", edited)
	m, err := r.Member("a")
	is.NoErr(err)
	is.Equal(m.Role, hermit.Impl)
	is.True(len(m.Env) == 1 && len(m.MCP) == 1)
}

func TestARefusalChangesNothing(t *testing.T) {
	r := newRoot(t)
	_, err := workspace.Create(r.Config, workspace.Spec{Name: "no good"})
	r.is.True(err != nil)
	r.is.Equal(len(r.files()), 0) // not even the root

	r.create("asst", settings{})
	r.is.NoErr(workspace.SetToken(r.Config, "asst", "11:a"))
	r.is.NoErr(workspace.SetToken(r.Config, "", "22:b"))
	r.write("notes/mine.txt", "")
	r.write("lone.toml", "")
	r.write("half/"+internal.Unfinished, "")
	r.write("old/SOUL.md", "")
	r.write("old/AGENTS.md", "")
	r.write("old/.env", "export TELEGRAM_BOT_TOKEN='33:c'\r\n")
	r.write("old/.claude/settings.local.json", `{"env":{"TELEGRAM_BOT_TOKEN":"44:d"}}`)
	before := r.files()
	for want, spec := range map[string]workspace.Spec{
		"already exists":       {Name: "asst"},
		"asst: file already":   {Name: "ASST"},
		"notes: file already":  {Name: "notes"},
		"lone.toml: file":      {Name: "lone"},
		"half made":            {Name: "half"},
		"reserved":             {Name: "hermit"},
		"cannot have '.'":      {Name: "../up"},
		"unknown role":         {Name: "a", AgentSettings: settings{Role: "admin"}},
		"unknown mode":         {Name: "a", AgentSettings: settings{Mode: "screen"}},
		"not a user id":        {Name: "a", AgentSettings: settings{Allow: []fleet.UserID{"-100"}}},
		`no agent "nobody"`:    {Name: "a", AgentSettings: settings{Parent: "nobody"}},
		"has no workspace":     {Name: "a", AgentSettings: settings{Parent: "lone"}},
		"asst runs on claude":  {Name: "a", AgentSettings: settings{Parent: "asst", Host: "codex"}},
		"in use by asst":       {Name: "a", Token: "11:reissued"},
		"in use by the fleet":  {Name: "a", Token: "22:b"},
		"in use by old":        {Name: "a", Token: "33:c"},
		"in use by old: make ": {Name: "a", Token: "44:d"},
	} {
		if _, err := workspace.Create(r.Config, spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		r.is.True(maps.Equal(r.files(), before))
	}
}

func TestALateFailureIsUndone(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	is.NoErr(r.Root.Init())
	r.write(".hermit/agents/a/session", "old")
	is.NoErr(r.Root.SetToken("a", "11:old"))
	for _, c := range []struct {
		file string
		mode fleet.Mode
	}{
		{"master = '''\ngone'''\n", ""}, // a spelling that cannot be edited
		{"# mine\n", "screen"},          // found only when the settings are read back
	} {
		r.write("hermit.toml", c.file)
		before := r.files()
		_, err := workspace.Create(r.Config, workspace.Spec{Name: "a", Token: "22:new", AgentSettings: settings{Mode: c.mode}})
		is.True(err != nil)
		is.Equal(r.files(), before)
	}
}

func TestANamesakeInheritsNothing(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	r.write(".hermit/agents/a/session", "old")
	is.NoErr(r.Root.SetToken("a", "11:old"))
	state, err := r.create("a", settings{}).Agent.State()
	is.NoErr(err)
	is.Equal(state.Session+r.read(".hermit/tokens/a"), "")
	is.True(slices.Contains(slices.Collect(maps.Values(r.files())), "old")) // set aside, not lost
}

func TestTheFirstAgentIsMasterAndTheUsersFileIsKept(t *testing.T) {
	const added = "# The agent that gets the direct messages of the fleet's bot, and the fleet's reports.\nmaster = \"zed\"\n"
	for before, want := range map[string]string{
		"":                               added,
		"[chrome] # mine\nmaster = 'x'":  added + "\n[chrome] # mine\nmaster = 'x'",
		"\ufeffallow = [1]\r\n":          "\ufeff" + strings.ReplaceAll(added, "\n", "\r\n") + "\r\nallow = [1]\r\n",
		"# master = 'x'\n master=''# ok": "# master = 'x'\n master=\"zed\"# ok",
		"\ufeff\"master\" = \"gone\"\n":  "\ufeff\"master\" = \"zed\"\n",
	} {
		is, r := is.New(t), newRoot(t)
		r.write("dotfiles/fleet", before)
		is.NoErr(os.Chmod(r.path("dotfiles/fleet"), 0o640))
		is.NoErr(os.Symlink("dotfiles/fleet", r.path("hermit.toml")))
		r.create("zed", settings{})
		r.create("abe", settings{})
		is.Equal(r.read("dotfiles/fleet"), want)
		is.Equal(r.master(), "zed")
		info, err := os.Stat(r.path("dotfiles/fleet"))
		is.NoErr(err)
		is.Equal(info.Mode().Perm(), os.FileMode(0o640))
	}
}

func TestAMasterByDefaultKeepsItsPlace(t *testing.T) {
	r := newRoot(t)
	r.write("zed.toml", "")
	r.create("abe", settings{})
	r.is.Equal(r.master(), "zed")
}

func TestACloneSharesPersonaAndMemory(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	parent := r.create("p", settings{Host: "codex", Model: "m", Role: hermit.FullAccess, Allow: []fleet.UserID{"7"}})
	is.NoErr(parent.Agent.SetSession("the parent's"))
	r.create("c", settings{Parent: "p"})
	clone := r.create("d", settings{Parent: "c"})
	is.Equal(clone.AgentSettings, settings{Host: "codex", Model: "m", Mode: fleet.Bridged, Allow: []fleet.UserID{"7"}, Parent: "p"})
	state, err := clone.Agent.State()
	is.NoErr(err)
	is.Equal(state.Session, "")

	shared := map[string]bool{"SOUL.md": true, "USER.md": true, "MEMORY.md": true, "memory/day.md": true, "IDENTITY.md": false, "HEARTBEAT.md": false}
	for name := range shared {
		is.NoErr(clone.Agent.WriteFile(name, []byte("edited")))
	}
	is.NoErr(os.Rename(string(r.Root), string(r.Root)+"-moved"))
	r.Root += "-moved"
	for name, want := range shared {
		is.Equal(r.read("c/"+name) == "edited", want)
	}
}

func TestRacersGetOneNameAndOneBot(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	var all sync.WaitGroup
	var won atomic.Int32
	for i := range 8 {
		for _, spec := range []workspace.Spec{{Name: "same"}, {Name: fmt.Sprint("bot", i), Token: "11:a"}} {
			all.Go(func() {
				if _, err := workspace.Create(r.Config, spec); err == nil {
					won.Add(1)
				} else if !errors.Is(err, fs.ErrExist) && !errors.Is(err, workspace.ErrTokenInUse) {
					t.Error(err)
				}
			})
		}
	}
	all.Wait()
	names, err := r.Root.Names()
	is.NoErr(err)
	is.True(won.Load() == 2 && len(names) == 2)
	is.True(slices.Contains(names, r.master()))
	is.True(r.read("same/SOUL.md") != "")
}

func TestAFleetNeverSeesHalfAnAgent(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	for i := range 5 {
		name := fmt.Sprint("a", i)
		done := make(chan error, 1)
		go func() {
			_, err := workspace.Create(r.Config, workspace.Spec{Name: name, Token: name + ":t", AgentSettings: settings{Role: hermit.Reviewer}})
			done <- err
		}()
		m, err := r.Member(name)
		for deadline := time.Now().Add(time.Minute); errors.Is(err, fs.ErrNotExist) && time.Now().Before(deadline); {
			m, err = r.Member(name)
		}
		token, last := r.read(".hermit/tokens/"+name), r.read(name+"/CLAUDE.md")
		is.NoErr(errors.Join(err, <-done))
		is.Equal(m.Role, hermit.Reviewer) // not the full access of a bare folder
		is.True(token != "" && last != "")
	}
}

func TestSetTokenReplacesAnAgentsOwn(t *testing.T) {
	is, r := is.New(t), newRoot(t)
	r.create("a", settings{})
	is.NoErr(workspace.SetToken(r.Config, "a", "11:first"))
	is.NoErr(workspace.SetToken(r.Config, "a", "11:reissued"))
	is.NoErr(workspace.SetToken(r.Config, "", "1:other"))
	is.True(errors.Is(workspace.SetToken(r.Config, "", "11:reissued"), workspace.ErrTokenInUse))
	is.True(errors.Is(workspace.SetToken(r.Config, "nobody", "33:c"), fs.ErrNotExist))
	is.Equal(r.read(".hermit/tokens/a")+r.read(".hermit/tokens/hermit"), "11:reissued\n1:other\n")
}
