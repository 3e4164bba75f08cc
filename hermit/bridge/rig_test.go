package bridge

import (
	"context"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"
	"go.uber.org/goleak"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const owner = "7"

var hang = hermittest.Script(hermittest.Step{Tool: "Read"}, hermittest.Step{Hang: true})

var script = hermittest.Script

type (
	step     = hermittest.Step
	call     = hermittest.Call
	delivery = hermittest.Delivery
)

// A rig is a lone bridge between a scripted host and channel.
type rig struct {
	*Bridge
	t    testing.TB
	is   *is.I
	host *hermittest.Host
	ch   *hermittest.Channel
	stop func()
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, is: is.New(t), host: new(hermittest.Host), ch: new(hermittest.Channel)}
	agent := hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "asst"}
	r.is.NoErr(os.Mkdir(agent.Dir(), 0o755))
	r.Bridge = &Bridge{Agent: agent, Host: r.host, Channel: r.ch, Allow: []string{owner, "8"}, Role: hermit.FullAccess}
	return r
}

// bubble runs a test on a rig, in fake time.
func bubble(t *testing.T, test func(r *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(newRig(t)) })
}

func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	done, b := make(chan struct{}), r.Bridge
	go func() {
		defer close(done)
		if err := b.Run(ctx); err != nil {
			r.t.Error(err)
		}
	}()
	r.stop = func() { cancel(); <-done }
	r.t.Cleanup(r.stop)
}

// restart goes on with a new Bridge on the same files.
func (r *rig) restart() {
	r.stop()
	r.Bridge = &Bridge{Agent: r.Agent, Host: r.host, Channel: r.Channel, Allow: r.Allow, Role: r.Role, Model: r.Model, Steer: r.Steer, Stream: r.Stream}
	r.start()
}

// pass lets time go by in a bubble, and all come to rest.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) send(text string) string { return r.ch.Say(owner, text) }

func (r *rig) deliver(m hermit.Message) string {
	m.From.ID = owner
	return r.ch.Deliver(m)
}

func (r *rig) answer(id string) delivery {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	d, err := r.ch.Answer(ctx, id)
	if err != nil {
		r.t.Fatalf("message %q: %v\n%+v", id, err, r.ch.Deliveries())
	}
	return d
}

func (r *rig) talk(text string) delivery {
	r.t.Helper()
	return r.answer(r.send(text))
}

func (r *rig) has(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Fatalf("%q lacks %q", clip(text, 2000), part)
		}
	}
}

// saying lists the deliveries that hold text.
func (r *rig) saying(text string) (found []delivery) {
	for _, d := range r.ch.Deliveries() {
		if strings.Contains(d.Text, text) {
			found = append(found, d)
		}
	}
	return found
}

func (r *rig) prompts() (texts []string) {
	for _, c := range r.host.Calls() {
		texts = append(texts, c.Prompt.Text)
	}
	return texts
}

func (r *rig) state() hermit.State {
	s, err := r.Agent.State()
	r.is.NoErr(err)
	return s
}

func (r *rig) backlog() (waiting, setAside int, held string) {
	b, err := ReadBacklog(r.Agent)
	r.is.NoErr(err)
	return b.Waiting, b.SetAside, b.Held
}

// kept lists the texts that stay in the chat, as they now read.
func (r *rig) kept() (texts []string) {
	for _, d := range r.ch.Deliveries() {
		if n := len(d.Edits); n > 0 {
			d.Text = d.Edits[n-1].Text
		}
		if !d.Deleted && d.Text != "" {
			texts = append(texts, d.Text)
		}
	}
	return texts
}

// crash goes on from the files as they are now, on a channel that has seen nothing.
func (r *rig) crash() {
	root := string(r.Agent.Root)
	files := readTree(root)
	r.stop()
	writeTree(r.t.(*testing.T), root, files)
	r.ch = new(hermittest.Channel)
	r.Channel = r.ch
	r.restart()
}
