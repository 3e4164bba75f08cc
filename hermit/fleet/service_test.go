package fleet_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/workspace"
)

const ann, bob = "@ann:example.org", "@bob:example.org"

// A remote is a service of a rig's fleet.
type remote struct {
	*hermittest.Channel
	r       *rig
	service fleet.Service
}

// join adds a service to each fleet that the rig starts.
func (r *rig) join(name string, allow ...string) *remote {
	s := &remote{Channel: &hermittest.Channel{}, r: r}
	s.service = fleet.Service{Name: name, Channel: s.Channel, Allow: allow}
	earlier := r.adjust
	r.adjust = func(f *fleet.Fleet) {
		if earlier != nil {
			earlier(f)
		}
		f.Services = append(f.Services, s.service)
	}
	return s
}

func (s *remote) in(chat hermit.Chat, user, text string) string {
	return s.Deliver(hermit.Message{Chat: chat, Group: true, Addressed: chat.Topic == "", From: hermit.Sender{ID: user}, Text: text})
}

func (s *remote) answers(id, text string) {
	s.r.t.Helper()
	d, err := s.Answer(s.r.ctx, id)
	if err != nil || !strings.Contains(d.Text, text) {
		s.r.t.Fatalf("the answer is %q, %v; want %q", d.Text, err, text)
	}
}

func (s *remote) shows(text string) hermittest.Delivery {
	s.r.t.Helper()
	d, err := s.Wait(s.r.ctx, func(d hermittest.Delivery) bool { return strings.Contains(d.Text, text) })
	if err != nil {
		s.r.t.Fatalf("%q: %v", text, err)
	}
	return d
}

// drained waits until the fleet has taken every message.
func (s *remote) drained() {
	s.r.until("all is taken", func() bool { pending, _ := s.Pending(s.r.ctx); return !pending })
}

func (s *remote) sentTo(chatID string) bool {
	return slices.ContainsFunc(s.Deliveries(), func(d hermittest.Delivery) bool { return d.Chat.ID == chatID })
}

func (s *remote) topicOf(agent string) (home hermit.Chat) {
	s.r.until(agent+" has a topic", func() bool {
		home, _ = s.r.fleet.Home(agent)
		return home.Channel == "service/"+s.service.Name && home.Topic != ""
	})
	return home
}

func (r *rig) notify(agent, text string) { r.NoErr(r.fleet.Notify(agent, hermit.Reply{Text: text})) }

func TestAnIDHoldsOnlyOnItsOwnService(t *testing.T) {
	r := newRig(t, "a")
	bot := r.bot("")
	one, two, closed := r.join("one", "3"), r.join("two", ann), r.join("closed")
	r.start()

	one.Say("1", "intrusion") // the owner's ID on Telegram
	one.Say(ann, "intrusion")
	one.Deliver(hermit.Message{From: hermit.Sender{ID: "1"}, Button: "/pause"})
	one.Deliver(hermit.Message{Chat: hermit.Chat{Channel: "bot", ID: "1"}, From: hermit.Sender{ID: "1", Agent: "a"}, Text: "intrusion"})
	two.Say("3", "intrusion")
	two.in(hermit.Chat{ID: "room"}, "", "intrusion")
	closed.Say("1", "intrusion")
	closed.Say(ann, "/home")
	bot.Direct(stranger).Say("intrusion") // whose ID is 3
	closed.drained()

	one.answers(one.Say("3", "hello"), "hello")
	two.answers(two.Deliver(hermit.Message{From: hermit.Sender{ID: ann, Name: "Ann"}, Text: "hello"}), "[From Ann") // others may write too
	bot.Direct(owner).Say("from the phone")
	r.expect(bot.Direct(owner), "from the phone")
	r.True(!r.heard("intrusion"))
	r.True(!one.sentTo("1") && !one.sentTo(ann) && !two.sentTo("3") && !two.sentTo("room"))
	r.Equal(len(closed.Deliveries()), 0)
	r.Equal(len(bot.Direct(stranger).History()), 0)
}

func TestEachServicePairsItsOwnOwner(t *testing.T) {
	r := newRig(t, "a") // Telegram has its owner
	r.bot("")
	one, two := r.join("one"), r.join("two")
	codes := map[string]chan string{"one": make(chan string, 4), "two": make(chan string, 4)}
	for _, s := range []*remote{one, two} {
		s.service.OnPair = func(code, _ string) { codes[s.service.Name] <- code }
	}
	r.start()
	first, second := <-codes["one"], <-codes["two"]

	two.Say(bob, first)
	one.Say(ann, first)
	r.Equal(one.shows("you are now the owner").Chat.ID, ann)
	one.Say(bob, first)
	two.Say(ann, "intrusion")
	two.Say("carol", "/start "+second)
	r.Equal(two.shows("you are now the owner").Chat.ID, "carol")
	one.drained()

	r.start()
	one.answers(one.Say(ann, "hello"), "hello")
	r.True(!r.heard("intrusion") && !one.sentTo(bob) && !two.sentTo(bob))
	r.Equal(len(codes["one"])+len(codes["two"])+len(r.codes), 0)
}

func TestTheSettingsListWhoIsHeardOnAService(t *testing.T) {
	r := newRig(t, "a")
	r.set("hermit", "allow = [1]\nallow_on.one = ['"+ann+"']")
	r.set("guests", "[allow_on]\none = ['"+bob+"']")
	r.set("private", "allow = [2]")
	bot := r.bot("")
	s := r.join("one", "replaced")
	r.start()
	s.Say("replaced", "intrusion")
	s.answers(s.in(hermit.Chat{ID: "room"}, ann, "/home"), "now the fleet's home")
	guests := s.topicOf("guests")

	s.in(guests, ann, "intrusion")
	s.answers(s.in(guests, bob, "hello"), "guests heard")
	s.answers(s.in(guests, bob, "/home"), "only the fleet's owner")
	s.answers(s.in(guests, bob, "/pause"), "only the fleet's owner")
	s.answers(s.Deliver(hermit.Message{Chat: guests, Group: true, From: hermit.Sender{ID: bob}, Button: "/resume"}), "only the fleet's owner")
	r.True(!r.heard("intrusion"))
	r.True(r.fleet.MayCommand(hermit.Message{Chat: guests, From: hermit.Sender{ID: ann}}))
	r.True(!r.fleet.MayCommand(hermit.Message{Chat: guests, From: hermit.Sender{ID: "1"}}))
	r.True(!r.fleet.MayCommand(hermit.Message{Chat: hermit.Chat{Channel: "service/gone"}, From: hermit.Sender{ID: ann}}))

	r.notify("private", "for its own person")
	r.expect(bot.Direct(guest), "for its own person")

	clone, err := workspace.Create(r.fleet.Config, workspace.Spec{Name: "copy", AgentSettings: fleet.AgentSettings{Parent: "guests"}})
	r.NoErr(err)
	r.Equal(clone.AllowOn, map[string][]string{"one": {bob}})
	onTelegram, err := r.fleet.Allowed(clone)
	r.NoErr(err)
	r.Equal(onTelegram, []fleet.UserID{})

	r.set("guests", "allow_on.one = ['"+ann+"']\nallow_on.typo = ['x']")
	r.NoErr(r.fleet.Reload())
	s.in(guests, bob, "intrusion")
	s.answers(s.in(guests, ann, "now me"), "now me")
	r.True(strings.Contains(r.problems(), "guests.toml: allow_on.typo"))

	r.set("hermit", "allow_on.one = []")
	r.NoErr(r.fleet.Reload())
	s.Say(ann, "intrusion")
	s.Say("replaced", "intrusion")
	s.drained()
	r.send("a", "last")
	r.True(!r.heard("intrusion"))
}

func TestHomeIsWhereItWasLastSet(t *testing.T) {
	r := newRig(t, "a", "b")
	s := r.join("one", ann)
	bot, forum, topics := r.home("a", "b")
	onTelegram := forum.As(owner).In(topics["b"])
	readStored := func() (keys map[string]json.RawMessage) {
		data, err := os.ReadFile(r.root.Private("fleet.json"))
		r.NoErr(err)
		r.NoErr(json.Unmarshal(data, &keys))
		return keys
	}
	r.topicOf(forum.As(owner), "a")
	r.topicOf(forum.As(owner), "b")
	before := readStored()

	s.answers(s.in(hermit.Chat{ID: forum.As(owner).ID()}, ann, "/home"), "now the fleet's home")
	b := s.topicOf("b")
	r.start()
	r.notify("b", "on the service")
	r.Equal(s.shows("on the service").Chat, b)
	s.answers(s.in(b, ann, "hello"), "b heard")
	onTelegram.Say("still here")
	r.expect(onTelegram, "b heard")
	after := readStored()
	for _, key := range []string{"owner", "group", "topics"} { // which a reader of format 1 needs
		r.True(len(before[key]) > 0)
		r.Equal(after[key], before[key])
	}

	forum.As(owner).Say("/home")
	r.until("home is on Telegram", func() bool { home, _ := r.fleet.Home("b"); return home.Channel == "bot" })
	s.answers(s.Say(ann, "/home"), "now the fleet's home")
	r.Equal(s.topicOf("b").ID, ann)

	r.adjust = nil // the service is taken away
	r.start()
	r.notify("b", "back again")
	r.expect(onTelegram, "back again")
	r.Equal(len(bot.Direct(owner).History()), 0)
}

func TestAServiceWithNoTopicsHasAHomeChat(t *testing.T) {
	r := newRig(t, "a", "b")
	s := r.join("one", ann)
	s.service.Channel = struct{ hermit.Channel }{s.Channel}
	r.start()
	r.notify("b", "before")
	r.Equal(s.shows("before").Chat.ID, ann)

	s.answers(s.in(hermit.Chat{ID: "room"}, ann, "/home"), "notices come here, and a answers")
	s.Deliver(hermit.Message{Chat: hermit.Chat{ID: "room"}, MovedTo: "hall"})
	s.drained()
	r.start()
	r.notify("b", "after")
	r.Equal(s.shows("after").Chat, hermit.Chat{Channel: "service/one", ID: "hall"})
}

func TestAServicesRepliesOutlastARestartAndATopic(t *testing.T) {
	r := newRig(t, "a")
	s := r.join("one", ann)
	var down atomic.Bool
	var gone atomic.Value
	tried := make(chan struct{}, 1)
	s.OnSend = func(_ context.Context, reply hermit.Reply) error {
		if gone.Load() == reply.Chat.Topic {
			return hermit.ErrTopicGone
		}
		if down.Load() && reply.Kind == hermit.Answer {
			select {
			case tried <- struct{}{}:
			default:
			}
			return errors.New("the service is down")
		}
		return nil
	}
	r.start()
	s.answers(s.in(hermit.Chat{ID: "room"}, ann, "/home"), "home")
	old := s.topicOf("a")

	down.Store(true)
	id := s.Say(ann, "hello")
	<-tried
	r.stop()
	down.Store(false)
	r.start()
	s.answers(id, "a heard hello")
	r.Equal(s.shows("a heard hello").Chat, hermit.Chat{Channel: "service/one", ID: ann})
	r.Equal(len(r.host.Calls()), 1)

	gone.Store(old.Topic)
	r.notify("a", "made again")
	again := s.shows("made again").Chat
	r.True(again == s.topicOf("a") && again != old)
}

func TestAServiceAloneHasTheWholeConversation(t *testing.T) {
	r := newRig(t, "a", "b")
	r.set("hermit", "follow_up = 'steer'")
	r.adjust = func(f *fleet.Fleet) { f.Bot, f.Parts = nil, []fleet.Part{schedule.Part{}} }
	s := r.join("one", ann)
	usual := r.host.OnTurn
	r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if !strings.HasSuffix(c.Prompt.Text, "paint it") {
			return usual(ctx, c)
		}
		choice, err := c.Spec.Ask(ctx, hermit.Question{Text: "Which colour?", Options: []hermit.Option{{Label: "Red"}, {Label: "Blue"}}})
		if err != nil {
			return hermit.Result{}, err
		}
		s.in(s.topicOf("b"), ann, "twice")
		r.until("it is steered", func() bool { return len(c.TakeSteers()) > 0 })
		return hermit.Result{Text: fmt.Sprint("painted ", choice.Options, " ", c.Steers()[0].Text)}, nil
	}
	r.start()
	r.until("there is a menu", func() bool {
		return slices.ContainsFunc(s.Commands(), func(c hermit.MenuItem) bool { return c.Name == "remind" })
	})
	s.answers(s.in(hermit.Chat{ID: "room"}, ann, "/home"), "home")
	a, b := s.topicOf("a"), s.topicOf("b")

	s.in(b, ann, "paint it")
	blue := s.shows("Which colour?").Buttons[1]
	s.Deliver(hermit.Message{Chat: b, Group: true, From: hermit.Sender{ID: bob}, Button: s.shows("Which colour?").Buttons[0].Data})
	s.Deliver(hermit.Message{Chat: b, Group: true, From: hermit.Sender{ID: ann}, Button: blue.Data})
	painted := s.shows("painted [1]")
	r.True(painted.Chat == b && strings.Contains(painted.Text, "twice"))

	_, err := r.client.Call(r.ctx, "notify", "b", "from a script")
	r.NoErr(err)
	r.Equal(s.shows("from a script").Chat, b)

	r.NoErr(schedule.Add(hermit.Agent{Root: r.root, Name: "b"}, schedule.Task{Name: "brief", When: schedule.When{Every: "24h"}, Prompt: "the weather"}))
	_, err = r.client.Call(r.ctx, "cron-run", "b", "brief")
	r.NoErr(err)
	r.Equal(s.shows("the weather").Chat, b)

	set := s.Say(ann, "/remind 1s oven")
	due, err := s.Wait(r.ctx, func(d hermittest.Delivery) bool { return d.To != set && strings.Contains(d.Text, "oven") })
	r.NoErr(err)
	r.Equal(due.Chat.ID, ann)

	r.set("b", "nonsense = 1")
	r.NoErr(r.fleet.Reload())
	r.Equal(s.shows("A problem in the fleet").Chat, a)

	for _, command := range []string{"/start", "/help", "/status", "/pause", "/resume"} {
		s.answers(s.Say(ann, command), "")
	}
	for _, d := range s.Deliveries() {
		r.True(!strings.Contains(d.Text, "Telegram") && !strings.Contains(d.Text, "BotFather"))
	}
}

func TestTheQueueOfOneServiceIsHiddenFromTheSameIDOnAnother(t *testing.T) {
	r := newRig(t, "a")
	one, two := r.join("one", "ann"), r.join("two", "ann")
	r.start()
	one.answers(one.Say("ann", "/pause"), "")
	one.Say("ann", "my secret")
	one.answers(one.Say("ann", "/queue"), "my secret")
	d, err := two.Answer(r.ctx, two.Say("ann", "/queue"))
	r.NoErr(err)
	r.True(!strings.Contains(d.Text, "my secret"))
}

// A refusedChannel has a token that its service does not accept.
type refusedChannel struct{ hermit.Channel }

func (refusedChannel) Receive(context.Context, func(hermit.Message) error) error {
	return hermit.ErrBadToken
}

func TestAServiceThatFailsIsReportedOnAnother(t *testing.T) {
	r := newRig(t, "a")
	good, bad := r.join("good", ann), r.join("bad", ann)
	bad.service.Channel = refusedChannel{bad.Channel}
	r.start()
	r.True(!strings.Contains(good.shows("the service bad: the bot token was refused").Text, "hermitctl token"))
}

func TestBadServicesAndListsAreRefused(t *testing.T) {
	r := newRig(t)
	c := &hermittest.Channel{}
	for want, services := range map[string][]fleet.Service{
		`"" is no name`:           {{Channel: c}},
		`"a/b" is no name`:        {{Name: "a/b", Channel: c}},
		"x has no Channel":        {{Name: "x"}},
		"empty ID":                {{Name: "x", Channel: c, Allow: []string{""}}},
		"two channels are called": {{Name: "x", Channel: c}, {Name: "x", Channel: c}},
	} {
		f := r.newFleet()
		f.Services = services
		r.True(strings.Contains(fmt.Sprint(f.Run(r.ctx)), want))
	}
	config := fleet.Config{Root: r.root}
	for _, text := range []string{`allow_on = ["ann"]`, `allow_on.x = "ann"`, `allow_on.x = [""]`, `allow_on.x = [12]`} {
		r.set("hermit", text)
		r.set("a", text)
		_, err := config.Settings()
		r.True(strings.Contains(fmt.Sprint(err), "allow_on"))
		_, err = config.Member("a")
		r.True(strings.Contains(fmt.Sprint(err), "a.toml") && strings.Contains(err.Error(), "allow_on"))
	}
}

func TestThePairingCodeIsNoPromptWhenItComesAgain(t *testing.T) {
	r := newRig(t, "a")
	s := r.join("one")
	s.service.OnPair = func(code, link string) { r.codes <- [2]string{code, link} }
	r.start()
	code := hermit.Message{ID: "first", Chat: hermit.Chat{ID: ann}, From: hermit.Sender{ID: ann}, Text: (<-r.codes)[0]}
	s.Deliver(code)
	s.shows("you are now the owner")

	r.start()
	s.Deliver(code)
	s.answers(s.Say(ann, "hello"), "hello")
	r.Equal(len(r.host.Calls()), 1)
}
