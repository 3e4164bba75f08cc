package codex_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/codex/codextest"
	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

// directModel calls the shell as a function, where the default writes JavaScript.
const directModel = "gpt-5.5"

func (r *rig) steer(s hermit.Session, text string) error {
	return ability[hermit.Steerer](r, s).Steer(r.t.Context(), hermit.Prompt{Text: text})
}

func (r *rig) interrupt(s hermit.Session, wait func() (hermit.Result, error)) hermit.Result {
	r.Helper()
	r.NoErr(ability[hermit.Interrupter](r, s).Interrupt(r.t.Context()))
	result, err := wait()
	r.True(errors.Is(err, hermit.ErrInterrupted))
	return result
}

func (r *rig) awaitPoll() {
	r.eventually("the model polls", func() bool {
		return slices.ContainsFunc(r.model.Requests(), func(req codextest.Request) bool {
			return strings.Contains(req.Body, "running with session ID") || strings.Contains(req.Body, `\"session_id\":`)
		})
	})
}

func TestASteerReachesAModelThatPollsACommand(t *testing.T) {
	for _, model := range []string{"", directModel} {
		t.Run(model, func(t *testing.T) {
			r := newServerRig(t)
			s := r.open(hermit.Spec{Role: hermit.FullAccess, Model: model})
			r.True(errors.Is(r.steer(s, "too early"), hermit.ErrTurnEnded))
			wait := r.begin(s, step{Shell: until("go") + "; touch finished"}, step{Text: "production"})
			command := r.process("go")
			r.awaitPoll()
			correction := "staging! " + hermittest.Script(step{Text: "staging"})
			r.NoErr(r.steer(s, correction))
			r.True(command.Alive())
			r.NoErr(r.agent.WriteFile("go", nil))
			result, err := wait()
			r.NoErr(err)
			r.Equal(result.Text, "staging")
			r.True(exists(r.agent.Dir(), "finished"))
			r.Equal(r.texts(hermit.EventSteer), []string{correction})
		})
	}
}

func TestASteerWithdrawsTheTextThatItCuts(t *testing.T) {
	r := newServerRig(t)
	s := r.open(hermit.Spec{Stream: true})
	wait := r.begin(s, step{Text: "a slow answer", Pace: time.Hour})
	r.eventually("text comes", func() bool { return len(r.seen(hermit.EventDelta)) > 0 })
	r.NoErr(r.steer(s, hermittest.Script(step{Text: "quick"})))
	result, err := wait()
	r.NoErr(err)
	r.Equal(result.Text, "quick")
	r.Equal(r.seen(hermit.EventRetract)[0].ID, r.seen(hermit.EventDelta)[0].ID)
}

func TestASteerThatRacesTheEndIsAnsweredOrRefused(t *testing.T) {
	r := newServerRig(t)
	s := r.open(hermit.Spec{})
	r.play(s)
	began := time.Now()
	r.play(s)
	length := time.Since(began)
	random := rand.New(rand.NewPCG(1, 2))
	var refused []string
	for i := range 25 {
		word := fmt.Sprintf("word-%d.", i)
		wait := r.begin(s, step{Text: "unsteered"})
		time.Sleep(time.Duration(random.Int64N(int64(length * 3 / 2))))
		steerErr := r.steer(s, word+hermittest.Script(step{Text: word}))
		result, err := wait()
		r.NoErr(err)
		r.Equal(strings.Contains(result.Text, word), steerErr == nil)
		if steerErr != nil {
			r.True(errors.Is(steerErr, hermit.ErrTurnEnded))
			refused = append(refused, word)
		}
	}
	heard := r.play(s, step{Recall: true}).Text
	r.True(!slices.ContainsFunc(refused, func(word string) bool { return strings.Contains(heard, word) }))
}

func TestASteerAndAnInterruptReachATurnThatAwaitsASubagent(t *testing.T) {
	r := newServerRig(t)
	s := r.open(full)
	ended := make(chan error, 1)
	go func() {
		_, err := s.Turn(t.Context(), hermit.Prompt{Text: hermittest.Script(spawnWith(step{Hang: true})), Await: true})
		ended <- err
	}()
	answered := func(n int64) {
		r.eventually("the parent has answered", func() bool { return r.used().Output >= n*step{}.Tokens().Output })
	}
	answered(2)
	r.eventually("a steer is taken", func() bool { return r.steer(s, hermittest.Script(step{Text: "Still waiting."})) == nil })
	answered(3)
	r.interrupt(s, func() (hermit.Result, error) { return hermit.Result{}, <-ended })
	r.True(slices.Contains(r.texts(hermit.EventText), "Still waiting."))
	r.Equal(r.tasks(), 1)
}

func TestAnInterruptEndsOnlyTheCommandThatTheTurnWaitsOn(t *testing.T) {
	for name, c := range map[string]struct {
		model           string
		polled, steered bool
	}{
		"just begun":      {},
		"after a steer":   {steered: true},
		"polled":          {polled: true},
		"polled directly": {polled: true, model: directModel},
	} {
		t.Run(name, func(t *testing.T) {
			r := newServerRig(t)
			s := r.open(hermit.Spec{Role: hermit.FullAccess, Model: c.model})
			server := step{Tool: "exec_command", Input: fmt.Appendf(nil, `{"cmd":%q,"yield_time_ms":250}`, until("server"))}
			wait := r.begin(s, server, step{Shell: `trap "" TERM; ` + until("slow")})
			slow := r.process("slow")
			if c.steered {
				r.NoErr(r.steer(s, "go on"))
			}
			if c.polled || c.steered {
				r.eventually("the model waits again", func() bool { return strings.Contains(r.sh("cat .codex/sessions/*/*/*/*"), `"call_id":"poll_`) })
				// Codex records a call before it runs it, and gives no sign when it does.
				// An interrupt between two calls is the next test's.
				time.Sleep(time.Second)
			}
			r.Equal(r.interrupt(s, wait).Warnings, nil)
			r.eventually("the command ends", func() bool { return !slow.Alive() })
			r.Equal(r.tasks(), 1)
			r.play(s)
			r.True(r.process("server").Alive())
			r.True(errors.Is(ability[hermit.Interrupter](r, s).Interrupt(t.Context()), hermit.ErrTurnEnded))
		})
	}
}

func TestAnInterruptSaysWhenItMayHaveEndedAJob(t *testing.T) {
	r := newServerRig(t)
	s := r.open(full)
	r.play(s, background(until("old")))
	asked := len(r.model.Requests())
	wait := r.begin(s, background(until("new")), step{Hang: true})
	unsure := r.process("new")
	r.eventually("the model thinks", func() bool { return len(r.model.Requests()) == asked+2 })
	warnings := r.interrupt(s, wait).Warnings
	r.True(len(warnings) == 1 && strings.Contains(warnings[0], "new.pid") && !strings.Contains(warnings[0], "old.pid"))
	r.eventually("it ends", func() bool { return !unsure.Alive() })
	r.True(r.process("old").Alive())
}

func TestAnInterruptAtTheStartKeepsTheConversation(t *testing.T) {
	r := newServerRig(t)
	started := make(chan struct{}, 1)
	s, err := r.host.Open(t.Context(), hermit.Spec{Agent: &r.agent, OnEvent: func(e hermit.Event) {
		if e.Kind == hermit.EventTurnStart {
			started <- struct{}{}
		}
	}})
	r.NoErr(err)
	wait := r.begin(s, step{Hang: true})
	<-started
	id := r.interrupt(s, wait).Session
	r.NoErr(s.Close())
	r.Equal(r.once(hermit.Spec{Resume: id}).Session, id)
}
