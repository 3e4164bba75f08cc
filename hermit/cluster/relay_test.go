package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// attached returns the content of each file that a prompt names.
func attached(prompt string) (files [][]byte) {
	for line := range strings.Lines(prompt) {
		if _, path, ok := strings.Cut(line, ": "); ok && strings.HasPrefix(line, "[Attached") {
			data, _ := os.ReadFile(strings.TrimRight(path, "]\n"))
			files = append(files, data)
		}
	}
	return files
}

func TestARemoteAgentWorksInItsTopic(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	r.laptop.set("", `follow_up = "steer"`)
	r.laptop.set("", `transcriber = ["cat"]`)
	topic := r.up()

	topic.Say("hello")
	r.expect(topic, "echo: hello")
	r.is.Equal(r.host.Calls()[0].Spec.Agent.Root, r.laptop.config.Root)
	topic.Say("/status")
	r.expect(topic, "far")
	topic.Say("/home")
	r.expect(topic, "now the fleet's home")
	r.is.NoErr(r.laptop.fleet.Notify("far", hermit.Reply{Text: "unprompted"}))
	r.expect(topic, "unprompted")

	t.Log("an album, with a file of several objects")
	var picture bytes.Buffer
	r.is.NoErr(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	large := noise(sliceBytes + 1000)
	r.turn(func(_ context.Context, c hermittest.Call) (hermit.Result, error) {
		got := attached(c.Prompt.Text)
		return hermit.Result{Text: fmt.Sprint("files ", len(got), " whole ", len(got) == 3 && bytes.Equal(got[1], large), " pictures ", len(c.Prompt.Images))}, nil
	})
	topic.Album("look", telegramtest.File{Kind: hermit.Photo, Data: picture.Bytes()}, telegramtest.File{Name: "a.bin", Data: large}, telegramtest.File{Name: "b.txt", Data: []byte("b")})
	r.expect(topic, "files 3 whole true pictures 1")
	topic.Send(telegramtest.Post{File: &telegramtest.File{Name: "huge.bin", Size: 30 << 20}})
	r.expect(topic, "Put it where the agent can download it")

	t.Log("voice, and a file back")
	r.turn(nil)
	topic.Send(telegramtest.Post{File: &telegramtest.File{Kind: hermit.Voice, Data: []byte("spoken words")}})
	r.expect(topic, "[Transcript]\nspoken words")
	path := filepath.Join(t.TempDir(), "report é.bin")
	r.is.NoErr(os.WriteFile(path, large, 0o600))
	r.is.NoErr(r.laptop.fleet.Notify("far", hermit.Reply{Files: []string{path}}))
	sent, err := topic.Wait(r.ctx, func(m telegramtest.Message) bool { return m.File != nil })
	r.is.NoErr(err)
	r.is.Equal(sent.File.Name, "report é.bin")
	r.is.True(bytes.Equal(sent.File.Data, large))

	t.Log("a question, a correction, and the progress line")
	r.turn(func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		choice, err := c.Spec.Ask(ctx, hermit.Question{Text: "Which colour?", Options: []hermit.Option{{Label: "Red"}, {Label: "Blue"}}})
		for err == nil && len(c.TakeSteers()) == 0 {
			time.Sleep(10 * time.Millisecond)
			err = ctx.Err()
		}
		if err != nil {
			return hermit.Result{}, err
		}
		return hermit.Result{Text: fmt.Sprint("painted ", choice.Options, " ", c.Steers()[0].Text)}, nil
	})
	topic.Say("paint")
	r.is.NoErr(topic.Tap(r.expect(topic, "Which colour?"), "Blue"))
	r.expect(topic, "⏳")
	topic.Say("twice")
	r.expect(topic, "painted [1] twice")
	r.is.NoErr(topic.WaitUntil(r.ctx, func(all []telegramtest.Message) bool {
		return !slices.ContainsFunc(all, func(m telegramtest.Message) bool { return strings.Contains(m.Text, "⏳") || len(m.Buttons) > 0 })
	}))
	r.is.True(len(r.bot.Calls("sendChatAction")) > 0)

	t.Log("an edit of a message that waits")
	r.turn(nil)
	topic.Say("/pause")
	topic.Edit(topic.Say("tpyo"), "typo")
	topic.Say("/resume")
	r.expect(topic, "echo: typo")
	r.is.True(!slices.Contains(r.prompts("far"), "tpyo"))

	r.awaitClean(r.hub, r.laptop)
	r.is.NoErr(filepath.WalkDir(string(r.laptop.config.Root), func(path string, e fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(r.bot.Token)) {
			return errors.New("the bot's token is in " + path)
		}
		return nil
	}))
}

func TestARemoteAnswerStreamsAndCanBeStopped(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	r.laptop.set("", "stream = true")
	r.bot.EnableTopics()
	r.hub.join()
	r.laptop.join()
	direct := r.bot.Direct(theOwner)
	direct.Say("/home")
	r.expect(direct, "now the fleet's home")
	id, err := direct.WaitTopic(r.ctx, "far")
	r.is.NoErr(err)
	r.laptop.awaitTopic("far")
	topic := direct.In(id)

	topic.Say(hermittest.Script(hermittest.Step{Text: strings.Repeat("word ", 300), Pace: time.Second}))
	_, err = topic.WaitDraft(r.ctx, func(d telegramtest.Draft) bool { return strings.Contains(d.Text, "word word") })
	r.is.NoErr(err)
	r.is.NoErr(topic.StopDraft())
	r.expect(topic, "nterrupted")
}

func TestADeletedTopicOfARemoteAgentIsMadeAgain(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	r.up()
	old, err := r.forum.WaitTopic(r.ctx, "far")
	r.is.NoErr(err)
	r.forum.DeleteTopic(old)
	r.is.NoErr(r.laptop.fleet.Notify("far", hermit.Reply{Text: "still here"}))
	topic := r.topic("far")
	r.expect(topic, "still here")
	made, err := r.forum.WaitTopic(r.ctx, "far")
	r.is.NoErr(err)
	eventually(t, "the laptop has heard of the new topic", func() bool {
		home, _ := r.laptop.fleet.Home("far")
		return home.Topic == fmt.Sprint(made)
	})

	// A question that no message asked for goes home, and the tap must find it there.
	r.turn(func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		choice, err := c.Spec.Ask(ctx, hermit.Question{Text: "Go on?", Options: []hermit.Option{{Label: "Yes"}}})
		return hermit.Result{Text: fmt.Sprint("chose ", choice.Options)}, err
	})
	_, err = r.hub.client().Call(r.ctx, "send-detached", "far", "ask")
	r.is.NoErr(err)
	r.is.NoErr(topic.Tap(r.expect(topic, "Go on?"), "Yes"))
	r.is.True(strings.Contains(r.expect(topic, "chose [0]").Text, "From a script"))
}

func TestAMachineWithNoListHearsOnlyTheOwnerOfTheBot(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	r.hub.set("", "allow = [1001, 2002]")
	settings, err := os.ReadFile(r.laptop.config.Path(""))
	r.is.NoErr(err)
	r.is.NoErr(hermit.WriteFile(r.laptop.config.Path(""), []byte(strings.Replace(string(settings), "allow = [1001]", "", 1))))
	topic := r.up()
	topic.Say("owner")
	r.expect(topic, "echo: ")
	id, err := r.forum.WaitTopic(r.ctx, "far")
	r.is.NoErr(err)
	r.forum.As(aGuest).In(id).Say("guest")
	r.expect(topic, "add 2002 to allow")

	topic.Say("/pause") // which is the owner's to give
	r.expect(topic, "The machine laptop is paused")
	r.topic("asst").Say("/resume")
	r.expect(r.topic("asst"), "Nothing was paused on the machine hub")

	r.laptop.set("", "allow = []")
	r.is.NoErr(r.laptop.fleet.Reload())
	topic.Say("no longer")
	r.expect(topic, "add 1001 to allow")
	r.is.Equal(r.prompts("far"), []string{"owner"})
}

func TestEachMachineChecksWhatArrives(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	r.hub.set("", "allow = [1001, 2002]")
	r.laptop.add("shared")
	r.laptop.set("shared", "allow = [1001, 3003]")
	r.laptop.add("mighty")
	r.laptop.set("mighty", `role = "full-access"`)
	r.laptop.set("", "max_hops = 2")
	r.up()
	in := func(agent string, u telegramtest.User) *telegramtest.Chat {
		r.topic(agent)
		id, err := r.forum.WaitTopic(r.ctx, agent)
		r.is.NoErr(err)
		return r.forum.As(u).In(id)
	}
	in("far", telegramtest.User{ID: 4004}).Say("stranger")
	in("far", aGuest).Say("guest")
	r.expect(in("far", aGuest), "add 2002 to allow")
	friend := in("shared", telegramtest.User{ID: 3003, Name: "Friend"})
	friend.Say("friend")
	r.expect(friend, "echo: ")
	friend.Say("/pause")
	r.expect(friend, "the fleet's owner")

	// These leave out the checks of the machine that sends.
	for i, c := range []struct {
		agent, text, refusal string
		role                 hermit.Role
		hops                 int
	}{
		{"far", "work", "a reviewer session may not send far", hermit.Reviewer, 1},
		{"mighty", "work", "may not give work to mighty", hermit.Controller, 1},
		{"far", "/reset", "may not give chat commands", hermit.Controller, 1},
		{"far", "work", "limit of messages in a row", hermit.FullAccess, 3},
	} {
		m := hermit.Message{ID: fmt.Sprint(i), Text: c.text, Hops: c.hops, From: hermit.Sender{ID: "local", Agent: "asst", Role: c.role}}
		m.Chat = hermit.Chat{Channel: terminals, ID: c.agent, Topic: "closed"}
		r.is.NoErr(r.hub.relay.Forward(c.agent, m))
		r.expect(r.topic("asst"), c.refusal)
	}
	r.is.Equal(len(r.host.Calls()), 1) // the friend's

	t.Log("an agent speaks only in its own chats, and a machine only for its own agents")
	others, _ := r.hub.fleet.Home("asst")
	for _, chat := range []hermit.Chat{others, {Channel: "bot", ID: "4004"}, {Channel: terminals, ID: "asst"}} {
		chat.Machine = "hub"
		_, err := r.laptop.relay.Channel("far", chat).Send(r.ctx, hermit.Reply{Chat: chat, Text: "intrusion"})
		r.is.True(errors.Is(err, hermit.ErrTopicGone))
	}
	others.Machine = "hub"
	_, err := r.laptop.relay.Channel("asst", others).Send(r.ctx, hermit.Reply{Chat: others, Text: "intrusion"})
	r.is.True(err != nil && strings.Contains(err.Error(), "is an agent of the machine hub"))
	r.awaitClean(r.hub)
}

func TestSendAndChatCrossMachines(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	r.hub.join()
	r.laptop.join()
	r.hub.awaitOwner("far", "laptop")
	r.laptop.awaitOwner("asst", "hub")

	for _, text := range []string{"short", strings.Repeat("<\x01é", hermit.MaxText/4)} {
		last, err := r.hub.client().Send(r.ctx, "far", text, nil)
		r.is.NoErr(err)
		r.is.Equal(last.Kind, hermit.Answer)
		r.is.True(strings.HasSuffix(last.Text, text))
	}
	chat, err := r.laptop.client().ChatWith(r.ctx, "asst", local.ChatOptions{})
	r.is.NoErr(err)
	defer chat.Close()
	id, err := chat.Say("back")
	r.is.NoErr(err)
	for last := (hermit.Reply{}); last.To != id || last.Text != "echo: back"; {
		last, err = chat.Next()
		r.is.NoErr(err)
	}
	_, err = r.hub.client().Send(r.ctx, "nobody", "hello", nil)
	r.is.True(err != nil && strings.Contains(err.Error(), `there is no agent "nobody"`))
	r.awaitClean(r.hub, r.laptop)
}

func TestARemoteAgentOnAServiceThatCannotEdit(t *testing.T) {
	t.Parallel()
	r := newRelayRig(t)
	service := new(hermittest.Channel)
	r.hub.services = []fleet.Service{{Name: "matrix", Allow: []string{"ann"}, Channel: struct {
		hermit.Channel
		hermit.Forum
	}{service, service}}}
	r.is.NoErr(r.hub.config.Root.SetToken("", ""))
	r.laptop.set("", `allow_on.matrix = ["ann"]`)
	r.hub.join()
	r.laptop.join()
	service.Deliver(hermit.Message{Chat: hermit.Chat{ID: "room"}, From: hermit.Sender{ID: "ann"}, Text: "/home", Group: true, Addressed: true})
	r.laptop.awaitTopic("far")
	home, _ := r.laptop.fleet.Home("far")
	_, edits := r.laptop.relay.Channel("far", home).(hermit.Editor)
	r.is.True(!edits)
	answer, err := service.Answer(r.ctx, service.Deliver(hermit.Message{Chat: hermit.Chat{ID: "room", Topic: home.Topic}, From: hermit.Sender{ID: "ann"}, Text: "hi", Group: true}))
	r.is.NoErr(err)
	r.is.True(strings.HasSuffix(answer.Text, "hi"))
}
