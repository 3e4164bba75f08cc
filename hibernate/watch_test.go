package hibernate_test

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hibernate"
)

// A watched agent is its own bot, whose peeks take 3 s as Telegram's may.
type watched struct {
	*fileBody
	t              *testing.T
	message, fails atomic.Bool
	peeks, starts  atomic.Int32
	peeking        atomic.Bool
}

func (w *watched) Pending(ctx context.Context) (bool, error) {
	w.peeks.Add(1)
	w.peeking.Store(true)
	defer w.peeking.Store(false)
	if w.session() != "" {
		w.t.Error("peeked at a bot that the body holds")
	}
	select {
	case <-time.After(3 * time.Second):
	case <-ctx.Done():
	}
	return w.message.Load(), ctx.Err()
}

func (w *watched) Start(ctx context.Context, target hermit.Paused) (hibernate.Instance, error) {
	if w.starts.Add(1); w.peeking.Load() {
		w.t.Error("started during a peek")
	}
	if w.broken = w.fails.Load(); !w.broken {
		w.message.Store(false)
	}
	return w.fileBody.Start(ctx, target)
}

func watch(t *testing.T, k *hibernate.Keeper, name string) *watched {
	a := newAgent(t, hermit.Root(t.TempDir()), name)
	is.New(t).NoErr(a.SetSession(name + "-1"))
	w := &watched{fileBody: newFileBody(t, a, os.Getpid()), t: t}
	background(t, func(ctx context.Context) { k.Watch(ctx, a, w, w) })
	pass(time.Second)
	return w
}

func TestAWatchedAgentIsPeekedAtOnlyWhileItSleeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{Idle: 10 * time.Minute})
		w := watch(t, k, "asst")
		is.Equal(w.session(), "asst-1") // it was down
		pass(9 * time.Minute)
		is.Equal(w.peeks.Load(), int32(0))
		pass(2*time.Minute + 5*time.Second)
		is.Equal(stateOf(w.agent).Phase, hermit.Hibernated)
		before := w.peeks.Load()
		pass(time.Minute)
		is.Equal(w.peeks.Load()-before, int32(6))

		w.message.Store(true)
		pass(13 * time.Second)
		is.Equal(w.session(), "asst-1")
		before = w.peeks.Load()
		pass(9 * time.Minute)
		is.Equal(w.peeks.Load(), before)
		is.Equal(stateOf(w.agent).Phase, hermit.Alive)
	})
}

func TestAWakeFromElsewhereWaitsForThePeek(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{})
		w := watch(t, k, "asst")
		elsewhere := hibernate.Machine{Store: hibernate.Files(w.agent), Body: w}
		_, err := elsewhere.Hibernate(t.Context())
		is.NoErr(err)
		pass(10 * time.Second)
		is.True(w.peeking.Load())
		changed, err := elsewhere.Wake(t.Context())
		is.True(changed && err == nil)
	})
}

func TestAWatchedAgentThatCannotWakeIsReportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		var mu sync.Mutex
		var told []error
		k := run(t, &hibernate.Keeper{OnProblem: func(_ hermit.Agent, err error) {
			mu.Lock()
			defer mu.Unlock()
			told = append(told, err)
		}})
		w := watch(t, k, "asst")
		_, err := k.Hibernate(t.Context(), "asst")
		is.NoErr(err)
		w.fails.Store(true)
		w.message.Store(true)
		pass(time.Hour)
		is.True(w.starts.Load() > 5 && w.starts.Load() < 16)
		is.Equal(stateOf(w.agent).Paused.Session, "asst-1")

		w.fails.Store(false)
		pass(11 * time.Minute)
		is.Equal(w.session(), "asst-1")
		is.True(len(told) == 2 && told[0] != nil && told[1] == nil)
	})
}

func TestResumeEndsAWatchedAgentsBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{})
		w := watch(t, k, "asst")
		_, err := k.Hibernate(t.Context(), "asst")
		is.NoErr(err)
		w.fails.Store(true)
		w.message.Store(true)
		pass(time.Hour)
		for starts := w.starts.Load(); starts == w.starts.Load(); { // so that ten minutes lie ahead
			pass(time.Second)
		}
		w.fails.Store(false)
		pass(time.Minute)
		is.Equal(w.session(), "")
		k.RetryPanes()
		pass(15 * time.Second)
		is.Equal(w.session(), "asst-1")
	})
}

func TestAWatchedAgentThatDiesIsStartedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		w := watch(t, run(t, &hibernate.Keeper{}), "asst")
		is.NoErr(w.Stop(t.Context()))
		pass(9 * time.Minute)
		is.Equal(w.session(), "") // not in a loop
		pass(2 * time.Minute)
		is.Equal(w.session(), "asst-1")
	})
}

func TestWatchedAndBridgedAgentsShareTheSlots(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		k := run(t, &hibernate.Keeper{MaxAwake: 1})
		first, second := watch(t, k, "first"), watch(t, k, "second")
		is.Equal(stateOf(second.agent).Phase, hermit.Hibernated) // not down: a message must find it
		is.Equal(second.starts.Load(), int32(0))

		b := newBridged(t, k, "bridged")
		go b.say("work")
		pass(time.Second)
		is.Equal(stateOf(first.agent).Phase, hermit.Hibernated)
		second.message.Store(true)
		pass(59 * time.Minute)
		is.Equal(second.session(), "")
		pass(2 * time.Minute)
		is.Equal(second.session(), "second-1")
		is.True(b.asleep())
	})
}
