package budget_test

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
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// A fleetRig is a fleet of the master "a", and "b", which has a bot for users 1 and 2.
type fleetRig struct {
	*is.I
	t             *testing.T
	ctx           context.Context
	root          hermit.Root
	server        *telegramtest.Server
	first, second *telegramtest.Chat
	// gate keeps the turn "wait" running until it is closed.
	gate chan struct{}
	stop func()
}

func newFleetRig(t *testing.T, shared, master string) *fleetRig {
	t.Parallel()
	home, _ := hermittest.Scratch(t)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	r := &fleetRig{I: is.New(t), t: t, ctx: ctx, root: hermit.Root(home), server: telegramtest.NewServer(), gate: make(chan struct{})}
	t.Cleanup(r.server.Close)
	for name, settings := range map[string]string{"hermit": "master = 'a'\n" + shared, "a": master, "b": "allow = [1, 2]\n[budget]\nmonthly_usd = 1"} {
		r.NoErr(os.WriteFile(filepath.Join(home, name+".toml"), []byte(settings), 0o600))
		if name != "hermit" {
			r.NoErr(os.Mkdir(filepath.Join(home, name), 0o700))
		}
	}
	bot := r.server.NewBot("b_bot")
	r.NoErr(r.root.SetToken("b", bot.Token))
	r.first, r.second = bot.Direct(telegramtest.User{ID: 1, Name: "One"}), bot.Direct(telegramtest.User{ID: 2, Name: "Two"})
	r.start()
	return r
}

func (r *fleetRig) start() {
	host := &hermittest.Host{Priced: true, OnTurn: func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if !strings.HasSuffix(c.Prompt.Text, "wait") {
			return c.Play(ctx)
		}
		select {
		case <-r.gate:
		case <-ctx.Done():
		}
		return hermit.Result{Text: "Waited.", Usage: dollars(1)}, ctx.Err()
	}}
	config, j := fleet.Config{Root: r.root, Program: "hermitctl"}, &journal.Journal{Root: r.root}
	ctx, cancel := context.WithCancel(r.ctx)
	f := &fleet.Fleet{
		Config: config, Hosts: map[string]hermit.Host{"claude": host},
		Parts: []fleet.Part{budget.Part{Keeper: budget.New(config, j)}, journal.Part{Journal: j}},
		Bot: func(_, token string, problem func(error)) hermit.Channel {
			return &telegram.Bot{Token: token, APIURL: r.server.URL, Client: r.server.Client(), OnProblem: problem, Unpaced: true}
		},
	}
	var running sync.WaitGroup
	running.Go(func() { r.NoErr(f.Run(ctx)) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(r.stop)
}

func (r *fleetRig) expect(chat *telegramtest.Chat, text string) telegramtest.Message {
	r.t.Helper()
	m, err := chat.WaitText(r.ctx, text)
	r.NoErr(err)
	r.t.Log(m.Text)
	return m
}

func (r *fleetRig) awaitHold() {
	for r.ctx.Err() == nil {
		if _, err := os.Stat(hermit.Agent{Root: r.root, Name: "b"}.Private("held")); err == nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	r.t.Fatal("the queue was not held")
}

func TestAChatIsToldOnceWhyItsMessagesWait(t *testing.T) {
	r := newFleetRig(t, "allow = [1]", "")
	r.first.Say("wait")
	r.first.Say("/queue hello")
	r.expect(r.first, "Queued behind")
	close(r.gate)
	notice := r.expect(r.first, "used up")
	r.awaitHold()
	r.first.Say("/reset")
	r.expect(r.first, "Messages are still held")
	r.stop()
	r.start()
	r.awaitHold()
	r.NoErr(r.first.Tap(notice, "Allow"))
	r.expect(r.first, "echo: ")
	told := 0
	for _, m := range r.first.Messages() {
		told += strings.Count(m.Text, "used up")
	}
	r.Equal(told, 1)
}

func TestAMessageAfterTheNoticeHearsThatItIsQueued(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		r.spend("a", 1)
		r.say("first")
		r.spend("a", 1) // other figures are no other reason
		r.restart()
		r.say("/reset")
		r.Equal(len(r.saying("used up")), 1)

		r.say("/withdraw")
		r.say("second")
		r.restart()
		r.Equal(len(r.saying("used up")), 2)
		r.Equal(len(r.saying("Queued. a has used up")), 1)
	})
}

func TestWithNoOwnerAnAgentsFirstUserAllowsItsOwnBudget(t *testing.T) {
	r := newFleetRig(t, "[budget]\nmonthly_usd = 3", "")
	r.first.Say(answer("Paid.", 1))
	notice := r.expect(r.first, "b has used up")
	r.second.Say("/budget allow")
	r.expect(r.second, "only the owner can allow more")
	r.NoErr(r.first.Tap(notice, "Allow"))
	r.expect(r.first, "Allowed $0.50 more. b: $1.00 of $1.50")

	r.first.Say(answer("Paid again.", 2))
	r.expect(r.first, "Paid again.")
	r.first.Say("/budget allow")
	r.expect(r.first, "Work still waits. The fleet: $3.00 of $3.00")
	for _, words := range []string{"", "5", "fleet", "hermit monthly_usd", "a 5"} {
		r.first.Say("/budget allow " + words)
		r.True(strings.Contains(r.expect(r.first, "put allow = [1]").Text, "hermitctl budget allow fleet"))
	}
}

func TestNoOneStandsInForAnOwnerWhoExists(t *testing.T) {
	for name, lists := range map[string][2]string{"the fleet's": {"allow = [3]", ""}, "the master's": {"", "allow = [3]"}} {
		t.Run(name, func(t *testing.T) {
			r := newFleetRig(t, lists[0], lists[1])
			r.first.Say("/budget allow 5")
			r.expect(r.first, "only the owner can allow more")
		})
	}
}
