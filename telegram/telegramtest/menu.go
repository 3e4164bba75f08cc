package telegramtest

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Command is an entry of a bot's menu.
type Command struct {
	Name string `json:"command"`
	Help string `json:"description"`
}

// A Scope says in which chats a menu shows.
type Scope string

// The scopes that the server has. Either of the last two outranks the first.
const (
	DefaultScope Scope = "default"
	PrivateChats Scope = "all_private_chats"
	GroupChats   Scope = "all_group_chats"
)

// Commands returns the menu that the bot has registered in the default scope.
func (b *Bot) Commands() []Command {
	b.s.mu.Lock()
	defer b.s.mu.Unlock()
	return slices.Clone(b.menus[DefaultScope])
}

// CommandsIn returns the bot's menu as it shows in a chat.
func (b *Bot) CommandsIn(c *Chat) []Command {
	b.s.mu.Lock()
	defer b.s.mu.Unlock()
	scope := GroupChats
	if c.room.kind == "private" {
		scope = PrivateChats
	}
	if len(b.menus[scope]) == 0 {
		scope = DefaultScope
	}
	return slices.Clone(b.menus[scope])
}

// SetCommands acts as another program that registers a menu. It stays until it
// is replaced or deleted in that scope.
func (b *Bot) SetCommands(scope Scope, commands ...Command) {
	defer b.s.change()()
	b.menus[scope] = slices.Clone(commands)
}

func (b *Bot) menuMethod(r request) (any, *refusal) {
	scope := struct {
		Type Scope `json:"type"`
	}{DefaultScope}
	if r.Has("scope") && json.Unmarshal([]byte(r.Get("scope")), &scope) != nil {
		return nil, badRequest("can't parse BotCommandScope JSON object")
	}
	if !slices.Contains([]Scope{DefaultScope, PrivateChats, GroupChats}, scope.Type) {
		return nil, badRequest("can't parse BotCommandScope: Unsupported type specified")
	}
	switch strings.ToLower(r.method) {
	case "getmycommands":
		return append([]Command{}, b.menus[scope.Type]...), nil
	case "deletemycommands":
		delete(b.menus, scope.Type)
		return true, nil
	}
	return b.setCommands(r, scope.Type)
}

func (b *Bot) setCommands(r request, scope Scope) (any, *refusal) {
	var commands []Command
	if json.Unmarshal([]byte(r.Get("commands")), &commands) != nil {
		return nil, badRequest("can't parse commands JSON object")
	}
	if len(commands) > 100 {
		return nil, badRequest("BOT_COMMANDS_TOO_MUCH")
	}
	for _, c := range commands {
		if c.Name == "" || len(c.Name) > 32 || strings.Trim(c.Name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
			return nil, badRequest("BOT_COMMAND_INVALID")
		}
		if c.Help == "" || utf8.RuneCountInString(c.Help) > 256 {
			return nil, badRequest("BOT_COMMAND_DESCRIPTION_INVALID")
		}
	}
	b.menus[scope] = commands
	return true, nil
}
