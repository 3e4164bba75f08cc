package fleet_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/matryer/is"
	"go.uber.org/goleak"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestMain(m *testing.M) {
	if op := os.Getenv("CALL_FLEET"); op != "" {
		callFleet(op, os.Args[1], os.Args[2])
		return
	}
	goleak.VerifyTestMain(m)
}

var (
	owner    = telegramtest.User{ID: 1, Name: "Owner"}
	guest    = telegramtest.User{ID: 2, Name: "Guest"}
	stranger = telegramtest.User{ID: 3, Name: "Stranger"}
)

// A rig is a fleet on a scripted host and a fake Telegram, where the answer to
// a message is the agent's name and the text.
type rig struct {
	*is.I
	t      *testing.T
	ctx    context.Context
	root   hermit.Root
	host   *hermittest.Host
	server *telegramtest.Server
	client local.Client
	codes  chan [2]string
	fleet  *fleet.Fleet
	stop   func()
	paced  bool
	// adjust, if set, changes each fleet before it starts.
	adjust func(*fleet.Fleet)
}

func newRig(t *testing.T, agents ...string) *rig {
	t.Parallel()
	home, _ := hermittest.Scratch(t)
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	t.Cleanup(cancel)
	r := &rig{I: is.New(t), t: t, ctx: ctx, root: hermit.Root(home), server: telegramtest.NewServer(), codes: make(chan [2]string, 16)}
	t.Cleanup(r.server.Close)
	r.client = local.Client{Root: r.root}
	r.host = &hermittest.Host{OnTurn: func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if _, scripted := hermittest.ParseScript(c.Prompt.Text); scripted {
			return c.Play(ctx)
		}
		return hermit.Result{Text: c.Spec.Agent.Name + " heard " + c.Prompt.Text}, nil
	}}
	r.set("hermit", "allow = [1]")
	for _, name := range agents {
		r.set(name, "")
	}
	return r
}

// set writes a settings file, and makes its agent's workspace.
func (r *rig) set(name, content string) {
	if name != "hermit" {
		r.NoErr(os.MkdirAll(r.root.Private("..", name), 0o755))
	}
	r.NoErr(hermit.WriteFile(filepath.Join(string(r.root), name+".toml"), []byte(content)))
}

// bot gives an agent, or with "" the fleet, a new bot.
func (r *rig) bot(agent string) *telegramtest.Bot {
	bot := r.server.NewBot("the" + agent + "_bot")
	r.NoErr(r.root.SetToken(agent, bot.Token))
	return bot
}

func (r *rig) newFleet() *fleet.Fleet {
	return &fleet.Fleet{
		Config: fleet.Config{Root: r.root, Program: "hermitctl"},
		Hosts:  map[string]hermit.Host{"claude": r.host, "codex": r.host},
		Bot: func(_, token string, problem func(error)) hermit.Channel {
			return &telegram.Bot{Token: token, APIURL: r.server.URL, Client: r.server.Client(), OnProblem: problem, Unpaced: !r.paced}
		},
		OnPair: func(code, link string) { r.codes <- [2]string{code, link} },
	}
}

// start runs a fleet, after stopping the last.
func (r *rig) start() {
	if r.stop != nil {
		r.stop()
	}
	ctx, cancel := context.WithCancel(context.Background())
	started, done, f := make(chan struct{}), make(chan error, 1), r.newFleet()
	if r.adjust != nil {
		r.adjust(f)
	}
	f.OnStart = func() { close(started) }
	go func() { done <- f.Run(ctx) }()
	r.fleet, r.stop = f, sync.OnceFunc(func() {
		cancel()
		r.NoErr(<-done)
	})
	select {
	case <-started:
		r.t.Cleanup(r.stop)
	case err := <-done:
		r.t.Fatal(err)
	}
}

func (r *rig) expect(chat *telegramtest.Chat, text string) telegramtest.Message {
	r.t.Helper()
	m, err := chat.WaitText(r.ctx, text)
	if err != nil {
		r.t.Fatal(err)
	}
	return m
}

// ask says a text, and expects that agent's answer.
func (r *rig) ask(chat *telegramtest.Chat, agent, text string) {
	r.t.Helper()
	chat.Say(text)
	r.expect(chat, agent+" heard "+text)
}

func (r *rig) send(agent, text string) hermit.Reply {
	r.t.Helper()
	reply, err := r.client.Send(r.ctx, agent, text, nil)
	if err != nil {
		r.t.Fatal(err)
	}
	return reply
}

func (r *rig) until(what string, happened func() bool) {
	r.t.Helper()
	for !happened() {
		if r.ctx.Err() != nil {
			r.t.Fatal("gave up waiting until " + what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (r *rig) problems() string {
	problems, err := r.root.Problems()
	r.NoErr(err)
	return strings.Join(problems, "\n")
}

// heard reports whether any turn's prompt has contained text.
func (r *rig) heard(text string) bool {
	return slices.ContainsFunc(r.host.Calls(), func(c hermittest.Call) bool { return strings.Contains(c.Prompt.Text, text) })
}

func count(chat *telegramtest.Chat, text string) (n int) {
	for _, m := range chat.Messages() {
		if strings.Contains(m.Text, text) {
			n++
		}
	}
	return n
}
