package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/adopt"
	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/hosts"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
	"github.com/hermitkit/hermitkit/hermit/workspace"
	"github.com/hermitkit/hermitkit/telegram"
)

// prepareRoot readies a root for `up`. It changes nothing while a fleet has it.
func (a *app) prepareRoot(ctx context.Context, config fleet.Config) error {
	if err := hosts.Known().CheckPrograms(); err != nil {
		return err
	}
	if err := adopt.Check(config); err != nil {
		return err
	}
	unlock, err := config.Root.Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := config.Root.Init(); err != nil {
		return err
	}
	if _, err := config.Settings(); err != nil {
		return err
	}
	if err := botFromEnvironment(config); err != nil {
		return err
	}
	if err := keepSelf(config.Root); err != nil {
		if _, missing := os.Stat(selfPath(config.Root)); missing != nil {
			return err
		}
		// A fleet that starts on a full disk can at least say so.
		fmt.Fprintf(os.Stderr, "Agents and hooks go on with the older copy, because this could not %v.\n", err)
	}
	if names, err := config.Root.Names(); err != nil || len(names) > 0 {
		return err
	}
	name, err := firstAgent(ctx, config)
	if err != nil {
		return err
	}
	m, err := workspace.Create(config, workspace.Spec{
		Name:          name,
		AgentSettings: fleet.AgentSettings{Host: config.DefaultHost, Role: hermit.FullAccess},
	})
	if err == nil {
		fmt.Fprintf(os.Stderr, "Created the agent %s in %s.\n%s\n", name, m.Agent.Dir(), fullAccessWarning(config, m))
	}
	return err
}

// botFromEnvironment stores the fleet's bot and owner, if it has none.
func botFromEnvironment(config fleet.Config) error {
	if id := os.Getenv("TELEGRAM_CHAT_ID"); id != "" {
		var owner fleet.UserID
		err := owner.UnmarshalText([]byte(id))
		if err == nil && strings.Trim(string(owner), "0123456789") != "" {
			err = fmt.Errorf("%q is not a Telegram user id, which is a number", id)
		}
		if err == nil {
			err = config.SetOwner(owner)
		}
		if err != nil {
			return fmt.Errorf("TELEGRAM_CHAT_ID: %w", err)
		}
	}
	token := strings.TrimSpace(os.Getenv("TELEGRAM_BOT_TOKEN"))
	stored, err := config.Root.Token("")
	switch {
	case err != nil || token == "" || token == stored:
		return err
	case stored != "":
		fmt.Fprintln(os.Stderr, "TELEGRAM_BOT_TOKEN is ignored, because the fleet has a bot. Replace that with `hermitctl token`.")
		return nil
	}
	if err = telegram.CheckToken(token); err == nil {
		err = workspace.SetToken(config, "", token)
	}
	if err != nil {
		return fmt.Errorf("TELEGRAM_BOT_TOKEN: %w", err)
	}
	return nil
}
