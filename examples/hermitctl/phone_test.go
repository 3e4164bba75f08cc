package main

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

func blankPNG(t *testing.T, width, height int) []byte {
	var data bytes.Buffer
	is.New(t).NoErr(png.Encode(&data, image.NewGray(image.Rect(0, 0, width, height))))
	return data.Bytes()
}

func TestPairThenOneBotForAll(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		server := w.useTelegram()
		bot := server.NewBot("fleet_bot")
		w.newQuiet("a", "--host", host)
		is.Equal(w.pipe(bot.Token+"\r\n", "token").code, 0)
		fleet := w.up()
		fleet.expect("fleet_bot?start=")
		chat := bot.Direct(owner)
		chat.Say("/start " + regexp.MustCompile(`start=(\w+)`).FindStringSubmatch(fleet.output())[1])
		w.expect(chat, "Paired")

		forum := server.NewForum(bot)
		forum.As(owner).Say("/home@fleet_bot")
		w.expect(forum.As(owner), "home")
		w.ok("new", "b", "--host", host, "--yes")
		id, err := forum.WaitTopic(w.waiting(), "b")
		is.NoErr(err)
		topic := forum.As(owner).In(id)
		w.expect(topic, "ok") // the welcome

		forum.As(stranger).In(id).Say(script(step{Text: "to a stranger"}))
		topic.Say(script(step{Shell: `echo 42 >"my report.txt"; hermitctl notify "$HERMIT_AGENT" --file "my report.txt"`}, step{Text: "in the topic"}))
		w.expect(topic, "in the topic")
		file, err := topic.Wait(w.waiting(), func(m telegramtest.Message) bool { return m.File != nil })
		is.NoErr(err)
		is.Equal(file.File.Name, "my report.txt")
		is.Equal(string(file.File.Data), "42\n")
		is.Equal(countText(topic, "stranger"), 0)

		missing := w.run("notify", "b", "--file", "nothing.txt")
		is.Equal(missing.code, 1)
		is.True(strings.Contains(missing.stderr, "nothing.txt"))
	})
}

func TestFilesComeIn(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	claudeModel, codexModel := w.useClaude(), w.useCodex()
	w.write("hear.sh", "#!/bin/sh\necho \"spoken: $(cat \"$1\")\"\n")
	w.write("hermit.toml", "transcriber = ['"+filepath.Join(w.root, "hear.sh")+"']\n")
	server := w.useTelegram()
	_, a := w.newOnBot(server, "a", "--host", "claude")
	_, b := w.newOnBot(server, "b", "--host", "codex")
	w.up()

	large := blankPNG(t, 3000, 200)
	for _, chat := range []*telegramtest.Chat{a, b} {
		chat.Album("look "+script(step{Text: "seen"}),
			telegramtest.File{Kind: hermit.Photo, Data: large},
			telegramtest.File{Kind: hermit.Photo, Data: blankPNG(t, 20, 20)})
	}
	w.expect(a, "seen")
	w.expect(b, "seen")
	is.Equal(len(claudeModel.Requests()), 1) // an album is one turn
	is.Equal(claudeModel.Requests()[0].Images, 2)
	is.Equal(len(codexModel.Requests()), 1)
	is.Equal(codexModel.Requests()[0].Images, 2)

	recall := func(mark string) string { return script(step{Text: mark, Recall: true}) }
	a.Send(telegramtest.Post{Text: recall("document"), File: &telegramtest.File{Name: "../../evil.txt", Data: []byte("contents")}})
	w.expect(a, "evil.txt")
	_, err := os.Stat(filepath.Join(w.home, "evil.txt"))
	is.True(os.IsNotExist(err))
	a.Send(telegramtest.Post{Text: recall("voice"), File: &telegramtest.File{Kind: hermit.Voice, Data: []byte("good morning")}})
	w.expect(a, "spoken: good morning")
	a.Send(telegramtest.Post{File: &telegramtest.File{Name: "huge.zip", Size: 30 << 20}})
	w.expect(a, "huge.zip")

	quoted := b.Say("the sky is green " + script(step{Text: "hm"}))
	w.expect(b, "hm")
	b.Send(telegramtest.Post{Text: "is it? " + script(step{Text: "quoted"}), ReplyTo: quoted.ID, Quote: "sky is green"})
	w.expect(b, "quoted")
	b.Send(telegramtest.Post{Text: "/reset " + script(step{Text: "forwarded"}), ForwardedFrom: &stranger})
	w.expect(b, "forwarded")
	is.True(len(b.Paste(strings.Repeat("a line of a long log\n", 500)+script(step{Text: "pasted"}))) > 2)
	w.expect(b, "pasted")
	requests := codexModel.Requests()
	prompts := requests[len(requests)-1].Prompts
	is.Equal(len(prompts), 5)
	is.True(strings.Contains(prompts[2], "sky is green"))
	is.True(strings.Contains(prompts[3], stranger.Name))
	is.Equal(strings.Count(prompts[4], "a line of a long log"), 500)
}

func TestClaudeAsksWithButtons(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model := w.useClaude()
	server := w.useTelegram()
	_, chat := w.newOnBot(server, "a")
	w.write("a.toml", "allow = ["+chat.ID()+"]\n") // restricted, so it asks for permission
	w.up()
	buttons := func(text string) telegramtest.Message {
		m, err := chat.Wait(w.waiting(), func(m telegramtest.Message) bool { return strings.Contains(m.Text, text) && len(m.Buttons) > 0 })
		is.NoErr(err)
		return m
	}
	lastResult := func() string {
		requests := model.Requests()
		return strings.Join(requests[len(requests)-1].ToolResults, "\n")
	}
	ask := func(question string, multiple bool) step {
		many, _ := json.Marshal(multiple)
		return step{Tool: "AskUserQuestion", Input: json.RawMessage(`{"questions":[{"question":"` + question + `","header":"Pick","multiSelect":` + string(many) +
			`,"options":[{"label":"Red","description":"warm"},{"label":"Blue","description":"cold"},{"label":"Green","description":"mild"}]}]}`)}
	}

	chat.Say(script(ask("Which colours?", true), step{Text: "picked"}))
	question := buttons("Which colours?")
	is.NoErr(chat.Tap(question, "Red"))
	is.NoErr(chat.Tap(question, "Green"))
	is.NoErr(chat.Tap(question, "Done"))
	w.expect(chat, "picked")
	is.True(strings.Contains(lastResult(), "Red") && strings.Contains(lastResult(), "Green") && !strings.Contains(lastResult(), "Blue"))

	chat.Say(script(ask("Which other?", false), step{Text: "typed"}))
	buttons("Which other?")
	chat.Say("mauve, please")
	w.expect(chat, "typed")
	is.True(strings.Contains(lastResult(), "mauve, please"))

	chat.Say(script(step{Shell: "touch first"}, step{Shell: "touch second"}, step{Text: "finished"}))
	first := buttons("touch first")
	is.NoErr(chat.Tap(first, first.Buttons[0].Label))
	second := buttons("touch second")
	is.NoErr(chat.Tap(first, first.Buttons[0].Label)) // an old button approves nothing
	is.NoErr(chat.Tap(second, second.Buttons[1].Label))
	w.expect(chat, "finished")
	_, errFirst := os.Stat(filepath.Join(w.root, "a", "first"))
	_, errSecond := os.Stat(filepath.Join(w.root, "a", "second"))
	is.True(errFirst == nil && os.IsNotExist(errSecond))
}

func TestClaudeAnswersUnpromptedAndCompacts(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	model := w.useClaude()
	_, chat := w.newOnBot(w.useTelegram(), "a")
	w.up()
	chat.Say(script(step{Tool: "Bash", Input: json.RawMessage(`{"command":"while [ ! -e go ]; do sleep 0.1; done","run_in_background":true}`)}, step{Text: "started"}, step{Text: "the task has ended"}))
	w.expect(chat, "started")
	model.Script(step{Text: "the task has ended"})
	w.write("a/go", "")
	w.expect(chat, "the task has ended")

	chat.Say("/compact")
	w.expect(chat, "compacted")
	chat.Say(script(step{Text: "after"}))
	w.expect(chat, "after")
	requests := model.Requests()
	is.Equal(requests[len(requests)-1].Session, requests[0].Session)
}

func TestCodexSendsPicturesFirstAndSpeaksMidTurn(t *testing.T) {
	t.Parallel()
	is, w := is.New(t), newWorld(t)
	w.useCodex()
	server := w.useTelegram()
	bot, chat := w.newOnBot(server, "a", "--host", "codex")
	_, other := w.newOnBot(server, "b", "--host", "codex")
	w.up()
	other.Say(script(step{Shell: "while [ ! -e go ]; do sleep 0.1; done"}, step{Text: "no picture here"}))
	chat.Say(script(
		step{Tool: "send_message_to_user_async", Input: json.RawMessage(`{"message":"one moment"}`)},
		step{Tool: "image_gen.imagegen", Input: json.RawMessage(`{"prompt":"a crab"}`)},
		step{Text: "here it is"}))
	text := w.expect(chat, "here it is")
	picture, err := chat.Wait(w.waiting(), func(m telegramtest.Message) bool { return m.File != nil })
	is.NoErr(err)
	is.True(w.expect(chat, "one moment").ID < picture.ID && picture.ID < text.ID)
	actions := map[string]bool{}
	for _, call := range bot.Calls("sendChatAction") {
		actions[call.Params.Get("action")] = true
	}
	is.Equal(actions, map[string]bool{"typing": true, "upload_photo": true})

	w.write("b/go", "")
	w.expect(other, "no picture here")
	for _, m := range other.History() {
		is.True(m.File == nil)
	}
}

func TestUsageModelAndLimits(t *testing.T) {
	eachHost(t, func(t *testing.T, w *world, host string) {
		is := is.New(t)
		_, chat := w.newOnBot(w.useTelegram(), "a", "--host", host)
		w.up()
		chat.Say(script(step{Text: "one", Usage: hermit.Usage{Input: 1000, Output: 5}}))
		w.expect(chat, "one")
		chat.Say(script(step{Text: "two", Usage: hermit.Usage{Input: 120_000, Output: 7}}))
		w.expect(chat, "two")
		w.expect(chat, "passed 100k")
		chat.Say("/usage")
		w.hasText(w.expect(chat, "Today").Text, "121k tokens in (0 cached), 12 out")
		chat.Say("/model other-model")
		w.expect(chat, "other-model")

		chat.Say(script(step{Status: 429, Text: "used up"}))
		is.True(strings.Contains(w.expect(chat, "on hold").Text, "work goes on at"))
		chat.Say("behind it")
		w.expect(chat, "Queued")
		chat.Say("/resume")
		w.eventually("the held message is tried again", func() bool { return countText(chat, "are on hold")-countText(chat, "Queued") == 2 })
	})
}
