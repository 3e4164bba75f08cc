package bridge

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// sharing starts n bridges on one gate.
func sharing(t testing.TB, gate *Gate, n int, open func(hermit.Spec) error) (rigs []*rig) {
	for range n {
		r := newRig(t)
		r.Gate = gate
		r.host.OnOpen = open
		r.Home = func() (hermit.Chat, bool) { return hermit.Chat{ID: "home"}, true }
		r.start()
		rigs = append(rigs, r)
	}
	return rigs
}

func TestResumeRetriesEveryAgentsFailedWake(t *testing.T) {
	bubble(t, func(r *rig) {
		var mended atomic.Bool
		rigs := sharing(r.t, new(Gate), 2, func(hermit.Spec) error {
			if mended.Load() {
				return nil
			}
			return &hermit.HoldError{Reason: "It could not be woken.", Until: time.Now().Add(time.Hour)}
		})
		id := rigs[0].begin("hello")
		mended.Store(true)
		began := time.Now()
		r.has(rigs[1].talk("/resume").Text, "Trying again")
		rigs[0].answer(id)
		r.is.Equal(time.Since(began), time.Duration(0))
		r.is.Equal(rigs[1].talk("/resume").Text, "Nothing was paused. To go back to an earlier conversation, use /sessions.")
	})
}

func TestAnOutageOfTasksIsOneNoticeAndEndsSpacedOut(t *testing.T) {
	bubble(t, func(r *rig) {
		reset := time.Now().Add(time.Minute)
		rigs := sharing(r.t, new(Gate), 3, func(hermit.Spec) error {
			if time.Now().Before(reset) {
				return &hermit.LimitError{Cause: "weekly", Reset: reset}
			}
			return nil
		})
		for _, each := range rigs {
			each.deliver(hermit.Message{Text: "news", Task: &hermit.Task{Name: "t"}})
		}
		count := func(text string) (n int) {
			for _, each := range rigs {
				n += len(each.saying(text))
			}
			return n
		}
		pass(time.Minute + time.Second)
		r.is.Equal(count("weekly"), 1)
		for want := 1; want <= 3; want++ {
			r.is.Equal(count("echo: news"), want)
			pass(spacing)
		}
	})
}

func TestAPauseThatCannotBeSavedDoesNotHold(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Gate = &Gate{Save: func(bool) error { return errors.New("no room") }}
		r.start()
		r.has(r.talk("/pause").Text, "no room")
		r.is.Equal(r.talk("hello").Text, "echo: hello")
	})
}

func TestALoneBridgeLeavesAnAgentThatIsAlive(t *testing.T) {
	r := newRig(t)
	r.is.NoErr(r.Agent.SetProcess(parentProcess(r)))
	r.is.True(errors.Is(r.Run(context.Background()), hermit.ErrLocked))
	r.is.Equal(r.state().Process, parentProcess(r))
}

func parentProcess(r *rig) hermit.Process {
	p, err := hermit.FindProcess(os.Getppid())
	r.is.NoErr(err)
	return p
}
