package codex_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

type step = hermittest.Step

const patience = 90 * time.Second

// A rig is the real Codex on a scripted model, with an agent in a scratch home.
type rig struct {
	*is.I
	t     testing.TB
	home  string
	model *codextest.Server
	host  *codex.Host
	agent hermit.Agent

	mu     sync.Mutex
	events []hermit.Event
}

func newRig(t testing.TB) *rig {
	t.Helper()
	model, home, env := codextest.Start(t)
	r := &rig{I: is.New(t), t: t, home: home, model: model, host: &codex.Host{Env: env}}
	r.agent = hermit.Agent{Root: hermit.Root(filepath.Join(home, "hermits")), Name: "asst"}
	r.NoErr(os.MkdirAll(r.agent.Dir(), 0o700))
	return r
}

// open opens a session of the rig's agent.
func (r *rig) open(spec hermit.Spec) hermit.Session {
	r.Helper()
	spec.Agent = &r.agent
	spec.OnEvent = func(e hermit.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}
	s, err := r.host.Open(r.t.Context(), spec)
	r.NoErr(err)
	r.t.Cleanup(func() { r.NoErr(s.Close()) })
	return s
}

func (r *rig) try(s hermit.Session, steps ...step) (hermit.Result, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	return s.Turn(ctx, hermit.Prompt{Text: "go " + hermittest.Script(steps...)})
}

func (r *rig) play(s hermit.Session, steps ...step) hermit.Result {
	r.Helper()
	result, err := r.try(s, steps...)
	r.NoErr(err)
	return result
}

// once plays one turn in a session of its own, and leaves the thread free.
func (r *rig) once(spec hermit.Spec, steps ...step) hermit.Result {
	r.Helper()
	s := r.open(spec)
	result := r.play(s, steps...)
	r.NoErr(s.Close())
	return result
}

// seen returns the events of a kind so far.
func (r *rig) seen(kind hermit.EventKind) (events []hermit.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.events {
		if e.Kind == kind {
			events = append(events, e)
		}
	}
	return events
}

func (r *rig) texts(kind hermit.EventKind) (texts []string) {
	for _, e := range r.seen(kind) {
		texts = append(texts, e.Text)
	}
	return texts
}

func (r *rig) lastRequest() codextest.Request {
	all := r.model.Requests()
	return all[len(all)-1]
}

func (r *rig) eventually(what string, happened func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

// onBoth runs a test on each protocol.
func onBoth(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, protocol := range []codex.Protocol{codex.Exec, codex.AppServer} {
		t.Run(string(protocol), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.host.Protocol = protocol
			test(t, r)
		})
	}
}

func TestConformance(t *testing.T) {
	onBoth(t, func(t *testing.T, outer *rig) {
		hermittest.TestHost(t, func(t *testing.T) hermit.Host {
			host := newRig(t).host
			host.Protocol = outer.host.Protocol
			return host
		})
	})
}

func TestAnUnknownProtocolIsRefused(t *testing.T) {
	_, err := (&codex.Host{Protocol: "smoke"}).Open(t.Context(), hermit.Spec{Dir: t.TempDir()})
	is.New(t).True(err != nil && strings.Contains(err.Error(), `"smoke"`))
}
