package hibernate_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hibernate"
)

// A fakeCLI is a Host that counts its processes, and stamps the status as a
// bridge does. The prompt "work" lasts an hour.
type fakeCLI struct {
	agent hermit.Agent

	mu       sync.Mutex
	open     int
	resumed  []string
	answered int
	openErr  error
	turnErr  error // before any sign of life
	emit     func(hermit.Event)
	// model is that of the last turn. Unless canSetModel, only Open gives one.
	model       string
	canSetModel bool
}

type fakeSession struct {
	cli    *fakeCLI
	spec   hermit.Spec
	closed atomic.Bool
}

func (c *fakeCLI) Open(_ context.Context, spec hermit.Spec) (hermit.Session, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.resumed = append(c.resumed, spec.Resume); c.openErr != nil {
		return nil, c.openErr
	}
	c.open++
	if !spec.Aside {
		c.emit = spec.OnEvent
	}
	return &fakeSession{cli: c, spec: spec}, nil
}

func (c *fakeCLI) processes() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open
}

func (s *fakeSession) Turn(_ context.Context, p hermit.Prompt) (hermit.Result, error) {
	id := cmp.Or(s.spec.Resume, "new")
	if s.cli.turnErr != nil {
		return hermit.Result{}, s.cli.turnErr
	}
	if !s.spec.Aside {
		s.spec.OnEvent(hermit.Event{Kind: hermit.EventSession, Session: id})
		_ = s.cli.agent.UpdateStatus(func(st *hermit.Status) { st.LastPrompt = hermit.UnixTime(time.Now().Unix()) })
	}
	switch p.Text {
	case "work":
		time.Sleep(time.Hour)
	case "fail":
		return hermit.Result{Session: id}, errors.New("the model refused")
	}
	if s.closed.Load() {
		return hermit.Result{}, errors.New("killed in the middle of a turn")
	}
	s.cli.mu.Lock()
	defer s.cli.mu.Unlock()
	s.cli.answered++
	s.cli.model = s.spec.Model
	return hermit.Result{Session: id, Text: p.Text}, nil
}

func (s *fakeSession) SetModel(_ context.Context, model string) error {
	if !s.cli.canSetModel {
		return errors.ErrUnsupported
	}
	s.spec.Model = model
	return nil
}

func (s *fakeSession) Close() error {
	s.cli.mu.Lock()
	defer s.cli.mu.Unlock()
	if !s.closed.Swap(true) {
		s.cli.open--
	}
	return nil
}

// A bridged is one agent of a Keeper, with its conversation open.
type bridged struct {
	hermit.Session
	*fakeCLI
	t    *testing.T
	host hermit.Host
}

func wrap(t *testing.T, k *hibernate.Keeper, a hermit.Agent) *bridged {
	b := &bridged{t: t, fakeCLI: &fakeCLI{agent: a}}
	b.host = k.Middleware(a)(b.fakeCLI)
	var err error
	b.Session, err = b.host.Open(t.Context(), hermit.Spec{Agent: &a, Resume: stateOf(a).Session})
	is.New(t).NoErr(err)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

func newBridged(t *testing.T, k *hibernate.Keeper, name string) *bridged {
	a := newAgent(t, hermit.Root(t.TempDir()), name)
	is.New(t).NoErr(a.SetSession(name + "-1"))
	return wrap(t, k, a)
}

// say gives a prompt and waits out holds, as a bridge does.
func (b *bridged) say(text string) {
	b.t.Helper()
	for {
		_, err := b.Turn(b.t.Context(), hermit.Prompt{Text: text})
		hold, held := errors.AsType[*hermit.HoldError](err)
		if !held {
			is.New(b.t).NoErr(err)
			return
		}
		var until <-chan time.Time
		if !hold.Until.IsZero() {
			until = time.After(time.Until(hold.Until))
		}
		select {
		case <-hold.Released:
		case <-until:
		}
	}
}

func (b *bridged) held() hermit.HoldError {
	b.t.Helper()
	_, err := b.Turn(b.t.Context(), hermit.Prompt{Text: "hi"})
	hold, held := errors.AsType[*hermit.HoldError](err)
	if !held {
		b.t.Fatalf("the turn was not held: %v", err)
	}
	return *hold
}

func (b *bridged) asleep() bool { return stateOf(b.agent).Paused != nil }

// background runs do until the test ends.
func background(t *testing.T, do func(context.Context)) {
	var wg sync.WaitGroup
	wg.Go(func() { do(t.Context()) })
	t.Cleanup(wg.Wait)
}

func run(t *testing.T, k *hibernate.Keeper) *hibernate.Keeper {
	background(t, func(ctx context.Context) { _ = k.Run(ctx) })
	return k
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAnIdleAgentSleepsAfter48HoursAndWakesOnItsConversation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		var besides atomic.Int32
		k := run(t, &hibernate.Keeper{
			Exempt:  func(a hermit.Agent) bool { return a.Name == "master" },
			OnSleep: func(context.Context, hermit.Agent) error { besides.Add(1); return nil },
		})
		asst, master, unused := newBridged(t, k, "asst"), newBridged(t, k, "master"), newBridged(t, k, "unused")
		pass(time.Hour)
		asst.say("hi")
		master.say("hi")
		pass(47*time.Hour + 59*time.Minute)
		is.True(!asst.asleep() && asst.processes() == 1)
		is.True(unused.asleep()) // though it never opened a session
		pass(11 * time.Minute)
		is.True(asst.asleep() && asst.processes() == 0)
		is.True(!master.asleep())
		is.Equal(besides.Load(), int32(2))

		asst.say("again")
		is.Equal(asst.resumed, []string{"asst-1", "asst-1"})
		is.Equal(stateOf(asst.agent).Phase, hermit.Alive)
	})
}

func TestIdleTimeOutlastsTheProcess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		a := newAgent(t, hermit.Root(t.TempDir()), "asst")
		is.NoErr(a.UpdateStatus(func(s *hermit.Status) {
			s.Session, s.Activity, s.LastTool = "s", hermit.Running, hermit.UnixTime(time.Now().Add(-49*time.Hour).Unix())
		}))
		b := wrap(t, run(t, &hibernate.Keeper{}), a)
		pass(time.Second)
		is.True(b.asleep()) // "running" was left by a crash
		is.Equal(stateOf(a).Session, "s")
	})
}

func TestABusyAgentNeverSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{Idle: 10 * time.Minute})
		b := newBridged(t, k, "asst")
		refused := func() {
			t.Helper()
			_, err := k.Hibernate(t.Context(), "asst")
			is.True(errors.Is(err, hibernate.ErrBusy))
			is.True(!b.asleep() && b.processes() > 0)
		}
		go b.say("work")
		pass(59 * time.Minute)
		refused()
		pass(time.Minute)

		b.emit(hermit.Event{Kind: hermit.EventTasks, Tasks: 1})
		pass(time.Hour)
		refused()
		b.emit(hermit.Event{Kind: hermit.EventTasks})
		refused() // it is about to hear of the task's end
		b.emit(hermit.Event{Kind: hermit.EventTurnStart, Unprompted: true})
		pass(time.Hour)
		refused()
		b.emit(hermit.Event{Kind: hermit.EventTurnEnd, Unprompted: true})

		aside, err := b.host.Open(t.Context(), hermit.Spec{Aside: true})
		is.NoErr(err)
		pass(time.Hour)
		refused()
		is.NoErr(aside.Close())
		pass(time.Minute)
		is.True(b.asleep())
	})
}

func TestScheduledWorkIsNotActivity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		var besides atomic.Int32
		k := run(t, &hibernate.Keeper{Idle: time.Hour, OnSleep: func(context.Context, hermit.Agent) error { besides.Add(1); return nil }})
		b := newBridged(t, k, "asst")
		b.say("hi")
		spoke := stateOf(b.agent).Status.LastActive()
		for range 3 {
			pass(25 * time.Minute)
			_, err := b.Turn(t.Context(), hermit.Prompt{Text: "heartbeat", Scheduled: true})
			is.NoErr(err)
		}
		is.Equal(stateOf(b.agent).Status.LastActive(), spoke)
		pass(7 * time.Minute)
		is.True(b.asleep())

		before := besides.Load()
		aside, err := b.host.Open(t.Context(), hermit.Spec{Aside: true})
		is.NoErr(err)
		_, err = aside.Turn(t.Context(), hermit.Prompt{Text: "report"})
		is.NoErr(err)
		is.True(b.asleep())
		is.NoErr(aside.Close())
		is.Equal(besides.Load(), before+1) // a browser that it opened is ended
	})
}

func TestAResetWhileAsleepStartsAfresh(t *testing.T) {
	is := is.New(t)
	k := &hibernate.Keeper{}
	b := newBridged(t, k, "asst")
	b.say("hi")
	_, err := k.Hibernate(t.Context(), "asst")
	is.NoErr(err)
	is.NoErr(b.agent.SetSession(""))
	is.True(b.asleep())
	b.say("hi")
	is.Equal(b.resumed, []string{"asst-1", ""})
}

func TestAMessageAtAnyPointOfFallingAsleepIsAnsweredOnce(t *testing.T) {
	t.Parallel()
	is := is.New(t)
	k := &hibernate.Keeper{}
	b := newBridged(t, k, "asst")
	random := rand.New(rand.NewPCG(7, 7))
	const messages = 150
	for range messages {
		var both sync.WaitGroup
		both.Go(func() {
			if _, err := k.Hibernate(t.Context(), "asst"); err != nil && !errors.Is(err, hibernate.ErrBusy) {
				t.Error(err)
			}
		})
		time.Sleep(time.Duration(random.IntN(2000)) * time.Microsecond)
		b.say("hi")
		both.Wait()
	}
	is.Equal(b.answered, messages)
	is.True(len(b.resumed) > 1)
	for _, id := range b.resumed {
		is.Equal(id, "asst-1")
	}
}

func TestAFailedWakeKeepsTheTargetAndBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := &hibernate.Keeper{}
		b := newBridged(t, k, "asst")
		sleep := func() {
			_, err := k.Hibernate(t.Context(), "asst")
			is.NoErr(err)
		}
		sleep()
		b.openErr = errors.New("no such program")
		for i, want := range []time.Duration{5, 10, 20, 40, 80, 160, 320, 600, 600} {
			if i == 3 {
				b.openErr, b.turnErr = nil, errors.New("no such program")
			}
			hold := b.held()
			is.True(strings.Contains(hold.Reason, "no such program"))
			is.Equal(time.Until(hold.Until), want*time.Second)
			s := stateOf(b.agent)
			is.True(s.Phase == hermit.Hibernated && s.Paused.Session == "asst-1" && b.processes() == 0)
		}

		for _, b.turnErr = range []error{hermit.ErrSessionLost, hermit.ErrTooLarge, os.ErrNotExist} {
			_, err := b.Turn(t.Context(), hermit.Prompt{Images: []string{"gone.png"}})
			is.Equal(err, b.turnErr) // no retry would mend it
			sleep()
		}
		b.turnErr = nil
		_, err := b.Turn(t.Context(), hermit.Prompt{Text: "fail"})
		is.Equal(err.Error(), "the model refused") // the turn ran, so it must not run again
	})
}

func TestMaxAwakePutsTheLongestIdleToSleep(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{MaxAwake: 2, Exempt: func(a hermit.Agent) bool { return a.Name == "master" }})
		master, a, b, c := newBridged(t, k, "master"), newBridged(t, k, "a"), newBridged(t, k, "b"), newBridged(t, k, "c")
		pass(time.Second)
		is.True(a.asleep() && !b.asleep() && !c.asleep()) // one too many at the start
		for _, agent := range []*bridged{master, c, b, a} {
			agent.say("hi")
			pass(time.Millisecond)
		}
		is.True(c.asleep() && c.processes() == 0)
		is.True(!master.asleep() && !a.asleep() && !b.asleep())

		changed, err := k.Wake(t.Context(), "c")
		is.True(changed && err == nil && b.asleep())
	})
}

func TestMessagesWaitForASlotInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{MaxAwake: 1})
		var all []*bridged
		for _, name := range []string{"e", "b", "d", "a", "c"} {
			all = append(all, newBridged(t, k, name))
		}
		began, done := time.Now(), make(chan string, len(all))
		for _, b := range all {
			go func() { b.say("work"); done <- b.agent.Name }()
			pass(time.Second)
		}
		_, err := k.Wake(t.Context(), "c")
		is.True(errors.As(err, new(*hermit.HoldError)))
		order := ""
		for range all {
			order += <-done
		}
		is.Equal(order, "ebdac")
		is.Equal(time.Since(began), 5*time.Hour) // one at a time, and no slot lay unused
	})
}

func TestAWithdrawnMessageLosesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k := run(t, &hibernate.Keeper{MaxAwake: 1})
		busy, gone, patient := newBridged(t, k, "a"), newBridged(t, k, "b"), newBridged(t, k, "c")
		go busy.say("work")
		pass(time.Hour - time.Second)
		_ = gone.held()
		began := time.Now()
		patient.say("hi")
		is.New(t).True(time.Since(began) < 30*time.Second)
	})
}

func TestAnAgentThatWaitsForAnotherHoldsNoSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{MaxAwake: 1})
		asker, asked := newBridged(t, k, "asker"), newBridged(t, k, "asked")
		go asker.say("work")
		pass(time.Second)
		hold := asked.held()
		k.SetWaiting("asker", true)
		<-hold.Released
		asked.say("hi")
		is.Equal(asker.processes(), 1)
		k.SetWaiting("asker", false)
		pass(10 * time.Minute)
		is.True(asked.asleep() && !asker.asleep())
		pass(time.Hour)
	})
}

func TestADryRunOnlySays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		var log strings.Builder
		k := run(t, &hibernate.Keeper{Idle: time.Hour, MaxAwake: 1, DryRun: true, Log: slog.New(slog.NewTextHandler(&log, nil))})
		a, b := newBridged(t, k, "a"), newBridged(t, k, "b")
		a.say("hi")
		b.say("hi")
		pass(2 * time.Hour)
		is.True(!a.asleep() && !b.asleep())
		is.True(strings.Contains(log.String(), `msg="would hibernate" agent=b why="idle for 1h0m0s"`))
	})
}

func TestABorrowedConversationIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{Idle: time.Minute})
		b := newBridged(t, k, "asst")
		giveBack, err := hibernate.Borrow(t.Context(), b.agent)
		is.NoErr(err)
		_, err = hibernate.Borrow(t.Context(), b.agent)
		is.True(errors.Is(err, hermit.ErrLocked))
		_, err = b.host.Open(t.Context(), hermit.Spec{})
		is.True(errors.As(err, new(*hermit.HoldError)))
		hold := b.held()
		pass(2 * time.Minute)
		is.True(!b.asleep())
		giveBack()
		<-hold.Released
		b.say("hi")
	})
}

func TestTheKeeperFinishesWhatACrashLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		a := newAgent(t, hermit.Root(t.TempDir()), "asst")
		is.NoErr(a.SetPaused(&hermit.Paused{Session: "target"}))
		is.NoErr(a.WriteFile("agent.pid", []byte("2147483646\n")))
		var besides atomic.Int32
		wrap(t, run(t, &hibernate.Keeper{OnSleep: func(context.Context, hermit.Agent) error { besides.Add(1); return nil }}), a)
		pass(time.Second)
		_, err := a.ReadFile("agent.pid")
		is.True(os.IsNotExist(err))
		is.Equal(besides.Load(), int32(1))
		is.Equal(stateOf(a).Status.Session, "target")
	})
}

func TestSleepersAndTheForgottenCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		var considered atomic.Int32
		k := &hibernate.Keeper{Exempt: func(hermit.Agent) bool { considered.Add(1); return false }}
		for i := range 20 {
			b := newBridged(t, k, fmt.Sprint("a", i))
			_, err := k.Hibernate(t.Context(), b.agent.Name)
			is.NoErr(err)
		}
		removed := newBridged(t, k, "removed")
		served, stop := context.WithCancel(t.Context())
		k.ForgetAfter(served, "removed")
		stop()
		synctest.Wait()
		run(t, k)
		pass(72 * time.Hour)
		is.Equal(considered.Load(), int32(0))
		is.True(!removed.asleep())
		_, err := k.Wake(t.Context(), "removed")
		is.True(err != nil)
	})
}
