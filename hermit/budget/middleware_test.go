package budget_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

// underBudget returns a host under limits in the settings, which it never reaches.
func underBudget(t testing.TB, inner hermit.Host) hermit.Host {
	dir, err := os.MkdirTemp("", "budget")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // a turn that the suite abandoned may still be being recorded
	config := fleet.Config{Root: hermit.Root(dir)}
	for _, name := range []string{"a", "hermit"} {
		if err := os.WriteFile(filepath.Join(string(config.Root), name+".toml"), []byte("[budget]\ndaily_tokens = 1_000_000_000_000\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	j := &journal.Journal{Root: config.Root}
	k := budget.New(config, j)
	k.Tell = func(n budget.Notice) { t.Error(n) }
	return k.Middleware("a")(j.For("a", "")(inner))
}

func TestItKeepsTheContractOfAHost(t *testing.T) {
	hermittest.TestHost(t, func(t *testing.T) hermit.Host { return underBudget(t, new(hermittest.Host)) })
}

func TestARunningToolIsNotCutShort(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		var whole bool
		r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
			c.Emit(hermit.Event{Kind: hermit.EventTool, ID: "1"})
			time.Sleep(time.Second)
			c.Emit(hermit.Event{Kind: hermit.EventUsage, Usage: dollars(2), Turn: "t"})
			time.Sleep(time.Second)
			whole = ctx.Err() == nil
			c.Emit(hermit.Event{Kind: hermit.EventToolResult, ID: "1"})
			<-ctx.Done()
			return hermit.Result{}, ctx.Err()
		}
		r.say("build")
		r.True(whole)
		r.Equal(len(r.saying("The turn was stopped")), 1)
	})
}

func TestASteerWaitsWhenNoBudgetIsLeft(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		first := r.say(hermittest.Script(step{Text: "Two words.", Pace: time.Hour / 6}))
		r.spend("a", 1)
		second := r.say("and this")
		pass(time.Hour)
		r.Equal(r.answerTo(first), "Two words.")
		r.Equal(r.answerTo(second), "")
		r.say("/budget allow")
		r.Equal(r.answerTo(second), "echo: and this")
	})
}

// plain hides every ability of a host's sessions.
type plain struct{ hermit.Host }

func (p plain) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	s, err := p.Host.Open(ctx, spec)
	return struct{ hermit.Session }{s}, err
}

func TestAHostWithNoInterruptIsCancelled(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		s, err := r.wrap("a", plain{r.host}).Open(context.Background(), hermit.Spec{})
		r.NoErr(err)
		defer s.Close()
		res, err := s.Turn(context.Background(), hermit.Prompt{Text: busy(20, 0.6)})
		held, ok := errors.AsType[*hermit.HoldError](err)
		r.True(ok && held.Begun && errors.Is(err, budget.ErrUsedUp))
		r.Equal(res.Usage.Cost, 1.2)
		r.wasHeld()
	})
}

func TestATurnThatTheAgentBeganIsStoppedAndGoesOn(t *testing.T) {
	for _, reset := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			bubble(t, "daily_usd = 1", func(r *rig) {
				r.say("start a job")
				c := r.host.Calls()[0]
				c.Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true, Turn: "own", Session: c.Session})
				c.Emit(hermit.Event{Kind: hermit.EventUsage, Usage: dollars(1), Turn: "own"})
				c.Emit(hermit.Event{Kind: hermit.EventTool, ID: "1", Turn: "own"})
				pass(time.Minute)
				r.has(r.answerTo(r.say("/status")), "is idle", "Queued: 1")
				r.Equal(len(r.told("used up")), 1)
				r.Equal(len(r.saying("failed")), 0)
				r.wasHeld()

				r.restart()
				if reset {
					r.say("/reset")
				}
				r.say("/budget allow")
				r.has(r.answerTo(r.say("/status")), "Queued: 0")
				if reset {
					r.Equal(len(r.host.Calls()), 1)
					return
				}
				r.Equal(len(r.saying("echo: "+budget.GoOn)), 1)
				r.Equal(r.host.Calls()[1].Session, c.Session)
			})
		})
	}
}

func TestWakeUpsWithNoBudgetAreBounded(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		r.say(answer("The timer is set.", 1))
		c := r.host.Calls()[0]
		for n := range 3 {
			r.Equal(len(r.told("timers were ended")), 0)
			c.Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true, Turn: string(rune('a' + n)), Session: c.Session})
			pass(time.Minute)
		}
		r.Equal(len(r.told("timers were ended")), 1)
		r.has(r.answerTo(r.say("/status")), "is idle", "Queued: 1")
	})
}

func TestJobsAreEndedOnlyIfASubagentGoesOnSpending(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		r.say("delegate")
		c := r.host.Calls()[0]
		use := func(u hermit.Usage) {
			c.Emit(hermit.Event{Kind: hermit.EventUsage, Usage: u, Session: c.Session})
			pass(time.Minute)
		}
		use(dollars(1))
		use(hermit.Usage{Output: 5, Cost: 0.1}) // the rest of the same request
		r.Equal(len(r.told("used up")), 1)
		r.Equal(len(r.told("were ended")), 0)
		use(dollars(1))
		r.Equal(len(r.told("were ended")), 1)
		r.say("/budget allow")
		r.Equal(len(r.saying("echo: "+budget.GoOn)), 1)
	})
}

func BenchmarkTurn(b *testing.B) {
	for _, c := range []struct {
		name string
		host hermit.Host
	}{
		{"bare", new(hermittest.Host)},
		{"journal and budget", underBudget(b, new(hermittest.Host))},
	} {
		b.Run(c.name, func(b *testing.B) {
			s, err := c.host.Open(b.Context(), hermit.Spec{})
			if err != nil {
				b.Fatal(err)
			}
			defer s.Close()
			p := hermit.Prompt{Text: hermittest.Script(step{Tool: "Read"}, step{Text: "Done."})}
			for b.Loop() {
				if _, err := s.Turn(b.Context(), p); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
