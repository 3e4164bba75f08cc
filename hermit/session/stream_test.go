package session_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
)

func ExampleStream() {
	ctx := context.Background()
	s, err := new(hermittest.Host).Open(ctx, hermit.Spec{Dir: "."}) // or claude.Host, or any other
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()
	for event, err := range session.Stream(ctx, s, hermit.Prompt{Text: "hello there"}) {
		switch {
		case err != nil:
			fmt.Println("failed:", err)
		case event.Kind == hermit.EventDelta:
			fmt.Printf("%q ", event.Text)
		case event.Kind == hermit.EventTurnEnd:
			fmt.Println("=", event.Result.Text)
		}
	}
	// Output: "echo: " "hello " "there" = echo: hello there
}

func TestStreamHasItsOwnTurnAlone(t *testing.T) {
	is := is.New(t)
	d := &driver{start: func(c *conn) error {
		c.Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true})
		c.Emit(hermit.Event{Kind: hermit.EventTool})
		c.Emit(hermit.Event{Kind: hermit.EventTurnEnd, Unprompted: true})
		c.begin()
		c.Emit(hermit.Event{Kind: hermit.EventDelta, ID: "1", Text: "hi"})
		c.Say(session.Text{ID: "1", Text: "hi"})
		c.end(nil)
		c.Emit(hermit.Event{Kind: hermit.EventTasks})
		return nil
	}}
	var all, own []hermit.Event
	s := open(t, session.Host{Driver: d}, hermit.Spec{OnEvent: func(e hermit.Event) { all = append(all, e) }})
	for e, err := range session.Stream(t.Context(), s, hermit.Prompt{}) {
		is.NoErr(err)
		own = append(own, e)
	}
	is.NoErr(s.Close())
	is.Equal(kinds(own), []hermit.EventKind{"session", "turn-start", "delta", "turn-end"})
	is.Equal(kinds(all), []hermit.EventKind{"session", "turn-start", "tool", "turn-end", "turn-start", "turn-end", "tasks"})
	is.Equal(own[3].Result.Text, "hi")
	is.Equal(own[3].Turn, own[1].Turn)
	is.True(d.plans[0].Stream)
}

func TestASlowBodyLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		const calls = 3000 // more than the queue holds
		s := open(t, session.Host{Driver: doing(func(c *conn) {
			for i := range calls {
				c.Emit(hermit.Event{Kind: hermit.EventTool, ID: strconv.Itoa(i)})
			}
		})}, hermit.Spec{})
		n := 0
		for e := range session.Stream(t.Context(), s, hermit.Prompt{}) {
			time.Sleep(time.Second)
			if e.Kind == hermit.EventTool {
				is.Equal(e.ID, strconv.Itoa(n))
				n++
			}
		}
		is.Equal(n, calls)
	})
}

// A plain session has no ability, and ignores Prompt.OnEvent if deaf.
type plain struct {
	hermit.Session
	deaf bool
}

func (s plain) Turn(ctx context.Context, p hermit.Prompt) (hermit.Result, error) {
	if s.deaf {
		p.OnEvent = nil
	}
	return s.Session.Turn(ctx, p)
}

func TestLeavingTheLoopEndsTheTurn(t *testing.T) {
	for _, how := range []string{"break", "panic", "no interrupter"} {
		synctest.Test(t, func(t *testing.T) {
			is := is.New(t)
			d := hanging()
			var ended error
			s := open(t, session.Host{Driver: d}, hermit.Spec{OnEvent: func(e hermit.Event) { ended = e.Err }})
			want, dials := hermit.ErrInterrupted, 1
			if how == "no interrupter" {
				s = plain{Session: s}
				want, dials = context.Canceled, 2
			}
			func() {
				defer func() { is.Equal(recover() != nil, how == "panic") }()
				for range session.Stream(t.Context(), s, hermit.Prompt{}) {
					if how == "panic" {
						panic("in the body")
					}
					break
				}
			}()
			is.True(errors.Is(ended, want))
			d.start = doing(func(*conn) {}).start
			_, err := s.Turn(t.Context(), hermit.Prompt{})
			is.NoErr(err)
			is.Equal(len(d.plans), dials)
		})
	}
}

func TestTheBodyMaySteerAndInterrupt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		s, err := new(hermittest.Host).Open(t.Context(), hermit.Spec{})
		is.NoErr(err)
		defer s.Close()
		script := hermittest.Script(hermittest.Step{Text: "one two", Pace: time.Second, Tool: "look"})
		var failures []error
		var last hermit.Event
		for e, err := range session.Stream(t.Context(), s, hermit.Prompt{Text: script}) {
			last = e
			switch {
			case err != nil:
				failures = append(failures, err)
			case e.Kind == hermit.EventDelta && e.Text == "one ":
				is.NoErr(s.(hermit.Steerer).Steer(t.Context(), hermit.Prompt{Text: hermittest.Script(hermittest.Step{Hang: true})}))
			case e.Kind == hermit.EventSteer:
				is.NoErr(s.(hermit.Interrupter).Interrupt(t.Context()))
			}
		}
		is.Equal(failures, []error{hermit.ErrInterrupted})
		is.Equal(last.Kind, hermit.EventTurnEnd)
		is.Equal(last.Err, hermit.ErrInterrupted)
	})
}

func TestStreamOnAHostThatIgnoresOnEvent(t *testing.T) {
	is := is.New(t)
	s := open(t, session.Host{Driver: shouter{}}, hermit.Spec{})
	var events []hermit.Event
	for e, err := range session.Stream(t.Context(), plain{Session: s, deaf: true}, hermit.Prompt{Text: "hi"}) {
		is.NoErr(err)
		events = append(events, e)
	}
	is.Equal(kinds(events), []hermit.EventKind{hermit.EventTurnEnd})
	is.Equal(events[0].Result.Text, "HI")
}
