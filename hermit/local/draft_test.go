package local_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/local"
)

func TestOnlyAPersonWhoAsksSteersAndGetsDrafts(t *testing.T) {
	is := is.New(t)
	server := &local.Server{}
	client, stored := serve(t, server)
	go func() { _, _ = client.Send(t.Context(), "a", "by send", nil) }()
	is.True((<-stored).Queue)

	for _, live := range []bool{false, true} {
		options := local.ChatOptions{Steer: live}
		if live {
			options.OnDraft = func(string) {}
		}
		conv, err := client.ChatWith(t.Context(), "a", options)
		is.NoErr(err)
		defer conv.Close()
		_, err = conv.Say("hi")
		is.NoErr(err)
		m := <-stored
		is.Equal(m.Queue, !live)

		progress := hermit.Reply{Chat: m.Chat, Kind: hermit.Progress, Text: "x", Buttons: []hermit.Button{{Label: "Stop", Data: "s"}}}
		is.Equal(errors.Is(server.Draft(t.Context(), progress), errors.ErrUnsupported), !live)
		_, err = server.Send(t.Context(), progress)
		is.NoErr(err)
		got, err := conv.Next()
		is.NoErr(err)
		is.Equal(len(got.Buttons) == 1, live)
	}
}

func TestClientFollowsTheDraft(t *testing.T) {
	is := is.New(t)
	server := &local.Server{}
	client, _ := serve(t, server)
	seen := make(chan string)
	conv, err := client.ChatWith(t.Context(), "a", local.ChatOptions{OnDraft: func(text string) { seen <- text }})
	is.NoErr(err)
	defer conv.Close()
	go func() {
		for _, err := conv.Next(); err == nil; _, err = conv.Next() {
			seen <- "a reply"
		}
	}()

	random := rand.New(rand.NewPCG(1, 2))
	r := hermit.Reply{Chat: hermit.Chat{ID: "a"}, Text: "first"}
	for i := range 300 {
		is.NoErr(server.Draft(t.Context(), r))
		for text := <-seen; text != r.Text; text = <-seen {
			is.True(strings.HasPrefix(r.Text, text) && utf8.ValidString(text))
		}
		switch random.IntN(8) {
		case 0:
			r.Text = fmt.Sprint("another ", i)
		case 1:
			_, err := server.Send(t.Context(), r)
			is.NoErr(err)
			is.Equal(<-seen, "a reply") // and the same text must then come again
		default:
			r.Text += strings.Repeat("é语😀", 1+random.IntN(500))
		}
	}
	is.NoErr(server.Draft(t.Context(), hermit.Reply{Chat: r.Chat}))
	is.Equal(<-seen, "")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	is.True(errors.Is(server.Draft(ctx, r), context.Canceled))
}

func TestDraftsDoNotFillAStalledSocket(t *testing.T) {
	is := is.New(t)
	server := &local.Server{}
	serve(t, server)
	conn, err := net.Dial("unix", server.Root.Private("fleet.sock"))
	is.NoErr(err)
	defer conn.Close()
	fmt.Fprintln(conn, `{"op":"chat","agent":"a","drafts":true}`)
	lines := bufio.NewReader(conn)
	read := func() string {
		line, err := lines.ReadString('\n')
		is.NoErr(err)
		return line
	}
	read()

	r := hermit.Reply{Chat: hermit.Chat{ID: "a"}, Text: strings.Repeat("x", 1000)}
	is.NoErr(server.Draft(t.Context(), r))
	read()
	r.Text += "more"
	is.NoErr(server.Draft(t.Context(), r))
	fmt.Fprintln(conn, `{"ack":true}`)
	is.True(len(read()) < 100) // only what is new

	for range 200 {
		r.Text += strings.Repeat("x", 10_000)
		is.NoErr(server.Draft(t.Context(), r))
	}
	_, err = server.Send(t.Context(), hermit.Reply{Chat: r.Chat, Kind: hermit.Answer, Text: "the answer"})
	is.NoErr(err)
	is.True(strings.Contains(read(), "the answer"))
}
