package hibernate_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
	"github.com/hermitkit/hermitkit/hermit/session"
	"github.com/hermitkit/hermitkit/hibernate"
)

func (b *bridged) sleep(k *hibernate.Keeper) {
	b.t.Helper()
	_, err := k.Hibernate(b.t.Context(), b.agent.Name)
	is.New(b.t).NoErr(err)
}

func TestTheSessionInsideIsFoundWhileItExists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := &hibernate.Keeper{}
		b := newBridged(t, k, "asst")
		found := func(s hermit.Session) bool {
			_, ok := session.As[*fakeSession](s)
			return ok
		}
		is.True(!found(b.Session))
		go b.say("work")
		pass(time.Minute)
		is.True(found(b.Session)) // in the middle of a turn
		pass(time.Hour)
		b.sleep(k)
		is.True(!found(b.Session))

		aside, err := b.host.Open(t.Context(), hermit.Spec{Aside: true})
		is.NoErr(err)
		is.True(found(aside))
		is.NoErr(aside.Close())
	})
}

func TestAChosenModelSurvivesASleep(t *testing.T) {
	is := is.New(t)
	k := &hibernate.Keeper{}
	b := newBridged(t, k, "asst")
	setter, _ := session.As[hermit.ModelSetter](b.Session)
	b.say("hi")
	is.True(errors.Is(setter.SetModel(t.Context(), "refused"), errors.ErrUnsupported))

	b.canSetModel = true
	is.NoErr(setter.SetModel(t.Context(), "big"))
	b.say("hi")
	is.Equal(b.model, "big")
	is.Equal(len(b.resumed), 1) // in the same process
	b.sleep(k)
	b.say("hi")
	is.Equal(b.model, "big")

	b.sleep(k)
	is.NoErr(setter.SetModel(t.Context(), "small"))
	is.True(b.asleep())
	b.say("hi")
	is.Equal(b.model, "small")
}

func TestATimerKeepsAnAgentAwake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{Idle: 10 * time.Minute, MaxAwake: 1})
		b := newBridged(t, k, "asst")
		b.say("hi")
		b.emit(hermit.Event{Kind: hermit.EventTasks, Tasks: 1, Timers: 2})
		_, err := k.Hibernate(t.Context(), "asst")
		is.True(strings.Contains(err.Error(), "it has a background task and 2 timers"))

		b.emit(hermit.Event{Kind: hermit.EventTasks, Timers: 1})
		pass(time.Hour)
		is.True(strings.Contains(newBridged(t, k, "other").held().Reason, "are busy")) // it is not evicted either
		is.Equal(b.processes(), 1)

		b.emit(hermit.Event{Kind: hermit.EventTasks})
		_, err = k.Hibernate(t.Context(), "asst")
		is.True(errors.Is(err, hibernate.ErrBusy)) // the timer is about to start a turn
		pass(11 * time.Minute)
		is.True(b.asleep())
	})
}

func TestAnInterruptedFirstTurnIsNoFailedWake(t *testing.T) {
	is := is.New(t)
	k := &hibernate.Keeper{}
	b := newBridged(t, k, "asst")
	b.sleep(k)
	b.turnErr = hermit.ErrInterrupted
	_, err := b.Turn(t.Context(), hermit.Prompt{Text: "hi"})
	is.True(errors.Is(err, hermit.ErrInterrupted))
	is.True(!b.asleep())
}

func TestATurnTriesToWakeWhateverTheBackOff(t *testing.T) {
	is := is.New(t)
	k := &hibernate.Keeper{}
	b := newBridged(t, k, "asst")
	b.sleep(k)
	b.openErr = errors.New("no such program")
	for range 8 {
		is.True(strings.Contains(b.held().Reason, "could not be woken"))
	}
	is.True(strings.Contains(b.held().Reason, "/reset"))
	b.openErr = nil
	_, err := b.Turn(t.Context(), hermit.Prompt{Text: "hi"})
	is.NoErr(err)
}

// A mute host fires only the events that its test gives it, and then fails.
type mute struct {
	events []hermit.Event
	spec   hermit.Spec
}

func (m *mute) Open(_ context.Context, spec hermit.Spec) (hermit.Session, error) {
	m.spec = spec
	return m, nil
}

func (m *mute) Turn(context.Context, hermit.Prompt) (hermit.Result, error) {
	for _, e := range m.events {
		m.spec.OnEvent(e)
	}
	return hermit.Result{}, errors.New("the CLI crashed")
}

func (m *mute) Close() error { return nil }

func TestATurnThatShowedLifeIsNotRunAgainAsAFailedWake(t *testing.T) {
	home, _ := hermittest.Scratch(t)
	for kind, alive := range map[hermit.EventKind]bool{
		hermit.EventDelta: true, hermit.EventText: true, hermit.EventToolResult: true, hermit.EventSteer: true,
		hermit.EventUsage: true, hermit.EventLimits: true,
		hermit.EventTurnStart: false, hermit.EventTurnEnd: false, hermit.EventTasks: false,
	} {
		is := is.New(t)
		k, a := &hibernate.Keeper{}, newAgent(t, hermit.Root(home), string(kind))
		s, err := k.Middleware(a)(&mute{events: []hermit.Event{{Kind: kind}}}).Open(t.Context(), hermit.Spec{Agent: &a})
		is.NoErr(err)
		_, err = k.Hibernate(t.Context(), a.Name)
		is.NoErr(err)
		_, err = s.Turn(t.Context(), hermit.Prompt{Text: "hi"})
		if _, held := errors.AsType[*hermit.HoldError](err); held == alive {
			t.Errorf("after %s: %v", kind, err)
		}
		is.NoErr(s.Close())
	}
}

func TestATaskWaitsForASlotInSilenceAndBehindPeople(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{MaxAwake: 1})
		busy, tasked, asked := newBridged(t, k, "a"), newBridged(t, k, "b"), newBridged(t, k, "c")
		go busy.say("work")
		pass(time.Hour - time.Second)
		task := hermit.Prompt{Text: "hi", Scheduled: true}
		_, err := tasked.Turn(t.Context(), task)
		hold, _ := errors.AsType[*hermit.HoldError](err)
		is.Equal(hold.Reason, "")

		began := time.Now()
		asked.say("hi")
		is.Equal(time.Since(began), time.Second)
		<-hold.Released
		_, err = tasked.Turn(t.Context(), task)
		is.NoErr(err)
	})
}
