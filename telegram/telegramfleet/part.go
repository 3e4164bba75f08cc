// Package telegramfleet puts a fleet on Telegram. It is apart from package
// telegram so that a program with only a bot does not link the fleet.
package telegramfleet

import (
	"context"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/telegram"
)

// A Part makes a bot for each of the root's tokens. With unpaced = true in
// the telegram table of hermit.toml, they send with no limits.
type Part struct {
	// APIURL is each bot's. The default is Telegram's own server.
	APIURL string
	// Prepare, if set, may change a bot, and returns the channel to use for it.
	// The fleet's own bot has an agent with no name.
	Prepare func(hermit.Agent, *telegram.Bot) hermit.Channel
}

// Sections implements fleet.Part.
func (Part) Sections() []string { return []string{"telegram"} }

type settings struct {
	Unpaced bool `toml:"unpaced"`
}

func readSettings(config fleet.Config) (s settings, err error) {
	err = fleet.Section(config.Path(""), "telegram", &s)
	return s, err
}

// CheckSettings is for [fleet.CheckSettings].
func (Part) CheckSettings(config fleet.Config) error {
	_, err := readSettings(config)
	return err
}

// Join implements fleet.Part.
func (p Part) Join(_ context.Context, f *fleet.Fleet, w *fleet.Wiring) error {
	settings, err := readSettings(f.Config)
	if err != nil {
		return err
	}
	stagger := new(telegram.Stagger)
	w.Bot = func(agent, token string, problem func(error)) hermit.Channel {
		bot := &telegram.Bot{
			Token: token, APIURL: p.APIURL, OnProblem: problem,
			Stagger: stagger, Unpaced: settings.Unpaced, Log: f.Log,
		}
		if p.Prepare == nil {
			return bot
		}
		return p.Prepare(hermit.Agent{Root: f.Root, Name: agent}, bot)
	}
	return nil
}
