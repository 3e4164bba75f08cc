package session_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

// A shouter answers in capitals. A real driver would start its CLI in Dial, with
// session.Start, and report what that prints.
type shouter struct{}

func (shouter) Dial(_ context.Context, _ *session.Plan, out *session.Output) (session.Conn, error) {
	out.Emit(hermit.Event{Kind: hermit.EventSession, Session: "only"})
	return shouting{out}, nil
}

type shouting struct{ out *session.Output }

func (c shouting) Start(_ context.Context, p hermit.Prompt) error {
	c.out.Emit(hermit.Event{Kind: hermit.EventTurnStart})
	c.out.Say(session.Text{Text: "Taking a breath."})
	c.out.Emit(hermit.Event{Kind: hermit.EventTool, ID: "1", Tool: "inhale"})
	c.out.Say(session.Text{Text: strings.ToUpper(p.Text)})
	c.out.Emit(hermit.Event{Kind: hermit.EventTurnEnd})
	return nil
}

func (shouting) Close(error) error { return nil }

func Example() {
	ctx := context.Background()
	host := session.Host{CLI: session.CLI{Name: "shouter"}, Driver: shouter{}}
	s, err := host.Open(ctx, hermit.Spec{Dir: ".", OnEvent: func(e hermit.Event) {
		if e.Kind == hermit.EventText {
			fmt.Println("meanwhile:", e.Text)
		}
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	result, err := s.Turn(ctx, hermit.Prompt{Text: "hello"})
	fmt.Println(result.Text, result.Session, err)
	// Output:
	// meanwhile: Taking a breath.
	// HELLO only <nil>
}
