package bridge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermitkit/hermitkit/hermit"
	"github.com/hermitkit/hermitkit/hermit/internal"
)

const (
	// spacing keeps the agents that an outage held from all starting at once.
	spacing = 2 * time.Second
	// oldNews is how long after its expected end an outage is still the same one.
	oldNews = 15 * time.Minute
)

// A Gate pauses and resumes the bridges that share it, and lets them go on one by
// one after an outage: a usage limit, a lost login or a refused account. /resume in any of their
// chats also has every message that waits for a retry tried again. The zero value
// is ready.
type Gate struct {
	// Paused says whether it starts paused. Save, if set, stores each change
	// before it takes effect.
	Paused bool
	Save   func(paused bool) error
	// Machine, if set, names the one whose agents these are, in a fleet of several.
	Machine string
	// Permit, if set, may refuse a /pause or /resume.
	Permit func(hermit.Message) error
	// Retry is how often to try again in an outage whose end is not known. The
	// default is to wait for /resume.
	Retry time.Duration
	// OnOutage, if set, is told when an outage of a Bridge.Account holds a
	// message, and with nil when that is to be tried again.
	OnOutage func(account string, cause error)

	// switching keeps /pause and /resume from interleaving.
	switching sync.Mutex
	// draining holds the reason of a Drain.
	draining atomic.Pointer[string]

	mu sync.Mutex
	// toggled says that the pause is the opposite of Paused.
	toggled bool
	bridges map[*Bridge]bool
	// resumed is closed by the next /resume, and waits counts who waits for that.
	resumed chan struct{}
	waits   int
	// told holds, by account, until when its outage is old news.
	told map[string]time.Time
	// nextStart is the earliest moment for the next retry after an outage.
	nextStart time.Time
}

// Outage keeps a message until the limit's reset time, or else for Retry, or
// until /resume. It is the default of Bridge.Outage.
func (g *Gate) Outage(_ hermit.Message, cause error) *hermit.HoldError {
	now := time.Now()
	reason := sentence(cause)
	limit, limited := errors.AsType[*hermit.LimitError](cause)
	if errors.Is(cause, hermit.ErrSignedOut) {
		reason += " Sign in on the machine."
	}
	switch {
	case limited && !limit.Reset.IsZero():
		until := limit.Reset
		if !until.After(now) {
			until = now.Add(time.Minute) // the clocks disagree
		}
		reason += " Messages are kept until it resets: work goes on at " + limit.Reset.Local().Format("15:04 MST on Mon 2 Jan") + ", or on /resume."
		return &hermit.HoldError{Reason: reason, Until: until}
	case g.Retry > 0:
		reason += fmt.Sprintf(" Messages are kept, and tried again every %s or on /resume.", span(g.Retry))
		return &hermit.HoldError{Reason: reason, Until: now.Add(g.Retry)}
	}
	return &hermit.HoldError{Reason: reason + " Messages are kept until /resume."}
}

func (g *Gate) join(b *Bridge) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.bridges == nil {
		g.bridges = map[*Bridge]bool{}
	}
	g.bridges[b] = true
}

func (g *Gate) leave(b *Bridge) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.bridges, b)
}

func (g *Gate) isPaused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.Paused != g.toggled
}

// setPaused obeys the /pause or /resume m, and reports whether that was a change.
func (g *Gate) setPaused(m hermit.Message, paused bool) (changed bool, err error) {
	g.switching.Lock()
	defer g.switching.Unlock()
	if g.Permit != nil {
		err = g.Permit(m)
	}
	if err == nil && g.Save != nil {
		err = g.Save(paused)
	}
	if err != nil {
		return false, err
	}
	changed = g.isPaused() != paused
	g.mu.Lock()
	g.toggled = g.Paused != paused
	g.mu.Unlock()
	for _, b := range g.members() {
		if !paused {
			b.queue.retell()
		}
		b.holds.gateMoved()
		b.advance()
	}
	return changed, nil
}

// retryAll ends every wait for a retry, and reports whether there was one.
// The caller's own bridge takes the first place in the line.
func (g *Gate) retryAll() (waiting bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.told) // if it fails again, that is news
	if g.resumed == nil {
		return false
	}
	close(g.resumed)
	g.resumed = nil
	g.nextStart = time.Now().Add(spacing)
	return g.waits > 0
}

// isNews reports whether no one has been told of an account's outage yet. From
// then on, someone has.
func (g *Gate) isNews(account string, held *hermit.HoldError) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.told == nil {
		g.told = map[string]time.Time{}
	}
	now := time.Now().Round(0) // by the wall clock, which goes on during a suspend
	news := now.After(g.told[account])
	g.told[account] = slices.MaxFunc([]time.Time{g.told[account], now.Add(oldNews), held.Until.Round(0).Add(oldNews)}, time.Time.Compare)
	return news
}

// newWait returns a func that waits until held is over or ctx ends. A /resume
// counts from now on. outage is the error of the account, if held is for one.
func (g *Gate) newWait(account string, held *hermit.HoldError, outage error) func(ctx context.Context) {
	g.mu.Lock()
	if g.resumed == nil {
		g.resumed = make(chan struct{})
	}
	resumed := g.resumed
	g.waits++
	g.mu.Unlock()
	report := func(cause error) {
		if outage != nil && g.OnOutage != nil {
			g.OnOutage(account, cause)
		}
	}
	report(outage)
	return func(ctx context.Context) {
		awaitRelease(ctx, held, resumed)
		report(nil)
		internal.Sleep(ctx, g.endWait(outage != nil && ctx.Err() == nil), nil)
	}
}

// endWait counts a wait out. If it is to be spaced, it says how long its retry
// must let others go first.
func (g *Gate) endWait(spaced bool) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waits--
	if !spaced {
		return 0
	}
	wait := max(0, time.Until(g.nextStart))
	g.nextStart = time.Now().Add(wait + spacing)
	return wait
}

func awaitRelease(ctx context.Context, held *hermit.HoldError, resumed <-chan struct{}) {
	until := held.Until.Round(0)
	for until.IsZero() || time.Now().Before(until) {
		var tick <-chan time.Time
		if !until.IsZero() {
			// A timer stands still while the machine sleeps, so look at the clock.
			tick = time.After(min(time.Until(until), time.Minute))
		}
		select {
		case <-tick:
		case <-held.Released:
			return
		case <-resumed:
			return
		case <-ctx.Done():
			return
		}
	}
}
