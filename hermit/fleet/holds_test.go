package fleet_test

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/hermittest"
)

func TestAnOutageIsToldToEachSenderAndEndsSpacedOut(t *testing.T) {
	r := newRig(t, "a", "b")
	a, b := r.bot("a").Direct(owner), r.bot("b").Direct(owner)
	var signedIn atomic.Bool
	var mu sync.Mutex
	var ran []time.Time
	answer := r.host.OnTurn
	r.host.OnTurn = func(ctx context.Context, c hermittest.Call) (hermit.Result, error) {
		if !signedIn.Load() {
			return hermit.Result{}, hermit.ErrSignedOut
		}
		mu.Lock()
		defer mu.Unlock()
		ran = append(ran, time.Now())
		return answer(ctx, c)
	}
	r.start()
	a.Say("one")
	r.expect(a, "not signed in")
	b.Say("two")
	r.until("b is held", func() bool { return strings.Contains(r.send("b", "/status").Text, "Held") })
	r.True(strings.Contains(r.problems(), "on hold"))

	signedIn.Store(true)
	resumed := time.Now()
	b.Say("/resume")
	r.expect(a, "a heard one")
	r.expect(b, "b heard two")
	r.Equal(count(a, "not signed in"), 1)
	r.Equal(count(b, "not signed in"), 1)
	r.True(ran[1].Sub(resumed) >= 2*time.Second)
	r.Equal(r.problems(), "")
}

func TestWorkGoesOnAtTheResetTime(t *testing.T) {
	r := newRig(t, "a")
	chat := r.bot("a").Direct(owner)
	var reset time.Time
	r.host.OnTurn = func(context.Context, hermittest.Call) (hermit.Result, error) {
		if reset.IsZero() {
			reset = time.Now().Add(3 * time.Second)
		}
		if time.Now().Before(reset) {
			return hermit.Result{}, &hermit.LimitError{Cause: "weekly", Reset: reset}
		}
		return hermit.Result{Text: "at last"}, nil
	}
	r.start()
	chat.Say("one")
	r.expect(chat, "weekly")
	r.expect(chat, "at last")
	r.Equal(len(r.host.Calls()), 2)
}

func TestPauseHoldsTheFleetAcrossARestart(t *testing.T) {
	r := newRig(t, "a")
	r.set("b", "allow = [2]")
	a, b := r.bot("a").Direct(owner), r.bot("b").Direct(guest)
	r.start()
	a.Say("/pause")
	r.expect(a, "paused")
	r.start()
	b.Say("kept")
	r.expect(b, "The fleet is paused")
	b.Say("/resume")
	r.expect(b, "only the fleet's owner")
	r.Equal(len(r.host.Calls()), 0)
	a.Say("/resume")
	r.expect(b, "b heard kept")
}
