package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudetest"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// A phone is the owner's Telegram chat with a bridge on a real CLI.
type phone struct {
	*rig
	*telegramtest.Chat
	ctx context.Context
}

func newPhone(t *testing.T, host hermit.Host, role hermit.Role) phone {
	server := telegramtest.NewServer()
	t.Cleanup(server.Close)
	bot, r := server.NewBot("asst_bot"), newRig(t)
	r.Host, r.Role, r.Agent.Sandboxed = host, role, role != hermit.FullAccess
	r.Channel = &telegram.Bot{Token: bot.Token, APIURL: server.URL, Client: server.Client(), Unpaced: true}
	r.start()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	t.Cleanup(cancel)
	return phone{r, bot.Direct(telegramtest.User{ID: 7, Name: "Owner"}), ctx}
}

func (p phone) sees(text string) telegramtest.Message {
	p.t.Helper()
	m, err := p.WaitText(p.ctx, text)
	p.is.NoErr(err)
	return m
}

func TestRealClaudeAsks(t *testing.T) {
	t.Parallel()
	model, _, env := claudetest.Start(t)
	p := newPhone(t, &claude.Host{Env: env}, hermit.Restricted)
	told := func() string {
		return strings.Join(model.Requests()[len(model.Requests())-1].ToolResults, " ")
	}

	p.Say(hermittest.Script(step{Tool: "AskUserQuestion", Input: json.RawMessage(`{"questions":[{"question":"Which colours?","header":"Colour",
		"multiSelect":true,"options":[{"label":"Red","description":"r"},{"label":"Green","description":"g"},{"label":"Blue","description":"b"}]}]}`)},
		step{Text: "painted"}))
	q := p.sees("Which colours?")
	for _, label := range []string{"Blue", "Red", "Done"} {
		p.is.NoErr(p.Tap(q, label))
	}
	p.sees("painted")
	p.has(told(), "Red, Blue")

	const command = "touch denied # [harmless](http://example.com/hidden)"
	p.Say(hermittest.Script(step{Shell: command}, step{Text: "gave up"}))
	old := p.sees(command) // all of it
	p.Say("not that")
	p.sees("gave up")
	p.has(told(), "not that")

	p.Say(hermittest.Script(step{Shell: "touch allowed"}, step{Text: "touched"}))
	q = p.sees("touch allowed")
	p.is.NoErr(p.Tap(old, "Allow"))
	p.sees("button did nothing")
	p.is.NoErr(p.Tap(q, "Allow"))
	p.sees("touched")
	_, err := p.Agent.ReadFile("allowed")
	p.is.NoErr(err)
	_, err = p.Agent.ReadFile("denied")
	p.is.True(errors.Is(err, os.ErrNotExist))

	p.Say("/compact")
	p.sees("is compacted")
}

func TestRealHostsTakeAnAlbumAndAnOutage(t *testing.T) {
	t.Parallel()
	try := func(t *testing.T, host hermit.Host, script func(...step), images func() int) {
		p := newPhone(t, host, hermit.FullAccess)
		script(step{Status: 401, Text: "expired"})
		p.Say("hello")
		p.sees("/resume")
		script(step{Text: "signed in again"})
		p.Say("/resume")
		p.sees("signed in again")

		p.Album(hermittest.Script(step{Text: "two pictures"}),
			telegramtest.File{Kind: hermit.Photo, Data: pngOf(2400, 300)}, telegramtest.File{Kind: hermit.Photo, Data: pngOf(40, 40)})
		p.sees("two pictures")
		p.is.Equal(images(), 2)
		p.Say("/usage")
		p.sees("This conversation: 200 tokens in")
	}
	t.Run("claude", func(t *testing.T) {
		t.Parallel()
		model, _, env := claudetest.Start(t)
		try(t, &claude.Host{Env: env}, model.Script, func() int { return model.Requests()[len(model.Requests())-1].Images })
	})
	t.Run("codex", func(t *testing.T) {
		t.Parallel()
		model, _, env := codextest.Start(t)
		try(t, &codex.Host{Env: env}, model.Script, func() int { return model.Requests()[len(model.Requests())-1].Images })
	})
}
