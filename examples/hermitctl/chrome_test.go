//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/chrome/chromefleet"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// chromeWorld is a root as create-hermit-agent leaves it, with no settings for
// its agents, and a range of one port.
func chromeWorld(t testing.TB, port int, names ...string) *world {
	w := newWorld(t)
	for _, name := range names {
		w.write(name+"/SOUL.md", "")
		w.write(name+"/CLAUDE.md", "")
	}
	if port != 0 {
		w.env = append(w.env, "CHROME_BIN="+hermittest.Program(t, "chromium"))
		w.write("hermit.toml", fmt.Sprintf(`[chrome]
first_port = %d
ports = 1
args = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
`, port))
		t.Cleanup(func() { w.run("chrome", "stop", names[0]) })
	}
	return w
}

func (w *world) chromePID(name string) int {
	var status struct{ PID int }
	is.New(w.t).NoErr(json.Unmarshal([]byte(w.ok("chrome", "status", name, "--json")), &status))
	return status.PID
}

func TestChromeCommands(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), chromeWorld(t, 22800, "asst", "other")
	is.Equal(w.ok("chrome", "status", "asst"), "stopped (port 22800)\n")

	// Started in a turn, it outlives the turn.
	var turn hermit.Group
	start := w.command("chrome", "start", "asst")
	is.NoErr(turn.Run(t.Context(), start))
	is.NoErr(turn.Kill())
	pid := w.chromePID("asst")
	is.Equal(w.ok("chrome", "start", "asst"), fmt.Sprintf("running on http://127.0.0.1:22800 (pid %d)\n", pid))
	full := w.run("chrome", "start", "other")
	is.True(full.code == 1 && strings.Contains(full.stderr, "no free port from 22800 to 22800"))

	w.ok("chrome", "restart", "asst")
	is.True(w.chromePID("asst") != pid)
	w.ok("chrome", "stop", "asst")
	is.Equal(w.chromePID("asst"), 0)
	is.True(strings.Contains(w.read("asst/browser/chrome.json"), `"pid": null`))

	w.write("page.html", "<h1>Hello</h1>")
	w.ok("chrome", "screenshot", "asst", "file://"+w.root+"/page.html", "shot.png")
	file, err := os.Open(filepath.Join(w.home, "shot.png"))
	is.NoErr(err)
	defer file.Close()
	size, err := png.DecodeConfig(file)
	is.NoErr(err)
	is.Equal(size.Width, 1280)
	missing := w.run("chrome", "screenshot", "asst", "file://"+w.root+"/missing.html", "shot.png")
	is.True(missing.code == 1 && strings.Contains(missing.stderr, "ERR_FILE_NOT_FOUND"))
}

func TestChromePortAndSettings(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), chromeWorld(t, 0, "asst", "助手")
	is.Equal(w.ok("chrome", "port", "asst"), "19991\n")
	w.write("助手/browser/chrome.json", "\ufeff{\r\n\"cdp_port\": 19907, \"pid\": null}\r\n")
	is.Equal(w.ok("chrome", "port", "助手"), "19907\n")
	w.write("hermit.toml", "[chrome]\nfirst_port = 30000\nports = 10\n")
	w.write("asst.toml", "[chrome]\nfirst_port = 31000\nbin = '/from/settings'\n")
	is.Equal(w.ok("chrome", "port", "asst"), "31001\n")

	fails := func(code int, cause string, args ...string) {
		t.Helper()
		if out := w.run(append([]string{"chrome"}, args...)...); out.code != code || !strings.Contains(out.stderr, cause) {
			t.Errorf("chrome %q: got %+v, want exit %d and %q", args, out, code, cause)
		}
	}
	fails(1, "/from/settings", "start", "asst")
	w.env = append(w.env, "CHROME_BIN=/from/environment")
	fails(1, "/from/environment", "start", "asst")
	fails(1, `no agent "nobody"`, "port", "nobody")
	fails(2, "arg", "port")
	fails(2, "whole URL", "screenshot", "asst", "example.com", "x.png")
	w.write("asst.toml", "[chrome]\nfirst_port = 70000\n")
	fails(1, "first_port", "port", "asst")
	w.write("asst.toml", "[chrome]\nprots = 5\n")
	fails(1, "chrome.prots", "port", "asst")
}

func TestChromeSharedByClones(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), chromeWorld(t, 22801, "asst", "asst-doppel-1", "other")
	is.NoErr(os.Symlink("../asst/browser", filepath.Join(w.root, "asst-doppel-1", "browser")))
	a := &app{rootFlag: w.root}
	config, err := a.config()
	is.NoErr(err)
	self, err := hermit.FindProcess(os.Getpid())
	is.NoErr(err)
	var members []fleet.Member
	for _, name := range []string{"asst", "asst-doppel-1", "other"} {
		m, err := a.member(name)
		is.NoErr(err)
		is.NoErr(m.Agent.SetProcess(self))
		members = append(members, m)
	}
	parent, clone := members[0], members[1]
	w.ok("chrome", "start", "asst-doppel-1")
	pid := w.chromePID("asst")
	is.True(pid != 0)

	is.Equal(chromefleet.Collisions(members), nil)
	w.write("other/browser/chrome.json", `{"cdp_port": 22801, "pid": null}`)
	is.Equal(chromefleet.Collisions(members), []string{"🟥 chrome-cdp · collision · port 22801: asst ↔ other"})

	is.NoErr(chromefleet.Release(t.Context(), config, parent))
	is.NoErr(chromefleet.Release(t.Context(), config, clone))
	is.Equal(w.chromePID("asst"), pid) // each time, the other was awake
	is.NoErr(parent.Agent.SetPaused(&hermit.Paused{}))
	is.NoErr(chromefleet.Release(t.Context(), config, clone))
	is.Equal(w.chromePID("asst"), 0)
}

func TestStatusNamesAnUnknownHostAndAPortCollision(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), chromeWorld(t, 22802, "agent-a", "agent-b")
	w.useCodex()
	w.write("agent-a.toml", "host = 'codex'")
	w.write("agent-b.toml", "host = 'Codex'")
	is.True(strings.Contains(w.status().Agents[1].Trouble, `unknown host "Codex"`))
	w.write("agent-b.toml", "host = 'codex'")
	w.up()
	w.ok("chrome", "start", "agent-a")
	is.Equal(len(w.status().Problems), 0)
	w.write("agent-b/browser/chrome.json", `{"cdp_port": 22802, "pid": null}`)
	is.True(strings.Contains(w.ok("status"), "\n🟥 chrome-cdp · collision · port 22802: agent-a ↔ agent-b\n"))
}

func TestHibernatingABridgedAgentStopsItsChrome(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), chromeWorld(t, 22803, "asst")
	w.useCodex()
	w.write("asst.toml", "host = 'codex'\nrole = 'full-access'")
	w.up()
	w.ok("send", "asst", script(step{Shell: "hermitctl chrome start asst"}, step{Text: "started"}))
	browser, err := hermit.FindProcess(w.chromePID("asst"))
	is.NoErr(err)
	is.Equal(w.hibernateSoon("asst").Phase, hermit.Hibernated)
	is.True(!browser.Alive())
	is.Equal(w.ok("chrome", "status", "asst"), "stopped (port 22803)\n")
}

func TestAServiceThatIsStoppedClosesChromeCleanly(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), chromeWorld(t, 22870, "asst", "unused")
	w.ok("chrome", "start", "asst")
	w.env = append(w.env, "SERVICE_RESULT=exit-code")
	w.ok("service", "stopped")
	is.True(w.chromePID("asst") != 0) // a crash is followed by a restart
	w.env = append(w.env, "SERVICE_RESULT=success")
	w.ok("service", "stopped")
	is.Equal(w.chromePID("asst"), 0)
	_, err := os.Lstat(filepath.Join(w.root, "asst/browser/user-data/SingletonLock"))
	is.True(os.IsNotExist(err)) // SIGTERM and SIGKILL leave it
}
