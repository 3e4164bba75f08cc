package fleet_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// asking makes the prompt "ask" a question, whose outcome is the answer.
func (r *rig) asking() {
	echo := r.host.OnTurn
	r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if c.Prompt.Text != "ask" {
			return echo(ctx, c)
		}
		choice, err := c.Spec.Ask(ctx, hermit.Question{Text: "May I?", Permission: true, Options: []hermit.Option{{Label: "Allow"}, {Label: "Deny"}}})
		return hermit.Result{Text: fmt.Sprintf("chose %v %q %v", choice.Options, choice.Text, err)}, nil
	}
}

// home gives each agent a topic on a new bot of the fleet's, and starts it.
func (r *rig) home(agents ...string) (*telegramtest.Bot, *telegramtest.Group, map[string]int) {
	bot := r.bot("")
	r.start()
	forum := r.server.NewForum(bot)
	forum.As(owner).Say("/home@the_bot")
	topics := map[string]int{}
	for _, name := range agents {
		id, err := forum.WaitTopic(r.ctx, name)
		r.NoErr(err)
		topics[name] = id
		r.until(name+" knows its topic", func() bool { home, _ := r.fleet.Home(name); return home.Topic != "" })
	}
	return bot, forum, topics
}

// obstruct makes writes to a file under .hermit fail, even root's, until mend.
func (r *rig) obstruct(name string) (mend func()) {
	path := r.root.Private(name)
	r.NoErr(os.RemoveAll(path))
	r.NoErr(os.MkdirAll(path+"/x", 0o700))
	return func() { r.NoErr(os.RemoveAll(path)) }
}

func TestOnlyWhoSeesAQuestionAnswersIt(t *testing.T) {
	r := newRig(t, "a")
	r.asking()
	r.start()
	r.True(strings.Contains(r.send("a", "ask").Text, "no chat in which to ask")) // a script cannot be asked

	asked, err := r.client.Chat(r.ctx, "a")
	r.NoErr(err)
	defer asked.Close()
	next := func(text string) hermit.Reply {
		for {
			reply, err := asked.Next()
			if r.NoErr(err); strings.Contains(reply.Text, text) {
				return reply
			}
		}
	}
	_, err = asked.Say("ask")
	r.NoErr(err)
	question := next("May I?")
	other, err := r.client.Chat(r.ctx, "a")
	r.NoErr(err)
	defer other.Close()
	_, err = other.Say("from another terminal")
	r.NoErr(err)
	reply, err := other.Next()
	r.NoErr(err)
	r.True(strings.Contains(reply.Text, "Queued"))
	r.NoErr(asked.Tap(question.Buttons[1]))
	r.Equal(next("chose").Text, `chose [1] "" <nil>`)

	// A script's question goes to the terminals that listen, and no second script answers it.
	answers, queued := make(chan string, 2), make(chan struct{}, 8)
	send := func(text string) {
		reply, _ := r.client.Send(r.ctx, "a", text, func(r hermit.Reply) {
			if text != "ask" {
				queued <- struct{}{}
			}
		})
		answers <- reply.Text
	}
	go send("ask")
	for question = next("May I?"); len(question.Buttons) == 0; {
		question = next("May I?")
	}
	go send("from a script")
	select {
	case <-queued:
	case text := <-answers:
		t.Fatal("the question was settled: " + text)
	}
	r.NoErr(asked.Tap(question.Buttons[0]))
	both := <-answers + <-answers
	r.True(strings.Contains(both, `chose [0] ""`) && strings.Contains(both, "a heard from a script"))
}

func TestAStrangersEditsAndTapsDoNothing(t *testing.T) {
	r := newRig(t, "a")
	r.asking()
	bot, forum, topics := r.home("a")
	own, theirs, direct := forum.As(owner).In(topics["a"]), forum.As(stranger).In(topics["a"]), bot.Direct(stranger)
	own.Say("ask")
	question := r.expect(own, "May I?")
	r.NoErr(theirs.Tap(question, "Allow"))
	for _, chat := range []*telegramtest.Chat{theirs, direct} {
		m := chat.Say("intruding")
		chat.Edit(m, "intruding again")
		chat.Edit(m, "/stop")
	}
	r.NoErr(own.Tap(question, "Deny"))
	r.expect(own, `chose [1] ""`)

	first := own.Say("first")
	own.Edit(first, "the owner's edit")
	r.expect(own, "the owner's edit")
	r.True(!r.heard("intruding"))
	r.Equal(len(direct.History()), 0)
}

func TestAgentsOnOneBotKeepItsSendingLimits(t *testing.T) {
	agents := []string{"a", "b", "c"}
	r := newRig(t, agents...)
	r.paced = true
	r.server.LimitRates()
	bot, forum, topics := r.home(agents...)
	for _, text := range []string{"one", "two"} {
		for _, name := range agents {
			forum.As(owner).In(topics[name]).Say(text)
		}
		bot.Direct(owner).Say(text)
	}
	for _, name := range agents {
		r.expect(forum.As(owner).In(topics[name]), name+" heard two")
	}
	r.expect(bot.Direct(owner), "a heard two")
	for _, call := range bot.Calls() {
		r.True(call.Code != 429)
	}

	// The same server refuses a bot that does not pace itself.
	hasty := &telegram.Bot{Token: bot.Token, APIURL: r.server.URL, Client: r.server.Client(), Unpaced: true}
	r.until("the server refuses", func() bool {
		_, _ = hasty.Send(r.ctx, hermit.Reply{Chat: hermit.Chat{ID: forum.ID()}, Kind: hermit.Notice, Text: "x"})
		for _, call := range bot.Calls("sendMessage") {
			if call.Code == 429 {
				return true
			}
		}
		return false
	})
}

func TestAFullQueueDoesNotDeafenASharedBot(t *testing.T) {
	r := newRig(t, "a", "b")
	bot, forum, topics := r.home("a", "b")
	full, free := forum.As(owner).In(topics["a"]), forum.As(owner).In(topics["b"])
	full.Say(hermittest.Script(hermittest.Step{Hang: true}))
	r.until("the turn hangs", func() bool { return len(r.host.Calls()) == 1 })
	for i := range 1003 {
		full.Say(fmt.Sprint("number ", i))
	}
	r.ask(free, "b", "still there?")
	r.NoErr(bot.WaitAcked(r.ctx))
	r.until("three are refused", func() bool { return count(full, "The queue is full") == 3 })
	full.Say("/stop")
	r.expect(full, "a heard number 0")
}

func TestARefusalOutlastsAFaultOfTheService(t *testing.T) {
	r := newRig(t, "a", "b")
	bot, forum, topics := r.home("a", "b")
	_, err := r.client.Call(r.ctx, "remove", "b")
	r.NoErr(err)
	bot.Inject(telegramtest.Fault{Kind: telegramtest.ServerError, Method: "sendMessage", Times: 2})
	chat := forum.As(owner).In(topics["b"])
	chat.Say("hello")
	r.expect(chat, "not delivered")
}

func TestATopicThatCannotBeStoredIsMadeOnce(t *testing.T) {
	r := newRig(t, "a")
	bot, forum, _ := r.home("a")
	mend := r.obstruct("fleet.json")
	r.set("b", "")
	r.NoErr(r.fleet.Reload())
	id, err := forum.WaitTopic(r.ctx, "b")
	r.NoErr(err)
	r.until("b knows its topic", func() bool { home, _ := r.fleet.Home("b"); return home.Topic != "" })
	r.fleet.Rescan()
	mend()
	r.start()
	r.ask(forum.As(owner).In(id), "b", "hello")
	r.Equal(len(bot.Calls("createForumTopic")), 2)
}

func TestAnUnknownHostDuringAChangeKeepsTheLastGoodSettings(t *testing.T) {
	r := newRig(t, "a")
	chat := r.bot("a").Direct(owner)
	r.start()
	chat.Say(hermittest.Script(hermittest.Step{Hang: true}))
	r.until("the turn hangs", func() bool { return len(r.host.Calls()) == 1 })
	for _, settings := range []string{"model = 'new'", "host = 'codx'"} {
		r.set("a", settings)
		r.NoErr(r.fleet.Reload())
	}
	chat.Say("/stop")
	r.ask(chat, "a", "hello")
	r.Equal(r.host.Calls()[1].Spec.Model, "new")
}

func TestProgressGoesDespiteAFaultOfTheService(t *testing.T) {
	r := newRig(t, "a")
	bot := r.bot("a")
	chat := bot.Direct(owner)
	bot.Inject(telegramtest.Fault{Kind: telegramtest.ServerError, Method: "deleteMessage"})
	r.start()
	chat.Say(hermittest.Script(hermittest.Step{Hang: true}))
	r.expect(chat, "⏳")
	chat.Say("/stop")
	r.until("the progress message is gone", func() bool { return count(chat, "⏳") == 0 })
}
