package hermit_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/matryer/is"

	"github.com/hermitkit/hermitkit/hermit"
)

func TestSpendingFollowsTheDayAndTheConversation(t *testing.T) {
	a := hermit.Agent{Root: rootWith(t, map[string]string{".hermit/agents/a/usage.json": "{broken"}), Name: "a"}
	synctest.Test(t, func(t *testing.T) {
		is := is.New(t)
		turns := func(n int64) hermit.Usage {
			return hermit.Usage{Input: 10 * n, Cached: 4 * n, Output: n, Cost: 0.25 * float64(n)}
		}
		spend := func(session string, context int64) hermit.Spending {
			is.NoErr(a.Spend(hermit.Result{Session: session, Usage: turns(1), Context: context}))
			s, err := a.Spending()
			is.NoErr(err)
			return s
		}
		spend("one", 500)
		spend("", 9) // aside
		is.Equal(spend("one", 0), hermit.Spending{Today: turns(3), Session: "one", Conversation: turns(2), Context: 500})
		time.Sleep(24 * time.Hour)
		is.Equal(spend("one", 600), hermit.Spending{Today: turns(1), Session: "one", Conversation: turns(3), Context: 600})
		is.Equal(spend("two", 0), hermit.Spending{Today: turns(2), Session: "two", Conversation: turns(1)})
	})
}

func TestSpendingLosesNothingWhenRaced(t *testing.T) {
	is := is.New(t)
	a := hermit.Agent{Root: rootWith(t, nil), Name: "a"}
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() { is.NoErr(a.Spend(hermit.Result{Session: "s", Usage: hermit.Usage{Output: 1}})) })
	}
	all.Wait()
	s, err := a.Spending()
	is.NoErr(err)
	is.Equal(s.Conversation.Output, int64(20))
}
