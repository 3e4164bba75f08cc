package chat_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/examples/hermitctl/internal/chat"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// With CHAT_ROOT set, the test binary is the chat that tmux runs.
func TestMain(m *testing.M) {
	root := os.Getenv("CHAT_ROOT")
	if root == "" {
		os.Exit(m.Run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	err := chat.Chat{Client: local.Client{Root: hermit.Root(root)}, Agent: "asst", In: os.Stdin, Out: os.Stdout}.Run(ctx)
	fmt.Println("ended:", err)
	_, _ = io.Copy(io.Discard, os.Stdin) // the window stays open
}

// A fleet is the server's end of a chat.
type fleet struct {
	*is.I
	t      *testing.T
	env    []string
	server *local.Server
	heard  chan hermit.Message
	last   hermit.Message
}

func newFleet(t *testing.T) *fleet {
	home, env := hermittest.Scratch(t)
	ready := make(chan struct{})
	f := &fleet{I: is.New(t), t: t, env: env, heard: make(chan hermit.Message, 8)}
	f.server = &local.Server{Root: hermit.Root(home), OnReady: func() { close(ready) }}
	done := make(chan error, 1)
	go func() {
		done <- f.server.Receive(t.Context(), func(m hermit.Message) error {
			f.heard <- m
			return nil
		})
	}()
	select {
	case <-ready:
	case err := <-done:
		t.Fatal(err)
	}
	t.Cleanup(func() { <-done })
	return f
}

func (f *fleet) hear() hermit.Message {
	select {
	case f.last = <-f.heard:
	case <-time.After(time.Minute):
		f.t.Fatal("no message came")
	}
	return f.last
}

func (f *fleet) send(r hermit.Reply) {
	r.Chat = f.last.Chat
	_, err := f.server.Send(f.t.Context(), r)
	f.NoErr(err)
}

func (f *fleet) draft(text string) error {
	return f.server.Draft(f.t.Context(), hermit.Reply{Chat: f.last.Chat, Kind: hermit.Progress, Text: text, Buttons: stopButton})
}

var stopButton = []hermit.Button{{Label: "Stop", Data: "stop"}}

func TestPipedChatQueuesAndShowsNoDraft(t *testing.T) {
	f := newFleet(t)
	var out strings.Builder
	done := make(chan error, 1)
	go func() {
		done <- chat.Chat{Client: local.Client{Root: f.server.Root}, Agent: "asst", In: strings.NewReader("one\ntwo\n"), Out: &out}.Run(t.Context())
	}()
	first := f.hear()
	f.True(first.Queue && f.hear().Queue)
	f.True(errors.Is(f.draft("half"), errors.ErrUnsupported))
	f.send(hermit.Reply{Kind: hermit.Progress, Text: "working"})
	f.send(hermit.Reply{Kind: hermit.Answer, To: first.ID, Text: "**whole**"})
	f.send(hermit.Reply{Kind: hermit.Answer, To: f.last.ID})
	f.NoErr(<-done)
	f.Equal(out.String(), "**whole**\n")
}
