package telegramtest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/telegram"
	"github.com/hermitkit/hermitkit/telegram/telegramtest"
)

// A connection that drops after the message went through: the retry shows twice.
func Example() {
	server := telegramtest.NewServer()
	defer server.Close()
	account := server.NewBot("my_bot")
	chat := account.Direct(telegramtest.User{ID: 42})
	account.Inject(telegramtest.Fault{Kind: telegramtest.DropAfter, Method: "sendMessage"})

	ctx := context.Background()
	bot := &telegram.Bot{Token: account.Token, APIURL: server.URL}
	for range 2 {
		_, err := bot.Send(ctx, hermit.Reply{Chat: hermit.Chat{ID: chat.ID()}, Text: "*hello*"})
		fmt.Println("failed:", err != nil)
	}

	m, err := chat.WaitText(ctx, "hello")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Text, m.Entities[0].Tag, len(chat.Messages()))
	// Output:
	// failed: true
	// failed: false
	// hello i 2
}
