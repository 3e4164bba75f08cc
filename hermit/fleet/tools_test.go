package fleet_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestBadToolsAreRefusedWithoutRepeatingASecret(t *testing.T) {
	r := newRig(t)
	config := fleet.Config{Root: r.root, CLIs: fleet.CLIs{{Name: "codex", HomeVar: "CODEX_HOME"}}}
	for content, want := range map[string]string{
		"[env]\nKEY = hush":                                         "line 2, in [env]",
		"[env]\nKEY = 12hush":                                       "in quotes",
		"[env]\nKEY = ['hush']":                                     "env.KEY must be text",
		"[env]\nKEY = 'hush'\nKEY = 'hush'":                         "already been defined",
		"[env]\n'KEY=hush' = ''":                                    "a variable's name",
		"[env]\nKEY = \"hush\\u0000\"":                              "NUL",
		"[env]\nHERMIT_CALLER = 'hush'":                             "set by the fleet",
		"[env]\nTELEGRAM_BOT_TOKEN = 'hush'":                        "kept from agents",
		"[env]\nCODEX_HOME = 'hush'":                                "absolute path",
		"[env]\nrole = 'impl'":                                      "above the first [table]",
		"env = ['KEY=hush']":                                        "write [env]",
		"[mcp]\nurl = 'https://hush'":                               "write [mcp.NAME]",
		"[[mcp]]\nurl = 'https://hush'":                             "write [mcp.NAME]",
		"[mcp.x]":                                                   "needs a command or a url",
		"[mcp.'a b']\nurl = 'https://hush'":                         "its name takes",
		"[mcp.x]\ncommand = 'run hush'":                             "list of words",
		"[mcp.x]\ncommand = ['run hush']":                           "each word",
		"[mcp.x]\ncommand = ['./hush']":                             "absolute path",
		"[mcp.x]\ncommand = ['a']\nargs = ['hush']":                 "put the arguments in command",
		"[mcp.x]\ncommand = ['a']\nurl = 'https://hush'":            "keep one",
		"[mcp.x]\ncommand = ['a']\nheaders = { A = 'hush' }":        "headers go with a url",
		"[mcp.x]\nurl = 'hush.example.com'":                         "must start with https://",
		"[mcp.x]\nurl = 'https://a'\nheaders = { A = hush }":        "line 3, in [mcp]",
		"[mcp.x]\nurl = 'https://a'\nheaders = { A = \"hush\\n\" }": "one line",
		"[mcp.x]\nurl = 'https://a'\nheader = { A = 'hush' }":       `unknown key "mcp.x.header"`,
	} {
		r.set("a", content)
		_, err := config.Member("a")
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "a.toml") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v", content, err)
		}
	}
}

func TestAVariableKeepsItsValue(t *testing.T) {
	r := newRig(t)
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune("a $\"'\\#=\n\t{}é漢")
	for range 50 {
		value := make([]rune, random.IntN(20))
		for i := range value {
			value[i] = letters[random.IntN(len(letters))]
		}
		file, err := toml.Marshal(map[string]map[string]string{"env": {"V": string(value)}})
		r.NoErr(err)
		r.set("a", string(file))
		m, err := fleet.Config{Root: r.root}.Member("a")
		r.NoErr(err)
		r.Equal(m.Env, []string{"V=" + string(value)})
	}
}

func TestACloneHasItsParentsToolsWithinItsRole(t *testing.T) {
	r := newRig(t)
	home, err := os.UserHomeDir()
	r.NoErr(err)
	sep := string(os.PathListSeparator)
	r.set("a", "role = 'controller'\n[env]\nA = 1\nB = true\nPATH = '~/bin"+sep+"$PATH'\n[mcp.x]\ncommand = ['x']")
	for role, servers := range map[hermit.Role]int{hermit.Controller: 1, hermit.FullAccess: 1, hermit.Restricted: 1, hermit.Impl: 0} {
		r.set("twin", fmt.Sprintf("parent = 'a'\nrole = %q\n[env]\nB = 'own'", role))
		m, err := fleet.Config{Root: r.root}.Member("twin")
		r.NoErr(err)
		r.Equal(len(m.MCP), servers)
		r.Equal(m.Environ([]string{"PATH=shared"})[3:], []string{"A=1", "B=own", "PATH=" + home + "/bin" + sep + "shared"})
	}

	r.start()
	r.set("a", "[env]\nA = 'edited'")
	r.until("the clone follows the edit", func() bool {
		r.NoErr(r.fleet.Reload())
		b, err := r.fleet.Bridge("twin")
		return err == nil && slices.Contains(b.Env, "A=edited")
	})
}

func TestALimitHoldsOnlyThatAccount(t *testing.T) {
	r := newRig(t, "usual")
	r.set("work", "[env]\nKEY = 'hush'")
	r.set("twin", "parent = 'work'")
	r.adjust = func(f *fleet.Fleet) { f.CLIs = fleet.CLIs{{Name: "claude", KeyVars: []string{"KEY"}}} }
	answer := r.host.OnTurn
	r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if slices.Contains(c.Spec.Env, "KEY=hush") || strings.Contains(c.Prompt.Text, "too much") {
			return hermit.Result{}, &hermit.LimitError{Cause: "weekly"}
		}
		return answer(ctx, c)
	}
	usual, work, twin := r.bot("usual").Direct(owner), r.bot("work").Direct(owner), r.bot("twin").Direct(owner)
	r.start()
	work.Say("one")
	r.expect(work, "Agents on claude with KEY #")
	twin.Say("two")
	r.expect(twin, "Agents on claude with KEY #")
	r.ask(usual, "usual", "three")
	usual.Say("too much")
	r.expect(usual, "Agents on claude with the usual login are on hold")
	r.Equal(strings.Count(r.problems(), "on hold"), 2)
	r.True(!strings.Contains(r.problems(), "hush"))
}
