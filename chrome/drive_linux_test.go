package chrome_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"
	"pgregory.net/rapid"

	"github.com/hermitkit/hermitkit/chrome"
)

// A visitor drives a real Chromium over a site whose pages the test writes.
type visitor struct {
	*testing.T
	*chrome.Browser
	ctx context.Context
	mux *http.ServeMux
	// site and other are one server under two names, which Chrome keeps in two processes.
	site, other string
}

func (v visitor) serve(path, html string) {
	v.mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html>", html)
	})
}

func (v visitor) show(path, html string) {
	v.Helper()
	v.serve(path, html)
	v.ok(v.Open(v.ctx, v.site+path))
}

func (v visitor) ok(p chrome.Page, err error) chrome.Page {
	v.Helper()
	if err != nil {
		v.Fatal(err)
	}
	return p
}

func (v visitor) fails(cause string) func(chrome.Page, error) {
	return func(_ chrome.Page, err error) {
		v.Helper()
		if err == nil || !strings.Contains(err.Error(), cause) {
			v.Fatalf("got the error %v, want %q", err, cause)
		}
	}
}

// sees returns the outline, which must have every one of lines.
func (v visitor) sees(lines ...string) string {
	v.Helper()
	outline, err := v.Snapshot(v.ctx)
	for _, line := range lines {
		if err == nil && !strings.Contains(outline, line) {
			err = fmt.Errorf("no %s in\n%s", line, outline)
		}
	}
	if err != nil {
		v.Fatal(err)
	}
	return outline
}

func (v visitor) ref(line string) string {
	v.Helper()
	outline := v.sees(line)
	m := regexp.MustCompile(regexp.QuoteMeta(line) + `.* (@e\d+)\n`).FindStringSubmatch(outline)
	if m == nil {
		v.Fatalf("no reference for %s in\n%s", line, outline)
	}
	return m[1]
}

func (v visitor) click(line string) chrome.Page {
	v.Helper()
	return v.ok(v.Click(v.ctx, v.ref(line)))
}

func (v visitor) eval(script string) string {
	v.Helper()
	value, p, err := v.Evaluate(v.ctx, script)
	v.ok(p, err)
	return string(value)
}

func TestDriving(t *testing.T) {
	t.Parallel()
	b, mux := withChromium(t, 1).browser("driver"), http.NewServeMux()
	b.Args = slices.Concat(lean, []string{"--site-per-process", "--host-resolver-rules=MAP other.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"})
	site := httptest.NewServer(mux)
	defer site.Close()
	defer site.CloseClientConnections()
	_, err := b.Snapshot(t.Context())
	is.New(t).True(errors.Is(err, chrome.ErrNotRunning))

	for _, part := range []struct {
		name string
		test func(visitor)
	}{
		{"login", testLogin}, {"outline", testOutline}, {"late", testLatePage}, {"controls", testControls}, {"text", testAnyText},
		{"frames", testFrames}, {"downloads", testDownloads}, {"dialogs", testDialogs}, {"tabs", testTabs}, {"view", testView},
		{"trouble", testTrouble},
	} {
		t.Run(part.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			v := visitor{t, b, ctx, mux, site.URL, strings.Replace(site.URL, "127.0.0.1", "other.test", 1)}
			defer func() {
				if t.Failed() { // so that the next part does not fail with it
					_ = b.CloseTab(t.Context(), 0)
				}
			}()
			part.test(v)
		})
	}
}

func testLogin(v visitor) {
	is := is.New(v)
	v.mux.HandleFunc("POST /session", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(300 * time.Millisecond)
		if r.FormValue("password") != `p"ä$s wörd` {
			http.Error(w, "wrong password", http.StatusForbidden)
			return
		}
		http.SetCookie(w, &http.Cookie{Name: "user", Value: r.FormValue("user")})
		http.Redirect(w, r, "/home", http.StatusSeeOther)
	})
	v.serve("/home", `<title>Home</title><h1 id=h></h1><button>Sign in</button><script>h.textContent = document.cookie</script>`)
	v.show("/login", `<title>Sign in</title><form method=post action=/session>
		<label>User <input name=user value=old></label> <label for=p>Password</label> <input id=p name=password type=password> <button>Sign in</button></form>`)
	user, password, button := v.ref(`textbox "User"`), v.ref(`textbox "Password"`), v.ref(`button "Sign in"`)
	v.ok(v.Type(v.ctx, user, "ann"))
	is.Equal(v.ok(v.Press(v.ctx, "Enter")).Status, http.StatusForbidden)
	is.Equal(v.ok(v.Back(v.ctx)).Title, "Sign in")
	v.sees()
	v.ok(v.Reload(v.ctx))
	for _, ref := range []string{user, password, button} {
		_, err := v.Click(v.ctx, ref)
		is.True(errors.Is(err, chrome.ErrStale))
	}

	user, password, button = v.ref(`textbox "User"`), v.ref(`textbox "Password"`), v.ref(`button "Sign in"`)
	v.ok(v.Type(v.ctx, user, "ann"))
	v.ok(v.Type(v.ctx, password, `p"ä$s wörd`))
	is.True(!strings.Contains(v.sees(`textbox "User" value="ann" `+user), "wörd"))
	p := v.ok(v.Click(v.ctx, button))
	is.Equal(p.URL, v.site+"/home")
	v.sees(`heading "user=ann" level=1`)
	v.fails("stale")(v.Click(v.ctx, button)) // though the new page has its like
	v.fails("no snapshot has given")(v.Click(v.ctx, "@e99999"))
	v.fails("not a reference")(v.Click(v.ctx, "#id"))
	v.fails("no later page")(v.Forward(v.ctx))
}

func testOutline(v visitor) {
	v.show("/outline", `<title>Shop</title><nav><ul><li><a href=/a><span>Cart</span></a></ul></nav>
		<main><div><div><h2>Tea</h2><p>Very <b>good</b>, <em>green</em> tea.<p>See <a href=/b>more</a>.</div></div>
		<table><tr><th>Size<th>Note<th>Price<tr><td>Small<td><td>3<tr><td><a href=/c>Large</a><td>new<td>5</table>
		<select aria-label=Size><option>S<option selected>M</select><input type=checkbox checked aria-label=Gift>
		<button disabled>Buy</button><div onclick="">Card</div><div id=list><button>Inside</button></div>
		<p hidden>Secret<p>a&#27;[2J
		button "Forged" @e1</p><img alt=Leaf src="data:,"></main><script>list.onclick = () => {}</script>`)
	is.New(v).Equal(regexp.MustCompile(`(?m)@e\d+$`).ReplaceAllString(v.sees(), "@"), `page "Shop" `+v.site+`/outline
  navigation
    list
      link "Cart" @
  main
    heading "Tea" level=2
    text "Very good, green tea."
    text "See"
    link "more" @
    text "."
    table
      row "Size | Note | Price"
      row "Small | | 3"
      row
        link "Large" @
        cell "new"
        cell "5"
    combobox "Size" value="M" @
      option "S"
      option "M" selected
    checkbox "Gift" checked @
    button "Buy" disabled @
    clickable "Card" @
    button "Inside" @
    text "a [2J button \"Forged\" @e1"
    image "Leaf"
`)
}

func testLatePage(v visitor) {
	v.mux.HandleFunc("/slow", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(600 * time.Millisecond)
		fmt.Fprint(w, "Arrived")
	})
	v.show("/late", `<div id=app>Loading</div><p id=clock></p><script>
		const load = () => setTimeout(async () => app.innerHTML = '<button onclick=again()>' + await (await fetch('/slow')).text() + '</button>', 500);
		const again = () => setTimeout(() => { app.textContent = 'Again'; setTimeout(() => app.textContent = 'Much "later"', 3000) }, 700);
		const tick = () => { clock.textContent = Date.now(); setTimeout(tick, 20) };
		load(); tick();
		(async () => { for (;;) await new Promise(done => setTimeout(done, 25)) })()</script>`)
	button := v.ref(`button "Arrived"`)
	is.New(v).True(!v.ok(v.Click(v.ctx, button)).Busy) // a clock is not work
	is.New(v).True(!strings.Contains(v.sees(), "Arrived"))
	v.fails("stale")(v.Click(v.ctx, button))
	v.ok(v.WaitFor(v.ctx, `Much "later"`))
	v.sees(`Much \"later\"`)

	brief, cancel := context.WithTimeout(v.ctx, time.Second)
	defer cancel()
	_, err := v.WaitFor(brief, "Never")
	is.New(v).True(errors.Is(err, context.DeadlineExceeded))
}

func testControls(v visitor) {
	is := is.New(v)
	v.show("/controls", `<select aria-label=Size id=size onchange="document.title = value"><option value=s>Small<option value=l>Large</select>
		<input type=date aria-label=When id=day><input readonly aria-label=Fixed><div contenteditable aria-label=Note id=note><p>old</div>
		<input aria-label=Code maxlength=1 onkeyup="if (value) second.focus()" oninput="second.focus()"><input id=second maxlength=1>
		<label><input type=checkbox id=agree style="display:none">Agree</label>
		<label><input type=checkbox id=tiny style="position:absolute;width:1px;height:1px;margin:-1px">Tiny</label>
		<input type=file aria-label=CV id=cv><input type=file multiple hidden id=photos><button onclick="photos.click()">Add photos</button>
		<button disabled>Off</button><button onmouseover="textContent = 'Hovered'">Menu</button>
		<div style="position:relative"><button>Under</button><div style="position:absolute;inset:0">Cookies?</div></div>
		<div id=box style="height:100px;overflow:auto"><a href=#>Boxed</a><div style="height:900px"></div></div>
		<div style="height:3000px"></div><button onclick="textContent = event.isTrusted">Far</button>`)
	size := v.ref(`combobox "Size"`)
	is.Equal(v.ok(v.Select(v.ctx, size, "Large")).Title, "l")
	v.fails(`only ["Small","Large"]`)(v.Select(v.ctx, size, "Huge"))
	v.fails("use select")(v.Click(v.ctx, size))
	v.fails("not a text field")(v.Type(v.ctx, size, "x"))
	v.ok(v.Type(v.ctx, v.ref(`datefield "When"`), "2031-02-03"))
	v.fails("such as 2030-12-31")(v.Type(v.ctx, v.ref(`datefield "When"`), "tomorrow"))
	v.fails("read-only")(v.Type(v.ctx, v.ref(`textbox "Fixed"`), "x"))
	v.ok(v.Type(v.ctx, v.ref(`textbox "Code"`), "42"))
	v.ok(v.Type(v.ctx, v.ref(`textbox "Note"`), "draft"))
	v.ok(v.Press(v.ctx, "ctrl+A", "Shift+n", "é", "Space", "+", "x", "Backspace"))
	v.fails("not a key")(v.Press(v.ctx, "Hello"))
	v.click(`clickable "Agree"`)
	v.click(`checkbox "Tiny"`)
	is.Equal(v.eval(`[day.value, second.value, note.textContent, agree.checked, tiny.checked].join()`), `"2031-02-03,2,Né +,true,true"`)

	file := filepath.Join(v.TempDir(), "my cv.txt")
	is.NoErr(os.WriteFile(file, []byte("hire me"), 0o600))
	v.ok(v.Upload(v.ctx, v.ref(`button "CV`), file))
	v.fails("takes one file")(v.Upload(v.ctx, v.ref(`button "CV`), file, file))
	v.fails("no such file")(v.Upload(v.ctx, v.ref(`button "CV`), file+"x"))
	v.fails("use upload")(v.Click(v.ctx, v.ref(`button "Add photos"`)))
	v.ok(v.Upload(v.ctx, v.ref(`button "Add photos"`), file, file))
	is.Equal(v.eval(`({text: await cv.files[0].text(), photos: photos.files.length})`), `{"text":"hire me","photos":2}`)

	v.fails("is disabled")(v.Click(v.ctx, v.ref(`button "Off"`)))
	v.fails(`covered by <div> "Cookies?"`)(v.Click(v.ctx, v.ref(`button "Under"`)))
	v.ok(v.Hover(v.ctx, v.ref(`button "Menu"`)))
	v.ok(v.Scroll(v.ctx, v.ref(`link "Boxed"`), chrome.Down))
	v.ok(v.Scroll(v.ctx, "", chrome.Bottom))
	is.Equal(v.eval(`[box.scrollTop, scrollY > 2000]`), `[90,true]`)
	v.ok(v.Scroll(v.ctx, "", chrome.Top))
	v.fails("not a direction")(v.Scroll(v.ctx, "", "away"))
	v.click(`button "Far"`)
	v.sees(`button "true"`, `button "Hovered"`)

	for _, whole := range []bool{false, true} {
		shot, err := v.Capture(v.ctx, whole)
		is.NoErr(err)
		size, err := png.DecodeConfig(bytes.NewReader(shot))
		is.NoErr(err)
		is.True(size.Width > 1200)
		is.Equal(size.Height > 3000, whole)
	}
	is.Equal(v.eval(`Promise.resolve(1)`)+v.eval(`undefined`)+v.eval(`0/0`)+v.eval(`second`), `1null"NaN""<input id=\"second\" maxlength=\"1\">"`)
	_, p, err := v.Evaluate(v.ctx, "nothing()")
	v.fails("ReferenceError: nothing is not defined")(p, err)
}

func testAnyText(v visitor) {
	v.show("/text", `<textarea aria-label=Text id=field>old</textarea>`)
	ref := v.ref(`textbox "Text"`)
	texts := rapid.StringOfN(rapid.RuneFrom([]rune("aZ7 ~\"'\\<&$-\n\té\u0301字😀")), 0, 14, -1)
	for seed := range 12 {
		want := texts.Example(seed)
		v.ok(v.Type(v.ctx, ref, want))
		var got string
		is.New(v).NoErr(json.Unmarshal([]byte(v.eval("field.value")), &got))
		is.New(v).Equal(got, want)
	}
}

func testFrames(v visitor) {
	form := func(name string) string {
		return fmt.Sprintf(`<input aria-label="%s field"><button onclick="textContent = '%[1]s got ' + previousSibling.value">%[1]s button</button>`, name)
	}
	v.serve("/same", form("same"))
	v.serve("/nested", form("nested"))
	v.serve("/next", `<script>setTimeout(() => document.write('Next step'), 300)</script>`)
	v.serve("/cross", form("cross")+`<a href=/next>Go on</a><iframe src="`+v.site+`/nested"></iframe>`)
	v.show("/frames", `<div><template shadowrootmode=open>`+form("open")+`<button onclick="document.title = 'slot'"><slot></slot></button></template><b>Slotted</b></div>
		<div><template shadowrootmode=closed>`+form("closed")+`</template></div>
		<iframe title=Near src=/same style="margin:40px"></iframe><div style="height:2000px"></div>
		<iframe title=Far height=300 src="`+v.other+`/cross" style="margin:70px"></iframe>`)
	for _, name := range []string{"open", "closed", "same", "cross", "nested"} {
		v.ok(v.Type(v.ctx, v.ref(name+` field"`), "some word"))
		v.ok(v.Press(v.ctx, "s"))
		v.click(name + ` button"`)
		v.sees(name + " got some words")
	}
	is.New(v).Equal(v.click(`button "Slotted"`).Title, "slot")
	v.sees("  iframe \"Far\"\n    textbox \"cross field\"", "    iframe\n      textbox \"nested field\"")
	old, kept := v.ref(`cross field"`), v.ref(`same field"`)
	v.click(`link "Go on"`)
	v.sees("Next step")
	v.fails("stale")(v.Type(v.ctx, old, "x"))
	v.ok(v.Type(v.ctx, kept, "x"))
	v.eval(`document.body.insertAdjacentHTML('beforeend', '<div style="position:fixed;inset:0">Cookies?</div>')`)
	v.fails(`covered by <div> "Cookies?"`)(v.Click(v.ctx, kept))
}

func testDownloads(v visitor) {
	is := is.New(v)
	rest, served := make(chan struct{}), 0
	v.mux.HandleFunc("/file/{kind}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Disposition", `attachment; filename="`+r.PathValue("kind")+`.csv"`)
		w.Header().Set("Content-Type", "text/csv")
		switch r.PathValue("kind") {
		case "report":
			served++
			fmt.Fprint(w, "copy ", served)
		case "broken":
			w.Header().Set("Content-Length", "100000")
			fmt.Fprint(w, strings.Repeat("x", 5000))
		case "large":
			fmt.Fprint(w, strings.Repeat("x", 5000))
			_ = http.NewResponseController(w).Flush()
			select {
			case <-rest:
			case <-r.Context().Done():
			}
		}
	})
	v.show("/files", `<title>Files</title><a href=/file/report>Report</a> <a href=/file/report target=_blank>Apart</a>
		<a href="data:text/plain,copy 3" download=made.txt>Made</a> <a href=/file/broken>Broken</a>`)
	folder := filepath.Join(v.Agent.Dir(), "browser", "downloads")
	for i, link := range [][2]string{{"Report", "report.csv"}, {"Apart", "report (1).csv"}, {"Made", "made.txt"}} {
		p := v.click(link[0])
		is.Equal(p.Title, "Files")
		is.Equal(p.Downloads, []string{filepath.Join(folder, link[1])})
		data, err := os.ReadFile(p.Downloads[0])
		is.NoErr(err)
		is.Equal(string(data), fmt.Sprint("copy ", i+1))
	}
	v.fails(`the download of "broken.csv" failed`)(v.Click(v.ctx, v.ref("Broken")))

	brief, cancel := context.WithTimeout(v.ctx, 10*time.Second)
	defer cancel()
	is.Equal(v.ok(v.Open(brief, v.site+"/file/large")).Downloading, []string{"large.csv"})
	close(rest)
	var p chrome.Page
	for len(p.Downloads) == 0 {
		p = v.ok(v.WaitFor(v.ctx, "Files"))
	}
	is.Equal(p.Downloads, []string{filepath.Join(folder, "large.csv")})
}

func testDialogs(v visitor) {
	is := is.New(v)
	asked := make(chan struct{})
	v.mux.HandleFunc("/hold", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-asked:
		case <-r.Context().Done():
		}
	})
	v.mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(200 * time.Millisecond)
		_, _ = io.Copy(w, r.Body)
	})
	v.show("/dialogs", `<script>const save = async body => document.title = await (await fetch('/echo', {method: 'POST', body})).text()</script>
		<button onclick="save(confirm('Delete?'))">Delete</button>
		<button onclick="alert('First'); save(prompt('Name?', 'ann'))">Rename</button>
		<button onclick="onbeforeunload = e => e.preventDefault()">Guard</button>`)
	remove, rename := v.ref(`"Delete"`), v.ref(`"Rename"`)
	v.fails("no dialog is open")(v.Accept(v.ctx, ""))

	_, err := v.Click(v.ctx, remove)
	dialog, ok := errors.AsType[*chrome.DialogError](err)
	is.True(ok && dialog.Kind == "confirm" && dialog.Message == "Delete?")
	v.fails(`a dialog is open: confirm "Delete?"`)(v.Click(v.ctx, rename))
	v.fails(`a dialog is open`)(v.Open(v.ctx, v.site))
	is.Equal(v.ok(v.Accept(v.ctx, "")).Title, "true")
	dialog.Wait()
	v.fails("Delete?")(v.Click(v.ctx, remove))
	is.Equal(v.ok(v.Dismiss(v.ctx)).Title, "false")
	for text, want := range map[string]string{"": "ann", "bob": "bob"} {
		v.fails(`alert "First"`)(v.Click(v.ctx, rename))
		v.fails(`prompt "Name?"`)(v.Accept(v.ctx, ""))
		is.Equal(v.ok(v.Accept(v.ctx, text)).Title, want)
	}

	// One that opens between two calls. An image is not waited for.
	v.eval(`location.hash = 'route'; Object.assign(new Image, {onerror: () => save('late ' + confirm('Still there?')), src: '/hold'}); 0`)
	close(asked)
	for err = nil; err == nil; {
		time.Sleep(time.Second)
		_, err = v.Snapshot(v.ctx)
	}
	is.True(strings.Contains(err.Error(), "a dialog is open"))
	is.Equal(v.ok(v.Dismiss(v.ctx)).URL, v.site+"/dialogs#route")
	v.ok(v.WaitFor(v.ctx, "late false"))

	v.click(`"Guard"`)
	v.serve("/away", "<title>Away</title>")
	v.fails("beforeunload")(v.Open(v.ctx, v.site+"/away"))
	is.Equal(v.ok(v.Dismiss(v.ctx)).Title, "late false")
	v.fails("beforeunload")(v.Open(v.ctx, v.site+"/away"))
	is.Equal(v.ok(v.Accept(v.ctx, "")).Title, "Away")

	v.serve("/greets", "<script>alert('Hello')</script>")
	_, err = v.Open(v.ctx, v.site+"/greets")
	dialog, ok = errors.AsType[*chrome.DialogError](err)
	is.True(ok)
	is.NoErr(v.CloseTab(v.ctx, 0))
	dialog.Wait()
}

func testTabs(v visitor) {
	is := is.New(v)
	v.serve("/popup", `<title>Popup</title><button onclick="window.close()">Done</button>`)
	v.show("/opener", `<title>Opener</title><a href=/popup target=_blank>Link</a><button onclick="window.open('/popup', '', 'popup')">Window</button>`)
	link := v.ref(`"Link"`)
	first := v.ok(v.Hover(v.ctx, link)).Number
	is.Equal(v.click(`"Window"`).Title, "Popup")
	is.Equal(v.click(`"Done"`).Number, first)

	second := v.ok(v.Click(v.ctx, link))
	is.Equal(second.Title, "Popup")
	v.fails(fmt.Sprintf("is in tab %d", first))(v.Click(v.ctx, link))
	third := v.ok(v.OpenTab(v.ctx, v.site+"/popup")).Number
	is.Equal(v.ok(v.SwitchTab(v.ctx, first)).Title, "Opener")
	v.ok(v.Hover(v.ctx, link))
	is.NoErr(v.CloseTab(v.ctx, third))
	v.fails("there is no tab")(v.SwitchTab(v.ctx, third))
	tabs, err := v.Tabs(v.ctx)
	is.NoErr(err)
	is.Equal(tabs, []chrome.Tab{
		{Number: first, Title: "Opener", URL: v.site + "/opener", Current: true},
		{Number: second.Number, Title: "Popup", URL: v.site + "/popup"},
	})
	is.NoErr(v.CloseTab(v.ctx, 0))
	is.NoErr(v.CloseTab(v.ctx, 0))
	v.sees("about:blank")
}

func testTrouble(v visitor) {
	is := is.New(v)
	v.mux.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	v.show("/trouble", `<a href=/drop>Dead</a>`)
	v.fails("/drop: net::ERR_EMPTY_RESPONSE")(v.Click(v.ctx, v.ref("Dead")))
	v.fails("/drop: net::ERR_EMPTY_RESPONSE")(v.Open(v.ctx, v.site+"/drop"))

	v.ok(v.Open(v.ctx, v.site+"/trouble")) // an error page may load itself again, crashed or not
	_, _ = v.Open(v.ctx, "chrome://crash")
	var err error
	for began := time.Now(); err == nil && time.Since(began) < 20*time.Second; { // the crash takes a moment
		_, err = v.Snapshot(v.ctx)
	}
	v.fails("crashed")(chrome.Page{}, err)
	v.ok(v.Open(v.ctx, v.site+"/trouble"))

	brief, cancel := context.WithTimeout(v.ctx, 2*time.Second)
	defer cancel()
	_, _, err = v.Evaluate(brief, "for (;;);")
	is.True(err != nil)
	old := v.ref("Dead")

	_, err = v.Restart(v.ctx)
	is.NoErr(err)
	is.Equal(v.ok(v.Open(v.ctx, v.site+"/trouble")).Number, 1)
	is.True(v.ref("Dead") != old)
	v.fails("stale")(v.Click(v.ctx, old))
}
