package telegram_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func (r *rig) setRefuse(refuse func(hermit.Message) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refuse = refuse
}

func (r *rig) heard() []error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.problems)
}

func TestFailingStoreAcknowledgesNothingAndBacksOff(t *testing.T) {
	withRig(t, func(r *rig) {
		r.setRefuse(func(m hermit.Message) error {
			if m.Text == "two" {
				return errors.New("disk full")
			}
			return nil
		})
		for _, text := range []string{"one", "two", "three"} {
			r.direct.Say(text)
		}
		r.receive(r.bot)
		r.Equal(texts(r.take(time.Minute)), []string{"one"})
		r.Equal(r.fake.Pending(), 2)
		r.True(len(r.fake.Calls("getUpdates")) < 15)

		r.direct.Say("/stop")
		r.Equal(texts(r.take(time.Minute)), []string{"/stop"}) // gets past, and only once
		r.Equal(r.fake.Pending(), 3)

		r.setRefuse(nil)
		r.Equal(texts(r.take(time.Minute)), []string{"two", "three"})
		r.Equal(r.fake.Pending(), 0)
	})
}

func TestRedeliveryKeepsTheID(t *testing.T) {
	withRig(t, func(r *rig) {
		r.direct.Edit(r.direct.Say("one"), "two")
		lift := r.fake.Inject(telegramtest.Fault{Kind: telegramtest.DropBefore, Method: "getUpdates", Skip: 1, Times: -1})
		stop := r.receive(r.bot)
		first := r.take(time.Minute)
		r.True(errors.Is(stop(), context.Canceled))
		lift()
		r.receive(r.botFor(r.fake))
		r.Equal(len(first), 2)
		r.Equal(r.take(time.Second), first)
	})
}

func TestStopAcknowledgesWhatWasStored(t *testing.T) {
	withRig(t, func(r *rig) {
		r.direct.Say("one")
		r.direct.Say("two")
		ctx, cancel := context.WithCancel(r.ctx)
		err := r.bot.Receive(ctx, func(hermit.Message) error { cancel(); return nil })
		r.True(errors.Is(err, context.Canceled))
		r.Equal(r.fake.Pending(), 1)
	})
}

func TestBacklogOfSeveralPages(t *testing.T) {
	withRig(t, func(r *rig) {
		var want []string
		for i := range 250 {
			want = append(want, r.direct.Say(fmt.Sprint(i)).Text)
		}
		r.receive(r.bot)
		r.Equal(texts(r.take(time.Second)), want)
	})
}

func TestAfter(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fake.SetNextUpdateID(100)
		r.direct.Say("handled before")
		r.direct.Say("new")
		r.bot.After = 100
		r.receive(r.bot)
		r.Equal(r.one().Text, "new")
	})
}

func TestUpdateIDsThatGoDown(t *testing.T) {
	for _, next := range []int64{7, 499_999_996} { // far below the offset, and just below it
		withRig(t, func(r *rig) {
			r.receive(r.bot)
			r.direct.Say("before")
			r.Equal(len(r.take(time.Hour)), 1)
			r.fake.Inject(telegramtest.Fault{Kind: telegramtest.ServerError})
			r.fake.SetNextUpdateID(next)
			r.direct.Say("after")
			r.Equal(texts(r.take(time.Minute)), []string{"after"})
			r.Equal(r.fake.Pending(), 0)
		})
	}
}

func TestPassingFaultsAreRiddenOut(t *testing.T) {
	for _, kind := range []telegramtest.FaultKind{
		telegramtest.Flood, telegramtest.Forbidden, telegramtest.ServerError, telegramtest.HTMLPage,
		telegramtest.Garbage, telegramtest.DropBefore, telegramtest.DropAfter, telegramtest.Hang,
	} {
		t.Run(string(kind), func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.fake.Inject(telegramtest.Fault{Kind: kind, Method: "getMe"})
				r.fake.Inject(telegramtest.Fault{Kind: kind, Method: "getUpdates", Times: 4})
				r.direct.Say("hello")
				r.receive(r.bot)
				r.Equal(texts(r.take(5*time.Minute)), []string{"hello"})
				problems := r.heard()
				r.Equal(len(problems), 2)
				r.True(problems[0] != nil)
				r.NoErr(problems[1])
			})
		})
	}
}

func TestOneFailedPollIsNoProblem(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.Flood, RetryAfter: 100 * time.Second})
		r.direct.Say("hello")
		r.Equal(len(r.take(99*time.Second)), 0) // the wait is obeyed
		r.Equal(len(r.take(2*time.Second)), 1)
		r.Equal(len(r.heard()), 0)
	})
}

func TestRevokedTokenEndsReceive(t *testing.T) {
	withRig(t, func(r *rig) {
		stop := r.receive(r.bot)
		token := r.fake.Revoke()
		r.direct.Say("kept")
		r.take(time.Second)
		r.True(errors.Is(stop(), hermit.ErrBadToken))
		_, err := r.bot.Send(r.ctx, r.reply("x"))
		r.True(errors.Is(err, hermit.ErrBadToken))
		r.True(!errors.Is(err, hermit.ErrUndeliverable)) // a new token will deliver it

		renewed := r.botFor(r.fake)
		renewed.Token = token
		r.receive(renewed)
		r.Equal(r.one().Text, "kept")
	})
}

func TestRivalPollerIsReportedOnce(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		rival := r.botFor(r.fake)
		rival.OnProblem = nil
		stop := r.receive(rival)
		r.take(20 * time.Second)
		r.Equal(r.heard(), []error{telegram.ErrConflict})
		_ = stop()
		r.take(2 * time.Minute)
		r.Equal(r.heard(), []error{telegram.ErrConflict, nil})
		r.direct.Say("hello")
		r.Equal(r.one().Text, "hello")
	})
}

func TestWebhookIsReportedAndLeftAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		r.fake.SetWebhook("https://hooks.example/" + r.fake.Token)
		r.direct.Say("hello")
		r.Equal(len(r.take(10*time.Minute)), 0)
		r.Equal(r.heard(), []error{telegram.ErrWebhook})
		host, err := r.bot.Webhook(r.ctx)
		r.NoErr(err)
		r.Equal(host, "hooks.example")

		r.fake.SetWebhook("")
		r.Equal(len(r.take(time.Minute)), 1)
		r.Equal(r.heard(), []error{telegram.ErrWebhook, nil})
	})
}

func TestAnotherProgramsFilterIsReplaced(t *testing.T) {
	withRig(t, func(r *rig) {
		resp, err := r.server.Client().PostForm(r.server.URL+"/bot"+r.fake.Token+"/getUpdates", url.Values{"allowed_updates": {`["poll"]`}})
		r.NoErr(err)
		resp.Body.Close()
		r.receive(r.bot)
		r.direct.Say("hello")
		r.Equal(r.one().Text, "hello")
	})
}

func TestOddUpdatesBlockNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		r.fake.Push("message", json.RawMessage(`"not an object"`))
		r.fake.Push("callback_query", json.RawMessage(`{"id":"1"}`))
		r.direct.Send(telegramtest.Post{Text: "hello", Fields: map[string]json.RawMessage{"photo": []byte(`7`)}})
		r.Equal(r.one().Text, "hello")
		r.Equal(r.fake.Pending(), 0)
	})
}

func TestPendingChangesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, want := range []bool{false, true, true} {
			start := time.Now()
			pending, err := r.bot.Pending(r.ctx)
			r.NoErr(err)
			r.Equal(pending, want)
			r.Equal(time.Since(start), time.Duration(0))
			r.direct.Say("wake up")
			time.Sleep(10 * time.Second)
		}
		r.Equal(r.fake.Pending(), 3)
		for _, call := range r.fake.Calls() {
			r.True(!call.Params.Has("offset") && !call.Params.Has("allowed_updates"))
		}
	})
}

func TestChaosLosesNothing(t *testing.T) {
	for seed := range uint64(3) {
		withRig(t, func(r *rig) {
			r.server.LimitRates()
			r.server.Chaos(seed, 0.3)
			r.receive(r.bot)
			var want, shown []string
			for i := range 60 {
				want = append(want, r.direct.Say(fmt.Sprint("m", i)).Text)
				for {
					_, err := r.bot.Send(r.ctx, r.reply(want[i]))
					if err == nil {
						break
					}
					r.True(!errors.Is(err, hermit.ErrUndeliverable))
				}
			}
			r.Equal(texts(r.take(10*time.Minute)), want)
			for _, m := range r.direct.Messages() {
				shown = append(shown, m.Text)
			}
			r.Equal(slices.Compact(shown), want) // at least once
			r.True(len(shown) > len(want))       // and some answers were lost on the way back
		})
	}
}
