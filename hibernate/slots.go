package hibernate

import (
	"context"
	"fmt"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// SetWaiting says that an agent has begun or ceased to wait for another's
// answer. It holds no slot meanwhile, since the other may need one.
func (k *Keeper) SetWaiting(name string, waiting bool) {
	defer k.lock()()
	if e := k.agents[name]; e != nil {
		e.waiting = waiting
		k.line.callNext()
	}
}

// admit gives e a slot, hibernating the longest idle agent if need be. Failing
// that, it returns a hold and, but for a command, keeps e's place in line. The
// caller is inside e's gate, and calls note once e is awake or has failed to wake.
func (k *Keeper) admit(ctx context.Context, e *kept, n need) *hermit.HoldError {
	if k.MaxAwake <= 0 || k.DryRun || k.exempt(e) {
		return nil
	}
	k.admitting.Lock()
	defer k.admitting.Unlock()
	for k.isNext(e, n) {
		freed := k.freedSoFar()
		room := k.makeRoom(ctx, e)
		unlock := k.lock()
		if room {
			k.awake[e], e.open = true, true // so that the next to ask counts it
			k.line.leave(e)
			k.line.callNext()
			unlock()
			return nil
		}
		if freed == k.line.freed { // or a slot came free while we looked
			defer unlock()
			return k.hold(e, n)
		}
		unlock()
	}
	defer k.lock()()
	return k.hold(e, n)
}

func (k *Keeper) makeRoom(ctx context.Context, e *kept) bool {
	others := k.candidates(e)
	if len(others) < k.MaxAwake {
		return true
	}
	// Agents that are awake but have no process yet keep no message waiting, and
	// when there are too many of them the policy hibernates the rest.
	running := func() (n int) {
		defer k.lock()()
		for _, c := range others {
			if c.open && k.awake[c.kept] {
				n++
			}
		}
		return n
	}
	for _, c := range others {
		if k.putToSleep(ctx, c, e.agent.Name+" needs its slot") && running() < k.MaxAwake {
			return true
		}
	}
	return running() < k.MaxAwake
}

func (k *Keeper) freedSoFar() int {
	defer k.lock()()
	return k.line.freed
}

func (k *Keeper) isNext(e *kept, n need) bool {
	defer k.lock()()
	return k.line.isNext(e, n)
}

func (k *Keeper) hold(e *kept, n need) *hermit.HoldError {
	hold := &hermit.HoldError{Reason: fmt.Sprintf("All agents that may be awake at once (%d) are busy.", k.MaxAwake)}
	if n == forCommand {
		return hold
	}
	hold.Reason += " The message is kept, and waits its turn."
	hold.Until = time.Now().Add(time.Minute)
	hold.Released = k.line.join(e, n)
	if n == forTask {
		hold.Reason = ""
	}
	return hold
}

func (k *Keeper) hasSlot(e *kept) bool {
	defer k.lock()()
	return e.open
}
