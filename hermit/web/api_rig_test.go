package web

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/status"
)

type (
	modelStep = hermittest.Step
	modelCall = hermittest.Call
)

// An apiRig is a fleet on a scripted host, with a chat service and the page.
type apiRig struct {
	*is.I
	t    testing.TB
	ctx  context.Context
	root hermit.Root
	host *hermittest.Host
	// chat is nil for a fleet that has only the page. The owner's ID there is "7".
	chat   *hermittest.Channel
	parts  []fleet.Part
	fleet  *fleet.Fleet
	url    string
	client *http.Client
	stop   func()
	// login is the owner's, and token has no limit.
	login, token string
}

func newAPIRig(t testing.TB, agents ...string) *apiRig {
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	home, _ := hermittest.Scratch(t)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	r := &apiRig{I: is.New(t), t: t, ctx: ctx, root: hermit.Root(home), host: &hermittest.Host{Priced: true}, chat: &hermittest.Channel{}}
	r.client = &http.Client{Transport: &http.Transport{}}
	r.NoErr(r.root.Init())
	r.write("hermit.toml", "stream = true\nfollow_up = 'steer'\n[web]\nlisten = '127.0.0.1:0'\n")
	for _, name := range agents {
		r.add(name, "")
	}
	var err error
	r.login, err = Keys{r.root}.add(Key{Kind: Login})
	r.NoErr(err)
	r.token = r.newToken(Key{Name: "script"})
	return r
}

func (r *apiRig) write(name, content string) string {
	path := filepath.Join(string(r.root), name)
	r.NoErr(os.MkdirAll(filepath.Dir(path), 0o700))
	r.NoErr(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (r *apiRig) add(agent, settings string) {
	r.NoErr(os.MkdirAll(filepath.Join(string(r.root), agent), 0o700))
	r.write(agent+".toml", settings)
}

func (r *apiRig) newToken(k Key) string {
	secret, err := Keys{r.root}.AddToken(k)
	r.NoErr(err)
	return secret
}

// start runs a fleet, after stopping the last.
func (r *apiRig) start() *apiRig {
	if r.stop != nil {
		r.stop()
	}
	j := &journal.Journal{Root: r.root}
	server, up := &Server{Journal: j}, make(chan struct{})
	limits := &budget.Part{}
	parts := slices.Concat([]fleet.Part{limits, journal.Part{Journal: j}, schedule.Part{}, status.Part{}, server}, r.parts)
	config := fleet.Config{Root: r.root, Sections: fleet.Sections(parts...)}
	limits.Keeper = budget.New(config, j)
	server.Budget = limits.Keeper
	f := &fleet.Fleet{Config: config, Parts: parts, Hosts: map[string]hermit.Host{"claude": r.host}, OnStart: func() { close(up) }}
	if r.chat != nil {
		f.Services = []fleet.Service{{Name: "chat", Channel: r.chat, Allow: []string{"7"}}}
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- f.Run(ctx) }()
	select {
	case <-up:
	case err := <-done:
		r.t.Fatal(err)
	}
	r.stop = sync.OnceFunc(func() {
		cancel()
		r.NoErr(<-done)
		r.client.CloseIdleConnections()
	})
	r.t.Cleanup(r.stop)
	r.fleet = f
	r.url = fmt.Sprint("http://127.0.0.1:", server.site.Load().listener.port)
	return r
}

// request makes one such as "GET /api/agents". Each header is "Name: value".
func (r *apiRig) request(secret, route string, body io.Reader, headers ...string) *http.Response {
	r.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(r.ctx, method, r.url+path, body)
	r.NoErr(err)
	request.Header.Set("Authorization", "Bearer "+secret)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := r.client.Do(request)
	r.NoErr(err)
	return response
}

// call returns the body of an answer, which must have that status.
func (r *apiRig) call(want int, secret, route, body string, headers ...string) string {
	r.t.Helper()
	response := r.request(secret, route, strings.NewReader(body), headers...)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	r.NoErr(err)
	if response.StatusCode != want {
		r.t.Fatalf("%s: status %d, want %d: %.500s", route, response.StatusCode, want, data)
	}
	return string(data)
}

func decoded[T any](r *apiRig, data string) (v T) {
	r.t.Helper()
	r.NoErr(json.Unmarshal([]byte(data), &v))
	return v
}

func encoded[T any](v T) string { return string(newEvent("", v).data) }

func fetched[T any](r *apiRig, path string) T {
	r.t.Helper()
	return decoded[T](r, r.call(http.StatusOK, r.login, "GET "+path, ""))
}

// send is a script's message.
func (r *apiRig) send(want int, secret, agent string, body sendRequest) receipt {
	r.t.Helper()
	return decoded[receipt](r, r.call(want, secret, "POST /api/agents/"+agent+"/messages", encoded(body)))
}

// say writes on the page.
func (r *apiRig) say(agent string, body sendRequest) receipt {
	r.t.Helper()
	return decoded[receipt](r, r.call(http.StatusAccepted, r.login, "POST /api/agents/"+agent+"/chat", encoded(body)))
}

func (r *apiRig) act(path string) string {
	r.t.Helper()
	return decoded[result](r, r.call(http.StatusOK, r.login, "POST "+path, "")).Text
}

func (r *apiRig) until(what string, happened func() bool) {
	r.t.Helper()
	for !happened() {
		if r.ctx.Err() != nil {
			r.t.Fatal("gave up waiting until " + what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *apiRig) has(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Fatalf("%.2000q lacks %q", text, part)
		}
	}
}

func (r *apiRig) needs() []need { return fetched[needList](r, "/api/needs").Needs }

// need waits for one of that kind.
func (r *apiRig) need(kind string) (found need) {
	r.t.Helper()
	r.until("there is a need of the kind "+kind, func() bool {
		return slices.ContainsFunc(r.needs(), func(n need) bool { found = n; return n.Kind == kind })
	})
	return found
}

func (r *apiRig) settle(want int, secret string, n need, a answer) string {
	r.t.Helper()
	return r.call(want, secret, "POST /api/needs/"+n.ID, encoded(a))
}

// entry waits for one of that kind whose text has text.
func (r *apiRig) entry(agent string, kind journal.Kind, text string) (found entry) {
	r.t.Helper()
	r.until(fmt.Sprintf("%s has a %s with %q", agent, kind, text), func() bool {
		return slices.ContainsFunc(fetched[entryPage](r, "/api/agents/"+agent+"/entries?tree=1").Entries, func(e entry) bool {
			found = e
			return e.Kind == kind && strings.Contains(e.Text, text)
		})
	})
	return found
}

// inChat waits for a message in the chat that has text.
func (r *apiRig) inChat(text string) hermittest.Delivery {
	r.t.Helper()
	d, err := r.chat.Wait(r.ctx, func(d hermittest.Delivery) bool { return strings.Contains(d.Text, text) })
	r.NoErr(err)
	return d
}

// An eventFeed reads server-sent events.
type eventFeed struct {
	r     *apiRig
	lines *bufio.Reader
}

func (r *apiRig) feed(secret, route, body string) eventFeed {
	r.t.Helper()
	response := r.request(secret, route, strings.NewReader(body))
	r.t.Cleanup(func() { response.Body.Close() })
	r.Equal(response.Header.Get("Content-Type"), "text/event-stream")
	return eventFeed{r, bufio.NewReader(response.Body)}
}

func (r *apiRig) events(query string) eventFeed {
	r.t.Helper()
	f := r.feed(r.login, "GET /api/events"+query, "")
	f.await(eventReady)
	return f
}

// next returns no name at the end of the stream.
func (f eventFeed) next() (name, data string) {
	for {
		line, err := f.lines.ReadString('\n')
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		switch {
		case err != nil:
			return "", ""
		case field == "event":
			name = value
		case field == "data":
			return name, value
		}
	}
}

// await passes over events until one has that name, and data with all of parts.
func (f eventFeed) await(want string, parts ...string) string {
	f.r.t.Helper()
	for {
		name, data := f.next()
		if name == "" {
			f.r.t.Fatalf("the stream ended with no %s that has %q", want, parts)
		}
		if name == want && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(data, part) }) {
			return data
		}
	}
}
