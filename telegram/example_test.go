package telegram_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// A bot that answers one message. For Telegram itself, leave out APIURL.
func Example() {
	server := telegramtest.NewServer()
	defer server.Close()
	account := server.NewBot("echo_bot")
	chat := account.Direct(telegramtest.User{ID: 42})
	chat.Say("1 < 2")

	bot := &telegram.Bot{Token: account.Token, APIURL: server.URL}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	_ = bot.Receive(ctx, func(m hermit.Message) error {
		defer stop()
		// After an error here, the message stays with Telegram and comes again.
		_, err := bot.Send(ctx, hermit.Reply{Chat: m.Chat, Kind: hermit.Answer, To: m.ID, Text: "You said **" + m.Text + "**"})
		return err
	})

	fmt.Println(chat.Messages()[0].Raw)
	// Output: You said <b>1 &lt; 2</b>
}

// Looking for a message without taking it, as for an agent that sleeps.
func ExampleBot_Pending() {
	server := telegramtest.NewServer()
	defer server.Close()
	account := server.NewBot("sleepy_bot")
	account.Direct(telegramtest.User{ID: 42}).Say("wake up")

	bot := &telegram.Bot{Token: account.Token, APIURL: server.URL}
	pending, err := bot.Pending(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pending, account.Pending())
	// Output: true 1
}

func ExampleCheckToken() {
	fmt.Println(telegram.CheckToken("123456789"))
	// Output: the bot token was refused: the part after the bot's number is missing; copy it again from @BotFather, in the form 123456789:AA…
}
