package telegram_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func (r *rig) preview(text string) hermit.Reply {
	return hermit.Reply{Chat: r.reply("").Chat, Kind: hermit.Progress, To: "m1", Text: text, Buttons: []hermit.Button{{Label: "Stop", Data: "stop:1"}}}
}

func (r *rig) draft(text string) { r.NoErr(r.bot.Draft(r.ctx, r.preview(text))) }

func (r *rig) draftShows() bool {
	_, anywhere := r.direct.Draft()
	_, onDesktop := r.direct.DesktopDraft()
	return anywhere || onDesktop
}

// A slowNet delays each request on its way there, and its answer on its way back.
// As on a real network, a request that has set out arrives even if it is cancelled.
type slowNet struct {
	http.RoundTripper
	delays func(method string) (there, back time.Duration)
}

func (r *rig) slowDown(delays func(method string) (there, back time.Duration)) {
	r.bot.Client = &http.Client{Transport: slowNet{r.bot.Client.Transport, delays}}
}

func (n slowNet) RoundTrip(req *http.Request) (*http.Response, error) {
	there, back := n.delays(req.URL.Path[strings.LastIndexByte(req.URL.Path, '/')+1:])
	time.Sleep(there)
	resp, err := n.RoundTripper.RoundTrip(req.WithContext(context.WithoutCancel(req.Context())))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	resp.Body = io.NopCloser(strings.NewReader(string(body)))
	time.Sleep(back)
	return resp, err
}

func TestLongStreamKeepsToTheLimits(t *testing.T) {
	withRig(t, func(r *rig) {
		r.server.LimitRates()
		ctx, cancel := context.WithCancel(r.ctx)
		defer cancel()
		go r.bot.Typing(ctx, r.reply("").Chat)
		r.send(r.reply("an earlier answer"))
		start := time.Now()
		text := "**Report**\n\n"
		for i := 0; time.Since(start) < 2*time.Minute; i++ {
			text += fmt.Sprintf("%s line %d\n", strings.Repeat("é", 100), i)
			r.draft(text)
			d, _ := r.direct.Draft()
			r.True(strings.HasPrefix(d.Text, "Report") && strings.HasSuffix(d.Text, fmt.Sprint("line ", i)))
			time.Sleep(100 * time.Millisecond)
		}
		drafts := r.direct.Drafts()
		r.Equal(drafts[0].Time, start)
		for i, d := range drafts[1:] {
			r.True(d.Time.Sub(drafts[i].Time) <= time.Second)
			r.True(d.ID == drafts[0].ID && d.CanStop)
		}

		ready := time.Now()
		pieces := r.send(r.reply(text))
		r.draft("")
		r.Equal(r.direct.Messages()[1].Time, ready)
		r.True(!r.draftShows())
		r.Equal(len(r.direct.History()), 1+len(pieces)) // there was nothing left to withdraw
		r.Equal(floods(r.fake), 0)
	})
}

func TestWithdrawalLeavesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.draft("")
		r.Equal(len(r.fake.Calls()), 0)

		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.ServerError, Method: "deleteMessage", Times: 2})
		r.draft("😀 abandoned")
		r.draft("")
		r.True(!r.draftShows())
		r.Equal(len(r.shown()), 0)
		r.True(r.direct.History()[0].Silent)

		r.draft("cut short")
		r.send(r.reply("Interrupted."))
		_, lingers := r.direct.DesktopDraft()
		r.True(lingers)
		r.draft("")
		r.True(!r.draftShows())
		r.Equal(r.shown(), []string{"Interrupted."})

		r.draft("faded")
		time.Sleep(30 * time.Second)
		calls := len(r.fake.Calls())
		r.draft("")
		r.Equal(len(r.fake.Calls()), calls)
	})
}

func TestDraftInFlightNeitherDelaysNorOutlivesTheAnswer(t *testing.T) {
	for seed := range uint64(200) {
		withRig(t, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 1))
			upTo := func(ms int) time.Duration { return time.Duration(random.IntN(ms)) * time.Millisecond }
			draftWay, messageWay, lead := upTo(400), upTo(100), upTo(300)
			r.slowDown(func(method string) (there, back time.Duration) {
				if method == "sendMessageDraft" {
					return draftWay, messageWay
				}
				return messageWay, messageWay
			})
			ctx, cancel := context.WithCancel(r.ctx)
			go func() { _ = r.bot.Draft(ctx, r.preview("the ans")) }()
			time.Sleep(lead)
			cancel()
			ready := time.Now()
			r.send(r.reply("the answer"))
			r.Equal(time.Since(ready), 2*messageWay)
			time.Sleep(time.Second)
			if r.draftShows() || len(r.shown()) != 1 {
				t.Fatalf("seed %d: the drafts are %+v, and the chat shows %q", seed, r.direct.Drafts(), r.shown())
			}
		})
	}
}

func TestWaitingDraftYieldsToAMessage(t *testing.T) {
	withRig(t, func(r *rig) {
		r.draft("a")
		returned := make(chan error)
		go func() { returned <- r.bot.Draft(r.ctx, r.preview("a b")) }()
		synctest.Wait()
		r.send(r.reply("a b c"))
		r.NoErr(<-returned)
		r.draft("next")
		drafts := r.direct.Drafts()
		r.Equal(len(drafts), 2)
		r.Equal(drafts[1].Time, drafts[0].Time) // first words go at once
	})
}

func TestAPreviews429HoldsUpNoAnswer(t *testing.T) {
	withRig(t, func(r *rig) {
		start := time.Now()
		r.fake.Inject(telegramtest.Fault{Kind: telegramtest.Flood, Times: 2, RetryAfter: time.Minute})
		for range 2 {
			err := r.bot.Draft(r.ctx, r.preview("draft"))
			r.True(err != nil && !errors.Is(err, errors.ErrUnsupported))
			r.Equal(len(r.send(r.preview("progress"))), 0)
		}
		r.send(r.reply("answer"))
		r.Equal(time.Since(start), time.Duration(0))
		r.Equal(len(r.fake.Calls()), 3)
	})
}

func TestProgressByEdits(t *testing.T) {
	withRig(t, func(r *rig) {
		r.server.LimitRates()
		start := time.Now()
		r.send(r.reply("one"))
		r.send(hermit.Reply{Chat: r.reply("").Chat, Kind: hermit.Notice, Text: "two", Quiet: true})
		piece := r.send(r.preview(strings.Repeat("first words ", 1000)))
		r.Equal(len(piece), 1)
		r.Equal(time.Since(start), time.Duration(0))
		for i := range 20 {
			time.Sleep(time.Second)
			r.NoErr(r.bot.Edit(r.ctx, piece[0], r.preview(strconv.Itoa(i))))
		}
		ready := time.Now()
		r.send(r.reply("answer"))
		r.Equal(time.Since(ready), time.Duration(0))
		r.Equal(floods(r.fake), 0)
		r.Equal(r.shown(), []string{"one", "two", "19", "answer"})
		for i, m := range r.direct.Messages() {
			r.Equal(m.Silent, i == 1 || i == 2)
			r.Equal(len(m.Buttons) == 1, i == 2)
		}
	})
}

func TestStopInATopic(t *testing.T) {
	withRig(t, func(r *rig) {
		r.fake.EnableTopics()
		r.receive(r.bot)
		reply := r.preview("going on")
		var err error
		reply.Chat.Topic, err = r.bot.CreateTopic(r.ctx, reply.Chat, "asst")
		r.NoErr(err)
		id, _ := strconv.Atoi(reply.Chat.Topic)
		topic := r.direct.In(id)
		for turn := range 2 {
			reply.Text = "going on"
			reply.Buttons[0].Data = fmt.Sprint("stop:", turn)
			r.NoErr(r.bot.Draft(r.ctx, reply))
			r.True(!r.draftShows())
			r.NoErr(topic.StopDraft())
			m := r.one()
			r.Equal(m.Button, reply.Buttons[0].Data)
			r.Equal(m.Chat, reply.Chat)
			r.Equal(m.From, hermit.Sender{ID: "42", Name: "Ann"})

			r.NoErr(r.bot.Draft(r.ctx, reply))
			_, shows := topic.Draft()
			r.True(!shows)
			reply.Text = ""
			r.NoErr(r.bot.Draft(r.ctx, reply))
		}
		r.Equal(len(topic.History()), 0)
	})
}

func TestStopOfAnEarlierRunIsPassedOver(t *testing.T) {
	withRig(t, func(r *rig) {
		r.draft("before the crash")
		r.NoErr(r.direct.StopDraft())
		r.receive(r.botFor(r.fake))
		r.Equal(len(r.take(time.Second)), 0)
		r.Equal(r.fake.Pending(), 0)
	})
}

func TestOlderServersAndGroups(t *testing.T) {
	withRig(t, func(r *rig) {
		inGroup := r.preview("x")
		inGroup.Chat.ID = r.server.NewGroup(r.fake).ID()
		r.True(errors.Is(r.bot.Draft(r.ctx, inGroup), errors.ErrUnsupported))

		r.server.SetDraftSupport(telegramtest.NoDrafts)
		for range 3 {
			r.True(errors.Is(r.bot.Draft(r.ctx, r.preview("x")), errors.ErrUnsupported))
		}
		r.Equal(len(r.fake.Calls()), 1)

		r.server.SetDraftSupport(telegramtest.DraftsWithoutStop)
		time.Sleep(10 * time.Minute)
		r.draft("x")
		r.True(r.draftShows())
		r.True(r.direct.StopDraft() != nil)
	})
}

func TestHalfWrittenMarkdownIsAccepted(t *testing.T) {
	bits := []string{"**", "*", "`", "```go\n", "\n```\n", "~~", "[a](https://a.example/", ")", "<b>", "&", "| a | b |\n|-|-|\n", "> ", "- ", "\n\n", "😀", "语", "word ", strings.Repeat("long ", 400)}
	for seed := range uint64(3) {
		withRig(t, func(r *rig) {
			r.bot.Unpaced = true
			random := rand.New(rand.NewPCG(seed, 2))
			text := "Start "
			for len(text) < 30_000 {
				text += bits[random.IntN(len(bits))]
				r.draft(text[:len(text)-random.IntN(2)])
			}
			for _, call := range r.fake.Calls() {
				r.True(call.Method == "sendMessageDraft" && call.Code == 200)
			}
		})
	}
}

func TestEndOfALongDraftIsStillCode(t *testing.T) {
	withRig(t, func(r *rig) {
		text := "Here:\n\n````go\n```\n"
		for range 30 {
			text += strings.Repeat("a := *b * *c\n", 100)
			r.draft(text)
			d, _ := r.direct.Draft()
			r.True(strings.HasSuffix(d.Raw, "a := *b * *c</code></pre>"))
		}
		r.draft(text + "````\n" + strings.Repeat("prose\n", 3000) + "**end**")
		d, _ := r.direct.Draft()
		r.True(strings.HasSuffix(d.Raw, "prose\n<b>end</b>"))

		r.draft("```\n" + strings.Repeat("another text\n", 9000))
		d, _ = r.direct.Draft()
		r.True(strings.HasSuffix(d.Raw, "another text</pre>"))
	})
}

func TestEveryTextShowsSomething(t *testing.T) {
	withRig(t, func(r *rig) {
		for i, text := range []string{
			"<!-- -->", "[a]: b", "```\n```", "```", "[]()", "&#8203;", ">", " \n", "\u200b\u2800", "\ufffc", "\u030a", "\ufe0f", "\u3164", "\x1b[0m", "\x00", "\U000e0020",
		} {
			r.Equal(len(r.send(r.reply(text))), 1)
			r.True(strings.ContainsFunc(r.shown()[i], func(c rune) bool { return c > ' ' && c < 127 }))
		}
	})
}

func TestLongFencedBlockIsReadInTheChat(t *testing.T) {
	withRig(t, func(r *rig) {
		var diff strings.Builder
		for i := 0; diff.Len() < 50_000; i++ {
			fmt.Fprintf(&diff, "+    if a[%d] < b && *c {\n", i)
		}
		question := r.reply("Edit?\n\n```diff\n" + diff.String() + "```\n\nTap one.")
		question.Buttons = []hermit.Button{{Label: "Allow", Data: "y"}}
		pieces := r.send(question)
		r.Equal(strings.Join(r.shown(), "\n"), "Edit?\n\n"+diff.String()+"\nTap one.")
		r.Equal(len(r.direct.Messages()[len(pieces)-1].Buttons), 1)
	})
}
