package bridge

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// failing makes every turn fail with the error that was last given to set.
func (r *rig) failing() (set func(error)) {
	var cause atomic.Pointer[error]
	r.host.OnTurn = func(ctx context.Context, c call) (hermit.Result, error) {
		if err := cause.Load(); err != nil && *err != nil {
			return hermit.Result{}, *err
		}
		return c.Play(ctx)
	}
	r.start()
	return func(err error) { cause.Store(&err) }
}

func TestABusyProviderIsTriedForABoundedTime(t *testing.T) {
	bubble(t, func(r *rig) {
		fail := r.failing()
		fail(hermit.ErrOverloaded)
		id := r.send("one")
		pass(3 * time.Minute)
		fail(nil)
		r.is.Equal(r.answer(id).Text, "echo: one")
		r.is.Equal(len(r.saying("too busy")), 1)

		fail(hermit.ErrOverloaded)
		before := len(r.prompts())
		id = r.send("two")
		pass(overloadPatience - time.Second)
		r.is.Equal(len(r.saying("again later")), 0)
		pass(time.Second)
		r.is.Equal(r.saying("again later")[0].To, id)
		r.is.Equal(len(r.prompts())-before, 9)

		fail(hermit.ErrUnreachable)
		id = r.send("three")
		pass(time.Hour)
		fail(nil)
		pass(longestPause)
		r.is.Equal(r.answer(id).Text, "echo: three")
		r.is.Equal(len(r.saying("cannot be reached")), 1)
	})
}

func TestARefusedAccountAndAnExhaustedMachineKeepTheMessage(t *testing.T) {
	bubble(t, func(r *rig) {
		fail := r.failing()
		fail(fmt.Errorf("%w: no credit is left", hermit.ErrAccountRefused))
		id := r.send("one")
		pass(time.Hour)
		told := r.saying("no credit")[0]
		r.is.Equal(told.Text, "The provider refuses this account: no credit is left. Messages are kept until /resume.")
		r.is.True(!told.Quiet)
		other := r.ch.Say("8", "two")
		pass(time.Minute)
		r.is.Equal(r.saying("no credit")[1].To, other)

		// Each of these tries again, and the sender hears how that went.
		for i, command := range []string{"/resume", "/restart", "/reset"} {
			r.talk(command)
			pass(time.Minute)
			r.is.Equal(len(r.saying("no credit")), 3+i)
		}
		r.has(r.talk("/stop").Text, "still held", "no credit")
		r.has(r.talk("/model default").Text, "still held")

		fail(&os.SyscallError{Syscall: "pipe2", Err: syscall.EMFILE})
		r.talk("/resume")
		pass(time.Hour)
		r.is.Equal(len(r.saying("too many open files")), 1)
		fail(nil)
		r.is.Equal(r.answer(id).Text, "echo: one")
		r.is.Equal(r.answer(other).Text, "echo: two")
	})
}

func TestAConversationThatKeepsFailingOffersAWayOut(t *testing.T) {
	bubble(t, func(r *rig) {
		r.Timeout = time.Minute
		fail := r.failing()
		fail(errors.New("a bad picture"))
		r.is.Equal(r.talk("one").Text, "The turn failed: a bad picture")
		r.has(r.talk("two").Text, "a bad picture", "/reset")
		fail(nil)
		r.talk("three")
		r.talk(hang)
		r.is.Equal(len(r.saying("/reset")), 1) // that one had been at work
		r.talk("four")
		r.has(r.talk(script(step{Hang: true})).Text, "timed out", "/reset")

		fail(fmt.Errorf("%w: opsu", hermit.ErrUnknownModel))
		r.has(r.talk("five").Text, "opsu", "/model")
	})
}

func TestPeopleGoBeforeScheduledPrompts(t *testing.T) {
	bubble(t, func(r *rig) {
		r.host.OnOpen = func(spec hermit.Spec) error {
			if spec.Aside {
				return &hermit.HoldError{Until: time.Now().Add(time.Hour)}
			}
			return nil
		}
		r.start()
		r.begin(hang)
		first := r.deliver(hermit.Message{Text: "task", Task: &hermit.Task{Name: "first"}})
		r.send("person")
		r.talk("/stop")
		r.answer(first)

		r.deliver(hermit.Message{Text: "no slot", Task: &hermit.Task{Name: "second", Aside: true}})
		pass(time.Minute)
		waiting, _, held := r.backlog()
		r.is.True(waiting == 1 && held == "")
		r.talk("meanwhile")
		r.is.Equal(r.prompts(), []string{hang, "person", "task", "meanwhile"})
	})
}
