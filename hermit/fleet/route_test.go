package fleet_test

import (
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestOnlyTheAllowListIsHeard(t *testing.T) {
	r := newRig(t, "a")
	r.set("b", "allow = ['2']")
	r.set("c", "allow = []")
	a, b, c := r.bot("a"), r.bot("b"), r.bot("c")
	group := r.server.NewGroup(a)
	r.start()

	unheard := []*telegramtest.Chat{a.Direct(stranger), b.Direct(owner), c.Direct(owner),
		group.As(stranger), group.AsAnonymous(), group.As(telegramtest.User{ID: owner.ID, IsBot: true})}
	for _, chat := range unheard {
		chat.Edit(chat.Say("@thea_bot unheard"), "@thea_bot unheard again")
		chat.Say("/status")
	}
	group.As(owner).Say("unheard, being for the others")
	group.As(owner).Say("/status@other_bot")
	r.ask(a.Direct(owner), "a", "one")
	r.ask(b.Direct(guest), "b", "two")
	r.NoErr(c.WaitAcked(r.ctx))
	r.True(!r.heard("unheard"))
	for _, chat := range unheard {
		r.Equal(len(chat.History()), 0)
	}
	r.Equal(len(r.codes), 0) // an empty list is not the lack of one

	group.As(owner).Say("@thea_bot addressed")
	r.expect(group.As(owner), "a heard")
	group.As(owner).Say("/status@thea_bot")
	r.expect(group.As(owner), "a is idle")
	r.True(len(a.Commands()) > 0)
}

func TestAgentsDoNotWaitForEachOther(t *testing.T) {
	r := newRig(t, "a", "b")
	a, b := r.bot("a").Direct(owner), r.bot("b").Direct(owner)
	r.start()
	a.Say(hermittest.Script(hermittest.Step{Hang: true}))
	r.until("a is busy", func() bool { return len(r.host.Calls()) == 1 })
	r.ask(b, "b", "meanwhile")
}

func TestPairing(t *testing.T) {
	r := newRig(t, "a")
	r.set("hermit", "")
	bot := r.bot("")
	chat, thief := bot.Direct(owner), bot.Direct(stranger)
	r.start()

	spent := <-r.codes
	r.True(strings.HasSuffix(spent[1], "the_bot?start="+spent[0]))
	thief.Say("hello, which is no guess")
	for range 5 {
		thief.Say("/start AAAAAAAAAA")
	}
	thief.Say("/start " + spent[0])
	expired := <-r.codes
	r.NoErr(bot.WaitAcked(r.ctx))
	r.fleet.AgeCode(15 * time.Minute)
	thief.Say(expired[0])
	code := <-r.codes
	r.server.NewGroup(bot).As(stranger).Say("/start " + code[0]) // not in private

	typed := strings.ToLower(code[0])
	chat.Send(telegramtest.Post{Text: " " + typed, Marks: []telegramtest.Mark{{Type: "code", Text: typed}}})
	r.True(r.expect(chat, "you are now the owner").Silent)
	thief.Say("/start " + code[0])
	r.start()
	r.ask(chat, "a", "after a restart")
	r.Equal(len(thief.History()), 0)
	r.Equal(len(r.host.Calls()), 1)
	r.Equal(len(r.codes), 0)
}

func TestTopics(t *testing.T) {
	r := newRig(t, "a", "b", "own")
	bot := r.bot("")
	r.bot("own")
	forum := r.server.NewForum(bot)
	general := forum.As(owner)
	topic := func(name string) (int, *telegramtest.Chat) {
		id, err := forum.WaitTopic(r.ctx, name)
		r.NoErr(err)
		return id, general.In(id)
	}
	r.start()

	forum.As(stranger).Say("/home")
	forum.DenyTopics(true)
	general.Say("/home")
	r.expect(general, "make the bot an admin")
	forum.DenyTopics(false)
	general.Say("/home")
	r.expect(general, "now the fleet's home")
	r.Equal(r.problems(), "")

	id, b := topic("b")
	general.Say("unheard in General")
	general.In(forum.NewTopic("lunch")).Say("unheard in another topic")
	forum.As(stranger).In(id).Say("unheard stranger")
	r.ask(b, "b", "in my topic")
	r.ask(bot.Direct(owner), "a", "direct, so for the master")
	r.True(!r.heard("unheard"))

	r.set("c", "")
	r.NoErr(r.fleet.Reload())
	r.NoErr(r.fleet.Notify("c", hermit.Reply{Text: "waits for its topic"}))
	_, c := topic("c")
	r.expect(c, "waits for its topic")
	r.Equal(len(forum.Topics()), 4) // a, b, c and lunch

	forum.DeleteTopic(id)
	r.NoErr(r.fleet.Notify("b", hermit.Reply{Text: "made again"}))
	_, b = topic("b")
	r.expect(b, "made again")

	forum.Migrate()
	r.ask(b, "b", "after the move")
	r.start()
	r.NoErr(r.fleet.Notify("c", hermit.Reply{Text: "after a restart"}))
	r.expect(c, "after a restart")
	r.Equal(len(forum.Topics()), 4)
}

func TestAReplyWhoseTerminalClosedGoesHome(t *testing.T) {
	r := newRig(t, "a")
	chat := r.bot("a").Direct(owner)
	r.start()
	r.send("a", "/pause")
	conv, err := r.client.Chat(r.ctx, "a")
	r.NoErr(err)
	_, err = conv.Say("then left")
	r.NoErr(err)
	_, err = conv.Next() // that it is queued
	r.NoErr(err)
	r.NoErr(conv.Close())
	r.send("a", "/resume")
	r.expect(chat, "a heard then left")
}

func TestAPaneAgentsBotIsNotPolled(t *testing.T) {
	r := newRig(t)
	r.set("p", "mode = 'pane'")
	bot := r.bot("p")
	r.NoErr(r.root.SetToken("", bot.Token))
	chat := bot.Direct(owner)
	r.start()
	r.expect(chat, "has the token of p's bot") // sending is no conflict
	r.True(strings.Contains(r.send("p", "hi").Text, "runs in a pane"))
	r.Equal(len(bot.Calls("getUpdates")), 0)
	r.Equal(len(r.host.Calls()), 0)
}

func TestAPaneAgentTakesTheButtonOfACommand(t *testing.T) {
	r := newRig(t)
	r.set("p", "mode = 'pane'")
	r.start()
	conv, err := r.client.Chat(r.ctx, "p")
	r.NoErr(err)
	defer conv.Close()
	r.NoErr(conv.Tap(hermit.Button{Data: "/help"}))
	reply, err := conv.Next()
	r.NoErr(err)
	r.True(strings.Contains(reply.Text, "List the commands"))
}
