package bridge_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/bridge"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// serve runs b in a scratch root until stop is called.
func serve(b *bridge.Bridge) (stop func()) {
	root, err := os.MkdirTemp("", "hermits")
	if err != nil {
		log.Fatal(err)
	}
	b.Agent = hermit.Agent{Root: hermit.Root(root), Name: "asst"}
	if err := os.Mkdir(b.Agent.Dir(), 0o755); err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- b.Run(ctx) }()
	return func() {
		cancel()
		if err := <-done; err != nil {
			log.Fatal(err)
		}
		os.RemoveAll(root)
	}
}

// One agent on one channel. A real program has a codex.Host or claude.Host, and
// a telegram.Bot.
func Example() {
	chat := new(hermittest.Channel)
	defer serve(&bridge.Bridge{Host: new(hermittest.Host), Channel: chat, Allow: []string{"42"}})()

	reply, _ := chat.Answer(context.Background(), chat.Say("42", "hello"))
	fmt.Println(reply.Text)
	// Output: echo: hello
}

func ExampleCommand() {
	chat := new(hermittest.Channel)
	defer serve(&bridge.Bridge{
		Host: new(hermittest.Host), Channel: chat, Allow: []string{"42"},
		Commands: []bridge.Command{{
			Name: "shout", Help: "Say it louder",
			Run: func(_ context.Context, _ *bridge.Bridge, _ hermit.Message, args string) (string, error) {
				return strings.ToUpper(args), nil
			},
		}},
	})()

	reply, _ := chat.Answer(context.Background(), chat.Say("42", "/shout good morning"))
	fmt.Println(reply.Text)
	// Output: GOOD MORNING
}

// A program that receives by itself sets Route, and stores what it has checked.
func ExampleBridge_Store() {
	chat := new(hermittest.Channel)
	b := &bridge.Bridge{
		Host:  new(hermittest.Host),
		Route: func(hermit.Chat) hermit.Channel { return chat },
		PostRun: func(_ context.Context, t bridge.Turn) (string, error) {
			return t.Reply + " (checked)", nil
		},
	}
	defer serve(b)()

	if err := b.Store(hermit.Message{ID: "1", Chat: hermit.Chat{ID: "ticket-9"}, Text: "triage this"}); err != nil {
		fmt.Println("do not acknowledge it:", err)
		return
	}
	reply, _ := chat.Answer(context.Background(), "1")
	fmt.Println(reply.Chat.ID, reply.Text)
	// Output: ticket-9 echo: triage this (checked)
}
