package fleet_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func (r *rig) topicOf(chat *telegramtest.Chat, agent string) (int, *telegramtest.Chat) {
	id, err := chat.WaitTopic(r.ctx, agent)
	r.NoErr(err)
	r.until(agent+" knows its topic", func() bool { home, _ := r.fleet.Home(agent); return home.ID == chat.ID() && home.Topic != "" })
	return id, chat.In(id)
}

// withWho adds /who, which answers with what the agent was given.
func (r *rig) withWho() {
	r.adjust = func(f *fleet.Fleet) {
		f.Commands = []bridge.Command{{Name: "who", Help: "Who", Run: func(_ context.Context, b *bridge.Bridge, m hermit.Message, args string) (string, error) {
			return fmt.Sprintf("%s obeyed %s, shared %t, hops %d", b.Agent.Name, args, m.Shared, m.Hops), nil
		}}}
	}
}

// A lateBot hears the service's answers after the phone has shown their effect.
type lateBot struct{ *telegram.Bot }

func (b lateBot) CreateTopic(ctx context.Context, group hermit.Chat, name string) (string, error) {
	defer time.Sleep(200 * time.Millisecond)
	return b.Bot.CreateTopic(ctx, group, name)
}

func (b lateBot) Send(ctx context.Context, r hermit.Reply) (hermit.Sent, error) {
	defer time.Sleep(200 * time.Millisecond)
	return b.Bot.Send(ctx, r)
}

func TestANewTopicIsHeardAtOnce(t *testing.T) {
	r := newRig(t, "a", "b")
	forum := r.server.NewForum(r.bot(""))
	topic := func() (int, *telegramtest.Chat) {
		id, err := forum.WaitTopic(r.ctx, "b")
		r.NoErr(err)
		return id, forum.As(owner).In(id)
	}
	began, deleted := make(chan struct{}), make(chan struct{})
	host := &hermittest.Host{OnTurn: func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		close(began)
		<-deleted
		choice, err := c.Spec.Ask(ctx, hermit.Question{Text: "Go on?", Options: []hermit.Option{{Label: "Yes"}}})
		return hermit.Result{Text: fmt.Sprint("chose ", choice.Options)}, err
	}}
	r.adjust = func(f *fleet.Fleet) {
		newBot := f.Bot
		f.Bot = func(agent, token string, problem func(error)) hermit.Channel {
			return lateBot{newBot(agent, token, problem).(*telegram.Bot)}
		}
		f.Prepare = func(_ fleet.Member, b *bridge.Bridge) { b.Host = host }
	}
	r.start()
	forum.As(owner).Say("/home")

	id, chat := topic()
	chat.Say("ask me")
	select {
	case <-began:
	case <-r.ctx.Done():
		t.Fatal("the topic's first message was not heard")
	}
	forum.DeleteTopic(id)
	close(deleted)
	_, chat = topic()
	r.NoErr(chat.Tap(r.expect(chat, "Go on?"), "Yes"))
	r.expect(chat, "chose [0]")
}

func TestTopicsInTheDirectChat(t *testing.T) {
	r := newRig(t, "a", "b", "own")
	r.set("guests", "allow = [2]")
	bot, own := r.bot(""), r.bot("own")
	chat, guests := bot.Direct(owner), bot.Direct(guest)
	r.start()

	chat.Say("/home")
	r.expect(chat, "turn on Threaded Mode")
	r.Equal(r.problems(), "")
	bot.EnableTopics()
	chat.Say("/home")
	r.expect(chat, "now the fleet's home")

	id, b := r.topicOf(chat, "b")
	r.ask(b, "b", "in my topic")
	r.ask(chat, "a", "in no topic")
	r.ask(chat.In(chat.NewTopic("lunch")), "a", "in a topic of the owner's making")

	// The chat with another bot has the same id, and here a topic of the same too.
	own.EnableTopics()
	other := own.Direct(owner)
	for other.NewTopic("any") < id {
	}
	other.In(id).Say("/status")
	r.expect(other.In(id), "own is idle")

	r.NoErr(r.fleet.Notify("guests", hermit.Reply{Text: "not for the owner"}))
	r.expect(guests, "not for the owner")
	r.Equal(len(chat.Topics()), 3) // a, b and lunch

	chat.DeleteTopic(id)
	r.start()
	r.NoErr(r.fleet.Notify("b", hermit.Reply{Text: "made again"}))
	_, b = r.topicOf(chat, "b")
	r.expect(b, "made again")

	r.set("b", "allow = [2]")
	r.NoErr(r.fleet.Reload())
	r.NoErr(r.fleet.Notify("b", hermit.Reply{Text: "no longer for the owner"}))
	r.expect(guests, "no longer for the owner")
}

func TestMovingHomeLosesNoTopic(t *testing.T) {
	r := newRig(t, "a", "b")
	r.withWho()
	bot, forum, topics := r.home("a", "b")
	chat, old := bot.Direct(owner), forum.As(owner).In(topics["b"])

	chat.Say("/home")
	r.expect(chat, "turn on Threaded Mode")
	r.NoErr(r.fleet.Notify("b", hermit.Reply{Text: "still in the group"}))
	r.expect(old, "still in the group")

	bot.EnableTopics()
	chat.Say("/home")
	_, direct := r.topicOf(chat, "b")
	r.start()
	old.Say("/who old")
	r.expect(old, "b obeyed old") // and not the master

	forum.As(owner).Say("/home")
	r.topicOf(forum.As(owner), "b")
	r.NoErr(r.fleet.Notify("b", hermit.Reply{Text: "back"}))
	r.expect(old, "back")
	r.Equal(len(forum.Topics()), 2)
	r.ask(direct, "b", "in my other topic")
}

func TestACommandInATopicIsForItsAgentAlone(t *testing.T) {
	r := newRig(t, "a", "b", "own")
	r.withWho()
	bot, own := r.bot(""), r.bot("own")
	general := r.server.NewForum(bot, own).As(owner)
	r.start()
	general.Say("/home@the_bot")
	_, b := r.topicOf(general, "b")

	b.Say("/who first")
	r.expect(b, "b obeyed first")
	b.Say("/etc/hosts is wrong, @theown_bot")
	r.expect(b, "own heard")
	general.Say("/who@theown_bot last") // commands run in order
	r.expect(general, "own obeyed last")
	r.Equal(count(b, "obeyed"), 1)
}

// A farChannel claims that its messages have come through other agents.
type farChannel struct{ hermit.Channel }

func (c farChannel) Receive(ctx context.Context, store func(hermit.Message) error) error {
	return c.Channel.Receive(ctx, func(m hermit.Message) error {
		m.Hops, m.Shared = 9, !m.Shared
		return store(m)
	})
}

func TestTheFleetSetsSharedAndHops(t *testing.T) {
	r := newRig(t, "a")
	r.set("b", "allow = [1, 2]")
	r.withWho()
	withWho := r.adjust
	r.adjust = func(f *fleet.Fleet) {
		withWho(f)
		newBot := f.Bot
		f.Bot = func(agent, token string, problem func(error)) hermit.Channel {
			return farChannel{newBot(agent, token, problem)}
		}
	}
	a, b := r.bot("a").Direct(owner), r.bot("b").Direct(owner)
	r.start()
	a.Say("/who x")
	b.Say("/who x")
	r.Equal(r.expect(a, "obeyed").Text, "a obeyed x, shared false, hops 0")
	r.Equal(r.expect(b, "obeyed").Text, "b obeyed x, shared true, hops 0")
}

func TestAFileArrivesThroughPassingFaults(t *testing.T) {
	r := newRig(t, "a")
	bot := r.bot("a")
	chat := bot.Direct(owner)
	r.start()
	bot.Inject(telegramtest.Fault{Kind: telegramtest.ServerError, Method: "getFile"})
	bot.Inject(telegramtest.Fault{Kind: telegramtest.Garbage, Method: telegramtest.Download})
	chat.Send(telegramtest.Post{File: &telegramtest.File{Name: "a.txt", Data: []byte("whole")}})
	r.expect(chat, "a heard")
	_, path, _ := strings.Cut(r.host.Calls()[0].Prompt.Text, "[Attached document: ")
	data, err := os.ReadFile(strings.TrimSuffix(path, "]"))
	r.NoErr(err)
	r.Equal(string(data), "whole")
}
