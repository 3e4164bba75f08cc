package chrome_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// quiet keeps a test's Chromium off the network and light on the machine.
var quiet = []string{
	"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions",
	"--disable-gpu", "--disable-software-rasterizer", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	// These load the address bar's own pages, which doubles the cost of a start.
	"--disable-field-trial-config",
	"--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
}

// lean is quiet with two helper processes less, which saves a third of the CPU.
// It is not for tests of what a stop saves, since one of them writes the cookies.
var lean = slices.Concat(quiet, []string{"--in-process-gpu", "--enable-features=NetworkServiceInProcess2"})

// A fixture is a root of agents, and a site that sets and shows a cookie.
type fixture struct {
	testing.TB
	home, site, bin string
	root            hermit.Root
	env             []string
	ports           chrome.Ports
	launched        time.Time // when bare last started Chromium
}

func newFixture(t testing.TB, ports int) *fixture {
	f := &fixture{TB: t, ports: testRange(ports)}
	f.home, f.env = hermittest.Scratch(t)
	f.root = hermit.Root(filepath.Join(f.home, "my agents"))
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user := r.URL.Query().Get("login"); user != "" {
			http.SetCookie(w, &http.Cookie{Name: user, Value: "in", MaxAge: 3600})
		}
		fmt.Fprintf(w, "<!doctype html><title>[%s]</title><body style='margin:0;height:2000px;background:#00f'>", r.Header.Get("Cookie"))
	}))
	f.site = site.URL
	t.Cleanup(func() {
		for _, pid := range f.processes() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		site.Close()
	})
	return f
}

// withChromium is newFixture for a test that runs the real browser.
func withChromium(t testing.TB, ports int) *fixture {
	bin := hermittest.Program(t, "chromium")
	f := newFixture(t, ports)
	f.bin = bin
	return f
}

func (f *fixture) browser(name string) *chrome.Browser {
	agent := hermit.Agent{Root: f.root, Name: name}
	is.New(f).NoErr(os.MkdirAll(agent.Dir(), 0o755))
	return &chrome.Browser{Agent: agent, Ports: f.ports, Bin: f.bin, Args: quiet, Env: f.env, StartTimeout: 3 * time.Minute}
}

func (f *fixture) start(b *chrome.Browser) chrome.Endpoint {
	f.Helper()
	endpoint, err := b.Start(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	return endpoint
}

// processes lists those that name the scratch home on their command line, as
// all of Chrome's do, crash handlers included.
func (f *fixture) processes() (pids []int) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if args, _ := os.ReadFile(dir + "/cmdline"); strings.Contains(string(args), f.home+"/") {
			pid, _ := strconv.Atoi(filepath.Base(dir))
			pids = append(pids, pid)
		}
	}
	return pids
}

// visit returns the cookies that b sends to the site.
func (f *fixture) visit(b *chrome.Browser, query string) string {
	f.Helper()
	cookies, err := visit(f.Context(), b, f.site+query)
	if err != nil {
		f.Fatal(err)
	}
	return cookies
}

func visit(ctx context.Context, b *chrome.Browser, url string) (string, error) {
	tab, cancel, err := b.Attach(ctx)
	if err != nil {
		return "", err
	}
	defer cancel()
	if err := chromedp.Do(tab, chromedp.Navigate(url)); err != nil {
		return "", err
	}
	return chromedp.Run(tab, chromedp.Title())
}

func (f *fixture) write(name, content string) string {
	path := filepath.Join(string(f.root), name)
	is := is.New(f)
	is.NoErr(os.MkdirAll(filepath.Dir(path), 0o755))
	// Through cat, since a fork elsewhere in the test that inherits an open
	// script makes it impossible to run.
	cmd := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, path)
	cmd.Stdin = strings.NewReader(content)
	is.NoErr(cmd.Run())
	return path
}

func (f *fixture) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(string(f.root), name))
	return string(data)
}

type notice struct {
	Port    int    `json:"cdp_port"`
	PID     *int   `json:"pid"`
	Profile string `json:"user_data_dir"`
	Bin     string `json:"chrome_bin"`
	Note    string `json:"note,omitempty"`
}

func (f *fixture) notice(agent string) (n notice) {
	is.New(f).NoErr(json.Unmarshal([]byte(f.read(agent+"/browser/chrome.json")), &n))
	return n
}

func (f *fixture) setNotice(agent string, n notice) {
	data, _ := json.Marshal(n)
	f.write(agent+"/browser/chrome.json", string(data))
}

func (f *fixture) until(what string, happened func() bool) {
	f.Helper()
	pause := 30 * time.Millisecond
	if _, timed := f.TB.(*testing.B); timed {
		pause = 3 * time.Millisecond // as often as Start looks
	}
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(pause) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

// bare starts Chromium as a shell script would, and returns once it has
// announced an endpoint.
func (f *fixture) bare(agent string, port int) notice {
	f.Helper()
	n := notice{Port: port, Profile: filepath.Join(string(f.root), agent, "browser", "user-data"), Bin: f.bin}
	log, err := os.OpenFile(f.write(agent+"/browser/chrome.log", ""), os.O_WRONLY, 0)
	is.New(f).NoErr(err)
	defer log.Close()
	args := []string{"--headless", "--window-size=1280,900", "--no-first-run", fmt.Sprint("--remote-debugging-port=", port), "--user-data-dir=" + n.Profile, "about:blank"}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	cmd := exec.Command(f.bin, slices.Concat(quiet, args)...)
	cmd.Env, cmd.Stderr, f.launched = f.env, log, time.Now()
	is.New(f).NoErr(cmd.Start())
	go func() { _ = cmd.Wait() }()
	n.PID = &cmd.Process.Pid
	f.until("bare Chromium", func() bool { return strings.Contains(f.read(agent+"/browser/chrome.log"), "DevTools listening") })
	return n
}

func alive(pid int) bool {
	_, err := hermit.FindProcess(pid)
	return err == nil
}

// announcer stands in for Chrome where only the choice of port and flags is tested.
func (f *fixture) announcer() string {
	return f.write("announcer", `#!/bin/bash
printf '%s\n' "$@" >../args; env >../env
echo "DevTools listening on ws://127.0.0.1:${1#*=}/devtools/browser/$$" >&2
exec -a "$0" sleep 600
`)
}
