// Fleet shows a whole fleet inside a program of your own: two agents on one
// Telegram bot, with hibernation and panes, browsers, scheduled prompts, the
// reaper and status digests. It adds a chat command and a check before each turn.
// hermitctl's commands work against it, given --root DIR.
//
//	TELEGRAM_BOT_TOKEN=... go run ./examples/fleet DIR
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/hermitkit/hermitkit/chrome/chromefleet"
	"github.com/hermitkit/hermitkit/claude"
	"github.com/hermitkit/hermitkit/claude/claudefleet"
	"github.com/hermitkit/hermitkit/codex"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/schedule"
	"github.com/hermitkit/hermitkit/hermit/status"
	"github.com/hermitkit/hermitkit/hermit/workspace"
	"github.com/hermitkit/hermitkit/hibernate"
	"github.com/hermitkit/hermitkit/reaper"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramfleet"
)

func main() {
	token := os.Getenv("TELEGRAM_BOT_TOKEN")
	if len(os.Args) != 2 || token == "" {
		log.Fatal("usage: TELEGRAM_BOT_TOKEN=... fleet DIR")
	}
	if err := run(os.Args[1], token); err != nil {
		log.Fatal(err)
	}
}

func run(dir, token string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	parts := []fleet.Part{
		telegramfleet.Part{APIURL: os.Getenv("TELEGRAM_API_URL")},
		workspace.Part{},
		hibernate.Part{},
		chromefleet.Part{},
		schedule.Part{},
		reaper.Part{},
		status.Part{},
	}
	config := fleet.Config{
		Root: hermit.Root(dir),
		CLIs: fleet.CLIs{
			claudefleet.CLI(&claude.Host{}),
			{Name: "codex", Instructions: "AGENTS.md", Host: &codex.Host{Protocol: codex.AppServer}},
		},
		Sections:        fleet.Sections(parts...),
		DefaultFollowUp: fleet.Steer,
		DefaultStream:   true,
	}
	for _, spec := range []workspace.Spec{ // the first is the master
		{Name: "reader", Persona: "You answer questions.", AgentSettings: fleet.AgentSettings{Host: "claude"}},
		{Name: "coder", Persona: "You write code.", AgentSettings: fleet.AgentSettings{Host: "codex", Role: hermit.Impl}},
	} {
		if _, err := workspace.Create(config, spec); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	if err := errors.Join(telegram.CheckToken(token), workspace.SetToken(config, "", token)); err != nil {
		return err
	}

	f := &fleet.Fleet{
		Config: config,
		Parts:  parts,
		OnPair: func(code, link string) { fmt.Println("To become the owner, send the bot", code, link) },
		Prepare: func(_ fleet.Member, b *bridge.Bridge) {
			b.PreRun = func(_ context.Context, t bridge.Turn) error {
				if strings.Contains(t.Prompt, "PRIVATE KEY-----") {
					return errors.New("that looks like a private key")
				}
				return nil
			}
		},
		Commands: []bridge.Command{{
			Name: "where", Help: "Show the agent's folder",
			Run: func(_ context.Context, b *bridge.Bridge, _ hermit.Message, _ string) (string, error) {
				return "`" + b.Agent.Dir() + "`", nil
			},
		}},
		Log: slog.Default(),
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return f.Run(ctx)
}
