package telegram

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	tg "github.com/go-telegram-bot-api/telegram-bot-api/v5"

	"github.com/hermitkit/hermitkit/hermit"
)

// Typing implements hermit.Typer. Telegram shows it for 5 s at most, or until
// the bot's next message.
func (b *Bot) Typing(ctx context.Context, chat hermit.Chat) {
	for ctx.Err() == nil {
		err := b.showAction(ctx, chat, tg.ChatTyping)
		pause := 4 * time.Second
		if refusal(err).causes != nil {
			pause = time.Minute // the chat is closed to us; Send will say so
		}
		_ = sleep(ctx, pause)
	}
}

// showAction is a courtesy: it neither waits for room nor tries again.
func (b *Bot) showAction(ctx context.Context, chat hermit.Chat, action string) error {
	params := chatParams(chat)
	params["action"] = action
	return b.paced(ctx, chat.ID, classAction, func() error {
		return b.callWithin(ctx, 5*time.Second, "sendChatAction", params, nil)
	})
}

// CreateTopic implements hermit.Forum. In a group, the bot must be an
// administrator with the right to manage topics. In a direct chat, it must have
// Threaded Mode on in @BotFather.
func (b *Bot) CreateTopic(ctx context.Context, group hermit.Chat, name string) (string, error) {
	var topic struct {
		ID int64 `json:"message_thread_id"`
	}
	// It counts as a message, since it posts one.
	err := b.paced(ctx, group.ID, classAnswer, func() error {
		return b.call(ctx, "createForumTopic", tg.Params{"chat_id": group.ID, "name": oneLine(name, 128)}, &topic)
	})
	switch {
	case refusal(err).says("not a forum") && !isGroup(group.ID):
		return "", mendable{"this chat has no topics: open @BotFather's app, and turn on Threaded Mode in the bot's settings", err}
	case refusal(err).says("not a forum"):
		return "", mendable{"this group has no topics: turn on Topics in the group's settings, and make the bot an administrator who may manage them", err}
	case refusal(err).says("not enough rights"):
		return "", mendable{"the bot may not make topics: make the bot an administrator who may manage them", err}
	case err != nil:
		return "", err
	case topic.ID == 0:
		return "", errors.New("telegram: createForumTopic: the answer names no topic")
	}
	return strconv.FormatInt(topic.ID, 10), nil
}

// A mendable is a refusal in words that say what to do about it.
type mendable struct {
	advice string
	cause  error
}

func (m mendable) Error() string { return m.advice }
func (m mendable) Unwrap() error { return m.cause }

// SetCommands implements hermit.Menu. A menu holds 100 commands, each named by 1
// to 32 of a-z, 0-9 and _. Others are left out of it, and named in an error that
// wraps hermit.ErrUndeliverable; people can still type them.
func (b *Bot) SetCommands(ctx context.Context, commands []hermit.MenuItem) error {
	menu := []tg.BotCommand{}
	var unfit []string
	for _, c := range commands {
		if c.Name == "" || len(c.Name) > 32 || strings.Trim(c.Name, strings.ToLower(wordChars)) != "" || len(menu) == 100 {
			unfit = append(unfit, c.Name)
			continue
		}
		menu = append(menu, tg.BotCommand{Command: c.Name, Description: cmp.Or(oneLine(c.Help, 256), c.Name)})
	}
	params := tg.Params{}
	if err := params.AddInterface("commands", menu); err != nil {
		return err
	}
	// A menu for private chats outranks the default one, and Claude Code's
	// Telegram plugin leaves one behind.
	for _, scope := range []string{"all_private_chats", "default"} {
		params["scope"] = `{"type":"` + scope + `"}`
		if err := b.paced(ctx, "", classFree, func() error { return b.call(ctx, "setMyCommands", params, nil) }); err != nil {
			return err
		}
	}
	if unfit != nil {
		return fmt.Errorf("telegram: %q left out of the menu, which holds 100 names of a-z, 0-9 and _: %w", unfit, hermit.ErrUndeliverable)
	}
	return nil
}
