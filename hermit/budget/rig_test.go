package budget_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"
	"go.uber.org/goleak"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const owner, guest = "1", "2"

type step = hermittest.Step

func dollars(cost float64) hermit.Usage { return hermit.Usage{Input: 100, Output: 10, Cost: cost} }

func answer(text string, cost float64) string {
	return hermittest.Script(step{Text: text, Usage: dollars(cost)})
}

// A rig is the agent "a" on a lone bridge, under the budgets in its root's settings.
type rig struct {
	*is.I
	t       *testing.T
	config  fleet.Config
	host    *hermittest.Host
	ch      *hermittest.Channel
	journal *journal.Journal
	keeper  *budget.Keeper
	stop    func()

	mu      sync.Mutex
	notices []budget.Notice
}

// bubble runs a test in fake time, from noon on the first of a month.
func bubble(t *testing.T, limits string, test func(r *rig)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2000, 2, 1, 12, 0, 0, 0, time.Local)))
		r := &rig{I: is.New(t), t: t, host: &hermittest.Host{Priced: true}, ch: new(hermittest.Channel)}
		r.config = fleet.Config{Root: hermit.Root(t.TempDir()), CLIs: fleet.CLIs{{Name: "priced", Host: r.host}, {Name: "free", Host: new(hermittest.Host)}}}
		r.set("a", limits)
		r.start()
		test(r)
	})
}

// set gives an agent, or "hermit", that [budget].
func (r *rig) set(name, limits string) {
	path := r.config.Path(name)
	before, missing := os.Stat(path)
	head := "host = 'priced'\n"
	if name == "hermit" {
		head = ""
	}
	r.NoErr(os.WriteFile(path, []byte(head+"[budget]\n"+limits+"\n"), 0o600))
	if missing == nil { // a file's clock is coarse, and a bubble's does not move it
		r.NoErr(os.Chtimes(path, time.Time{}, before.ModTime().Add(time.Second)))
	}
}

func (r *rig) start() {
	r.journal = &journal.Journal{Root: r.config.Root}
	r.keeper = budget.New(r.config, r.journal)
	r.keeper.Tell = func(n budget.Notice) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.notices = append(r.notices, n)
	}
	b := &bridge.Bridge{
		Agent: hermit.Agent{Root: r.config.Root, Name: "a"}, Host: r.wrap("a", r.host), Role: hermit.FullAccess, Steer: true,
		Channel: r.ch, Allow: []string{owner, guest},
		Commands: []bridge.Command{r.keeper.Command(func(m hermit.Message) bool { return m.From.ID == owner })},
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.NoErr(b.Run(ctx)) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.t.Cleanup(r.stop)
}

func (r *rig) restart() {
	r.stop()
	r.start()
	pass(time.Second)
}

func (r *rig) wrap(agent string, host hermit.Host) hermit.Host {
	return r.keeper.Middleware(agent)(r.journal.For(agent, "priced")(host))
}

func (r *rig) spend(agent string, cost float64) {
	r.journal.Count(journal.Total{Agent: agent, Usage: dollars(cost)})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// say sends the owner's message, and lets all come to rest.
func (r *rig) say(text string) (id string) {
	defer pass(time.Minute)
	return r.ch.Say(owner, text)
}

func (r *rig) deliver(m hermit.Message) (id string) {
	defer pass(time.Minute)
	return r.ch.Deliver(m)
}

func (r *rig) tap(who string, b hermit.Button) string {
	return r.answerTo(r.deliver(hermit.Message{From: hermit.Sender{ID: who}, Button: b.Data}))
}

// answerTo returns the last word on a message, or "" if it has had none.
func (r *rig) answerTo(id string) string {
	for _, d := range r.ch.Deliveries() {
		if d.To == id && (d.Kind == hermit.Answer || d.Kind == hermit.Failure) {
			return d.Text
		}
	}
	return ""
}

func (r *rig) saying(text string) []hermittest.Delivery {
	return slices.DeleteFunc(r.ch.Deliveries(), func(d hermittest.Delivery) bool { return !strings.Contains(d.Text, text) })
}

// told returns the owner's notices that hold text.
func (r *rig) told(text string) []budget.Notice {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.notices), func(n budget.Notice) bool { return !strings.Contains(n.Reply.Text, text) })
}

func (r *rig) has(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Fatalf("%q lacks %q", text, part)
		}
	}
}

func (r *rig) spent() float64 {
	s, err := r.journal.Spent("a")
	r.NoErr(err)
	return s.Today.Cost
}

// wasHeld requires that the journal puts the end of the last turn down to the budget.
func (r *rig) wasHeld() {
	r.t.Helper()
	var last journal.Entry
	for e, err := range r.journal.All(journal.Query{Agent: "a"}) {
		r.NoErr(err)
		if e.Kind == journal.End {
			last = e
		}
	}
	r.Equal(last.Outcome, journal.Held)
	r.has(last.Error, "budget")
}
