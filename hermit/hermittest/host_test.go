package hermittest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// follow opens a session, and notes its events but for usage as "kind text".
func follow(t *testing.T, h *hermittest.Host, spec hermit.Spec) (hermit.Session, *[]string) {
	var seen []string
	spec.OnEvent = func(e hermit.Event) {
		if e.Kind != hermit.EventUsage && e.Kind != hermit.EventSession {
			seen = append(seen, strings.TrimSpace(fmt.Sprint(e.Kind, " ", e.Text)))
		}
	}
	s, err := h.Open(t.Context(), spec)
	is.New(t).NoErr(err)
	t.Cleanup(func() { is.New(t).NoErr(s.Close()) })
	return s, &seen
}

func script(steps ...hermittest.Step) hermit.Prompt {
	return hermit.Prompt{Text: hermittest.Script(steps...)}
}

func TestPlayTalksAsAModelDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		s, seen := follow(t, new(hermittest.Host), hermit.Spec{Stream: true})
		began := time.Now()
		r, err := s.Turn(t.Context(), script(
			hermittest.Step{Text: "a b c", Pace: time.Second, Tool: "Read"},
			hermittest.Step{Text: "dd ee", Drop: hermittest.MidText, Truncated: true},
			hermittest.Step{Text: "ff"},
		))
		is.NoErr(err)
		is.Equal(r.Text, "dd eeff")
		is.Equal(time.Since(began), 2*time.Second)
		is.Equal(strings.Join(*seen, "|"),
			"turn-start|delta a|delta b|delta c|text a b c|tool|tool-result|delta dd|retract|delta dd|delta ee|delta f|delta f|turn-end")

		r, err = s.Turn(t.Context(), script(hermittest.Step{Text: "found", Tool: "Read"}, hermittest.Step{Silent: true}))
		is.NoErr(err)
		is.Equal(r.Text, "")
	})
}

func TestASteerWaitsForTheNextStep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		h := new(hermittest.Host)
		s, _ := follow(t, h, hermit.Spec{})
		steer := script(hermittest.Step{Text: "to staging", Pace: time.Second})
		outcomes := make(chan error, 2)
		go func() {
			time.Sleep(time.Millisecond)
			outcomes <- s.(hermit.Steerer).Steer(t.Context(), steer)
			outcomes <- s.(hermit.Steerer).Steer(t.Context(), hermit.Prompt{Text: "during the answer"})
		}()
		r, err := s.Turn(t.Context(), script(hermittest.Step{Text: "I deploy", Pace: time.Second, Tool: "Deploy"}, hermittest.Step{Text: "to production"}))
		is.NoErr(err)
		is.Equal(r.Text, "to staging")
		is.NoErr(<-outcomes)
		is.Equal(<-outcomes, hermit.ErrTurnEnded)
		is.Equal(h.Calls()[0].Steers(), []hermit.Prompt{steer})
	})
}

func TestAnInterruptEndsAnOnTurnAndAnUnpromptedTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		h := &hermittest.Host{OnTurn: func(ctx context.Context, _ hermittest.Call) (hermit.Result, error) {
			<-ctx.Done()
			return hermit.Result{}, ctx.Err()
		}}
		s, seen := follow(t, h, hermit.Spec{})
		interrupt := func() error { return s.(hermit.Interrupter).Interrupt(t.Context()) }
		is.NoErr(s.(hermit.ModelSetter).SetModel(t.Context(), "small"))
		time.AfterFunc(time.Second, func() { is.NoErr(interrupt()) })
		_, err := s.Turn(t.Context(), hermit.Prompt{})
		is.True(errors.Is(err, hermit.ErrInterrupted))
		is.Equal(h.Calls()[0].Spec.Model, "small")

		h.Calls()[0].Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true})
		is.NoErr(interrupt())
		is.Equal(*seen, []string{"turn-start", "turn-end", "turn-start", "turn-end"})
		is.Equal(interrupt(), hermit.ErrTurnEnded)
	})
}

func TestAGrantLastsForTheConversation(t *testing.T) {
	is := is.New(t)
	h := &hermittest.Host{OnTurn: func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		choice, err := c.Spec.Ask(ctx, hermit.Question{Permission: true, Tool: "shell", Scope: c.Prompt.Text, Options: make([]hermit.Option, 2)})
		is.Equal(choice.Options, []int{0})
		return hermit.Result{}, err
	}}
	asked := 0
	spec := hermit.Spec{Agent: &hermit.Agent{Root: hermit.Root(t.TempDir()), Name: "a"}, Grants: true}
	spec.Ask = func(_ context.Context, q hermit.Question) (hermit.Choice, error) {
		asked++
		return hermit.Choice{Options: []int{len(q.Options) - 1}}, nil
	}
	run := func(resume, command string) string {
		spec.Resume = resume
		s, _ := follow(t, h, spec)
		r, err := s.Turn(t.Context(), hermit.Prompt{Text: command})
		is.NoErr(err)
		return r.Session
	}
	id := run("", "make")
	run(id, "make")
	is.Equal(asked, 1)
	run(id, "make clean")
	run("", "make")
	is.Equal(asked, 3)
}
