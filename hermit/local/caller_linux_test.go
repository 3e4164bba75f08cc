package local_test

import (
	"context"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/local"
)

func TestACallerThatHasEndedIsNotTheOwner(t *testing.T) {
	is := is.New(t)
	if socket := os.Getenv("CALL_AND_LEAVE"); socket != "" {
		conn, err := net.Dial("unix", socket)
		is.NoErr(err)
		_, err = conn.Write([]byte(`{"op":"who"}` + "\n"))
		is.NoErr(err)
		return
	}
	home, _ := hermittest.Scratch(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var caller *hermit.Owner
	s := &local.Server{Root: hermit.Root(home), Permit: func(c local.Call) error {
		caller = c.Caller
		stop()
		return nil
	}}
	s.OnReady = func() { // nothing is accepted until this returns
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = []string{"CALL_AND_LEAVE=" + s.Root.Private("fleet.sock")}
		is.NoErr(cmd.Run())
	}
	_ = s.Receive(ctx, nil)
	is.Equal(caller, &hermit.Owner{Role: hermit.Restricted})
}

func TestTheLargestTextArrivesWhateverItHolds(t *testing.T) {
	is := is.New(t)
	client, stored := serve(t, &local.Server{})
	conv, err := client.Chat(t.Context(), "a")
	is.NoErr(err)
	defer conv.Close()
	text := strings.Repeat("<", hermit.MaxText) // six bytes each in JSON
	_, err = conv.Say(text)
	is.NoErr(err)
	is.True((<-stored).Text == text)
}

func TestACallerThatIsNotTheOwnerCannotSteer(t *testing.T) {
	is := is.New(t)
	if root := os.Getenv("STEER_AND_LEAVE"); root != "" {
		conn, err := net.Dial("unix", hermit.Root(root).Private("fleet.sock"))
		is.NoErr(err)
		_, err = conn.Write([]byte(`{"op":"chat","agent":"a","steer":true}` + "\n" + `{"id":"1","said":"aGk="}` + "\n"))
		is.NoErr(err)
		return
	}
	home, _ := hermittest.Scratch(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s := &local.Server{Root: hermit.Root(home)}
	s.OnReady = func() {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = []string{"STEER_AND_LEAVE=" + home}
		is.NoErr(cmd.Run())
	}
	var heard hermit.Message
	_ = s.Receive(ctx, func(m hermit.Message) error {
		heard = m
		stop()
		return nil
	})
	is.Equal(heard.Text, "hi")
	is.True(heard.Queue)
	is.Equal(heard.From.Agent, "(restricted)") // so it answers no question either
}
