package budget

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
	"github.com/hermitkit/hermitkit/hermit/journal"
)

const (
	// poll is how often Wait looks at the files.
	poll = time.Second
	// faultRetry is how long a budget that cannot be read holds work.
	faultRetry = 30 * time.Second
	// maxAmount keeps sums exact and finite.
	maxAmount = 1e15
)

// A Keeper keeps the budgets of a root. Set its fields before use, or call [New].
// Its methods are safe for concurrent use. Where they take an agent's name, ""
// stands for the fleet.
type Keeper struct {
	// Journal has what was spent, and the root. Required.
	Journal *journal.Journal
	// Limits returns an agent's limits, or the fleet's. It is called at each step of
	// a turn. After an error no turn of that agent begins. Required.
	Limits func(agent string) (Limits, error)
	// Account names an agent's login as the journal does, for Limits.ReservePercent.
	// By default the windows of every account apply.
	Account func(agent string) string
	// Tell, if set, is given what the owner should hear, each thing once.
	Tell func(Notice)
	// Log is silent by default.
	Log *slog.Logger

	// settings is set by New.
	settings *settings
	teller   teller

	mu    sync.Mutex
	waits map[waiter]wait
}

// A waiter is an agent's turns that a hold applies to.
type waiter struct {
	agent     string
	scheduled bool
}

// A wait is a hold that has been handed out.
type wait struct {
	on       obstacle
	released chan struct{}
}

// An obstacle is why work must wait. One of its fields is set, or none if it need not.
type obstacle struct {
	budget  Budget
	reserve reserve
	fault   error
}

func (o obstacle) blocks() bool { return o != obstacle{} }

// same reports whether nothing has changed that a held sender should hear of.
func (o obstacle) same(p obstacle) bool {
	a, b := o.budget, p.budget
	return a.Agent == b.Agent && a.Kind == b.Kind && a.total() == b.total() && a.Reset.Equal(b.Reset) &&
		o.reserve.until.Equal(p.reserve.until) && (o.fault == nil) == (p.fault == nil)
}

func (k *Keeper) records() records { return records{k.Journal.Root} }

// Budgets returns an agent's own budgets, or the fleet's.
func (k *Keeper) Budgets(agent string) ([]Budget, error) {
	limits, err := k.Limits(agent)
	if err != nil || !limits.any() {
		return nil, err
	}
	now := time.Now() // first, or at midnight the old day's count could be held against the new
	spent, err := k.Journal.Spent(agent)
	if err != nil {
		return nil, err
	}
	rec := k.records().read(agent)
	var all []Budget
	for _, kind := range kinds() {
		if limit := limits.of(kind); limit > 0 {
			b := Budget{Agent: agent, Kind: kind, Limit: limit, Spent: kind.spent(spent.Today, spent.Month), Reset: kind.reset(now)}
			b.Extra = rec.current(b).Extra
			all = append(all, b)
		}
	}
	return all, nil
}

// applying returns the budgets that an agent is under: its own, then the fleet's.
func (k *Keeper) applying(agent string) ([]Budget, error) {
	own, err := k.Budgets(agent)
	if err != nil || agent == "" {
		return own, err
	}
	shared, err := k.Budgets("")
	return append(own, shared...), err
}

// blocking returns the budget that is used up for longest, or the zero Budget.
func blocking(budgets []Budget) (longest Budget) {
	for _, b := range budgets {
		if b.UsedUp() && b.Reset.After(longest.Reset) {
			longest = b
		}
	}
	return longest
}

func (k *Keeper) obstacle(w waiter) obstacle {
	budgets, err := k.applying(w.agent)
	o := obstacle{budget: blocking(budgets), fault: err}
	if w.scheduled && !o.blocks() {
		o.reserve = k.reserved(w.agent)
	}
	return o
}

// Hold returns why an agent may not work now, or nil if it may. Its cause is
// [ErrUsedUp], or the error of reading a budget. It is for work that is no turn
// on a host, which [Keeper.Middleware] would see to.
func (k *Keeper) Hold(agent string) *hermit.HoldError {
	return k.hold(waiter{agent: agent}, hermit.Chat{})
}

// hold tells the owner too. chat is where the hold itself will be shown, if anywhere.
func (k *Keeper) hold(w waiter, chat hermit.Chat) *hermit.HoldError {
	o, released := k.await(w)
	held := &hermit.HoldError{Released: released, Announced: k.Tell != nil}
	switch {
	case !o.blocks():
		return nil
	case o.fault != nil:
		held.Reason = fmt.Sprintf("Work waits, because its budget cannot be checked: %s.", internal.EscapeMarkdown(o.fault.Error()))
		held.Until = time.Now().Add(faultRetry)
		held.Cause = o.fault
		held.Announced = false
	case o.budget != Budget{}:
		held.Reason = o.budget.usedUpText()
		held.Until = o.budget.Reset
		held.Cause = ErrUsedUp
		held.Button = o.budget.button()
		k.tellUsedUp(o.budget, chat)
		held.Told = k.noteChat(o.budget, chat)
	default:
		held.Reason = o.reserve.text()
		held.Until = o.reserve.until
		held.Cause = ErrReserved
		k.tellReserved(o.reserve)
	}
	return held
}

// await finds what is in w's way, and a channel that is closed when that changes.
func (k *Keeper) await(w waiter) (obstacle, <-chan struct{}) {
	if !k.obstacle(w).blocks() {
		return obstacle{}, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	o := k.obstacle(w) // again, or a Recheck since then would be missed
	k.releaseUnless(w, o)
	if !o.blocks() {
		return o, nil
	}
	if k.waits == nil {
		k.waits = map[waiter]wait{}
	}
	if _, waiting := k.waits[w]; !waiting {
		k.waits[w] = wait{o, make(chan struct{})}
	}
	return o, k.waits[w].released
}

func (k *Keeper) releaseUnless(w waiter, o obstacle) {
	if old, waiting := k.waits[w]; waiting && !old.on.same(o) {
		close(old.released)
		delete(k.waits, w)
	}
}

// Recheck releases the holds whose cause has changed. Call it when Limits has, or
// another process may have allowed more. A hold ends with its period by itself.
func (k *Keeper) Recheck() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for w := range k.waits {
		k.releaseUnless(w, k.obstacle(w))
	}
}

// Wait returns nil once an agent may work, whichever process allows it.
func (k *Keeper) Wait(ctx context.Context, agent string) error {
	for k.obstacle(waiter{agent: agent}).blocks() {
		if !internal.Sleep(ctx, poll, nil) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// Allow raises a budget until its period ends, and releases what it held. If it was
// overspent, amount counts from what has been spent. An amount of 0 is [Budget.Step],
// for a budget that is used up, so that a second tap on a button adds nothing: for
// any other the error is [ErrNotUsedUp]. The caller must know that the owner asks.
func (k *Keeper) Allow(agent string, kind Kind, amount float64) (b Budget, err error) {
	if amount < 0 || amount > maxAmount || math.IsNaN(amount) {
		return b, fmt.Errorf("%v is no amount to allow", amount)
	}
	if _, err := k.find(agent, kind); err != nil { // before a file is made in its name
		return b, err
	}
	err = k.records().update(agent, func(rec *record) error {
		if b, err = k.find(agent, kind); err != nil {
			return err
		}
		if amount == 0 && !b.UsedUp() {
			return ErrNotUsedUp
		}
		b.Extra = max(b.total(), b.Spent) + cmp.Or(amount, b.Step()) - b.Limit
		p := rec.current(b)
		p.Extra = b.Extra
		rec.set(kind, p)
		return nil
	})
	if err == nil {
		k.log().Info("allowed more", "agent", agent, "budget", kind, "total", b.total())
		k.Recheck()
	}
	return b, err
}

func (k *Keeper) find(agent string, kind Kind) (Budget, error) {
	if agent != "" {
		if err := hermit.CheckName(agent); err != nil {
			return Budget{}, err
		}
	}
	budgets, err := k.Budgets(agent)
	if err != nil {
		return Budget{}, err
	}
	i := slices.IndexFunc(budgets, func(b Budget) bool { return b.Kind == kind })
	if i < 0 {
		return Budget{}, fmt.Errorf("%s has no budget %q", cmp.Or(agent, "the fleet"), kind)
	}
	return budgets[i], nil
}

func (k *Keeper) log() *slog.Logger {
	if k.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return k.Log
}
