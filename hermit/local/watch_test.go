package local_test

import (
	"bufio"
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
)

// bareSocket listens on a root's socket. Until something accepts, that is what a
// frozen fleet looks like.
func bareSocket(t *testing.T, patience time.Duration) (local.Client, net.Listener) {
	home, _ := hermittest.Scratch(t)
	root := hermit.Root(home)
	is.New(t).NoErr(os.MkdirAll(root.Private(), 0o700))
	listener, err := net.Listen("unix", root.Private("fleet.sock"))
	is.New(t).NoErr(err)
	t.Cleanup(func() { listener.Close() })
	return local.Client{Root: root, Patience: patience}, listener
}

func TestNoCallWaitsForEverOnAFrozenFleet(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	client, listener := bareSocket(t, 100*time.Millisecond)
	go func() { // it freezes just after it has opened one conversation
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			t.Cleanup(func() { conn.Close() })
			if first, _ := bufio.NewReader(conn).ReadString('\n'); strings.Contains(first, local.OpChat) {
				_, _ = conn.Write([]byte(`{"done":true}` + "\n"))
				return
			}
		}
	}()
	client.Patience = 2 * time.Second
	conv, err := client.Chat(t.Context(), "a")
	is.NoErr(err)
	defer conv.Close()
	_, err = conv.Say(strings.Repeat("x", hermit.MaxText)) // more than the socket holds
	is.True(errors.Is(err, local.ErrNotResponding))
	_, err = conv.Next()
	is.True(errors.Is(err, local.ErrNotResponding))

	client.Patience = 100 * time.Millisecond
	_, err = client.Call(t.Context(), "reload", "")
	is.True(errors.Is(err, local.ErrNotResponding))
	_, err = client.Send(t.Context(), "a", "hi", nil)
	is.True(errors.Is(err, local.ErrNotResponding))
	ctx, stop := client.Watch(t.Context())
	defer stop()
	<-ctx.Done()
	is.True(errors.Is(context.Cause(ctx), local.ErrNotResponding))
}

func TestALiveFleetMayTakeLongerThanPatience(t *testing.T) {
	t.Parallel()
	const patience = 3 * time.Second
	is := is.New(t)
	server := &local.Server{}
	client, stored := serve(t, server)
	client.Patience = patience
	absent, stop := local.Client{Root: hermit.Root(t.TempDir()), Patience: patience}.Watch(t.Context())
	defer stop()
	go func() {
		m := <-stored
		time.Sleep(2 * patience)
		_, _ = server.Send(t.Context(), hermit.Reply{Chat: m.Chat, To: m.ID, Kind: hermit.Answer, Text: "at last"})
	}()
	answer, err := client.Send(t.Context(), "a", "hi", nil)
	is.NoErr(err)
	is.Equal(answer.Text, "at last")
	is.NoErr(absent.Err()) // no fleet is not a frozen one
}
