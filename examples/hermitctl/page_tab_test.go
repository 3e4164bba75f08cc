package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// usePage turns the page on, at a port that stays the same over a restart.
func (w *world) usePage() {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	is.New(w.t).NoErr(err)
	defer l.Close()
	w.write("hermit.toml", fmt.Sprintf("%s\n[web]\nlisten = %q\n", w.read("hermit.toml"), l.Addr()))
}

func (w *world) pageLink() string {
	words := strings.Fields(w.ok("web"))
	return words[len(words)-1]
}

// A pageTab is a real Chromium, used as a person would: by what it shows, with mouse and keys.
type pageTab struct {
	t   testing.TB
	ctx context.Context

	console *consoleLog
}

// A consoleLog has what the page has complained of.
type consoleLog struct {
	mu       sync.Mutex
	messages []chromedp.ConsoleMessage
}

func newPageTab(t testing.TB) pageTab {
	home, env := hermittest.Scratch(t)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(hermittest.Program(t, "chromium")),
		chromedp.NoInheritEnv, chromedp.Env(env...), chromedp.UserDataDir(filepath.Join(home, "profile")),
		chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Without a screen it would say that it has no mouse.
		chromedp.Flag("blink-settings", "primaryPointerType=4,availablePointerTypes=4,primaryHoverType=2,availableHoverTypes=2"))
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // so that it has stopped writing when its profile is removed
		cancel()
		stop()
	})
	is.New(t).NoErr(chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	p := pageTab{t: t, ctx: ctx, console: &consoleLog{}}
	messages := chromedp.Console(ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			p.console.mu.Lock()
			p.console.messages = append(p.console.messages, m)
			p.console.mu.Unlock()
		}
	}()
	return p
}

// quiet fails on anything in the console since its last call, which includes
// what the page's policy refused. The browser also logs each request that fails.
func (p pageTab) quiet(requestsMayFail bool) {
	p.t.Helper()
	p.console.mu.Lock()
	defer p.console.mu.Unlock()
	for _, m := range p.console.messages {
		if m.Source != "network" || !requestsMayFail {
			p.t.Errorf("the console has: %s (%s:%d)", m, m.URL, m.Line+1)
		}
	}
	p.console.messages = nil
}

func (p pageTab) do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

// pageScript puts the arguments in a script as JSON. In it, find is the last
// element that is drawn, matches a selector and has a text or label.
func pageScript(format string, args ...any) string {
	var quoted []any
	for _, arg := range args {
		data, _ := json.Marshal(arg)
		quoted = append(quoted, data)
	}
	return `{ const find = (selector, text = "") => [...document.querySelectorAll(selector)]
		.findLast((e) => e.checkVisibility() && (e.innerText + (e.ariaLabel ?? "")).includes(text));
		` + fmt.Sprintf(format, quoted...) + "}"
}

func evaluate[T any](p pageTab, format string, args ...any) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, chromedp.Evaluate[T](pageScript(format, args...), chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("%s: %v", format, err)
	}
	return result
}

func (p pageTab) run(format string, args ...any) {
	p.t.Helper()
	evaluate[bool](p, format+"; true", args...)
}

// until waits for an expression to be true.
func (p pageTab) until(format string, args ...any) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); !evaluate[bool](p, "Boolean("+format+")", args...); time.Sleep(30 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting for %s %q. The page shows:\n%s", format, args, evaluate[string](p, "document.body.innerText"))
		}
	}
}

func (p pageTab) sees(selector, text string) {
	p.t.Helper()
	p.until("find(%s, %s)", selector, text)
}

func (p pageTab) seesNo(selector, text string) {
	p.t.Helper()
	p.until("!find(%s, %s)", selector, text)
}

func (p pageTab) count(selector, text string) int {
	p.t.Helper()
	return evaluate[int](p, "[...document.querySelectorAll(%s)].filter((e) => e.innerText.includes(%s)).length", selector, text)
}

// press clicks an element, once it is at rest and nothing covers it.
func (p pageTab) press(selector, text string) {
	p.t.Helper()
	p.until(`(() => {
		const target = find(%s, %s), before = String(window.pressAt);
		if (!target) return false;
		target.scrollIntoView({ block: "nearest" });
		const box = target.getBoundingClientRect();
		window.pressAt = [box.x + box.width / 2, box.y + box.height / 2];
		return String(pressAt) === before && target.contains(document.elementFromPoint(...pressAt));
	})()`, selector, text)
	at := evaluate[[2]float64](p, "pressAt.splice(0)")
	p.do(chromedp.MouseClickXY(at[0], at[1]))
}

// write enters text where the focus is.
func (p pageTab) write(text string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	is.New(p.t).NoErr(err)
}

// key presses each key with its text, as a keyboard does. chromedp.KeyEvent would
// enter the text even if the page has taken the key.
func (p pageTab) key(keys string) {
	p.t.Helper()
	for _, r := range keys {
		k := kb.Keys[r]
		_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: k.Key, Text: k.Text, WindowsVirtualKeyCode: k.Windows})
		is.New(p.t).NoErr(err)
	}
}

// say sends a message from an agent's screen.
func (p pageTab) say(text string) {
	p.t.Helper()
	p.press("textarea", "")
	p.write(text)
	p.key(kb.Enter)
	p.until(`find("textarea").value === ""`)
}

// visit goes to a screen, and waits until it has replaced the last.
func (p pageTab) visit(path string) {
	p.t.Helper()
	p.until(`location.hash === %s ? !document.querySelector(".left") : (find("#screen > *").classList.add("left"), location.hash = %[1]s, false)`, "#/"+path)
}

// fits fails if the page scrolls sideways, or has a control with no name.
func (p pageTab) fits() {
	p.t.Helper()
	faults := evaluate[[]string](p, `[
		...[document.documentElement, ...document.querySelectorAll(".scroller")].filter((e) => e.scrollWidth > e.clientWidth),
		...[...document.querySelectorAll("a, button, input, select, textarea")]
			.filter((e) => e.checkVisibility() && !(e.ariaLabel || e.innerText || e.labels?.[0]?.innerText)),
	].map((e) => e.outerHTML.slice(0, 200))`)
	if len(faults) > 0 {
		p.t.Errorf("too wide, or with no name, at %s: %q", evaluate[string](p, "location.hash"), faults)
	}
}

func (p pageTab) choose(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.t.TempDir(), name)
	is.New(p.t).NoErr(os.WriteFile(path, []byte(content), 0o600))
	p.do(chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{path}, chromedp.NodeReady))
}
