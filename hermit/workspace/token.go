package workspace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/fleet"
)

// ErrTokenInUse means that the bot already serves the fleet or another agent.
// Two pollers of one bot would take each other's messages.
var ErrTokenInUse = errors.New("that bot is already in use")

// SetToken gives an agent, or with "" the fleet, a bot that no other has. An
// empty token takes its bot away. Whether the token works is not checked.
func SetToken(config fleet.Config, agent, token string) error {
	unlock, err := lock(config.Root)
	if err != nil {
		return err
	}
	defer unlock()
	if agent != "" {
		if _, err := config.Member(agent); err != nil {
			return err
		}
	}
	if err := checkUnused(config, agent, token); err != nil {
		return err
	}
	return config.Root.SetToken(agent, token)
}

// checkUnused compares the bot's id, which is the part before the colon and
// stays the same when a token is reissued.
func checkUnused(config fleet.Config, owner, token string) error {
	if token == "" {
		return nil
	}
	bot, _, _ := strings.Cut(token, ":")
	names, err := config.Root.Names()
	if err != nil {
		return err
	}
	for _, name := range append(names, "") {
		if name == owner {
			continue
		}
		theirs, err := config.Root.Token(name)
		if err != nil {
			return err
		}
		if id, _, _ := strings.Cut(theirs, ":"); id == bot || theirs == "" && name != "" && inWorkspace(config, name, bot) {
			return fmt.Errorf("%w by %s: make another with @BotFather", ErrTokenInUse, cmp.Or(name, "the fleet"))
		}
	}
	return nil
}

// inWorkspace looks for a bot where create-hermit-agent keeps tokens.
func inWorkspace(config fleet.Config, name, bot string) bool {
	for _, file := range []string{".env", ".claude/settings.local.json"} {
		data, _ := hermit.Agent{Root: config.Root, Name: name}.ReadFile(file)
		for word := range bytes.FieldsFuncSeq(data, func(c rune) bool { return strings.ContainsRune("=\"' \t\r\n", c) }) {
			if bytes.HasPrefix(word, []byte(bot+":")) {
				return true
			}
		}
	}
	return false
}
