package schedule

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

// await takes a slot as a bridge does, which needs delay to come when called.
func (s *slots) await(agent string, delay time.Duration) (release func()) {
	for {
		release, err := s.take(agent)
		held, ok := errors.AsType[*hermit.HoldError](err)
		if !ok {
			return release
		}
		<-held.Released
		time.Sleep(delay)
	}
}

// A waiter that was never called would end the bubble in a deadlock.
func TestEveryRunGetsASlotAndNoneIsOneTooMany(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			s := &slots{limit: 1 + random.IntN(4)}
			var running atomic.Int32
			var all sync.WaitGroup
			for i := range 20 {
				agent, leaves, first := fmt.Sprint(i), random.IntN(5) == 0, random.IntN(5) == 0
				delay, length := time.Duration(random.IntN(4))*patience/2, time.Duration(random.IntN(10))*time.Second
				all.Go(func() {
					if leaves {
						if release, err := s.take(agent); err == nil {
							release()
						}
						return
					}
					for range 3 {
						if first {
							s.putFirst(agent)
						}
						release := s.await(agent, delay)
						if n := int(running.Add(1)); n > s.limit {
							t.Errorf("seed %d: %d at once", seed, n)
						}
						time.Sleep(length)
						running.Add(-1)
						release()
					}
				})
			}
			all.Wait()
		})
	}
}

func TestSlotsGoByArrivalButForAPerson(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began, order := &slots{limit: 1}, time.Now(), make(chan string, 8)
		var all sync.WaitGroup
		for _, agent := range []string{"a", "b", "c", "d"} {
			all.Go(func() {
				for range 2 {
					release := s.await(agent, 0)
					order <- agent
					time.Sleep(time.Minute)
					release()
				}
			})
			synctest.Wait()
		}
		s.putFirst("d")
		all.Wait()
		got := ""
		for range 8 {
			got += <-order
		}
		is.New(t).Equal(got, "adbcadbc")
		is.New(t).Equal(time.Since(began), 8*time.Minute)
	})
}

func TestOnlyResultsAndFailuresNotify(t *testing.T) {
	is := is.New(t)
	is.True(labelled("task", hermit.Reply{Kind: hermit.Notice}).Quiet)
	is.True(labelled("task", hermit.Reply{Kind: hermit.Answer, Quiet: true}).Quiet)
	is.True(!labelled("task", hermit.Reply{Kind: hermit.Answer}).Quiet)
	is.True(!labelled("task", hermit.Reply{Kind: hermit.Failure}).Quiet)
}
