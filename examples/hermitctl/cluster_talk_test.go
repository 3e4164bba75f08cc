package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/clustertest"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// The agents are the real Claude Code on one machine and the real Codex on the other.
func TestAgentsOnTwoMachinesKeepTheRules(t *testing.T) {
	t.Parallel()
	is, server := is.New(t), new(clustertest.Server)
	server.Start(t)
	desk, laptop := newWorld(t), newWorld(t)
	desk.useClaude()
	laptop.useCodex()
	desk.write("hermit.toml", "max_hops = 2\n")
	server.Enrol(hermit.Root(desk.root), "desk")
	server.Enrol(hermit.Root(laptop.root), "laptop")
	desk.newQuiet("ann", "--host", "claude")
	desk.newQuiet("abe", "--host", "claude")
	desk.newQuiet("boss", "--host", "claude", "--role", "controller")
	laptop.newQuiet("bob", "--host", "codex")
	laptop.newQuiet("ivy", "--host", "codex", "--role", "impl")
	desk.up()
	laptop.up()
	desk.eventually("the machines know each other", func() bool {
		return desk.run("send", "ivy", "/status").code == 0 && laptop.run("send", "ann", "/status").code == 0
	})

	// asks is a prompt that has an agent send another the prompt then.
	out := filepath.Join(desk.home, "out")
	asks := func(agent, then string) string {
		return hermittest.Script(hermittest.Step{Shell: "hermitctl send " + agent + " " + then + " >>" + out + " 2>&1"}, hermittest.Step{Text: "asked " + agent})
	}
	printed := func(prompt string) string {
		_ = os.Remove(out)
		laptop.ok("send", "ann", prompt)
		data, err := os.ReadFile(out)
		is.NoErr(err)
		return string(data)
	}
	hello := hermittest.Script(hermittest.Step{Text: "hello from afar"})
	is.True(strings.Contains(printed(asks("bob", hello)), "hello from afar"))
	is.True(strings.Contains(printed(asks("bob", asks("ann", hello))), "bob would wait for itself (bob → ann → bob)"))
	// The laptop's own limit is 20, and the desk counts on from what it says.
	is.True(strings.Contains(printed(asks("abe", asks("bob", asks("boss", hello)))), "limit of messages in a row with no person involved (2)"))
	desk.write("hermit.toml", strings.Replace(desk.read("hermit.toml"), "max_hops = 2", "max_hops = 9", 1))
	desk.newQuiet("spare", "--host", "claude") // which has the fleet read its settings
	is.True(strings.Contains(printed(asks("bob", asks("abe", asks("ann", hello)))), "abe would wait for itself (abe → ann → bob → abe)"))

	controls := func(agent string) string {
		return desk.ok("send", "boss", hermittest.Script(hermittest.Step{Shell: "hermitctl send " + agent + " " + hello}, hermittest.Step{Recall: true}))
	}
	before := len(laptop.ok("log", "bob"))
	controls("bob")
	is.True(strings.Contains(desk.ok("log", "boss", "--json"), "a controller may not give work to bob, which has full access"))
	is.Equal(len(laptop.ok("log", "bob")), before)
	controls("ivy")
	is.True(strings.Contains(laptop.ok("log", "ivy"), "hello from afar"))

	chat := laptop.pipe(hello+"\n", "chat", "abe")
	is.Equal(chat.code, 0)
	is.True(strings.Contains(chat.stdout, "hello from afar"))
}

func TestAMovedAgentKeepsItsTopicAndWhatWaited(t *testing.T) {
	t.Parallel()
	is, server := is.New(t), new(clustertest.Server)
	server.Start(t)
	home, laptop := newWorld(t), newWorld(t)
	for name, w := range map[string]*world{"home": home, "laptop": laptop} {
		w.useEcho()
		w.write("hermit.toml", fmt.Sprintf("allow = [%d]\n", owner.ID))
		server.Enrol(hermit.Root(w.root), name)
		w.newQuiet("at-" + name)
	}
	home.newQuiet("coder")
	telegram := home.useTelegram()
	bot := telegram.NewBot("fleet_bot")
	is.NoErr(hermit.Root(home.root).SetToken("", bot.Token))
	home.up()
	laptop.up()
	forum := telegram.NewForum(bot)
	forum.As(owner).Say("/home@fleet_bot")
	id, err := forum.WaitTopic(home.waiting(), "coder")
	is.NoErr(err)
	_, err = forum.WaitTopic(home.waiting(), "at-laptop")
	is.NoErr(err)
	home.eventually("the topic is noted", func() bool { return strings.Contains(home.read(".hermit/fleet.json"), `"coder"`) })
	topic := forum.As(owner).In(id)

	// One waits in the agent's own queue, and one comes while no machine has the agent.
	topic.Say("/pause")
	topic.Send(telegramtest.Post{Text: "first", File: &telegramtest.File{Name: "notes.txt", Data: []byte("notes")}})
	home.expect(topic, "Queued")
	home.ok("cluster", "release", "coder")
	home.awaitStatus("was released")
	topic.Say("second")
	home.expect(topic, "no machine has coder now")
	archive := filepath.Join(home.home, "coder.tar.gz")
	home.ok("backup", archive, "coder")
	laptop.ok("restore", archive)

	second := home.expect(topic, "second")
	first := home.expect(topic, filepath.Join(laptop.root, "coder", "inbox"))
	is.True(first.ID < second.ID)
	is.Equal(countText(topic, "stays with its files"), 1)
	is.Equal(len(forum.Topics()), 3)
}
