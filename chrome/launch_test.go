package chrome

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/matryer/is"
)

const goodLog = "[1:ERROR:dbus] noise\n\nDevTools listening on ws://127.0.0.1:1990/devtools/browser/id\r\nmore\n"

func TestAnnounced(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	for cut := range strings.Index(goodLog, "\r") { // a line that is half written says nothing yet
		url, err := announced([]byte(goodLog[:cut]), 1990)
		is.True(url == "" && err == nil)
	}
	url, err := announced([]byte(goodLog), 1990)
	is.NoErr(err)
	is.Equal(url, "ws://127.0.0.1:1990/devtools/browser/id")
	for _, log := range []string{
		strings.Replace(goodLog, "127.0.0.1", "[::1]", 1),
		strings.Replace(goodLog, "1990", "19900", 1),
		"[1:ERROR:devtools_http_handler.cc] Cannot start http server for devtools.\n",
	} {
		_, err := announced([]byte(log), 1990)
		is.True(errors.Is(err, errPortLost))
	}
}

func FuzzAnnounced(f *testing.F) {
	f.Add([]byte(goodLog))
	f.Add([]byte("DevTools listening on ws://127.0.0.1:1990@example.com/devtools/browser/id\n"))
	f.Fuzz(func(t *testing.T, log []byte) {
		if url, _ := announced(log, 1990); url != "" && !strings.HasPrefix(url, "ws://127.0.0.1:1990/") {
			t.Fatalf("accepted %q", url)
		}
	})
}

func TestInstalls(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	env := map[string]string{"HOME": "/Users/u", "LocalAppData": `C:\Users\u\AppData\Local`}
	getenv := func(name string) string { return env[name] }
	is.Equal(installs("linux", getenv)[0], "google-chrome")
	is.Equal(installs("darwin", getenv)[0], "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")
	is.True(slices.Contains(installs("darwin", getenv), "/Users/u/Applications/Chromium.app/Contents/MacOS/Chromium"))
	is.Equal(installs("windows", getenv)[0], `C:\Users\u\AppData\Local\Google\Chrome\Application\chrome.exe`)
}
