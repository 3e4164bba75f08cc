package hibernate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
)

// A need says what a slot is wanted for.
type need int

const (
	forMessage need = iota // waits in line
	forTask                // waits behind every message, and no one is told
	forCommand             // does not wait
)

// A ticket is a place in the line for a slot.
type ticket struct {
	holder *kept
	need   need
	call   chan struct{}
	// expires is zero until the holder is called. If it does not come, its
	// message has been withdrawn or is held for another reason.
	expires time.Time
}

// SetWaiting says that an agent has begun or ceased to wait for another's
// answer. It holds no slot meanwhile, since the other may need one.
func (k *Keeper) SetWaiting(name string, waiting bool) {
	defer k.lock()()
	if e := k.agents[name]; e != nil {
		e.waiting = waiting
		k.callNext()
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
			k.leaveLine(e)
			k.callNext()
			unlock()
			return nil
		}
		if freed == k.freed { // or a slot came free while we looked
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
	return k.freed
}

func (k *Keeper) isNext(e *kept, n need) bool {
	defer k.lock()()
	k.dropNoShow(e)
	return len(k.line) == 0 || k.line[0].holder == e || n != forTask && k.line[0].need == forTask
}

func (k *Keeper) hold(e *kept, n need) *hermit.HoldError {
	hold := &hermit.HoldError{Reason: fmt.Sprintf("All agents that may be awake at once (%d) are busy.", k.MaxAwake)}
	if n == forCommand {
		return hold
	}
	t := k.joinLine(e, n)
	t.call, t.expires = make(chan struct{}), time.Time{}
	hold.Reason += " The message is kept, and waits its turn."
	hold.Until, hold.Released = time.Now().Add(time.Minute), t.call
	if n == forTask {
		hold.Reason = ""
	}
	return hold
}

// joinLine returns e's ticket, which is a new one if its need has changed.
func (k *Keeper) joinLine(e *kept, n need) *ticket {
	if i := slices.IndexFunc(k.line, func(t *ticket) bool { return t.holder == e && t.need == n }); i >= 0 {
		return k.line[i]
	}
	k.leaveLine(e)
	at := slices.IndexFunc(k.line, func(t *ticket) bool { return t.need > n })
	if at < 0 {
		at = len(k.line)
	}
	k.line = slices.Insert(k.line, at, &ticket{holder: e, need: n})
	return k.line[at]
}

func (k *Keeper) hasSlot(e *kept) bool {
	defer k.lock()()
	return e.open
}

// leaveLine needs mu, as do the methods below.
func (k *Keeper) leaveLine(e *kept) {
	k.line = slices.DeleteFunc(k.line, func(t *ticket) bool { return t.holder == e })
}

func (k *Keeper) dropNoShow(except *kept) {
	if len(k.line) > 0 && k.line[0].holder != except && !k.line[0].expires.IsZero() && time.Now().After(k.line[0].expires) {
		k.line = k.line[1:]
		k.callNext()
	}
}

// callNext tells the first in line that a slot may be free.
func (k *Keeper) callNext() {
	k.freed++
	k.dropNoShow(nil)
	if len(k.line) > 0 && k.line[0].expires.IsZero() {
		close(k.line[0].call)
		k.line[0].expires = time.Now().Add(peekEvery * 3 / 2)
	}
}
