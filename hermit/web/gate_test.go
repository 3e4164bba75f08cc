package web

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/hermit/screen"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

// A door is a running fleet with the agents a and b, as a stranger meets it.
type door struct {
	*is.I
	t      *testing.T
	root   hermit.Root
	keys   Keys
	url    string
	client *http.Client
	log    string
}

// A stillScreen shows one frame, and hands on its inputs.
type stillScreen chan screen.Input

func (s stillScreen) Watch(ctx context.Context, v screen.Viewer) error {
	for err := v.Show(screen.Frame{Width: 1}); err == nil; {
		select {
		case in := <-v.Inputs:
			s <- in
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

func newDoor(t *testing.T, settings string, parts ...fleet.Part) door {
	root := hermit.Root(t.TempDir())
	d := door{I: is.New(t), t: t, root: root, keys: Keys{root}, client: &http.Client{}, log: filepath.Join(t.TempDir(), "log")}
	config := fleet.Config{Root: root, Sections: []string{"web"}}
	d.NoErr(os.WriteFile(config.Path(""), []byte("[web]\nlisten = '127.0.0.1:0'\n"+settings), 0o600))
	for _, name := range []string{"a", "b"} {
		_, err := workspace.Create(config, workspace.Spec{Name: name})
		d.NoErr(err)
	}
	log, err := os.Create(d.log)
	d.NoErr(err)
	server, up := &Server{}, make(chan struct{})
	f := &fleet.Fleet{
		Config: config, Hosts: map[string]hermit.Host{"claude": &hermittest.Host{}}, Parts: append(parts, server),
		Log: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})), OnStart: func() { close(up) },
	}
	done := make(chan error, 1)
	go func() { done <- f.Run(t.Context()) }()
	select {
	case <-up:
	case err := <-done:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		d.NoErr(<-done)
		d.NoErr(log.Close())
	})
	d.url = fmt.Sprint("http://127.0.0.1:", server.site.Load().listener.port)
	return d
}

// open makes a request. Each header is "Name: value".
func (d door) open(route, secret, body string, headers ...string) *http.Response {
	method, path, _ := strings.Cut(route, " ")
	r, err := http.NewRequestWithContext(d.t.Context(), method, d.url+path, strings.NewReader(body))
	d.NoErr(err)
	if secret != "" {
		r.Header.Set("Authorization", "Bearer "+secret)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
		if name == "Host" {
			r.Host = value
		}
	}
	response, err := d.client.Do(r)
	d.NoErr(err)
	d.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (d door) expect(want int, route, secret, body string, headers ...string) {
	d.t.Helper()
	response := d.open(route, secret, body, headers...)
	defer response.Body.Close()
	if response.StatusCode != want {
		d.t.Errorf("%s with %q: status %d, want %d", route, headers, response.StatusCode, want)
	}
	for name := range response.Header {
		if strings.HasPrefix(name, "Access-Control-") || name == "Set-Cookie" {
			d.t.Errorf("%s answers with the header %s", route, name)
		}
	}
	d.Equal(response.Header.Get("Content-Security-Policy"), contentPolicy)
}

func (d door) token(k Key) string {
	secret, err := d.keys.AddToken(k)
	d.NoErr(err)
	return secret
}

func (d door) code() string {
	link, err := local.Client{Root: d.root}.Call(d.t.Context(), LinkOp, "")
	d.NoErr(err)
	address, code, _ := strings.Cut(link, "#login=")
	d.True(!strings.Contains(address, "?"))
	return code
}

func loginBody(code string) string { return `{"code": "` + code + `"}` }

func (d door) login() string {
	var answer struct{ Token string }
	d.NoErr(json.NewDecoder(d.open("POST /api/login", "", loginBody(d.code())).Body).Decode(&answer))
	return answer.Token
}

// guardedRoutes reads the routes from the source, so that none can be forgotten
// here. Each is for the agent a.
func guardedRoutes(t *testing.T) (routes []string) {
	files, _ := filepath.Glob("*.go")
	for _, name := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := os.ReadFile(name)
		is.New(t).NoErr(err)
		for _, found := range regexp.MustCompile(`pattern: +"([A-Z]+ /[^"]*)",`).FindAllSubmatch(source, -1) {
			if route := string(found[1]); !slices.Contains([]string{"GET /{$}", "GET /assets/{file...}", "POST /api/login"}, route) {
				routes = append(routes, regexp.MustCompile(`\{.*?\}`).ReplaceAllString(route, "a"))
			}
		}
	}
	is.New(t).True(slices.Contains(routes, "POST /api/logout"))
	return routes
}

// A route that any key with no limit reaches: the fleet has no browser to show.
const (
	probeRoute = "POST /api/agents/a/browser"
	reached    = http.StatusNotImplemented
)

func TestNoRouteOpensWithoutAKey(t *testing.T) {
	t.Parallel()
	d := newDoor(t, "")
	token, code := d.token(Key{Name: "all"}), d.code()
	d.expect(reached, probeRoute, token, "{}")
	for _, route := range guardedRoutes(t) {
		const no = http.StatusUnauthorized
		d.expect(no, route, "", "{}") // not on loopback either
		d.expect(no, route, "", "{}", "Authorization: Bearer ")
		d.expect(no, route, secretPrefix, "{}")
		d.expect(no, route, "", "{}", "X-Forwarded-For: 127.0.0.1", "X-Real-IP: 127.0.0.1")
		d.expect(no, route, "", "{}", "Cookie: token="+token)
		d.expect(no, route+"?token="+token+"&access_token="+token, "", "{}")
		d.expect(no, route, hashOf(token), "{}") // which an agent can read
		d.expect(no, route, code, "{}")
	}
}

func TestATokenHasOnlyTheRightsThatItWasGiven(t *testing.T) {
	t.Parallel()
	d := newDoor(t, "")
	reader, hook := d.token(Key{Name: "reader", ReadOnly: true}), d.token(Key{Name: "hook", SendTo: "b"})
	for _, route := range guardedRoutes(t) {
		d.expect(http.StatusForbidden, route, hook, `{"read_only": false, "send_to": "a"}`)
		if !strings.HasPrefix(route, "GET ") {
			d.expect(http.StatusForbidden, route, reader, `{"read_only": false}`)
		}
	}
	d.expect(http.StatusForbidden, "POST /api/agents/b/browser", hook, "{}")
	d.expect(http.StatusUnauthorized, "POST /api/login", "", loginBody(reader)) // a token is no link
	d.expect(http.StatusBadRequest, "POST /api/login", "", `{"code": "`+d.code()+`", "kind": "token"}`)
}

func TestOtherSitesAndNamesAreRefused(t *testing.T) {
	t.Parallel()
	d := newDoor(t, "url = 'https://box.example.org'")
	token := d.token(Key{Name: "all"})
	for _, route := range append(guardedRoutes(t), "POST /api/login") {
		for _, host := range []string{"rebound.example.com", "localhost.example.com", "0.0.0.0:80"} {
			d.expect(http.StatusMisdirectedRequest, route, token, "{}", "Host: "+host)
		}
		for _, from := range []string{
			"Origin: https://other.example.com", "Origin: null", "Origin: http://127.0.0.1:3000", "Origin: http://box.example.org",
			"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site",
		} {
			d.expect(http.StatusForbidden, route, token, "{}", from)
		}
	}
	d.expect(http.StatusMisdirectedRequest, "GET /", "", "", "Host: rebound.example.com")
	d.expect(http.StatusForbidden, "OPTIONS /api/agents", "", "", "Origin: https://other.example.com", "Access-Control-Request-Method: GET")
	d.expect(reached, probeRoute, token, "{}", "Origin: "+d.url, "Sec-Fetch-Site: same-origin")
	d.expect(reached, probeRoute, token, "{}", "Origin: https://box.example.org") // a proxy that replaces the Host
	d.expect(reached, probeRoute, token, "{}", "Host: box.example.org", "Origin: https://box.example.org")
	d.expect(reached, probeRoute, token, "{}", "Host: localhost:8000", "Origin: http://localhost:8000") // ssh -L
}

func TestALinkLogsOneBrowserInAndNoSecretIsStored(t *testing.T) {
	t.Parallel()
	d := newDoor(t, "")
	code := d.code()
	logins := make(chan string, 5)
	var tries sync.WaitGroup
	for range cap(logins) {
		tries.Go(func() {
			var answer struct{ Token string }
			if json.NewDecoder(d.open("POST /api/login", "", loginBody(code)).Body).Decode(&answer) == nil && answer.Token != "" {
				logins <- answer.Token
			}
		})
	}
	tries.Wait()
	d.Equal(len(logins), 1)
	login := <-logins
	d.expect(reached, probeRoute, login, "{}")

	secrets := []string{code, login, d.code(), d.token(Key{Name: "all"})}
	for _, top := range []string{string(d.root), d.log} {
		d.NoErr(filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path) // a folder or a socket has none
			if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(path+string(content), secret) }) {
				t.Errorf("%s has a secret", path)
			}
			return nil
		}))
	}
	d.expect(http.StatusOK, "POST /api/logout", login, "")
	d.expect(http.StatusUnauthorized, probeRoute, login, "{}")
	d.NoErr(d.keys.RevokeLogins())
	d.expect(http.StatusUnauthorized, "POST /api/login", "", loginBody(secrets[2]))
	d.expect(reached, probeRoute, secrets[3], "{}")
}

func TestLinksAndUnusedLoginsExpire(t *testing.T) {
	keys := Keys{hermit.Root(t.TempDir())}
	synctest.Test(t, func(t *testing.T) {
		is, g := is.New(t), newGuard(keys)
		holds := func(secret string) bool {
			k, err := g.find(secret)
			return err == nil && keys.noteUse(k) == nil
		}
		code, _ := keys.newLink()
		used, _ := keys.add(Key{Kind: Login})
		unused, _ := keys.add(Key{Kind: Login})
		token, _ := keys.AddToken(Key{Name: "ci"})
		time.Sleep(9 * time.Minute)
		is.True(holds(code))
		time.Sleep(2 * time.Minute)
		is.True(!holds(code))
		time.Sleep(29 * 24 * time.Hour)
		is.True(holds(used))
		time.Sleep(2 * 24 * time.Hour)
		is.True(holds(used) && holds(token) && !holds(unused))
	})
}

func TestGuessesAreLimitedAndLockNoOneOut(t *testing.T) {
	keys := Keys{hermit.Root(t.TempDir())}
	synctest.Test(t, func(t *testing.T) {
		is, g := is.New(t), newGuard(keys)
		token, _ := keys.AddToken(Key{Name: "known"})
		_, err := g.find(token)
		is.NoErr(err)
		looked := 0
		for range 1000 {
			if _, err := g.find(secretPrefix + rand.Text()); err == errNoKey { //nolint:errorlint // the other is a refusal
				looked++
			}
		}
		is.Equal(looked, guessBurst)
		_, err = g.find(token)
		is.NoErr(err)
		fresh, _ := keys.AddToken(Key{Name: "fresh"})
		time.Sleep(guessEvery)
		_, err = g.find(fresh)
		is.NoErr(err)
	})
}

func TestSizesAreLimited(t *testing.T) {
	t.Parallel()
	d := newDoor(t, "")
	d.expect(http.StatusRequestEntityTooLarge, "POST /api/login", "", loginBody(strings.Repeat("x", maxBody)))
	d.Equal(d.open("GET /", "", "", "X-Padding: "+strings.Repeat("x", 32<<10)).StatusCode, http.StatusRequestHeaderFieldsTooLarge)
}

func TestAViewIsItsKeysAloneAndEndsWithIt(t *testing.T) {
	t.Parallel()
	shown := make(stillScreen, 1)
	d := newDoor(t, "", fleet.PartFunc(func(_ context.Context, _ *fleet.Fleet, w *fleet.Wiring) error {
		w.Screen = func(fleet.Member) screen.Screen { return shown }
		return nil
	}))
	mine, other := d.token(Key{Name: "mine"}), d.login()
	body := d.open(probeRoute, mine, "{}").Body
	var first viewLine
	d.NoErr(json.NewDecoder(body).Decode(&first))
	const inputs = `[{"kind": "type", "text": "hi"}]`
	d.expect(http.StatusGone, probeRoute+"/"+first.View, other, inputs)
	d.expect(http.StatusOK, probeRoute+"/"+first.View, mine, inputs)
	d.Equal(<-shown, screen.Input{Kind: screen.Type, Text: "hi"})
	d.expect(http.StatusNotFound, "POST /api/agents/nobody/browser", mine, "{}")
	d.NoErr(d.keys.Revoke("mine"))
	_, err := io.Copy(io.Discard, body) // it ends
	d.NoErr(err)
}

func TestBeyondLoopbackNeedsTLSOrAProxy(t *testing.T) {
	for settings, want := range map[string]string{
		"listen = 'localhost:1'":     "",
		"listen = '[::1]:1'":         "",
		"listen = '19800'":           "an address and a port",
		"listen = '127.0.0.1:70000'": "an address and a port",
		"listen = ':1'":              "in the clear",
		"listen = '0.0.0.0:1'":       "in the clear",
		"listen = '192.0.2.1:1'":     "in the clear",
		"url = 'http://box'":         "in the clear",
		"url = 'https://u:p@box'":    "no user",
		"tls_cert = 'c'":             "give both",
		"lisen = '127.0.0.1:1'":      "lisen",

		"listen = '192.0.2.1:1'\nbehind_proxy = true":           "",
		"listen = '192.0.2.1:1'\ntls_cert = 'c'\ntls_key = 'k'": "",
		"listen = ':1'\nbehind_proxy = true":                    "names no host",
	} {
		config := fleet.Config{Root: hermit.Root(t.TempDir())}
		is.New(t).NoErr(os.WriteFile(config.Path(""), []byte("[web]\n"+settings), 0o600))
		if _, err := ReadSettings(config); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v, want %q", settings, err, want)
		}
	}
}

func TestThePageIsServedOverTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	is.New(t).NoErr(err)
	pair := filepath.Join(t.TempDir(), "pair.pem")
	is.New(t).NoErr(os.WriteFile(pair, bytes.Join([][]byte{
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}, nil), 0o600))
	d := newDoor(t, fmt.Sprintf("tls_cert = '%s'\ntls_key = '%[1]s'", pair))
	token := d.token(Key{Name: "all"})
	d.Equal(d.open(probeRoute, token, "{}").StatusCode, http.StatusBadRequest)
	d.url, d.client = strings.Replace(d.url, "http", "https", 1), lender.Client()
	d.expect(reached, probeRoute, token, "{}")
}
