package main

import (
	"bufio"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
)

// newMachine returns a world whose root is a machine of the server's cluster.
func newMachine(t testing.TB, server *clustertest.Server, name string) *world {
	w := newWorld(t)
	server.Enrol(hermit.Root(w.root), name)
	return w
}

// says requires an exit code, and words among all that a command printed.
func (o outcome) says(t testing.TB, code int, words ...string) {
	t.Helper()
	for _, word := range words {
		if o.code != code || !strings.Contains(o.stdout+o.stderr, word) {
			t.Errorf("want exit %d and %q, got %d:\n%s%s", code, word, o.code, o.stdout, o.stderr)
		}
	}
}

func (w *world) awaitStatus(words string) {
	w.t.Helper()
	w.eventually("status says "+words, func() bool { return strings.Contains(strings.Join(strings.Fields(w.ok("status")), " "), words) })
}

func TestThePageShowsAnotherMachinesAgent(t *testing.T) {
	t.Parallel()
	is, server := is.New(t), new(clustertest.Server)
	server.Start(t)
	home, laptop := newMachine(t, server, "home"), newMachine(t, server, "laptop")
	home.useEcho()
	home.turnAPIOn()
	home.newQuiet("asst")
	laptop.useEcho()
	laptop.newQuiet("coder")
	home.up()
	laptopFleet := laptop.up()
	home.awaitStatus("coder laptop claude")
	page := home.apiAs("")
	has := func(route, words string) bool { return strings.Contains(page.call("GET /api/"+route, nil), words) }
	is.True(has("agents", `"name":"coder","machine":"laptop"`))
	is.True(has("agents/asst", `"machine":"home"`))

	request, err := http.NewRequestWithContext(home.waiting(), http.MethodGet, page.address+"/api/events?agent=coder", nil)
	is.NoErr(err)
	request.Header.Set("Authorization", "Bearer "+page.token)
	response, err := http.DefaultClient.Do(request)
	is.NoErr(err)
	defer response.Body.Close()
	laptop.ok("send", "coder", "typed there")
	events := bufio.NewScanner(response.Body)
	for !strings.Contains(events.Text(), "typed there") {
		is.True(events.Scan()) // until the entry comes
	}
	is.True(has("agents/coder/entries", "typed there"))
	is.True(has("usage", `"agent":"coder"`))

	laptopFleet.stop()
	is.True(has("agents/coder", `"state":"away"`))
	is.True(has("usage", "what laptop has spent is left out"))
	server.Kill()
	home.eventually("the page says so", func() bool { return has("needs", "server is unreachable") })
	is.True(has("agents", `"name":"asst"`))
}

func TestTwoMachinesFromNothing(t *testing.T) {
	t.Parallel()
	is, server := is.New(t), new(clustertest.Server)
	server.Start(t)
	home, laptop := newMachine(t, server, "home"), newMachine(t, server, "laptop")
	home.useEcho()
	laptop.useEcho()
	laptop.ok("cluster", "login", "--remove")
	laptop.run("cluster", "login", server.Credentials()).says(t, 2, "on standard input")
	laptop.pipe("hermit:wrong\n", "cluster", "login").says(t, 1, "refuses these credentials")
	laptop.pipe(server.Credentials()+"\r\n", "cluster", "login").says(t, 0, "accepts them")

	homeFleet := home.up()
	laptop.awaitStatus("asst home")
	laptopFleet := laptop.up()
	laptopFleet.expect("Created the agent asst-laptop")
	laptop.newQuiet("coder")
	home.awaitStatus("coder laptop claude")
	home.run("new", "coder", "--yes").says(t, 1, "belongs to the machine laptop", laptop.root, home.root)
	home.run("sessions", "coder").says(t, 1, "It is on the machine laptop")
	laptopFleet.expect("If another machine of the cluster has the bot")
	home.run("cluster", "status").says(t, 0, "home     this one", "laptop   connected")
	home.run("doctor").says(t, 1, "ok    cluster      nats-server 2", "with TLS and credentials", "ok    jetstream", "answers, agents: 2", "ok    names")

	home.run("cluster", "release", "coder").says(t, 0, "Released coder from laptop")
	laptopFleet.expect("coder is not served here")
	laptop.run("doctor").says(t, 1, "FAIL  names", "→ remove the agent there")
	laptop.run("send", "coder", "hello").says(t, 1, "was released")
	laptop.run("cluster", "claim", "coder").says(t, 0, "this machine's")
	laptop.eventually("coder answers", func() bool { return laptop.run("send", "coder", "hello").code == 0 })

	home.run("log", "coder").says(t, 0, "hello")
	home.run("usage").says(t, 0, "coder")

	laptop.write("hermit.toml", laptop.read("hermit.toml")+"trusted_network = true\n")
	laptop.newQuiet("writer")
	home.awaitStatus("on laptop: [cluster] has changed")
	laptopFleet.stop()
	home.awaitStatus("coder laptop - away")
	home.run("log", "coder").says(t, 1, "is on laptop", "away")
	home.run("usage").says(t, 0, "what laptop has spent is left out")
	home.run("doctor").says(t, 1, "warn  machine", "is away, last seen", "cluster release --machine laptop")

	server.Kill()
	home.awaitStatus("server is unreachable")
	home.ok("send", "asst", "still here?")
	home.run("cluster", "status").says(t, 1, "laptop   away", "unreachable")
	home.run("doctor").says(t, 1, "FAIL  cluster", "→ start nats-server")
	homeFleet.stop()

	_, password, _ := strings.Cut(server.Credentials(), ":")
	for _, w := range []*world{home, laptop} {
		is.NoErr(filepath.WalkDir(w.home, func(path string, e fs.DirEntry, err error) error {
			if err != nil || !e.Type().IsRegular() || path == hermit.Root(w.root).ClusterCredentialsPath() {
				return err
			}
			data, err := os.ReadFile(path)
			is.True(!strings.Contains(string(data), password)) // in no log and no other file
			return err
		}))
	}
}
