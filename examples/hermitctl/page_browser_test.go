//go:build unix

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/matryer/is"
)

// bank has a field at the top left, and lets in whoever gives the password.
func bank(t testing.TB, password string) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		cookie, _ := r.Cookie("in")
		switch {
		case r.URL.Path == "/out":
			http.SetCookie(w, &http.Cookie{Name: "in", MaxAge: -1})
			fmt.Fprint(w, `<title>Goodbye</title><script>location = "/"</script>`)
		case r.FormValue("password") == password || cookie != nil:
			http.SetCookie(w, &http.Cookie{Name: "in", Value: "yes"})
			fmt.Fprint(w, `<title>Accounts `+markup+`</title><h1>Balance: 42</h1>`)
		default:
			fmt.Fprint(w, `<title>Sign in</title><body style="margin:0;background:#ff0"><form method=post onsubmit="return confirm('Sign in?')">
				<input name=password type=password placeholder=Password style="width:200px;height:80px"></form>`)
		}
	}))
	t.Cleanup(site.Close)
	return site.URL
}

// onCanvas waits until the view shows the bank's form at that width, and returns where its field is.
func (p pageTab) onCanvas(narrow bool) (x, y float64) {
	p.t.Helper()
	p.until(`(() => {
		const canvas = find("canvas");
		if (!canvas) return false;
		const copy = new OffscreenCanvas(1, 1).getContext("2d");
		copy.drawImage(canvas, -250, -200);
		const [red, , blue] = copy.getImageData(0, 0, 1, 1).data;
		return red > 200 && blue < 60 && (canvas.width < 400) === %s;
	})()`, narrow)
	at := evaluate[[2]float64](p, `const { x, y } = find("canvas").getBoundingClientRect(); [x + 20, y + 15]`)
	return at[0], at[1]
}

func TestTheOwnerLogsAnAgentInThroughThePage(t *testing.T) {
	t.Parallel()
	is, w, site := is.New(t), chromeWorld(t, 22820, "asst"), bank(t, "s3crét")
	w.usePage()
	w.up()
	p := newPageTab(t)
	p.do(chromedp.Navigate(w.pageLink()))
	p.sees("#screen > *", "")
	p.visit("agents/asst/browser")
	p.sees(".browser .empty", "is not running")
	is.Equal(w.chromePID("asst"), 0)
	p.press(".browser button", "Start the browser")

	goTo := func(address string) {
		p.press(".browser input", "Address")
		p.write(strings.TrimPrefix(address, "http://"))
		p.key("\r")
	}
	confirm := func() {
		p.sees(".browser-dialog", "Sign in?")
		p.press(".browser-dialog button", "OK")
		p.sees(".browser-tabs", "Accounts "+markup)
	}
	goTo(site)
	p.do(chromedp.MouseClickXY(p.onCanvas(false)))
	p.key("s3crx\b")
	p.run(`find("canvas").dispatchEvent(new KeyboardEvent("keydown", { key: "é" }))`) // chromedp has no such key
	p.key("t")
	p.key("\r")
	confirm()
	w.hasText(w.ok("chrome", "snapshot", "asst"), "Balance: 42")

	// On a phone: a finger, the typing bar, and a page that fits.
	p.do(chromedp.EmulateViewport(390, 844, chromedp.EmulateTouch), chromedp.Reload())
	goTo(site + "/out")
	x, y := p.onCanvas(true)
	for _, touch := range []input.DispatchTouchEventParams{
		{Type: "touchStart", TouchPoints: []*input.TouchPoint{{X: x, Y: y}}}, {Type: "touchEnd", TouchPoints: []*input.TouchPoint{}},
	} {
		_, err := chromedp.Call(p.ctx, input.DispatchTouchEvent, touch)
		is.NoErr(err)
	}
	p.press(".browser input", "Type into the page")
	p.write("s3crex")
	p.key("\b\b")
	p.write("ét")
	p.fits()
	p.press(".browser button", "Enter")
	confirm()

	p.visit("agents") // no one looks, so the agent has its browser as it was
	w.eventually("the view has ended", func() bool { return strings.Contains(w.ok("chrome", "eval", "asst", "innerWidth"), "1280") })
	is.True(!evaluate[bool](p, "Boolean(window.ran)"))
	p.quiet(false)
}

func TestASleepingRestrictedAgentsBrowserIsLeftAtADialog(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), chromeWorld(t, 22821, "asst")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><title>Asking</title><body style="height:90vh;background:#ff0"
			onclick="alert('First'); document.title = 'Sure: ' + confirm('Second')">`)
	}))
	t.Cleanup(site.Close)
	w.useCodex()
	w.write("asst.toml", "host = 'codex'") // with no role
	w.usePage()
	w.up()
	w.ok("hibernate", "asst")
	p := w.openPage()
	p.visit("agents/asst/browser")
	p.press(".browser button", "Start the browser")
	p.press(".browser input", "Address")
	p.write(site.URL)
	p.key("\r")
	p.do(chromedp.MouseClickXY(p.onCanvas(false)))
	p.sees(".browser-dialog", "First")
	p.press(".browser-dialog button", "OK")
	p.sees(".browser-dialog", "Second")

	p.visit("agents")
	p.visit("agents/asst/browser")
	p.press(".browser-dialog button", "Cancel the dialog")
	p.sees(".browser-tabs", "Sure: false")
	p.seesNo(".browser-dialog", "")
	p.onCanvas(false)
	is.Equal(p.count(".agent-title .pill", "Hibernated"), 1)
	p.quiet(false)
}
