package cluster

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/matryer/is"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

var (
	theOwner = telegramtest.User{ID: 1001, Name: "Owner"}
	aGuest   = telegramtest.User{ID: 2002, Name: "Guest"}
)

// A relayRig is a server, the machine "hub" with the fleet's bot and the agent
// "asst", and the machine "laptop" with the agent "far". One host serves them all.
type relayRig struct {
	t           testing.TB
	is          *is.I
	ctx         context.Context
	server      *clustertest.Server
	telegram    *telegramtest.Server
	bot         *telegramtest.Bot
	forum       *telegramtest.Group
	host        *hermittest.Host
	hub, laptop *station
	// beforeProgress, if set, is called before a progress line goes to Telegram.
	beforeProgress atomic.Pointer[func()]

	mu     sync.Mutex
	onTurn func(context.Context, hermittest.Call) (hermit.Result, error)
}

type watchedBot struct {
	*telegram.Bot
	rig *relayRig
}

func (b watchedBot) Send(ctx context.Context, r hermit.Reply) (hermit.Sent, error) {
	if before := b.rig.beforeProgress.Load(); before != nil && r.Kind == hermit.Progress {
		(*before)()
	}
	return b.Bot.Send(ctx, r)
}

// A station is a testMachine with a relay.
type station struct {
	*testMachine
	relay    *relay
	services []fleet.Service
}

func newRelayRig(t testing.TB) *relayRig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	r := &relayRig{t: t, is: is.New(t), ctx: ctx, server: startServer(t), telegram: telegramtest.NewServer()}
	t.Cleanup(r.telegram.Close)
	r.host = &hermittest.Host{OnTurn: func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		r.mu.Lock()
		onTurn := r.onTurn
		r.mu.Unlock()
		if onTurn == nil {
			return c.Play(ctx)
		}
		return onTurn(ctx, c)
	}}
	r.bot = r.telegram.NewBot("the_bot")
	r.forum = r.telegram.NewForum(r.bot)
	r.hub = r.station("hub", "asst")
	r.laptop = r.station("laptop", "far")
	r.is.NoErr(r.hub.config.Root.SetToken("", r.bot.Token))
	return r
}

func (r *relayRig) station(name string, agents ...string) *station {
	s := &station{testMachine: newMachine(r.t, r.server, name, agents...)}
	s.set("", "allow = [1001]")
	s.prepare = func(l *link, f *fleet.Fleet, w *fleet.Wiring) {
		if testing.Verbose() {
			f.Log = slog.New(slog.NewTextHandler(r.t.Output(), nil)).With("on", name)
			l.log = f.Log
		}
		f.Hosts["test"] = r.host
		w.Services = s.services
		w.Bot = func(_, token string, problem func(error)) hermit.Channel {
			return watchedBot{&telegram.Bot{Token: token, APIURL: r.telegram.URL, OnProblem: problem, Unpaced: true}, r}
		}
		r.is.NoErr(joinRelay(s.ctx, l, f, w))
		s.relay = w.Elsewhere.(*relay)
	}
	return s
}

// set puts a line at the top of an agent's settings, or with "" the fleet's, in
// place of any with that key.
func (s *station) set(agent, line string) {
	is := is.New(s.t)
	data, err := os.ReadFile(s.config.Path(agent))
	is.NoErr(err)
	key, _, _ := strings.Cut(line, "=")
	lines := slices.DeleteFunc(strings.Split(string(data), "\n"), func(old string) bool { return strings.HasPrefix(old, key) })
	is.NoErr(hermit.WriteFile(s.config.Path(agent), []byte(line+"\n"+strings.Join(lines, "\n"))))
}

func (s *station) client() local.Client {
	return local.Client{Root: s.config.Root, Patience: time.Minute}
}

// meets waits until the station can reach another.
func (s *station) meets(machine string) {
	s.t.Helper()
	eventually(s.t, "it reaches "+machine, func() bool { return s.relay.Reach(machine) == nil })
}

// awaitTopic waits until the station knows that its agent has a topic.
func (s *station) awaitTopic(agent string) {
	s.t.Helper()
	eventually(s.t, agent+" knows its topic", func() bool {
		home, _ := s.fleet.Home(agent)
		return home.Topic != ""
	})
}

// up starts both machines, makes the forum the home, and returns far's topic.
func (r *relayRig) up() *telegramtest.Chat {
	r.t.Helper()
	r.hub.join()
	r.laptop.join()
	r.forum.As(theOwner).Say("/home@the_bot")
	r.laptop.awaitTopic("far")
	return r.topic("far")
}

func (r *relayRig) topic(agent string) *telegramtest.Chat {
	r.t.Helper()
	id, err := r.forum.WaitTopic(r.ctx, agent)
	r.is.NoErr(err)
	eventually(r.t, "the hub has noted the topic", func() bool {
		home, _ := r.hub.relay.gateway.Home(agent)
		return home.Topic != ""
	})
	return r.forum.As(theOwner).In(id)
}

func (r *relayRig) turn(do func(context.Context, hermittest.Call) (hermit.Result, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onTurn = do
}

func (r *relayRig) expect(chat *telegramtest.Chat, text string) telegramtest.Message {
	r.t.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, 90*time.Second)
	defer cancel()
	m, err := chat.WaitText(ctx, text)
	if err != nil {
		r.t.Fatal(err)
	}
	return m
}

// prompts lists the last word of each prompt that an agent has had, on any machine.
func (r *relayRig) prompts(agent string) (words []string) {
	for _, c := range r.host.Calls() {
		if all := strings.Fields(c.Prompt.Text); c.Spec.Agent.Name == agent {
			words = append(words, all[len(all)-1])
		}
	}
	return words
}

// awaitClean waits until neither the stations nor the server keep anything.
func (r *relayRig) awaitClean(stations ...*station) {
	r.t.Helper()
	for _, s := range stations {
		eventually(r.t, "the outbox is empty", func() bool {
			left, _ := os.ReadDir(s.relay.outbox.dir)
			return len(left) <= 1 // the series
		})
	}
	eventually(r.t, "the server keeps nothing", func() bool {
		d := stations[0].relay.depot.Load()
		if d == nil {
			return false
		}
		_, err := d.files.List(r.ctx)
		return errors.Is(err, jetstream.ErrNoObjectsFound) && r.lettersOnServer(stations[0]) == 0
	})
}

// lettersOnServer returns -1 if the station cannot ask.
func (r *relayRig) lettersOnServer(s *station) int {
	d := s.relay.depot.Load()
	if d == nil {
		return -1
	}
	stream, err := d.js.Stream(r.ctx, mailStream)
	if err != nil {
		return -1
	}
	return int(stream.CachedInfo().State.Msgs)
}
