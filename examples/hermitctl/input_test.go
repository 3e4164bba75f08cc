package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func TestNotifyFollowsTheTurnOnlyForTheAgentItself(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	server := w.useTelegram()
	bot, home := w.newOnBot(server, "a", "--host", "codex")
	_, other := w.newOnBot(server, "b", "--host", "codex")
	w.up()
	group := server.NewGroup(bot).As(owner)

	group.Say("@a_bot " + script(
		step{Shell: `hermitctl notify a "for the asker"; hermitctl notify a --home "for home"; hermitctl notify b "for b"; touch sent; while [ ! -e go ]; do sleep 0.1; done`},
		step{Text: "finished"}))
	w.expect(other, "for b")
	w.ok("notify", "a", "from a script")
	w.write("a/go", "")
	w.expect(group, "finished")
	w.ok("send", "a", script(step{Shell: `hermitctl notify a "from a sent turn"`}, step{Text: "ok"}))

	w.expect(group, "for the asker")
	for _, text := range []string{"for home", "from a script", "from a sent turn"} {
		w.expect(home, text)
	}
	is.Equal(countText(home, "for the asker"), 0)
}

func TestWhatIsSentIsWhatTheAgentGets(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model := w.useClaude()
	w.write("hear.sh", "#!/bin/sh\ncat \"$1\"\n")
	w.write("hermit.toml", "transcriber = ['"+filepath.Join(w.root, "hear.sh")+"']\n")
	_, chat := w.newOnBot(w.useTelegram(), "a")
	w.up()
	heard := func() string {
		requests := model.Requests()
		last := requests[len(requests)-1]
		return strings.Join(append(last.Prompts, last.ToolResults...), "\n")
	}

	reset := chat.Say("/reset")
	order := chat.Say("order compost " + script(step{Text: "ordered"}))
	w.expect(chat, "ordered")
	chat.React(reset)
	chat.React(order)
	chat.Say("/pause")
	typo := chat.Say("500 trays")
	chat.Edit(typo, "50 trays "+script(step{Text: "mended"}))
	is.True(w.expect(chat, "replaced").Silent)
	chat.Say("/resume")
	is.True(!w.expect(chat, "mended").Silent)
	is.Equal(strings.Count(heard(), "order compost"), 1)
	is.True(!strings.Contains(heard(), "500 trays"))

	chat.SendTogether(
		telegramtest.Post{Text: "note this " + script(step{Text: "noted"})},
		telegramtest.Post{Text: "/reset", ForwardedFrom: &stranger})
	w.expect(chat, "noted")
	is.True(strings.Contains(heard(), "[Forwarded from "+stranger.Name+"]\n> /reset"))

	const question = `{"questions":[{"question":"Which bed?","header":"Bed","multiSelect":false,"options":[{"label":"North","description":"shade"},{"label":"South","description":"sun"}]}]}`
	chat.Say(script(step{Tool: "AskUserQuestion", Input: json.RawMessage(question)}, step{Text: "planted"}))
	w.expect(chat, "Which bed?")
	chat.Send(telegramtest.Post{File: &telegramtest.File{Kind: "voice", Data: []byte("the sunny one")}})
	w.expect(chat, "planted")
	w.expect(chat, "Answered: the sunny one")
	is.True(strings.Contains(heard(), "the sunny one"))
}
