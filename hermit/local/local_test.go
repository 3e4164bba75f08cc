package local_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
)

func Example() {
	dir, _ := os.MkdirTemp("", "fleet")
	defer os.RemoveAll(dir)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	ready := make(chan struct{})
	server := &local.Server{Root: hermit.Root(dir), OnReady: func() { close(ready) }}
	go func() {
		_ = server.Receive(ctx, func(m hermit.Message) error {
			_, err := server.Send(ctx, hermit.Reply{Chat: m.Chat, To: m.ID, Kind: hermit.Answer, Text: m.Chat.ID + " heard " + m.Text})
			return err
		})
	}()
	<-ready

	answer, err := local.Client{Root: server.Root}.Send(ctx, "asst", "hello", nil)
	fmt.Println(answer.Text, err)
	// Output: asst heard hello <nil>
}

// serve runs s, and returns its client and the messages that it stores.
func serve(t *testing.T, s *local.Server) (local.Client, <-chan hermit.Message) {
	if s.Root == "" {
		home, _ := hermittest.Scratch(t)
		s.Root = hermit.Root(home)
	}
	ready, done, stored := make(chan struct{}), make(chan error, 1), make(chan hermit.Message, 8)
	s.OnReady = func() { close(ready) }
	go func() {
		done <- s.Receive(t.Context(), func(m hermit.Message) error {
			if m.Text == "refuse" {
				return errors.New("the disk is full")
			}
			stored <- m
			return nil
		})
	}()
	select {
	case <-ready:
	case err := <-done:
		t.Fatal(err)
	}
	t.Cleanup(func() { <-done })
	return local.Client{Root: s.Root}, stored
}

func TestNoFleet(t *testing.T) {
	_, err := local.Client{Root: hermit.Root(t.TempDir())}.Call(t.Context(), "reload", "")
	is.New(t).True(errors.Is(err, local.ErrNoFleet))
}

func TestOperationsInARootTooDeepForASocket(t *testing.T) {
	is := is.New(t)
	began, ended := make(chan struct{}), make(chan struct{})
	client, _ := serve(t, &local.Server{
		Root: hermit.Root(filepath.Join(t.TempDir(), strings.Repeat("deep ", 40))),
		Permit: func(c local.Call) error {
			if c.Agent == "secret" {
				return errors.New("not that one")
			}
			return nil
		},
		Ops: map[string]local.Op{
			"join": func(_ context.Context, c local.Call) (string, error) { return c.Agent + strings.Join(c.Args, "|"), nil },
			"wait": func(ctx context.Context, _ local.Call) (string, error) {
				close(began)
				<-ctx.Done()
				close(ended)
				return "", nil
			},
		},
	})
	text, err := client.Call(t.Context(), "join", "a", "b\nc", "$(d)")
	is.NoErr(err)
	is.Equal(text, "ab\nc|$(d)")
	_, err = client.Call(t.Context(), "join", "secret")
	is.Equal(err.Error(), "not that one")
	_, err = client.Call(t.Context(), "dance", "a")
	is.True(strings.Contains(err.Error(), `"dance"`))

	ctx, hangUp := context.WithCancel(t.Context())
	go func() { <-began; hangUp() }()
	_, err = client.Call(ctx, "wait", "a")
	is.True(errors.Is(err, context.Canceled))
	<-ended // the operation learns of it
}

func TestRefusalsReachTheSender(t *testing.T) {
	is := is.New(t)
	client, _ := serve(t, &local.Server{})
	r, err := client.Send(t.Context(), "a", "refuse", nil)
	is.NoErr(err)
	is.Equal(r.Kind, hermit.Failure)
	is.Equal(r.Text, "the disk is full")
	_, err = client.Send(t.Context(), "a", strings.Repeat("x", hermit.MaxText+1), nil)
	is.True(errors.Is(err, hermit.ErrTooLarge))
	_, err = client.Call(t.Context(), "notify", "a", strings.Repeat("x", hermit.MaxText+1))
	is.True(errors.Is(err, hermit.ErrTooLarge))
}

func TestRepliesFindTheirConnection(t *testing.T) {
	is := is.New(t)
	server := &local.Server{}
	client, stored := serve(t, server)
	unprompted := hermit.Reply{Chat: hermit.Chat{ID: "a"}, Kind: hermit.Notice, Text: "to all"}
	_, err := server.Send(t.Context(), unprompted)
	is.True(err != nil && !errors.Is(err, hermit.ErrUndeliverable)) // someone may yet listen

	one, err := client.Chat(t.Context(), "a")
	is.NoErr(err)
	two, err := client.Chat(t.Context(), "a")
	is.NoErr(err)
	defer two.Close()
	is.True(server.Listening("a") && !server.Listening("b"))
	id, err := one.Say("hi")
	is.NoErr(err)
	m := <-stored
	is.Equal(m.ID, id)

	file := filepath.Join(t.TempDir(), "plot.png")
	is.NoErr(os.WriteFile(file, []byte("pixels"), 0o600))
	answer := hermit.Reply{Chat: m.Chat, To: id, Kind: hermit.Answer, Text: "to one", Files: []string{file}}
	_, err = server.Send(t.Context(), answer)
	is.NoErr(err)
	is.NoErr(os.Remove(file))
	_, err = server.Send(t.Context(), unprompted)
	is.NoErr(err)

	got, err := one.Next()
	is.NoErr(err)
	is.Equal(got.Text, "to one")
	kept, err := os.ReadFile(got.Files[0])
	is.NoErr(err)
	is.Equal(string(kept), "pixels")
	got, err = two.Next()
	is.NoErr(err)
	is.Equal(got.Text, "to all") // and not the other's answer

	is.NoErr(one.Close())
	answer.Files = nil
	_, err = server.Send(t.Context(), answer)
	is.True(errors.Is(err, hermit.ErrUndeliverable))
}
