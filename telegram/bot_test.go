package telegram_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

var ann = telegramtest.User{ID: 42, Name: "Ann"}

// A rig is a Bot on its own server, in a bubble where time is simulated.
type rig struct {
	*is.I
	ctx    context.Context
	server *telegramtest.Server
	fake   *telegramtest.Bot
	direct *telegramtest.Chat
	bot    *telegram.Bot

	mu       sync.Mutex
	stored   []hermit.Message
	problems []error
	refuse   func(hermit.Message) error
}

func withRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 1000*time.Hour)
		defer cancel()
		r := &rig{I: is.New(t), ctx: ctx, server: telegramtest.NewPipeServer()}
		defer r.server.Close()
		r.fake = r.server.NewBot("our_bot")
		r.direct = r.fake.Direct(ann)
		r.bot = r.botFor(r.fake)
		test(r)
		cancel()
		synctest.Wait()
	})
}

func (r *rig) botFor(fake *telegramtest.Bot) *telegram.Bot {
	return &telegram.Bot{Token: fake.Token, APIURL: r.server.URL, Client: r.server.Client(), OnProblem: func(err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.problems = append(r.problems, err)
	}}
}

// receive runs Receive until stop, which returns its result.
func (r *rig) receive(b *telegram.Bot) (stop func() error) {
	ctx, cancel := context.WithCancel(r.ctx)
	done := make(chan error, 1)
	go func() {
		done <- b.Receive(ctx, func(m hermit.Message) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.refuse != nil {
				if err := r.refuse(m); err != nil {
					return err
				}
			}
			r.stored = append(r.stored, m)
			return nil
		})
	}()
	synctest.Wait()
	return func() error { cancel(); return <-done }
}

// take lets d pass, and returns what was stored since the last take.
func (r *rig) take(d time.Duration) []hermit.Message {
	time.Sleep(d)
	synctest.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	stored := r.stored
	r.stored = nil
	return stored
}

func (r *rig) one() hermit.Message {
	r.Helper()
	stored := r.take(time.Second)
	r.Equal(len(stored), 1)
	return stored[0]
}

func (r *rig) reply(text string) hermit.Reply {
	return hermit.Reply{Chat: hermit.Chat{ID: r.direct.ID()}, Kind: hermit.Answer, Text: text}
}

func (r *rig) send(reply hermit.Reply) []string {
	// No r.Helper: it is not safe from several goroutines.
	sent, err := r.bot.Send(r.ctx, reply)
	r.NoErr(err)
	return sent.Pieces
}

func texts(messages []hermit.Message) (all []string) {
	for _, m := range messages {
		all = append(all, m.Text)
	}
	return all
}

func TestRoundTrip(t *testing.T) {
	withRig(t, func(r *rig) {
		r.receive(r.bot)
		r.direct.Say("hello")
		m := r.one()
		r.Equal(m.Text, "hello")
		r.Equal(m.From, hermit.Sender{ID: "42", Name: "Ann"})
		r.Equal(m.Chat, hermit.Chat{ID: "42"})
		r.Equal(r.fake.Pending(), 0)

		pieces := r.send(r.reply("**hi** <there>"))
		shown, err := r.direct.Next(r.ctx)
		r.NoErr(err)
		r.Equal(shown.Raw, "<b>hi</b> &lt;there&gt;")
		r.Equal(pieces, []string{fmt.Sprint(shown.ID)})
	})
}
