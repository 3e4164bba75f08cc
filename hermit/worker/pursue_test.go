package worker

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// A failing session ends each turn with the next of its errors.
type failing struct {
	hermit.Session
	errs    []error
	prompts []string
	times   []time.Time
}

func (s *failing) Turn(_ context.Context, p hermit.Prompt) (hermit.Result, error) {
	if !p.Await {
		return hermit.Result{}, errors.New("the turn would not wait for its sub-agents")
	}
	s.prompts, s.times = append(s.prompts, p.Text), append(s.times, time.Now())
	return hermit.Result{}, s.errs[len(s.prompts)-1]
}

func TestPursuitOutlastsALimitAndATimeoutButNotALostLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is, reset := is.New(t), time.Now().Add(5*time.Hour)
		p := &pursuit{&Crew{Records: t.TempDir()}, record{Worker: Worker{Slug: "job", Dir: t.TempDir()}, GoalID: "goal"}}
		is.NoErr(hermit.WriteFile(p.crew.store().path("job", promptFile), []byte("the job")))
		session := &failing{errs: []error{&hermit.LimitError{Reset: reset}, hermit.ErrTimeout, hermit.ErrSignedOut}}
		is.True(errors.Is(p.run(t.Context(), session), hermit.ErrSignedOut))
		is.True(session.prompts[0] == "the job" && strings.Contains(session.prompts[2], "continuation 2 of 40"))
		is.True(session.times[1].Equal(reset))
	})
}

func Example_pursuitPrintsEveryWord() {
	p := &pursuit{crew: &Crew{}}
	p.report(hermit.Event{Kind: hermit.EventText, Text: "The leak is in the pool."})
	p.report(hermit.Event{Kind: hermit.EventTool, Tool: "shell", Text: "make"})
	p.report(hermit.Event{Kind: hermit.EventTurnEnd, Result: hermit.Result{Text: "Mended."}})
	// Output:
	// The leak is in the pool.
	// • make
	// Mended.
}
