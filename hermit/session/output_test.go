package session_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/session"
)

func TestWhatIsTheAnswer(t *testing.T) {
	type text = session.Text
	say := func(t text) func(*conn) { return func(c *conn) { c.Say(t) } }
	emit := func(e hermit.Event) func(*conn) { return func(c *conn) { c.Emit(e) } }
	a, b := say(text{ID: "1", Text: "a"}), say(text{ID: "2", Text: "b"})
	for name, c := range map[string]struct {
		steps         []func(*conn)
		early, answer string
	}{
		"two messages":       {[]func(*conn){a, b}, "", "a\n\nb"},
		"a tool between":     {[]func(*conn){a, emit(hermit.Event{Kind: hermit.EventTool}), b}, "a", "b"},
		"a sub-agent's tool": {[]func(*conn){a, emit(hermit.Event{Kind: hermit.EventTool, Subagent: true})}, "", "a"},
		"a steer between":    {[]func(*conn){a, emit(hermit.Event{Kind: hermit.EventSteer}), b}, "a", "b"},
		"released":           {[]func(*conn){a, (*conn).Release, b}, "a", "b"},
		"truncated":          {[]func(*conn){say(text{Text: "b", Truncated: true}), b}, "", "bb"},
		"continued":          {[]func(*conn){a, (*conn).Continue, b}, "", "ab"},
		"repeated":           {[]func(*conn){a, say(text{ID: "2", Text: "a"})}, "", "a"},
		"retracted":          {[]func(*conn){a, emit(hermit.Event{Kind: hermit.EventRetract, ID: "1"}), b}, "", "b"},
		"interim and last":   {[]func(*conn){say(text{Text: "a", Interim: true})}, "", "a"},
		"interim":            {[]func(*conn){say(text{Text: "a", Interim: true}), b}, "a", "b"},
		"blank":              {[]func(*conn){a, say(text{Text: " \n"})}, "", "a"},
		"a failure":          {[]func(*conn){a, func(c *conn) { c.end(errors.New("failed")) }}, "a", ""},
	} {
		result, events, _ := turn(t, doing(func(conn *conn) {
			for _, step := range c.steps {
				step(conn)
			}
		}), hermit.Spec{})
		early := ""
		for _, e := range events {
			if e.Kind == hermit.EventText {
				early += e.Text
			}
		}
		if early != c.early || result.Text != c.answer {
			t.Errorf("%s: got %q, then %q", name, early, result.Text)
		}
	}
}

// Each finished word comes once and in order, and the last preview is the answer.
func TestEveryWordComesOnce(t *testing.T) {
	is := is.New(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var want []string
		stream := random.IntN(2) == 0
		result, events, err := turn(t, doing(func(c *conn) {
			for i := range random.IntN(12) {
				id := strconv.Itoa(i)
				text := fmt.Sprintf("word%d ", i)
				if random.IntN(3) == 0 {
					c.Emit(hermit.Event{Kind: []hermit.EventKind{hermit.EventTool, hermit.EventSteer, hermit.EventUsage}[random.IntN(3)]})
				}
				c.Emit(hermit.Event{Kind: hermit.EventDelta, ID: id, Text: text[:2]})
				if random.IntN(4) == 0 {
					continue // abandoned
				}
				c.Emit(hermit.Event{Kind: hermit.EventDelta, ID: id, Text: text[2:]})
				c.Say(session.Text{ID: id, Text: text, Interim: random.IntN(4) == 0, Truncated: random.IntN(4) == 0})
				want = append(want, strings.TrimSpace(text))
			}
		}), hermit.Spec{Stream: stream})
		is.NoErr(err)

		var got []string
		var deltas []hermit.Event
		for _, e := range events {
			switch e.Kind {
			case hermit.EventDelta:
				is.True(stream)
				deltas = append(deltas, e)
			case hermit.EventRetract:
				deltas = slices.DeleteFunc(deltas, func(d hermit.Event) bool { return d.ID == e.ID })
			case hermit.EventText:
				got = append(got, strings.Fields(e.Text)...)
				deltas = nil
			}
		}
		is.True(slices.Equal(append(got, strings.Fields(result.Text)...), want))
		preview := ""
		for _, d := range deltas {
			preview += d.Text
		}
		is.True(!stream || slices.Equal(strings.Fields(preview), strings.Fields(result.Text)))
	}
}

func TestSlowReaderHoldsBackTheDriverButNotItsDeltas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		const n = 5000
		var sent atomic.Int32
		d := doing(func(c *conn) {
			for range n {
				c.Emit(hermit.Event{Kind: hermit.EventDelta, ID: "1", Text: "x"})
			}
			for i := range n {
				c.Emit(hermit.Event{Kind: hermit.EventToolResult, ID: strconv.Itoa(i)})
				sent.Add(1)
			}
		})
		ready := make(chan struct{})
		var events []hermit.Event
		s := open(t, session.Host{Driver: d}, hermit.Spec{Stream: true, OnEvent: func(e hermit.Event) {
			<-ready
			events = append(events, e)
		}})
		ended := make(chan error)
		go func() {
			_, err := s.Turn(t.Context(), hermit.Prompt{})
			ended <- err
		}()
		synctest.Wait()
		is.True(0 < sent.Load() && sent.Load() < n/2)
		close(ready)
		is.NoErr(<-ended)
		is.Equal(events[2].Text, strings.Repeat("x", n))
		for i := range n {
			is.Equal(events[3+i].ID, strconv.Itoa(i))
		}
		is.Equal(events[len(events)-1].Kind, hermit.EventTurnEnd)
	})
}
