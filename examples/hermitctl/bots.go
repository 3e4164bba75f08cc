package main

import (
	"context"
	"fmt"
	"net/url"
	"os"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/adopt"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/telegram"
)

// telegramSettings is the [telegram] section of hermit.toml.
type telegramSettings struct {
	// Unpaced lifts the sending limits, for a server that has none.
	Unpaced bool `toml:"unpaced"`
}

// bot returns the channel of a token, on the server that the environment names.
func (a *app) bot(token string) *telegram.Bot {
	return &telegram.Bot{Token: token, APIURL: os.Getenv("TELEGRAM_API_URL")}
}

func (a *app) telegramPart(f *fleet.Fleet) (func(context.Context) error, error) {
	if api := os.Getenv("TELEGRAM_API_URL"); api != "" {
		if u, err := url.Parse(api); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("TELEGRAM_API_URL is not an address like http://127.0.0.1:8081")
		}
	}
	var settings telegramSettings
	if err := fleet.Section(f.Path(""), "telegram", &settings); err != nil {
		return nil, err
	}
	stagger := new(telegram.Stagger)
	f.Bot = func(agent, token string, problem func(error)) hermit.Channel {
		bot := a.bot(token)
		bot.OnProblem, bot.Stagger, bot.Unpaced, bot.Log = problem, stagger, settings.Unpaced, f.Log
		return adopt.Resume(hermit.Agent{Root: f.Root, Name: agent}, bot)
	}
	f.OnPair = func(code, link string) {
		fmt.Printf("The bot has no owner yet. Within 15 minutes, send it this pairing code in a private chat: %s\n", code)
		if link != "" {
			fmt.Printf("Or open %s\n", link)
		}
	}
	return nil, nil
}
