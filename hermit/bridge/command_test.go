package bridge

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestCommandsActWhileATurnHangs(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		for _, name := range []string{"/stop", "/restart", "/reset"} {
			cut := r.send(hang)
			pass(time.Second)
			session, began := r.state().Session, time.Now()
			r.has(r.talk("/status").Text, "running", "Read", session)
			r.has(r.talk("/help").Text, "/stop", "/usage")
			r.has(r.talk("/start").Text, "This is asst", "/stop")
			r.has(r.talk("/nonsense now").Text, "no command /nonsense", "/stop")
			stop := r.send(strings.ToUpper(name))
			r.talk("right behind it")
			r.is.Equal(time.Since(began), time.Duration(0))
			r.has(r.answer(stop).Text, "Stopped")
			r.is.Equal(r.answer(cut).Text, "") // the chat is told once
			r.is.Equal(r.state().Session == session, name != "/reset")
			r.is.Equal(r.host.Opened(), 1)
		}
		r.is.Equal(r.ch.Commands(), r.Menu())

		theirs := r.ch.Say("8", hang)
		pass(time.Second)
		r.talk("/stop")
		r.is.Equal(r.answer(theirs).Text, "Stopped by /stop.")
	})
}

func TestAddedCommands(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Commands = []Command{
			{Name: "sleep", Help: "Go to sleep", Run: func(ctx context.Context, b *Bridge, _ hermit.Message, args string) (string, error) {
				return "asleep " + args, b.Suspend(ctx, "sleep", "Asleep.")
			}},
			{Name: "usage", Help: "Replaced", Run: func(context.Context, *Bridge, hermit.Message, string) (string, error) {
				return "", errors.New("no meter")
			}},
		}
		r.start()
		r.has(r.talk("/help").Text, "/sleep: Go to sleep", "/usage: Replaced")
		r.is.Equal(r.talk("/usage").Text, "/usage failed: no meter")
		r.send(hang)
		asleep := r.send("/sleep  well ")
		r.has(r.talk("/status").Text, "running") // not stuck behind /sleep
		r.talk("/stop")
		r.is.Equal(r.answer(asleep).Text, "asleep well")
	})
}

func TestAButtonCanBeACommand(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Commands = []Command{{Name: "pick", Reply: func(_ context.Context, _ *Bridge, _ hermit.Message, args string) (hermit.Reply, error) {
			return hermit.Reply{Text: "picked " + args, Buttons: []hermit.Button{{Label: "More", Data: "/pick more"}}}, nil
		}}}
		r.start()
		first := r.talk("/pick one")
		r.is.Equal(r.tap(first, 0).Text, "picked more")
		r.has(r.answer(r.deliver(hermit.Message{Button: "/gone now"})).Text, "no command /gone")
		r.has(r.answer(r.ch.Deliver(hermit.Message{From: hermit.Sender{ID: owner, Agent: "other"}, Button: "/pick more"})).Text, "did nothing")
	})
}

func TestSuspend(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Timeout = time.Minute
		r.start()
		r.send(hang)
		pass(0)
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		r.is.True(errors.Is(r.Suspend(ctx, "attach", "Lent."), context.DeadlineExceeded))
		_, _, held := r.backlog()
		r.is.Equal(held, "")

		r.is.NoErr(r.Suspend(context.Background(), "attach", "Lent."))
		r.is.Equal(r.host.Opened(), 0)
		id := r.send("later")
		pass(time.Hour)
		r.is.Equal(r.saying("Queued. Lent.")[0].To, id)
		r.is.NoErr(r.Agent.SetSession("scripted-elsewhere"))
		r.Release("attach")
		r.is.Equal(r.answer(id).Text, "echo: later")
		r.is.Equal(r.host.Calls()[1].Session, "scripted-elsewhere")

		// A turn that the agent began is waited for, and has the time limit too.
		r.host.Calls()[1].Emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true})
		began := time.Now()
		r.is.NoErr(r.Suspend(context.Background(), "attach", "Lent."))
		r.is.Equal(time.Since(began), time.Minute)
		pass(0)
		r.is.Equal(len(r.saying("timed out")), 2)
	})
}

func TestModelCompactAndUsage(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Model = "small"
		r.start()
		model := func() string {
			r.talk("x")
			calls := r.host.Calls()
			return calls[len(calls)-1].Spec.Model
		}
		r.is.Equal(model(), "small")
		r.is.Equal(r.talk("/model --dangerous").Kind, hermit.Failure)
		r.talk("/model large[1m]")
		r.is.Equal(model(), "large[1m]")
		r.restart()
		r.has(r.talk("/model").Text, "large[1m]")
		r.Model = "edited"
		r.restart()
		r.is.Equal(model(), "edited")

		r.has(r.talk("/compact keep the plan").Text, "compacted")
		compaction := r.host.Calls()[3].Prompt
		r.is.Equal(compaction.Asker.Source, hermit.FromChat)
		r.is.Equal(compaction, hermit.Prompt{Compact: true, Focus: "keep the plan", Asker: compaction.Asker})
		r.talk("/reset")
		r.talk("x")
		r.has(r.talk("/usage").Text, "Today: 400 tokens in", "conversation: 100 tokens in")
		r.host.OnTurn = func(context.Context, call) (hermit.Result, error) { return hermit.Result{}, errors.ErrUnsupported }
		r.has(r.talk("/compact").Text, "cannot compact")
	})
}

func TestPauseOutlivesARestart(t *testing.T) {
	bubble(t, func(r *rig) {
		r.start()
		r.send("/pause")
		id := r.send("kept")
		pass(time.Hour)
		r.restart()
		pass(time.Hour)
		r.is.Equal(len(r.prompts()), 0)
		r.talk("/resume")
		r.is.Equal(r.answer(id).Text, "echo: kept")
	})
}

func TestOutagesKeepTheMessage(t *testing.T) {
	bubble(t, func(r *rig) {
		var status atomic.Int32
		r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
			if code := int(status.Load()); code != 0 {
				c.Prompt.Text = hermittest.Script(step{Status: code})
			}
			return c.Play(ctx)
		}
		r.start()
		status.Store(429)
		id := r.send("one")
		pass(59 * time.Minute)
		r.has(r.saying("Usage limit")[0].Text, "kept until")
		r.is.Equal(len(r.prompts()), 1)
		status.Store(0)
		r.is.Equal(r.answer(id).Text, "echo: one") // at the reset time, well past the time limit

		status.Store(401)
		id = r.send("two")
		for range 3 { // none of which costs an attempt
			pass(time.Hour)
			r.is.True(r.state().Status.SignedOut)
			r.restart()
		}
		pass(0)
		status.Store(0)
		r.talk("/resume")
		r.is.Equal(r.answer(id).Text, "echo: two")
		r.is.True(!r.state().Status.SignedOut)
	})
}

func TestHoldErrorIsToldOnce(t *testing.T) {
	bubble(t, func(r *rig) {
		var tries atomic.Int32
		free := make(chan struct{})
		r.host.OnOpen = func(hermit.Spec) error {
			switch tries.Add(1) {
			case 1, 2, 3:
				return &hermit.HoldError{Reason: "The wake failed.", Until: time.Now().Add(time.Minute)}
			case 4:
				return hermit.ErrSignedOut
			}
			return nil
		}
		r.Outage = func(hermit.Message, error) *hermit.HoldError { return &hermit.HoldError{Released: free} }
		r.start()
		id := r.send("hello")
		pass(24 * time.Hour)
		r.is.Equal(tries.Load(), int32(4))
		close(free)
		r.is.Equal(r.answer(id).Text, "echo: hello")
		r.is.Equal(len(r.ch.Deliveries()), 2)
	})
}

func FuzzParseCommand(f *testing.F) {
	for _, seed := range []string{"/stop", "/model a b", "/etc/hosts is wrong", "/", "/\xff", "/İ x", "//"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		name, args := parseCommand(text)
		if name != "" && (!strings.EqualFold(text[:1+len(name)], "/"+name) || !strings.Contains(text, args) || strings.Contains(name, "/")) {
			t.Fatalf("%q gave %q and %q", text, name, args)
		}
	})
}

func TestAModelIsCheckedAndOffered(t *testing.T) {
	bubble(t, func(r *rig) {
		r.host.Models = []string{"small", "large"}
		r.start()
		for _, before := range []func(){func() {}, func() { r.talk("open") }, func() { r.begin(hang) }} {
			before()
			open := r.host.Opened()
			typo := r.talk("/model lrage")
			r.is.Equal(typo.Kind, hermit.Failure)
			r.has(typo.Text, "no model `lrage`", "the CLI's default")
			r.has(r.tap(typo, 1).Text, "the model is `large`")
			r.has(r.tap(r.talk("/model"), 2).Text, "the CLI's default")
			r.is.Equal(r.host.Opened(), open)
		}
		r.host.OnOpen = func(hermit.Spec) error { return errors.New("no CLI") }
		r.has(r.talk("/model other").Text, "`other`", "could not be checked")
		r.talk("/interrupt")
		r.is.Equal(r.talk("next").Text, "echo: next")
		r.is.Equal(len(r.saying("the earlier one answers")), 1)
	})
}
