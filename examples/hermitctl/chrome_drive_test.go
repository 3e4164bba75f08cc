//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/matryer/is"
	"pgregory.net/rapid"

	"github.com/hermitkit/hermitkit/chrome"
	"github.com/hermitkit/hermitkit/hermit"
)

// shop serves a login form, and behind it a page that renders late.
func shop(t testing.TB) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/":
			fmt.Fprint(w, `<!doctype html><title>Sign in</title><form method=post action=/home><label>User <input name=user></label>
				<button>Sign in</button></form><button onclick="textContent++">0</button>`)
		case "/home":
			fmt.Fprintf(w, `<!doctype html><title>Hello %s</title><body><script>setTimeout(() => { document.body.innerHTML =
				'<a href=/bill onclick="return confirm(title)" title="Sure?">Bill</a>'; rendered = performance.now() }, 400)</script>`, r.FormValue("user"))
		case "/bill":
			w.Header().Set("Content-Disposition", "attachment; filename=bill.txt")
			fmt.Fprint(w, "3 euros")
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(site.Close)
	return site.URL
}

func TestChromeIsDrivenCallByCall(t *testing.T) {
	t.Parallel()
	is, w, site := is.New(t), chromeWorld(t, 22810, "asst"), shop(t)
	w.refuses("Begin with `hermitctl chrome open asst URL`", "chrome", "snapshot", "asst")
	is.Equal(w.run("chrome", "open", "asst", "localhost:3000").code, 2)
	is.Equal(w.run("chrome", "screenshot", "asst", site).code, 2)

	is.Equal(w.ok("chrome", "open", "asst", site), `tab 1 "Sign in" `+site+"/\n")
	is.Equal(w.ok("chrome", "snapshot", "asst"), `page "Sign in" `+site+`/
  form
    textbox "User" @e1
    button "Sign in" @e2
  button "0" @e3
`)
	w.ok("chrome", "type", "asst", "@e1", "--", "-ann")
	is.Equal(w.ok("chrome", "click", "asst", "@e2"), `tab 1 "Hello -ann" `+site+"/home\n")
	w.refuses("stale reference: @e2", "chrome", "click", "asst", "@e2")
	is.True(strings.Contains(w.ok("chrome", "snapshot", "asst"), `link "Bill" @e4`))

	// The dialog outlasts the turn that met it, and its holder does not outlast the dialog.
	var turn hermit.Group
	is.True(turn.Run(t.Context(), w.command("chrome", "click", "asst", "@e4")) != nil)
	is.NoErr(turn.Kill())
	w.refuses("a dialog is open: confirm \"Sure?\". Answer it with `hermitctl chrome dialog asst accept`", "chrome", "snapshot", "asst")
	records, _ := filepath.Glob(filepath.Join(w.root, ".hermit/agents/asst/chrome/*.held"))
	is.Equal(len(records), 1)
	var held struct{ Holder hermit.Process }
	data, err := os.ReadFile(records[0])
	is.NoErr(err)
	is.NoErr(json.Unmarshal(data, &held))
	is.True(held.Holder.Alive())
	is.True(strings.HasSuffix(w.ok("chrome", "dialog", "asst", "accept"), "\ndownloaded "+w.root+"/asst/browser/downloads/bill.txt\n"))
	is.Equal(w.read("asst/browser/downloads/bill.txt"), "3 euros")
	for deadline := time.Now().Add(time.Minute); held.Holder.Alive(); time.Sleep(20 * time.Millisecond) {
		is.True(time.Now().Before(deadline))
	}

	is.Equal(w.ok("chrome", "eval", "asst", "({sum: 1 + 1, word: '茶'})"), `{"sum":2,"word":"茶"}`+"\n")
	w.ok("chrome", "screenshot", "asst", "tab.png")
	is.True(strings.HasPrefix(w.read("../tab.png"), "\x89PNG"))
	is.True(strings.HasSuffix(w.ok("chrome", "open", "asst", "--new-tab", site+"/none"), "\nthe server answered with status 404\n"))
	var page chrome.Page
	is.NoErr(json.Unmarshal([]byte(w.ok("chrome", "tab", "asst", "1", "--json")), &page))
	is.Equal(page.Title, "Hello -ann")
	is.Equal(w.ok("chrome", "close", "asst", "2"), `* tab 1 "Hello -ann" `+site+"/home\n")
	w.refuses("allow more with --timeout", "chrome", "wait", "asst", "Never", "--timeout", "1s")

	w.write("asst.toml", "role = 'impl'\n")
	w.as(hermit.Impl, "asst").ok("chrome", "scroll", "asst", "down", "--json")
	w.as(hermit.Impl, "other").refuses("not its own agent", "chrome", "snapshot", "asst")
}

func TestThePartsOfAnOutlineLoseNothing(t *testing.T) {
	lines := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 300), rapid.IntRange(0, 9000)), 1, 30)
	for seed := range 30 {
		var outline, joined string
		for _, length := range lines.Example(seed) {
			outline += "x" + strings.Repeat("茶", length) + "\n"
		}
		for n, more := 1, true; more; n++ {
			part, err := outlinePart(outline, n)
			is.New(t).NoErr(err)
			is.New(t).True(len(part) < 10100 && utf8.ValidString(part))
			part, _, more = strings.Cut(part, "… part")
			joined += part
		}
		is.New(t).True(strings.ReplaceAll(joined, "\n", "") == strings.ReplaceAll(outline, "\n", ""))
	}
}

// BenchmarkChromeAction times whole commands on a page that needs no time of its
// own, and a load less the time that the page reports. The target is 150 ms.
func BenchmarkChromeAction(b *testing.B) {
	w, site := chromeWorld(b, 22811, "asst"), shop(b)
	w.ok("chrome", "open", "asst", site)
	w.ok("chrome", "snapshot", "asst")
	for _, args := range [][]string{{"click", "asst", "@e3"}, {"type", "asst", "@e1", "ann@example.com"}, {"snapshot", "asst"}} {
		b.Run(args[0], func(b *testing.B) {
			for b.Loop() {
				w.ok(append([]string{"chrome"}, args...)...)
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms-over-page")
		})
	}
	b.Run("open", func(b *testing.B) {
		var over float64
		for i := 0; b.Loop(); i++ {
			began := time.Now()
			w.ok("chrome", "open", "asst", fmt.Sprint(site, "/home?user=", i))
			took := time.Since(began)
			var own float64 // from the start of the navigation until the page has rendered
			is.New(b).NoErr(json.Unmarshal([]byte(w.ok("chrome", "eval", "asst", "rendered")), &own))
			over += took.Seconds()*1000 - own
		}
		b.ReportMetric(over/float64(b.N), "ms-over-page")
	})
}
