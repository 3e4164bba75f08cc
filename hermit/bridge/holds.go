package bridge

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// retryHold is the hold of a turn that is to be tried again. The slash keeps
	// it apart from a caller's.
	retryHold = "/retry"

	heldFile     = "held"         // why the queue is held, for Backlog
	pauseFile    = "paused"       // there from a lone bridge's /pause to its /resume
	ownPauseFile = "paused-alone" // there from Desk.Pause to Desk.Resume
)

// holds is every reason for which turns may not begin: the gate's pause, a turn
// that must wait to be tried again, and the callers of Hold.
type holds struct {
	b *Bridge

	mu   sync.Mutex
	list []hold
	// gate is nil outside Run.
	gate *Gate
	// reported is the reason that OnAct was last given.
	reported string
}

type hold struct {
	key, reason string
	// cancel, if set, ends the goroutine that watches the hold.
	cancel context.CancelFunc
	// yields says that it is only known to keep a scheduled prompt from running.
	yields bool
	// firm says that a person has been told of it, and that no command of the bridge's ends it.
	firm bool
	// retry is set on retryHold.
	retry *heldTurn
}

type heldTurn struct {
	hermit.HoldError
	since time.Time
}

// begin joins the gate. A lone bridge's own keeps its pause in a file.
func (h *holds) begin() {
	gate := h.b.Gate
	if gate == nil {
		path := h.b.Agent.Private(pauseFile)
		_, missing := os.Lstat(path)
		gate = &Gate{Paused: missing == nil && !replaced(h.b, "resume"), Save: func(paused bool) error {
			if paused {
				return hermit.WriteFile(path, nil)
			}
			return internal.IgnoreMissing(os.Remove(path))
		}}
	}
	gate.join(h.b)
	if _, err := os.Lstat(h.b.Agent.Private(ownPauseFile)); err == nil {
		h.add(hold{key: ownPause, reason: ownPauseReason})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.gate = gate
	h.publish()
}

func (h *holds) end() {
	h.currentGate().leave(h.b)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.gate = nil
	h.remove(retryHold)
	h.publish()
}

func (h *holds) currentGate() *Gate {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.gate
}

func (h *holds) add(next hold) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.remove(next.key)
	h.list = append(h.list, next)
	h.publish()
}

func (h *holds) drop(key string) (found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	found = h.remove(key)
	if found {
		h.publish()
	}
	return found
}

func (h *holds) remove(key string) bool {
	i := slices.IndexFunc(h.list, func(other hold) bool { return other.key == key })
	if i < 0 {
		return false
	}
	if h.list[i].cancel != nil {
		h.list[i].cancel()
	}
	h.list = slices.Delete(h.list, i, i+1)
	return true
}

// waitToRetry holds the queue for as long as held says. outage is the error of
// the account that caused it, if one did.
func (h *holds) waitToRetry(r run, m hermit.Message, held *hermit.HoldError, outage error) {
	ctx, cancel := context.WithCancel(r.work.ctx)
	wait := h.currentGate().newWait(h.b.Account, held, outage)
	retry := &heldTurn{*held, time.Now()}
	retry.Cause = cmp.Or(outage, held.Cause)
	firm := held.Announced && held.Released != nil && byPerson(m)
	h.add(hold{key: retryHold, retry: retry, reason: held.Reason, cancel: cancel, yields: m.Task != nil && outage == nil, firm: firm})
	r.work.start(func() {
		wait(ctx)
		h.mu.Lock()
		if ctx.Err() == nil { // or the hold is a later one by now
			h.remove(retryHold)
			h.publish()
		}
		h.mu.Unlock()
		h.b.advance()
	})
}

// yield ends the wait of a scheduled prompt if another message could go first.
// The prompt is tried again after that one.
func (h *holds) yield() {
	h.mu.Lock()
	yields := slices.ContainsFunc(h.list, func(each hold) bool { return each.yields })
	h.mu.Unlock()
	if yields && h.b.queue.awaited() {
		h.drop(retryHold)
	}
}

func (h *holds) firm() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.list, func(each hold) bool { return each.firm })
}

func (h *holds) any() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.holding()
}

func (h *holds) holding() bool { return len(h.list) > 0 || h.gate != nil && h.gate.isPaused() }

// worthTelling is any, less a scheduled prompt's wait for its turn among others.
func (h *holds) worthTelling() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.notable()
}

func (h *holds) notable() bool {
	return slices.ContainsFunc(h.list, func(each hold) bool { return !each.yields || each.reason != "" }) || h.gate != nil && h.gate.isPaused()
}

func (h *holds) reason() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.wording()
}

func (h *holds) wording() string {
	var reasons []string
	if h.gate != nil && h.gate.isPaused() {
		reasons = append(reasons, pauseReason(h.b))
	}
	for _, each := range h.list {
		if each.reason != "" {
			reasons = append(reasons, each.reason)
		}
	}
	return cmp.Or(strings.Join(reasons, " "), "Work is on hold.")
}

func pauseReason(b *Bridge) string {
	switch {
	case b.Gate == nil:
		return "Paused: messages are kept until /resume."
	case b.Gate.Machine != "":
		return "The machine " + b.Gate.Machine + " is paused, so every agent on it waits. Running turns finish, and messages are kept " +
			"until /resume in the chat of one of them. Other machines are not affected."
	}
	return "The fleet is paused, so every agent waits. Running turns finish, and messages are kept until /resume."
}

// gateMoved is called when the gate's pause has changed.
func (h *holds) gateMoved() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.publish()
}

func (h *holds) publish() {
	defer h.b.changed()
	h.report()
	agent := h.b.Agent
	if h.gate == nil || !h.notable() {
		_ = os.Remove(agent.Private(heldFile))
	} else if os.MkdirAll(agent.Private(), 0o700) == nil {
		h.b.warn("note the hold", os.WriteFile(agent.Private(heldFile), []byte(h.wording()), 0o600))
	}
}
