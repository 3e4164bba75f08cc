package budget_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/budget"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

func TestTheOwnerIsToldOnceAtEightyPercent(t *testing.T) {
	bubble(t, "daily_usd = 10", func(r *rig) {
		r.say(answer("one", 7.9))
		r.Equal(len(r.told("")), 0)
		r.say(answer("two", 0.1))
		r.say(answer("three", 0.5))
		r.restart()
		r.say(answer("four", 0.5))
		r.Equal(len(r.told("")), 1)
		r.Equal(len(r.told("a has used 80% of its daily budget: $8.00 of $10.00.")), 1)

		pass(24 * time.Hour)
		r.say(answer("five", 9))
		r.Equal(len(r.told("has used 90%")), 1)
	})
}

func TestTheLastAnswerIsDeliveredAndTheQueueWaitsForTheOwner(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		slow := hermittest.Script(step{Tool: "Read", Usage: dollars(0.1)}, step{Text: "A slow and costly answer.", Pace: time.Second, Usage: dollars(2)})
		r.Equal(r.answerTo(r.say(slow)), "A slow and costly answer.")
		r.Equal(len(r.told("a has used up its daily budget: $2.10 of $1.00.")), 1)

		first, second := r.say("first"), r.say("second")
		r.Equal(len(r.host.Calls()), 1)
		r.has(r.answerTo(r.say("/status")), "Queued: 2", "used up its daily budget", "00:00 on Wed 2 Feb")
		r.has(r.answerTo(r.say("/budget")), "a: $2.10 of $1.00 today, used up", "a has 2 messages waiting")
		button := r.saying("used up")[0].Buttons[0]
		r.Equal(button.Label, "Allow $0.50 more")

		r.has(r.tap(guest, button), "only the owner")
		for _, m := range []hermit.Message{
			{From: hermit.Sender{ID: owner, Agent: "b"}, Text: button.Data},
			{From: hermit.Sender{ID: owner}, Text: "/budget allow 100", Unattended: true},
		} {
			r.has(r.answerTo(r.deliver(m)), "only the owner")
		}
		r.deliver(hermit.Message{From: hermit.Sender{ID: owner, Agent: "b"}, Button: button.Data})
		r.say("/resume")
		r.say("/reset")
		r.restart()
		r.Equal(len(r.host.Calls()), 1)

		r.has(r.tap(owner, button), "Allowed $0.50 more. a: $2.10 of $2.60 today")
		r.Equal(r.answerTo(first), "echo: first")
		r.Equal(r.answerTo(second), "echo: second")
		r.has(r.tap(owner, button), "nothing was added")
		r.Equal(len(r.told("")), 1)

		r.restart()
		r.has(r.answerTo(r.say("/budget")), "of $2.60 today")
		pass(24 * time.Hour)
		r.Equal(r.answerTo(r.say("/budget")), "a: $0.00 of $1.00 today")
	})
}

// busy calls tools, each in a request that takes a second and costs that much.
func busy(steps int, cost float64) string {
	var script []step
	for range steps {
		script = append(script, step{Text: "On it.", Pace: time.Second, Tool: "Read", Usage: dollars(cost)})
	}
	return hermittest.Script(script...)
}

func TestAStoppedTurnGoesOn(t *testing.T) {
	for name, release := range map[string]func(*rig){
		"on a tap":        func(r *rig) { r.tap(owner, r.saying("stopped")[0].Buttons[0]) },
		"at midnight":     func(r *rig) { pass(12 * time.Hour) },
		"after a restart": func(r *rig) { r.restart(); r.say("/budget allow") },
		"on a raised limit": func(r *rig) {
			r.set("a", "daily_usd = 5")
			r.keeper.Recheck()
		},
		"with the limit removed": func(r *rig) {
			r.set("a", "")
			r.keeper.Recheck()
		},
		"when another process allows it": func(r *rig) {
			_, err := budget.New(r.config, &journal.Journal{Root: r.config.Root}).Allow("a", budget.DailyUSD, 3)
			r.NoErr(err)
			r.keeper.Recheck()
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, "daily_usd = 1", func(r *rig) {
				id := r.say(busy(20, 0.4))
				r.Equal(r.spent(), 1.2)
				r.Equal(r.answerTo(id), "")
				r.Equal(len(r.saying("The turn was stopped")), 1)
				r.wasHeld()
				release(r)
				pass(time.Minute)
				r.has(r.answerTo(id), budget.GoOn)
				calls := r.host.Calls()
				r.Equal(len(calls), 2)
				r.Equal(calls[1].Session, calls[0].Session)
			})
		})
	}
}

func TestAMonthlyBudgetOutlastsMidnight(t *testing.T) {
	bubble(t, "daily_usd = 1\nmonthly_tokens = 100", func(r *rig) {
		r.spend("a", 1)
		id := r.say("hello")
		r.has(r.saying("used up")[0].Text, "monthly budget: 110 of 100 tokens", "00:00 on Wed 1 Mar")
		pass(28 * 24 * time.Hour) // it is a leap year
		r.Equal(r.answerTo(id), "")
		r.Equal(len(r.saying("used up")), 1)
		pass(12 * time.Hour)
		r.Equal(r.answerTo(id), "echo: hello")
	})
}

func TestAButtonRaisesOnlyItsOwnBudget(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		r.set("hermit", "daily_usd = 10")
		r.spend("a", 1)
		r.spend("b", 9)
		id := r.say("hello")
		own := r.saying("a has used up")[0].Buttons[0]
		r.has(r.tap(owner, own), "Allowed $0.50", "Work still waits. The fleet: $10.00 of $10.00")
		r.has(r.tap(owner, own), "nothing was added")
		r.Equal(r.answerTo(id), "")
		r.has(r.tap(owner, r.saying("The fleet has used up")[0].Buttons[0]), "Allowed $5.00")
		r.Equal(r.answerTo(id), "echo: hello")
	})
}

func TestAButtonFitsALongName(t *testing.T) {
	bubble(t, "", func(r *rig) {
		name := strings.Repeat("n", 64)
		r.set(name, "monthly_tokens = 10")
		r.spend(name, 0)
		button := r.keeper.Hold(name).Button
		r.True(len(button.Data) <= 64)
		r.has(r.tap(owner, button), "Allowed 5 tokens")
		r.True(r.keeper.Hold(name) == nil)
	})
}

func TestAllowingAnAmount(t *testing.T) {
	bubble(t, "daily_usd = 1\nmonthly_usd = 20\ndaily_tokens = 1_000_000", func(r *rig) {
		r.set("hermit", "daily_usd = 10")
		for _, c := range [][2]string{
			{"5", "name the budget"},
			{"$5", "daily_usd or monthly_usd"},
			{"daily_usd 2.5", "a: $0.00 of $3.50 today"},
			{"500k", "a: 0 of 1.5M tokens today"},
			{"fleet 5", "The fleet: $0.00 of $15.00 today"},
			{"fleet 5k", "the fleet has no such budget"},
			{"a monthly_usd $1", "of $21.00 this month"},
			{"daily_usd 2,50", "is no agent, budget or amount"},
			{"daily_usd -1", "is no agent"},
			{"daily_usd 0", "is no agent"},
			{"daily_usd inf", "is no agent"},
			{"nobody", "is no agent"},
			{"", "nothing was added"},
		} {
			r.has(r.answerTo(r.say("/budget allow "+c[0])), c[1])
		}
	})
}

func TestScheduledWorkLeavesTheReserveToPeople(t *testing.T) {
	bubble(t, "", func(r *rig) {
		r.set("hermit", "reserve_percent = 80")
		task := func() string {
			return r.deliver(hermit.Message{From: hermit.Sender{ID: owner}, Text: "count", Task: &hermit.Task{Name: "stock", Aside: true}})
		}
		window := func(account string, used float64) {
			r.journal.SetLimits(account, []hermit.Limit{{Window: 5 * time.Hour, Used: used, Reset: time.Now().Add(time.Hour)}})
		}
		window("another", 1)
		window("priced", 0.79)
		r.Equal(r.answerTo(task()), "echo: count")

		window("priced", 0.8)
		id := task()
		r.Equal(r.answerTo(r.say("hello")), "echo: hello")
		r.restart()
		r.Equal(r.answerTo(id), "")
		r.has(r.answerTo(r.say("/budget")), "a has 1 message waiting. The plan of priced has reached 80% of its 5-hour window")
		r.Equal(len(r.told("kept for people")), 1)
		r.Equal(len(r.saying("kept for people")), 1) // the answer to /budget
		pass(time.Hour)
		r.Equal(r.answerTo(id), "echo: count")
	})
}

func TestBrokenSettingsKeepTheLastGoodLimits(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		r.say(answer("spent", 1))
		r.set("a", "daily_usd = 'five'")
		id := r.say("hello")
		r.Equal(len(r.saying("used up")), 1)

		r.restart() // now none are known
		r.has(r.saying("cannot be checked")[0].Text, "a.toml")
		r.Equal(r.answerTo(id), "")
		r.set("a", "daily_usd = 5")
		pass(time.Minute)
		r.Equal(r.answerTo(id), "echo: hello")
	})
}

func TestARecordThatCannotBeWrittenFloodsNoOne(t *testing.T) {
	bubble(t, "daily_usd = 10", func(r *rig) {
		r.NoErr(os.MkdirAll(r.config.Root.Private("agents", "a", "budget.json", "in the way"), 0o700))
		for range 3 {
			r.say(answer("more", 3))
		}
		r.say(answer("more", 0.1))
		r.Equal(len(r.told("")), 1)
		r.has(r.answerTo(r.say("/budget allow 5")), "failed", "budget.json")
	})
}

func TestWaitEndsWhenAnotherProcessAllowsMore(t *testing.T) {
	bubble(t, "daily_usd = 1", func(r *rig) {
		r.spend("a", 1)
		other := budget.New(r.config, &journal.Journal{Root: r.config.Root})
		ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
		defer cancel()
		r.True(errors.Is(other.Wait(ctx, "a"), context.DeadlineExceeded))
		r.NoErr(other.Wait(ctx, "b"))
		time.AfterFunc(time.Minute, func() { r.ch.Say(owner, "/budget allow") })
		r.NoErr(other.Wait(context.Background(), "a"))
		r.Equal(time.Now().Hour(), 13)
	})
}

// Whatever the turns cost and whenever more is allowed, each message is answered
// once, and spending passes the total by less than one request.
func TestNothingIsLostAndLittleOverspent(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			bubble(t, "daily_usd = 2", func(r *rig) {
				const dearest = 0.5
				random := rand.New(rand.NewPCG(seed, 0))
				var ids []string
				for range 25 {
					switch random.IntN(6) {
					case 0:
						r.say("/budget allow")
					case 1:
						r.restart()
					case 2:
						r.say("/reset")
					default:
						ids = append(ids, r.say(busy(1+random.IntN(3), dearest*random.Float64())))
					}
					budgets, err := r.keeper.Budgets("a")
					r.NoErr(err)
					r.True(budgets[0].Spent < budgets[0].Limit+budgets[0].Extra+dearest)
				}
				pass(20 * 24 * time.Hour)
				for _, id := range ids {
					answers := 0
					for _, d := range r.ch.Deliveries() {
						r.True(d.Kind != hermit.Failure)
						if d.To == id && d.Kind == hermit.Answer {
							answers++
						}
					}
					r.Equal(answers, 1)
				}
			})
		})
	}
}
