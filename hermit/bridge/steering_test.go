package bridge

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// steerable makes each turn one tool of 10 s, and then an answer with all that
// the model was given.
func (r *rig) steerable() {
	r.Steer = true
	r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
		c.Emit(hermit.Event{Kind: hermit.EventTool, Tool: "shell"})
		select {
		case <-time.After(10 * time.Second):
		case <-ctx.Done():
			return hermit.Result{}, context.Cause(ctx)
		}
		heard := []string{c.Prompt.Text}
		for _, p := range c.TakeSteers() {
			heard = append(heard, p.Text)
		}
		time.Sleep(time.Second)
		return hermit.Result{Text: strings.Join(heard, " + ")}, nil
	}
}

// begin starts a turn, and lets it get under way.
func (r *rig) begin(text string) string {
	id := r.send(text)
	pass(time.Second)
	return id
}

func TestCorrectionsReachTheRunningTurn(t *testing.T) {
	bubble(t, func(r *rig) {
		r.steerable()
		r.start()
		id := r.begin("deploy")
		first, second := r.send("staging!"), r.send("and dry run")
		pass(5 * time.Second)
		r.has(r.saying("↪")[0].Text, "when its current step ends")
		r.is.Equal(r.answer(id).Text, "deploy + staging! + and dry run")
		r.is.Equal(r.answer(first).Text+r.answer(second).Text, "")
		r.is.Equal(r.prompts(), []string{"deploy"})
		r.is.Equal(len(r.saying("Queued")), 0)
		for _, sign := range r.saying("↪") {
			r.is.True(sign.Quiet)
		}
		r.is.True(slices.Contains(r.kept(), "↪ The agent has this now."))
		log, _ := r.Agent.ReadFile("memory/" + time.Now().Format(time.DateOnly) + ".md")
		r.has(string(log), "user: deploy staging! and dry run")
	})
}

func TestAPasteSteersWhole(t *testing.T) {
	bubble(t, func(r *rig) {
		r.steerable()
		r.start()
		id := r.begin("deploy")
		r.deliver(hermit.Message{Text: "first half", Partial: true})
		pass(time.Second)
		last := r.send("second half")
		r.is.Equal(r.answer(id).Text, "deploy + first half\nsecond half")
		r.answer(last)
	})
}

func TestWhatWaitsInsteadOfSteering(t *testing.T) {
	for name, c := range map[string]struct {
		setUp  func(*rig)
		before func(*rig)
		m      hermit.Message
	}{
		"by default":        {setUp: func(r *rig) { r.Steer = false }},
		"into a reviewer":   {setUp: func(r *rig) { r.Role = hermit.Reviewer }},
		"a host that can't": {setUp: func(r *rig) { r.Host = plainHost{r.host} }},
		"during a hold":     {before: func(r *rig) { r.Hold("test", "Wait."); time.AfterFunc(time.Minute, func() { r.Release("test") }) }},
		"behind a backlog":  {before: func(r *rig) { r.send("/queue earlier") }},
		"/queue":            {m: hermit.Message{Text: "/queue later"}},
		"piped input":       {m: hermit.Message{Queue: true}},
		"a script":          {m: hermit.Message{Unattended: true}},
		"a task":            {m: hermit.Message{Task: &hermit.Task{Name: "t"}}},
		"another chat":      {m: hermit.Message{Chat: hermit.Chat{ID: "-1"}}},
		"another person":    {m: hermit.Message{Chat: ownersChat, From: hermit.Sender{ID: "8"}}},
		"an agent":          {m: hermit.Message{From: hermit.Sender{ID: owner, Agent: "other"}}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				r.steerable()
				if c.setUp != nil {
					c.setUp(r)
				}
				r.start()
				id := r.begin("deploy")
				if c.before != nil {
					c.before(r)
				}
				if c.m.Text == "" {
					c.m.Text = "later"
				}
				if c.m.From.ID == "" {
					c.m.From.ID = owner
				}
				later := r.ch.Deliver(c.m)
				r.is.Equal(r.answer(id).Text, "deploy")
				r.is.Equal(strings.TrimPrefix(r.answer(later).Text, "[From the agent other]\n"), "later")
				r.is.Equal(len(r.saying("↪")), 0)
			})
		})
	}
}

// A plainHost has none of the optional abilities.
type plainHost struct{ hermit.Host }

func (h plainHost) Open(ctx context.Context, spec hermit.Spec) (hermit.Session, error) {
	s, err := h.Host.Open(ctx, spec)
	return struct{ hermit.Session }{s}, err
}

func TestPreRunSeesACorrectionFirst(t *testing.T) {
	bubble(t, func(r *rig) {
		r.steerable()
		r.PreRun = func(_ context.Context, turn Turn) error {
			if strings.Contains(turn.Prompt, "secret") {
				return errors.New("no secrets")
			}
			return nil
		}
		r.start()
		id := r.begin("deploy")
		refused := r.talk("the secret")
		r.is.Equal(refused.Kind, hermit.Failure)
		r.has(refused.Text, "no secrets")
		r.send("staging")
		r.is.Equal(r.answer(id).Text, "deploy + staging")
	})
}

func TestACorrectionThatMissesItsTurnRunsNext(t *testing.T) {
	for name, miss := range map[string]func(*rig){
		"the turn ends": func(r *rig) {
			pass(9500 * time.Millisecond)
			r.send("staging")
			r.send("dry run")
		},
		"it is interrupted": func(r *rig) {
			r.send("staging")
			r.send("dry run")
			pass(time.Second)
			r.talk("/interrupt")
		},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				r.steerable()
				r.start()
				r.begin("deploy")
				other := r.ch.Say("8", "from elsewhere")
				miss(r)
				r.answer(other)
				r.is.Equal(r.prompts(), []string{"deploy", "staging\n\n" + addedNote + "\ndry run", "from elsewhere"})
			})
		})
	}
}

func TestACorrectionGoesWithATurnThatRunsAgain(t *testing.T) {
	again := join(interruptedNote, "deploy", addedNote+"\nstaging")
	for name, wait := range map[string]time.Duration{"before the model has it": time.Second, "after": 9500 * time.Millisecond} {
		t.Run("a crash "+name, func(t *testing.T) {
			bubble(t, func(r *rig) {
				r.steerable()
				r.start()
				id, correction := r.begin("deploy"), r.begin("staging")
				pass(wait - time.Second)
				r.crash()
				r.is.Equal(r.answer(id).Text, again)
				r.answer(correction)
				pass(time.Minute)
				r.is.Equal(r.prompts(), []string{"deploy", again})
			})
		})
	}
	t.Run("a hold", func(t *testing.T) {
		bubble(t, func(r *rig) {
			r.steerable()
			work := r.host.OnTurn
			var limited atomic.Bool
			r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
				res, err := work(ctx, c)
				if !limited.Swap(true) {
					return hermit.Result{}, &hermit.LimitError{Reset: time.Now().Add(time.Minute)}
				}
				return res, err
			}
			r.start()
			id := r.begin("deploy")
			r.send("staging")
			r.is.Equal(r.answer(id).Text, again)
		})
	})
}

func TestACorrectionIsSetAsideWithItsTurn(t *testing.T) {
	bubble(t, func(r *rig) {
		r.steerable()
		r.start()
		id, correction := r.begin("deploy"), r.begin("staging")
		r.crash()
		pass(time.Second)
		r.crash()
		r.has(r.answer(id).Text, "set aside", "What you added")
		r.answer(correction)
		pass(time.Minute)
		r.is.Equal(len(r.prompts()), 2)
		r.has(fmt.Sprintf("%s", readTree(r.Agent.Private(asideDir))), "deploy", "staging")
	})
}

// TestNoMessageIsLostOrHeardTwice mixes corrections with everything that ends a turn.
func TestNoMessageIsLostOrHeardTwice(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		synctest.Test(t, func(t *testing.T) {
			r, random := newRig(t), rand.New(rand.NewPCG(seed, 2))
			r.steerable()
			r.Stream = true
			r.start()
			var ids, words []string
			for i := range 25 {
				word := fmt.Sprintf("<%d>", i)
				switch random.IntN(10) {
				case 0:
					r.send("/interrupt")
					continue
				case 1:
					ids = append(ids, r.send("/queue "+word))
				default:
					ids = append(ids, r.send(word))
				}
				words = append(words, word)
				pass(time.Duration(random.IntN(24)) * time.Second / 2)
			}
			pass(10 * time.Minute)

			var heard string
			for _, c := range r.host.Calls() {
				heard += c.Prompt.Text
				for _, p := range c.Steers() {
					heard += p.Text
				}
			}
			at := -1
			for i, word := range words {
				lastWords := slices.DeleteFunc(r.ch.Deliveries(), func(d delivery) bool {
					return d.To != ids[i] || d.Kind != hermit.Answer && d.Kind != hermit.Failure
				})
				// A turn that is interrupted before it begins is the one way not to be heard.
				unheard := len(lastWords) == 1 && strings.Contains(lastWords[0].Text, "before it began")
				if len(lastWords) != 1 || !unheard && (strings.Count(heard, word) != 1 || strings.Index(heard, word) < at) {
					t.Fatalf("seed %d: %s has the last words %+v, and the model heard %q", seed, word, lastWords, heard)
				}
				at = max(at, strings.Index(heard, word))
			}
		})
	}
}

func TestEachSignSaysWhatBecameOfItsCorrection(t *testing.T) {
	bubble(t, func(r *rig) {
		r.steerable()
		r.start()
		id := r.begin("deploy")
		r.begin("one")
		pass(time.Second)
		r.begin("two")
		r.answer(id)
		r.begin("deploy")
		late := r.begin("three")
		pass(time.Second)
		r.has(r.talk("/stop").Text, "runs now: three")
		r.answer(late)
		signs := slices.DeleteFunc(r.kept(), func(text string) bool { return !strings.HasPrefix(text, "↪") })
		r.is.Equal(signs[:2], []string{"↪ The agent has this now.", "↪ The agent has this now."})
		r.has(signs[2], "a turn of its own")
	})
}
