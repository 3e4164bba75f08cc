package telegram_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func floods(b *telegramtest.Bot) int {
	return len(slices.DeleteFunc(b.Calls(), func(c telegramtest.Call) bool { return c.Code != 429 }))
}

func TestPacingAvoidsEvery429(t *testing.T) {
	for _, unpaced := range []bool{false, true} {
		withRig(t, func(r *rig) {
			r.server.LimitRates()
			r.bot.Unpaced = unpaced
			var all sync.WaitGroup
			sendMany := func(chat *telegramtest.Chat, n int) {
				all.Go(func() {
					for range n {
						r.send(hermit.Reply{Chat: hermit.Chat{ID: chat.ID()}, Text: "x"})
					}
					r.Equal(len(chat.Messages()), n)
				})
			}
			sendMany(r.server.NewGroup(r.fake).As(ann), 45)
			for id := range int64(40) {
				sendMany(r.fake.Direct(telegramtest.User{ID: 100 + id}), 4)
			}
			start := time.Now()
			all.Wait()
			r.Equal(floods(r.fake) > 0, unpaced)
			r.True(time.Since(start) < 140*time.Second) // and no slower than it must be
		})
	}
}

func TestUnpacedWaitsForNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.bot.Unpaced = true
		start := time.Now()
		for range 40 {
			r.Equal(len(r.send(hermit.Reply{Chat: r.reply("").Chat, Kind: hermit.Progress, Text: "x"})), 1)
			r.send(r.reply("x"))
		}
		r.Equal(time.Since(start), time.Duration(0))
	})
}

func TestA429HoldsUpOnlyItsChat(t *testing.T) {
	withRig(t, func(r *rig) {
		other := r.fake.Direct(telegramtest.User{ID: 43})
		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.Flood, Chat: 42, RetryAfter: time.Minute})
		start := time.Now()
		var held sync.WaitGroup
		held.Go(func() { r.send(r.reply("late")) })
		synctest.Wait()
		r.send(hermit.Reply{Chat: hermit.Chat{ID: other.ID()}, Text: "prompt"})
		r.Equal(len(r.send(hermit.Reply{Chat: r.reply("").Chat, Kind: hermit.Progress, Text: "dropped"})), 0)
		r.Equal(time.Since(start), time.Duration(0))

		ctx, cancel := context.WithTimeout(r.ctx, time.Second)
		defer cancel()
		_, err := r.bot.Send(ctx, r.reply("given up"))
		r.True(errors.Is(err, context.DeadlineExceeded))

		held.Wait()
		r.Equal(time.Since(start), time.Minute)
		r.Equal(r.shown(), []string{"late"})
		r.Equal(len(r.fake.Calls()), 3) // the held chat was left in peace
	})
}

func TestProgressGetsAQuarterOfAGroup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.server.LimitRates()
		chat := r.server.NewGroup(r.fake).As(ann)
		progress := hermit.Reply{Chat: hermit.Chat{ID: chat.ID()}, Kind: hermit.Progress, Text: "0"}
		piece := r.send(progress)[0]
		for start := time.Now(); time.Since(start) < 3*time.Minute; time.Sleep(time.Second) {
			progress.Text = fmt.Sprint(time.Since(start))
			r.NoErr(r.bot.Edit(r.ctx, piece, progress))
		}
		calls := r.fake.Calls()
		r.Equal(len(calls), 15)
		for i := 5; i < len(calls); i++ {
			r.True(calls[i].Time.Sub(calls[i-5].Time) >= time.Minute)
		}
	})
}

func TestAnswersGoBeforeProgress(t *testing.T) {
	withRig(t, func(r *rig) {
		progress := hermit.Reply{Chat: r.reply("").Chat, Kind: hermit.Progress, Text: "progress"}
		start := time.Now()
		for range 5 {
			r.send(progress)
		}
		r.send(r.reply("0"))
		r.Equal(time.Since(start), time.Duration(0)) // progress left room for it

		var all sync.WaitGroup
		for i := range 9 {
			all.Go(func() { r.send(r.reply(fmt.Sprint(i + 1))) })
			synctest.Wait()
		}
		for time.Since(start) < 9*time.Second {
			r.Equal(len(r.send(progress)), 0)
			time.Sleep(100 * time.Millisecond)
		}
		all.Wait()
		r.Equal(len(r.shown()), 12)
	})
}

func TestStagger(t *testing.T) {
	withRig(t, func(r *rig) {
		r.server.LimitRates()
		var stagger telegram.Stagger
		var all sync.WaitGroup
		start, waits := time.Now(), make([]time.Duration, 45)
		for i := range waits {
			bot := r.botFor(r.server.NewBot(fmt.Sprint("bot", i)))
			bot.Stagger = &stagger
			all.Go(func() {
				for range 2 { // only the first request waits
					_, err := bot.Me(r.ctx)
					r.NoErr(err)
				}
				waits[i] = time.Since(start)
			})
		}
		all.Wait()
		slices.Sort(waits)
		r.Equal(waits[19], time.Duration(0))
		r.True(waits[44] < 130*time.Second)
	})
}
