package chrome_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/png"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
)

// TestLauncherProcess is one of the processes of TestTwelveLaunchers.
func TestLauncherProcess(t *testing.T) {
	job := strings.Split(os.Getenv("CHROME_TEST_LAUNCH"), "|")
	if len(job) < 4 {
		return
	}
	first, _ := strconv.Atoi(job[2])
	b := &chrome.Browser{
		Agent: hermit.Agent{Root: hermit.Root(job[0]), Name: job[1]}, Ports: chrome.Ports{First: first, Count: 20},
		Args: lean, Bin: job[3], StartTimeout: 5 * time.Minute,
	}
	_, _ = io.ReadAll(os.Stdin) // the starting gun
	_, err := b.Start(t.Context())
	is.New(t).NoErr(err)
}

func TestTwelveLaunchers(t *testing.T) {
	is, f := is.New(t), withChromium(t, 20)
	names := alike(f.ports, 12)
	home := f.ports.Hash(names[0])
	stranger := listen(t, "127.0.0.1", home)
	go func() { _ = http.Serve(stranger, http.NotFoundHandler()) }()

	gun, trigger, err := os.Pipe()
	is.NoErr(err)
	defer gun.Close()
	var launchers []*exec.Cmd
	for _, name := range names {
		f.browser(name)
		cmd := exec.Command(os.Args[0], "-test.run=^TestLauncherProcess$")
		cmd.Env = append([]string{fmt.Sprintf("CHROME_TEST_LAUNCH=%s|%s|%d|%s", f.root, name, f.ports.First, f.bin)}, f.env...)
		cmd.Stdin, cmd.Stdout = gun, new(bytes.Buffer)
		is.NoErr(cmd.Start())
		launchers = append(launchers, cmd)
	}
	is.NoErr(trigger.Close())
	for _, cmd := range launchers {
		if err := cmd.Wait(); err != nil {
			t.Fatal(err, cmd.Stdout)
		}
	}

	ports := map[int]bool{home: true}
	var agents []hermit.Agent
	for _, name := range names {
		b, n := f.browser(name), f.notice(name)
		is.True(!ports[n.Port])
		ports[n.Port], agents = true, append(agents, b.Agent)
		is.True(strings.Contains(f.read(name+"/browser/chrome.log"), fmt.Sprintf("ws://127.0.0.1:%d/", n.Port)))
		is.Equal(f.visit(b, "?login="+name), "[]")
	}
	for _, name := range names {
		is.Equal(f.visit(f.browser(name), ""), "["+name+"=in]")
	}
	is.Equal(chrome.Collisions(agents), nil)

	for _, name := range names {
		is.NoErr(f.browser(name).Stop(t.Context()))
	}
	is.Equal(f.processes(), nil)
	resp, err := http.Get("http://" + stranger.Addr().String())
	is.NoErr(err)
	is.NoErr(resp.Body.Close())
}

func TestLifeOfABrowser(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), withChromium(t, 5)
	b, ctx := f.browser("助手"), t.Context()
	b.Env = append([]string{}, f.env...)
	b.Env[1] = "TMPDIR=" + filepath.Join(f.home, strings.Repeat("long", 20))
	is.NoErr(os.Mkdir(strings.TrimPrefix(b.Env[1], "TMPDIR="), 0o700))
	f.setNotice("助手", notice{Note: "mine"})
	_, _, err := b.Attach(ctx)
	is.True(errors.Is(err, chrome.ErrNotRunning))

	// Starts at once make one Chrome, and it outlives their context.
	short, cancel := context.WithCancel(ctx)
	var endpoints [3]chrome.Endpoint
	var wg sync.WaitGroup
	for i := range endpoints {
		wg.Go(func() { endpoints[i], _ = b.Start(short) })
	}
	wg.Wait()
	cancel()
	first, err := b.Endpoint(ctx)
	is.NoErr(err)
	is.Equal(endpoints, [3]chrome.Endpoint{first, first, first})
	is.Equal(first.Port, f.ports.Hash("助手"))
	is.Equal(f.notice("助手"), notice{first.Port, &first.PID, filepath.Join(b.Agent.Dir(), "browser", "user-data"), f.bin, "mine"})

	f.visit(b, "?login=me")
	is.NoErr(b.Stop(ctx)) // at once
	is.Equal(f.processes(), nil)
	is.Equal(f.notice("助手").PID, nil)
	is.Equal(f.notice("助手").Port, first.Port)
	is.NoErr(b.Stop(ctx))

	// The profile has come from another machine, with its lock.
	is.NoErr(os.Symlink("another-machine-1234", filepath.Join(f.notice("助手").Profile, "SingletonLock")))
	second := f.start(b)
	is.Equal(second.Port, first.Port)
	is.Equal(f.visit(b, ""), "[me=in]")

	is.NoErr(syscall.Kill(second.PID, syscall.SIGKILL))
	f.until("the crash", func() bool { return !alive(second.PID) })
	shot, err := b.Screenshot(ctx, f.site)
	is.NoErr(err)
	picture, err := png.Decode(bytes.NewReader(shot))
	is.NoErr(err)
	is.Equal(picture.Bounds().Dy(), 2000)
	red, _, blue, _ := picture.At(10, 1900).RGBA()
	is.True(red == 0 && blue == 0xffff)
	is.NoErr(b.Stop(ctx))
	is.Equal(f.processes(), nil)
}

func TestCancellingClosesOnlyItsOwnTab(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), withChromium(t, 1)
	b := f.browser("a")
	b.Args = lean
	endpoint := f.start(b)
	tabs := func() int {
		resp, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/json/list", endpoint.Port))
		is.NoErr(err)
		defer resp.Body.Close()
		list, _ := io.ReadAll(resp.Body)
		return bytes.Count(list, []byte(`"type": "page"`))
	}
	f.until("the first tab", func() bool { return tabs() == 1 })
	_, closeOne, err := b.Attach(t.Context())
	is.NoErr(err)
	ctx, cancel := context.WithCancel(t.Context())
	_, closeTwo, err := b.Attach(ctx)
	is.NoErr(err)
	defer closeTwo()
	is.Equal(tabs(), 3)
	closeOne()
	f.until("one tab to close", func() bool { return tabs() == 2 })
	cancel()
	f.until("the other to close", func() bool { return tabs() == 1 })
	is.Equal(f.start(b), endpoint)
	is.NoErr(b.Stop(t.Context()))
}

func TestAPortTakenAtTheLastMoment(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), withChromium(t, 3)
	b := f.browser("a")
	b.Args = lean
	b.Bin = f.write("slow-chromium", fmt.Sprintf("#!/bin/sh\necho \"$1\" >>../tried\nuntil [ -e ../go ]; do sleep 0.02; done\nexec %s \"$@\"\n", f.bin))
	started := make(chan error)
	go func() { _, err := b.Start(t.Context()); started <- err }()
	f.until("the first try", func() bool { return f.read("a/browser/tried") != "" })
	// The real Chromium then moves to [::1].
	home := f.ports.Hash("a")
	listen(t, "127.0.0.1", home)
	f.write("a/browser/go", "")
	is.NoErr(<-started)

	endpoint, err := b.Endpoint(t.Context())
	is.NoErr(err)
	is.True(endpoint.Port != home)
	is.Equal(f.notice("a").Port, endpoint.Port)
	is.Equal(f.read("a/browser/tried"), fmt.Sprintf("--remote-debugging-port=%d\n--remote-debugging-port=%d\n", home, endpoint.Port))
	listen(t, "::1", home) // the first Chromium has gone from there
	is.NoErr(b.Stop(t.Context()))
	is.Equal(f.processes(), nil)
}

func TestAnotherBrowserOnOurPortIsNeitherAdoptedNorStopped(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), withChromium(t, 1)
	b := f.browser("a")
	b.Bin = f.announcer() // runs, and does not hold the port that it announced
	ours := f.start(b)
	other := f.bare("elsewhere/x", ours.Port)
	_, err := b.Endpoint(t.Context())
	is.True(err != nil && strings.Contains(err.Error(), "another browser answers"))
	is.NoErr(b.Stop(t.Context()))
	is.True(!alive(ours.PID))

	// chrome.json names it: as a copied workspace would, and by a reused pid.
	for _, profile := range []string{other.Profile, f.notice("a").Profile} {
		f.setNotice("a", notice{Port: other.Port, PID: other.PID, Profile: profile})
		_, err = b.Endpoint(t.Context())
		is.True(errors.Is(err, chrome.ErrNotRunning))
		is.NoErr(b.Stop(t.Context()))
		_, err = b.Start(t.Context())
		is.True(errors.Is(err, chrome.ErrNoPort))
	}
	is.True(alive(*other.PID))
}

// Two agents of create-hermit-agent share a port, one on each address family.
func TestBrowsersOfTheOldKit(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), withChromium(t, 2)
	a, b, ctx := f.browser("agent-a"), f.browser("agent-b"), t.Context()
	onFour, onSix := f.bare("agent-a", f.ports.First), f.bare("agent-b", f.ports.First)
	f.setNotice("agent-a", onFour)
	f.setNotice("agent-b", onSix)
	agents := []hermit.Agent{b.Agent, a.Agent}
	is.Equal(chrome.Collisions(agents), []chrome.Collision{{Port: f.ports.First, Agents: []string{"agent-a", "agent-b"}}})

	sandboxed := *a
	sandboxed.Agent.Sandboxed = true
	is.NoErr(sandboxed.Stop(ctx))
	is.True(alive(*onFour.PID)) // its chrome.json has no authority
	sandboxed.Ports = testRange(1)
	_, err := sandboxed.Start(ctx)
	is.True(err != nil && strings.Contains(err.Error(), "another Chrome has the profile open"))

	is.Equal(f.start(a).PID, *onFour.PID)
	f.visit(a, "?login=a")
	_, err = b.Endpoint(ctx)
	is.True(err != nil && strings.Contains(err.Error(), "[::1]"))
	is.Equal(f.start(b).Port, f.ports.First+1)
	is.True(!alive(*onSix.PID))
	is.Equal(chrome.Collisions(agents), nil)

	again, err := a.Restart(ctx)
	is.NoErr(err)
	is.True(!alive(*onFour.PID))
	is.Equal(again.Port, f.ports.First)
	is.Equal(f.visit(a, ""), "[a=in]")
	is.NoErr(errors.Join(a.Stop(ctx), b.Stop(ctx)))
	f.until("the old kit's crash handlers to follow", func() bool { return f.processes() == nil })
}

func TestStopEndsAFrozenChrome(t *testing.T) {
	t.Parallel()
	is, f := is.New(t), withChromium(t, 1)
	b := f.browser("a")
	is.NoErr(syscall.Kill(f.start(b).PID, syscall.SIGSTOP))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	is.NoErr(b.Stop(ctx))
	is.Equal(f.processes(), nil)
}

// BenchmarkStart times a start until /json/version answers, against bare
// Chromium with the same flags. Both have a used profile.
func BenchmarkStart(b *testing.B) {
	is, f := is.New(b), withChromium(b, 2)
	f.ports.Count = 1
	browser := f.browser("ours")
	usable := func(port int) {
		resp, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/json/version", port))
		is.NoErr(err)
		is.NoErr(resp.Body.Close())
	}
	round := func() (ours, bare time.Duration) {
		began := time.Now()
		usable(f.start(browser).Port)
		ours = time.Since(began)
		is.NoErr(browser.Stop(b.Context()))

		n := f.bare("bare", f.ports.First+1)
		usable(n.Port)
		bare = time.Since(f.launched)
		is.NoErr(syscall.Kill(*n.PID, syscall.SIGINT))
		f.until("bare Chromium's end", func() bool { return f.processes() == nil })
		return ours, bare
	}
	round()
	var ours, bare time.Duration
	for b.Loop() {
		o, r := round()
		ours, bare = ours+o, bare+r
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(bare), "x-baseline")
}
