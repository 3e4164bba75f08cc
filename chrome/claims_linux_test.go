package chrome_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
)

func (f *fixture) setAlive(name string) {
	self, err := hermit.FindProcess(os.Getpid())
	is.New(f).NoErr(errors.Join(err, f.browser(name).Agent.SetProcess(self)))
}

func (f *fixture) clone(name, parent string) *chrome.Browser {
	b := f.browser(name)
	b.Agent.Parent = parent
	is.New(f).NoErr(os.Symlink(filepath.Join("..", parent, "browser"), filepath.Join(b.Agent.Dir(), "browser")))
	return b
}

func TestWhoKeepsAPort(t *testing.T) {
	t.Parallel()
	self, dead := os.Getpid(), 1<<30
	for name, c := range map[string]struct {
		sibling func(f *fixture, name string)
		pid     *int
		// kept is whether the port is passed over, and even whether that is so when there is no other.
		kept, even bool
	}{
		"down":              {pid: nil},
		"down, crashed":     {pid: &dead},
		"its Chrome runs":   {pid: &self, kept: true, even: true},
		"alive, no Chrome":  {sibling: (*fixture).setAlive, kept: true, even: true},
		"its clone is live": {sibling: func(f *fixture, name string) { f.clone("twin", name); f.setAlive("twin") }, kept: true, even: true},
		"hibernated":        {sibling: func(f *fixture, name string) { f.write(name+"/.claude/state/paused.json", "{}") }, kept: true},
		"stopped just now": {sibling: func(f *fixture, name string) {
			f.start(f.browser(name))
			is.New(f).NoErr(f.browser(name).Stop(f.Context()))
		}, kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			is, f := is.New(t), newFixture(t, 2)
			f.bin = f.announcer()
			b, home := f.browser("a"), f.ports.Hash("a")
			f.setNotice("sibling", notice{Port: home, PID: c.pid})
			if c.sibling != nil {
				c.sibling(f, "sibling")
			}
			is.Equal(f.start(b).Port != home, c.kept)
			is.NoErr(b.Stop(t.Context()))
			b.Ports = chrome.Ports{First: home, Count: 1}
			_, err := b.Start(t.Context())
			is.Equal(errors.Is(err, chrome.ErrNoPort), c.even)
		})
	}
}

func TestAFallbackPortIsKept(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), newFixture(t, 3)
	f.bin = f.announcer()
	b := f.browser("a")
	port, err := b.Port()
	is.NoErr(errors.Join(err, b.Stop(t.Context())))
	is.Equal(port, f.ports.Hash("a"))
	_, err = os.Stat(f.root.Private())
	is.True(errors.Is(err, os.ErrNotExist)) // asking made nothing

	for _, broken := range []string{`{"cdp_port": "19907"}`, `{"cdp_port": 19907,}`, `{"cdp_port": 70000}`} {
		f.write("a/browser/chrome.json", broken)
		_, err = b.Port()
		is.True(err != nil && strings.Contains(err.Error(), "chrome.json"))
	}

	stranger := listen(t, "127.0.0.1", port)
	fallback := f.start(b).Port
	is.True(fallback != port)
	is.NoErr(errors.Join(stranger.Close(), b.Stop(t.Context())))
	f.write("a/browser/chrome.json", `{"cdp_po`)
	port, err = b.Port()
	is.NoErr(err)
	is.Equal(port, fallback)
	is.Equal(f.start(b).Port, fallback)
	is.Equal(f.notice("a").Port, fallback)
}

func TestCollisions(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), newFixture(t, 1)
	self := os.Getpid()
	for name, n := range map[string]notice{
		"agent-a": {Port: 19900, PID: &self}, "agent-b": {Port: 19900}, "down": {Port: 19900}, "parent": {Port: 19901, PID: &self},
	} {
		f.setNotice(name, n)
	}
	f.write("broken/browser/chrome.json", "[")
	agents := []hermit.Agent{f.clone("parent-doppel-1", "parent").Agent, f.clone("twice", "parent-doppel-1").Agent}
	for _, name := range []string{"agent-b", "agent-a", "down", "parent", "broken", "none"} {
		agents = append(agents, f.browser(name).Agent)
	}
	for _, name := range []string{"agent-b", "parent", "parent-doppel-1", "twice", "broken", "none"} {
		f.setAlive(name)
	}
	is.Equal(fmt.Sprint(chrome.Collisions(agents)), "[🟥 chrome-cdp · collision · port 19900: agent-a ↔ agent-b]")
}

func TestAClonesBrowserIsItsParents(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), newFixture(t, 50)
	f.bin = f.announcer()
	parent, clone := f.browser("a"), f.clone("a-doppel-1", "a") // the link dangles as yet
	clone.Agent.Sandboxed = true
	is.Equal(chrome.ProfileOwner(clone.Agent), "a")
	endpoint := f.start(clone)
	is.Equal(endpoint.Port, f.ports.Hash("a"))
	is.Equal(*f.notice("a").PID, endpoint.PID)
	is.NoErr(parent.Stop(t.Context()))
	is.True(!alive(endpoint.PID))
}

func TestASandboxedWorkspaceHasNoAuthority(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), newFixture(t, 5)
	f.bin = f.announcer()
	victim := f.start(f.browser("victim"))

	b := f.browser("a")
	b.Agent.Sandboxed = true
	f.start(b)
	f.setNotice("a", notice{Port: victim.Port, PID: &victim.PID, Bin: f.write("a/planted", "#!/bin/sh\necho ran >../ran\n")})
	b.Bin = ""
	own, err := b.Restart(t.Context())
	is.NoErr(err)
	is.True(own.Port != victim.Port)
	is.Equal(f.read("a/browser/ran"), "")
	is.NoErr(b.Stop(t.Context()))

	// Links out of the workspace are not followed.
	for _, link := range []string{"browser/user-data", "browser"} {
		is.NoErr(os.RemoveAll(filepath.Join(b.Agent.Dir(), link)))
		is.NoErr(os.Symlink(filepath.Join(string(f.root), "victim", link), filepath.Join(b.Agent.Dir(), link)))
		is.Equal(chrome.ProfileOwner(b.Agent), "a")
		_, err = b.Start(t.Context())
		is.True(err != nil)
		is.NoErr(b.Stop(t.Context()))
	}
	is.True(alive(victim.PID))
	is.Equal(*f.notice("victim").PID, victim.PID)
}

func TestATrustedAgentKeepsItsProgramAndMayLinkOutside(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), newFixture(t, 1)
	b := f.browser("a")
	is.NoErr(os.Mkdir(filepath.Join(f.home, "big disk"), 0o700))
	is.NoErr(os.Symlink(filepath.Join(f.home, "big disk"), filepath.Join(b.Agent.Dir(), "browser")))
	f.setNotice("a", notice{Bin: f.announcer()})
	f.start(b)
	is.True(strings.Contains(f.read("a/browser/args"), "big disk/user-data"))
	clone := f.clone("twin", "a")
	f.setAlive("twin")
	is.Equal(chrome.ProfileOwner(clone.Agent), "a")
	is.Equal(chrome.Collisions([]hermit.Agent{clone.Agent, b.Agent}), nil)
}

func TestFlagsAndEnvironment(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), newFixture(t, 1)
	f.bin = f.announcer()
	b := f.browser("a")
	has := func(flag string) bool { return slices.Contains(strings.Split(f.read("a/browser/args"), "\n"), flag) }
	b.Args, b.Env = []string{"--user-agent=a $(b)"}, append(f.env, "TELEGRAM_BOT_TOKEN=made-up", "HERMIT_GROUPS=TURN")
	f.start(b)
	is.True(has("--headless") && has("--remote-debugging-address=127.0.0.1") && has("--user-agent=a $(b)"))
	is.Equal(has("--no-sandbox"), os.Geteuid() == 0)
	is.True(!strings.Contains(f.read("a/browser/env"), "made-up") && !strings.Contains(f.read("a/browser/env"), "TURN"))

	b.Env = append(b.Env, "DISPLAY=:99")
	for _, b.Headless = range []bool{false, true} {
		_, err := b.Restart(t.Context())
		is.NoErr(err)
		is.Equal(has("--headless"), b.Headless)
	}
}

func TestAFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), newFixture(t, 1)
	silent := f.write("silent", "#!/bin/bash\nexec -a \"$0\" sleep 600\n")
	for want, change := range map[string]func(*chrome.Browser){
		"/no/chrome":         func(b *chrome.Browser) { b.Bin = "/no/chrome" },
		"--user-data-dir=/x": func(b *chrome.Browser) { b.Args = []string{"--user-data-dir=/x"} },
		"no-such-agent":      func(b *chrome.Browser) { b.Agent.Name = "no-such-agent" },
		"no port within":     func(b *chrome.Browser) { b.Bin, b.StartTimeout = silent, 200*time.Millisecond },
		"FATAL no display": func(b *chrome.Browser) {
			b.Bin = f.write("fails", "#!/bin/sh\necho FATAL no display >&2; echo noise >&2; exit 1")
		},
		"no free port": func(b *chrome.Browser) {
			b.Bin = f.write("six", "#!/bin/bash\necho 'DevTools listening on ws://[::1]:1/devtools/browser/x'; exec -a \"$0\" sleep 600")
		},
	} {
		b := f.browser("a")
		change(b)
		if _, err := b.Start(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		is.Equal(f.processes(), nil)
	}

	b := f.browser("a")
	b.Bin = silent
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := b.Start(ctx)
	is.True(errors.Is(err, context.DeadlineExceeded))
	is.Equal(f.processes(), nil)

	other := f.browser("other") // the one port is not held by the failures
	other.Bin = f.announcer()
	f.start(other)
}
