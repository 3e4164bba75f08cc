package cluster

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func startServer(t testing.TB) *clustertest.Server {
	t.Helper()
	s := new(clustertest.Server)
	s.Start(t)
	return s
}

// eventually waits for a condition.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

// A testMachine is a root, and while it is started a fleet with a link.
type testMachine struct {
	t      testing.TB
	config fleet.Config
	// prepare, if set, may add to the link and the wiring before they run.
	prepare func(*link, *fleet.Fleet, *fleet.Wiring)

	ctx   context.Context // the running fleet's
	fleet *fleet.Fleet
	link  *link
	stop  func()
}

func newMachine(t testing.TB, s *clustertest.Server, name string, agents ...string) *testMachine {
	t.Helper()
	home, _ := hermittest.Scratch(t)
	m := &testMachine{t: t, config: fleet.Config{Root: hermit.Root(home), Program: "ctl", DefaultHost: "test", Sections: []string{section}}}
	s.Enrol(m.config.Root, name)
	for _, agent := range agents {
		m.add(agent)
	}
	return m
}

func (m *testMachine) add(agent string) {
	is := is.New(m.t)
	is.NoErr(os.MkdirAll(filepath.Join(string(m.config.Root), agent), 0o700))
	is.NoErr(os.WriteFile(m.config.Path(agent), []byte("host = \"test\"\n"), 0o600))
}

func (m *testMachine) remove(agent string) {
	is := is.New(m.t)
	is.NoErr(os.Remove(m.config.Path(agent)))
	is.NoErr(os.RemoveAll(filepath.Join(string(m.config.Root), agent)))
}

// start returns once the fleet is up, whether or not it could join.
func (m *testMachine) start() *testMachine {
	m.t.Helper()
	up := make(chan struct{})
	m.fleet = &fleet.Fleet{Config: m.config, Hosts: map[string]hermit.Host{"test": &hermittest.Host{}}, OnStart: func() { close(up) }}
	m.fleet.Parts = []fleet.Part{fleet.PartFunc(func(ctx context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
		m.ctx = ctx
		settings, err := ReadSettings(f.Config)
		if err != nil {
			return err
		}
		if m.link, err = newLink(f.Config, settings, logOf(f)); err != nil {
			return err
		}
		wire(m.link, f, w)
		Part{}.show(m.link, f, w)
		if m.prepare != nil {
			m.prepare(m.link, f, w)
		}
		return nil
	})}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- m.fleet.Run(ctx) }()
	select {
	case <-up:
	case err := <-ended:
		m.t.Fatal(err)
	}
	m.stop = sync.OnceFunc(func() {
		cancel()
		is.New(m.t).NoErr(<-ended)
	})
	m.t.Cleanup(m.stop)
	return m
}

// join starts the machine, and waits until it is connected.
func (m *testMachine) join() *testMachine {
	m.t.Helper()
	m.start()
	eventually(m.t, "the link is up", m.connected)
	return m
}

func (m *testMachine) connected() bool {
	_, err := m.link.current()
	return err == nil
}

func (m *testMachine) serves(agent string) bool {
	_, err := m.fleet.Bridge(agent)
	return err == nil
}

// awaitOwner waits until this machine knows who has an agent; "" is no one.
func (m *testMachine) awaitOwner(agent, machine string) {
	m.t.Helper()
	eventually(m.t, agent+" belongs to "+machine, func() bool {
		owner, _ := m.link.dir.owner(agent)
		return owner == machine
	})
}

// awaitProblem returns the standing problem that has these words.
func (m *testMachine) awaitProblem(words string) (found string) {
	m.t.Helper()
	eventually(m.t, "a problem says "+words, func() bool {
		problems, _ := m.config.Root.Problems()
		for _, problem := range problems {
			if strings.Contains(problem, words) {
				found = problem
			}
		}
		return found != ""
	})
	return found
}
